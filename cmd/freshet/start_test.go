//go:build integration

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

// TestWhatStartPrintsWorks lets the server choose its ports, and finds it only by what it prints.
func TestWhatStartPrintsWorks(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	certificate, key := certificateFiles(t, issuer)
	const password = "wren's nest"

	for _, test := range []struct {
		name      string
		variables cloudtest.Variables
		flags     []string
	}{
		{name: "plain"},
		{"secured", cloudtest.Variables{rootPasswordVariable: password}, []string{"--tls-cert", certificate, "--tls-key", key}},
	} {
		t.Run(test.name, func(t *testing.T) {
			store := filepath.Join(t.TempDir(), "store")
			args := append([]string{"start", "--store", store, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, test.flags...)
			p := spawn(t, test.variables, args...)

			response, err := issuer.Client().Get(p.awaitOutput(`HTTP: +(\S+) `) + "/metrics")
			check(t, err)
			check(t, response.Body.Close())
			if response.StatusCode != http.StatusOK {
				t.Errorf("/metrics gave %s", response.Status)
			}

			psql := exec.Command("sh", "-c", p.awaitOutput(`(?m)^ +(psql .*)\n`))
			psql.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "PGPASSWORD=" + password}
			psql.Stdin = strings.NewReader("CREATE SECRET s AS 'x';\n\\conninfo")
			session := runCommand(t, psql)
			if encrypted := strings.Contains(session, "SSL"); encrypted != (test.flags != nil) {
				t.Errorf("psql printed:\n%s", session)
			}
			if made := p.awaitOutput(`Made the key file (\S+)\. `); made != store+".key" {
				t.Errorf("the key file is said to be %s", made)
			}
			if strings.Contains(p.output(), password) {
				t.Error("the password was printed")
			}
		})
	}
}

func TestKillsLoseNothing(t *testing.T) {
	s := startServer(t)
	l := startLoad(t, s.address)
	for kill := range 20 {
		if kill%4 != 3 { // Every fourth kill does not wait, and so may come during recovery.
			l.awaitWrites()
		}
		time.Sleep(rand.N(1200 * time.Millisecond))
		s.kill()
		s.start()
	}
	l.awaitWrites()
	l.stop()
	l.verify(s.address)
}

func TestSIGTERMStopsCleanly(t *testing.T) {
	s := startServer(t)
	l := startLoad(t, s.address)
	l.awaitWrites()
	s.stop()
	l.stop()
	s.start()
	l.verify(s.address)
}

func TestSecondProcessIsRefused(t *testing.T) {
	s := startServer(t)
	c := connect(t, s.address)
	c.run("CREATE TABLE t (n int)")
	second := spawn(t, nil, "start", "--store", s.store, "--listen", cloudtest.FreeAddress(t), "--http", "")
	if err := second.command.Wait(); err == nil || !strings.Contains(second.output(), "another process") {
		t.Fatalf("the second process ended with %v: %s", err, second.output())
	}
	c.run("INSERT INTO t VALUES (1)")
	c.expect("SELECT * FROM t", "1")
}

// An object store has no lock, so there the second process fences the first.
func TestSecondProcessDeposesTheFirst(t *testing.T) {
	minio := cloudtest.StartMinIO(t)
	start := func() (*serverProcess, *connection) {
		address := cloudtest.FreeAddress(t)
		p := spawn(t, minio, "start", "--store", "s3://freshet/db", "--listen", address, "--http", "")
		return p, connect(t, address)
	}
	first, old := start()
	old.run("CREATE TABLE t (n int)")
	old.run("INSERT INTO t VALUES (1)")
	_, current := start()
	current.run("INSERT INTO t VALUES (2)")
	if rows, err := old.try("SELECT * FROM t"); err == nil {
		t.Fatalf("the deposed process read %v", rows)
	}
	if err := first.command.Wait(); err == nil || !strings.Contains(first.output(), "taken over") {
		t.Fatalf("the first process ended with %v: %s", err, first.output())
	}
	current.expect("SELECT * FROM t", "1", "2")
}

// The stalled view sleeps for a day, so each statement either does not wait for it or never returns.
func TestStalledViewDelaysNothingElse(t *testing.T) {
	c := connect(t, startServer(t).address)
	c.run("CREATE TABLE t (id int PRIMARY KEY, n int, pause float)")
	c.run("CREATE MATERIALIZED VIEW stalled AS SELECT id, n, pg_sleep(pause) IS NULL AS slept FROM t")
	c.run("CREATE MATERIALIZED VIEW sibling AS SELECT sum(n) FROM t")
	c.run("INSERT INTO t VALUES (1, 0, 86400), (2, 0, 0)")
	if _, err := c.try("SET statement_timeout = 200; SELECT * FROM stalled"); err == nil {
		t.Fatal("the view is not stalled")
	}
	c.run("SET statement_timeout = 0")
	var slowest time.Duration
	timed := func(sql string, want ...string) {
		began := time.Now()
		c.expect(sql, want...)
		slowest = max(slowest, time.Since(began))
	}
	for i := 1; i <= 300; i++ {
		timed("UPDATE t SET n = n + 1")
		timed("SELECT n FROM t WHERE id = 1", fmt.Sprint(i))
		timed("SELECT * FROM sibling", fmt.Sprint(2*i))
	}
	timed("DROP MATERIALIZED VIEW stalled")
	t.Logf("slowest statement: %v", slowest)
}

// BenchmarkOneChangedRow times an UPDATE of one row and the read of a view that shows it.
func BenchmarkOneChangedRow(b *testing.B) {
	for _, rows := range []int{10_000, 1_000_000} {
		c := connect(b, startServer(b).address)
		c.run("CREATE TABLE customer (id int PRIMARY KEY, region int)")
		c.run("CREATE TABLE sale (id int PRIMARY KEY, customer int, amount int)")
		c.run(fmt.Sprintf("INSERT INTO customer SELECT g, g %% 10 FROM generate_series(0, %d) g", rows/10-1))
		c.run(fmt.Sprintf("INSERT INTO sale SELECT g, g / 10, g %% 1000 FROM generate_series(0, %d) g", rows-1))
		c.run(`CREATE MATERIALIZED VIEW per_region AS SELECT region, count(*), sum(amount), max(amount)
			FROM sale JOIN customer ON customer.id = sale.customer GROUP BY region`)
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			for b.Loop() {
				c.run(fmt.Sprint("UPDATE sale SET amount = amount + 1 WHERE id = ", rand.IntN(rows)))
				c.run("SELECT * FROM per_region")
			}
		})
	}
}
