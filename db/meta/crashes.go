package meta

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// A process that dies does not say which job killed it, so every job that had work there takes a
// crash. Suspects then start one at a time, each with its trial written to the log first, and only
// those on trial answer for the next death. A commit clears a job's record, and so does a calm run.
const (
	// idleTrial is how long a run with nothing to do takes to clear its job, and busyTrial any other.
	idleTrial = 2 * time.Second
	busyTrial = 10 * time.Minute
	// trialGrowth lengthens, with each crash on trial, the time for which a suspect runs before the next.
	trialGrowth = 8
	maxLosses   = 16
)

var errProcessDied = sqlerr.New(sqlerr.InternalError, "the process that ran it died each time, perhaps for lack of memory")

// A loss is a compute session that ended, and the jobs that were blamed for it.
type loss struct {
	protocol.Hello
	blamed []catalog.ID
}

// blame counts a crash, and sets the job aside if that is one too many.
func (l *leader) blame(job *state.Job, cause *sqlerr.Error) {
	crashes := state.Crashes{Count: job.Crashes.Count + 1}
	l.propose(state.Op{SetCrashes: &state.SetCrashes{Job: job.ID, Crashes: crashes}})
	if !crashes.Quarantined() {
		return
	}
	l.env.Probe("meta.set_aside")
	paused := *l.head.Catalog.Relation(job.ID)
	paused.Job.Paused = true
	l.propose(state.Op{Fail: &state.Fail{Job: job.ID, Error: cause}})
	l.alter(nil, &state.Alter{Change: &catalog.Change{Base: l.head.Catalog.Version, Relations: []*catalog.Relation{&paused}}})
	l.record(protocol.JobFailed, job.ID, "%q is set aside after %d crashes in a row: %s", paused.Name, crashes.Count, cause.Message)
}

func (l *leader) acquit(job *state.Job) {
	if job != nil && job.Crashes.Count > 0 && !job.Crashes.Quarantined() {
		l.propose(state.Op{SetCrashes: &state.SetCrashes{Job: job.ID}})
	}
}

// blameForDeath blames a job whose process has died, unless it cannot have been the cause.
func (l *leader) blameForDeath(job *state.Job) (blamed bool) {
	if l.head.Catalog.Relation(job.ID).Job.Paused || job.Crashes.AwaitsProbation() {
		return false
	}
	blamed = job.Crashes.OnProbation || l.hasWork(job) || readsSource(job)
	if blamed {
		l.blame(job, errProcessDied)
	}
	return blamed
}

// blameForLastTerm follows a leader that was the whole cluster, and so died with its jobs.
func (l *leader) blameForLastTerm(previous state.Leader) {
	if previous.Term == 0 || previous.Term == l.lastTerm || previous.Resigned || previous.Address != "" {
		return
	}
	for _, job := range l.head.Jobs {
		if job.Crashes.OnProbation || job.Backfill == nil || l.head.Frontiers().OfInputs(job) >= job.Start {
			l.blameForDeath(job)
		}
	}
}

// stopRunsOn stops the jobs of a compute node that has gone.
func (l *leader) stopRunsOn(s *session) {
	var lost []catalog.ID
	for _, job := range l.head.Jobs {
		workers := l.runs.retries[job.ID].workers
		if r := l.runs.byJob[job.ID]; r != nil {
			workers = r.workers
		}
		if slices.Contains(workers, s) {
			lost = append(lost, job.ID)
		}
	}
	l.stopRuns(func(r *run) bool { return slices.Contains(r.workers, s) })
	if len(lost) > 0 && !s.conn.Local() && !l.space.readOnly {
		blamed := slices.DeleteFunc(lost, func(id catalog.ID) bool { return !l.blameForDeath(l.head.Job(id)) })
		l.losses = append(l.losses[max(len(l.losses)+1-maxLosses, 0):], loss{s.Hello, blamed})
	}
}

// pardon clears the jobs that were blamed for a process that turns out to be alive.
func (l *leader) pardon(s *session) {
	l.losses = slices.DeleteFunc(l.losses, func(lost loss) bool {
		if lost.Hello == s.Hello {
			for _, id := range lost.blamed {
				l.acquit(l.head.Job(id))
			}
		}
		return lost.Hello == s.Hello
	})
}

// driveTrials ends the trials that are over, and begins the next, of the least suspect job.
func (l *leader) driveTrials() {
	var next *state.Job
	occupied := false
	for _, job := range l.head.Jobs {
		switch r := l.runs.byJob[job.ID]; {
		case job.Crashes.Count == 0 || job.Crashes.Quarantined():
		case r != nil && (l.due(r.startedAt+busyTrial) || !l.hasWork(job) && l.due(r.startedAt+idleTrial)):
			l.acquit(job)
		case r != nil:
			occupied = occupied || job.Crashes.OnProbation && !l.due(r.startedAt+timeAlone(job.Crashes))
		case job.Crashes.OnProbation:
			occupied = occupied || !l.durable.Job(job.ID).Crashes.OnProbation
		case job.Crashes.AwaitsProbation() && (next == nil || job.Crashes.Count < next.Crashes.Count) && l.placeIfReady(job) != nil:
			next = job
		}
	}
	if next != nil && !occupied {
		l.env.Probe("meta.trial")
		l.propose(state.Op{SetCrashes: &state.SetCrashes{Job: next.ID, Crashes: state.Crashes{Count: next.Crashes.Count, OnProbation: true}}})
	}
}

// beingCleared reports whether a job's record has been cleared, but not yet in the log. Its dependants
// wait for that, or one of them could kill the process and leave it with the blame.
func (l *leader) beingCleared(id catalog.ID) bool {
	durable := l.durable.Job(id)
	return durable != nil && durable.Crashes.Count > 0 && l.head.Job(id).Crashes.Count == 0
}

func timeAlone(crashes state.Crashes) time.Duration {
	alone := idleTrial
	for range crashes.Count - state.ProbationAfter {
		alone *= trialGrowth
	}
	return alone
}

// hasWork reports whether a job has a step to take, or a backfill that is not held.
func (l *leader) hasWork(job *state.Job) bool {
	if job.Backfill != nil {
		rate := l.head.Catalog.Relation(job.ID).Job.BackfillRate
		return rate == nil || *rate > 0
	}
	_, due := l.head.NextDue(job, job.Epoch)
	return due || job.WakeAt != 0 && job.WakeAt <= l.head.Epoch
}

func readsSource(job *state.Job) (reads bool) {
	job.Plan.Walk(func(node *plan.Node) { reads = reads || node.Source != nil })
	return reads
}
