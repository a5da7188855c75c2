//go:build integration

package main

import (
	"flag"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	backfillRows     = flag.Int("backfill-rows", 10_000_000, "rows of BenchmarkFreshnessDuringBackfill")
	rescaleMegabytes = flag.Int("rescale-megabytes", 1000, "stored state of BenchmarkRescale")
)

// awaitJobs polls until every backfill is done. WAIT would run into the limit on one statement.
func (c *connection) awaitJobs() {
	for len(c.run("SHOW JOBS")) > 0 {
		time.Sleep(100 * time.Millisecond)
	}
}

// repeatedly runs a step again and again on a connection of its own. Calling stop ends that, and
// returns how long each step took, sorted.
func repeatedly(t testing.TB, address string, step func(c *connection, turn int)) (stop func() []time.Duration) {
	c := connect(t, address)
	var stopped atomic.Bool
	var running sync.WaitGroup
	var times []time.Duration
	running.Go(func() {
		for turn := 0; !stopped.Load() || turn == 0; turn++ {
			start := time.Now()
			step(c, turn)
			times = append(times, time.Since(start))
			time.Sleep(2 * time.Millisecond)
		}
	})
	return func() []time.Duration {
		stopped.Store(true)
		running.Wait()
		slices.Sort(times)
		return times
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// BenchmarkFreshnessDuringBackfill times how long a write takes to show in one view, while another view
// of the same table backfills and catches up. The reader polls committed data, since a read that waited
// for the write would make the leader cut an epoch early.
func BenchmarkFreshnessDuringBackfill(b *testing.B) {
	const query = "SELECT id / 10 AS customer, count(*), sum(amount), max(amount) FROM sale GROUP BY 1"
	const batch = 500_000
	s := startServer(b)
	c := connect(b, s.address)
	rows := *backfillRows
	c.run("CREATE TABLE sale (id int PRIMARY KEY, amount int) ON CONFLICT OVERWRITE")
	c.run("CREATE MATERIALIZED VIEW entered AS SELECT count(*) FROM sale WHERE id < 0")
	for from := 0; from < rows; from += batch {
		c.run(fmt.Sprintf("INSERT INTO sale SELECT g, g %% 1000 FROM generate_series(%d, %d) g; FLUSH", from, min(from+batch, rows)-1))
	}
	c.run("SET background_ddl = true")
	for b.Loop() {
		entered := c.number("SELECT * FROM entered")
		stopWriter := repeatedly(b, s.address, func(c *connection, turn int) {
			c.run(fmt.Sprintf("INSERT INTO sale SELECT (%d::bigint * 7919 + g * 104729) %% %d, %[1]d FROM generate_series(1, 20) g", turn, rows))
		})
		stopProbe := repeatedly(b, s.address, func(c *connection, _ int) {
			entered++
			c.run(fmt.Sprintf("SET visibility_mode = checkpoint; INSERT INTO sale VALUES (%d, 0)", -entered))
			for c.number("SELECT * FROM entered") < entered {
				time.Sleep(2 * time.Millisecond)
			}
		})
		start := time.Now()
		c.run("CREATE MATERIALIZED VIEW filled AS " + query)
		c.awaitJobs()
		c.run("SELECT * FROM filled WHERE customer = 0")
		b.ReportMetric(time.Since(start).Seconds(), "backfill-s")
		times := stopProbe()
		b.ReportMetric(float64(len(stopWriter())), "writes")
		b.ReportMetric(float64(len(times)), "samples")
		b.ReportMetric(milliseconds(times[len(times)*99/100]), "p99-ms")
		b.ReportMetric(milliseconds(times[len(times)-1]), "max-ms")
		c.expect(fmt.Sprintf("SELECT count(*) FROM ((TABLE filled EXCEPT ALL (%s)) UNION ALL ((%[1]s) EXCEPT ALL TABLE filled)) wrong", query), "0")
		c.run("DROP MATERIALIZED VIEW filled")
	}
}

// newBytes returns the size of the store's data objects that it had not seen before.
func newBytes(t testing.TB, store string, seen map[string]bool) (size int64) {
	check(t, filepath.WalkDir(filepath.Join(store, "data"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !seen[path] {
			if info, err := entry.Info(); err == nil { // The collector may just have deleted it.
				seen[path] = true
				size += info.Size()
			}
		}
		return nil
	}))
	return size
}

// BenchmarkRescale takes a join from 1 actor to 4 to 2. It reports the longest that a write then
// took to show in the view, and the bytes of data that the store gained.
func BenchmarkRescale(b *testing.B) {
	const batch = 20_000
	s := startServer(b)
	c := connect(b, s.address)
	rows := 0
	c.run("SET streaming_parallelism_for_materialized_view = 1")
	c.run("CREATE TABLE document (id int PRIMARY KEY, body text); CREATE TABLE tag (id int PRIMARY KEY, turn int) ON CONFLICT OVERWRITE")
	c.run("CREATE MATERIALIZED VIEW tagged AS SELECT id, turn, body FROM document LEFT JOIN tag USING (id)")
	const stored = "SELECT state_bytes FROM freshet.jobs WHERE name = 'tagged'"
	for ; c.number(stored) < int64(*rescaleMegabytes)*1e6; rows += batch {
		body := strings.Repeat("md5(random()::text) || ", 15) + "md5(g::text)"
		c.run(fmt.Sprintf("INSERT INTO document SELECT g, %s FROM generate_series(%d, %d) g; FLUSH", body, rows, rows+batch-1))
	}
	seen := map[string]bool{}
	turn := 0
	for newBytes(b, s.store, seen) > 0 { // until compaction has come to rest
		time.Sleep(5 * time.Second)
	}
	for b.Loop() {
		for _, actors := range []string{"4", "2"} {
			stop := repeatedly(b, s.address, func(c *connection, _ int) {
				turn++
				id := turn * 7919 % rows
				c.run(fmt.Sprintf("INSERT INTO tag VALUES (%d, %d)", id, turn))
				c.expect(fmt.Sprint("SELECT turn FROM tagged WHERE id = ", id), fmt.Sprint(turn))
			})
			time.Sleep(200 * time.Millisecond)
			c.run("ALTER MATERIALIZED VIEW tagged SET PARALLELISM = " + actors)
			time.Sleep(time.Second)
			b.ReportMetric(milliseconds(slices.Max(stop())), "pause-ms-to-"+actors)
			b.ReportMetric(float64(newBytes(b, s.store, seen))/1e6, "written-MB-to-"+actors)
			c.expect("SELECT parallelism FROM freshet.jobs WHERE name = 'tagged'", actors)
		}
	}
	b.ReportMetric(float64(c.number(stored))/1e6, "state-MB")
}

func TestBackfillResumesAfterACrash(t *testing.T) {
	s := startServer(t)
	c := connect(t, s.address)
	c.run("CREATE TABLE t (v int); INSERT INTO t SELECT generate_series(1, 1000)")
	c.run("SET background_ddl = true; CREATE MATERIALIZED VIEW m WITH (backfill_rate_limit = 20) AS SELECT count(*) FROM t")
	const done = "SELECT rows_done FROM freshet.backfills"
	for c.number(done) == 0 {
		time.Sleep(50 * time.Millisecond)
	}
	c.run("ALTER MATERIALIZED VIEW m SET BACKFILL_RATE_LIMIT = 0")
	before := c.number(done)
	s.kill()
	s.start()
	c = connect(t, s.address)
	if after := c.number(done); after < before {
		t.Fatalf("%d rows were done, and now %d are", before, after)
	}
	report, err := exec.Command(s.command.Path, "diagnose", "--url", "postgres://root@"+s.address+"/dev").CombinedOutput()
	check(t, err)
	for _, want := range []string{"dev.public.m", "bounded(64)", "compute", "LEADER_ELECTED"} {
		if !strings.Contains(string(report), want) {
			t.Errorf("diagnose does not mention %q:\n%s", want, report)
		}
	}
	c.run("ALTER MATERIALIZED VIEW m SET BACKFILL_RATE_LIMIT = DEFAULT; WAIT")
	c.expect("SELECT * FROM m", "1000")
}
