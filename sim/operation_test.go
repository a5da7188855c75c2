package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// A drill is one calm process with a table and a view, to which a test does things by hand.
type drill struct {
	*client
	t       *testing.T
	objects *storage.MemoryBucket
}

func runDrill(t *testing.T, steps func(*drill)) {
	t.Parallel()
	s := &simulation{World: world.New(1, world.Options{TimeLimit: time.Hour})}
	s.cluster = &cluster{World: s.World, outside: emptyOutside()}
	s.cluster.add("all", node.Config{Store: storage.Options{InlineBytes: 100}, Meta: meta.Options{SnapshotEntries: 8}}, node.AllRoles...)
	s.audit = newAudit(s.World)
	s.nemesis = newNemesis(s.World, s.cluster, s.audit)
	defer s.cluster.free()
	err := s.Run(func(driver *world.Node) error {
		s.driver, s.nemesis.driver = driver, driver
		d := &drill{s.newClient("operator"), t, s.Bucket.Objects}
		d.restart()
		d.expect("CREATE TABLE t (id int PRIMARY KEY, v text)", "")
		d.expect("CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t", "")
		d.expect("INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 100) g", "")
		d.expect("SELECT * FROM total", "100")
		steps(d)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (d *drill) kill() {
	d.disconnect()
	d.cluster.kill(d.cluster.machines[0], 0)
	clear(d.cluster.machines[0].cache)
}

func (d *drill) restart() {
	d.kill()
	d.cluster.startAll()
	if err := d.eventually(d.connect); err != nil {
		d.Fail(err)
	}
}

// expect holds a statement to its first value, or to its SQLSTATE, and to answering promptly.
func (d *drill) expect(sql, want string) (message string) {
	d.t.Helper()
	began, got := d.Now(), ""
	a, err := d.send(sql, &pgproto3.Query{String: sql})
	if err != nil {
		got = string(sqlerr.From(err).Code)
	} else if len(a.rows) > 0 {
		got = a.rows[0][0]
	}
	if took := d.Now() - began; got != want || took > promptly {
		d.t.Errorf("%s gave %q (%v) in %v of virtual time, and not %q", sql, got, err, took, want)
	}
	return fmt.Sprint(err)
}

func (d *drill) contents(prefix string) map[string]string {
	contents := map[string]string{}
	names, _ := d.objects.List(prefix, "")
	for _, name := range names {
		data, _ := d.objects.Get(name)
		contents[name] = string(data)
	}
	return contents
}

func (d *drill) rewrite(name string, change func(data []byte)) {
	data, err := d.objects.Get(name)
	change(data)
	if err := errors.Join(err, d.objects.Delete(name), d.objects.Create(name, data)); err != nil {
		d.t.Error(err)
	}
}

// damageTable flips a bit among the table's rows, and returns the name of their object.
func (d *drill) damageTable() string {
	rows := d.audit.durable.Jobs[0].Tree(state.RelationTable).Stack[0].SSTs[0].Blob
	d.rewrite(rows.Object, func(data []byte) { data[rows.Offset+rows.Size/4] ^= 1 })
	return rows.Object
}

// refusal returns the error with which a new process gives up.
func (d *drill) refusal() error {
	n := d.NewNode("newcomer")
	running, err := process.Start(d.driver, node.Config{Roles: node.AllRoles, Bucket: n.Bucket()}, "newcomer:4566")
	if err != nil {
		return err
	}
	defer running.Stop()
	env.WaitAny(d.driver, patience, &running.Node.Failed)
	err, _ = running.Node.Failed.Get()
	return err
}

func TestANearlyFullDiskTakesOnlyWhatFreesIt(t *testing.T) {
	runDrill(t, func(d *drill) {
		d.Bucket.Space = storage.Space{FreeBytes: 1 << 20, TotalBytes: 1 << 30}
		d.expect("INSERT INTO t VALUES (101, '')", "53100")
		d.expect("INSERT INTO t VALUES (101, repeat('x', 1000))", "53100")
		d.expect("CREATE MATERIALIZED VIEW more AS SELECT * FROM t", "53100")
		d.expect("SELECT * FROM total", "100")
		d.expect("DROP MATERIALIZED VIEW total", "")
		d.Bucket.Space = storage.Unlimited
		d.expect("INSERT INTO t VALUES (102, '')", "")
		d.expect("SELECT count(*) FROM t", "101")
	})
}

func TestAFullDiskServesReadsEvenAfterARestart(t *testing.T) {
	runDrill(t, func(d *drill) {
		d.Bucket.Space = storage.Space{TotalBytes: 1 << 30}
		for range 2 {
			d.expect("DROP MATERIALIZED VIEW total", "53100")
			d.expect("INSERT INTO t VALUES (101, '')", "53100")
			d.expect("SELECT * FROM total", "100")
			d.restart()
		}
		d.Bucket.Space = storage.Unlimited
		d.driver.Sleep(2 * time.Second)
		d.expect("INSERT INTO t VALUES (102, '')", "")
		d.expect("SELECT * FROM total", "101")
	})
}

func TestAReadThatAFullDiskHoldsUpIsRefusedAndNeverStale(t *testing.T) {
	runDrill(t, func(d *drill) {
		follow := d.Bucket.Created
		d.Bucket.Created = func(name string) {
			follow(name)
			if d.audit.transactions == 2 {
				d.Bucket.Space, d.Bucket.Created = storage.Space{TotalBytes: 1 << 30}, follow
			}
		}
		d.expect("INSERT INTO t VALUES (101, '')", "")
		d.expect("SELECT * FROM total", "53100")
		d.expect("SET LOCAL visibility_mode = checkpoint; SELECT * FROM total", "100")
		d.Bucket.Space = storage.Unlimited
		d.driver.Sleep(3 * time.Second)
		d.expect("SELECT * FROM total", "101")
	})
}

func TestADamagedObjectIsAnErrorThatNamesIt(t *testing.T) {
	runDrill(t, func(d *drill) {
		d.driver.Sleep(time.Minute)
		d.kill()
		name := d.damageTable()
		d.restart()
		if message := d.expect("SELECT max(v) FROM t", "XX001"); !strings.Contains(message, name) {
			t.Errorf("the error does not name %s: %s", name, message)
		}
		d.expect("DROP TABLE t CASCADE", "")
	})
}

func (d *drill) lastRecord() string {
	names := slices.Concat(slices.Sorted(maps.Keys(d.contents("snapshot/"))), slices.Sorted(maps.Keys(d.contents("log/"))))
	return names[len(names)-1]
}

func TestADamagedLogStopsTheProcess(t *testing.T) {
	runDrill(t, func(d *drill) {
		d.driver.Sleep(time.Second)
		d.kill()
		name := d.lastRecord()
		d.rewrite(name, func(data []byte) { data[len(data)/2] ^= 1 })
		if err := d.refusal(); !errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), name) {
			t.Errorf("with %s damaged, the process gave %v", name, err)
		}
	})
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	runDrill(t, func(d *drill) {
		d.driver.Sleep(time.Second)
		d.kill()
		d.rewrite(d.lastRecord(), func(record []byte) {
			record[4]++
			binary.LittleEndian.PutUint64(record[len(record)-8:], xxh3.Hash(record[:len(record)-8]))
		})
		before := d.contents("")
		if err := d.refusal(); !errors.Is(err, storage.ErrNewerFormat) {
			t.Errorf("the process gave %v", err)
		}
		if !maps.Equal(before, d.contents("")) {
			t.Error("the store has changed")
		}
	})
}

func TestAProcessThatDoesNotBelongInAClusterStops(t *testing.T) {
	runDrill(t, func(d *drill) {
		d.kill()
		start := func(config node.Config) *node.Node {
			n, err := node.Start(d.driver, config)
			if err != nil {
				d.Fail(err)
			}
			env.WaitAny(d.driver, 5*time.Second, &n.Failed)
			return n
		}
		const leader = "leader:5690"
		defer start(node.Config{Roles: []node.Role{node.Meta}, Address: leader, Bucket: d.objects}).Stop()
		restored := storage.NewMemoryBucket()
		if _, err := backup.Copy(d.driver, new(env.Cancel), d.objects, restored); err != nil {
			t.Error(err)
		}
		for _, c := range []struct {
			config node.Config
			want   error
		}{
			{node.Config{Roles: []node.Role{node.Frontend}, Metas: []string{leader}, Bucket: d.objects}, nil},
			{node.Config{Roles: []node.Role{node.Frontend}, Metas: []string{leader}, Bucket: restored}, node.ErrOtherStore},
			{node.Config{Roles: node.AllRoles, Bucket: d.objects}, meta.ErrClusterRuns},
		} {
			n := start(c.config)
			if got, _ := n.Failed.Get(); !errors.Is(got, c.want) {
				t.Errorf("%v gave %v, and not %v", c.config.Roles, got, c.want)
			}
			n.Stop()
		}
	})
}

func TestCrashingJobsAndBackupsUnderFaults(t *testing.T) {
	t.Parallel()
	probes := map[string]int{}
	for seed := range uint64(6) {
		result := Run(seed, Options{Workloads: []string{"crashes", "backups"}})
		if result.Err != nil {
			t.Errorf("freshet sim --seed %d --workload crashes,backups: %v", seed, result.Err)
		}
		for _, name := range slices.Sorted(maps.Keys(result.Probes)) {
			probes[name] += result.Probes[name]
		}
	}
	for _, name := range []string{"checker: a crashing job was set aside", "checker: a restored view equalled its query"} {
		if probes[name] == 0 {
			t.Errorf("no seed reached %q", name)
		}
	}
}

// A table commits in the same log entry as its views, so a view that kills the process takes the table's commit with it.
func TestOnlyTheJobThatKillsItsProcessIsSetAside(t *testing.T) {
	for _, kills := range []bool{true, false} {
		t.Run(fmt.Sprint("kills=", kills), func(t *testing.T) {
			runDrill(t, func(d *drill) {
				w := newCrashes(d.simulation)
				w.kills, w.drops = kills, false
				for _, statement := range w.schema() {
					d.expect(statement, "")
				}
				if err := d.eventually(func() error { return w.awaitSetAside(d.client) }); err != nil {
					t.Error(err)
				}
				d.restart()
				d.expect("SELECT string_agg(name, ',') FROM freshet.jobs WHERE state = 'paused' AND last_error IS NOT NULL", "culprit")
				w.poisoned = false
				d.expect("ALTER MATERIALIZED VIEW culprit RESUME", "")
				d.expect("SELECT * FROM culprit", "1")
			})
		})
	}
}
