// Package schedule runs jobs on the compute nodes: it places them, steps them through epochs, and
// turns their reports into commits.
//
// A run is one life of a job's actors. A step takes a run through one epoch, and is committed once
// every node of the run has reported it. Nothing here is durable but what is proposed: any failure
// ends the run, and the next starts from the job's last commit.
//
// The Scheduler passes each event to the part that owns it:
//
//	agenda        lists the jobs that are not idle
//	runs          starts and stops runs
//	stepper       issues steps and commits them
//	crashCounter  finds and quarantines a job that keeps killing its process
//	replacer      puts a view's successor in its place
//	assigner      gives each sink and CDC source to a node
package schedule

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

// Host is the leader, as the scheduler sees it.
type Host interface {
	term.Host
	// ReadOnly reports whether the disk has been too full for the log, so that nothing can change.
	ReadOnly() bool
	// Hurry has what is proposed made durable soon.
	Hurry()
	// Metered reports whether each request to the store costs money.
	Metered() bool
}

// Admission is the part of the leader through which epochs, writes and catalog changes go.
// See admission.Gate.
type Admission interface {
	Cut()
	Alter(*state.Alter)
	WriteForJob([]protocol.Write)
	HasRoom(bytes int64) bool
	ShortOfSpace() bool
}

// Compaction is the part of the leader that gives tasks to compactors. See upkeep.Compaction.
type Compaction interface {
	RunStarted(*state.Job)
	WriteDifference(difference *protocol.Difference, written func(*protocol.WrittenDifference))
	WritingDifference(catalog.ID) bool
	DiscardMerges(catalog.ID)
}

// Scheduler runs one term's jobs. It belongs to the task that runs the leader's loop.
type Scheduler struct {
	env       env.Env
	host      Host
	admission Admission
	// catalog is the last that CatalogChanged has seen.
	catalog *catalog.Catalog

	agenda   *agenda
	runs     *runs
	stepper  *stepper
	crashes  *crashCounter
	replacer *replacer
	assigner *assigner
}

// New returns a scheduler under which nothing runs yet.
func New(e env.Env, host Host, admission Admission, compaction Compaction) *Scheduler {
	s := &Scheduler{env: e, host: host, admission: admission}
	s.agenda = newAgenda(host)
	s.runs = newRuns(e, host, s.agenda, compaction.RunStarted)
	s.crashes = &crashCounter{env: e, host: host, admission: admission, runs: s.runs}
	s.replacer = &replacer{env: e, host: host, admission: admission, compaction: compaction, runs: s.runs}
	s.stepper = &stepper{env: e, host: host, admission: admission, lastAllowed: s.replacer.lastAllowedEpoch}
	s.assigner = &assigner{host: host}
	return s
}

// Drive starts the jobs that can start, and steps those that run. It is called in each turn of the loop.
func (s *Scheduler) Drive() {
	s.replacer.drive(s.agenda.jobs())
	s.runs.rebalanceIfDue()
	head := s.host.Head()
	frontiers := head.Frontiers()
	busy := s.agenda.jobs()
	for _, job := range busy {
		r := s.runs.of(job.ID)
		if r == nil {
			r = s.runs.startIfReady(job)
		}
		if r != nil {
			s.stepper.issueSteps(r, job, frontiers)
		}
	}
	s.crashes.driveProbation(busy)
	s.assigner.drive()
	for _, job := range slices.Backward(busy) {
		s.dismissIfIdle(head, job)
	}
}

// dismissIfIdle takes a job off the agenda if only a change in the state or a message from its run can give it work.
func (s *Scheduler) dismissIfIdle(head *state.State, job *state.Job) {
	_, due := head.NextDue(job, job.Epoch)
	if due || job.Backfill != nil || job.Outdated || job.Crashes.Count > 0 {
		return
	}
	switch r := s.runs.of(job.ID); {
	case r == nil && head.Catalog.Relation(job.ID).Job.Paused:
		s.agenda.remove(job.ID, 0)
	case r != nil && len(r.steps.unfinished) == 0 && !r.steps.wantsMore() && (job.WakeAt == 0 || job.WakeAt > head.Epoch):
		s.agenda.remove(job.ID, job.WakeAt)
	}
}

// Busy returns jobs of the head state, among them all that have work to do.
func (s *Scheduler) Busy(*state.State) []*state.Job { return s.agenda.jobs() }

// busyRuns returns the runs of the jobs on the agenda.
func (s *Scheduler) busyRuns() (busy []*run) {
	for _, job := range s.agenda.jobs() {
		if r := s.runs.of(job.ID); r != nil {
			busy = append(busy, r)
		}
	}
	return busy
}

// ProcessDied says that the previous leader's process ran every job, and died with them.
func (s *Scheduler) ProcessDied() { s.crashes.countForAllJobs() }

// CatalogChanged stops the runs that no longer fit the head state.
func (s *Scheduler) CatalogChanged() {
	before, after := s.catalog, s.host.Head().Catalog
	s.catalog = after
	if before == nil || !onlyAddsRelations(before, after) {
		s.agenda.addAll()
		s.runs.stopOutdated()
		return
	}
	// Only a job that the change has touched can have another plan, and those are on the agenda.
	for _, r := range s.busyRuns() {
		if s.runs.outdated(r) {
			s.runs.stopWhere(func(other *run) bool { return other == r })
		}
	}
}

// onlyAddsRelations reports whether a catalog has all the relations and secrets of an earlier one unchanged.
func onlyAddsRelations(before, after *catalog.Catalog) bool {
	kept := min(len(before.Relations), len(after.Relations))
	return slices.Equal(before.Relations, after.Relations[:kept]) && slices.Equal(before.Secrets, after.Secrets)
}

// StopAll stops every run and every connector, once the leader has turned read-only.
func (s *Scheduler) StopAll() {
	s.runs.stopWhere(func(*run) bool { return true })
	s.host.Sessions().WithRole(protocol.Compute).Send(protocol.FromMeta{Transfers: &protocol.Transfers{}})
}

// SessionJoined notes a new session.
func (s *Scheduler) SessionJoined(joined *term.Session) {
	if !s.host.ReadOnly() {
		s.crashes.retractFor(joined)
	}
	if joined.Role == protocol.Compute {
		s.runs.rebalanceSoon()
	}
}

// SessionLeft stops the runs of a session that has ended, and counts a crash for those that may have caused it.
func (s *Scheduler) SessionLeft(left *term.Session) {
	lost := s.runs.jobsOn(left)
	s.runs.stopWhere(func(r *run) bool { return slices.Contains(r.workers, left) })
	if len(lost) > 0 && !left.Conn.Local() && !s.host.ReadOnly() {
		s.crashes.countForLoss(left, lost)
	}
	if left.Role == protocol.Compute {
		s.runs.rebalanceSoon()
	}
}

// HandleProgress notes that a run wants a step. Like the handlers below, it ignores a run that has been stopped.
func (s *Scheduler) HandleProgress(progress *protocol.Progress) {
	if r := s.runs.find(progress.Run); r != nil {
		s.agenda.add(r.id.Job)
		r.steps.want(progress.Checkpoint, progress.Urgent, s.host.Now())
		if progress.WasBehind {
			r.steps.backfillsThrough = max(r.steps.backfillsThrough, progress.Checkpoint)
		}
		if progress.Drained {
			r.steps.drained = max(r.steps.drained, progress.Checkpoint)
		}
	}
}

// HandleSourceStatus keeps how far an actor has read, for JobStatuses.
func (s *Scheduler) HandleSourceStatus(status protocol.SourceStatus) {
	if r := s.runs.find(status.Run); r != nil {
		r.noteSourceStatus(status)
	}
}

// HandleStepDone takes one node's report of a step, and commits the step if that was the last.
func (s *Scheduler) HandleStepDone(from *term.Session, done *protocol.StepDone) {
	r := s.runs.find(done.Run)
	if r == nil {
		return
	}
	finished := r.steps.report(slices.Index(r.workers, from), done)
	if finished == nil {
		return
	}
	id := r.id.Job
	if finished.foundDisorder() && !s.host.Head().Job(id).HoldsWatermarks() {
		s.reread(r)
		return
	}
	wasBackfilling := s.host.Head().Job(id).Backfill != nil
	s.runs.forgetFailures(id)
	s.stepper.commit(r, finished)
	if wasBackfilling && s.host.Head().Job(id).Backfill == nil {
		s.host.Record(protocol.JobCreated, id, "%q has finished its backfill", nameOf(s.host, id))
		// A backfill may have had a parallelism of its own.
		s.runs.stopWhere(func(other *run) bool { return other == r && s.runs.outdated(r) })
	}
}

// HandleFailed ends a run. Its job restarts after a backoff.
func (s *Scheduler) HandleFailed(failed *protocol.Failed) {
	r := s.runs.find(failed.Run)
	if r == nil {
		return
	}
	id := r.id.Job
	s.env.Probe("meta.run_failed")
	s.host.Record(protocol.JobFailed, id, "%q failed and will restart: %s", nameOf(s.host, id), failed.Message)
	s.runs.fail(r)

	cause := failed.Lasting
	if cause == nil {
		return
	}
	if known := s.host.Head().Job(id).Failure; known == nil || *known != *cause {
		s.host.Propose(state.Op{Fail: &state.Fail{Job: id, Error: cause}})
	}
	if cause.Code == sqlerr.InternalError {
		s.crashes.count(id, cause) // the job has panicked
	} else {
		s.crashes.reset(id)
	}
}

// Running reports whether a job has a run.
func (s *Scheduler) Running(job catalog.ID) bool { return s.runs.of(job) != nil }

// WantTicks returns the jobs that need an epoch in which to commit what their sources have read.
// The caller cuts that epoch.
func (s *Scheduler) WantTicks() []catalog.ID {
	var jobs []catalog.ID
	for _, r := range s.busyRuns() {
		if s.stepper.wantsTick(r) {
			jobs = append(jobs, r.id.Job)
		}
	}
	if len(jobs) > 0 {
		s.stepper.tickedAt = s.host.Now()
	}
	return jobs
}

// NextWake returns the first moment past the newest epoch at which the clock changes a running job's result, or 0.
func (s *Scheduler) NextWake() state.Epoch {
	head := s.host.Head()
	busy := s.busyRuns()
	soonest := s.agenda.nextAlarm()
	for _, r := range busy {
		if job := head.Job(r.id.Job); job.WakeAt > head.Epoch && job.Backfill == nil {
			soonest = state.Sooner(soonest, job.WakeAt)
		}
	}
	return soonest
}

// SteppingSince returns when the oldest unfinished step was issued, if there is one.
func (s *Scheduler) SteppingSince() (began time.Duration, ok bool) {
	for _, r := range s.busyRuns() {
		if steps := r.steps.unfinished; len(steps) > 0 && (!ok || steps[0].issuedAt < began) {
			began, ok = steps[0].issuedAt, true
		}
	}
	return began, ok
}

// ReportedBlobs visits what has been uploaded for steps that other nodes have yet to report.
func (s *Scheduler) ReportedBlobs(visit func(storage.Blob)) {
	for _, r := range s.runs.all {
		for _, unfinished := range r.steps.unfinished {
			unfinished.blobs(visit)
		}
	}
}

func nameOf(host term.Host, job catalog.ID) string { return host.Head().Catalog.Relation(job).Name }
