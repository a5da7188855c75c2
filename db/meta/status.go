package meta

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const (
	maxEvents       = 500
	waitingForSpace = "space on the store's disk"
)

// record logs an event and keeps it for the status.
func (l *leader) record(kind protocol.EventKind, job catalog.ID, format string, args ...any) {
	event := protocol.Event{AtMicros: l.env.Now().UnixMicro(), Kind: kind, Job: job, Message: fmt.Sprintf(format, args...)}
	event.ID = 1
	if len(l.history) > 0 {
		event.ID += l.history[len(l.history)-1].ID
	}
	switch kind {
	case protocol.JobFailed, protocol.StoreFailed:
		l.env.Log().Warn(event.Message)
	case protocol.JobCreated:
		l.env.Log().Debug(event.Message)
	default:
		l.env.Log().Info(event.Message)
	}
	l.history = append(l.history[max(len(l.history)+1-maxEvents, 0):], event)
}

func (l *leader) recordNode(kind protocol.EventKind, s *session, what string) {
	l.record(kind, 0, "%s %s %s", s.Role, s.Listen, what)
	event := &l.history[len(l.history)-1]
	event.Role, event.Listen = s.Role, s.Listen
}

func (l *leader) nameOf(job catalog.ID) string { return l.head.Catalog.Relation(job).Name }

func (l *leader) status(asker *session) *protocol.Status {
	status := &protocol.Status{AtMicros: l.env.Now().UnixMicro(), Asker: int(asker.id.Number), Events: slices.Clone(l.history)}
	status.Nodes = append(status.Nodes, protocol.NodeStatus{Role: protocol.Leader, Process: l.identity.Process, Usage: l.identity.Usage()})
	type actor struct {
		run             protocol.Run
		fragment, index int
	}
	loads := map[actor]protocol.Load{}
	for _, s := range l.sessions.all {
		status.Nodes = append(status.Nodes, protocol.NodeStatus{ID: int(s.id.Number), Role: s.Role, Address: s.Address, Process: s.Process, Usage: s.beat.Usage, Activities: s.beat.Activities})
		for _, load := range s.beat.Actors {
			loads[actor{load.Run, load.Fragment, load.Actor}] = load.Load
		}
	}
	frontiers := l.head.Frontiers()
	for _, job := range l.head.Jobs {
		js := protocol.JobStatus{ID: job.ID, FirstFragment: job.FirstFragment, Lag: l.lagOf(job, frontiers), LastError: l.lastError(job.ID)}
		if r := l.runs.byJob[job.ID]; r == nil {
			js.Waiting = l.whyNotRunning(job)
		} else {
			if l.space.short && r.wanted > r.checkpoint {
				js.Waiting = waitingForSpace
			}
			js.Sources = slices.Clone(r.readings)
			js.CheckpointTook, js.CheckpointMicros = r.lastTook, r.lastDoneMicros
			js.Actors = make([][]protocol.ActorStatus, len(r.placement))
			for fragment, workers := range r.placement {
				for index, worker := range workers {
					js.Actors[fragment] = append(js.Actors[fragment], protocol.ActorStatus{Node: int(worker.id.Number), Load: loads[actor{r.id, fragment, index}]})
				}
			}
		}
		status.Jobs = append(status.Jobs, js)
	}
	return status
}

func (l *leader) lagOf(job *state.Job, frontiers state.Frontiers) time.Duration {
	complete := max(frontiers.Of(job), job.Start)
	if job.Backfill == nil && complete >= l.head.Epoch {
		return 0
	}
	return max(time.Duration(l.env.Now().UnixMicro()-int64(complete))*time.Microsecond, 0)
}

func (l *leader) lastError(job catalog.ID) *protocol.Event {
	for _, event := range slices.Backward(l.history) {
		if event.Job == job && event.Kind == protocol.JobFailed {
			return &event
		}
	}
	return nil
}

func (l *leader) whyNotRunning(job *state.Job) string {
	switch {
	case job.Crashes.Quarantined():
		return "someone to resume or drop it, since it kept crashing"
	case l.head.Catalog.Relation(job.ID).Job.Paused:
		return "someone to resume it"
	case l.space.readOnly:
		return waitingForSpace
	case len(l.workersFor(job)) == 0:
		return "a compute node in its resource group"
	case job.Crashes.AwaitsProbation():
		return "its turn to restart after a crash"
	case l.runs.retries[job.ID].failures > 0:
		return "a restart after its failure"
	case job.Backfill != nil && l.tooManyBackfills():
		return "other jobs to finish their backfills"
	case job.Backfill != nil && l.head.Frontiers().OfInputs(job) < job.Start:
		return protocol.WaitingForInputs
	default:
		return "its actors to start"
	}
}
