package pgserver_test

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
)

// A transaction's catalog has relations that have no job yet, and lacks some whose jobs still run.
// Every system relation must cope with both.
func TestSystemRelationsUnderUncommittedDDL(t *testing.T) {
	c := start(t).connect()
	const objects = `
		CREATE TABLE s.t (id int PRIMARY KEY, at timestamp, WATERMARK FOR at AS at) APPEND ONLY;
		CREATE TABLE s.copy (id int PRIMARY KEY);
		CREATE SOURCE s.numbers (i int) WITH (connector = 'datagen');
		CREATE INDEX i ON s.t (at);
		CREATE MATERIALIZED VIEW s.v AS SELECT id FROM s.t;
		CREATE SINK s.k INTO s.copy FROM s.v;
		CREATE SUBSCRIPTION s.feed FROM s.v WITH (retention = '1 hour');`
	run := func(sql string) [][][]byte {
		t.Helper()
		results, err := c.PgConn().Exec(c.ctx, sql).ReadAll()
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		return results[len(results)-1].Rows
	}
	run("CREATE SCHEMA s;" + objects)
	run("BEGIN; DROP SCHEMA s CASCADE; CREATE SCHEMA s;" + objects + "SAVEPOINT s")
	names := run(`SELECT nspname || '.' || relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname NOT IN ('s', 'public')`)
	if len(names) < 50 {
		t.Fatalf("only %d system relations are listed", len(names))
	}
	statements := []string{"SHOW JOBS", "WAIT", "FLUSH", "DESCRIBE s.v", "SHOW INDEXES FROM s.t", "SELECT pg_total_relation_size('s.t')"}
	for _, name := range names {
		statements = append(statements, "TABLE "+string(name[0]))
	}
	for _, sql := range statements {
		var out strings.Builder
		c.transcribe(&out, sql, false)
		if strings.Contains(out.String(), "ERROR ") {
			t.Errorf("%s: %s", sql, out.String())
			run("ROLLBACK TO s")
		}
	}
	run("COMMIT; INSERT INTO s.t VALUES (1, now()); FLUSH")
	if rows := run("TABLE s.copy"); len(rows) != 1 {
		t.Errorf("the new sink has delivered %q, and not one row", rows)
	}
}

func TestSinkOpensItsTargetAtCommit(t *testing.T) {
	c := connectOutside(t)
	// The target hangs up on everyone.
	target, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = target.Close() })
	var calls atomic.Int32
	go func() {
		for conn, err := target.Accept(); err == nil; conn, err = target.Accept() {
			calls.Add(1)
			_ = conn.Close()
		}
	}()
	c.do(fmt.Sprintf(`BEGIN; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE SINK k FROM t WITH (connector = 'postgres', host = '127.0.0.1', port = %d, user = 'u', password = 'p',
			database = 'd', table = 't', type = 'upsert', primary_key = 'id')`, target.Addr().(*net.TCPAddr).Port))
	equal(t, calls.Load(), 0)
	if _, err := c.PgConn().Exec(c.ctx, "COMMIT").ReadAll(); err == nil || calls.Load() == 0 {
		t.Fatalf("COMMIT called the target %d times, and gave %v", calls.Load(), err)
	}
	equal(t, c.ask("SELECT count(*) FROM pg_class WHERE relname = 't'"), "0")
}

// A transaction's statement that has waited for a migration runs on the table that the migration leaves.
func TestWriterWaitsForMigration(t *testing.T) {
	s := start(t)
	migrator, writer := s.connect(), s.connect()
	migrator.do("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
	migrator.do("BEGIN; ALTER TABLE t ADD COLUMN w int DEFAULT 7")
	done := make(chan error)
	go func() {
		_, err := writer.PgConn().Exec(writer.ctx, "BEGIN; UPDATE t SET n = n + 1; COMMIT").ReadAll()
		done <- err
	}()
	migrator.do("SELECT pg_sleep(0.2); COMMIT")
	check(t, <-done)
	equal(t, migrator.ask("TABLE t"), "1|2|7")
}
