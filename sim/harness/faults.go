package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// Each kind of fault is a method that takes a machine drawn at random, which those that hit the whole cluster
// ignore. Every fault ends by itself, or when the world heals.

// stopGrace is how long a process that is asked to stop amid faults has before it is killed.
const stopGrace = 3 * time.Second

func (n *Nemesis) crash(m *Machine) {
	n.driver.Probe("nemesis: crash")
	n.cluster.Kill(m, world.Pick(n.world, 0, 0, n.drawDuration()))
	n.undoLater(func() { n.cluster.Start(m) })
}

func (n *Nemesis) crashAll(*Machine) {
	for _, m := range n.cluster.Machines {
		n.crash(m)
	}
}

// restartGently asks a process to stop, kills it if that takes too long, and later starts another.
func (n *Nemesis) restartGently(m *Machine) {
	if !m.Up() || m.stopping {
		return
	}
	stopping := m.Node
	stopped := n.cluster.stop(m)
	n.tasks.Go(n.driver, "restart", func() {
		if env.WaitAny(n.driver, stopGrace, stopped) == env.TimedOut && m.Node == stopping {
			n.cluster.Kill(m, 0)
		}
		n.undoLater(func() { n.cluster.Start(m) })
	})
}

func (n *Nemesis) pause(m *Machine) {
	d := n.drawDuration()
	n.world.Announce("%s pauses for %v", m.Name, d)
	m.Node.Pause(d)
}

func (n *Nemesis) reset(*Machine) {
	for range 1 + n.world.Rand.IntN(4) {
		n.world.Announce("a connection is reset: %s", n.world.Network.ResetOne())
	}
}

// partition cuts the link from a machine to one other, and usually the way back too.
func (n *Nemesis) partition(m *Machine) {
	other := world.Pick(n.world, n.cluster.Machines...)
	d := n.drawDuration()
	n.world.Announce("%s cannot reach %s for %v", m.Name, other.Name, d)
	n.world.Network.Cut(m.Name, other.Name, d)
	if n.world.Chance(0.7) {
		n.world.Announce("nor the other way")
		n.world.Network.Cut(other.Name, m.Name, d)
	}
}

// isolate cuts a machine off from all others but one.
func (n *Nemesis) isolate(m *Machine) {
	n.cutOff(m, world.Pick(n.world, n.cluster.Machines...), n.drawDuration())
}

// depose cuts the meta leader off from the bucket and from all but one frontend, for long enough that another
// takes over. It cannot learn of that, so only its lease keeps it from serving stale reads.
func (n *Nemesis) depose(*Machine) {
	if n.driver.Monotonic() < n.deposedUntil {
		n.Strikes-- // the last one is still cut off, so this does nothing
		return
	}
	metas := n.cluster.withRole(node.Meta)
	leader := slices.IndexFunc(metas, func(m *Machine) bool { return m.config.Address == n.audit.Durable.Leader.Address })
	m := metas[max(leader, 0)]
	d := n.world.Between(6*time.Second, 12*time.Second)
	n.cutOff(m, n.cluster.pick(node.Frontend), d)
	n.cutFromBucket(m, d)
	n.deposedUntil = n.driver.Monotonic() + d
}

func (n *Nemesis) cutOff(m, spared *Machine, d time.Duration) {
	n.world.Announce("%s is cut off from all but %s for %v", m.Name, spared.Name, d)
	for _, other := range n.cluster.Machines {
		if other != spared {
			n.world.Network.Partition(m.Name, other.Name, d)
		}
	}
}

func (n *Nemesis) cutFromBucket(m *Machine, d time.Duration) {
	n.world.Announce("%s cannot reach the bucket for %v", m.Name, d)
	n.world.Network.Cut(m.Name, world.BucketName, d)
}

// strikeAtNextWrite crashes or pauses a machine during or just after its next write to the bucket, when it
// cannot know whether that write has landed.
func (n *Nemesis) strikeAtNextWrite(m *Machine) {
	fault := n.drawCrashOrPause()
	n.world.Bucket.OnCreate = func(sender *world.Node) {
		if sender != m.Node {
			return
		}
		n.world.Bucket.OnCreate = nil
		n.tasks.Go(n.driver, "ambush", func() {
			if env.WaitAny(n.driver, n.world.Between(0, 2*n.world.Bucket.Latency), n.healed) == env.TimedOut {
				n.driver.Probe("nemesis: ambush")
				fault(m)
			}
		})
	}
}

// delayEntry holds up the next entry of the commit log on its way, so that later ones overtake it. Its leader
// is then usually crashed or paused, which leaves a gap and stragglers for the next leader.
func (n *Nemesis) delayEntry(*Machine) {
	delay := n.world.Between(0, world.Pick(n.world, 100*time.Millisecond, 7*time.Second, 7*time.Second))
	strikeAfter := n.world.Between(0, world.Pick(n.world, 50*time.Millisecond, time.Second))
	fault := n.drawCrashOrPause()
	n.world.Bucket.Detour = func(sender *world.Node, name string) time.Duration {
		m := n.cluster.MachineOf(sender)
		if m == nil || !strings.HasPrefix(name, "log/") {
			return 0
		}
		n.world.Bucket.Detour = nil
		n.world.Announce("%s is held up for %v", name, delay)
		n.tasks.Go(n.driver, "strike behind a gap", func() {
			if env.WaitAny(n.driver, strikeAfter, n.healed) == env.TimedOut && strikeAfter < delay {
				n.driver.Probe("nemesis: strike behind a gap")
				fault(m)
			}
		})
		return delay
	}
}

// drawCrashOrPause returns a fault to inject later. Its details are decided by a label that is drawn now, so
// they do not depend on when it is injected.
func (n *Nemesis) drawCrashOrPause() func(*Machine) {
	label := fmt.Sprint(n.world.Rand.Uint64())
	return func(m *Machine) { n.world.Apart(label, func() { world.Pick(n.world, n.crash, n.pause)(m) }) }
}

// strikeAtPoint sets a trap: whichever process next reaches some probe or fault point crashes or pauses.
func (n *Nemesis) strikeAtPoint(*Machine) {
	if len(n.points) > 0 {
		n.traps[world.Pick(n.world, n.points...)] = n.drawCrashOrPause()
	}
}

// onPoint learns the names of the points as they are reached, and springs the trap at one, if any.
func (n *Nemesis) onPoint(by *world.Node, point string) {
	if by == n.driver {
		return
	}
	fault, known := n.traps[point]
	if !known {
		n.points = append(n.points, point)
		n.traps[point] = nil
	}
	if fault == nil {
		return
	}
	if m := n.cluster.MachineOf(by); m != nil {
		n.traps[point] = nil
		n.driver.Probe("nemesis: trap")
		n.world.Announce("%s reaches %s", by.Name(), point)
		fault(m)
	}
}

// clog stalls half of the links, each for its own time, so that held messages arrive in an unusual order.
func (n *Nemesis) clog(*Machine) {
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

func (n *Nemesis) slowDown(*Machine) {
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

func (n *Nemesis) corruptReads(*Machine) {
	n.Corrupted = true
	n.world.Bucket.CorruptRate = world.Pick(n.world, 0.02, 0.3)
	n.world.Announce("the bucket corrupts %v of reads", n.world.Bucket.CorruptRate)
	n.undoLater(func() {
		n.world.Announce("the bucket's reads are sound")
		n.world.Bucket.CorruptRate = 0
	})
}

func (n *Nemesis) damageCache(m *Machine) {
	if n.world.Chance(0.3) {
		n.world.Announce("the disk cache of %s is deleted", m.Name)
		m.ClearCache()
		return
	}
	if n.world.Chance(0.3) {
		n.world.Announce("writes to the disk cache of %s fail", m.Name)
		m.cache.failing = true
		n.undoLater(func() {
			n.world.Announce("the disk cache of %s can be written", m.Name)
			m.cache.failing = false
		})
		return
	}
	n.world.Announce("the disk cache of %s is damaged", m.Name)
	m.cache.damage(n.world.Rand)
}

func (n *Nemesis) stallBucket(m *Machine) {
	d := n.drawDuration()
	n.world.Announce("%s gets no reply from the bucket for %v", m.Name, d)
	n.world.Bucket.Stall(m.Name, d)
}

func (n *Nemesis) failBucket(m *Machine) {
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

// fillDisk draws one of four degrees of fullness: no room for new work, for data objects, for any but small
// log entries, or for anything.
func (n *Nemesis) fillDisk(*Machine) {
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

func (n *Nemesis) jumpClock(m *Machine) {
	direction := world.Pick[time.Duration](n.world, -1, 1)
	by := direction * n.world.Between(0, world.Pick(n.world, time.Second, time.Hour))
	n.world.Announce("the clock of %s jumps by %v", m.Name, by)
	m.Node.JumpClock(by)
}
