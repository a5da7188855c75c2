//go:build integration

package main

import (
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

var (
	concurrentFor = flag.Duration("concurrent-for", 3*time.Second, "least length of each load of TestConcurrentUse")
	requireRace   = flag.Bool("require-race", false, "fail TestConcurrentUse unless FRESHET is built with -race")
)

// leastRounds is how often every activity must succeed before the load may end.
const leastRounds = 3

// TestConcurrentUse has many clients do many kinds of thing at once, and then checks the data.
// make integration-race runs it on a binary with the race detector, any of whose reports fails it.
func TestConcurrentUse(t *testing.T) {
	built, err := buildinfo.ReadFile(os.Getenv("FRESHET"))
	check(t, err)
	if *requireRace && !slices.Contains(built.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Fatalf("%s is not built with -race", os.Getenv("FRESHET"))
	}
	t.Run("one process", func(t *testing.T) {
		web := cloudtest.FreeAddress(t)
		s := startServer(t, "--http", web, "--cache-dir", t.TempDir())
		useConcurrently(t, deployment{frontends: []string{s.address}, webhooks: web, metrics: []string{web}})
		s.stop()
	})
	t.Run("cluster", func(t *testing.T) {
		members := startCluster(t, nil, t.TempDir(), everyRoleTwice...)
		d := deployment{frontends: addressesOf(members, "frontend")}
		for _, m := range members {
			d.metrics = append(d.metrics, m.http)
			if m.role == "frontend" {
				d.webhooks = m.http
			}
		}
		useConcurrently(t, d)
		for _, m := range slices.Backward(members) {
			m.stop()
		}
	})
}

// A deployment is the addresses of a server or a cluster.
type deployment struct {
	frontends []string
	// webhooks is the HTTP address of a frontend, and metrics has that of every process.
	webhooks string
	metrics  []string
}

// An activity is what one client does, round after round.
type activity struct {
	name  string
	round func(c *connection, n int) error
}

func useConcurrently(t *testing.T, d deployment) {
	// This brings transactions that conflict, a source of files, and views over both.
	l := startLoad(t, d.frontends...)
	kafka := startFakeKafka(t, 2, "visits")
	c := connect(t, d.frontends[0])
	for _, sql := range []string{
		"CREATE TABLE item (id int PRIMARY KEY, shelf int, note text) ON CONFLICT OVERWRITE",
		"CREATE INDEX ON item (shelf)",
		"CREATE MATERIALIZED VIEW per_shelf AS " + perShelf,
		"CREATE SUBSCRIPTION shelf_changes FROM per_shelf WITH (retention = '1 hour')",
		"CREATE TABLE shelf_copy (shelf int PRIMARY KEY, items bigint, note text)",
		"CREATE SINK to_shelf_copy INTO shelf_copy FROM per_shelf",
		"CREATE TABLE visit (n int, page text) APPEND ONLY",
		"CREATE SINK to_kafka FROM visit WITH (" + kafka.with("visits") + ") FORMAT PLAIN ENCODE JSON",
		"CREATE TABLE visit_copy (n int, page text) WITH (" + kafka.with("visits") + ") FORMAT PLAIN ENCODE JSON",
		"CREATE TABLE hook (data jsonb) WITH (connector = 'webhook')",
	} {
		c.run(sql)
	}

	runActivities(t, d, []activity{
		{"DML", changeItems},
		{"transactions", moveItemInATransaction},
		{"prepared reads", readWithParameters},
		{"distributed reads", compareViews},
		{"monitoring", readSystemRelations},
		{"DDL", createAlterAndDrop},
		{"COPY", copyInAndOut},
		{"subscription", readSubscription},
		{"TAIL", tailAQuery},
		{"rescaling", rescale},
		{"cancelling", cancelAQuery},
		{"HTTP", d.useHTTP},
	})

	l.stop()
	l.verify(d.frontends[0])
	shelves := c.run(perShelf)
	c.expect("TABLE per_shelf", shelves...)
	c.await("TABLE shelf_copy", shelves...)
	const visits = "SELECT count(*), sum(n) FROM "
	c.await(visits+"visit_copy", c.run(visits+"visit")...)
}

// runActivities runs each on a goroutine until the time is up and all have had leastRounds.
func runActivities(t *testing.T, d deployment, activities []activity) {
	var stopping atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stopping.Store(true)
	succeeded := make([]atomic.Int64, len(activities))
	for i, a := range activities {
		clients.Go(func() {
			for n := 0; !stopping.Load() && !t.Failed(); n++ {
				err := a.connectAndRun(t, d.frontends[n%len(d.frontends)], n)
				if err == nil {
					succeeded[i].Add(1)
				} else if !mayBeRetried(err) {
					t.Errorf("%s, round %d: %v", a.name, n, err)
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	time.Sleep(*concurrentFor)
	eventually(t, func() error {
		for i, a := range activities {
			if rounds := succeeded[i].Load(); rounds < leastRounds && !t.Failed() {
				return fmt.Errorf("%s has succeeded only %d times", a.name, rounds)
			}
		}
		return nil
	})
	for i, a := range activities {
		t.Logf("%s: %d rounds", a.name, succeeded[i].Load())
	}
}

// connectAndRun gives each round a session of its own, so that sessions also come and go.
func (a activity) connectAndRun(t *testing.T, address string, n int) error {
	c, err := dial(t, address)
	if err != nil {
		return err
	}
	defer c.hangUp()
	return a.round(c, n)
}

// mayBeRetried reports whether an error is a conflict between transactions, or one that a process can
// cause by being too starved of CPU to answer its peers in time.
func mayBeRetried(err error) bool {
	const conflict, deadlock, outcomeUnknown, lostNode = "40001", "40P01", "40003", "58030"
	return slices.Contains([]string{conflict, deadlock, outcomeUnknown, lostNode}, sqlState(err))
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
