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

// A drill is one calm process with a table and a view, to which a test does things by hand.
type Drill struct {
	Client  *harness.Client
	T       *testing.T
	Objects *storage.MemoryBucket
}

func Run(t *testing.T, steps func(*Drill)) {
	t.Parallel()
	config := node.Config{Store: storage.Options{InlineBytes: 100}, Meta: meta.Options{SnapshotEntries: 8}}
	s := harness.NewSingleProcess(world.New(1, world.Options{TimeLimit: time.Hour}), config)
	err := s.Drive(func() error {
		d := &Drill{s.NewClient("operator"), t, s.World.Bucket.Objects}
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

func (d *Drill) Kill() {
	d.Client.Disconnect()
	d.Client.Sim.Cluster.Kill(d.Client.Sim.Cluster.Machines[0], 0)
	d.Client.Sim.Cluster.Machines[0].ClearCache()
}

func (d *Drill) Restart() {
	d.Kill()
	d.Client.Sim.Cluster.StartAll()
	if err := d.Client.Sim.Eventually(d.Client.Connect); err != nil {
		d.Client.Sim.World.Fail(err)
	}
}

// Expect holds a statement to its first value, or to its SQLSTATE, and to answering promptly.
func (d *Drill) Expect(sql, want string) (message string) {
	d.T.Helper()
	began := d.Client.Sim.World.Now()
	got := ""
	a, err := d.Client.Send(sql, &pgproto3.Query{String: sql})
	if err != nil {
		got = string(sqlerr.From(err).Code)
	} else if len(a.Rows) > 0 {
		got = a.Rows[0][0]
	}
	if took := d.Client.Sim.World.Now() - began; got != want || took > time.Second*3 {
		d.T.Errorf("%s gave %q (%v) in %v of virtual time, and not %q", sql, got, err, took, want)
	}
	return fmt.Sprint(err)
}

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
	rows := d.Client.Sim.Audit.Durable.Jobs[0].Tree(state.RelationTable).Stack[0].SSTs[0].Blob
	d.rewrite(rows.Object, func(data []byte) { data[rows.Offset+rows.Size/4] ^= 1 })
	return rows.Object
}
