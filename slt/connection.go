package slt

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATEs that the runner treats apart.
const (
	featureNotSupported = "0A000"
	notReady            = "55000"
	internalError       = "XX000"
)

func (o *Options) withTimeout() (context.Context, context.CancelFunc) {
	if o.Timeout == 0 {
		return context.Background(), func() {}
	}
	return context.WithTimeout(context.Background(), o.Timeout)
}

// connect opens a connection to a database, or to the URL's if that is "".
func (o *Options) connect(database string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(o.URL)
	if err != nil {
		return nil, err
	}
	if database != "" {
		config.Database = database
	}
	if o.Dial != nil {
		config.DialFunc = o.Dial
		// The host's name means something only to Dial, so it must not be looked up.
		config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	}
	ctx, cancel := o.withTimeout()
	defer cancel()
	return pgconn.ConnectConfig(ctx, config)
}

func (o *Options) disconnect(conn *pgconn.PgConn) {
	ctx, cancel := o.withTimeout()
	defer cancel()
	_ = conn.Close(ctx) // The connection is gone either way.
}

// exec runs SQL over the simple protocol. The answer is that of its first statement, unless any fails.
func (o *Options) exec(conn *pgconn.PgConn, sql string) Answer {
	ctx, cancel := o.withTimeout()
	defer cancel()
	results := conn.Exec(ctx, sql)
	var answer Answer
	if results.NextResult() {
		answer = readAnswer(results.ResultReader())
	}
	err := cmp.Or(answer.Err, results.Close())
	switch {
	case err == nil:
		return answer
	case conn.IsClosed():
		return Answer{Err: err}
	default:
		return Answer{Err: err, Code: sqlState(err)}
	}
}

func readAnswer(reader *pgconn.ResultReader) (a Answer) {
	for _, field := range reader.FieldDescriptions() {
		a.Names = append(a.Names, field.Name)
		a.OIDs = append(a.OIDs, field.DataTypeOID)
	}
	for reader.NextRow() {
		row := make([][]byte, len(a.OIDs))
		for i, raw := range reader.Values() {
			row[i] = bytes.Clone(raw)
		}
		a.Rows = append(a.Rows, row)
	}
	tag, err := reader.Close()
	a.Count = max(tag.RowsAffected(), int64(len(a.Rows)))
	a.Err = err
	return a
}

// execOnce runs SQL on a connection of its own to the URL's database.
func (o *Options) execOnce(sql string) error {
	conn, err := o.connect("")
	if err != nil {
		return err
	}
	defer o.disconnect(conn)
	return o.exec(conn, sql).Err
}

// sqlState returns the code of an error that the server sent, or "".
func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
