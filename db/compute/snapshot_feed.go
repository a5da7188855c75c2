package compute

import (
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// A snapshotFeed reads the actor's vnodes of an input as they were at the job's start. Its position
// is the spans of keys still unread, which any later division of the vnodes can share out again.
type snapshotFeed struct {
	actor     *actor
	leaf      *plan.Node
	remaining []rowstore.Span
	// rows counts those read since the checkpoint.
	rows int64
	// The scanner is reopened after each checkpoint, so that it never holds old objects for long.
	scanner *rowstore.Scanner
	hold    *replica.Hold
}

func newSnapshotFeed(a *actor, leaf *plan.Node) *snapshotFeed {
	f := &snapshotFeed{actor: a, leaf: leaf}
	own := rowstore.OwnedSpan(a.index, a.count)
	for _, unread := range a.backfill.Remaining {
		if span, ok := unread.Span.Intersect(own); ok && unread.Node == leaf.ID {
			f.remaining = append(f.remaining, span)
		}
	}
	return f
}

// read stops only between stored entries, where the position is exact.
func (f *snapshotFeed) read() (size int, err error) {
	a := f.actor
	if len(f.remaining) == 0 {
		return 0, nil
	}
	if !a.hasTurn(f.leaf.Scan.Relation) || a.awaitsDimensions(f.leaf) {
		a.intake.heldBack = true
		return 0, nil
	}
	limit := a.host.optionsOf(a.id.Job).BackfillRate
	allowed := a.intake.allow(&a.backfillThrottle, limit)
	if allowed == 0 {
		return 0, nil
	}
	if f.scanner == nil {
		if resumed := a.host.Checkpoint() > a.checkpoint+1; resumed && a.env.Fault("backfill.fail_midway") {
			return 0, errInjected
		}
		f.hold, err = a.hold()
		if err != nil {
			return 0, err
		}
		input := a.inputs[f.leaf.Scan.Relation]
		f.scanner = rowstore.NewFormat(input).Scan(rowstore.ScanOptions{
			Store: a.store, Tree: f.hold.Tree(input.ID, state.RelationTable), Epoch: a.snapshotAt,
			Columns: f.leaf.Scan.Columns, Spans: f.remaining,
		})
	}
	f.scanner.ChunkRows = allowed
	for exact := false; !exact; {
		chunk, err := f.scanner.Next()
		if chunk != nil {
			size += chunk.SizeBytes() + chunk.Rows
			f.rows += int64(chunk.Rows)
			a.backfillThrottle.spend(limit, chunk.Rows)
			err = a.push(f.leaf.ID, chunk)
		}
		if err != nil {
			return 0, err
		}
		f.remaining, exact = f.scanner.Remaining()
	}
	if len(f.remaining) == 0 {
		f.close()
	}
	return size, nil
}

func (f *snapshotFeed) checkpoint(into *share) {
	f.close()
	into.noteRead(f.leaf.ID, &f.rows)
	for _, span := range f.remaining {
		f.actor.env.Probe("compute.backfill_checkpoint")
		into.remaining = append(into.remaining, state.ScanSpan{Node: f.leaf.ID, Span: span})
	}
}

func (f *snapshotFeed) behind() bool { return len(f.remaining) > 0 }

func (f *snapshotFeed) close() {
	if f.scanner != nil {
		f.scanner.Close()
		f.hold.Release()
		f.scanner = nil
	}
}
