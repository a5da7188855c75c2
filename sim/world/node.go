package world

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

// maxDrift is how far the rate of a node's clocks may be from the true one.
const maxDrift = 0.01

// FaultPrefix comes before the name of a fault point among the probes.
const FaultPrefix = "fault: "

// startTime is the true wall-clock time at which every run begins.
var startTime = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Node is one process, from its start until it is killed. It implements env.Env.
type Node struct {
	world *World
	name  string
	log   *slog.Logger

	// born is the true time of its start. Its clocks run at rate, and its wall clock is off by skew.
	born time.Duration
	rate float64
	skew time.Duration

	dead        bool
	pausedUntil time.Duration
	held        []*task // the tasks that would be ready if it were not paused
}

var _ env.Env = (*Node)(nil)

// NewNode starts a process on the machine of that name. A restart is a new Node with the same name.
func (w *World) NewNode(name string) *Node {
	n := &Node{world: w, name: name, born: w.now, rate: 1 + maxDrift*(2*w.Rand.Float64()-1)}
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}
	if w.options.Log != nil {
		options.Level = slog.LevelDebug
	}
	n.log = slog.New(panicWatch{slog.NewTextHandler(timelineWriter{n}, options), n})
	return n
}

// PlantedPanic is the value of a panic that the simulator causes itself.
const PlantedPanic = "the simulator planted this panic"

// panicWatch fails the run on a panic that a node has logged and survived.
type panicWatch struct {
	slog.Handler
	node *Node
}

func (p panicWatch) Handle(ctx context.Context, record slog.Record) error {
	var cause, stack slog.Value
	for a := range record.Attrs {
		switch a.Key {
		case "panic":
			cause = a.Value
		case "stack":
			stack = a.Value
		}
	}
	if cause.Any() != nil && cause.String() != PlantedPanic {
		p.node.world.Fail(fmt.Errorf("on %s, %s: %v\n%v", p.node.name, record.Message, cause, stack))
	}
	return p.Handler.Handle(ctx, record)
}

type timelineWriter struct{ node *Node }

func (t timelineWriter) Write(line []byte) (int, error) {
	t.node.world.Logf("%s: %s", t.node.name, bytes.TrimSpace(line))
	return len(line), nil
}

// Name returns the name of the node's machine.
func (n *Node) Name() string { return n.name }

// Dead reports whether the node has been killed.
func (n *Node) Dead() bool { return n.dead }

// Kill ends the process at once: none of its tasks runs again. Its peers see their connections reset
// after silence, which is short for a crashed process and long for a lost machine.
func (n *Node) Kill(silence time.Duration) {
	n.dead = true
	n.world.Network.drop(n, silence)
}

// Pause stops the node's tasks for d, in place of any earlier pause. Its clocks run on.
func (n *Node) Pause(d time.Duration) {
	w := n.world
	n.pausedUntil = w.now + d
	w.at(n.pausedUntil, func() {
		w.ready = append(w.ready, n.held...)
		n.held = nil
	})
}

// JumpClock moves the node's wall clock, in either direction.
func (n *Node) JumpClock(by time.Duration) { n.skew += by }

// Bucket returns the node's connection to the world's bucket.
func (n *Node) Bucket() storage.Bucket { return bucketClient{n.world.Bucket, n} }

// enterIO keeps a task that has outlived its node, or the run, from having any more effect.
func (n *Node) enterIO() {
	for n.dead || n.world.ended {
		n.world.park(never)
	}
}

// deadline returns the true time at which d will have passed on the node's clocks.
func (n *Node) deadline(d time.Duration) time.Duration {
	if d >= never/2 {
		return never
	}
	return n.world.now + time.Duration(float64(max(d, 0))/n.rate) + 2
}

// Go implements env.Env.
func (n *Node) Go(name string, task func()) {
	if !n.dead && !n.world.ended {
		n.world.spawn(n, name, task)
	}
}

// Now implements env.Env.
func (n *Node) Now() time.Time { return startTime.Add(n.born + n.skew + n.Monotonic()) }

// Monotonic implements env.Env.
func (n *Node) Monotonic() time.Duration { return time.Duration(float64(n.world.now-n.born) * n.rate) }

// Sleep implements env.Env.
func (n *Node) Sleep(d time.Duration) { n.world.park(n.deadline(d)) }

// NewParker implements env.Env.
func (n *Node) NewParker() env.Parker { return &parker{node: n} }

// Random implements env.Env.
func (n *Node) Random() uint64 { return n.world.Rand.Uint64() }

// Listen implements env.Env.
func (n *Node) Listen(address string) (net.Listener, error) {
	return n.world.Network.listen(n, address)
}

// Dial implements env.Env.
func (n *Node) Dial(address string) (net.Conn, error) { return n.world.Network.dial(n, address) }

// Files implements env.Env.
func (n *Node) Files() env.Files { return n.world.Files }

// Log implements env.Env. What it is given goes to the timeline.
func (n *Node) Log() *slog.Logger { return n.log }

// Fault implements env.Env. A seed arms half of the points, and gives each its own rate.
func (n *Node) Fault(point string) bool {
	w := n.world
	rates := [...]float64{0, 0, 0, 0.01, 0.05, 0.25}
	fired := w.FaultPoints && w.Chance(rates[xxh3.HashStringSeed(point, w.seed)%uint64(len(rates))])
	if fired {
		w.count(FaultPrefix + point)
	}
	n.reach(point)
	return fired
}

// Probe implements env.Env.
func (n *Node) Probe(name string) {
	n.world.count(name)
	n.reach(name)
}

func (n *Node) reach(point string) {
	if w := n.world; w.OnPoint != nil && !w.ended && !n.dead {
		w.OnPoint(n, point)
	}
}

func (w *World) count(probe string) {
	if !w.ended {
		w.probes[probe]++
	}
}

type parker struct {
	node   *Node
	waiter *task
	woken  bool
}

func (p *parker) Park(timeout time.Duration) bool {
	w := p.node.world
	if !p.woken {
		deadline := never
		if timeout != env.Forever {
			deadline = p.node.deadline(timeout)
		}
		p.waiter = w.current
		w.park(deadline)
	}
	woken := p.woken
	p.waiter, p.woken = nil, false
	return woken
}

func (p *parker) Wake() {
	p.woken = true
	if p.waiter != nil {
		p.waiter.wake()
	}
}
