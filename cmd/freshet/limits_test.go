//go:build integration

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// memoryCapKiB is the default budget, which no client may drive the process past.
const memoryCapKiB = 2 << 20

// endure runs a trial on a server of its own. The server must go on serving another session, and its
// memory must stay under the cap.
func endure(t *testing.T, name string, trial func(t *testing.T, s *server, c *connection)) {
	t.Run(name, func(t *testing.T) {
		s := startServer(t)
		bystander, c := connect(t, s.address), connect(t, s.address)
		began := time.Now()
		trial(t, s, c)
		took := time.Since(began)
		bystander.expect("CREATE TABLE alive (a int); INSERT INTO alive VALUES (1); SELECT a FROM alive", "1")
		s.kill()
		usage := s.command.ProcessState
		peakKiB := usage.SysUsage().(*syscall.Rusage).Maxrss
		t.Logf("took %v, %v of CPU and %d MiB", took.Round(time.Millisecond), (usage.UserTime() + usage.SystemTime()).Round(time.Millisecond), peakKiB>>10)
		if peakKiB > memoryCapKiB {
			t.Errorf("the server took %d MiB", peakKiB>>10)
		}
	})
}

// expectLimit wants an error of class 54, "program limit exceeded", or 53, "insufficient resources".
func expectLimit(t *testing.T, err error) {
	t.Helper()
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code[:2] != "54" && e.Code[:2] != "53" {
		t.Errorf("got %.200v, want a refusal", err)
	}
}

func TestLimitsOnStatements(t *testing.T) {
	const n = 100_000
	const large = "repeat('x', 1000000)"
	for _, c := range []struct{ name, sql string }{
		{"plus", "SELECT 1" + strings.Repeat("+1", n)},
		{"union", "SELECT 1" + strings.Repeat(" UNION SELECT 1", n)},
		{"casts", "SELECT 1" + strings.Repeat("::int", n)},
		{"brackets", "SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n)},
		{"json arrays", "SELECT '" + strings.Repeat("[", n) + strings.Repeat("]", n) + "'::jsonb"},
		{"json objects", `SELECT (repeat('{"a":', 100000) || '1' || repeat('}', 100000))::jsonb`},
		{"array literal", "SELECT ('{' || repeat('1,', 50000000) || '1}')::int[]"},
		{"array of numbers", "SELECT ('{' || repeat('1e131000,', 100000) || '1}')::numeric[]"},
		{"long text", "SELECT '" + strings.Repeat("x", 100<<20) + "'"},
		{"many tokens", "SELECT 1 IN (1" + strings.Repeat(",1", 8_000_000) + ")"},
		{"repeat", "SELECT repeat('x', 2000000000)"},
		{"lpad", "SELECT lpad('x', 2000000000)"},
		{"rpad", "SELECT rpad('x', 2000000000, 'yz')"},
		{"replace", "SELECT replace(" + large + ", 'x', " + large + ")"},
		{"regexp_replace", "SELECT regexp_replace(" + large + ", 'x', " + large + ", 'g')"},
		{"regexp_replace references", "SELECT regexp_replace(" + large + `, '.*', repeat('\&', 1000000))`},
		{"format width", "SELECT format('%2000000000s', 'x')"},
		{"format references", "SELECT format(repeat('%1$s', 1000000), " + large + ")"},
		{"array_fill", "SELECT array_fill(1, ARRAY[2000000000])"},
		{"array_fill of text", "SELECT array_fill(" + large + ", ARRAY[1000000])"},
		{"array_to_string", "SELECT array_to_string(array_fill(1, ARRAY[1000000]), " + large + ")"},
		{"array_replace", "SELECT array_replace(array_fill('a'::text, ARRAY[1000000]), 'a', " + large + ")"},
		{"concat_ws", "SELECT concat_ws(repeat('x', 100000000)" + strings.Repeat(", 1", 90) + ")"},
		{"string_to_array", "SELECT string_to_array(repeat('x', 200000000), NULL)"},
		{"string_agg", "SELECT string_agg(" + large + ", '') FROM generate_series(1, 1000000)"},
		{"array_agg", "SELECT array_agg(" + large + ") FROM generate_series(1, 1000000)"},
		{"jsonb_agg", "SELECT jsonb_agg(" + large + ") FROM generate_series(1, 1000000)"},
		{"nested quoting", "SELECT " + strings.Repeat("ROW(", 40) + `'"'::text` + strings.Repeat(")", 40) + "::text"},
		{"nested quoting on output", "SELECT " + strings.Repeat("ROW(", 40) + `'"'::text` + strings.Repeat(")", 40)},
		{"json numbers", "SELECT ('[' || repeat('1e131000,', 100000) || '1]')::jsonb::text"},
		{"jsonb_pretty", "SELECT jsonb_pretty((repeat('[', 900) || repeat('1,', 2000000) || '1' || repeat(']', 900))::jsonb)"},
		{"escapes", "SELECT to_jsonb(repeat(chr(1), 200000000))::text"},
		{"many columns", "SELECT repeat('x', 200000000)" + strings.Repeat(", repeat('y', 200000000 + (random() * 9)::int)", 30)},
		{"many arguments", "SELECT concat('x'" + strings.Repeat(", repeat('y', 200000000)", 30) + ")"},
		{"nested arguments", "SELECT " + strings.Repeat("least(repeat('y', 200000000), ", 30) + "'x'" + strings.Repeat(")", 30)},
		{"many constants", "SELECT ARRAY['x'" + strings.Repeat(", "+large, 3000) + "]"},
	} {
		endure(t, c.name, func(t *testing.T, _ *server, conn *connection) {
			_, err := conn.try(c.sql)
			expectLimit(t, err)
		})
	}
}

func TestLimitsLetRealUseThrough(t *testing.T) {
	endure(t, "long insert", func(_ *testing.T, _ *server, c *connection) {
		c.run("CREATE TABLE t (a int, b text); INSERT INTO t VALUES (0, 'x')" + strings.Repeat(", (1, 'some text')", 100_000))
		c.expect("SELECT sum(a) FROM t", "100000")
	})
	endure(t, "many long values", func(t *testing.T, _ *server, c *connection) {
		// Together they are larger than the memory, so they must be computed and sent one at a time.
		tag, err := c.CopyTo(t.Context(), io.Discard, "COPY (SELECT repeat('x', 100000000 + i) FROM generate_series(1, 24) i) TO STDOUT")
		if err != nil || tag.RowsAffected() != 24 {
			t.Errorf("got %q, %v", tag, err)
		}
	})
	endure(t, "long value", func(_ *testing.T, _ *server, c *connection) {
		c.expect("SELECT length(repeat('x', 100000000) || '"+strings.Repeat("y", 10_000_000)+"')", "110000000")
	})
}

func TestLimitsOnClients(t *testing.T) {
	endure(t, "a message claiming 2 GB", func(t *testing.T, _ *server, c *connection) {
		_, err := io.WriteString(c.Conn(), "Q\x7f\xff\xff\xf0SELECT")
		check(t, err)
		_, err = c.ReceiveMessage(context.Background())
		expectLimit(t, err)
	})
	endure(t, "2000 idle connections", func(t *testing.T, s *server, _ *connection) {
		for range 2000 {
			connect(t, s.address)
		}
		connect(t, s.address).expect("SELECT count(*) FROM pg_stat_activity", "2003")
	})
	endure(t, "2000 that never log in", func(t *testing.T, s *server, _ *connection) {
		for range 2000 {
			conn, err := net.Dial("tcp", s.address)
			check(t, err)
			t.Cleanup(func() { check(t, conn.Close()) })
		}
		connect(t, s.address).expect("SELECT 1", "1")
	})
	endure(t, "a client that never reads", func(t *testing.T, s *server, stalled *connection) {
		stalled.run("CREATE TABLE t AS SELECT i FROM generate_series(1, 1000) i")
		stalled.Frontend().Send(&pgproto3.Query{String: "SELECT repeat('x', 1000) FROM t, generate_series(1, 1000000000)"})
		check(t, stalled.Frontend().Flush())
		c := connect(t, s.address)
		await := func(want string) {
			eventually(t, func() error {
				if got := c.run(fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND pid = %d", stalled.PID())); got[0] != want {
					return fmt.Errorf("%s such sessions are active", got)
				}
				return nil
			})
		}
		await("1")
		c.run("INSERT INTO t VALUES (0); SELECT pg_sleep(1); DROP TABLE t")
		c.expect(fmt.Sprintf("SELECT pg_terminate_backend(%d)", stalled.PID()), "t")
		await("0")
	})
}
