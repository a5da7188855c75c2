package sim

import (
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/world"
)

// nemesis injects the faults. Each seed uses only some kinds, so that no kind always masks another.
type nemesis struct {
	*world.World
	cluster *cluster
	audit   *audit
	driver  *world.Node
	faults  []func(*machine)
	pace    time.Duration
	// leastStorm is how long its faults need to show their effect.
	leastStorm time.Duration
	// struck says that there has been a fault, which excuses the errors that faults cause.
	// corrupted does the same for reports of damaged data.
	struck, corrupted bool
	strikes           int
	// deposedUntil is when the leader that was last deposed is let back in.
	deposedUntil time.Duration
	// weather holds the lasting conditions, for resume to restore.
	weather []func()
	calm    bool
	healed  *env.Latch
	tasks   env.Group
	// points lists the named points that any node has reached, and traps has what waits at some.
	points []string
	traps  map[string]func(*machine)
}

func newNemesis(w *world.World, c *cluster, a *audit) *nemesis {
	w.Network.Latency = pick(w, 50*time.Microsecond, 500*time.Microsecond, 3*time.Millisecond)
	w.Network.BufferBytes = pick(w, 2<<10, 256<<10)
	w.Bucket.Latency = pick(w, 200*time.Microsecond, 2*time.Millisecond, 10*time.Millisecond)
	n := &nemesis{World: w, cluster: c, audit: a, pace: pick(w, time.Second, 3*time.Second, 6*time.Second), healed: new(env.Latch), traps: map[string]func(*machine){}}
	w.OnPoint = n.reached
	for _, fault := range []func(*machine){
		n.crash, n.crashAll, n.restartGently, n.pause, n.ambush, n.trap, n.trap, n.reset, n.partition, n.isolate, n.depose, n.depose, n.clog,
		n.upsetBucket, n.stallBucket, n.slowDown, n.corruptReads, n.spoilCache, n.jumpClock, n.fillDisk,
	} {
		if w.Chance(0.3) {
			n.faults = append(n.faults, fault)
		}
	}
	// A deposed leader can mislead only where the rest of the cluster goes on without it, undisturbed.
	if len(c.withRole(node.Meta)) > 1 && len(c.withRole(node.Frontend)) > 1 && w.Chance(0.25) {
		n.faults, n.pace, n.leastStorm = []func(*machine){n.depose}, time.Second, 12*time.Second
	}
	// One seed in ten stays calm, and then nothing may fail at all.
	if w.Chance(0.1) {
		n.faults = nil
	}
	return n
}

func (n *nemesis) rest() time.Duration { return n.Between(0, pick(n.World, n.pace/20, n.pace, n.pace)) }

func (n *nemesis) strike() {
	if !n.calm {
		n.struck = true
		n.strikes++
		pick(n.World, n.faults...)(pick(n.World, n.cluster.machines...))
	}
}

func (n *nemesis) armFaultPoints() {
	n.Logf("some fault points are armed")
	n.addWeather(func() { n.FaultPoints = true })
}

func (n *nemesis) addJitter() {
	n.Logf("a few messages and requests take a hundred times as long")
	n.addWeather(func() { n.Network.SlowRate, n.Bucket.SlowRate = 0.002, 0.01 })
}

func (n *nemesis) addWeather(set func()) {
	n.struck, n.weather = true, append(n.weather, set)
	set()
}

// heal ends every fault, brings every machine back, and strikes no more until resume.
func (n *nemesis) heal() {
	n.Logf("the world heals")
	n.calm, n.FaultPoints, n.Network.SlowRate, n.Bucket.SlowRate = true, false, 0, 0
	n.Bucket.OnCreate = nil
	for _, point := range n.points {
		n.traps[point] = nil
	}
	n.Network.Heal()
	for _, m := range n.cluster.machines {
		m.node.Pause(0)
		n.Bucket.Stall(m.name, 0)
	}
	n.healed.Set(struct{}{})
	n.tasks.Wait(n.driver)
}

func (n *nemesis) resume() {
	n.calm, n.healed, n.deposedUntil = false, new(env.Latch), 0
	for _, set := range n.weather {
		set()
	}
}

// spell draws how long a fault lasts: shorter than any timeout, or longer than all.
func (n *nemesis) spell() time.Duration {
	return n.Between(0, pick(n.World, 50*time.Millisecond, time.Second, 7*time.Second))
}

// later undoes a fault after a spell, or when the world heals.
func (n *nemesis) later(undo func()) {
	spell := n.spell()
	n.tasks.Go(n.driver, "undo a fault", func() {
		env.WaitAny(n.driver, spell, n.healed)
		undo()
	})
}
