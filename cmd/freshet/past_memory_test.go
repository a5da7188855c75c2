//go:build integration

// These benchmarks have more state than memory.

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

// restartWith restarts the process with one more flag, which overrides an earlier one of its name.
func (s *server) restartWith(flag, value string) *connection {
	s.stop()
	s.args = append(s.args, flag, value)
	s.start()
	return connect(s.t, s.address)
}

// backfill creates a view that keeps all the rows of the table t in groups of ten, and drops it again.
func backfill(s *server, c *connection) (seconds, cpuSeconds float64) {
	used := s.cpuSeconds()
	seconds = secondsOf(func() { c.run("CREATE MATERIALIZED VIEW m AS SELECT id / 10 AS k, sum(v), max(v) FROM t GROUP BY 1") })
	cpuSeconds = s.cpuSeconds() - used
	c.run("DROP MATERIALIZED VIEW m")
	return seconds, cpuSeconds
}

func fill(s *server, rows int) {
	c := connect(s.t, s.address)
	c.run("CREATE TABLE t (id int PRIMARY KEY, v int)")
	c.run(fmt.Sprintf("INSERT INTO t SELECT i, i %% 1000 FROM generate_series(1, %d) i; FLUSH", rows))
}

// BenchmarkBackfillPastMemory backfills 10 million rows, all of which its state keeps. It compares that
// in 128 MiB with the same in 8 GiB, and that in 2 GiB with a tenth of the rows.
func BenchmarkBackfillPastMemory(b *testing.B) {
	const rows = 10_000_000
	compare := func(b *testing.B, s *server) {
		fill(s, rows)
		for b.Loop() {
			ample, _ := backfill(s, s.restartWith("--memory", "8GiB"))
			tight, _ := backfill(s, s.restartWith("--memory", "128MiB"))
			b.ReportMetric(rows/ample, "in-memory-rows/s")
			b.ReportMetric(ample/tight, "share-of-that")
			b.ReportMetric(s.mebibytes("VmHWM"), "peak-MiB")
		}
	}
	b.Run("disk", func(b *testing.B) { compare(b, startServer(b)) })
	b.Run("slow-bucket", func(b *testing.B) { compare(b, startOnSlowBucket(b).server) })
	b.Run("growth", func(b *testing.B) {
		small, large := startServer(b), startServer(b)
		fill(small, rows/10)
		fill(large, rows)
		for b.Loop() {
			_, few := backfill(small, small.restartWith("--memory", "2GiB"))
			_, many := backfill(large, large.restartWith("--memory", "2GiB"))
			b.ReportMetric(many/few, "cpu-for-ten-times-the-rows")
		}
	})
}

// BenchmarkNexmarkOnSlowBucket prints the table of nexmark memory, which lies beside the binary.
func BenchmarkNexmarkOnSlowBucket(b *testing.B) {
	bucket := cloudtest.StartSlowBucket(b)
	freshet := os.Getenv("FRESHET")
	for b.Loop() {
		command := exec.Command(filepath.Join(filepath.Dir(freshet), "nexmark"), "memory",
			"--events", "10000000", "--tight", "256MiB", "--freshet", freshet, "--bucket", "s3://"+cloudtest.Bucket)
		command.Env = tool(bucket.Variables).Env
		b.Log("\n" + runCommand(b, command))
	}
}

// BenchmarkLargeCopy copies 3 GiB into a table under a view, in 512 MiB.
func BenchmarkLargeCopy(b *testing.B) {
	const rows, rowBytes = 3 << 20, 1 << 10
	s := startServer(b, "--memory", "512MiB")
	c := connect(b, s.address)
	for b.Loop() {
		c.run("CREATE TABLE t (id int PRIMARY KEY, s text); CREATE MATERIALIZED VIEW counted AS SELECT count(s) FROM t")
		text, into := io.Pipe()
		go func() {
			for first := 0; first < rows; first += 1024 {
				var lines strings.Builder
				for id := first; id < first+1024; id++ {
					fmt.Fprintf(&lines, "%d\t%s\n", id, strings.Repeat(fmt.Sprintf("%08x", id), rowBytes/8))
				}
				_, _ = io.WriteString(into, lines.String()) // the COPY reports why it has stopped reading
			}
			_ = into.Close()
		}()
		seconds := secondsOf(func() {
			_, err := c.CopyFrom(b.Context(), text, "COPY t FROM STDIN")
			check(b, err)
			c.expect("SELECT * FROM counted", fmt.Sprint(rows))
		})
		b.ReportMetric(rows*rowBytes/seconds/(1<<20), "MiB/s")
		b.ReportMetric(s.mebibytes("VmHWM"), "peak-MiB")
		b.ReportMetric(secondsOf(func() { c.run("DROP MATERIALIZED VIEW counted; TRUNCATE t") }), "truncate-s")
		c.run("DROP TABLE t")
	}
}
