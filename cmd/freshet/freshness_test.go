//go:build integration

package main

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	ingestWriters   = 4
	ingestBatchRows = 1000
)

// ingest writes batches of rows until stop is called, which returns how many rows that was. A rate
// of 0 is as fast as the server takes them.
func ingest(b *testing.B, address string, rowsPerSecond float64) (stop func() int64) {
	var stopped atomic.Bool
	var rows atomic.Int64
	var writers sync.WaitGroup
	began := time.Now()
	for range ingestWriters {
		c := connect(b, address)
		writers.Go(func() {
			for !stopped.Load() {
				first := rows.Add(ingestBatchRows)
				if rowsPerSecond > 0 {
					due := time.Duration(float64(first) / rowsPerSecond * float64(time.Second))
					time.Sleep(due - time.Since(began))
				}
				c.run(fmt.Sprintf("INSERT INTO click SELECT g %% 100, g FROM generate_series(%d, %d) g", first, first+ingestBatchRows-1))
			}
		})
	}
	return func() int64 {
		stopped.Store(true)
		writers.Wait()
		return rows.Load()
	}
}

// BenchmarkFreshness times a write from being sent until a subscriber has the view's change: on a
// quiet server, and while the same table and view are loaded to half of their peak rate.
func BenchmarkFreshness(b *testing.B) {
	const period = 5 * time.Second
	const marker = "-1" // No page of the load has this number.
	s := startServer(b)
	writer, subscriber := connect(b, s.address), connect(b, s.address)
	writer.run("CREATE TABLE click (page int, amount bigint)")
	writer.run("CREATE MATERIALIZED VIEW per_page AS SELECT page, count(*), sum(amount) FROM click GROUP BY page")
	subscriber.run("BEGIN; DECLARE changes CURSOR FOR SUBSCRIBE (SELECT count FROM per_page WHERE page = " + marker + ")")
	measure := func() (times []time.Duration) {
		for end := time.Now().Add(2 * period); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			var write sync.WaitGroup
			sent := time.Now()
			write.Go(func() { writer.run("INSERT INTO click VALUES (" + marker + ", 0)") })
			subscriber.run("FETCH ALL changes")
			times = append(times, time.Since(sent))
			write.Wait()
		}
		slices.Sort(times)
		return times
	}
	for b.Loop() {
		quiet := measure()
		b.ReportMetric(milliseconds(quiet[len(quiet)/2]), "quiet-p50-ms")

		began := time.Now()
		stop := ingest(b, s.address, 0)
		time.Sleep(period)
		rows := stop()
		writer.run("FLUSH")
		peak := float64(rows) / time.Since(began).Seconds()
		b.ReportMetric(peak, "peak-rows/s")

		stop = ingest(b, s.address, peak/2)
		loaded := measure()
		stop()
		b.ReportMetric(milliseconds(loaded[len(loaded)/2]), "loaded-p50-ms")
		b.ReportMetric(milliseconds(loaded[len(loaded)*99/100]), "loaded-p99-ms")
	}
}
