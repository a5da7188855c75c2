package upgrade_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/storage"
)

// server is a whole cluster in this process, and one session on it.
type server struct {
	t    *testing.T
	ctx  context.Context
	conn *pgconn.PgConn
	stop func()
}

func testEnv(t *testing.T) env.Env {
	return env.Real(slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})))
}

// startServer runs all roles, unless the config names some, on the configured bucket, until stop is called or the test ends.
func startServer(t *testing.T, config node.Config) *server {
	if config.Roles == nil {
		config.Roles = node.AllRoles
	}
	running, err := process.Start(testEnv(t), config, "127.0.0.1:0")
	check(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	s := &server{t: t, ctx: ctx}
	s.stop = sync.OnceFunc(func() {
		if s.conn != nil {
			_ = s.conn.Close(ctx) // the server is stopping anyway
		}
		cancel()
		running.Stop()
	})
	t.Cleanup(s.stop)
	s.conn, err = pgconn.Connect(ctx, "postgres://root@"+running.SQLAddress+"/dev?sslmode=disable")
	check(t, err)
	return s
}

// try runs one statement, and returns its rows as "a|b;c|d".
func (s *server) try(sql string) (string, error) {
	result := s.conn.ExecParams(s.ctx, sql, nil, nil, nil, nil).Read()
	rows := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		values := make([]string, len(row))
		for j, value := range row {
			values[j] = string(value)
			if value == nil {
				values[j] = "NULL"
			}
		}
		rows[i] = strings.Join(values, "|")
	}
	return strings.Join(rows, ";"), result.Err
}

// ask is try for a statement that must succeed.
func (s *server) ask(sql string) string {
	s.t.Helper()
	rows, err := s.try(sql)
	if err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

// await repeats a query until it gives an answer.
func (s *server) await(sql, want string) {
	s.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for got := s.ask(sql); got != want; got = s.ask(sql) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s: got %s, want %s", sql, got, want)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// sqlState returns an error's SQLSTATE, or else its text.
func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

func directory(t *testing.T, path string) storage.Bucket {
	bucket, err := storage.OpenDirectory(path)
	check(t, err)
	return bucket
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
