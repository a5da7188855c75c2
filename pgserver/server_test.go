package pgserver_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/pgserver"
	"github.com/freshet-db/freshet/storage"
)

// server is a whole cluster in this process.
type server struct {
	t        *testing.T
	ctx      context.Context
	address  string
	frontend *frontend.Frontend
	stop     func()
}

func start(t *testing.T) *server {
	return startWith(t, pgserver.Options{}, func(l net.Listener) net.Listener { return l })
}

// withoutPostgres has the PostgreSQL connectors check their options, though there is no server to connect to.
var withoutPostgres = registry.ExternalClients{
	Models: []connector.Definition{postgres.JDBCDefinition(noPostgres), postgres.CDCDefinition(noPostgres)},
}

func noPostgres(env.Env, *env.Cancel, postgres.Connection) (postgres.Session, error) {
	return nil, sqlerr.New(sqlerr.ConnectionFailure, "this test has no PostgreSQL")
}

func startWith(t *testing.T, options pgserver.Options, wrap func(net.Listener) net.Listener) *server {
	bucket, err := storage.OpenDirectory(t.TempDir())
	check(t, err)
	return startInBucket(t, bucket, options, wrap)
}

func startInBucket(t *testing.T, bucket storage.Bucket, options pgserver.Options, wrap func(net.Listener) net.Listener) *server {
	return startFrontend(t, bucket, options, wrap, 0)
}

// startSpilling returns a server whose transactions keep at most so many bytes of a list or a map in memory.
func startSpilling(t *testing.T, pieceBytes int) *server {
	return startFrontend(t, storage.NewMemoryBucket(), pgserver.Options{}, func(l net.Listener) net.Listener { return l }, pieceBytes)
}

func startFrontend(t *testing.T, bucket storage.Bucket, options pgserver.Options, wrap func(net.Listener) net.Listener, pieceBytes int) *server {
	t.Parallel()
	e := env.Real(slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	n, err := node.Start(e, node.Config{Roles: node.AllRoles, Bucket: bucket, Cores: 2})
	check(t, err)
	listener, err := e.Listen("127.0.0.1:0")
	check(t, err)
	sessions := frontend.New(e, n.Cluster, frontend.Options{Version: "test", External: withoutPostgres, PieceBytes: pieceBytes})
	var stop env.Cancel
	var serving env.Group
	serving.Go(e, "serve", func() {
		pgserver.Serve(e, &stop, wrap(listener), sessions, options)
	})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	s := &server{t: t, ctx: ctx, frontend: sessions, address: listener.Addr().String(), stop: func() {
		stop.Fire(errors.New("the test is over"))
		serving.Wait(e)
	}}
	t.Cleanup(func() {
		cancel()
		s.stop()
		n.Stop()
	})
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// code returns an error's SQLSTATE, or else its text.
func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

type client struct {
	*pgx.Conn
	*server
	notices []*pgconn.Notice
}

func (s *server) dial(user, path string) (*client, error) {
	config, err := pgx.ParseConfig("postgres://" + user + "@" + s.address + "/" + path)
	check(s.t, err)
	c := &client{server: s}
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { c.notices = append(c.notices, n) }
	c.Conn, err = pgx.ConnectConfig(s.ctx, config)
	if err == nil {
		s.t.Cleanup(func() { _ = c.Close(s.ctx) })
	}
	return c, err
}

func (s *server) connect() *client {
	c, err := s.dial("root", "dev")
	check(s.t, err)
	return c
}

func (c *client) try(sql string, args ...any) error {
	_, err := c.Exec(c.ctx, sql, args...)
	return err
}

func (c *client) do(sql string, args ...any) {
	c.t.Helper()
	check(c.t, c.try(sql, args...))
}

func formatRow(row [][]byte) string {
	values := make([]string, len(row))
	for i, value := range row {
		values[i] = string(value)
		if value == nil {
			values[i] = "NULL"
		}
	}
	return strings.Join(values, "|")
}

// ask returns a prepared query's rows as "a|b;c|d".
func (c *client) ask(sql string, args ...any) string {
	c.t.Helper()
	rows, err := c.Query(c.ctx, sql, append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, args...)...)
	check(c.t, err)
	var lines []string
	for rows.Next() {
		lines = append(lines, formatRow(rows.RawValues()))
	}
	check(c.t, rows.Err())
	return strings.Join(lines, ";")
}

// eventually waits for a query to give an answer.
func (c *client) eventually(sql, want string) {
	c.t.Helper()
	for c.ask(sql) != want {
		time.Sleep(5 * time.Millisecond)
	}
}
