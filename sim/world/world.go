// Package world is a simulated outside world for code written against env: tasks, clocks, a network,
// a bucket and files, all driven by one seed.
//
// Tasks are coroutines, and exactly one runs at a time. When it parks, the scheduler draws the next
// among those that are ready, or moves the virtual clock on to the next timer. Every such decision
// and every I/O goes into a trace hash, so two runs with equal traces were the same run.
//
// Nothing here is safe for use outside the world's own tasks, except before and after Run.
package world

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// maxSwitchCost is the most that the clock moves per switch, so that busy tasks let timers fire.
	maxSwitchCost = 4 * time.Microsecond
	// never is later than any run lasts.
	never time.Duration = 1 << 62
)

// ErrHang says that the main task could not finish. The error lists where each task was parked.
var ErrHang = errors.New("the simulation hangs")

// Options bound a run. A zero field takes its default.
type Options struct {
	// TimeLimit is the virtual time after which the run counts as hung. The default is an hour.
	TimeLimit time.Duration
	// SwitchLimit is the same for task switches. The default is 20 million.
	SwitchLimit int
	// Schedule varies the interleaving and the latencies, but nothing that is drawn Apart.
	Schedule uint64
	// Log receives the timeline as it happens, with the nodes' debug messages too.
	Log io.Writer
	// Watcher may be nil.
	Watcher Watcher
}

// World is one simulated run.
type World struct {
	// Rand is the source of every choice in the run.
	Rand    *rand.Rand
	Network *Network
	Bucket  *Bucket
	Files   *Files
	// FaultPoints lets the points that this seed has armed fire.
	FaultPoints bool
	// OnPoint, if set, hears of each probe and fault point as a node reaches it. It must not park.
	OnPoint func(n *Node, name string)

	seed    uint64
	options Options
	// shared is the source for all that is not drawn Apart.
	shared              *rand.Rand
	stream              *rand.PCG // of the current task, inside Apart
	now                 time.Duration
	trace               uint64
	timers              timerHeap
	serial              uint64 // of the newest task or timer
	tasks               map[uint64]*task
	ready               []*task
	current             *task
	failure             error
	ended               bool
	probes              map[string]int
	timeline, announced []string
}

// New returns a calm world: its network and bucket have latency, and nothing fails.
func New(seed uint64, o Options) *World {
	o.TimeLimit = cmp.Or(o.TimeLimit, time.Hour)
	o.SwitchLimit = cmp.Or(o.SwitchLimit, 20_000_000)
	w := &World{
		shared:  rand.New(rand.NewPCG(seed, 0x9e3779b97f4a7c15+o.Schedule)),
		seed:    seed,
		options: o,
		tasks:   map[uint64]*task{},
		probes:  map[string]int{},
	}
	w.Rand = rand.New(source{w})
	w.Network, w.Bucket, w.Files = newNetwork(w), newBucket(w), newFiles(w)
	return w
}

// Run runs main as a task of a node of its own, until it returns, a task panics, Fail is called or
// nothing can move. It then unwinds every task that is left. A world runs once.
func (w *World) Run(main func(*Node) error) error {
	node := w.NewNode("main")
	node.Go("main", func() {
		w.Fail(main(node))
		w.ended = true
	})
	hang := w.schedule()
	w.ended = true
	parked := w.teardown()
	if hang != "" {
		return fmt.Errorf("%w: %s\n%s", ErrHang, hang, parked)
	} else if errors.Is(w.failure, ErrHang) {
		return fmt.Errorf("%w\n%s", w.failure, parked)
	}
	return w.failure
}

// schedule runs tasks until the run ends, and returns the reason if it is a hang.
func (w *World) schedule() (hang string) {
	for switches := 0; !w.ended; {
		if w.options.Watcher != nil {
			w.options.Watcher.Look()
		}
		switch {
		case w.now > w.options.TimeLimit:
			return fmt.Sprintf("it is still running after %v", w.options.TimeLimit)
		case switches > w.options.SwitchLimit:
			return fmt.Sprintf("it is still running after %d task switches, at %v", w.options.SwitchLimit, w.now)
		case len(w.timers) > 0 && (len(w.ready) == 0 || w.timers[0].at <= w.now):
			t := heap.Pop(&w.timers).(*timer)
			w.now = max(w.now, t.at)
			t.fire()
		case len(w.ready) == 0:
			return "every task is parked for ever"
		default:
			switches++
			w.runOne()
		}
	}
	return ""
}

func (w *World) runOne() {
	i := w.Rand.IntN(len(w.ready))
	last := len(w.ready) - 1
	t := w.ready[i]
	w.ready[i], w.ready = w.ready[last], w.ready[:last]
	switch {
	case t.node.dead:
	case t.node.pausedUntil > w.now:
		t.node.held = append(t.node.held, t)
	default:
		w.now += w.Between(0, maxSwitchCost)
		w.record(t.id)
		w.current, w.stream = t, t.stream
		if _, alive := t.resume(); !alive {
			delete(w.tasks, t.id)
		}
		t.stream, w.current, w.stream = w.stream, nil, nil
	}
}

// Fail ends the run with an error once the calling task parks. It ignores nil, and all but the first.
func (w *World) Fail(err error) {
	if err != nil && !w.ended {
		w.failure, w.ended = err, true
	}
}

// Now returns the true time since the run began.
func (w *World) Now() time.Duration { return w.now }

// Trace returns the hash of all that has happened.
func (w *World) Trace() uint64 { return w.trace }

// Probes returns how often each probe was reached, and each fault point fired.
func (w *World) Probes() map[string]int { return w.probes }

// Timeline returns what has been logged.
func (w *World) Timeline() []string { return slices.Clip(w.timeline) }

// Logf adds a line to the timeline. It has no effect on the run.
func (w *World) Logf(format string, args ...any) {
	if w.ended {
		return
	}
	line := fmt.Sprintf("%11.6f ", w.now.Seconds()) + fmt.Sprintf(format, args...)
	w.timeline = append(w.timeline, line)
	if w.options.Log != nil {
		_, _ = fmt.Fprintln(w.options.Log, line)
	}
}

// Chance returns true with probability p.
func (w *World) Chance(p float64) bool { return p > 0 && w.Rand.Float64() < p }

// Between draws a duration from low to high.
func (w *World) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.Rand.Int64N(int64(high-low)+1))
}

// delay draws a latency: usually at most usual, and at slowRate up to a hundred times that.
func (w *World) delay(usual time.Duration, slowRate float64) time.Duration {
	low, high := usual/10, usual
	if slowRate > 0 && w.shared.Float64() < slowRate {
		low, high = usual, 100*usual
	}
	return low + time.Duration(w.shared.Int64N(int64(high-low)+1))
}

func (w *World) record(event uint64) {
	if !w.ended {
		mixed := (w.trace ^ event ^ uint64(w.now)<<20) * 0x9e3779b97f4a7c15
		w.trace = mixed ^ mixed>>29
	}
}

func (w *World) recordIO(name string, data []byte) {
	w.record(xxh3.HashSeed(data, xxh3.HashString(name)))
}
