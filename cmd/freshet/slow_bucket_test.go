//go:build integration

// These benchmarks run on a bucket that takes 30 to 60 ms to answer.

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

// A slowServer is freshet start on a slow bucket.
type slowServer struct {
	*server
	bucket *cloudtest.SlowBucket
	cache  string
}

func startOnSlowBucket(b *testing.B, flags ...string) slowServer {
	s := slowServer{bucket: cloudtest.StartSlowBucket(b), cache: b.TempDir()}
	flags = append(flags, "--store", "s3://"+cloudtest.Bucket+"/db", "--cache-dir", s.cache)
	s.server = startServerWith(b, s.bucket.Variables, flags...)
	return s
}

// restartCold restarts the server with nothing in memory or on its disk.
func (s slowServer) restartCold() *connection {
	s.stop()
	check(s.t, os.RemoveAll(s.cache))
	s.start()
	return connect(s.t, s.address)
}

func secondsOf(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// medianSeconds does some work again and again, with a rest after each time.
func medianSeconds(work func(round int)) float64 {
	var times []float64
	for round := range 41 {
		times = append(times, secondsOf(func() { work(round) }))
		time.Sleep(150 * time.Millisecond)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// putSeconds returns how long a bare PUT of a small object takes.
func putSeconds(b *testing.B, bucket *cloudtest.SlowBucket) float64 {
	v := bucket.Variables
	client, err := minio.New(strings.TrimPrefix(v.Get("AWS_ENDPOINT_URL"), "http://"), &minio.Options{
		Creds:  credentials.NewStaticV4(v.Get("AWS_ACCESS_KEY_ID"), v.Get("AWS_SECRET_ACCESS_KEY"), ""),
		Region: "us-east-1",
	})
	check(b, err)
	return medianSeconds(func(round int) {
		_, err := client.PutObject(context.Background(), cloudtest.Bucket, fmt.Sprint("bare/", round), strings.NewReader("x"), 1, minio.PutObjectOptions{})
		check(b, err)
	})
}

// BenchmarkSlowBucketCommits writes single rows to a table under a chain of six views. It reports latencies
// as multiples of a bare PUT's, and what a month of each load would cost in requests.
func BenchmarkSlowBucketCommits(b *testing.B) {
	s := startOnSlowBucket(b)
	c := connect(b, s.address)
	c.run("CREATE TABLE v0 (id int PRIMARY KEY, g int, v int)")
	for i := 1; i <= 6; i++ {
		c.run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT g, sum(v) AS v FROM v%d GROUP BY g", i, i-1))
	}
	const insert = "INSERT INTO v0 VALUES ((random() * 2e9)::int, 1, 1) ON CONFLICT DO NOTHING"
	for b.Loop() {
		put := putSeconds(b, s.bucket)
		b.ReportMetric(1000*put, "put-ms")
		b.ReportMetric(medianSeconds(func(int) { c.run(insert) })/put, "write/put")
		for _, depth := range []int{1, 6} {
			read := fmt.Sprint("SELECT * FROM v", depth)
			b.ReportMetric(medianSeconds(func(int) { c.run(insert); c.run(read) })/put, fmt.Sprintf("write-and-read-%d/put", depth))
		}
		b.ReportMetric(s.monthlyDollars(insert, 1), "$/month-at-1/s")
		b.ReportMetric(s.monthlyDollars(insert, 10), "$/month-at-10/s")
		b.ReportMetric(s.monthlyDollars("SELECT * FROM v6", 10), "$/month-reading-10/s")
		b.ReportMetric(s.monthlyDollars("", 0), "$/month-idle")
	}
}

// monthlyDollars has some clients each run a statement once a second, evenly apart.
func (s slowServer) monthlyDollars(sql string, clients int) float64 {
	const seconds, secondsPerMonth = 30, 30 * 24 * 3600
	time.Sleep(10 * time.Second) // until the upkeep of what came before is done
	before := s.bucket.Dollars()
	began := time.Now()
	var running sync.WaitGroup
	for client := range clients {
		c := connect(s.t, s.address)
		running.Go(func() {
			for second := range seconds {
				time.Sleep(time.Until(began.Add(time.Duration(second*clients+client) * time.Second / time.Duration(clients))))
				c.run(sql)
			}
		})
	}
	time.Sleep(seconds * time.Second)
	running.Wait()
	return (s.bucket.Dollars() - before) / time.Since(began).Seconds() * secondsPerMonth
}

// BenchmarkSlowBucketColdReads touches 1,000 scattered keys among 500,000, first with empty caches and then again.
func BenchmarkSlowBucketColdReads(b *testing.B) {
	s := startOnSlowBucket(b)
	c := connect(b, s.address)
	c.run("CREATE TABLE t (id int PRIMARY KEY, g int, s text) ON CONFLICT OVERWRITE; CREATE TABLE o (t int)")
	c.run("INSERT INTO t SELECT i, i % 1000, md5(i::text) FROM generate_series(0, 499999) i")
	c.run("CREATE MATERIALIZED VIEW counted AS SELECT g, count(s) FROM t GROUP BY g")
	c.run("CREATE MATERIALIZED VIEW joined AS SELECT count(s) FROM o JOIN t ON o.t = t.id")
	const keys = "(SELECT i * 7919 % 500000 AS id FROM generate_series(1, 1000) i) scattered"
	for b.Loop() {
		for _, work := range []struct{ name, write, read string }{
			{"upserts", "INSERT INTO t SELECT id, 1, random()::text FROM " + keys, "SELECT count(*) FROM counted"},
			{"probes", "INSERT INTO o SELECT id FROM " + keys, "SELECT * FROM joined"},
		} {
			c = s.restartCold()
			for _, cache := range []string{"cold", "warm"} {
				b.ReportMetric(secondsOf(func() { c.run(work.write); c.run(work.read) }), cache+"-"+work.name+"-s")
			}
		}
	}
}
