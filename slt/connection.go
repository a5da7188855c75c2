package slt

import (
	"bytes"
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	featureNotSupported = "0A000"
	notReady            = "55000"
	internalError       = "XX000"
)

// result is the outcome of the first statement of a record. A NULL value is nil.
type result struct {
	names []string
	oids  []uint32
	rows  [][][]byte
	// count is the number of rows returned or affected.
	count int64
}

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

// exec runs SQL over the simple protocol. It fails if any of its statements does.
func (o *Options) exec(conn *pgconn.PgConn, sql string) (*result, error) {
	ctx, cancel := o.withTimeout()
	defer cancel()
	results := conn.Exec(ctx, sql)
	first := &result{}
	if results.NextResult() {
		reader := results.ResultReader()
		for _, field := range reader.FieldDescriptions() {
			first.names, first.oids = append(first.names, field.Name), append(first.oids, field.DataTypeOID)
		}
		for reader.NextRow() {
			row := make([][]byte, len(first.oids))
			for i, raw := range reader.Values() {
				row[i] = bytes.Clone(raw)
			}
			first.rows = append(first.rows, row)
		}
		tag, err := reader.Close()
		if err != nil {
			_ = results.Close() // It only repeats err.
			return nil, err
		}
		first.count = max(tag.RowsAffected(), int64(len(first.rows)))
	}
	return first, results.Close()
}

// execOnce runs SQL on a connection of its own to the URL's database.
func (o *Options) execOnce(sql string) error {
	conn, err := o.connect("")
	if err != nil {
		return err
	}
	defer o.disconnect(conn)
	_, err = o.exec(conn, sql)
	return err
}

// sqlState returns the code of an error that the server sent, or "".
func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
