package schedule

import (
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
)

// maxSteps is how many steps of a run may be unfinished, so that uploading overlaps computing.
const maxSteps = 3

// A stepper takes each run through the epochs in which it has work, in order. It steps on the head
// state: a job's commit follows its inputs' in the log, so it need not wait for theirs to be durable.
type stepper struct {
	env       env.Env
	host      Host
	admission Admission
	// lastAllowed returns the newest epoch to which a job may be stepped for now.
	lastAllowed func(catalog.ID) state.Epoch
	// tickedAt is when an epoch was last cut for the sake of sources.
	tickedAt time.Duration
}

// issueSteps sends a run the steps that it can take now.
func (s *stepper) issueSteps(r *run, job *state.Job, frontiers state.Frontiers) {
	head := s.host.Head()
	if job.Backfill != nil {
		// Once the last step has committed, the snapshot's epoch must not change again. So a step follows
		// an unfinished one only if that is known not to be the last.
		overlaps := len(r.steps.unfinished) < maxSteps && r.steps.backfillsThrough > r.steps.checkpoint
		if (len(r.steps.unfinished) == 0 || overlaps) && s.progressDue(r) {
			s.issue(r, job, &protocol.Step{Epoch: job.Start, Log: head.Delivers(job)})
		}
		return
	}
	if awaitsResetOfInputs(s.host, job) {
		return
	}
	for len(r.steps.unfinished) < maxSteps {
		first, last, ok := head.NextStep(job, r.steps.epoch)
		if !ok || first > s.limit(job, frontiers) {
			s.stepForClock(r, job, frontiers)
			return
		}
		if last > s.limit(job, frontiers) {
			return
		}
		if first < last {
			s.env.Probe("meta.netted_step")
		}
		s.issue(r, job, stepFor(head, job, first, last))
	}
}

// limit returns the newest epoch that a job can take a step in.
func (s *stepper) limit(job *state.Job, frontiers state.Frontiers) state.Epoch {
	return min(frontiers.OfInputs(job), s.lastAllowed(job.ID))
}

// stepForClock steps a job that has nothing else to do, if its wake-up time has passed.
//
// A job that reads now() says with each commit when the clock will next change its result. Its
// frontier stops short of that moment until it has taken a step at or after it. One step at the
// newest epoch makes up for any number of missed moments.
func (s *stepper) stepForClock(r *run, job *state.Job, frontiers state.Frontiers) {
	if job.WakeAt == 0 || len(r.steps.unfinished) > 0 {
		return
	}
	if epoch := s.limit(job, frontiers); job.WakeAt <= epoch {
		s.env.Probe("meta.clock_step")
		s.issue(r, job, stepFor(s.host.Head(), job, epoch, epoch))
	}
}

// stepFor returns the step that gives a job its writes or its inputs' changes of one epoch.
// Where changes have been netted, it takes in those from an earlier, first epoch on.
func stepFor(head *state.State, job *state.Job, first, epoch state.Epoch) *protocol.Step {
	message := &protocol.Step{
		Epoch: epoch,
		Log:   len(head.Dependants(job.ID)) > 0 || head.Delivers(job),
		Keep:  job.History != nil,
	}
	for _, write := range job.WritesAfter(epoch - 1) {
		if write.Epoch > epoch {
			break
		}
		message.Writes = append(message.Writes, write.Rows)
		if write.Watermark != nil {
			message.Reached = append(message.Reached, *write.Watermark)
		}
	}
	for _, input := range job.Inputs {
		logged := head.Job(input).Log.Between(first-1, epoch)
		changes := protocol.Changes{Relation: input, InOrder: len(logged) > 1}
		for _, change := range logged {
			changes.Parts = append(changes.Parts, change.Parts...)
		}
		if len(changes.Parts) > 0 {
			message.Changes = append(message.Changes, changes)
		}
	}
	return message
}

func (s *stepper) issue(r *run, job *state.Job, message *protocol.Step) {
	message.Run = r.id
	r.eventTime.addWatermarks(s.host.Head(), job, message)
	for i, told := range message.Sources {
		message.Sources[i].ClockMicros = r.source(told.Node).arrivals.clock()
	}
	r.steps.begin(message.Epoch, len(r.workers), s.host.Now())
	r.workers.Send(protocol.FromMeta{Step: message})
}

// progressDue reports whether it is time to commit what a run has read from a source or a snapshot.
func (s *stepper) progressDue(r *run) bool {
	if !r.steps.wantsMore() {
		return false
	}
	urgent := r.steps.urgent > r.steps.checkpoint || r.steps.drained > r.steps.checkpoint && s.rested(r)
	return (urgent || s.host.Due(r.steps.wantedAt+term.BarrierInterval(s.host.Head()))) && s.admission.HasRoom(0)
}

// rested reports whether a run that has drained its sources may commit again. On a metered store, all such
// runs do so together, at most twice in a barrier interval.
func (s *stepper) rested(r *run) bool {
	head := s.host.Head()
	job := head.Job(r.id.Job)
	return !s.host.Metered() || job.Backfill != nil || job.Loading || s.host.Due(s.tickedAt+term.BarrierInterval(head)/2)
}

// wantsTick reports whether a run needs a new epoch for its sources' rows. Any other step that is
// on its way would commit them too.
func (s *stepper) wantsTick(r *run) bool {
	if len(r.steps.unfinished) >= maxSteps-1 || !s.progressDue(r) {
		return false
	}
	head := s.host.Head()
	job := head.Job(r.id.Job)
	_, stepComing := head.NextDue(job, r.steps.epoch)
	return job.Backfill == nil && !stepComing
}

// commit proposes a step that every worker has reported, and what it wrote to tables.
func (s *stepper) commit(r *run, finished *step) {
	head := s.host.Head()
	now := s.host.Now()
	job := head.Job(r.id.Job)
	r.steps.lastTook = now - finished.issuedAt
	r.steps.lastDoneMicros = s.env.Now().UnixMicro()

	commit := finished.merge(job.ID, len(r.placement[len(r.placement)-1]))
	if job.Backfill != nil || job.Loading {
		for _, report := range finished.reports {
			commit.FirstMessages = commit.FirstMessages.Plus(report.Messages)
		}
	}
	if job.Backfill == nil {
		// Outside a backfill, only a table that is loading its connector's first rows can be behind.
		commit.Loading = commit.Backfill != nil
		commit.Backfill = nil
	}
	told := r.eventTime.toSend
	if changed, idle := r.eventTime.advance(job, finished, commit); changed {
		r.steps.wantNext(idle, now) // to pass the new watermarks on
	}
	r.releaseArrivals(finished, told, now)
	if job.Backfill != nil && commit.Backfill == nil && r.eventTime.takeClosingStep() {
		commit.Backfill = &state.Backfill{}
		r.steps.wantNext(true, now)
	}
	if commit.Backfill != nil {
		commit.Backfill.Progress = finished.progressAfter(head.BackfillProgress(job))
	}
	s.host.Propose(state.Op{Commit: commit})
	s.admission.WriteForJob(finished.written())
}
