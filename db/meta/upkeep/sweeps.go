package upkeep

import (
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// An operator's timed table says, with NeededFrom, that its entries before some event time are of no
// more use. Only a sweep, which is a merge of the whole tree, is sure to drop them all.

// sweeps has the last sweep of each timed table of one run. A table that was empty when the run
// started has no entry until its first.
type sweeps map[state.TableID]sweep

type sweep struct {
	// neededFrom is what the table's NeededFrom was.
	neededFrom int64
	// forWrites says that writes called for the sweep, and not a quiet period.
	forWrites bool
}

// RunStarted begins a new record of a job's sweeps.
func (c *Compaction) RunStarted(job *state.Job) {
	swept := sweeps{}
	for _, table := range job.Tables {
		if !table.Tree.Empty() {
			swept[table.ID] = sweep{neededFrom: types.NoWatermark}
		}
	}
	c.sweeps[job.ID] = swept
}

// plan returns a sweep of a timed table, or nil if none is due.
func (s sweeps) plan(job *state.Job, table state.Table, horizon state.Epoch) (merge *storage.Compaction, forWrites bool) {
	last, known := s[table.ID]
	if known && last.neededFrom >= *table.NeededFrom {
		return nil, true
	}
	merge = table.Tree.PlanSweep(horizon)
	if merge != nil || job.Backfill != nil {
		return merge, true
	}
	merge = table.Tree.PlanQuietSweep(horizon, !known || last.forWrites)
	return merge, merge == nil
}
