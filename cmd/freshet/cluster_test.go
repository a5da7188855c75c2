//go:build integration

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

type member struct {
	*serverProcess
	role, address, http string
}

// startCluster runs 2 metas, 2 compute nodes, 2 frontends and a compactor, in that order.
func startCluster(t *testing.T, minio cloudtest.Variables) []*member {
	var members []*member
	for _, role := range []string{"meta", "meta", "compute", "compute", "frontend", "frontend", "compactor"} {
		members = append(members, &member{role: role, address: cloudtest.FreeAddress(t), http: cloudtest.FreeAddress(t)})
	}
	for _, m := range members {
		m.serverProcess = spawn(t, minio, m.role, "--store", "s3://freshet/db", "--listen", m.address, "--http", m.http,
			"--meta", members[0].address+","+members[1].address)
	}
	awaitHealthy(t, members)
	return members
}

func (m *member) get(path string) (string, error) {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + m.http + path)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s", m.role, path, body)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

func awaitHealthy(t *testing.T, members []*member) {
	t.Helper()
	eventually(t, func() error {
		for _, m := range members {
			if _, err := m.get("/healthz"); err != nil {
				return err
			}
		}
		return nil
	})
}

func leaderOf(t *testing.T, members []*member) (leader *member) {
	t.Helper()
	eventually(t, func() error {
		for _, leader = range members[:2] {
			if metrics, _ := leader.get("/metrics"); strings.Contains(metrics, "\nfreshet_meta_leader 1\n") {
				return nil
			}
		}
		return errors.New("no meta node leads")
	})
	return leader
}

func TestClusterSurvivesEachLoss(t *testing.T) {
	minio := cloudtest.StartMinIO(t)
	members := startCluster(t, minio)
	l := startLoad(t, members[4].address, members[5].address)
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
	for _, m := range members[2:] {
		without("killed a "+m.role, m.kill, m.start)
	}
	for _, m := range []*member{leaderOf(t, members), members[2]} {
		without("froze a "+m.role, func() { m.signal(syscall.SIGSTOP) }, func() { m.signal(syscall.SIGCONT) })
	}
	l.stop()
	l.verify(members[4].address)

	for _, m := range members {
		m.kill()
	}
	l.verify(startCluster(t, minio)[5].address)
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
