package script_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/sim"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/script"
)

func loadText(t *testing.T, name, text string) *script.Script {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := script.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// sweepScript requires some seeds to pass, and to reach a probe between them.
func sweepScript(t *testing.T, s *script.Script, seeds uint64, probe string) {
	t.Helper()
	reached := 0
	for seed := range seeds {
		result := sim.Run(seed, sim.Options{Script: s})
		reached += result.Probes[probe]
		if result.Err != nil {
			t.Fatalf("seed %d: %v", seed, result.Err)
		}
	}
	if reached == 0 {
		t.Errorf("no seed reached %q", probe)
	}
}

func TestAScriptRunsEachStatementOnce(t *testing.T) {
	shop, err := script.Load("testdata/shop.sql")
	if err != nil {
		t.Fatal(err)
	}
	sweepScript(t, shop, 4, "checker: a script's view equalled its query")
}

// A crash once fell between the creation of the table and the commit of its rows.
func TestCreateTableAsIsAtomic(t *testing.T) {
	const round = "CREATE TABLE t AS SELECT generate_series(1, 50); SELECT 1 / count(*) FROM t; DROP TABLE t;"
	sweepScript(t, loadText(t, "a.sql", strings.Repeat(round, 4)), 20, "script: a statement in doubt had taken effect")
}

func TestAScriptReadsTheFilesOfItsSources(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "a.json"), []byte("{\"n\": 1}\n{\"n\": 2}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	sweepScript(t, loadText(t, "a.sql", "\ufeffCREATE SOURCE s (n int) WITH (connector = 'posix_fs', posix_fs.root = '"+folder+"') FORMAT PLAIN ENCODE JSON;\r\n"+
		"CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM s;\r\nSELECT 1 / (sum = 3)::int FROM v"), 2, "checker: a script's view equalled its query")
}

func TestAViewIsComparedUnderItsOwnSearchPath(t *testing.T) {
	sweepScript(t, loadText(t, "a.sql", "CREATE TABLE t AS SELECT 1 AS n; CREATE MATERIALIZED VIEW v AS SELECT n FROM t;"+
		"CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 2 AS n; SET search_path = s"), 1, "checker: a script's view equalled its query")
}

func TestAScriptFailsWithItsLine(t *testing.T) {
	for _, c := range []struct{ name, text, line string }{
		{"a.slt", "statement ok\nCREATE TABLE t (n int)\n\nquery I\nSELECT count(*) FROM t\n----\n1\n", "a.slt:4:"},
		{"a.sql", "SELECT 1;\n\nSELECT 1 / 0;", "a.sql:3:"},
		{
			"a.sql",
			"CREATE SOURCE s (n int) WITH (connector = 'kafka', topic = 't', properties.bootstrap.server = '127.0.0.1:7899') FORMAT PLAIN ENCODE JSON",
			"reaching Kafka from the simulator",
		},
	} {
		err := sim.Run(1, sim.Options{Script: loadText(t, c.name, c.text)}).Err
		if !errors.Is(err, promise.Checker("script-holds")) || !strings.Contains(err.Error(), c.line) {
			t.Errorf("%q: got %v, want a failure at %s", c.text, err, c.line)
		}
	}
}
