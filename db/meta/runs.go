package meta

import (
	"math"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// settleTime lets the compute nodes of a starting cluster all arrive before jobs are placed.
const settleTime = 500 * time.Millisecond

// runs holds the jobs whose actors are running.
type runs struct {
	all     []*run
	byJob   map[catalog.ID]*run
	retries map[catalog.ID]retry
	started uint64
	// rebalanceAt, unless 0, is when jobs move to fit the compute nodes that have come or gone.
	rebalanceAt time.Duration
}

type retry struct {
	failures int
	at       time.Duration
	// workers are those of the run that failed, perhaps because one of them has died.
	workers []*session
}

// A run is one life of a job's actors. Any failure ends it, and the next begins at the last commit.
type run struct {
	id        protocol.Run
	plan      *plan.Job
	wiring    catalog.Wiring
	placement placement
	workers   []*session
	startedAt time.Duration
	stopped   *env.Cancel
	readings  []protocol.SourceStatus
	stepper
	eventTime
}

// driveRuns starts the jobs that can start, and steps those that run.
func (l *leader) driveRuns() {
	if l.runs.rebalanceAt != 0 && l.due(l.runs.rebalanceAt) {
		l.runs.rebalanceAt = 0
		l.stopOutdatedRuns()
	}
	frontiers := l.head.Frontiers()
	for _, job := range l.head.Jobs {
		r := l.runs.byJob[job.ID]
		if r == nil {
			r = l.startIfReady(job)
		}
		if r != nil {
			l.issueSteps(r, job, frontiers)
		}
	}
	l.driveTrials()
}

// placeIfReady returns where a job would run, if it could start now.
func (l *leader) placeIfReady(job *state.Job) placement {
	// Compute nodes see only the durable state, so all that the run begins from must be in it.
	durable := l.durable.Job(job.ID)
	if durable == nil || durable.Checkpoint != job.Checkpoint || durable.Plan != job.Plan || durable.Crashes != job.Crashes ||
		!l.durable.Catalog.WiringOf(job.ID).Equal(l.head.Catalog.WiringOf(job.ID)) ||
		job.Backfill != nil && l.durable.Frontiers().OfInputs(durable) < job.Start {
		return nil
	}
	workers := l.workersFor(job)
	if len(workers) == 0 || !l.due(l.runs.retries[job.ID].at) || job.Backfill != nil && l.tooManyBackfills() ||
		!workers[0].conn.Local() && !l.due(workers[0].joined+settleTime) {
		return nil
	}
	return l.place(job)
}

func (l *leader) startIfReady(job *state.Job) *run {
	placed := l.placeIfReady(job)
	if placed == nil || job.Crashes.AwaitsProbation() {
		return nil
	}
	l.runs.started++
	r := &run{
		id:        protocol.Run{Job: job.ID, Term: l.head.Leader.Term, Number: l.runs.started},
		plan:      job.Plan,
		wiring:    l.head.Catalog.WiringOf(job.ID),
		placement: placed,
		workers:   placed.workers(),
		startedAt: l.now,
		stopped:   l.done.Child(),
		stepper:   stepper{epoch: job.Epoch, checkpoint: job.Checkpoint},
	}
	l.startEventTime(r, job)
	l.runs.all, l.runs.byJob[job.ID] = append(l.runs.all, r), r
	r.tell(protocol.FromMeta{Start: &protocol.Start{Run: r.id, Actors: placed.addresses()}})
	l.discoverSplits(r)
	return r
}

// tooManyBackfills reports whether as many run as max_concurrent_creating_streaming_jobs allows.
func (l *leader) tooManyBackfills() bool {
	allowed := l.positiveSetting("max_concurrent_creating_streaming_jobs", math.MaxInt)
	for _, r := range l.runs.all {
		if l.head.Job(r.id.Job).Backfill != nil {
			allowed--
		}
	}
	return allowed <= 0
}

func (r *run) tell(message protocol.FromMeta) {
	for _, worker := range r.workers {
		worker.conn.Send(message)
	}
}

// running returns the run with this id, unless it has been stopped.
func (l *leader) running(id protocol.Run) *run {
	if r := l.runs.byJob[id.Job]; r != nil && r.id == id {
		return r
	}
	return nil
}

func (l *leader) stopRuns(chosen func(*run) bool) {
	l.runs.all = slices.DeleteFunc(l.runs.all, func(r *run) bool {
		if !chosen(r) {
			return false
		}
		r.stopped.Fire(rpc.ErrClosed)
		r.tell(protocol.FromMeta{Stop: &r.id})
		delete(l.runs.byJob, r.id.Job)
		return true
	})
}

// stopOutdatedRuns stops the jobs that have been dropped, or should run with another plan, wiring or placement.
func (l *leader) stopOutdatedRuns() { l.stopRuns(l.outdated) }

func (l *leader) outdated(r *run) bool {
	job := l.head.Job(r.id.Job)
	if job == nil || job.Plan != r.plan || !r.wiring.Equal(l.head.Catalog.WiringOf(job.ID)) {
		return true
	}
	moved := !l.place(job).equal(r.placement)
	if moved {
		l.env.Probe("meta.rescheduled")
		l.record(protocol.JobMoved, job.ID, "%q is being rescheduled", l.nameOf(job.ID))
	}
	return moved
}

func (l *leader) handleFailed(failed *protocol.Failed) {
	r := l.running(failed.Run)
	if r == nil {
		return
	}
	id := r.id.Job
	l.env.Probe("meta.run_failed")
	l.record(protocol.JobFailed, id, "%q failed and will restart: %s", l.nameOf(id), failed.Message)
	l.stopRuns(func(other *run) bool { return other == r })
	failures := l.runs.retries[id].failures
	l.runs.retries[id] = retry{failures: failures + 1, at: l.now + env.Backoff(l.env, failures), workers: r.workers}
	if known := l.head.Job(id).Failure; failed.Lasting != nil && (known == nil || *known != *failed.Lasting) {
		l.propose(state.Op{Fail: &state.Fail{Job: id, Error: failed.Lasting}})
	}
	if failed.Lasting != nil && failed.Lasting.Code == sqlerr.InternalError {
		l.blame(l.head.Job(id), failed.Lasting)
	} else if failed.Lasting != nil {
		l.acquit(l.head.Job(id))
	}
}
