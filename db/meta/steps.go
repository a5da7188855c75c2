package meta

import (
	"cmp"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/storage"
)

// maxSteps is how many steps of a run may be unfinished, so that uploading overlaps computing.
const maxSteps = 3

// A stepper takes one run through the epochs in which it has work, in order. It steps on the
// head state: a job's commit follows its inputs' in the log, so it need not wait for theirs to land.
type stepper struct {
	// epoch and checkpoint are those of the newest step issued.
	epoch      state.Epoch
	checkpoint uint64
	unfinished []*step
	// wanted and urgent are the newest checkpoints that a Progress has asked for, and so asked.
	wanted, urgent uint64
	wantedAt       time.Duration

	lastTook       time.Duration
	lastDoneMicros int64
}

type step struct {
	epoch    state.Epoch
	issuedAt time.Duration
	reports  []*protocol.StepDone // by worker
}

func (l *leader) handleProgress(progress *protocol.Progress) {
	r := l.running(progress.Run)
	if r == nil {
		return
	}
	if progress.Checkpoint > r.wanted {
		r.wanted, r.wantedAt = progress.Checkpoint, l.now
	}
	if progress.Urgent {
		r.urgent = max(r.urgent, progress.Checkpoint)
	}
}

// progressDue reports whether it is time to commit what a run has read of its own accord.
func (l *leader) progressDue(r *run) bool {
	return r.wanted > r.checkpoint && (r.urgent > r.checkpoint || l.due(r.wantedAt+l.barrierInterval())) && l.hasRoom(0)
}

// wantsTick reports whether a run needs an epoch for its sources' rows.
func (l *leader) wantsTick(r *run) bool {
	if len(r.unfinished) >= maxSteps-1 || !l.progressDue(r) {
		return false
	}
	job := l.head.Job(r.id.Job)
	_, stepComing := l.head.NextDue(job, r.epoch)
	return job.Backfill == nil && !stepComing
}

func (l *leader) issueSteps(r *run, job *state.Job, frontiers state.Frontiers) {
	if job.Backfill != nil {
		// One at a time: once the last has committed, the snapshot's epoch must not change again.
		if len(r.unfinished) == 0 && l.progressDue(r) {
			r.issue(l.withWatermarks(r, job, &protocol.Step{Epoch: job.Start, Log: l.head.Delivers(job)}), l.now)
		}
		return
	}
	if slices.ContainsFunc(job.Inputs, l.beingCleared) {
		return
	}
	for len(r.unfinished) < maxSteps {
		epoch, ok := l.head.NextDue(job, r.epoch)
		if !ok || epoch > frontiers.OfInputs(job) || l.heldAtSwitch(job.ID, epoch) {
			l.stepForClock(r, job, frontiers)
			return
		}
		r.issue(l.withWatermarks(r, job, l.stepFor(job, epoch)), l.now)
	}
}

func (l *leader) stepFor(job *state.Job, epoch state.Epoch) *protocol.Step {
	step := &protocol.Step{Epoch: epoch, Log: len(l.head.Dependants(job.ID)) > 0 || l.head.Delivers(job), Keep: job.History != nil}
	for _, write := range job.WritesAfter(epoch - 1) {
		if write.Epoch > epoch {
			break
		}
		step.Writes = append(step.Writes, write.Rows)
	}
	for _, input := range job.Inputs {
		if parts := l.head.Job(input).Log.Parts(epoch); len(parts) > 0 {
			step.Changes = append(step.Changes, protocol.Changes{Relation: input, Parts: parts})
		}
	}
	return step
}

func (r *run) issue(message *protocol.Step, now time.Duration) {
	message.Run, r.epoch = r.id, message.Epoch
	r.checkpoint++
	r.unfinished = append(r.unfinished, &step{epoch: message.Epoch, issuedAt: now, reports: make([]*protocol.StepDone, len(r.workers))})
	r.tell(protocol.FromMeta{Step: message})
}

func (l *leader) handleStepDone(from *session, done *protocol.StepDone) {
	r := l.running(done.Run)
	if r == nil {
		return
	}
	worker := slices.Index(r.workers, from)
	unreported := slices.IndexFunc(r.unfinished, func(s *step) bool { return s.reports[worker] == nil })
	r.unfinished[unreported].reports[worker] = done
	if oldest := r.unfinished[0]; !slices.Contains(oldest.reports, nil) {
		r.unfinished = r.unfinished[1:]
		l.commit(r, oldest)
	}
}

func (l *leader) commit(r *run, s *step) {
	job, commit := l.head.Job(r.id.Job), r.commitOf(s)
	delete(l.runs.retries, job.ID)
	r.lastTook, r.lastDoneMicros = l.now-s.issuedAt, l.env.Now().UnixMicro()
	if job.Backfill == nil {
		commit.Loading, commit.Backfill = commit.Backfill != nil, nil
	}
	l.commitEventTime(r, job, s, commit)
	if commit.Backfill != nil {
		commit.Backfill.Progress = slices.Clone(l.head.BackfillProgress(job))
		for _, report := range s.reports {
			for _, read := range report.Read {
				leaf := slices.IndexFunc(commit.Backfill.Progress, func(p state.LeafProgress) bool { return p.Node == read.Node })
				commit.Backfill.Progress[leaf].Done += read.Done
			}
		}
	}
	l.propose(state.Op{Commit: commit})
	l.proposeWrites(s)
	if job.Backfill != nil && commit.Backfill == nil {
		l.record(protocol.JobCreated, job.ID, "%q has finished its backfill", l.nameOf(job.ID))
		l.stopRuns(func(other *run) bool { return other == r && l.outdated(r) })
	}
}

// commitOf joins the workers' shares of a step.
func (r *run) commitOf(s *step) *state.Commit {
	commit := &state.Commit{Job: r.id.Job, Epoch: s.epoch}
	for _, report := range s.reports {
		commit.Errors, commit.WakeAt = commit.Errors+report.Errors, state.Sooner(commit.WakeAt, report.WakeAt)
		for _, flush := range report.Tables {
			i := slices.IndexFunc(commit.Tables, func(other state.TableFlush) bool { return other.Table == flush.Table })
			if i < 0 {
				i, commit.Tables = len(commit.Tables), append(commit.Tables, state.TableFlush{Table: flush.Table})
			}
			commit.Tables[i].SSTs = append(commit.Tables[i].SSTs, flush.SSTs...)
			commit.Tables[i].NeededFrom = cmp.Or(flush.NeededFrom, commit.Tables[i].NeededFrom)
		}
		for _, part := range report.Log {
			if commit.Log == nil {
				commit.Log = make([]storage.Blob, len(r.placement[len(r.placement)-1]))
			}
			if part.Actor == protocol.AnyActor {
				commit.Log = append(commit.Log, part.Rows)
			} else {
				commit.Log[part.Actor] = part.Rows
			}
		}
		if report.Behind {
			if commit.Backfill == nil {
				commit.Backfill = &state.Backfill{}
			}
			commit.Backfill.Remaining = append(commit.Backfill.Remaining, report.Remaining...)
		}
	}
	return commit
}

// reportedBlobs visits what has been uploaded for steps that other workers have yet to finish.
func (r *run) reportedBlobs(visit func(storage.Blob)) {
	for _, s := range r.unfinished {
		for _, report := range s.reports {
			if report == nil {
				continue
			}
			for _, flush := range report.Tables {
				for _, sst := range flush.SSTs {
					visit(sst.Blob)
				}
			}
			for _, write := range report.Written.Writes {
				visit(write.Rows)
			}
			for _, part := range report.Log {
				visit(part.Rows)
			}
		}
	}
}
