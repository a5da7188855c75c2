package state

import (
	"slices"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/storage"
)

// Rewrite is all the rows of a table, in the place of those that it had. Nothing goes to its change log: the
// jobs that read it use only columns whose values stay, and none of them needs it as it was before Epoch.
type Rewrite struct {
	// Epoch is that at which the old rows were read. The table has had no write since.
	Epoch Epoch         `cbor:"Epoch"`
	SSTs  []storage.SST `cbor:"SSTs,omitempty"`
}

func (e editor) rewrite(spec JobSpec) {
	job := e.edit(spec.ID)
	// By this a snapshot tells that its catalog does not describe the job's rows.
	job.FirstFragment = e.state.NextFragment
	e.state.NextFragment += len(spec.Plan.Fragments)

	empty := &storage.Tree{Compacted: spec.Rewrite.Epoch}
	if old := job.Tree(RelationTable); old != nil {
		empty.Serial = old.Serial // a compaction that is under way cannot then mistake new runs for its inputs
	}
	job.Former = nil // their rows have the old shape
	job.Tables = slices.Clone(job.Tables)
	e.setTree(job, RelationTable, empty.Add(spec.Rewrite.SSTs))
}

func (alter *Alter) checkRewrites(s *State) {
	for _, spec := range alter.Jobs {
		if job := s.Job(spec.ID); spec.Rewrite != nil && job != nil {
			invariant.Check(len(job.Writes) == 0 && job.LastWrite <= spec.Rewrite.Epoch, "state: a rewrite leaves out a write")
		}
	}
}
