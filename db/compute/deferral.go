package compute

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/compute/ingest"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// A snapshot's rows are deferred once the operators hold deferredStateFactor times Options.CheckpointBytes, or
	// deferredStateBytes. From about there on, writing the state again at each checkpoint costs more than writing
	// the rows once. More memory does not change that, since checkpoints also come by the clock.
	deferredStateFactor = 2
	deferredStateBytes  = 8 << 20
	// A source's rows are deferred once state has been evicted, and a block is read for every rowsPerRead rows.
	rowsPerRead = 8
	// A checkpoint takes in whole vnodes, up to resumedFactor times Options.CheckpointBytes by weight. It ends
	// within a vnode only at longVNodeFactor times that.
	resumedFactor   = 2
	longVNodeFactor = 3
)

// A deferral keeps an actor's state from being read and written over and over, as a Grace hash join does.
//
// Rows reach an exchange in no useful order, so a long input comes back to each key many times. If the
// state is large, the deferral holds the rows back instead, and then gives them to the operators one vnode at
// a time. All of a fragment's state is keyed by that vnode, so each key is loaded and written once.
// Where a few keys have most of the rows, those are also nearly sorted, so the same holds for each page.
//
// The rows of a large step wait in memory or in a scratch file, until its barrier. Those of a backfill
// are stored with each checkpoint, until the actors upstream have sent all that they have. They are then
// resumed between steps, like a feed's, and the backfill ends only after that.
//
// Each checkpoint must still leave at most one row for a unique key. That holds for any subset of insertions,
// but an update's two halves may be in different vnodes. So if its input retracts, a fragment defers a backfill's
// rows from the very first, and resumes whole vnodes: its operators then see only rows that will stay.
// It stores none if they come from a source, whose updates have no end.
//
// No row may be stored once a watermark has come, as one actor's expires the state of all. Meta keeps
// back those of snapshots until the backfill's closing step. A job whose source has one stores no rows.
type deferral struct {
	actor  *actor
	leaves []*deferredLeaf
	// hasSource says that the job reads one, whose rows may well come in a useful order.
	hasSource bool
	// mayStore says that rows may outlast a checkpoint of the backfill, and retracts that some may be retractions.
	mayStore, retracts bool
	// The rows of the vnodes from next up to but excluding end are held back.
	next, end int
	// stored is where those go at a barrier, if lasting is set.
	stored  deferredRows
	lasting bool
	// evicted says that the actor has run short of memory.
	evicted bool

	// pushedRows counts those that have not been held back in this checkpoint, and resumedBytes weighs the others.
	pushedRows, resumedBytes int64
	vnodes                   []types.VNode
}

// A deferredLeaf is an Exchange, with the rows that have been held back from it in this checkpoint.
type deferredLeaf struct {
	node  *plan.Node
	rows  *spill.Partitions
	sorts bool
	// progress counts the rows stored in this checkpoint as its Total, and the stored ones resumed as Done.
	progress state.LeafProgress
}

func openDeferral(a *actor) (*deferral, error) {
	d := &deferral{actor: a}
	a.run.from.Plan.Walk(func(node *plan.Node) { d.hasSource = d.hasSource || node.Source != nil })
	// Sorted rows overtake the others. A source's must keep their order, and none may overtake those of a lookup side.
	maySort := !d.hasSource && !hasTemporalJoin(a.root)
	for _, node := range a.leaves {
		if node.Exchange == nil {
			continue
		}
		leaf := &deferredLeaf{node: node, rows: spill.NewPartitions(node.Exchange.Keys, a.host.ChunkRows(), &a.host.overflow)}
		if order := stateOrder(a.root, node); order != nil && maySort {
			leaf.rows.SortBy(order)
			leaf.sorts = true
		}
		d.leaves = append(d.leaves, leaf)
	}
	if len(d.leaves) == 0 {
		return d, nil
	}
	d.stored.table = a.host.table(state.DeferredTable(d.leaves[0].node.ID))
	from := a.run.from
	d.retracts = slices.ContainsFunc(d.leaves, func(leaf *deferredLeaf) bool { return retractsInBackfill(from.Plan, leaf.node) })
	d.mayStore = from.Backfill != nil && !from.Plan.HasSourceWatermark() && (!d.retracts || d.defersFromFirstRow())
	if from.Backfill == nil {
		return d, nil
	}
	first, end := d.ownVNodes()
	found, err := d.stored.hasAny(types.VNode(first), types.VNode(end-1))
	if found {
		invariant.Check(d.mayStore, "compute: deferred rows are stored that nothing will resume")
		a.run.env.Probe("compute.deferred_rows_recovered")
	}
	if found || d.mayStore && d.retracts {
		d.begin(true)
	}
	return d, err
}

// defersFromFirstRow is for a backfill's fragment whose input retracts. All its actors agree on it, in every run.
func (d *deferral) defersFromFirstRow() bool {
	from := d.actor.run.from
	hasOrder := func(leaf *deferredLeaf) bool { return leaf.sorts || len(leaf.node.Exchange.Keys) > 0 }
	// A backfill that an earlier release began has no such entry.
	isOwn := func(progress state.LeafProgress) bool { return progress.Node == d.leaves[0].node.ID }
	return !d.hasSource && slices.ContainsFunc(d.leaves, hasOrder) && (from.Blank || slices.ContainsFunc(from.Backfill.Progress, isOwn))
}

func (d *deferral) ownVNodes() (first, end int) {
	place := d.actor.place
	return types.FirstVNode(place.Index, place.Count), types.FirstVNode(place.Index+1, place.Count)
}

func (d *deferral) begin(lasting bool) {
	d.next, d.end = d.ownVNodes()
	d.lasting = lasting
}

func (d *deferral) hasRows() bool { return d.next < d.end }

// mayWait reports whether more rows of a backfill are to come, and those so far may wait for them.
func (d *deferral) mayWait() bool { return d.mayStore && d.actor.inputs.behind() }

// receive takes rows from an exchange, and pushes them or holds them back.
func (d *deferral) receive(leaf int, chunk *types.Chunk) error {
	if d.leaves == nil {
		return d.actor.push(leaf, chunk)
	}
	to := d.leaf(leaf)
	if !d.hasRows() {
		d.consider(to, chunk)
	}
	if !d.hasRows() {
		d.pushedRows += int64(chunk.Rows)
		return d.actor.push(leaf, chunk)
	}
	if first, _ := d.ownVNodes(); d.next > first {
		var resumed, waiting []int32
		for row, vnode := range d.vnodesOf(to, chunk) {
			if int(vnode) < d.next {
				resumed = append(resumed, int32(row))
			} else {
				waiting = append(waiting, int32(row))
			}
		}
		if err := d.actor.push(leaf, chunk.Take(resumed)); err != nil {
			return err
		}
		chunk = chunk.Take(waiting)
	}
	to.rows.Add(chunk, 0)
	// Dividing the rows, and storing them, each copy them.
	if rows, bytes := to.rows.InMemory(); !d.actor.host.overflow.Fits(leaf, 3*(rows+bytes)) {
		return to.rows.Spill()
	}
	return nil
}

func (d *deferral) leaf(id int) *deferredLeaf {
	return d.leaves[slices.IndexFunc(d.leaves, func(leaf *deferredLeaf) bool { return leaf.node.ID == id })]
}

func (d *deferral) vnodesOf(leaf *deferredLeaf, chunk *types.Chunk) []types.VNode {
	d.vnodes = types.VNodesOf(d.vnodes, chunk.Select(leaf.node.Exchange.Keys), chunk.Rows)
	return d.vnodes
}

// consider begins to hold rows back, if that would pay.
func (d *deferral) consider(leaf *deferredLeaf, chunk *types.Chunk) {
	a := d.actor
	tooLarge := a.host.overflow.flushedEarly
	lasting := !d.stored.used && !d.retracts && d.mayWait() && (tooLarge && !d.hasSource || d.revisitsState())
	// Rows that are keyed as their input is come in the order of their vnodes already.
	if (tooLarge || lasting) && (leaf.sorts || d.scattered(leaf, chunk)) {
		a.run.env.Probe("compute.rows_deferred")
		d.begin(lasting)
	}
}

// scattered reports whether a chunk's rows may be out of the order of their vnodes.
func (d *deferral) scattered(leaf *deferredLeaf, chunk *types.Chunk) bool {
	return len(leaf.node.Exchange.Keys) > 0 && (chunk.Rows == 1 || !slices.IsSorted(d.vnodesOf(leaf, chunk)))
}

// revisitsState reports whether the rest of a backfill is likely to read or write the same state many times.
func (d *deferral) revisitsState() bool {
	a := d.actor
	if d.hasSource {
		return d.evicted && rowsPerRead*a.host.building.readCost > max(d.pushedRows, int64(a.host.ChunkRows()))
	}
	return a.pipeline.MemoryBytes() > min(deferredStateFactor*int64(a.run.node.options.CheckpointBytes), deferredStateBytes)
}

// resume pushes some of a backfill's stored rows, if it is time to, and reports whether it did.
func (d *deferral) resume() (bool, error) {
	if !d.hasRows() || !d.lasting || d.mayWait() {
		return false, nil
	}
	a := d.actor
	limit := resumedFactor * int64(a.run.node.options.CheckpointBytes)
	if d.resumedBytes >= limit {
		return false, nil
	}
	for ended := false; !ended && (d.retracts || d.resumedBytes < longVNodeFactor*limit); {
		taken, more, err := d.stored.take(types.VNode(d.next), limit)
		if err != nil {
			return false, err
		}
		for _, rows := range taken {
			a.run.env.Probe("compute.deferred_rows_resumed")
			d.leaf(rows.leaf).progress.Done += int64(rows.chunk.Rows)
			if err := d.push(rows.leaf, rows.chunk); err != nil {
				return false, err
			}
		}
		ended = !more
		if ended {
			if err := d.endVNode(); err != nil {
				return false, err
			}
		}
	}
	a.intake.AskForStep(d.resumedBytes >= limit || !d.hasRows())
	return true, nil
}

func (d *deferral) push(leaf int, chunk *types.Chunk) error {
	d.resumedBytes += stream.Weight(int64(chunk.Rows), int64(chunk.SizeBytes()))
	return d.actor.push(leaf, chunk)
}

// endVNode pushes what this checkpoint has held back of the next vnode, and lets its later rows through.
func (d *deferral) endVNode() error {
	for _, leaf := range d.leaves {
		push := func(piece spill.Piece) error { return d.push(leaf.node.ID, piece.Chunk) }
		if err := leaf.rows.Take(types.VNode(d.next), push); err != nil {
			return err
		}
	}
	d.next++
	return d.actor.run.stop.Err()
}

// endRows follows the last row of a checkpoint. It pushes or stores those that have been held back.
func (d *deferral) endRows() error {
	if d.hasRows() && d.lasting && (d.stored.used || d.mayWait()) {
		return d.store()
	}
	for d.hasRows() {
		if err := d.endVNode(); err != nil {
			return err
		}
		if err := d.actor.pipeline.EndVNode(); err != nil {
			return err
		}
	}
	return nil
}

func (d *deferral) store() error {
	overflow := &d.actor.host.overflow
	table := d.stored.table
	for vnode := d.next; vnode < d.end; vnode++ {
		for _, leaf := range d.leaves {
			err := leaf.rows.Take(types.VNode(vnode), func(piece spill.Piece) error {
				leaf.progress.Total += int64(piece.Chunk.Rows)
				d.stored.add(types.VNode(vnode), leaf.node.ID, piece)
				if overflow.Fits(leaf.node.ID, 2*int64(table.batch.SizeBytes())) {
					return nil
				}
				return overflow.uploadTables(table)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// endCheckpoint adds to an actor's progress. It is behind while it, or any actor upstream, has rows of a backfill.
func (d *deferral) endCheckpoint(into *ingest.Progress) {
	a := d.actor
	into.Behind = into.Behind || d.hasRows() || a.run.from.Backfill != nil && a.inputs.behind()
	d.pushedRows, d.resumedBytes = 0, 0
	for _, leaf := range d.leaves {
		leaf.rows.Reset()
		if leaf.progress != (state.LeafProgress{}) || d.hasRows() {
			leaf.progress.Node = leaf.node.ID
			into.Read = append(into.Read, leaf.progress)
			leaf.progress = state.LeafProgress{}
		}
	}
}
