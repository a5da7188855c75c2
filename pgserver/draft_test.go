package pgserver_test

import (
	"os"
	"path/filepath"
	"strings"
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
	c, root := start(t).connect(), t.TempDir()
	sink := func(path string) string {
		return `CREATE SINK k FROM t WITH (connector = 'fs', fs.path = '` + path + `') FORMAT PLAIN ENCODE JSON`
	}
	const table = "CREATE TABLE t (i int) APPEND ONLY; INSERT INTO t VALUES (1);"
	c.do("BEGIN;" + table + sink(filepath.Join(root, "out")) + "; ROLLBACK")
	made, err := os.ReadDir(root)
	check(t, err)
	equal(t, len(made), 0)

	// No folder can be made below a file.
	file := filepath.Join(root, "file")
	check(t, os.WriteFile(file, nil, 0o600))
	c.do("BEGIN;" + table + sink(filepath.Join(file, "out")))
	if _, err := c.PgConn().Exec(c.ctx, "COMMIT").ReadAll(); err == nil {
		t.Fatal("a sink whose target cannot be opened has committed")
	}
	equal(t, c.ask("SELECT count(*) FROM pg_class WHERE relname = 't'"), "0")

	c.do("BEGIN;" + table + sink(filepath.Join(root, "out")) + "; COMMIT")
	_, err = os.Stat(filepath.Join(root, "out"))
	check(t, err)
}
