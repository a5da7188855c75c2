package compute

import (
	"fmt"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/compute/ingest"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/types"
)

// An idle actor with less than one part in idleStateShare of the node's state is not worth waking to evict.
const idleStateShare = 1024

// An actor runs one fragment for one range of vnodes. Other tasks only send it steps, links and
// splits, and read its meter.
type actor struct {
	run    *run
	place  ingest.Place
	root   *plan.Node
	leaves []*plan.Node
	steps  env.Mailbox[*protocol.Step]
	meter  meter

	intake   *ingest.Intake
	inputs   inputs
	deferral *deferral
	host     *host
	pipeline *stream.Pipeline
	outputs  []*output

	// step, unless nil, has had its changes pushed, and waits for its barrier on every link.
	step *protocol.Step
	// lastEpoch is that of the newest step taken.
	lastEpoch state.Epoch
	// mayEvict says that the operators have had no rows since their flush, and may have state to give up.
	mayEvict bool
	// pressure, unless nil, is set when another actor finds the node short of memory while this one is idle.
	pressure *env.Latch
}

func newActor(r *run, shared *ingest.Run, place ingest.Place) *actor {
	a := &actor{run: r, place: place, root: r.from.Plan.Fragments[place.Fragment].Root}
	a.meter.since = r.env.Monotonic()
	a.root.Walk(func(node *plan.Node) {
		if len(node.Inputs) == 0 {
			a.leaves = append(a.leaves, node)
		}
		if node.Exchange != nil {
			a.inputs.expected += len(r.addresses[node.Exchange.Fragment])
		}
	})
	a.host = newHost(r, place)
	a.intake = ingest.New(shared, place, a.leaves, intakeActor{a})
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
		worked, err := a.work()
		if err == nil && !worked {
			err = a.awaitWork()
		}
		if err != nil {
			return err
		}
	}
}

func (a *actor) open() (err error) {
	if err := a.host.open(); err != nil {
		return err
	}
	if from := a.run.from; from.Blank && from.Checkpoint > 0 && a.place.Fragment == 0 && a.place.Index == 0 {
		if err := a.host.forgetRejected(); err != nil {
			return err
		}
	}
	a.outputs, err = dialOutputs(a.run, a.place.Fragment, &a.meter)
	if err != nil {
		return err
	}
	a.pipeline, err = stream.NewPipeline(a.root, a.host, a.emit)
	if err != nil {
		return err
	}
	a.pipeline.StartClock(int64(a.host.job.Clock))
	a.deferral, err = openDeferral(a)
	if err != nil {
		return err
	}
	return a.intake.Open()
}

func (a *actor) close() {
	a.intake.Close()
	a.host.close()
}

// work does a little of each kind of work that is ready, and reports whether there was any.
func (a *actor) work() (worked bool, err error) {
	a.evictUnderPressure()
	worked, err = a.inputs.receive(a.deferral.receive)
	if err != nil {
		return false, err
	}
	if a.step == nil {
		step, ok := a.steps.Poll()
		if !ok {
			read, err := a.readBetweenSteps()
			return worked || read, err
		}
		worked = true
		if err := a.beginStep(step); err != nil {
			return false, err
		}
	}
	if !a.inputs.aligned() {
		return worked, nil
	}
	return true, a.endCheckpoint()
}

// readBetweenSteps pushes some of the rows that need no step, and reports whether there were any.
func (a *actor) readBetweenSteps() (bool, error) {
	resumed, err := a.deferral.resume()
	if err != nil {
		return false, err
	}
	read, err := a.intake.Read()
	return resumed || read, err
}

func (a *actor) beginStep(step *protocol.Step) error {
	// The steps of a backfill all have the snapshot's epoch.
	invariant.Check(step.Epoch >= a.lastEpoch, "compute: a step's epoch goes back")
	a.lastEpoch = step.Epoch
	a.step = step
	a.host.building.step = step
	return a.intake.PushStep(step)
}

func (a *actor) push(leaf int, chunk *types.Chunk) error {
	if chunk.Rows > 0 {
		a.mayEvict = false
		a.meter.countIn(leaf, chunk.Rows)
		if err := a.pipeline.Push(leaf, chunk); err != nil {
			return err
		}
	}
	return a.host.uploadFailuresIfLarge()
}

// emit takes the output of the fragment's root.
func (a *actor) emit(chunk *types.Chunk) error {
	a.meter.countOut(chunk.Rows)
	// A blackhole sink has no Delivery, and so nothing to log.
	delivers := a.root.Sink != nil && a.run.relation.Delivery != nil
	building := a.host.building
	if a.root.Materialize != nil || delivers {
		building.changes = append(building.changes, chunk)
		building.changeBytes += int64(chunk.SizeBytes())
	}
	// Uploading the changes copies them.
	if delivers && !a.host.overflow.Fits(sinkChanges, 3*building.changeBytes) {
		a.run.env.Probe("compute.sink_logged_early")
		if err := a.host.overflow.uploadChanges(true); err != nil {
			return err
		}
	}
	for _, out := range a.outputs {
		if err := out.dispatch(chunk); err != nil {
			return err
		}
	}
	return nil
}

// endCheckpoint finishes the step at hand, all of whose rows are in.
func (a *actor) endCheckpoint() error {
	if err := a.deferral.endRows(); err != nil {
		return err
	}
	if err := a.advanceTime(); err != nil {
		return err
	}
	if err := a.pipeline.Flush(); err != nil {
		return err
	}
	building := a.host.building
	building.progress = a.intake.EndCheckpoint()
	a.deferral.endCheckpoint(&building.progress)
	a.intake.NoteBehind(building.progress.Behind)
	for _, out := range a.outputs {
		out.sendBarrier(a.pipeline.Watermarks(), building.progress.Behind)
	}

	building.wakeAt = state.Epoch(a.pipeline.WakeAt())
	if a.root.Materialize != nil {
		building.watermarks = a.pipeline.Watermarks()
	}
	if err := a.host.endCheckpoint(); err != nil {
		return err
	}
	a.run.finished.Put(building)

	a.step = nil
	a.inputs.resume()
	if err := a.host.overflow.endCheckpoint(); err != nil {
		return err
	}
	a.mayEvict = true
	a.pressure = nil
	a.evict(a.host.state.excess(a.pipeline.MemoryBytes()))
	return nil
}

// advanceTime gives the operators the watermarks and the clock that hold from this barrier on.
func (a *actor) advanceTime() error {
	for _, leaf := range a.leaves {
		if leaf.Exchange != nil && len(leaf.Watermarks) > 0 {
			a.pipeline.Advance(leaf.ID, a.inputs.watermarks(leaf.ID))
		}
	}
	if err := a.intake.Advance(a.step); err != nil {
		return err
	}
	a.pipeline.AdvanceClock(int64(a.step.Epoch))
	return nil
}

// evict drops some bytes of the operators' state, if it can, and counts the rest.
func (a *actor) evict(bytes int64) {
	account := &a.host.state
	if bytes > 0 {
		a.run.env.Probe("compute.evict")
		a.deferral.evicted = true
		a.pipeline.Evict(account.bytes - bytes)
		account.set(a.pipeline.MemoryBytes())
	}
	a.meter.setMemory(account.bytes)
}

// evictUnderPressure halves the state of an idle actor, if another has run short.
func (a *actor) evictUnderPressure() {
	if a.pressure == nil {
		return
	}
	_, pressed := a.pressure.Get()
	a.pressure = nil
	if pressed && a.mayEvict {
		a.run.env.Probe("compute.evict_idle")
		before := a.host.state.bytes
		a.evict(before / 2)
		uncommitted := a.host.Committed()+1 < a.host.Checkpoint()
		a.mayEvict = a.host.state.bytes < before || uncommitted
	}
}

// awaitWork waits without keeping any state from being collected. It fails if the run has ended
// or a link has closed.
func (a *actor) awaitWork() error {
	a.host.release()
	awaited := []env.Waitable{&a.inputs.arrivals}
	if a.step == nil {
		awaited = append(awaited, &a.steps)
		if news := a.intake.News(); news != nil {
			awaited = append(awaited, news)
		}
	}
	if budget := &a.run.node.memory; a.mayEvict && a.host.state.bytes > budget.limit()/idleStateShare {
		a.pressure = budget.nextPressure()
		awaited = append(awaited, a.pressure)
	}
	ends := []*env.Cancel{a.run.stop}
	for _, link := range a.inputs.links {
		if !link.atBarrier {
			awaited = append(awaited, &link.conn.Inbox)
		}
		ends = append(ends, link.conn.Closed)
	}
	for _, out := range a.outputs {
		for _, link := range out.links {
			ends = append(ends, link.conn.Closed)
		}
	}
	firstEnd := len(awaited)
	for _, end := range ends {
		awaited = append(awaited, end)
	}

	e := a.run.env
	a.meter.begin(idle, e.Monotonic())
	woken := env.WaitAny(e, a.intake.RetryAfter(), awaited...)
	a.meter.begin(busy, e.Monotonic())
	if woken >= firstEnd {
		return fmt.Errorf("exchange: %w", ends[woken-firstEnd].Err())
	}
	return nil
}
