package sim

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
	n.cluster.kill(m, pick(n.World, 0, 0, n.spell()))
	n.later(func() { n.cluster.start(m) })
}

func (n *nemesis) crashAll(*machine) {
	for _, m := range n.cluster.machines {
		n.crash(m)
	}
}

func (n *nemesis) restartGently(m *machine) {
	if !m.up() || m.stopping {
		return
	}
	life, stopped := m.node, n.cluster.stop(m)
	n.tasks.Go(n.driver, "restart", func() {
		if env.WaitAny(n.driver, stopGrace, stopped) == env.TimedOut && m.node == life {
			n.cluster.kill(m, 0)
		}
		n.later(func() { n.cluster.start(m) })
	})
}

func (n *nemesis) pause(m *machine) {
	d := n.spell()
	n.Logf("%s pauses for %v", m.name, d)
	m.node.Pause(d)
}

func (n *nemesis) reset(*machine) {
	for range 1 + n.Rand.IntN(4) {
		n.Logf("a connection is reset: %s", n.Network.ResetOne())
	}
}

func (n *nemesis) partition(m *machine) {
	other, d := pick(n.World, n.cluster.machines...), n.spell()
	n.Logf("%s cannot reach %s for %v", m.name, other.name, d)
	n.Network.Cut(m.name, other.name, d)
	if n.Chance(0.7) {
		n.Logf("nor the other way")
		n.Network.Cut(other.name, m.name, d)
	}
}

func (n *nemesis) isolate(m *machine) { n.cutOff(m, pick(n.World, n.cluster.machines...), n.spell()) }

// depose leaves the meta leader one frontend and no way to learn that it has been replaced, for long
// enough that it is. Only its lease then keeps it from answering reads.
func (n *nemesis) depose(*machine) {
	if n.driver.Monotonic() < n.deposedUntil {
		n.strikes--
		return
	}
	metas := n.cluster.withRole(node.Meta)
	leader := slices.IndexFunc(metas, func(m *machine) bool { return m.config.Address == n.audit.durable.Leader.Address })
	m, d := metas[max(leader, 0)], n.Between(6*time.Second, 12*time.Second)
	n.cutOff(m, pick(n.World, n.cluster.withRole(node.Frontend)...), d)
	n.cutFromBucket(m, d)
	n.deposedUntil = n.driver.Monotonic() + d
}

func (n *nemesis) cutOff(m, spared *machine, d time.Duration) {
	n.Logf("%s is cut off from all but %s for %v", m.name, spared.name, d)
	for _, other := range n.cluster.machines {
		if other != spared {
			n.Network.Partition(m.name, other.name, d)
		}
	}
}

func (n *nemesis) cutFromBucket(m *machine, d time.Duration) {
	n.Logf("%s cannot reach the bucket for %v", m.name, d)
	n.Network.Cut(m.name, world.BucketName, d)
}

// ambush waits for the hardest moment: it strikes during or just after a machine's next write.
func (n *nemesis) ambush(m *machine) {
	blow := n.drawBlow()
	n.Bucket.OnCreate = func(sender *world.Node) {
		if sender != m.node {
			return
		}
		n.Bucket.OnCreate = nil
		n.tasks.Go(n.driver, "ambush", func() {
			if env.WaitAny(n.driver, n.Between(0, 2*n.Bucket.Latency), n.healed) == env.TimedOut {
				n.driver.Probe("nemesis: ambush")
				blow(m)
			}
		})
	}
}

// drawBlow returns a crash or a pause, whose details do not depend on when it falls.
func (n *nemesis) drawBlow() func(*machine) {
	label := fmt.Sprint(n.Rand.Uint64())
	return func(m *machine) { n.Apart(label, func() { pick(n.World, n.crash, n.pause)(m) }) }
}

// trap strikes whichever process next reaches a named point of the code.
func (n *nemesis) trap(*machine) {
	if len(n.points) > 0 {
		n.traps[pick(n.World, n.points...)] = n.drawBlow()
	}
}

func (n *nemesis) reached(by *world.Node, point string) {
	if by == n.driver {
		return
	}
	blow, known := n.traps[point]
	if !known {
		n.points, n.traps[point] = append(n.points, point), nil
	}
	if blow == nil {
		return
	}
	if i := slices.IndexFunc(n.cluster.machines, func(m *machine) bool { return m.node == by }); i >= 0 {
		n.traps[point] = nil
		n.driver.Probe("nemesis: trap")
		n.Logf("%s reaches %s", by.Name(), point)
		blow(n.cluster.machines[i])
	}
}

// clog stalls half of the links, and frees them in another order.
func (n *nemesis) clog(*machine) {
	longest := n.spell()
	n.Logf("half of the links are clogged for up to %v", longest)
	for _, from := range n.cluster.machines {
		for _, to := range n.cluster.machines {
			if n.Chance(0.5) {
				n.Network.Cut(from.name, to.name, n.Between(0, longest))
			}
		}
	}
}

func (n *nemesis) slowDown(*machine) {
	what, latency := "network", &n.Network.Latency
	if n.Chance(0.5) {
		what, latency = "bucket", &n.Bucket.Latency
	}
	extra := n.Between(0, 200*time.Millisecond)
	n.Logf("the %s slows by %v", what, extra)
	*latency += extra
	n.later(func() {
		n.Logf("the %s speeds up by %v", what, extra)
		*latency -= extra
	})
}

func (n *nemesis) corruptReads(*machine) {
	n.corrupted, n.Bucket.CorruptRate = true, pick(n.World, 0.02, 0.3)
	n.Logf("the bucket corrupts %v of reads", n.Bucket.CorruptRate)
	n.later(func() {
		n.Logf("the bucket's reads are sound")
		n.Bucket.CorruptRate = 0
	})
}

func (n *nemesis) spoilCache(m *machine) {
	if n.Chance(0.3) {
		n.Logf("the disk cache of %s is deleted", m.name)
		clear(m.cache)
		return
	}
	n.Logf("the disk cache of %s is damaged", m.name)
	n.corrupted = true
	m.cache.damage(n.Rand)
}

func (n *nemesis) stallBucket(m *machine) {
	d := n.spell()
	n.Logf("%s gets no reply from the bucket for %v", m.name, d)
	n.Bucket.Stall(m.name, d)
}

func (n *nemesis) upsetBucket(m *machine) {
	if n.Chance(0.3) {
		n.cutFromBucket(m, n.spell())
		return
	}
	n.Bucket.ErrorRate = pick(n.World, 0.02, 0.1, 0.5)
	n.Logf("the bucket fails %v of requests", n.Bucket.ErrorRate)
	n.later(func() {
		n.Logf("the bucket is well")
		n.Bucket.ErrorRate = 0
	})
}

// fillDisk leaves no room for new work, for data objects, for any but small log entries, or for anything.
func (n *nemesis) fillDisk(*machine) {
	n.Bucket.Space = storage.Space{FreeBytes: pick[int64](n.World, 200<<20, 1<<20, 300, 0), TotalBytes: 100 << 30}
	n.Logf("the disk has %d bytes free", n.Bucket.Space.FreeBytes)
	n.later(func() {
		n.Logf("the disk has space")
		n.Bucket.Space = storage.Unlimited
	})
}

func (n *nemesis) jumpClock(m *machine) {
	by := pick[time.Duration](n.World, -1, 1) * n.Between(0, pick(n.World, time.Second, time.Hour))
	n.Logf("the clock of %s jumps by %v", m.name, by)
	m.node.JumpClock(by)
}
