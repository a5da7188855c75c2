package meta

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/protocol"
	"github.com/freshet-db/freshet/db/meta/state"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// settleTime lets the compute nodes of a starting cluster all arrive before jobs are placed.
const settleTime = 500 * time.Millisecond

// runs holds the jobs whose actors are running.
type runs struct {
	all     []*run
	byJob   map[catalog.ID]*run
	retries map[catalog.ID]retry
	started uint64
}

type retry struct {
	failures int
	at       time.Duration
}

// A run is one life of a job's actors. Any failure ends it, and the next begins at the last commit.
type run struct {
	id   protocol.Run
	plan *plan.Job
	// actors has the session of each actor, and workers each of those once.
	actors, workers []*session
	stopped         *env.Cancel
	stepper
}

// driveRuns starts the jobs that can start, and steps those that run.
func (l *leader) driveRuns() {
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
}

func (l *leader) startIfReady(job *state.Job) *run {
	// Compute nodes see only the durable state, so all that the run begins from must be in it.
	durable := l.durable.Job(job.ID)
	if durable == nil || durable.Checkpoint != job.Checkpoint || durable.Plan != job.Plan ||
		job.Backfill != nil && l.durable.Frontiers().OfInputs(durable) < job.Start {
		return nil
	}
	workers := l.sessions.withRole(protocol.Compute)
	if len(workers) == 0 || !l.due(l.runs.retries[job.ID].at) ||
		!workers[0].conn.Local() && !l.due(workers[0].joined+settleTime) {
		return nil
	}
	l.runs.started++
	r := &run{
		id:      protocol.Run{Job: job.ID, Term: l.head.Leader.Term, Number: l.runs.started},
		plan:    job.Plan,
		actors:  place(job, workers),
		stopped: l.done.Child(),
		stepper: stepper{epoch: job.Epoch, checkpoint: job.Checkpoint},
	}
	start := &protocol.Start{Run: r.id}
	for _, worker := range r.actors {
		start.Actors = append(start.Actors, worker.Address)
		if !slices.Contains(r.workers, worker) {
			r.workers = append(r.workers, worker)
		}
	}
	l.runs.all, l.runs.byJob[job.ID] = append(l.runs.all, r), r
	r.tell(protocol.FromMeta{Start: start})
	l.discoverSplits(r)
	return r
}

// place deals a job's actors out to the workers in proportion to their cores. Jobs start the
// deal at different workers, so that their Single fragments spread too.
func place(job *state.Job, workers []*session) []*session {
	var slots []*session
	for core, more := 0, true; more; core++ {
		more = false
		for _, worker := range workers {
			if core < max(worker.Cores, 1) {
				slots, more = append(slots, worker), true
			}
		}
	}
	count := job.Parallelism
	if count == 0 {
		count = len(slots)
	}
	if !slices.ContainsFunc(job.Plan.Fragments, func(f *plan.Fragment) bool { return !f.Single }) {
		count = 1
	}
	actors := make([]*session, min(count, types.VNodes))
	for i := range actors {
		actors[i] = slots[(int(job.ID)+i)%len(slots)]
	}
	return actors
}

func (r *run) tell(message protocol.FromMeta) {
	for _, worker := range r.workers {
		worker.conn.Send(message)
	}
}

// actorsOf returns the sessions of a fragment's actors.
func (r *run) actorsOf(fragment *plan.Fragment) []*session {
	if fragment.Single {
		return r.actors[:1]
	}
	return r.actors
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

func (l *leader) stopRunsOn(s *session) {
	l.stopRuns(func(r *run) bool { return slices.Contains(r.workers, s) })
}

// stopOutdatedRuns stops the jobs that have been dropped or given a new plan.
func (l *leader) stopOutdatedRuns() {
	l.stopRuns(func(r *run) bool {
		job := l.head.Job(r.id.Job)
		return job == nil || job.Plan != r.plan
	})
}

func (l *leader) handleFailed(failed *protocol.Failed) {
	r := l.running(failed.Run)
	if r == nil {
		return
	}
	id := r.id.Job
	l.env.Probe("meta.run_failed")
	l.env.Log().Warn("restarting a job", "job", l.head.Catalog.Relation(id).Name, "error", failed.Message)
	l.stopRuns(func(other *run) bool { return other == r })
	failures := l.runs.retries[id].failures
	l.runs.retries[id] = retry{failures: failures + 1, at: l.now + env.Backoff(l.env, failures)}
	if known := l.head.Job(id).Failure; failed.Lasting != nil && (known == nil || *known != *failed.Lasting) {
		l.propose(state.Op{Fail: &state.Fail{Job: id, Error: failed.Lasting}})
	}
}
