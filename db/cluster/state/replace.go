package state

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/storage"
)

// Replace gives a view its successor's query and state at an epoch in which nothing else happens
// to either. Both have committed all that came before it, and nothing later.
// In a rebuild the successor has instead backfilled at that epoch, and stands in for the view's step.
type Replace struct {
	catalog.Replacement
	Epoch Epoch `cbor:"Epoch"`
	// Log is the view's change in that epoch.
	Log []storage.Blob `cbor:"Log,omitempty"`
	// History is the same change, if the view has subscribers.
	History []storage.SST `cbor:"History,omitempty"`
}

func (e editor) replace(op *Replace) {
	old := e.state.Job(op.View)
	job := *e.state.Job(op.Successor)
	watermarks := job.WatermarksAt(op.Epoch)
	job.ID = old.ID
	job.Log = old.Log
	job.Netted = old.Netted
	job.Start = op.Epoch
	job.Watermarks = nil // no reader of the view uses them, and their history is the successor's
	// Keys made from checkpoint numbers, in the successor's tables and under the view's id, stay unique.
	job.Checkpoint = max(job.Checkpoint, old.Checkpoint)
	job.History = old.History
	job.Failing = old.Failing
	job.Tables = slices.Clone(job.Tables)
	e.setTree(&job, HistoryTable, old.Tree(HistoryTable))
	*e.edit(old.ID) = job
	e.inputsChanged()
	progress := e.state.ProgressOf(op.Successor)
	e.alter(&Alter{Change: &catalog.Change{
		Relations: []*catalog.Relation{e.state.Catalog.Replaced(op.Replacement)},
		Drop:      []catalog.ID{op.Successor, op.Difference},
	}})
	if progress != nil {
		e.takeOverProgress(old.ID, *progress)
		e.edit(old.ID).LastWrite = max(job.LastWrite, op.Epoch)
	}
	commit := &Commit{
		Job: old.ID, Epoch: op.Epoch, Log: op.Log, Watermarks: watermarks, Sources: job.Sources,
		Tables: []TableFlush{{Table: HistoryTable, SSTs: op.History}},
	}
	if job.WakeAt != 0 {
		commit.WakeAt = max(job.WakeAt, op.Epoch+1)
	}
	e.commit(commit)
	e.edit(old.ID).Clock = job.Clock // its operators took no step
	e.trimLogs(old.Inputs)
	if op.IsRebuild() {
		e.postponeBackfills()
	}
}

// takeOverProgress gives a mirror its successor's progress, and fences whoever worked for either.
func (e editor) takeOverProgress(mirror catalog.ID, progress ConnectorProgress) {
	i, _ := e.state.searchTransfers(mirror)
	progress.ID = mirror
	progress.Version = max(progress.Version, e.state.Transfers[i].Version) + 1
	e.state.Transfers[i] = &progress
}

// postponeBackfills moves each backfill whose snapshot a rebuild has taken away to the first epoch that
// its inputs have. It begins again there, since what it has read is of the older snapshot.
func (e editor) postponeBackfills() {
	for _, job := range e.state.InputsFirst() {
		start := job.Start
		for _, input := range job.Inputs {
			start = max(start, e.state.Job(input).Start)
		}
		if job.Backfill != nil && start > job.Start {
			// A run ends when its job has another Plan, so this is a copy.
			e.restart(JobSpec{ID: job.ID, Plan: new(*job.Plan)}, e.state.FirstReadable(job, start))
		}
	}
}

// CountsOnWatermark reports whether a job reads an input's watermark, and frees state by one or passes one on.
func (s *State) CountsOnWatermark(job *Job, input catalog.ID) bool {
	reads := false
	uses := len(s.Catalog.Relation(job.ID).Watermarked) > 0
	job.Plan.Walk(func(node *plan.Node) {
		reads = reads || node.Scan != nil && node.Scan.Relation == input && len(node.Watermarks) > 0
		uses = uses || len(node.Expiries) > 0
	})
	return reads && uses
}

// Unfinished reports whether a job is still being created: it backfills, or is part of a replacement.
func (s *State) Unfinished(job *Job) bool {
	return job.Backfill != nil || s.Catalog.Relation(job.ID).Replacement != nil
}
