package live

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	connectTimeout = 5 * time.Second
	// sessionSettings fix the text of values. They are set after connecting,
	// since a connection pooler refuses them as start-up parameters.
	sessionSettings = `SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET TimeZone = UTC; SET extra_float_digits = 3;
		SET bytea_output = hex; SET lc_monetary = 'C'; SET standard_conforming_strings = on; SET statement_timeout = 0`
	moneyOID = 790
)

// keepAlive finds out within a minute that a server has vanished, however long a statement may take.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 20 * time.Second, Interval: 10 * time.Second, Count: 3}

// postgresSession implements postgres.Session.
type postgresSession struct {
	connection postgres.Connection
	conn       *pgconn.PgConn
	// ctx ends with the session, or when its token fires.
	ctx     context.Context
	release func()
	cancel  *env.Cancel
}

func connectPostgres(e env.Env, cancel *env.Cancel, c postgres.Connection) (_ postgres.Session, err error) {
	s := &postgresSession{connection: c, cancel: cancel}
	s.ctx, s.release = Context(e, cancel, env.Forever)
	s.conn, err = s.dial(false)
	if err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

// dial takes nothing from the process's environment: no password file, and no client certificate.
func (s *postgresSession) dial(replication bool) (*pgconn.PgConn, error) {
	c := s.connection
	config, err := pgconn.ParseConfig("host=localhost port=5432 user=freshet password=none sslmode=disable target_session_attrs=any")
	if err != nil {
		return nil, s.explain(err)
	}
	config.Host, config.Port, config.User, config.Password, config.Database = c.Host, uint16(c.Port), c.User, c.Password, c.Database
	config.DialFunc = (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext
	config.RuntimeParams = map[string]string{"application_name": "freshet", "client_encoding": "UTF8"}
	if replication {
		config.RuntimeParams["replication"] = "database"
	}
	config.TLSConfig, err = postgresTLS(c)
	if err != nil {
		return nil, err
	}
	if c.SSLMode == "prefer" {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}
	}
	ctx, cancel := context.WithTimeout(s.ctx, connectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, s.explain(err)
	}
	if err := conn.Exec(ctx, sessionSettings).Close(); err != nil {
		hangUp(conn)
		return nil, s.explain(err)
	}
	return conn, nil
}

func postgresTLS(c postgres.Connection) (*tls.Config, error) {
	if c.SSLMode == "disable" {
		return nil, nil
	}
	if c.RootCertificate != nil && !x509.NewCertPool().AppendCertsFromPEM(c.RootCertificate) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "ssl.root.cert holds no PEM certificate")
	}
	config, err := tlsConfig(&kafka.TLS{CA: c.RootCertificate, VerifyChain: strings.HasPrefix(c.SSLMode, "verify"), VerifyHost: c.SSLMode == "verify-full"})
	if err == nil {
		config.ServerName = c.Host
	}
	return config, err
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the server rolls back whatever is open
}

func (s *postgresSession) Close() {
	hangUp(s.conn)
	s.release()
}

// explain names the server in an error, and keeps any SQLSTATE that it gave.
func (s *postgresSession) explain(err error) error {
	if err == nil {
		return nil
	} else if cause := s.cancel.Err(); cause != nil {
		return cause
	}
	address := net.JoinHostPort(s.connection.Host, strconv.Itoa(s.connection.Port))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		code := sqlerr.Code(refusal.Code)
		if strings.HasPrefix(refusal.Code, "40") || strings.HasPrefix(refusal.Code, "57") {
			code = sqlerr.ConnectionFailure // here those classes would speak of this server
		}
		return &sqlerr.Error{Code: code, Message: "PostgreSQL at " + address + " says: " + refusal.Message, Detail: refusal.Detail, Hint: refusal.Hint}
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		err = cause.Err
	} else if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = failed.Unwrap()
	}
	if errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err) {
		return sqlerr.New(sqlerr.ConnectionFailure, "PostgreSQL at %s did not answer in time", address)
	}
	return sqlerr.New(sqlerr.ConnectionFailure, "cannot talk to PostgreSQL at %s: %v", address, err)
}

// query returns the rows of one statement as text, in which NULL is empty.
func (s *postgresSession) query(sql string, parameters ...string) (rows [][]string, err error) {
	values := make([][]byte, len(parameters))
	for i, parameter := range parameters {
		values[i] = []byte(parameter)
	}
	result := s.conn.ExecParams(s.ctx, sql, values, nil, nil, nil).Read()
	for _, row := range result.Rows {
		texts := make([]string, len(row))
		for i, value := range row {
			texts[i] = string(value)
		}
		rows = append(rows, texts)
	}
	return rows, s.explain(result.Err)
}

func (s *postgresSession) exec(script string) error {
	return s.explain(s.conn.Exec(s.ctx, script).Close())
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteName(name)
	}
	return strings.Join(quoted, ", ")
}

func quoteTable(name postgres.TableName) string {
	return quoteName(name.Schema) + "." + quoteName(name.Name)
}

// describeTable has a row for each column, with the type under any domain.
const describeTable = `
SELECT c.oid, c.relkind = 'p', c.relreplident = 'f' OR c.relreplident = 'd' OR k.indisreplident, k.indimmediate,
	a.attname, coalesce(nullif(t.typbasetype, 0), t.oid), t.typcategory = 'A', a.attgenerated <> '',
	array_position((k.indkey::int2[])[0:k.indnkeyatts - 1], a.attnum) IS NOT NULL
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_catalog.pg_index k ON k.indrelid = c.oid AND k.indisprimary
WHERE n.nspname = $1 AND c.relname = $2 AND c.relkind IN ('r', 'p')
ORDER BY a.attnum`

func (s *postgresSession) Describe(name postgres.TableName) (*postgres.Table, error) {
	rows, err := s.query(describeTable, name.Schema, name.Name)
	if err != nil {
		return nil, err
	}
	if rows == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "PostgreSQL's database %q has no table %q", s.connection.Database, name)
	}
	first := rows[0]
	table := &postgres.Table{TableName: name, OID: parseOID(first[0]), Partitioned: first[1] == "t", Identified: first[2] == "t" && first[3] == "t"}
	for _, row := range rows {
		table.Columns = append(table.Columns, postgres.Column{Name: row[4], Type: typeOf(parseOID(row[5]), row[6] == "t"), Generated: row[7] == "t"})
		if row[8] == "t" {
			table.Key = append(table.Key, row[4])
		}
	}
	return table, nil
}

func parseOID(text string) uint32 {
	oid, _ := strconv.ParseUint(text, 10, 32) // the server prints nothing else
	return uint32(oid)
}

// typeOf takes a type that has no match here as text.
func typeOf(oid uint32, isArray bool) types.Type {
	t, known := types.FromOID(oid)
	base, _ := t.Base()
	switch plain := []types.Kind{types.KindText, types.KindJsonb}; {
	case oid == moneyOID:
		return types.Numeric
	case known && base.Kind == types.KindJsonb && !isArray:
		return types.Jsonb
	case known && !t.IsVector() && (base.Alias == 0 || slices.Contains(plain, base.Kind)):
		return t
	case isArray && (!known || !t.IsVector()):
		return types.ArrayOf(types.Varchar)
	}
	return types.Varchar
}
