// Package drill lets a test operate one simulated process by hand, with no random faults: run statements, kill
// and restart it, damage its bucket, or wait for minutes of virtual time.
package drill

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// answerTimeout is how soon each statement must be answered, in virtual time.
const answerTimeout = 3 * time.Second

// A Drill is one process that has every role, and a client of it.
type Drill struct {
	Sim     *harness.Simulation
	Client  *harness.Client
	T       *testing.T
	Objects *storage.MemoryBucket
}

// Run calls steps on a process that has a table t of 100 rows, and a view total that counts them. It makes the
// test parallel.
func Run(t *testing.T, steps func(*Drill)) {
	t.Parallel()
	config := node.Config{Store: storage.Options{InlineBytes: 100}, Meta: meta.Options{SnapshotEntries: 8}}
	s := harness.NewSingleProcess(world.New(1, world.Options{TimeLimit: time.Hour}), config)
	err := s.Drive(func() error {
		d := &Drill{Sim: s, Client: s.NewClient("operator"), T: t, Objects: s.World.Bucket.Objects}
		d.Restart()
		d.Expect("CREATE TABLE t (id int PRIMARY KEY, v text)", "")
		d.Expect("CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t", "")
		d.Expect("INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 100) g", "")
		d.Expect("SELECT * FROM total", "100")
		steps(d)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Kill ends the process, and deletes its disk cache.
func (d *Drill) Kill() {
	d.Client.Disconnect()
	d.Sim.Cluster.Kill(d.Sim.Cluster.Machines[0], 0)
	d.Sim.Cluster.Machines[0].ClearCache()
}

// Restart kills the process, starts another, and connects to it.
func (d *Drill) Restart() {
	d.Kill()
	d.Sim.Cluster.StartAll()
	if err := d.Sim.Eventually(d.Client.Connect); err != nil {
		d.Sim.World.Fail(err)
	}
}

// Expect runs a statement, and fails the test unless it promptly gives want: its first value, its SQLSTATE, or
// "" for no rows. It returns the text of any error.
func (d *Drill) Expect(sql, want string) (message string) {
	d.T.Helper()
	began := d.Sim.World.Now()
	got := ""
	a, err := d.Client.Send(sql, &pgproto3.Query{String: sql})
	if err != nil {
		got = string(sqlerr.From(err).Code)
	} else if len(a.Rows) > 0 {
		got = a.Rows[0][0]
	}
	if took := d.Sim.World.Now() - began; got != want || took > answerTimeout {
		d.T.Errorf("%s gave %q (%v) in %v of virtual time, and not %q", sql, got, err, took, want)
	}
	return fmt.Sprint(err)
}

// Contents returns the bucket's objects whose names have a prefix.
func (d *Drill) Contents(prefix string) map[string]string {
	contents := map[string]string{}
	names, _ := d.Objects.List(prefix, "")
	for _, name := range names {
		data, _ := d.Objects.Get(name)
		contents[name] = string(data)
	}
	return contents
}

func (d *Drill) rewrite(name string, change func(data []byte)) {
	data, err := d.Objects.Get(name)
	change(data)
	if err := errors.Join(err, d.Objects.Delete(name), d.Objects.Create(name, data)); err != nil {
		d.T.Error(err)
	}
}

// DamageTable flips a bit among the table's rows, and returns the name of their object.
func (d *Drill) DamageTable() string {
	rows := d.Sim.Audit.Durable.Jobs()[0].Tree(state.RelationTable).Stack[0].SSTs[0].Blob
	d.rewrite(rows.Object, func(data []byte) { data[rows.Offset+rows.Size/4] ^= 1 })
	return rows.Object
}
