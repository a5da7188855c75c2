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
	e := editCopyOf(s)
	for _, op := range ops {
		e.apply(op)
	}
	return e.finish()
}

// AsEntry returns the same state, marked as the result of a log entry.
func (s *State) AsEntry(index uint64) *State {
	next := *s
	next.Index = index
	return &next
}

// An editor changes a new state and its list of edited jobs, which nobody else sees yet. Nothing else changes a state.
// The jobs themselves are shared with older states, so it changes one only through edit.
type editor struct{ state *State }

func editCopyOf(s *State) editor {
	next := *s
	next.edited = slices.Clone(s.edited)
	return editor{&next}
}

// finish returns the new state, with all that is derived from it brought up to date.
func (e editor) finish() *State {
	e.state.Catalog = e.state.Catalog.WithLookups()
	if e.state.graph == nil {
		e.state.graph = graphOf(e.state)
	}
	return e.state
}

func (e editor) apply(op Op) {
	switch {
	case op.Lead != nil:
		e.state.Leader = *op.Lead
	case op.Alter != nil:
		e.alter(op.Alter)
	case op.Transaction != nil:
		e.write(op.Transaction)
	case op.Cut != nil:
		e.cut(op.Cut)
	case op.Commit != nil:
		e.commit(op.Commit)
	case op.Fail != nil:
		e.edit(op.Fail.Job).Failure = op.Fail.Error
	case op.SetCrashes != nil:
		e.edit(op.SetCrashes.Job).Crashes = op.SetCrashes.Crashes
	case op.Replace != nil:
		e.replace(op.Replace)
	case op.Reread != nil:
		e.reread(op.Reread)
	case op.Forget != nil:
		e.forget(op.Forget)
	case op.Advance != nil:
		e.advance(op.Advance)
	case op.Compact != nil:
		e.compact(op.Compact)
	case op.Net != nil:
		e.net(op.Net)
	case op.MarkSequence != nil:
		e.markSequence(op.MarkSequence)
	case op.DropFormer != nil:
		e.dropFormer(op.DropFormer)
	case op.TakeRowIDs != 0:
		e.state.NextRowID += op.TakeRowIDs
	default:
		invariant.Failf("state: an op has no field set")
	}
}

func (e editor) alter(alter *Alter) {
	before := e.state.Catalog
	e.state.Catalog = e.state.Catalog.Apply(alter.Change)
	e.alterTransfers(before, alter.Change)
	e.alterSequences(before)
	e.dropJobs(alter.Change.Drop)
	for _, spec := range alter.Jobs {
		e.putJob(spec)
	}
	e.alterHistories(alter.Change)
	e.liftQuarantines(alter.Change)
}

// dropJobs ends the jobs among some dropped objects.
func (e editor) dropJobs(ids []catalog.ID) {
	if len(ids) == 0 {
		return
	}
	var orphanedInputs []catalog.ID
	e.setJobs(slices.DeleteFunc(e.state.Jobs(), func(job *Job) bool {
		dropped := slices.Contains(ids, job.ID)
		if dropped {
			orphanedInputs = append(orphanedInputs, job.Inputs...)
		}
		return dropped
	}))
	e.state.graph = graphOf(e.state)
	e.trimLogs(orphanedInputs)
}

// putJob starts a job, or gives one a new plan.
func (e editor) putJob(spec JobSpec) {
	exists := e.state.Job(spec.ID) != nil
	switch replacement := e.state.Catalog.Relation(spec.ID).Replacement; {
	case exists && spec.Restart:
		e.restart(spec, e.state.Job(spec.ID).Start)
	case exists:
		e.edit(spec.ID).Plan = spec.Plan
	case replacement != nil && replacement.IsRebuild():
		e.add(e.newJob(spec, Epoch(replacement.RebuildAt)))
	default:
		e.add(e.newJob(spec, e.state.Epoch))
	}
	if spec.ResetWatermark {
		e.edit(spec.ID).resetWatermark()
	}
	if spec.Rewrite != nil {
		e.rewrite(spec)
	}
	e.edit(spec.ID).Outdated = planversion.Compare(spec.Plan).Outdated()
}

// restart drops the state of a job that is backfilling, and has it read a snapshot from the beginning.
func (e editor) restart(spec JobSpec, start Epoch) {
	job := e.edit(spec.ID)
	invariant.Check(job.Backfill != nil, "state: a finished job is restarted")
	fresh := e.newJob(spec, start)
	fresh.History = job.History
	fresh.Outdated = job.Outdated
	*job = *fresh
	e.inputsChanged()
}

// newJob returns a job that starts at an epoch. Any but a table begins by backfilling all its leaves.
func (e editor) newJob(spec JobSpec, start Epoch) *Job {
	job := &Job{ID: spec.ID, Plan: spec.Plan, FirstFragment: e.state.NextFragment, Start: start, Epoch: start, Clock: start}
	e.state.NextFragment += len(spec.Plan.Fragments)
	if r := e.state.Catalog.Relation(spec.ID); r.Kind == catalog.Table {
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

func (e editor) write(transaction *Transaction) {
	e.state.Open = transaction.Epoch
	e.state.OpenTransactions++
	for _, write := range transaction.Writes {
		if write.Truncates {
			e.truncate(write.Table)
			continue
		}
		job := e.edit(write.Table)
		reached := write.Watermark
		if reached != nil {
			reached = new(max(*reached, job.unappliedWatermark()))
		}
		job.Writes = append(job.Writes, Write{Epoch: e.state.Open, Rows: write.Rows, Watermark: reached})
		job.WriteBytes += write.Rows.Size
		job.LastWrite = e.state.Open
	}
}

func (e editor) cut(cut *Cut) {
	e.state.Epoch = cut.Epoch
	e.state.Open = 0
	e.state.OpenTransactions = 0
	for _, id := range cut.Ticks {
		job := e.edit(id)
		job.Ticks = append(job.Ticks, cut.Epoch)
	}
}

func (e editor) commit(commit *Commit) {
	job := e.edit(commit.Job)
	logKey := job.logKey(commit)
	first, last, due := e.state.NextStep(job, job.Epoch)
	job.Checkpoint++
	job.Epoch = commit.Epoch
	job.Clock = commit.Epoch
	job.WakeAt = commit.WakeAt
	job.Backfill = commit.Backfill
	job.Loading = commit.Loading
	job.FirstMessages = job.FirstMessages.Plus(commit.FirstMessages)
	job.Failure = nil
	job.Crashes = Crashes{}
	job.countErrors(commit)
	job.dropWorkThrough(commit.Epoch)

	job.Tables = slices.Clone(job.Tables)
	for _, flush := range commit.Tables {
		// The last subscriber may have gone while the step was under way.
		if flush.Table != HistoryTable || job.History != nil {
			e.setTree(job, flush.Table, e.state.Tree(job.ID, flush.Table).Add(flush.SSTs))
		}
	}
	if due && first < last && last == commit.Epoch {
		e.skip(job, storage.EpochSpan{From: first, To: last})
	}
	job.commitTimes(commit)
	if len(commit.Log) > 0 {
		job.Log = job.Log.Append(logKey, commit.Log)
	}
	if len(commit.Log) > 0 || len(job.Watermarks) > 1 || len(job.Netted) > 0 {
		e.trimLogs([]catalog.ID{job.ID})
	}
	e.trimLogs(job.Inputs)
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
func (e editor) trimLogs(ids []catalog.ID) {
	for _, id := range ids {
		job := e.state.Job(id)
		if job == nil || !job.keepsChanges() {
			continue
		}
		consumed := e.state.delivered(job)
		for _, dependant := range e.state.Dependants(id) {
			consumed = min(consumed, dependant.Epoch)
		}
		e.trimWatermarks(job, consumed)
		e.trimNetted(job, consumed)
		if oldest, ok := job.Log.Next(0); ok && oldest <= consumed {
			e.edit(id).Log = job.Log.Trim(consumed)
		}
	}
}

// keepsChanges reports whether a job has anything that it keeps only for its dependants or its sink writer.
func (j *Job) keepsChanges() bool {
	_, logged := j.Log.Next(0)
	return logged || len(j.Watermarks) > 1 || len(j.Netted) > 0
}

func (e editor) compact(compact *Compact) {
	if compact.Packed != nil {
		job := e.edit(compact.Job)
		job.Log = job.Log.Apply(compact.Packed)
		return
	}
	tree, ok := e.state.Tree(compact.Job, compact.Table).Apply(compact.Compacted)
	if !ok {
		return // the tree no longer has the runs that were merged
	}
	var job *Job
	if compact.Table != RejectedTable {
		job = e.edit(compact.Job)
		job.Tables = slices.Clone(job.Tables)
	}
	e.setTree(job, compact.Table, tree)
}

// setTree replaces a table of a job whose Tables nobody else sees yet. RejectedTable needs no job.
func (e editor) setTree(job *Job, table TableID, tree *storage.Tree) {
	if table == RejectedTable {
		e.state.Rejected = tree
	} else if i, exists := job.search(table); exists {
		job.Tables[i].Tree = tree
	} else {
		job.Tables = slices.Insert(job.Tables, i, Table{ID: table, Tree: tree})
	}
}
