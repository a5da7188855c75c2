package compute

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/types"
)

// An actor runs one fragment for one range of vnodes. Other tasks touch only its mailboxes and meter.
type actor struct {
	*run
	steps    env.Mailbox[*protocol.Step]
	splits   env.Mailbox[*protocol.Splits] // nil only wakes the actor
	arrivals env.Mailbox[*input]
	meter    meter

	fragment     int
	index, count int
	leaves       []*plan.Node

	host      host
	pipeline  *stream.Pipeline
	links     []*input
	outputs   []*output
	intake    intake
	tableTime *tableTime
	// step is the one whose own changes are in, and which waits for its barrier on every link.
	step         *protocol.Step
	countedBytes int64
}

func newActor(r *run, fragment, index, count int) *actor {
	a := &actor{run: r, fragment: fragment, index: index, count: count}
	a.meter.since = r.env.Monotonic()
	r.plan.Fragments[fragment].Root.Walk(func(node *plan.Node) {
		if len(node.Inputs) == 0 {
			a.leaves = append(a.leaves, node)
		}
	})
	return a
}

// live runs the actor until the run stops or fails.
func (a *actor) live() error {
	defer a.close()
	if err := a.open(); err != nil {
		return err
	}
	for {
		if err := a.host.refresh(); err != nil {
			return err
		}
		worked, err := a.turn()
		if err == nil && !worked {
			err = a.idle()
		}
		if err != nil {
			return err
		}
	}
}

func (a *actor) open() (err error) {
	if err := a.host.open(a); err != nil {
		return err
	}
	if err := a.dialOutputs(); err != nil {
		return err
	}
	a.pipeline, err = stream.NewPipeline(a.plan.Fragments[a.fragment].Root, &a.host, a.emit)
	if err != nil {
		return err
	}
	a.pipeline.StartClock(int64(a.host.job.Clock))
	a.tableTime, err = openTableTime(a)
	if err != nil {
		return err
	}
	return a.intake.open(a)
}

func (a *actor) close() {
	a.intake.close()
	a.host.overflow.close()
	a.host.release()
	a.memory.account(&a.countedBytes, 0)
}

// turn does a little of each kind of work that is ready, and reports whether there was any.
func (a *actor) turn() (worked bool, err error) {
	a.links = append(a.links, a.arrivals.Drain()...)
	worked, err = a.receive()
	if err != nil {
		return false, err
	}
	if a.step == nil {
		step, ok := a.steps.Poll()
		if !ok {
			read, err := a.intake.read()
			return worked || read, err
		}
		a.step, worked = step, true
		if err := a.pushChanges(step); err != nil {
			return false, err
		}
	}
	if !a.aligned() {
		return worked, nil
	}
	return true, a.endCheckpoint()
}

// receive takes a frame from each link that has one and has not reached the barrier.
func (a *actor) receive() (worked bool, err error) {
	for _, link := range a.links {
		if link.atBarrier {
			continue
		}
		received, ok := link.conn.Inbox.Poll()
		if !ok {
			continue
		}
		worked, link.atBarrier = true, received.Chunk == nil
		link.watermarks = link.watermarks.Greatest(received.Watermarks)
		if chunk := (*types.Chunk)(received.Chunk); chunk != nil {
			if err := a.push(link.node, chunk); err != nil {
				return false, err
			}
			link.conn.Send(credit{})
		}
	}
	return worked, nil
}

func (a *actor) push(leaf int, chunk *types.Chunk) error {
	if chunk.Rows == 0 {
		return nil
	}
	a.meter.countIn(leaf, chunk.Rows)
	return a.pipeline.Push(leaf, chunk)
}

// aligned reports whether every upstream actor has sent its barrier.
func (a *actor) aligned() bool {
	expected := 0
	for _, leaf := range a.leaves {
		if leaf.Exchange != nil {
			expected += len(a.addresses[leaf.Exchange.Fragment])
		}
	}
	return len(a.links) == expected && !slices.ContainsFunc(a.links, func(link *input) bool { return !link.atBarrier })
}

func (a *actor) endCheckpoint() error {
	if err := a.advance(); err != nil {
		return err
	}
	a.pipeline.AdvanceClock(int64(a.step.Epoch))
	if err := a.pipeline.Flush(); err != nil {
		return err
	}
	a.host.share.wakeAt = state.Epoch(a.pipeline.WakeAt())
	for _, out := range a.outputs {
		out.sendBarrier(a.pipeline.Watermarks())
	}
	if a.plan.Fragments[a.fragment].Root.Materialize != nil {
		a.host.share.watermarks = a.pipeline.Watermarks()
	}
	a.intake.checkpoint(a.host.share)
	finished, err := a.host.endCheckpoint(a.step)
	if err != nil {
		return err
	}
	a.shares.Put(finished)
	a.step = nil
	for _, link := range a.links {
		link.atBarrier = false
	}
	if allowed := a.memory.account(&a.countedBytes, a.pipeline.MemoryBytes()); allowed < a.countedBytes {
		a.env.Probe("compute.evict")
		a.pipeline.Evict(allowed)
		a.memory.account(&a.countedBytes, a.pipeline.MemoryBytes())
	}
	a.meter.setMemory(a.countedBytes)
	return a.host.overflow.settle()
}

// emit takes the output of the fragment's root.
func (a *actor) emit(chunk *types.Chunk) error {
	a.meter.countOut(chunk.Rows)
	if root := a.plan.Fragments[a.fragment].Root; root.Materialize != nil || root.Sink != nil && a.relation.Delivery != nil {
		a.host.share.changes = append(a.host.share.changes, chunk)
	}
	for _, out := range a.outputs {
		if err := out.dispatch(a, chunk); err != nil {
			return err
		}
	}
	return nil
}

// idle waits for work without holding any state back from collection.
func (a *actor) idle() error {
	a.host.release()
	work := []env.Waitable{&a.arrivals}
	if a.step == nil {
		work = append(work, &a.steps)
		if a.intake.hasRoom() {
			work = append(work, &a.splits)
		}
	}
	ends := []*env.Cancel{a.stop}
	for _, link := range a.links {
		if !link.atBarrier {
			work = append(work, &link.conn.Inbox)
		}
		ends = append(ends, link.conn.Closed)
	}
	for _, out := range a.outputs {
		for _, link := range out.links {
			ends = append(ends, link.conn.Closed)
		}
	}
	all := work
	for _, end := range ends {
		all = append(all, end)
	}
	timeout := env.Forever
	if a.intake.heldBack {
		timeout = throttlePoll
	}
	a.meter.begin(idle, a.env.Monotonic())
	defer func() { a.meter.begin(busy, a.env.Monotonic()) }()
	if woken := env.WaitAny(a.env, timeout, all...); woken >= len(work) {
		return fmt.Errorf("exchange: %w", ends[woken-len(work)].Err())
	}
	return nil
}
