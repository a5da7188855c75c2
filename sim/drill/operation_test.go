package drill

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/storage"
)

// refusal returns the error with which a new process gives up.
func (d *Drill) refusal() error {
	n := d.Sim.World.NewNode("newcomer")
	running, err := process.Start(d.Sim.Driver, node.Config{Roles: node.AllRoles, Bucket: n.Bucket()}, "newcomer:4566")
	if err != nil {
		return err
	}
	defer running.Stop()
	env.WaitAny(d.Sim.Driver, harness.RecoveryTimeout, &running.Node.Failed)
	err, _ = running.Node.Failed.Get()
	return err
}

func TestANearlyFullDiskTakesOnlyWhatFreesIt(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Sim.World.Bucket.Space = storage.Space{FreeBytes: 1 << 20, TotalBytes: 1 << 30}
		d.Expect("INSERT INTO t VALUES (101, '')", "53100")
		d.Expect("INSERT INTO t VALUES (101, repeat('x', 1000))", "53100")
		d.Expect("CREATE MATERIALIZED VIEW more AS SELECT * FROM t", "53100")
		d.Expect("SELECT * FROM total", "100")
		d.Expect("DROP MATERIALIZED VIEW total", "")
		d.Sim.World.Bucket.Space = storage.Unlimited
		d.Expect("INSERT INTO t VALUES (102, '')", "")
		d.Expect("SELECT count(*) FROM t", "101")
	})
}

func TestAFullDiskServesReadsEvenAfterARestart(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Sim.World.Bucket.Space = storage.Space{TotalBytes: 1 << 30}
		for range 2 {
			d.Expect("DROP MATERIALIZED VIEW total", "53100")
			d.Expect("INSERT INTO t VALUES (101, '')", "53100")
			d.Expect("SELECT * FROM total", "100")
			d.Restart()
		}
		d.Sim.World.Bucket.Space = storage.Unlimited
		d.Sim.Driver.Sleep(2 * time.Second)
		d.Expect("INSERT INTO t VALUES (102, '')", "")
		d.Expect("SELECT * FROM total", "101")
	})
}

func TestAReadThatAFullDiskHoldsUpIsRefusedAndNeverStale(t *testing.T) {
	Run(t, func(d *Drill) {
		follow := d.Sim.World.Bucket.Created
		d.Sim.World.Bucket.Created = func(name string) {
			follow(name)
			if d.Sim.Audit.Transactions == 2 {
				d.Sim.World.Bucket.Space = storage.Space{TotalBytes: 1 << 30}
				d.Sim.World.Bucket.Created = follow
			}
		}
		d.Expect("INSERT INTO t VALUES (101, '')", "")
		d.Expect("SELECT * FROM total", "53100")
		d.Expect("SET LOCAL visibility_mode = checkpoint; SELECT * FROM total", "100")
		d.Sim.World.Bucket.Space = storage.Unlimited
		d.Sim.Driver.Sleep(3 * time.Second)
		d.Expect("SELECT * FROM total", "101")
	})
}

func TestADamagedObjectIsAnErrorThatNamesIt(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Sim.Driver.Sleep(time.Minute)
		d.Kill()
		name := d.DamageTable()
		d.Restart()
		if message := d.Expect("SELECT max(v) FROM t", "XX001"); !strings.Contains(message, name) {
			t.Errorf("the error does not name %s: %s", name, message)
		}
		d.Expect("DROP TABLE t CASCADE", "")
	})
}

func (d *Drill) lastRecord() string {
	names := slices.Concat(slices.Sorted(maps.Keys(d.Contents("snapshot/"))), slices.Sorted(maps.Keys(d.Contents("log/"))))
	return names[len(names)-1]
}

func TestADamagedLogStopsTheProcess(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Sim.Driver.Sleep(time.Second)
		d.Kill()
		name := d.lastRecord()
		d.rewrite(name, func(data []byte) { data[len(data)/2] ^= 1 })
		if err := d.refusal(); !errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), name) {
			t.Errorf("with %s damaged, the process gave %v", name, err)
		}
	})
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Sim.Driver.Sleep(time.Second)
		d.Kill()
		d.rewrite(d.lastRecord(), func(record []byte) {
			record[4]++
			binary.LittleEndian.PutUint64(record[len(record)-8:], xxh3.Hash(record[:len(record)-8]))
		})
		before := d.Contents("")
		if err := d.refusal(); !errors.Is(err, storage.ErrNewerFormat) {
			t.Errorf("the process gave %v", err)
		}
		if !maps.Equal(before, d.Contents("")) {
			t.Error("the store has changed")
		}
	})
}

func TestAProcessThatDoesNotBelongInAClusterStops(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Kill()
		start := func(config node.Config) *node.Node {
			n, err := node.Start(d.Sim.Driver, config)
			if err != nil {
				d.Sim.World.Fail(err)
			}
			env.WaitAny(d.Sim.Driver, 5*time.Second, &n.Failed)
			return n
		}
		const leader = "leader:5690"
		defer start(node.Config{Roles: []node.Role{node.Meta}, Address: leader, Bucket: d.Objects}).Stop()
		restored := storage.NewMemoryBucket()
		if _, err := backup.Copy(d.Sim.Driver, new(env.Cancel), d.Objects, restored); err != nil {
			t.Error(err)
		}
		for _, c := range []struct {
			config node.Config
			want   error
		}{
			{node.Config{Roles: []node.Role{node.Frontend}, Metas: []string{leader}, Bucket: d.Objects}, nil},
			{node.Config{Roles: []node.Role{node.Frontend}, Metas: []string{leader}, Bucket: restored}, node.ErrOtherStore},
			{node.Config{Roles: node.AllRoles, Bucket: d.Objects}, meta.ErrClusterRuns},
		} {
			n := start(c.config)
			if got, _ := n.Failed.Get(); !errors.Is(got, c.want) {
				t.Errorf("%v gave %v, and not %v", c.config.Roles, got, c.want)
			}
			n.Stop()
		}
	})
}

func TestANewViewIsPausedOnlyOnceItIsBuilt(t *testing.T) {
	Run(t, func(d *Drill) {
		const both = "CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t; ALTER MATERIALIZED VIEW v PAUSE"
		d.Expect("BEGIN; "+both, "25001")
		d.Expect("ROLLBACK", "")
		d.Expect(both, "")
		d.Expect("SELECT * FROM v", "100")
	})
}
