package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// stopGrace is how long a process that is asked to stop amid faults has before it is killed.
const stopGrace = 3 * time.Second

func (n *nemesis) crash(m *machine) {
	n.driver.Probe("nemesis: crash")
	n.cluster.Kill(m, world.Pick(n.world, 0, 0, n.drawDuration()))
	n.undoLater(func() { n.cluster.Start(m) })
}

func (n *nemesis) crashAll(*machine) {
	for _, m := range n.cluster.Machines {
		n.crash(m)
	}
}

func (n *nemesis) restartGently(m *machine) {
	if !m.Up() || m.stopping {
		return
	}
	life := m.Node
	stopped := n.cluster.stop(m)
	n.tasks.Go(n.driver, "restart", func() {
		if env.WaitAny(n.driver, stopGrace, stopped) == env.TimedOut && m.Node == life {
			n.cluster.Kill(m, 0)
		}
		n.undoLater(func() { n.cluster.Start(m) })
	})
}

func (n *nemesis) pause(m *machine) {
	d := n.drawDuration()
	n.world.Announce("%s pauses for %v", m.Name, d)
	m.Node.Pause(d)
}

func (n *nemesis) reset(*machine) {
	for range 1 + n.world.Rand.IntN(4) {
		n.world.Announce("a connection is reset: %s", n.world.Network.ResetOne())
	}
}

func (n *nemesis) partition(m *machine) {
	other := world.Pick(n.world, n.cluster.Machines...)
	d := n.drawDuration()
	n.world.Announce("%s cannot reach %s for %v", m.Name, other.Name, d)
	n.world.Network.Cut(m.Name, other.Name, d)
	if n.world.Chance(0.7) {
		n.world.Announce("nor the other way")
		n.world.Network.Cut(other.Name, m.Name, d)
	}
}

func (n *nemesis) isolate(m *machine) {
	n.cutOff(m, world.Pick(n.world, n.cluster.Machines...), n.drawDuration())
}

// depose leaves the meta leader one frontend and no way to learn that it has been replaced, for long
// enough that it is. Only its lease then keeps it from answering reads.
func (n *nemesis) depose(*machine) {
	if n.driver.Monotonic() < n.deposedUntil {
		n.Strikes--
		return
	}
	metas := n.cluster.withRole(node.Meta)
	leader := slices.IndexFunc(metas, func(m *machine) bool { return m.config.Address == n.audit.Durable.Leader.Address })
	m := metas[max(leader, 0)]
	d := n.world.Between(6*time.Second, 12*time.Second)
	n.cutOff(m, world.Pick(n.world, n.cluster.withRole(node.Frontend)...), d)
	n.cutFromBucket(m, d)
	n.deposedUntil = n.driver.Monotonic() + d
}

func (n *nemesis) cutOff(m, spared *machine, d time.Duration) {
	n.world.Announce("%s is cut off from all but %s for %v", m.Name, spared.Name, d)
	for _, other := range n.cluster.Machines {
		if other != spared {
			n.world.Network.Partition(m.Name, other.Name, d)
		}
	}
}

func (n *nemesis) cutFromBucket(m *machine, d time.Duration) {
	n.world.Announce("%s cannot reach the bucket for %v", m.Name, d)
	n.world.Network.Cut(m.Name, world.BucketName, d)
}

// strikeAtNextWrite waits for the hardest moment: it strikes during or just after a machine's next write.
func (n *nemesis) strikeAtNextWrite(m *machine) {
	blow := n.drawCrashOrPause()
	n.world.Bucket.OnCreate = func(sender *world.Node) {
		if sender != m.Node {
			return
		}
		n.world.Bucket.OnCreate = nil
		n.tasks.Go(n.driver, "ambush", func() {
			if env.WaitAny(n.driver, n.world.Between(0, 2*n.world.Bucket.Latency), n.healed) == env.TimedOut {
				n.driver.Probe("nemesis: ambush")
				blow(m)
			}
		})
	}
}

// drawCrashOrPause returns a crash or a pause, whose details do not depend on when it falls.
func (n *nemesis) drawCrashOrPause() func(*machine) {
	label := fmt.Sprint(n.world.Rand.Uint64())
	return func(m *machine) { n.world.Apart(label, func() { world.Pick(n.world, n.crash, n.pause)(m) }) }
}

// strikeAtPoint strikes whichever process next reaches a named point of the code.
func (n *nemesis) strikeAtPoint(*machine) {
	if len(n.points) > 0 {
		n.traps[world.Pick(n.world, n.points...)] = n.drawCrashOrPause()
	}
}

func (n *nemesis) onPoint(by *world.Node, point string) {
	if by == n.driver {
		return
	}
	blow, known := n.traps[point]
	if !known {
		n.points = append(n.points, point)
		n.traps[point] = nil
	}
	if blow == nil {
		return
	}
	if m := n.cluster.MachineOf(by); m != nil {
		n.traps[point] = nil
		n.driver.Probe("nemesis: trap")
		n.world.Announce("%s reaches %s", by.Name(), point)
		blow(m)
	}
}

// clog stalls half of the links, and frees them in another order.
func (n *nemesis) clog(*machine) {
	longest := n.drawDuration()
	n.world.Announce("half of the links are clogged for up to %v", longest)
	for _, from := range n.cluster.Machines {
		for _, to := range n.cluster.Machines {
			if n.world.Chance(0.5) {
				n.world.Network.Cut(from.Name, to.Name, n.world.Between(0, longest))
			}
		}
	}
}

func (n *nemesis) slowDown(*machine) {
	what, latency := "network", &n.world.Network.Latency
	if n.world.Chance(0.5) {
		what, latency = "bucket", &n.world.Bucket.Latency
	}
	extra := n.world.Between(0, 200*time.Millisecond)
	n.world.Announce("the %s slows by %v", what, extra)
	*latency += extra
	n.undoLater(func() {
		n.world.Announce("the %s speeds up by %v", what, extra)
		*latency -= extra
	})
}

func (n *nemesis) corruptReads(*machine) {
	n.Corrupted, n.world.Bucket.CorruptRate = true, world.Pick(n.world, 0.02, 0.3)
	n.world.Announce("the bucket corrupts %v of reads", n.world.Bucket.CorruptRate)
	n.undoLater(func() {
		n.world.Announce("the bucket's reads are sound")
		n.world.Bucket.CorruptRate = 0
	})
}

func (n *nemesis) damageCache(m *machine) {
	if n.world.Chance(0.3) {
		n.world.Announce("the disk cache of %s is deleted", m.Name)
		m.ClearCache()
		return
	}
	n.world.Announce("the disk cache of %s is damaged", m.Name)
	n.Corrupted = true
	m.cache.damage(n.world.Rand)
}

func (n *nemesis) stallBucket(m *machine) {
	d := n.drawDuration()
	n.world.Announce("%s gets no reply from the bucket for %v", m.Name, d)
	n.world.Bucket.Stall(m.Name, d)
}

func (n *nemesis) failBucket(m *machine) {
	if n.world.Chance(0.3) {
		n.cutFromBucket(m, n.drawDuration())
		return
	}
	n.world.Bucket.ErrorRate = world.Pick(n.world, 0.02, 0.1, 0.5)
	n.world.Announce("the bucket fails %v of requests", n.world.Bucket.ErrorRate)
	n.undoLater(func() {
		n.world.Announce("the bucket is well")
		n.world.Bucket.ErrorRate = 0
	})
}

// fillDisk leaves no room for new work, for data objects, for any but small log entries, or for anything.
func (n *nemesis) fillDisk(*machine) {
	n.world.Bucket.Space = storage.Space{
		FreeBytes:  world.Pick[int64](n.world, 200<<20, 1<<20, 300, 0),
		TotalBytes: 100 << 30,
	}
	n.world.Announce("the disk has %d bytes free", n.world.Bucket.Space.FreeBytes)
	n.undoLater(func() {
		n.world.Announce("the disk has space")
		n.world.Bucket.Space = storage.Unlimited
	})
}

func (n *nemesis) jumpClock(m *machine) {
	by := world.Pick[time.Duration](n.world, -1, 1) * n.world.Between(0, world.Pick(n.world, time.Second, time.Hour))
	n.world.Announce("the clock of %s jumps by %v", m.Name, by)
	m.Node.JumpClock(by)
}
