package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/compute"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// cluster is the machines of one seed.
type cluster struct {
	*world.World
	machines []*machine
	stores   []*storage.Store // of every process there has been
	// outside has the workloads' models of outside systems, and databases those of PostgreSQL by host.
	outside   registry.Outside
	databases map[string]postgres.Connect
	// ending is set once the run is over but for shutting down.
	ending bool
}

// A machine runs one process at a time.
type machine struct {
	name    string
	config  node.Config
	cache   diskCache
	node    *world.Node
	process *env.Promise[*process.Process]
	// stopping says that the process has been asked to shut down.
	stopping bool
}

func (m *machine) up() bool           { return m.node != nil && !m.node.Dead() }
func (m *machine) sqlAddress() string { return m.name + ":4566" }

func newCluster(w *world.World) *cluster {
	c := &cluster{World: w, outside: emptyOutside(), databases: map[string]postgres.Connect{}}
	c.outside.Postgres = func(e env.Env, cancel *env.Cancel, to postgres.Connection) (postgres.Session, error) {
		if connect := c.databases[to.Host]; connect != nil {
			return connect(e, cancel, to)
		}
		return nil, sqlerr.Unsupported("reaching the host %q from the simulator", to.Host)
	}
	sizes := drawSizes(w)
	w.Logf("sizes: %d rows a chunk, %d entries a snapshot; in bytes, cache %d, inline %d, SST %d, block %d, backlog %d, state %d, checkpoint %d",
		sizes.ChunkRows, sizes.Meta.SnapshotEntries, sizes.Store.CacheBytes, sizes.Store.InlineBytes, sizes.Store.SSTBytes, sizes.Store.BlockBytes,
		sizes.Meta.BacklogBytes, sizes.Compute.StateBytes, sizes.Compute.CheckpointBytes)
	if w.Chance(0.2) {
		c.add("all", sizes, node.AllRoles...)
		return c
	}
	var metas []string
	for _, group := range []struct {
		role  node.Role
		count int
	}{{node.Meta, pick(w, 1, 2, 2)}, {node.Compute, pick(w, 2, 3)}, {node.Frontend, pick(w, 1, 2, 2)}, {node.Compactor, pick(w, 1, 1, 2)}} {
		for i := range group.count {
			config, name := sizes, fmt.Sprint(group.role, i+1)
			config.Address = name + ":5690"
			if group.role == node.Meta {
				metas = append(metas, config.Address)
			}
			c.add(name, config, group.role)
		}
	}
	for _, m := range c.machines {
		m.config.Metas = metas
	}
	return c
}

func (c *cluster) add(name string, config node.Config, roles ...node.Role) {
	config.Roles, config.Cores = roles, pick(c.World, 1, 1, 2)
	m := &machine{name: name, config: config, cache: diskCache{}}
	if c.Chance(0.5) {
		m.config.Store.Ranges = m.cache
	}
	c.machines = append(c.machines, m)
}

func (c *cluster) withRole(role node.Role) []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return !slices.Contains(m.config.Roles, role) })
}

// drawSizes makes a few dozen rows enough to split chunks, fill caches and force checkpoints.
func drawSizes(w *world.World) node.Config {
	return node.Config{
		ChunkRows: pick(w, 1, 3, 16, 1024),
		Store: storage.Options{
			CacheBytes:  pick[int64](w, 1<<10, 64<<10, 4<<20, 4<<20),
			InlineBytes: pick(w, 1, 100, 400, 32<<10),
			SSTBytes:    pick(w, 512, 1<<20),
			BlockBytes:  pick(w, 128, 4<<10),
		},
		Meta: meta.Options{
			SnapshotEntries: pick(w, 5, 40, 1000),
			BacklogBytes:    pick[int64](w, 200, 1<<20),
		},
		Compute: compute.Options{
			StateBytes:      pick[int64](w, 1, 16<<10, 64<<20),
			CheckpointBytes: pick(w, 100, 1<<10, 1<<20),
		},
	}
}

func (c *cluster) start(m *machine) {
	if m.up() {
		return
	}
	c.Logf("%s starts", m.name)
	n, started := c.NewNode(m.name), new(env.Promise[*process.Process])
	m.node, m.process, m.stopping = n, started, false
	n.JumpClock(c.Between(0, 4*time.Second) - 2*time.Second)
	n.Go("main", func() {
		config := m.config
		config.Bucket, config.Outside = n.Bucket(), c.outside
		running, err := process.Start(n, config, m.sqlAddress())
		if err == nil {
			c.stores = append(c.stores, running.Node.Store())
			started.Set(running)
			err, _ = running.Node.Failed.Wait(n, new(env.Cancel))
		}
		c.Fail(progress.violated("%s gave up: %w", m.name, err))
	})
}

func (c *cluster) kill(m *machine, silence time.Duration) {
	if m.up() {
		c.Logf("%s is killed, and its peers hear of it after %v", m.name, silence)
		m.node.Kill(silence)
	}
}

// stop asks a process to shut down, and returns a latch that is set once it has.
func (c *cluster) stop(m *machine) *env.Latch {
	c.Logf("%s is asked to stop", m.name)
	m.stopping = true
	n, started, stopped := m.node, m.process, new(env.Latch)
	n.Go("stop", func() {
		running, _ := started.Wait(n, new(env.Cancel))
		running.Stop()
		c.Logf("%s has stopped", m.name)
		n.Kill(0)
		stopped.Set(struct{}{})
	})
	return stopped
}

func (c *cluster) startAll() {
	for _, m := range c.machines {
		c.start(m)
	}
}

// replaceAll starts afresh with nothing but the bucket.
func (c *cluster) replaceAll() {
	c.Logf("every process and every cache is lost")
	for _, m := range c.machines {
		m.node.Kill(0)
		clear(m.cache)
	}
	c.startAll()
}

// stopAll shuts the processes down one by one, in any order.
func (c *cluster) stopAll(e env.Env) error {
	c.ending = true
	for _, i := range c.Rand.Perm(len(c.machines)) {
		if m := c.machines[i]; env.WaitAny(e, patience, c.stop(m)) == env.TimedOut {
			return progress.violated("%w: %s does not stop", world.ErrHang, m.name)
		}
	}
	return nil
}

// free releases the memory that killed processes held outside Go's heap.
func (c *cluster) free() {
	for _, store := range c.stores {
		store.Close()
	}
}
