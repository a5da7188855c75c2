//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// freshetFacts are queries that describe a Freshet database's objects, without their ids or their text.
var freshetFacts = []string{
	`SELECT nspname, nspowner::regrole, nspacl, obj_description(oid) FROM pg_namespace WHERE oid >= 16384`,
	`SELECT oid::regclass, relkind, relowner::regrole, relacl, obj_description(oid) FROM pg_class WHERE oid >= 16384`,
	`SELECT attrelid::regclass, rank() OVER (PARTITION BY attrelid ORDER BY attnum), attname, format_type(atttypid, atttypmod),
		attnotnull, attidentity, adbin, col_description(attrelid, attnum)
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
		WHERE attrelid >= 16384 AND NOT attisdropped AND relkind <> 'i'`,
	`SELECT indexdef FROM pg_indexes`,
	`SELECT conrelid::regclass, conname, pg_get_constraintdef(oid) FROM pg_constraint`,
	`SELECT oid::regproc, prosrc, provolatile, proowner::regrole, proacl FROM pg_proc WHERE oid >= 16384`,
	`SELECT seqrelid::regclass, seqtypid, seqstart, seqincrement, seqmin, seqmax, seqcycle FROM pg_sequence`,
	`SELECT objid::regclass, refobjid::regclass, deptype FROM pg_depend JOIN pg_sequence ON objid = seqrelid WHERE deptype <> 'n'`,
	`SELECT extname, extnamespace::regnamespace FROM pg_extension`,
	`SELECT name, acl FROM rw_secrets`,
	`SELECT schema, name, kind, policy FROM freshet.jobs`,
}

func describeObjects(c *connection) (lines []string) {
	for _, query := range freshetFacts {
		lines = append(lines, c.run(query)...)
	}
	return lines
}

// TestDump runs a database's dump on a new server, which must then have the same objects and act alike.
func TestDump(t *testing.T) {
	upstream := startPostgres(t, "fsync=off")
	upstream.connect().run(`CREATE TABLE "People" (id int PRIMARY KEY); INSERT INTO "People" VALUES (7)`)
	original, restored := startServer(t), startServer(t)
	from, to := connect(t, original.address), connect(t, restored.address)
	from.run("CREATE ROLE analyst")
	to.run("CREATE ROLE analyst")
	for _, file := range []string{"pg_dump.sql", "dump.sql"} {
		script, err := os.ReadFile(filepath.Join("testdata", file))
		check(t, err)
		runScript(t, exec.Command("psql", urlOf(original.address)), string(script))
	}
	// This view is older than the secret, and psql must not take its slice's bound for the secret's variable.
	from.run("CREATE VIEW sliced AS SELECT (ARRAY[4, 5, 6])[1:public_password] AS part FROM (SELECT 2 AS public_password) bound")
	from.run("CREATE SECRET password AS $$" + postgresPassword + "$$")
	from.run("CREATE SOURCE app WITH (" + strings.Replace(upstream.sourceOptions(), "$$"+postgresPassword+"$$", "SECRET password", 1) + ")")
	from.run(`CREATE TABLE people (*) FROM app TABLE '"People"'`)
	from.run("ALTER SOURCE app RENAME TO shop")

	script := runCommand(t, tool(nil, "dump", "--url", urlOf(original.address)))
	if strings.Contains(script, "hush-hush") || strings.Contains(script, "s3cret") {
		t.Errorf("the script has a secret's value:\n%s", script)
	}
	runScript(t, exec.Command("psql", urlOf(restored.address), "--set", "safe_hook_key=hush-hush", "--set", "public_password="+postgresPassword), script)
	expectSameLines(t, describeObjects(to), describeObjects(from))

	for _, c := range []*connection{from, to} {
		c.await("SELECT * FROM counted", "3 6")
		c.await("SELECT n FROM generated", "1", "2")
		c.await("SELECT * FROM people", "7")
		c.expect("SELECT part FROM sliced", "{4,5}")
		c.expect("SELECT a, b FROM swapped", "2 1")
		c.run("INSERT INTO clicks (at) VALUES ('2024-01-01 20:00:00+00'), ('2024-01-01 20:01:30+00'), ('2024-01-01 20:02:30+00')")
		c.expect("SELECT DISTINCT day FROM days", "2024-01-02")
		c.await("SELECT * FROM minutes", "2024-01-01 20:00:00+00 1")
		c.run("INSERT INTO younger VALUES (1, 0), (2, 5)")
		c.expect("SELECT k, coalesce(ratio, -1) FROM ratios", "1 -1", "2 2")
		c.await("SELECT * FROM safe.latest", "1 0", "2 5")
		c.run("INSERT INTO safe.latest VALUES (1, 9); INSERT INTO versioned VALUES (1, 2)")
		c.run("INSERT INTO versioned VALUES (1, 1)")
		c.expect("SELECT * FROM versioned", "1 2")
		c.refuses("INSERT INTO younger VALUES (1, 1)", "23505", "younger_pkey")
	}
	from.run("SET ROLE analyst")
	from.refuses("SELECT * FROM freshet.script", "42501", "permission denied")
}
