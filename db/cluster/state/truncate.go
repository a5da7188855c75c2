package state

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/storage"
)

// A table that only its indexes read is truncated without a step: they all get empty trees, and their runs start
// again. Nothing goes to a change log. The old trees stay for as long as a snapshot may read them.

// FormerRows is what a relation held before it was truncated.
type FormerRows struct {
	// Until is the epoch of the truncation. Reads at earlier ones use Tree.
	Until Epoch         `cbor:"Until"`
	Tree  *storage.Tree `cbor:"Tree"`
}

// DropFormer lets go of a job's FormerRows.
type DropFormer struct {
	Job   catalog.ID `cbor:"Job"`
	Until Epoch      `cbor:"Until"`
}

// RowsAt returns the tree in which a job's rows are read at an epoch.
func (j *Job) RowsAt(epoch Epoch) *storage.Tree {
	for _, former := range j.Former {
		if epoch < former.Until {
			return former.Tree
		}
	}
	return j.Tree(RelationTable)
}

// OnlyIndexesRead reports whether no job needs to hear of each row that a table loses. It returns the table and
// its indexes.
func (s *State) OnlyIndexesRead(table catalog.ID) (jobs []*Job, only bool) {
	jobs = append(s.Dependants(table), s.Job(table))
	return jobs, !slices.ContainsFunc(jobs, func(job *Job) bool {
		isPlainIndex := s.Catalog.Relation(job.ID).Kind == catalog.Index && len(s.Dependants(job.ID)) == 0
		return job.ID != table && !isPlainIndex || job.History != nil || job.Backfill != nil || job.Errors != 0 || job.Outdated
	})
}

// CanTruncate reports whether only indexes read a table, and it and they have nothing left to apply.
func (s *State) CanTruncate(table catalog.ID) bool {
	jobs, only := s.OnlyIndexesRead(table)
	return only && !slices.ContainsFunc(jobs, func(job *Job) bool {
		_, due := s.NextDue(job, job.Epoch)
		return due
	})
}

func (transaction *Transaction) checkTruncations(s *State) {
	for _, write := range transaction.Writes {
		invariant.Check(!write.Truncates || s.CanTruncate(write.Table), "state: a truncation leaves a job behind")
	}
}

func (e editor) truncate(table catalog.ID) {
	epoch := e.state.Open
	e.edit(table).LastWrite = epoch
	for _, truncated := range append(e.state.Dependants(table), e.state.Job(table)) {
		old := truncated.Tree(RelationTable)
		if old.Empty() {
			continue
		}
		job := e.edit(truncated.ID)
		job.TruncatedAt = epoch
		job.Former = append(slices.Clip(job.Former), FormerRows{Until: epoch, Tree: old})
		job.Tables = slices.Clone(job.Tables)
		// With the serial kept, a compaction that is under way cannot mistake later runs for its inputs.
		e.setTree(job, RelationTable, &storage.Tree{Compacted: epoch, Serial: old.Serial})
	}
}

func (e editor) dropFormer(op *DropFormer) {
	job := e.edit(op.Job)
	job.Former = slices.DeleteFunc(slices.Clone(job.Former), func(former FormerRows) bool { return former.Until == op.Until })
}
