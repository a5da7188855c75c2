package meta

import (
	"time"

	"github.com/freshet-db/freshet/db/cluster/state"
)

// A job that reads now() says with each commit when the clock will next change its result. Its
// frontier stops short of that moment until it has taken a step at or after it. In between it costs nothing.

// clockWantsEpoch reports whether a job's moment has come and no epoch has been cut since. The clock
// alone cuts at most one epoch a barrier interval.
func (l *leader) clockWantsEpoch() bool {
	var soonest state.Epoch
	for _, r := range l.runs.all {
		if job := l.head.Job(r.id.Job); job.WakeAt > l.head.Epoch && job.Backfill == nil {
			soonest = state.Sooner(soonest, job.WakeAt)
		}
	}
	if soonest == 0 {
		return false
	}
	wait := time.Duration(int64(soonest)-l.env.Now().UnixMicro()) * time.Microsecond
	return l.due(max(l.now+wait, l.epochs.lastCut+l.barrierInterval()))
}

// stepForClock steps a job that has nothing else to do, if its moment has passed. One step at the
// newest epoch makes up for any number of missed moments.
func (l *leader) stepForClock(r *run, job *state.Job, frontiers state.Frontiers) {
	if job.WakeAt == 0 || len(r.unfinished) > 0 {
		return
	}
	epoch := frontiers.OfInputs(job)
	for _, s := range l.switchovers {
		if s.epoch != 0 && (job.ID == s.View || job.ID == s.Successor) {
			epoch = min(epoch, s.epoch-1)
		}
	}
	if job.WakeAt <= epoch {
		l.env.Probe("meta.clock_step")
		r.issue(l.withWatermarks(r, job, l.stepFor(job, epoch)), l.now)
	}
}
