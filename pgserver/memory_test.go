package pgserver_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/storage"
)

// startSmall returns a server with 32 MiB, of which one statement can get half, and its pool for queries.
func startSmall(t *testing.T) (*server, *memory.Pool) {
	t.Parallel()
	e := env.Real(slog.New(slog.DiscardHandler))
	p, err := process.Start(e, node.Config{Roles: node.AllRoles, Bucket: storage.NewMemoryBucket(), Cores: 2, MemoryBytes: 32 << 20}, "127.0.0.1:0")
	check(t, err)
	t.Cleanup(p.Stop)
	return &server{t: t, ctx: t.Context(), address: p.SQLAddress}, p.Node.Memory.Queries
}

// wideRows is 20 MB in what would be one chunk.
const wideRows = "(SELECT i, repeat('x', 100000) || i AS wide FROM generate_series(1, 200) i OFFSET 0) AS rows"

func TestWideRowsPassThroughLittleMemory(t *testing.T) {
	s, _ := startSmall(t)
	c := s.connect()
	for _, sql := range []string{
		"SELECT count(*) FROM (SELECT wide FROM " + wideRows + " ORDER BY wide DESC OFFSET 0) s WHERE wide > ''",
		"SELECT count(DISTINCT wide) FROM " + wideRows,
		"SELECT count(wide) FROM (SELECT repeat('x', 99999 + j) AS wide FROM generate_series(1, 1) j OFFSET 0) s, generate_series(1, 200)",
		"SELECT count(wide) FROM (SELECT wide, generate_series(1, 200) FROM " + wideRows + " WHERE i = 1) s",
		"SELECT count(*) FROM generate_series(1, 200) i, unnest(ARRAY[repeat('x', 100000 + i)])",
	} {
		equal(t, c.ask(sql), "200")
	}
	// A call that has an effect is made once for each row, though the rows are tried in pieces.
	c.do("CREATE SEQUENCE tickets")
	equal(t, c.ask("SELECT max(n), count(wide) FROM (SELECT nextval('tickets') n, repeat('x', 100000 + i) wide FROM generate_series(1, 200) i) s"), "200|200")
}

func TestColumnSeesTheEffectOfAnEarlierOne(t *testing.T) {
	s, _ := startSmall(t)
	const columns = "SELECT set_config('my.tenant', 'a', false), current_setting('my.tenant') FROM generate_series(1, 3)"
	equal(t, s.connect().ask(columns), "a|a;a|a;a|a")
}

func TestOnlyOneGroupMustFit(t *testing.T) {
	s, _ := startSmall(t)
	c := s.connect()
	// Every group begins in the first rows, and ends with 40 kB of 10 MB.
	const rows = "(SELECT i, i % 250 AS g, repeat('x', 10000) AS wide FROM generate_series(1, 1000) i OFFSET 0) AS rows"
	for _, size := range []string{"length(string_agg(wide, ''))", "length(string_agg(wide, '' ORDER BY i))", "10000 * cardinality(array_agg(wide))"} {
		equal(t, c.ask("SELECT count(*), min(n), max(n) FROM (SELECT "+size+" AS n FROM "+rows+" GROUP BY g) s"), "250|40000|40000")
	}

	// The separator makes results of 40 kB out of little state, and one write changes them all.
	c.do("CREATE TABLE t (g int, i int)")
	c.do("CREATE MATERIALIZED VIEW v AS SELECT g, count(*), length(string_agg('', repeat('x', 4000))) AS n FROM t GROUP BY g")
	c.do("INSERT INTO t SELECT i % 500, i FROM generate_series(1, 5500) i")
	equal(t, c.ask("SELECT count(*), min(n), max(n), sum(count) FROM v"), "500|40000|40000|5500")
}

func TestWhatCannotSpillFailsItsOwnStatement(t *testing.T) {
	s, pool := startSmall(t)
	c := s.connect()
	c.do("SELECT 1")
	idleBytes := pool.UsedBytes()
	for sql, cause := range map[string]string{
		"SELECT repeat('x', 100000000)":                                                                               "computed values",
		"SELECT string_agg(wide, '') FROM " + wideRows:                                                                "an aggregate",
		"SELECT max(a) FROM (SELECT lag(wide) OVER (ORDER BY i) a FROM " + wideRows + ") s":                           "a window function",
		"SELECT max(a) FROM (SELECT array_agg(i) OVER (ORDER BY i) a FROM generate_series(1, 9000) i) s":              "a window function",
		"WITH RECURSIVE r(x) AS (SELECT '' UNION SELECT md5(x) || repeat('x', 100000) FROM r) SELECT count(*) FROM r": "a recursive query",
		"SELECT " + strings.Repeat("row(", 26) + `'"'::text` + strings.Repeat(")", 26):                                "the text of a row",
		"SELECT 1 IN (" + strings.Repeat("1,", 50_000) + "1)":                                                         "the text of a statement",
	} {
		err := c.try(sql)
		if code(err) != "53200" || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "--memory 32MiB") {
			t.Errorf("%.60s: %v", sql, err)
		}
	}
	c.do("DISCARD ALL")
	if used := pool.UsedBytes(); used > idleBytes+64<<10 {
		t.Errorf("%d bytes are still counted", used)
	}
}

func TestSmallStatementsWorkBesideASessionThatKeepsTooMuch(t *testing.T) {
	s, pool := startSmall(t)
	for _, keep := range []string{
		"DECLARE c%d CURSOR WITH HOLD FOR SELECT 1",
		"PREPARE p%d AS SELECT 1 IN (" + strings.Repeat("1,", 500) + "1)",
	} {
		hog := s.connect()
		var err error
		for i := 0; err == nil && i < 10_000; i++ {
			err = hog.try(fmt.Sprintf(keep, i))
		}
		equal(t, code(err), "53200")
		other := s.connect()
		equal(t, other.ask("SELECT count(DISTINCT i % 7) FROM generate_series(1, 100) i"), "7")
		check(t, other.Close(s.ctx))
		check(t, hog.Close(s.ctx))
		for pool.UsedBytes() > 0 { // the sessions end a moment later
			time.Sleep(time.Millisecond)
		}
	}
}

func TestJobThatRunsShortFailsAndThenRecovers(t *testing.T) {
	s, pool := startSmall(t)
	c := s.connect()
	c.do("CREATE TABLE t (width int)")
	c.do("CREATE MATERIALIZED VIEW v AS SELECT length(repeat('x', width)) FROM t")
	hog := pool.Open()
	hog.Count(pool.FreeBytes())
	c.do("INSERT INTO t VALUES (2000000)")
	c.eventually("SELECT count(*) FROM freshet.jobs WHERE name = 'v' AND state = 'failed' AND last_error LIKE '%out of memory%'", "1")
	hog.Close()
	c.eventually("SELECT count(*) FROM freshet.jobs WHERE name = 'v' AND state = 'running'", "1")
	equal(t, c.ask("TABLE v"), "2000000")

	equal(t, code(c.try("COPY (TAIL (SELECT length(repeat('x', 100 * width)) FROM t)) TO STDOUT")), "53200")
	for _, query := range []string{
		"SELECT string_agg(wide, '') FROM " + wideRows,
		"SELECT string_agg(wide, '' ORDER BY i) FROM " + wideRows,
		"SELECT array_agg(i) OVER (ORDER BY i) FROM generate_series(1, 9000) i",
	} {
		equal(t, code(c.try("CREATE MATERIALIZED VIEW large AS "+query)), "53200")
	}
	c.eventually("SELECT count(*) FROM freshet.jobs", "2")
}
