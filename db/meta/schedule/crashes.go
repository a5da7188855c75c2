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
)

const (
	// A run that has lasted this long resets its job's crash count: idleProbation if it has
	// nothing to do, and otherwise busyProbation.
	idleProbation = 2 * time.Second
	busyProbation = 10 * time.Minute
	// probationGrowth lengthens, with each crash, the time before the next job may start its probation.
	probationGrowth = 8
	maxLosses       = 16
)

var errProcessDied = sqlerr.New(sqlerr.InternalError, "the process that ran it died each time, perhaps for lack of memory")

// A crashCounter finds the job that keeps killing its process, and quarantines it.
//
// A process that dies does not say which job killed it, so a crash is counted for every job that had
// work there. After state.ProbationAfter crashes in a row, jobs restart one at a time, on probation.
// That is written to the log first, and only the jobs on probation are charged with the next death.
// After state.QuarantineAfter a job is paused. A commit resets its count, and so does a calm run.
type crashCounter struct {
	env       env.Env
	host      term.Host
	admission Admission
	runs      *runs
	// losses has the latest, oldest first.
	losses []loss
	// probationBegan is when the latest probation did.
	probationBegan time.Duration
}

// A loss is a compute session that ended, and the jobs for which that counted as a crash.
type loss struct {
	process protocol.Hello
	charged []catalog.ID
}

// count counts a crash, and quarantines the job if that is one too many.
func (c *crashCounter) count(id catalog.ID, cause *sqlerr.Error) {
	crashes := state.Crashes{Count: c.host.Head().Job(id).Crashes.Count + 1}
	c.set(id, crashes)
	if !crashes.Quarantined() {
		return
	}
	c.env.Probe("meta.quarantined")
	c.host.Propose(state.Op{Fail: &state.Fail{Job: id, Error: cause}})
	current := c.host.Head().Catalog
	paused := *current.Relation(id)
	paused.Job.Paused = true
	c.admission.Alter(&state.Alter{Change: &catalog.Change{Base: current.Version, Relations: []*catalog.Relation{&paused}}})
	c.host.Record(protocol.JobFailed, id, "%q is set aside after %d crashes in a row: %s", paused.Name, crashes.Count, cause.Message)
}

// reset clears a job's count, unless it is gone or quarantined.
func (c *crashCounter) reset(id catalog.ID) {
	if job := c.host.Head().Job(id); job != nil && job.Crashes.Count > 0 && !job.Crashes.Quarantined() {
		c.set(id, state.Crashes{})
	}
}

func (c *crashCounter) set(id catalog.ID, crashes state.Crashes) {
	c.host.Propose(state.Op{SetCrashes: &state.SetCrashes{Job: id, Crashes: crashes}})
}

// countDeath counts a crash for a job whose process has died, unless the job cannot have been the cause.
func (c *crashCounter) countDeath(job *state.Job) (counted bool) {
	head := c.host.Head()
	if head.Catalog.Relation(job.ID).Job.Paused || job.Outdated || job.Crashes.AwaitsProbation() {
		return false
	}
	counted = job.Crashes.OnProbation || hasWork(head, job) || job.ReadsSource()
	if counted {
		c.count(job.ID, errProcessDied)
	}
	return counted
}

// countForAllJobs follows the death of a process that ran every job that could run.
func (c *crashCounter) countForAllJobs() {
	head := c.host.Head()
	frontiers := head.Frontiers()
	for _, job := range head.Jobs() {
		awaitedInputs := job.Backfill != nil && !frontiers.CanBackfill(job)
		if job.Crashes.OnProbation || !awaitedInputs {
			c.countDeath(job)
		}
	}
}

// countForLoss follows the end of a compute node's session, on which some jobs ran.
func (c *crashCounter) countForLoss(s *term.Session, jobs []catalog.ID) {
	lost := loss{process: s.Hello}
	for _, id := range jobs {
		if c.countDeath(c.host.Head().Job(id)) {
			lost.charged = append(lost.charged, id)
		}
	}
	if len(c.losses) == maxLosses {
		c.losses = c.losses[1:]
	}
	c.losses = append(c.losses, lost)
}

// retractFor resets the jobs that were charged with the death of a process that turns out to be alive.
// A Hello has the process's start time, so a restarted one does not match.
func (c *crashCounter) retractFor(s *term.Session) {
	c.losses = slices.DeleteFunc(c.losses, func(lost loss) bool {
		if lost.process != s.Hello {
			return false
		}
		for _, id := range lost.charged {
			c.reset(id)
		}
		return true
	})
}

// driveProbation resets the jobs that have run calmly. It then starts the probation of the waiting
// job with the fewest crashes, unless another should still be running alone.
func (c *crashCounter) driveProbation(busy []*state.Job) {
	var next *state.Job
	occupied := false
	for _, job := range busy {
		crashes := job.Crashes
		if crashes.Count == 0 || crashes.Quarantined() {
			continue
		}
		r := c.runs.of(job.ID)
		switch {
		case r != nil && c.hasRunCalmly(r, job):
			c.reset(job.ID)
		case r != nil:
			occupied = occupied || crashes.OnProbation && !c.host.Due(r.startedAt+timeAlone(crashes))
		case crashes.OnProbation:
			// It starts once its probation is in the log. If a run of it fails, the next is still alone.
			restarts := c.runs.hasFailed(job.ID) && !c.host.Due(c.probationBegan+timeAlone(crashes))
			occupied = occupied || restarts || !c.host.Durable().Job(job.ID).Crashes.OnProbation
		case crashes.AwaitsProbation() && (next == nil || crashes.Count < next.Crashes.Count) && c.runs.placeIfReady(job) != nil:
			next = job
		}
	}
	if next != nil && !occupied {
		c.env.Probe("meta.probation")
		c.probationBegan = c.host.Now()
		c.set(next.ID, state.Crashes{Count: next.Crashes.Count, OnProbation: true})
	}
}

func (c *crashCounter) hasRunCalmly(r *run, job *state.Job) bool {
	return c.host.Due(r.startedAt+busyProbation) || !hasWork(c.host.Head(), job) && c.host.Due(r.startedAt+idleProbation)
}

// timeAlone returns how long a job is on probation before the next may join it.
func timeAlone(crashes state.Crashes) time.Duration {
	alone := idleProbation
	for range crashes.Count - state.ProbationAfter {
		alone *= probationGrowth
	}
	return alone
}

// awaitsResetOfInputs reports whether the crash count of one of a job's inputs has been reset, but not
// yet in the log. The job waits for that, or it could kill the process and have the input charged.
func awaitsResetOfInputs(host term.Host, job *state.Job) bool {
	return slices.ContainsFunc(job.Inputs, func(input catalog.ID) bool {
		durable := host.Durable().Job(input)
		return durable != nil && durable.Crashes.Count > 0 && host.Head().Job(input).Crashes.Count == 0
	})
}

// hasWork reports whether a job has a step to take, or a backfill whose rate limit is not zero.
func hasWork(head *state.State, job *state.Job) bool {
	if job.Backfill != nil {
		rate := head.Catalog.Relation(job.ID).Job.BackfillRate
		return rate == nil || *rate > 0
	}
	_, due := head.NextDue(job, job.Epoch)
	return due || job.WakeAt != 0 && job.WakeAt <= head.Epoch
}
