//go:build integration

package main

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var steadyMinutes = flag.Float64("steady-minutes", 30, "length of BenchmarkSteadyUpdates")

// procFields returns the words of one of the process's files in /proc, from a marker on.
func (p *serverProcess) procFields(file, marker string) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.command.Process.Pid, file))
	check(p.t, err)
	_, rest, _ := strings.Cut(string(text), marker)
	return strings.Fields(rest)
}

func parseFloat(t testing.TB, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return n
}

// mebibytes returns a figure of the process's memory: VmRSS, or its peak, VmHWM.
func (p *serverProcess) mebibytes(figure string) float64 {
	return parseFloat(p.t, p.procFields("status", figure+":")[0]) / 1024
}

func (p *serverProcess) cpuSeconds() float64 {
	const user, system = 11, 12 // These fields are counted from the one after the command's name.
	const ticksPerSecond = 100
	fields := p.procFields("stat", ") ")
	return (parseFloat(p.t, fields[user]) + parseFloat(p.t, fields[system])) / ticksPerSecond
}

// BenchmarkIdle restarts a server that has 200 views, and watches it do nothing.
func BenchmarkIdle(b *testing.B) {
	const views = 200
	const period = 10 * time.Second
	s := startServer(b)
	c := connect(b, s.address)
	c.run("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE u (id int PRIMARY KEY, kind int)")
	c.run("INSERT INTO t SELECT g, g FROM generate_series(1, 1000) g; INSERT INTO u SELECT g, g % 10 FROM generate_series(1, 1000) g")
	for i := range views {
		c.run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT kind, sum(n) FROM t JOIN u USING (id) WHERE n > %[1]d GROUP BY kind", i))
	}
	for b.Loop() {
		s.stop()
		began := time.Now()
		s.start()
		connect(b, s.address).run("UPDATE t SET n = n + 1 WHERE id = 1000; FLUSH")
		b.ReportMetric(time.Since(began).Seconds(), "start-s")
		time.Sleep(2 * period) // until the update has been compacted
		used := s.cpuSeconds()
		time.Sleep(period)
		b.ReportMetric(100*(s.cpuSeconds()-used)/period.Seconds(), "%-of-a-core")
		b.ReportMetric(s.mebibytes("VmRSS"), "resident-MiB")
	}
}

func treeBytes(t testing.TB, root string) (size float64) {
	check(t, filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil { // The collector may just have deleted it.
				size += float64(info.Size())
			}
		}
		return nil
	}))
	return size
}

// BenchmarkSteadyUpdates overwrites random rows of a table under a view. It reports the rate in the
// first and the last tenth of the run. It also reports the store's size, as a multiple of what the rows
// took when they were loaded: during the last tenth, and 30 seconds after it.
func BenchmarkSteadyUpdates(b *testing.B) {
	const (
		keys  = 1_000_000
		batch = 1000
		parts = 10
	)
	const row = "md5(random()::text) || md5(random()::text), (random() * 1000)::int"
	s := startServer(b)
	c := connect(b, s.address)
	c.run("CREATE TABLE account (id int PRIMARY KEY, note text, balance int) ON CONFLICT OVERWRITE")
	c.run("CREATE MATERIALIZED VIEW per_branch AS SELECT id % 1000 AS branch, sum(balance) FROM account GROUP BY 1")
	c.run(fmt.Sprintf("INSERT INTO account SELECT g, %s FROM generate_series(0, %d) g; FLUSH", row, keys-1))
	live := float64(c.number("SELECT sum(state_bytes) FROM freshet.jobs"))
	for b.Loop() {
		var rates, sizes []float64
		for part := range parts {
			rows := 0
			began := time.Now()
			for ; time.Since(began).Minutes() < *steadyMinutes/parts; rows += batch {
				c.run(fmt.Sprintf("INSERT INTO account SELECT (%d + g * 7919) %% %d, %s FROM generate_series(1, %d) g", rand.IntN(keys), keys, row, batch))
				if part == parts-1 && rows%(100*batch) == 0 {
					sizes = append(sizes, treeBytes(b, s.store))
				}
			}
			c.run("FLUSH")
			rates = append(rates, float64(rows)/time.Since(began).Seconds())
		}
		var total, largest float64
		for _, size := range sizes {
			total += size
			largest = max(largest, size)
		}
		b.ReportMetric(rates[0], "first-rows/s")
		b.ReportMetric(rates[parts-1], "last-rows/s")
		b.ReportMetric(total/float64(len(sizes))/live, "mean-store/live")
		b.ReportMetric(largest/live, "peak-store/live")
		b.ReportMetric(live/1e6, "live-MB")
		time.Sleep(30 * time.Second)
		b.ReportMetric(treeBytes(b, s.store)/live, "resting-store/live")
	}
}

// BenchmarkLargerThanMemory runs batch queries over about 1.2 GB of rows in 512 MiB.
func BenchmarkLargerThanMemory(b *testing.B) {
	const rows = "(SELECT g, repeat(md5(g::text), 7) AS body FROM generate_series(1, 5000000) g)"
	for _, query := range []struct{ name, sql string }{
		{"sort", "SELECT count(body) FROM (SELECT body, row_number() OVER (PARTITION BY body ORDER BY g) AS n FROM " + rows + " r) s WHERE n > 0"},
		{"aggregate", "SELECT count(*) FROM (SELECT body FROM " + rows + " r GROUP BY body) s"},
		{"join", "SELECT count(*) FROM " + rows + " a JOIN " + rows + " b USING (body)"},
	} {
		b.Run(query.name, func(b *testing.B) {
			s := startServer(b, "--memory", "512MiB")
			c := connect(b, s.address)
			for b.Loop() {
				c.expect(query.sql, "5000000")
			}
			b.ReportMetric(s.mebibytes("VmHWM"), "peak-MiB")
		})
	}
}

// BenchmarkOneHotKey changes a row that joins with 5 million, in 512 MiB, before and after a restart.
func BenchmarkOneHotKey(b *testing.B) {
	const rows, batch = 5_000_000, 100_000
	for _, view := range []struct{ name, table, query, read string }{
		{"aggregated", "", "SELECT sum(rate), max(note) FROM fact JOIN rate USING (k)", "SELECT sum FROM v"},
		{"append-only", " APPEND ONLY", "SELECT sum(rate), max(note) FROM fact JOIN rate USING (k)", "SELECT sum FROM v"},
		{"stored", "", "SELECT id, rate FROM fact JOIN rate USING (k)", "SELECT sum(rate) FROM v"},
	} {
		b.Run(view.name, func(b *testing.B) {
			s := startServer(b, "--memory", "512MiB")
			c := connect(b, s.address)
			c.run("CREATE TABLE fact (id int, k int, note text)" + view.table + "; CREATE TABLE rate (k int PRIMARY KEY, rate int)")
			c.run("CREATE MATERIALIZED VIEW v AS " + view.query + "; INSERT INTO rate VALUES (1, 0)")
			for first := 0; first < rows; first += batch {
				c.run(fmt.Sprintf("INSERT INTO fact SELECT g, 1, md5((g %% 1000)::text) FROM generate_series(%d, %d) g; FLUSH", first, first+batch-1))
			}
			rate := 0
			peak := 0.0
			change := func() {
				rate++
				c.run(fmt.Sprintf("UPDATE rate SET rate = %d", rate))
				c.expect(view.read, strconv.Itoa(rate*rows))
				peak = max(peak, s.mebibytes("VmHWM"))
			}
			for b.Loop() {
				change()
				s.kill()
				s.start()
				c = connect(b, s.address)
				change()
			}
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}
