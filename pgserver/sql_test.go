package pgserver_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5/pgconn"
)

// TestSQL runs transcripts. The command names a connection, and each line under it is one simple
// query. With the argument "verbose", errors show their detail and hint.
func TestSQL(t *testing.T) {
	datadriven.Walk(t, "testdata/sql", func(t *testing.T, path string) { runTranscript(t, start(t), path) })
}

// TestSQLWhileSpilling runs the transcripts of writes again, with every row and key on disk.
func TestSQLWhileSpilling(t *testing.T) {
	for _, name := range []string{"alter_type", "constraints", "dml", "foreign_keys", "partial_indexes", "stages", "transactions", "truncate"} {
		t.Run(name, func(t *testing.T) { runTranscript(t, startSpilling(t, 1), "testdata/sql/"+name) })
	}
}

func runTranscript(t *testing.T, s *server, path string) {
	clients := map[string]*client{}
	datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
		if clients[d.Cmd] == nil {
			clients[d.Cmd] = s.connect()
		}
		var out strings.Builder
		for line := range strings.Lines(d.Input) {
			clients[d.Cmd].transcribe(&out, line, d.HasArg("verbose"))
		}
		return out.String()
	})
}

func (c *client) transcribe(out *strings.Builder, sql string, verbose bool) {
	results, err := c.PgConn().Exec(c.ctx, sql).ReadAll()
	for _, notice := range c.notices {
		fmt.Fprintf(out, "%s: %s\n", notice.Severity, notice.Message)
	}
	c.notices = nil
	for _, result := range results {
		for _, row := range result.Rows {
			fmt.Fprintf(out, "  %s\n", formatRow(row))
		}
		if result.Err == nil {
			fmt.Fprintln(out, result.CommandTag)
		}
	}
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		check(c.t, err)
		return
	}
	fmt.Fprintf(out, "ERROR %s: %s\n", e.Code, e.Message)
	if verbose {
		fmt.Fprintf(out, "DETAIL: %s\nHINT: %s\n", e.Detail, e.Hint)
	}
}

func TestSourceRejectsRows(t *testing.T) {
	c, root := start(t).connect(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(root, "a.json"), []byte("{\"n\":1}\noops\n{\"n\":2}\n"), 0o600))
	c.do(`CREATE SOURCE s (n int) WITH (connector = 'posix_fs', posix_fs.root = '` + root + `') FORMAT PLAIN ENCODE JSON`)
	c.do(`CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM s`)
	equal(t, c.ask(`SELECT *, (SELECT sum(n) FROM s) FROM total`), "3|3")
	equal(t, c.ask(`SELECT job, source, split, position, payload = 'oops' FROM freshet.rejected_rows`), "total|s|a.json|8|t")
}

func TestExplain(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE orders AS SELECT generate_series(1, 7) AS n`)
	for sql, want := range map[string]string{
		`EXPLAIN SELECT * FROM orders`:                               "orders",
		`EXPLAIN ANALYZE SELECT * FROM orders`:                       "rows=7",
		`EXPLAIN DELETE FROM orders`:                                 "DELETE on orders",
		`EXPLAIN CREATE MATERIALIZED VIEW v AS SELECT * FROM orders`: "Materialize",
	} {
		if got := c.ask(sql); !strings.Contains(got, want) {
			t.Errorf("%s: no %q in %s", sql, want, got)
		}
	}
	equal(t, c.ask(`SHOW MATERIALIZED VIEWS`)+c.ask(`SELECT count(*) FROM orders`), "7")
}
