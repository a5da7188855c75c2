//go:build integration

package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

func leaderOf(t *testing.T, members []*member) (leader *member) {
	t.Helper()
	eventually(t, func() error {
		for _, m := range members {
			metrics, err := request(http.MethodGet, m.http, "/metrics", "")
			if err == nil && strings.Contains(metrics, "\nfreshet_meta_leader 1\n") {
				leader = m
				return nil
			}
		}
		return errors.New("no meta node leads")
	})
	return leader
}

func TestClusterSurvivesEachLoss(t *testing.T) {
	minio := cloudtest.StartMinIO(t)
	members := startCluster(t, minio, "s3://freshet/db", everyRoleTwice...)
	frontends := addressesOf(members, "frontend")
	l := startLoad(t, frontends...)
	l.awaitWrites()

	// Writes must resume while the member is still away.
	without := func(what string, leave, rejoin func()) {
		leave()
		t.Logf("%s: writes resumed after %v", what, l.awaitWrites().Round(time.Millisecond))
		rejoin()
		awaitHealthy(t, members)
		l.awaitWrites()
	}
	for range 2 {
		leader := leaderOf(t, members)
		without("killed the leader", leader.kill, leader.start)
	}
	for _, m := range members {
		if m.role != "meta" {
			without("killed a "+m.role, m.kill, m.start)
		}
	}
	compute := members[slices.Index(everyRoleTwice, "compute")]
	for _, m := range []*member{leaderOf(t, members), compute} {
		without("froze a "+m.role, func() { m.signal(syscall.SIGSTOP) }, func() { m.signal(syscall.SIGCONT) })
	}
	l.stop()
	l.verify(frontends[0])

	for _, m := range members {
		m.kill()
	}
	successors := startCluster(t, minio, "s3://freshet/db", everyRoleTwice...)
	l.verify(addressesOf(successors, "frontend")[1])
}

// BenchmarkFirstRead times a new process on an existing bucket, from its start to its first row.
func BenchmarkFirstRead(b *testing.B) {
	minio := cloudtest.StartMinIO(b)
	for _, millions := range []int{1, 10} {
		address := cloudtest.FreeAddress(b)
		p := spawn(b, minio, "start", "--store", fmt.Sprint("s3://freshet/", millions), "--listen", address, "--http", "")
		c := connect(b, address)
		c.run("CREATE TABLE t (id int PRIMARY KEY, n int)")
		c.run("CREATE MATERIALIZED VIEW v AS SELECT id / 2 AS pair, sum(n) FROM t GROUP BY 1")
		for i := range 4 * millions {
			c.run(fmt.Sprintf("INSERT INTO t SELECT g, g FROM generate_series(%d, %d) g", i*250_000, (i+1)*250_000-1))
		}
		c.run("FLUSH")
		b.Run(fmt.Sprint("millions=", millions), func(b *testing.B) {
			for b.Loop() {
				p.kill()
				p.start()
				connect(b, address).expect("SELECT sum FROM v WHERE pair = 21", "85")
			}
		})
		p.kill()
	}
}
