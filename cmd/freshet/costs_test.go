//go:build integration

// These benchmarks ask whether the cost of a small change depends on what else is there.

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// costViews read a large table t, all in one group, and a table u of ten rows. Each is changed by a row of the named table.
var costViews = []struct{ name, changed, query string }{
	{"sum", "t", "SELECT g, sum(v) FROM t GROUP BY g"},
	{"min and max", "t", "SELECT g, min(v), max(v) FROM t GROUP BY g"},
	{"count distinct", "t", "SELECT g, count(DISTINCT v) FROM t GROUP BY g"},
	{"approx_count_distinct", "t", "SELECT g, approx_count_distinct(v) FROM t GROUP BY g"},
	{"percentile_cont", "t", "SELECT g, percentile_cont(0.5) WITHIN GROUP (ORDER BY v) FROM t GROUP BY g"},
	{"approx_percentile", "t", "SELECT g, approx_percentile(0.5, 0.01) WITHIN GROUP (ORDER BY v) FROM t GROUP BY g"},
	{"mode", "t", "SELECT g, mode() WITHIN GROUP (ORDER BY v) FROM t GROUP BY g"},
	{"first_value", "t", "SELECT g, first_value(v ORDER BY id) FROM t GROUP BY g"},
	{"limit", "t", "SELECT * FROM t ORDER BY v DESC LIMIT 10"},
	{"distinct on", "t", "SELECT DISTINCT ON (g) * FROM t ORDER BY g, v DESC"},
	{"top rows", "t", "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY g ORDER BY v DESC) r FROM t) x WHERE r <= 10"},
	{"lateral limit", "t", "SELECT u.id, x.v FROM u, LATERAL (SELECT v FROM t WHERE t.g = u.g ORDER BY v DESC LIMIT 1) x"},
	{"row_number", "t", "SELECT id, row_number() OVER (PARTITION BY g ORDER BY id) FROM t"},
	{"rank", "t", "SELECT id, rank() OVER (PARTITION BY g ORDER BY id) FROM t"},
	{"lag", "t", "SELECT id, lag(v) OVER (PARTITION BY g ORDER BY id) FROM t"},
	{"running sum", "t", "SELECT id, sum(v) OVER (PARTITION BY g ORDER BY id) FROM t"},
	{"rows frame", "t", "SELECT id, avg(v) OVER (PARTITION BY g ORDER BY id ROWS 10 PRECEDING) FROM t"},
	{"range frame", "t", "SELECT id, sum(v) OVER (PARTITION BY g ORDER BY id RANGE 10 PRECEDING) FROM t"},
	{"whole partition", "t", "SELECT id, max(g) OVER (PARTITION BY g) FROM t"},
	{"above the average", "t", "SELECT id FROM t WHERE v > (SELECT avg(v) * 1.9 FROM t)"},
	{"above its group's average", "t", "SELECT id FROM t WHERE v > (SELECT avg(v) * 1.9 FROM t other WHERE other.g = t.g)"},
	{"near the maximum", "t", "SELECT id FROM t WHERE id > (SELECT max(id) - 10 FROM t)"},
	{"at the maximum", "t", "SELECT id FROM t WHERE id = (SELECT max(id) FROM t)"},
	{"six joins", "t", "SELECT count(*) FROM t a JOIN t b USING (id) JOIN t c USING (id) JOIN t d USING (id) JOIN t e USING (id) JOIN t f USING (id)"},
	{"band join", "u", "SELECT t.id, u.id AS uid FROM t JOIN u ON t.id BETWEEN u.id AND u.id + 1"},
	{"keyed band join", "u", "SELECT t.id, u.id AS uid FROM t JOIN u ON t.g = u.g AND t.id BETWEEN u.id AND u.id + 1"},
	{"or join", "u", "SELECT t.id, u.id AS uid FROM t JOIN u ON t.id = u.id OR t.v = u.v"},
	{"asof many", "t", "SELECT u.id, t.v FROM u ASOF JOIN t ON u.g = t.g AND u.id >= t.id"},
	{"asof few", "u", "SELECT t.id, u.v FROM t ASOF JOIN u ON u.g = t.g AND t.id >= u.id"},
	{"not in few", "u", "SELECT id FROM t WHERE v NOT IN (SELECT v FROM u)"},
	{"not in many", "t", "SELECT id FROM u WHERE v NOT IN (SELECT v FROM t)"},
	{"exists greater", "t", "SELECT id FROM u WHERE EXISTS (SELECT FROM t WHERE t.g = u.g AND t.v > u.v)"},
	{"not exists greater", "u", "SELECT id FROM t WHERE NOT EXISTS (SELECT FROM u WHERE t.g = u.g AND u.id > t.id)"},
}

// awaitQuiet waits until the process has done with its upkeep, or for some seconds.
func (p *serverProcess) awaitQuiet() {
	for range 50 {
		used := p.cpuSeconds()
		time.Sleep(100 * time.Millisecond)
		if p.cpuSeconds() == used {
			return
		}
	}
}

// cpuSecondsEach returns the processor time that the server spends on some work, which is repeated for about a second.
func (p *serverProcess) cpuSecondsEach(work func(round int)) float64 {
	p.awaitQuiet()
	used := p.cpuSeconds()
	rounds := 0
	for began := time.Now(); time.Since(began) < time.Second; rounds++ {
		work(rounds)
	}
	return (p.cpuSeconds() - used) / float64(rounds)
}

// changeCosts returns the processor time of one changed row, for each of costViews.
func changeCosts(b *testing.B, rows int, memory string) (costs []float64) {
	s := startServer(b, "--memory", memory)
	defer s.kill()
	c := connect(b, s.address)
	c.run("CREATE TABLE t (id int PRIMARY KEY, g int, v int); CREATE TABLE u (LIKE t INCLUDING ALL)")
	c.run(fmt.Sprintf("INSERT INTO t SELECT i, 1, i::bigint * 7919 %% 1000003 FROM generate_series(1, %d) i", rows))
	c.run(fmt.Sprintf("INSERT INTO u SELECT %d - i * 10, 1, i FROM generate_series(1, 10) i", rows))
	for _, view := range costViews {
		c.run("CREATE MATERIALIZED VIEW m AS " + view.query)
		insertAndDelete := func(round int) {
			id, v := rows+1, 2_000_000+round
			if view.changed == "u" {
				id, v = rows-round%10, 500+round
			}
			c.run(fmt.Sprintf("INSERT INTO %s VALUES (%d, 1, %d); FLUSH", view.changed, id, v))
			c.run(fmt.Sprintf("DELETE FROM %s WHERE id = %d; FLUSH", view.changed, id))
		}
		insertAndDelete(0)
		costs = append(costs, s.cpuSecondsEach(insertAndDelete)/2)
		c.run("DROP MATERIALIZED VIEW m")
	}
	return costs
}

// BenchmarkChangeCosts prints a table of what one changed row costs among 10,000, and how many times that among a million.
func BenchmarkChangeCosts(b *testing.B) {
	for b.Loop() {
		few := changeCosts(b, 10_000, "2GiB")
		ample := changeCosts(b, 1_000_000, "2GiB")
		tight := changeCosts(b, 1_000_000, "256MiB")
		var table strings.Builder
		table.WriteString("| View | 10,000 rows, ms | 1 million, times that | The same in 256 MiB |\n|---|--:|--:|--:|\n")
		worst := 0.0
		for i, view := range costViews {
			fmt.Fprintf(&table, "| %s | %.2f | %.1f | %.1f |\n", view.name, 1000*few[i], ample[i]/few[i], tight[i]/few[i])
			worst = max(worst, ample[i]/few[i], tight[i]/few[i])
		}
		fmt.Print(table.String()) // a benchmark's log is cut short after ten lines
		b.ReportMetric(worst, "worst-ratio")
	}
}

// BenchmarkIdleTables compares a write and a read beside 3,000 idle tables with the same beside none.
func BenchmarkIdleTables(b *testing.B) {
	cost := func(idle int) float64 {
		s := startServer(b)
		defer s.kill()
		c := connect(b, s.address)
		c.run("CREATE TABLE t (id int PRIMARY KEY, v int) ON CONFLICT OVERWRITE")
		for i := range idle {
			c.run(fmt.Sprintf("CREATE TABLE idle%d (id int PRIMARY KEY, v int)", i))
		}
		total := 0.0
		for range 5 {
			total += s.cpuSecondsEach(func(round int) {
				c.run(fmt.Sprintf("INSERT INTO t VALUES (1, %d)", round))
				c.run("SELECT * FROM t WHERE id = 1")
			})
		}
		return total
	}
	for b.Loop() {
		b.ReportMetric(cost(3000)/cost(0), "cpu-ratio")
	}
}
