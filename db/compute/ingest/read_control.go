package ingest

import (
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// A readControl decides when an actor's feeds may read, and asks meta for the steps that commit
// what they have read.
type readControl struct {
	run   *Run
	actor Actor
	// backfilling says that meta has yet to hear that this actor has finished its part of the backfill.
	backfilling bool
	// wasBehind says that the actor's last checkpoint left the backfill unfinished.
	wasBehind bool
	// heldBack says that a feed has rows which a rate limit or the backfill order keeps it from reading.
	heldBack bool
	// blocked says that a source has more to read once a step has been taken.
	blocked bool
	// The next three say what meta has been told since the last checkpoint.
	asked         bool
	askedUrgently bool
	askedDrained  bool
}

// allowRows returns how many rows a feed may read now under a rate limit, which may be nil.
func (c *readControl) allowRows(t *throttle, limit *int) int {
	rows := t.allow(limit, c.run.Env.Monotonic(), c.run.ChunkRows)
	if rows == 0 {
		c.heldBack = true
	}
	return rows
}

// mayRead reports whether a Scan or Source leaf need not wait for any other leaf of the backfill.
func (c *readControl) mayRead(leaf *plan.Node) bool {
	if c.waitsForBackfillOrder(leaf) || c.waitsForLookupSides(leaf) {
		c.heldBack = true
		return false
	}
	return true
}

// waitsForBackfillOrder reports whether the job's backfill_order puts an input before the leaf's
// that has not been read and committed in full.
func (c *readControl) waitsForBackfillOrder(leaf *plan.Node) (waits bool) {
	input, _ := leaf.Reads()
	backfill := c.actor.Job().Backfill
	for _, edge := range optionsOf(c.actor, c.run.ID.Job).BackfillOrder {
		if edge.Then != input {
			continue
		}
		c.run.From.Plan.Walk(func(node *plan.Node) {
			first, _ := node.Reads()
			waits = waits || edge.First == first && backfill.Reads(node.ID)
		})
	}
	return waits
}

// waitsForLookupSides reports whether the snapshot that a temporal join looks rows up in has not
// been committed in full. A row that came sooner would find no match, and never be joined again.
func (c *readControl) waitsForLookupSides(leaf *plan.Node) (waits bool) {
	backfill := c.actor.Job().Backfill
	if backfill == nil || len(backfill.Remaining) == 0 || isLookupSide(leaf) {
		return false
	}
	c.run.From.Plan.Walk(func(node *plan.Node) {
		waits = waits || isLookupSide(node) && backfill.Reads(node.ID)
	})
	return waits
}

func isLookupSide(node *plan.Node) bool { return node.Scan != nil && node.Scan.First }

// askForStep asks meta to end the checkpoint: at once if urgent, or else within the barrier
// interval. It sends each sort of request at most once a checkpoint.
func (c *readControl) askForStep(urgent bool) {
	if c.askedUrgently || c.asked && !urgent {
		return
	}
	c.asked = true
	c.askedUrgently = urgent
	progress := &protocol.Progress{Run: c.run.ID, Checkpoint: c.actor.Checkpoint(), Urgent: urgent, WasBehind: c.wasBehind}
	c.run.Send(protocol.ToMeta{Progress: progress})
}

// askForStepWhenDrained tells meta that there is nothing more to read for now. Meta then ends the checkpoint
// at once, unless commits cost money and the last was recent.
func (c *readControl) askForStepWhenDrained() {
	if c.backfilling {
		c.askForStep(true)
	} else if !c.askedUrgently && !c.askedDrained {
		c.asked = true
		c.askedDrained = true
		c.run.Send(protocol.ToMeta{Progress: &protocol.Progress{Run: c.run.ID, Checkpoint: c.actor.Checkpoint(), Drained: true}})
	}
}

func (c *readControl) endCheckpoint(behind bool) {
	c.backfilling = c.backfilling && behind
	c.asked = false
	c.askedUrgently = false
	c.askedDrained = false
}
