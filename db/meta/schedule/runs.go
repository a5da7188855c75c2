package schedule

import (
	"math"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// settleTime lets the compute nodes of a starting cluster all arrive before jobs are placed.
const settleTime = 500 * time.Millisecond

// A run is one life of a job's actors.
type run struct {
	id protocol.Run
	// The run is outdated once its job should have another plan, wiring or placement, or has been truncated.
	plan        *plan.Job
	truncatedAt state.Epoch
	wiring      catalog.Wiring
	placement   placement
	// workers has each session of the placement once.
	workers   term.Sessions
	startedAt time.Duration

	steps     steps
	eventTime eventTime
	// sources has an element for each Source node.
	sources []*sourceSplits
	// sourceStatuses has the latest from each actor of those nodes.
	sourceStatuses []protocol.SourceStatus
}

// runs starts and stops the jobs' runs.
type runs struct {
	env    env.Env
	host   Host
	agenda *agenda
	// onStart is told of each job that starts a run.
	onStart func(*state.Job)

	// all is in order of starting.
	all     []*run
	byJob   map[catalog.ID]*run
	started uint64
	retries map[catalog.ID]retry
	// rebalanceAt, unless 0, is when jobs move to fit the compute nodes that have come or gone.
	rebalanceAt time.Duration
}

// A retry holds back a job whose runs have failed since its last commit.
type retry struct {
	failures int
	at       time.Duration
	// workers are those of the run that failed, perhaps because one of them has died.
	workers term.Sessions
}

func newRuns(e env.Env, host Host, agenda *agenda, onStart func(*state.Job)) *runs {
	return &runs{env: e, host: host, agenda: agenda, onStart: onStart, byJob: map[catalog.ID]*run{}, retries: map[catalog.ID]retry{}}
}

// of returns a job's run, or nil.
func (rs *runs) of(job catalog.ID) *run { return rs.byJob[job] }

// find returns the run with this id, or nil if it has been stopped.
func (rs *runs) find(id protocol.Run) *run {
	if r := rs.byJob[id.Job]; r != nil && r.id == id {
		return r
	}
	return nil
}

// startIfReady starts a run of a job that has none. It returns nil if the job cannot start yet.
func (rs *runs) startIfReady(job *state.Job) *run {
	if rs.awaitsDeferredOps(job) {
		rs.host.Hurry()
	}
	placed := rs.placeIfReady(job)
	if placed == nil || job.Crashes.AwaitsProbation() {
		return nil
	}
	head := rs.host.Head()
	rs.started++
	r := &run{
		id:          protocol.Run{Job: job.ID, Term: head.Leader.Term, Number: rs.started},
		plan:        job.Plan,
		truncatedAt: job.TruncatedAt,
		wiring:      head.Catalog.WiringOf(job.ID),
		placement:   placed,
		workers:     placed.workers(),
		startedAt:   rs.host.Now(),
		steps:       steps{epoch: job.Epoch, checkpoint: job.Checkpoint},
		eventTime:   newEventTime(head, job),
	}
	rs.all = append(rs.all, r)
	rs.byJob[job.ID] = r
	rs.onStart(job)
	r.workers.Send(protocol.FromMeta{Start: &protocol.Start{Run: r.id, Actors: placed.addresses()}})
	r.startListing(head.Catalog)
	return r
}

// awaitsDeferredOps reports whether a job cannot start until commits that have been proposed are durable.
func (rs *runs) awaitsDeferredOps(job *state.Job) bool {
	durable := rs.host.Durable()
	logged := durable.Job(job.ID)
	if logged == nil || logged.Checkpoint != job.Checkpoint {
		return logged != nil
	}
	return job.Backfill != nil && !durable.Frontiers().CanBackfill(logged) && rs.host.Head().Frontiers().CanBackfill(job)
}

// placeIfReady returns where a job would run, or nil if it could not start now.
func (rs *runs) placeIfReady(job *state.Job) placement {
	if job.Outdated || !rs.startIsDurable(job) {
		return nil
	}
	workers := workersFor(rs.host, job)
	if len(workers) == 0 || !rs.host.Due(rs.retries[job.ID].at) {
		return nil
	}
	// A rebuild is not queued, since reads of its view wait for it.
	if job.Backfill != nil && !rs.host.Head().Catalog.Relation(job.ID).InRebuild() && rs.tooManyBackfills() {
		return nil
	}
	if first := workers[0]; !first.Conn.Local() && !rs.host.Due(first.Joined+settleTime) {
		return nil
	}
	return place(rs.host, job)
}

// startIsDurable reports whether all that a run would begin from is in the durable state, which is
// the only one that compute nodes see. For a backfill that includes the snapshot of its inputs.
func (rs *runs) startIsDurable(job *state.Job) bool {
	durable := rs.host.Durable()
	logged := durable.Job(job.ID)
	if logged == nil || logged.Checkpoint != job.Checkpoint || logged.Plan != job.Plan || logged.Crashes != job.Crashes {
		return false
	}
	if logged.TruncatedAt != job.TruncatedAt || !durable.Catalog.WiringOf(job.ID).Equal(rs.host.Head().Catalog.WiringOf(job.ID)) {
		return false
	}
	return job.Backfill == nil || durable.Frontiers().CanBackfill(logged)
}

// tooManyBackfills reports whether as many run as max_concurrent_creating_streaming_jobs allows.
func (rs *runs) tooManyBackfills() bool {
	head := rs.host.Head()
	allowed := term.PositiveSetting(head, "max_concurrent_creating_streaming_jobs", math.MaxInt)
	if allowed == math.MaxInt {
		return false
	}
	for _, job := range rs.agenda.jobs() {
		if job.Backfill != nil && rs.of(job.ID) != nil {
			allowed--
		}
	}
	return allowed <= 0
}

// stopWhere stops the chosen runs.
func (rs *runs) stopWhere(chosen func(*run) bool) {
	rs.all = slices.DeleteFunc(rs.all, func(r *run) bool {
		if !chosen(r) {
			return false
		}
		r.stopListing()
		r.workers.Send(protocol.FromMeta{Stop: &r.id})
		delete(rs.byJob, r.id.Job)
		rs.agenda.add(r.id.Job)
		return true
	})
}

// stopOutdated stops the jobs that have been dropped, or should run with another plan, wiring or placement.
func (rs *runs) stopOutdated() { rs.stopWhere(rs.outdated) }

// outdated reports whether a run should stop, and records the event if that is to move it.
func (rs *runs) outdated(r *run) bool {
	head := rs.host.Head()
	job := head.Job(r.id.Job)
	if job == nil || job.Plan != r.plan || job.TruncatedAt != r.truncatedAt || !r.wiring.Equal(head.Catalog.WiringOf(job.ID)) {
		return true
	}
	moved := !place(rs.host, job).equal(r.placement)
	if moved {
		rs.env.Probe("meta.rescheduled")
		rs.host.Record(protocol.JobMoved, job.ID, "%q is being rescheduled", nameOf(rs.host, job.ID))
	}
	return moved
}

// rebalanceSoon has the jobs placed anew once the compute nodes have stopped coming and going.
func (rs *runs) rebalanceSoon() { rs.rebalanceAt = rs.host.Now() + settleTime }

func (rs *runs) rebalanceIfDue() {
	if rs.rebalanceAt != 0 && rs.host.Due(rs.rebalanceAt) {
		rs.rebalanceAt = 0
		rs.stopOutdated()
	}
}

// fail stops a run, and holds its job back for longer with each failure in a row.
func (rs *runs) fail(r *run) {
	rs.stopWhere(func(other *run) bool { return other == r })
	failures := rs.retries[r.id.Job].failures
	rs.retries[r.id.Job] = retry{
		failures: failures + 1,
		at:       rs.host.Now() + env.Backoff(rs.env, failures),
		workers:  r.workers,
	}
}

func (rs *runs) hasFailed(job catalog.ID) bool { return rs.retries[job].failures > 0 }

func (rs *runs) forgetFailures(job catalog.ID) { delete(rs.retries, job) }

// jobsOn returns the jobs that run on a compute node, or whose last run failed there.
func (rs *runs) jobsOn(s *term.Session) []catalog.ID {
	var jobs []catalog.ID
	for _, job := range rs.host.Head().Jobs() {
		workers := rs.retries[job.ID].workers
		if r := rs.of(job.ID); r != nil {
			workers = r.workers
		}
		if slices.Contains(workers, s) {
			jobs = append(jobs, job.ID)
		}
	}
	return jobs
}
