package state

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Apply returns the state after some ops, which the leader has checked against it. See Op.Check.
func (s *State) Apply(ops ...Op) *State {
	next := *s
	next.Jobs = slices.Clone(s.Jobs)
	for _, op := range ops {
		next.apply(op)
	}
	return &next
}

// AsEntry returns the same state, marked as the result of a log entry.
func (s *State) AsEntry(index uint64) *State {
	next := *s
	next.Index = index
	return &next
}

// apply and the methods that it calls change s and its Jobs slice, which nobody else sees yet.
// The jobs themselves are shared with older states, so they change one only through edit.
func (s *State) apply(op Op) {
	switch {
	case op.Lead != nil:
		s.Leader = *op.Lead
	case op.Alter != nil:
		s.alter(op.Alter)
	case op.Transaction != nil:
		s.write(op.Transaction)
	case op.Cut != nil:
		s.cut(op.Cut)
	case op.Commit != nil:
		s.commit(op.Commit)
	case op.Fail != nil:
		s.edit(op.Fail.Job).Failure = op.Fail.Error
	case op.SetCrashes != nil:
		s.edit(op.SetCrashes.Job).Crashes = op.SetCrashes.Crashes
	case op.Replace != nil:
		s.replace(op.Replace)
	case op.Forget != nil:
		s.forget(op.Forget)
	case op.Advance != nil:
		s.advance(op.Advance)
	case op.Compact != nil:
		s.compact(op.Compact)
	case op.TakeRowIDs != 0:
		s.NextRowID += op.TakeRowIDs
	default:
		invariant.Failf("state: an op has no field set")
	}
}

// edit replaces a job by a copy, and returns that.
func (s *State) edit(id catalog.ID) *Job {
	i, ok := s.search(id)
	invariant.Check(ok, "state: an op names a job that does not exist")
	job := *s.Jobs[i]
	s.Jobs[i] = &job
	return &job
}

func (s *State) alter(alter *Alter) {
	before := s.Catalog
	s.Catalog = s.Catalog.Apply(alter.Change)
	s.alterTransfers(before, alter.Change)
	var orphanedInputs []catalog.ID
	s.Jobs = slices.DeleteFunc(s.Jobs, func(job *Job) bool {
		dropped := slices.Contains(alter.Change.Drop, job.ID)
		if dropped {
			orphanedInputs = append(orphanedInputs, job.Inputs...)
		}
		return dropped
	})
	s.trimLogs(orphanedInputs)
	for _, spec := range alter.Jobs {
		s.putJob(spec)
	}
	s.alterHistories(alter.Change)
	s.liftQuarantines(alter.Change)
}

// putJob starts a job, or gives one a new plan.
func (s *State) putJob(spec JobSpec) {
	i, exists := s.search(spec.ID)
	switch replacement := s.Catalog.Relation(spec.ID).Replacement; {
	case exists && spec.Restart:
		old := s.Jobs[i]
		invariant.Check(old.Backfill != nil, "state: a finished job is restarted")
		s.Jobs[i] = s.newJob(spec, old.Start)
		s.Jobs[i].History = old.History
	case exists:
		s.edit(spec.ID).Plan = spec.Plan
	case replacement != nil && replacement.IsRebuild():
		s.Jobs = slices.Insert(s.Jobs, i, s.newJob(spec, Epoch(replacement.RebuildAt)))
	default:
		s.Jobs = slices.Insert(s.Jobs, i, s.newJob(spec, s.Epoch))
	}
	s.Jobs[i].Outdated = planversion.Compare(spec.Plan).Outdated()
}

// newJob returns a job that starts at an epoch. Any but a table begins by backfilling all its leaves.
func (s *State) newJob(spec JobSpec, start Epoch) *Job {
	job := &Job{ID: spec.ID, Plan: spec.Plan, FirstFragment: s.NextFragment, Start: start, Epoch: start, Clock: start}
	s.NextFragment += len(spec.Plan.Fragments)
	if r := s.Catalog.Relation(spec.ID); r.Kind == catalog.Table {
		job.Loading = r.Connector != nil
		return job
	}
	job.Backfill = &Backfill{}
	spec.Plan.Walk(func(node *plan.Node) {
		if node.Source != nil {
			job.Backfill.Remaining = append(job.Backfill.Remaining, ScanSpan{Node: node.ID})
		}
		if node.Scan == nil {
			return
		}
		whole := ScanSpan{Node: node.ID, Span: rowstore.VNodeSpan(0, types.VNodes-1)}
		job.Backfill.Remaining = append(job.Backfill.Remaining, whole)
		if !slices.Contains(job.Inputs, node.Scan.Relation) {
			job.Inputs = append(job.Inputs, node.Scan.Relation)
		}
	})
	return job
}

func (s *State) write(transaction *Transaction) {
	s.Open = transaction.Epoch
	for _, write := range transaction.Writes {
		job := s.edit(write.Table)
		job.Writes = append(job.Writes, Write{Epoch: s.Open, Rows: write.Rows})
		job.WriteBytes += write.Rows.Size
		job.LastWrite = s.Open
	}
}

func (s *State) cut(cut *Cut) {
	s.Epoch = cut.Epoch
	s.Open = 0
	for _, id := range cut.Ticks {
		job := s.edit(id)
		job.Ticks = append(job.Ticks, cut.Epoch)
	}
}

func (s *State) commit(commit *Commit) {
	job := s.edit(commit.Job)
	logKey := job.logKey(commit)
	job.Checkpoint++
	job.Epoch = commit.Epoch
	job.Clock = commit.Epoch
	job.WakeAt = commit.WakeAt
	job.Backfill = commit.Backfill
	job.Loading = commit.Loading
	job.Failure = nil
	job.Crashes = Crashes{}
	job.countErrors(commit)
	job.dropWorkThrough(commit.Epoch)

	job.Tables = slices.Clone(job.Tables)
	for _, flush := range commit.Tables {
		// The last subscriber may have gone while the step was under way.
		if flush.Table != HistoryTable || job.History != nil {
			s.setTree(job, flush.Table, s.Tree(job.ID, flush.Table).Add(flush.SSTs))
		}
	}
	job.commitTimes(commit)
	if len(commit.Log) > 0 {
		job.Log = job.Log.Append(logKey, commit.Log)
	}
	if len(commit.Log) > 0 || len(job.Watermarks) > 1 {
		s.trimLogs([]catalog.ID{job.ID})
	}
	s.trimLogs(job.Inputs)
}

// dropWorkThrough forgets the ticks and the writes that a commit has taken in.
func (j *Job) dropWorkThrough(epoch Epoch) {
	j.Ticks = ticksAfter(j.Ticks, epoch)
	// A copy, so that the old array does not keep the applied rows in memory.
	j.Writes = append([]Write(nil), j.WritesAfter(epoch)...)
	j.WriteBytes = 0
	for _, write := range j.Writes {
		j.WriteBytes += write.Rows.Size
	}
}

// trimLogs drops the changes of these jobs that all their dependants have committed.
func (s *State) trimLogs(ids []catalog.ID) {
	for _, id := range ids {
		job := s.Job(id)
		if job == nil {
			continue
		}
		consumed := s.delivered(job)
		for _, dependant := range s.Dependants(id) {
			consumed = min(consumed, dependant.Epoch)
		}
		s.trimWatermarks(job, consumed)
		if oldest, ok := job.Log.Next(0); ok && oldest <= consumed {
			s.edit(id).Log = job.Log.Trim(consumed)
		}
	}
}

func (s *State) compact(compact *Compact) {
	if compact.Packed != nil {
		job := s.edit(compact.Job)
		job.Log = job.Log.Apply(compact.Packed)
		return
	}
	tree, ok := s.Tree(compact.Job, compact.Table).Apply(compact.Compacted)
	if !ok {
		return // the tree no longer has the runs that were merged
	}
	var job *Job
	if compact.Table != RejectedTable {
		job = s.edit(compact.Job)
		job.Tables = slices.Clone(job.Tables)
	}
	s.setTree(job, compact.Table, tree)
}

// setTree replaces a table of a job whose Tables nobody else sees yet. RejectedTable needs no job.
func (s *State) setTree(job *Job, table TableID, tree *storage.Tree) {
	if table == RejectedTable {
		s.Rejected = tree
	} else if i, exists := job.search(table); exists {
		job.Tables[i].Tree = tree
	} else {
		job.Tables = slices.Insert(job.Tables, i, Table{ID: table, Tree: tree})
	}
}
