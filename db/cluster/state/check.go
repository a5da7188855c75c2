package state

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/invariant"
)

// Check asserts what the leader must have made sure of before it proposes the op on a state.
// It is for new ops only. The log's entries are applied as they are, since an assertion that failed
// on one of them would make the store impossible to open.
func (op Op) Check(s *State) {
	switch {
	case op.Lead != nil:
		invariant.Check(op.Lead.Term > s.Leader.Term, "state: a term does not follow the last")
	case op.Alter != nil:
		invariant.Check(op.Alter.Change.Base == s.Catalog.Version, "state: a catalog change was planned on another catalog")
		op.Alter.checkRewrites(s)
	case op.Transaction != nil:
		checkOpen(op.Transaction.Epoch, s.Epoch, s.Open)
		op.Transaction.checkTruncations(s)
	case op.Cut != nil:
		checkOpen(op.Cut.Epoch, s.Epoch, s.Open)
	case op.Commit != nil:
		op.Commit.check(s)
	case op.Replace != nil:
		op.Replace.check(s)
	case op.Reread != nil:
		invariant.Check(!s.mustJob(op.Reread.Job).HoldsWatermarks(), "state: a job that cannot begin again does")
	case op.Net != nil:
		op.Net.check(s)
	case op.MarkSequence != nil:
		r := s.Catalog.Relation(op.MarkSequence.Sequence)
		invariant.Check(r != nil && r.Counter != nil, "state: a mark names no sequence")
	case op.Forget != nil:
		history := s.mustJob(op.Forget.Job).History
		invariant.Check(history != nil && op.Forget.Floor > history.Floor, "state: a history's floor does not rise")
	}
}

// checkOpen asserts that writes may join an epoch, and that it may be cut.
func checkOpen(epoch, lastCut, open Epoch) {
	invariant.Check(epoch > lastCut, "state: an epoch does not follow the last one cut")
	invariant.Check(open == 0 || epoch == open, "state: two epochs are open at once")
}

func (commit *Commit) check(s *State) {
	job := s.mustJob(commit.Job)
	invariant.Check(commit.Epoch <= s.Epoch, "state: a job commits an epoch that has not been cut")
	invariant.Check(commit.Epoch >= job.Epoch, "state: a job commits an epoch before its last")
	if job.Backfill != nil {
		invariant.Check(commit.Epoch == job.Start, "state: a backfill commits another epoch than its snapshot's")
		return
	}
	invariant.Check(commit.Backfill == nil, "state: a finished backfill begins again")
	first, last, due := s.NextStep(job, job.Epoch)
	invariant.Check(!due || commit.Epoch <= last, "state: a job commits past an epoch in which it has work")
	invariant.Check(!due || commit.Epoch < first || commit.Epoch == last, "state: a job commits an epoch among netted ones")
}

func (op *Replace) check(s *State) {
	invariant.Check(op.Epoch <= s.Epoch, "state: a view is replaced in an epoch that has not been cut")
	view, successor := s.mustJob(op.View), s.mustJob(op.Successor)
	invariant.Check(view.Epoch < op.Epoch, "state: a view has gone past the switch")
	if op.IsRebuild() {
		invariant.Check(successor.Epoch == op.Epoch, "state: a rebuild's successor is not at the epoch of the switch")
	} else {
		invariant.Check(successor.Epoch < op.Epoch, "state: a successor has gone past the switch")
	}
}

// mustJob returns the job that an op names.
func (s *State) mustJob(id catalog.ID) *Job {
	job := s.Job(id)
	invariant.Check(job != nil, "state: an op names a job that does not exist")
	return job
}
