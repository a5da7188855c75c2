package compute

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/storage"
)

// earlyRuns is what an actor has uploaded of one table ahead of the checkpoint. The zero value is nothing.
type earlyRuns struct {
	tree *storage.Tree
	// both, unless nil, is tree on top of below.
	both, below *storage.Tree
}

// over returns a committed tree with the early runs on top.
func (e *earlyRuns) over(committed *storage.Tree) *storage.Tree {
	switch {
	case e.tree.Empty():
		return committed
	case committed.Empty():
		return e.tree
	case e.both == nil || e.below != committed:
		e.both = &storage.Tree{Stack: slices.Concat(e.tree.Stack, committed.Stack)}
		e.below = committed
	}
	return e.both
}

func (e *earlyRuns) add(ssts []storage.SST) { *e = earlyRuns{tree: e.tree.Add(ssts)} }

// compact keeps the runs few. No compactor can, before they have committed.
func (e *earlyRuns) compact(r *run, newObject func() string) error {
	for {
		merge := e.tree.PlanCompaction(0)
		if merge == nil {
			return nil
		}
		r.env.Probe("compute.early_runs_merged")
		merge.Bottom = false // the committed runs lie below
		merged, err := r.node.store.Compact(merge, newObject, r.stop.Err)
		if err != nil {
			return err
		}
		tree, _ := e.tree.Apply(merged)
		*e = earlyRuns{tree: tree}
	}
}

// appendTo adds a flush for each run, oldest first.
func (e *earlyRuns) appendTo(flushes []state.TableFlush, table state.TableID) []state.TableFlush {
	if e.tree.Empty() {
		return flushes
	}
	for _, run := range slices.Backward(e.tree.Stack) {
		flushes = append(flushes, state.TableFlush{Table: table, SSTs: run.SSTs})
	}
	return flushes
}
