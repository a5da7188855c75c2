package schedule

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const waitingForSpace = "space on the store's disk"

type actorID struct {
	run             protocol.Run
	fragment, index int
}

// JobStatuses returns how each job is doing, without its LastError. It changes nothing.
func (s *Scheduler) JobStatuses() []protocol.JobStatus {
	loads := map[actorID]protocol.Load{}
	for _, session := range s.host.Sessions() {
		for _, load := range session.Heartbeat.Actors {
			loads[actorID{load.Run, load.Fragment, load.Actor}] = load.Load
		}
	}
	head := s.host.Head()
	frontiers := head.Frontiers()
	var statuses []protocol.JobStatus
	for _, job := range head.Jobs() {
		status := protocol.JobStatus{ID: job.ID, FirstFragment: job.FirstFragment, Lag: s.lagOf(job, frontiers)}
		if r := s.runs.of(job.ID); r == nil {
			status.Waiting = s.whyNotRunning(job)
		} else {
			if s.admission.ShortOfSpace() && r.steps.wantsMore() {
				status.Waiting = waitingForSpace
			}
			status.Sources = slices.Clone(r.sourceStatuses)
			status.CheckpointTook = r.steps.lastTook
			status.CheckpointMicros = r.steps.lastDoneMicros
			status.Actors = r.actorStatuses(loads)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func (r *run) actorStatuses(loads map[actorID]protocol.Load) [][]protocol.ActorStatus {
	actors := make([][]protocol.ActorStatus, len(r.placement))
	for fragment, workers := range r.placement {
		for index, worker := range workers {
			status := protocol.ActorStatus{Node: int(worker.ID.Number), Load: loads[actorID{r.id, fragment, index}]}
			actors[fragment] = append(actors[fragment], status)
		}
	}
	return actors
}

// lagOf returns the age of the epoch through which a job is complete, or 0 if that is the newest.
func (s *Scheduler) lagOf(job *state.Job, frontiers state.Frontiers) time.Duration {
	complete := max(frontiers.Of(job), job.Start)
	if job.Backfill == nil && complete >= s.host.Head().Epoch {
		return 0
	}
	return max(time.Duration(s.env.Now().UnixMicro()-int64(complete))*time.Microsecond, 0)
}

// whyNotRunning completes the sentence "The job is waiting for".
func (s *Scheduler) whyNotRunning(job *state.Job) string {
	head := s.host.Head()
	switch {
	case job.Crashes.Quarantined():
		return "someone to resume or drop it, since it kept crashing"
	case head.Catalog.Relation(job.ID).Job.Paused:
		return "someone to resume it"
	case s.host.ReadOnly():
		return waitingForSpace
	case len(workersFor(s.host, job)) == 0:
		return "a compute node in its resource group"
	case job.Crashes.AwaitsProbation():
		return "its turn to restart after a crash"
	case s.runs.hasFailed(job.ID):
		return "a restart after its failure"
	case job.Backfill != nil && s.runs.tooManyBackfills():
		return "other jobs to finish their backfills"
	case job.Backfill != nil && !head.Frontiers().CanBackfill(job):
		return protocol.WaitingForInputs
	default:
		return "its actors to start"
	}
}
