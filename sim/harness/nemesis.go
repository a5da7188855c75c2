package harness

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/world"
)

// The Nemesis injects the faults, and each injection is called a strike. A seed uses only some kinds of fault,
// so that no kind always masks another.
type Nemesis struct {
	world   *world.World
	cluster *Cluster
	audit   *Audit
	driver  *world.Node
	// faults has the kinds that this seed uses, and pace is the longest rest between two strikes.
	faults []func(*Machine)
	pace   time.Duration
	// minStorm is how long its faults need to show their effect.
	minStorm time.Duration
	// Struck says that there has been a fault, which excuses the errors that faults cause. Corrupted does the
	// same for reports of damaged data.
	Struck, Corrupted bool
	Strikes           int
	// deposedUntil is when the leader that was last deposed is let back in.
	deposedUntil time.Duration
	// conditions are the faults that last for the whole storm, such as jitter. Resume sets them again.
	conditions []func()
	// Calm holds from Heal until Resume.
	Calm bool
	// healed tells the tasks that wait to undo a fault to do so now.
	healed *env.Latch
	tasks  env.Group
	// points lists the named points that any node has reached. traps has the fault that waits at each, or nil.
	points []string
	traps  map[string]func(*Machine)
}

func newNemesis(w *world.World, c *Cluster, a *Audit) *Nemesis {
	w.Network.Latency = world.Pick(w, 50*time.Microsecond, 500*time.Microsecond, 3*time.Millisecond)
	w.Network.BufferBytes = world.Pick(w, 2<<10, 256<<10)
	w.Bucket.Latency = world.Pick(w, 200*time.Microsecond, 2*time.Millisecond, 10*time.Millisecond)
	n := &Nemesis{
		world:   w,
		cluster: c,
		audit:   a,
		pace:    world.Pick(w, time.Second, 3*time.Second, 6*time.Second),
		healed:  new(env.Latch),
		traps:   map[string]func(*Machine){},
	}
	w.OnPoint = n.onPoint
	// A kind that is listed twice is used more often.
	for _, fault := range []func(*Machine){
		n.crash,
		n.crashAll,
		n.restartGently,
		n.pause,
		n.strikeAtNextWrite,
		n.delayEntry,
		n.strikeAtPoint,
		n.strikeAtPoint,
		n.reset,
		n.partition,
		n.isolate,
		n.depose,
		n.depose,
		n.clog,
		n.failBucket,
		n.stallBucket,
		n.slowDown,
		n.corruptReads,
		n.damageCache,
		n.jumpClock,
		n.fillDisk,
	} {
		if w.Chance(0.3) {
			n.faults = append(n.faults, fault)
		}
	}
	// A deposed leader serves stale reads only if the rest of the cluster commits without it. Other
	// faults would get in the way of that, so some seeds have this one alone.
	if len(c.withRole(node.Meta)) > 1 && len(c.withRole(node.Frontend)) > 1 && w.Chance(0.25) {
		n.faults = []func(*Machine){n.depose}
		n.pace = time.Second
		n.minStorm = 12 * time.Second
	}
	// One seed in ten stays calm, and then nothing may fail at all.
	if w.Chance(0.1) {
		n.faults = nil
	}
	return n
}

func (n *Nemesis) drawRest() time.Duration {
	return n.world.Between(0, world.Pick(n.world, n.pace/20, n.pace, n.pace))
}

func (n *Nemesis) strike() {
	if !n.Calm {
		n.Struck = true
		n.Strikes++
		fault := world.Pick(n.world, n.faults...)
		fault(world.Pick(n.world, n.cluster.Machines...))
	}
}

func (n *Nemesis) armFaultPoints() {
	n.world.Announce("some fault points are armed")
	n.addCondition(func() { n.world.FaultPoints = true })
}

func (n *Nemesis) addJitter() {
	n.world.Announce("a few messages and requests take a hundred times as long")
	n.addCondition(func() { n.world.Network.SlowRate, n.world.Bucket.SlowRate = 0.002, 0.01 })
}

func (n *Nemesis) addCondition(set func()) {
	n.Struck = true
	n.conditions = append(n.conditions, set)
	set()
}

// Heal ends every fault, brings every machine back, and stops the strikes until Resume.
func (n *Nemesis) Heal() {
	n.world.Announce("the world heals")
	n.Calm = true
	n.world.FaultPoints = false
	n.world.Network.SlowRate, n.world.Bucket.SlowRate = 0, 0
	n.world.Bucket.OnCreate = nil
	n.world.Bucket.Detour = nil
	for _, point := range n.points {
		n.traps[point] = nil
	}
	n.world.Network.Heal()
	for _, m := range n.cluster.Machines {
		m.Node.Pause(0)
		n.world.Bucket.Stall(m.Name, 0)
	}
	n.healed.Set(struct{}{})
	n.tasks.Wait(n.driver)
}

// Resume lets the strikes go on after Heal.
func (n *Nemesis) Resume() {
	n.Calm = false
	n.healed = new(env.Latch)
	n.deposedUntil = 0
	for _, set := range n.conditions {
		set()
	}
}

// drawDuration draws how long a fault lasts. The scales range from below every timeout to above them all.
func (n *Nemesis) drawDuration() time.Duration {
	return n.world.Between(0, world.Pick(n.world, 50*time.Millisecond, time.Second, 7*time.Second))
}

// undoLater undoes a fault after a while, or when the world heals.
func (n *Nemesis) undoLater(undo func()) {
	duration := n.drawDuration()
	n.tasks.Go(n.driver, "undo a fault", func() {
		env.WaitAny(n.driver, duration, n.healed)
		undo()
	})
}

// HasFaults is false in the seeds that stay calm throughout.
func (n *Nemesis) HasFaults() bool { return len(n.faults) > 0 }

// StrikeSoon injects a fault after a delay so short that a statement sent now is still under way.
func (n *Nemesis) StrikeSoon() {
	delay := n.world.Between(0, 8*(n.world.Network.Latency+n.world.Bucket.Latency))
	label := fmt.Sprint(n.world.Rand.Uint64())
	n.driver.Go("aimed strike", func() {
		n.driver.Sleep(delay)
		n.world.Apart(label, n.strike)
	})
}
