package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/compute"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/sim/outside"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/diskcache"
)

// A Cluster is the machines of one seed.
type Cluster struct {
	world    *world.World
	Machines []*Machine
	stores   []*storage.Store // of every process there has been
	// Outside is where workloads add their models of outside systems, before the cluster starts.
	Outside *outside.Systems
	// ShuttingDown is set once the checks are done, and only stopping the processes is left.
	ShuttingDown bool
}

// A Machine runs one process at a time. Its name and its disk cache outlive each.
type Machine struct {
	Name   string
	config node.Config
	cache  *cacheDisk
	// Node is the environment of the latest process. It is nil before the first.
	Node    *world.Node
	process *env.Promise[*process.Process]
	// stopping says that the process has been asked to shut down.
	stopping bool
}

// Up reports whether the machine has a process, even one that is starting or paused.
func (m *Machine) Up() bool { return m.Node != nil && !m.Node.Dead() }

func (m *Machine) sqlAddress() string { return m.Name + ":4566" }

// newCluster draws a topology: one process with every role, or a few machines for each role.
func newCluster(w *world.World) *Cluster {
	c := &Cluster{world: w, Outside: outside.NewSystems()}
	sizes := drawSizes(w)
	w.Logf("sizes: %d rows a chunk, %d entries a snapshot; "+
		"in bytes, cache %d, inline %d, SST %d, block %d, backlog %d, state %d, unflushed %d, checkpoint %d",
		sizes.ChunkRows, sizes.Meta.SnapshotEntries,
		sizes.Store.CacheBytes, sizes.Store.InlineBytes, sizes.Store.SSTBytes, sizes.Store.BlockBytes,
		sizes.Meta.BacklogBytes, sizes.Compute.StateBytes, sizes.Compute.UnflushedBytes, sizes.Compute.CheckpointBytes)
	w.Logf("the store is metered: %t; entries overlap after %v", sizes.Meta.Metered, sizes.Meta.OverlapAfter)
	if w.Chance(0.2) {
		c.add("all", sizes, node.AllRoles...)
		return c
	}
	var metas []string
	for _, group := range []struct {
		role  node.Role
		count int
	}{
		{node.Meta, world.Pick(w, 1, 2, 2)},
		{node.Compute, world.Pick(w, 2, 3)},
		{node.Frontend, world.Pick(w, 1, 2, 2)},
		{node.Compactor, world.Pick(w, 1, 1, 2)},
	} {
		for i := range group.count {
			config := sizes
			name := fmt.Sprint(group.role, i+1)
			config.Address = name + ":5690"
			if group.role == node.Meta {
				metas = append(metas, config.Address)
			}
			c.add(name, config, group.role)
		}
	}
	for _, m := range c.Machines {
		m.config.Metas = metas
	}
	return c
}

func (c *Cluster) add(name string, config node.Config, roles ...node.Role) {
	config.Roles = roles
	config.Cores = world.Pick(c.world, 1, 1, 2)
	config.RemoteBucket = c.world.Chance(0.75)
	m := &Machine{Name: name, config: config, cache: &cacheDisk{
		files:         map[string]*cacheFile{},
		sizeBytes:     world.Pick[int64](c.world, 100<<10, 1<<30),
		capacityBytes: world.Pick[int64](c.world, 0, 0, 20<<10, 1<<20),
	}}
	c.Machines = append(c.Machines, m)
}

func (c *Cluster) withRole(role node.Role) []*Machine {
	return slices.DeleteFunc(slices.Clone(c.Machines), func(m *Machine) bool {
		return !slices.Contains(m.config.Roles, role)
	})
}

// pick draws one of the machines that have a role.
func (c *Cluster) pick(role node.Role) *Machine { return world.Pick(c.world, c.withRole(role)...) }

// drawSizes makes a few dozen rows enough to split chunks, fill caches and force checkpoints.
func drawSizes(w *world.World) node.Config {
	return node.Config{
		ChunkRows:       world.Pick(w, 1, 3, 16, 1024),
		WritePieceBytes: world.Pick(w, 0, 0, 100, 2<<10),
		Store: storage.Options{
			CacheBytes:  world.Pick[int64](w, 1<<10, 64<<10, 4<<20, 4<<20),
			InlineBytes: world.Pick(w, 1, 100, 400, 32<<10),
			SSTBytes:    world.Pick(w, 512, 1<<20),
			BlockBytes:  world.Pick(w, 128, 4<<10),
		},
		Meta: meta.Options{
			SnapshotEntries: world.Pick(w, 5, 40, 1000),
			BacklogBytes:    world.Pick[int64](w, 200, 1<<20),
			OverlapAfter:    world.Pick(w, time.Microsecond, time.Microsecond, 8*time.Millisecond),
			Metered:         w.Chance(0.4),
		},
		Compute: compute.Options{
			StateBytes:      world.Pick[int64](w, 1, 16<<10, 64<<20),
			UnflushedBytes:  world.Pick[int64](w, 2<<10, 16<<10, 64<<20),
			CheckpointBytes: world.Pick(w, 100, 1<<10, 1<<20),
		},
	}
}

// Start starts a process on a machine, unless it has one. The run fails if that process gives up.
func (c *Cluster) Start(m *Machine) {
	if m.Up() {
		return
	}
	c.world.Announce("%s starts", m.Name)
	n := c.world.NewNode(m.Name)
	started := new(env.Promise[*process.Process])
	m.Node = n
	m.process = started
	m.stopping = false
	n.JumpClock(c.world.Between(0, 4*time.Second) - 2*time.Second)
	n.Go("main", func() {
		config := m.config
		config.Bucket = n.Bucket()
		config.External = c.Outside.Clients
		m.cache.probe = n
		if m.cache.capacityBytes > 0 {
			config.Store.Ranges = diskcache.New(m.cache, "simulated", m.cache.capacityBytes, n.Log())
		}
		running, err := process.Start(n, config, m.sqlAddress())
		if err == nil {
			c.stores = append(c.stores, running.Node.Store())
			started.Set(running)
			err, _ = running.Node.Failed.Wait(n, new(env.Cancel))
		}
		c.world.Fail(promise.Progress.Violated("%s gave up: %w", m.Name, err))
	})
}

// Kill ends a machine's process at once. Its peers see their connections reset after silence.
func (c *Cluster) Kill(m *Machine, silence time.Duration) {
	if m.Up() {
		c.world.Announce("%s is killed, and its peers hear of it after %v", m.Name, silence)
		m.Node.Kill(silence)
	}
}

// stop asks a process to shut down, and returns a latch that is set once it has.
func (c *Cluster) stop(m *Machine) *env.Latch {
	c.world.Announce("%s is asked to stop", m.Name)
	m.stopping = true
	n := m.Node
	started := m.process
	stopped := new(env.Latch)
	n.Go("stop", func() {
		running, _ := started.Wait(n, new(env.Cancel))
		running.Stop()
		c.world.Announce("%s has stopped", m.Name)
		n.Kill(0)
		stopped.Set(struct{}{})
	})
	return stopped
}

// StartAll starts a process on each machine that has none.
func (c *Cluster) StartAll() {
	for _, m := range c.Machines {
		c.Start(m)
	}
}

// ReplaceAll kills every process, deletes every cache, and starts again from the bucket alone.
func (c *Cluster) ReplaceAll() {
	c.world.Announce("every process and every cache is lost")
	for _, m := range c.Machines {
		m.Node.Kill(0)
		m.ClearCache()
	}
	c.StartAll()
}

// stopAll shuts the processes down one by one, in any order.
func (c *Cluster) stopAll(e env.Env) error {
	c.ShuttingDown = true
	for _, i := range c.world.Rand.Perm(len(c.Machines)) {
		if m := c.Machines[i]; env.WaitAny(e, RecoveryTimeout, c.stop(m)) == env.TimedOut {
			return promise.Progress.Violated("%w: %s does not stop", world.ErrHang, m.Name)
		}
	}
	return nil
}

// free releases the memory that killed processes held outside Go's heap.
func (c *Cluster) free() {
	for _, store := range c.stores {
		store.Close()
	}
}

// MachineOf returns the machine on which a process runs, or nil if it runs on none.
func (c *Cluster) MachineOf(n *world.Node) *Machine {
	for _, m := range c.Machines {
		if m.Node == n {
			return m
		}
	}
	return nil
}

// Running returns the machine's latest process, unless that is still starting.
func (m *Machine) Running() (_ *process.Process, started bool) { return m.process.Get() }
