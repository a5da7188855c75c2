//go:build integration

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	writers  = 4
	accounts = 10
)

var loadViews = []struct{ name, query string }{
	{"per_writer", "SELECT writer, count(*), sum(n), max(n) FROM entry GROUP BY writer"},
	{"per_account", "SELECT a.id, a.balance, count(e.n) FROM account a LEFT JOIN entry e ON e.account = a.id GROUP BY a.id, a.balance"},
	{"latest", "SELECT writer, n FROM (SELECT *, row_number() OVER (PARTITION BY writer ORDER BY n DESC) AS place FROM entry) r WHERE place <= 3"},
	{"total", "SELECT sum(balance) FROM per_account"},
	{"per_kind", "SELECT kind, count(*), count(DISTINCT id) AS ids, sum(id) FROM event GROUP BY kind"},
	{"event_account", "SELECT a.id, count(*) FROM event e JOIN account a ON a.id = e.kind GROUP BY a.id"},
}

// load writes to tables and appends to a source's files, whatever becomes of the servers.
type load struct {
	t         *testing.T
	frontends []string
	files     string
	stopping  atomic.Bool
	running   sync.WaitGroup

	// acknowledged has the numbers of each writer's committed entries, and acks counts them all.
	acknowledged [writers][]int
	acks         atomic.Int64
	// events counts the lines of the source's files, whose ids run from 1.
	events atomic.Int64
}

func startLoad(t *testing.T, frontends ...string) *load {
	l := &load{t: t, frontends: frontends, files: t.TempDir()}
	c := connect(t, frontends[0])
	c.run("CREATE TABLE account (id int PRIMARY KEY, balance bigint)")
	c.run("CREATE TABLE entry (writer int, n int, account int)")
	c.run(fmt.Sprintf("INSERT INTO account SELECT g, 0 FROM generate_series(0, %d) g", accounts-1))
	c.run(fmt.Sprintf("CREATE SOURCE event (id bigint, kind int) WITH (connector = 'posix_fs', posix_fs.root = '%s') FORMAT PLAIN ENCODE JSON", l.files))
	for _, view := range loadViews {
		c.run("CREATE MATERIALIZED VIEW " + view.name + " AS " + view.query)
	}
	for writer := range writers {
		l.running.Go(func() { l.write(writer) })
	}
	l.running.Go(l.appendEvents)
	t.Cleanup(l.stop)
	return l
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.running.Wait()
}

// write adds an entry and credits its account, in one transaction, again and again. After any
// error it connects anew, and takes the next number: the failed entry may or may not be there.
func (l *load) write(writer int) {
	for n := 0; !l.stopping.Load(); time.Sleep(10 * time.Millisecond) {
		c, err := dial(l.t, l.frontends[rand.IntN(len(l.frontends))])
		for ; err == nil && !l.stopping.Load(); n++ {
			_, err = c.try(fmt.Sprintf(`BEGIN; INSERT INTO entry VALUES (%d, %d, %[3]d);
				UPDATE account SET balance = balance + 1 WHERE id = %[3]d; COMMIT`, writer, n, rand.IntN(accounts)))
			if err == nil {
				l.acknowledged[writer] = append(l.acknowledged[writer], n)
				l.acks.Add(1)
			}
		}
		if c.PgConn != nil {
			c.hangUp()
		}
	}
}

func (l *load) appendEvents() {
	for ; !l.stopping.Load(); time.Sleep(20 * time.Millisecond) {
		var lines strings.Builder
		for range 300 {
			id := l.events.Add(1)
			fmt.Fprintf(&lines, "{\"id\": %d, \"kind\": %d}\n", id, id%accounts)
		}
		file, err := os.OpenFile(filepath.Join(l.files, fmt.Sprint(rand.IntN(3), ".json")), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err == nil {
			_, err = file.WriteString(lines.String())
			_ = file.Close() // a lost line would fail the final count
		}
		if err != nil {
			l.t.Error(err)
		}
	}
}

// awaitWrites returns how long it took until further writes had been acknowledged.
func (l *load) awaitWrites() time.Duration {
	l.t.Helper()
	began := time.Now()
	enough := l.acks.Load() + 2*writers
	eventually(l.t, func() error {
		if l.acks.Load() < enough {
			return fmt.Errorf("writes have not resumed")
		}
		return nil
	})
	return time.Since(began)
}

// verify checks, once the load has stopped, that nothing is lost, doubled or half done.
func (l *load) verify(address string) {
	l.t.Helper()
	c := connect(l.t, address)
	events := l.events.Load()
	stored := c.run("SELECT writer, n FROM entry")
	for writer, acknowledged := range l.acknowledged {
		for _, n := range acknowledged {
			if _, found := slices.BinarySearch(stored, fmt.Sprint(writer, n)); !found {
				l.t.Fatalf("acknowledged write %d of writer %d is lost", n, writer)
			}
		}
	}
	c.expect("SELECT writer, n FROM entry GROUP BY 1, 2 HAVING count(*) > 1")
	c.expect("SELECT * FROM per_account WHERE balance <> count")
	want := fmt.Sprint(events, events, events*(events+1)/2, events)
	eventually(l.t, func() error {
		if got := c.run("SELECT sum(count), sum(ids), sum(sum), (SELECT sum(count) FROM event_account) FROM per_kind")[0]; got != want {
			return fmt.Errorf("events: got %s, want %s", got, want)
		}
		return nil
	})
	for _, view := range loadViews {
		c.expect("SELECT * FROM "+view.name, c.run(view.query)...)
	}
	l.t.Logf("%d acknowledged transactions and %d events are all there, once", l.acks.Load(), events)
}
