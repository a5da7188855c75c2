package sim

import (
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/world"
)

// stopGrace is how long a process that is asked to stop amid faults has before it is killed.
const stopGrace = 3 * time.Second

// nemesis injects the faults. Each seed uses only some kinds, so that no kind always masks another.
type nemesis struct {
	*world.World
	cluster *cluster
	driver  *world.Node
	faults  []func(*machine)
	pace    time.Duration
	// struck says that there has been a fault, which excuses the errors that faults cause.
	struck  bool
	strikes int
	healed  env.Latch
	tasks   env.Group
}

func newNemesis(w *world.World, c *cluster) *nemesis {
	w.Network.Latency = pick(w, 50*time.Microsecond, 500*time.Microsecond, 3*time.Millisecond)
	w.Network.BufferBytes = pick(w, 2<<10, 256<<10)
	w.Bucket.Latency = pick(w, 200*time.Microsecond, 2*time.Millisecond, 10*time.Millisecond)
	n := &nemesis{World: w, cluster: c, pace: pick(w, time.Second, 3*time.Second, 6*time.Second)}
	for _, fault := range []func(*machine){
		n.crash, n.crashAll, n.restartGently, n.pause, n.ambush, n.reset, n.partition, n.isolate, n.depose,
		n.upsetBucket, n.stallBucket, n.jumpClock,
	} {
		if w.Chance(0.35) {
			n.faults = append(n.faults, fault)
		}
	}
	return n
}

// rage strikes until a time. One seed in twenty stays calm, and then nothing may fail at all.
func (n *nemesis) rage(driver *world.Node, until time.Duration) {
	n.driver = driver
	if len(n.faults) == 0 || n.Chance(0.05) {
		driver.Sleep(until - n.Now())
		return
	}
	n.struck, n.FaultPoints = true, n.Chance(0.5)
	n.Network.SlowRate, n.Bucket.SlowRate = pick(n.World, 0, 0.002), pick(n.World, 0, 0.01)
	for n.Now() < until {
		driver.Sleep(min(n.Between(0, pick(n.World, n.pace/20, n.pace, n.pace)), until-n.Now()))
		n.strikes++
		pick(n.World, n.faults...)(pick(n.World, n.cluster.machines...))
	}
}

// heal ends every fault and brings every machine back.
func (n *nemesis) heal() {
	n.Logf("the world heals")
	n.FaultPoints, n.Network.SlowRate, n.Bucket.SlowRate = false, 0, 0
	n.Bucket.OnCreate = nil
	n.Network.Heal()
	for _, m := range n.cluster.machines {
		m.node.Pause(0)
		n.Bucket.Stall(m.name, 0)
	}
	n.healed.Set(struct{}{})
	n.tasks.Wait(n.driver)
}

// spell draws how long a fault lasts: shorter than any timeout, or longer than all.
func (n *nemesis) spell() time.Duration {
	return n.Between(0, pick(n.World, 50*time.Millisecond, time.Second, 7*time.Second))
}

// later undoes a fault after a spell, or when the world heals.
func (n *nemesis) later(undo func()) {
	n.tasks.Go(n.driver, "undo a fault", func() {
		env.WaitAny(n.driver, n.spell(), &n.healed)
		undo()
	})
}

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
	if n.Network.Cut(m.name, other.name, d); n.Chance(0.7) {
		n.Logf("nor the other way")
		n.Network.Cut(other.name, m.name, d)
	}
}

func (n *nemesis) isolate(m *machine) { n.cutOff(m, pick(n.World, n.cluster.machines...), n.spell()) }

// depose leaves a meta node one frontend and no way to learn that it has been replaced, for long
// enough that it is. Only its lease then keeps it from answering reads.
func (n *nemesis) depose(*machine) {
	m, d := pick(n.World, n.cluster.withRole(node.Meta)...), n.Between(5*time.Second, 10*time.Second)
	n.cutOff(m, pick(n.World, n.cluster.withRole(node.Frontend)...), d)
	n.cutFromBucket(m, d)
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
	n.Bucket.OnCreate = func(sender *world.Node) {
		if sender != m.node {
			return
		}
		n.Bucket.OnCreate = nil
		n.tasks.Go(n.driver, "ambush", func() {
			if env.WaitAny(n.driver, n.Between(0, 2*n.Bucket.Latency), &n.healed) == env.TimedOut {
				n.driver.Probe("nemesis: ambush")
				pick(n.World, n.crash, n.pause)(m)
			}
		})
	}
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

func (n *nemesis) jumpClock(m *machine) {
	by := pick[time.Duration](n.World, -1, 1) * n.Between(0, pick(n.World, time.Second, time.Hour))
	n.Logf("the clock of %s jumps by %v", m.name, by)
	m.node.JumpClock(by)
}
