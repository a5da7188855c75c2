package meta

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const (
	// switchLag is how far behind its view a replacement may be when a switch begins.
	switchLag = state.Epoch(250 * time.Millisecond / time.Microsecond)
	// switchPatience is how long a view waits for its replacement to draw level.
	switchPatience = 2 * time.Second
	switchRetry    = 5 * time.Second
)

// A switchover is an attempt to put a successor in its view's place.
//
// It cuts an empty epoch with a tick for the view, which keeps the view's frontier short of it,
// and holds the view and the successor back from it. Once their difference is level with them, a
// compactor writes that out as the view's change in the epoch. Only the tick is durable: if the
// attempt is given up, or the leader is lost, the view takes an empty step and goes on.
type switchover struct {
	catalog.Replacement
	// epoch is 0 between attempts.
	epoch state.Epoch
	// giveUpAt is set once the view waits, and task once the difference is being written.
	giveUpAt, retryAt time.Duration
	task              uint64
}

func (l *leader) driveReplacements() {
	l.switchovers = slices.DeleteFunc(l.switchovers, func(s *switchover) bool { return l.head.Job(s.Difference) == nil })
	for _, r := range l.head.Catalog.Relations {
		if r.IsDifference() && !slices.ContainsFunc(l.switchovers, func(s *switchover) bool { return s.Difference == r.ID }) {
			l.switchovers = append(l.switchovers, &switchover{Replacement: *r.Replacement})
		}
	}
	for _, s := range l.switchovers {
		if s.epoch == 0 && l.due(s.retryAt) && l.readyToSwitch(s) {
			l.cut(nil)
			s.epoch = l.openEpoch()
			l.propose(state.Op{Cut: &state.Cut{Epoch: s.epoch, Ticks: []catalog.ID{s.View}}})
		}
		if s.epoch != 0 {
			l.advanceSwitch(s)
		}
	}
}

// readyToSwitch reports whether the replacement has caught up, and no backfill reads the view's old rows.
func (l *leader) readyToSwitch(s *switchover) bool {
	frontiers := l.head.Frontiers()
	return !l.head.Catalog.Relation(s.View).Job.Paused && len(l.sessions.withRole(protocol.Compactor)) > 0 &&
		!slices.ContainsFunc(l.head.Dependants(s.View), func(job *state.Job) bool { return job.Backfill != nil }) &&
		frontiers.Of(l.head.Job(s.Difference))+switchLag >= frontiers.Of(l.head.Job(s.View))
}

func (l *leader) advanceSwitch(s *switchover) {
	if slices.ContainsFunc(l.compaction.tasks, func(t task) bool { return t.id == s.task }) {
		return
	}
	frontiers, difference := l.head.Frontiers(), l.head.Job(s.Difference)
	if s.giveUpAt == 0 && frontiers.Of(l.head.Job(s.View)) == s.epoch-1 {
		s.giveUpAt = l.now + switchPatience
	}
	switch {
	case s.giveUpAt != 0 && l.due(s.giveUpAt):
		l.env.Probe("meta.switch_given_up")
		*s = switchover{Replacement: s.Replacement, retryAt: l.now + switchRetry}
		l.due(s.retryAt)
	case frontiers.Of(difference) == s.epoch-1:
		issued := l.compaction.issued
		l.assign(target{job: s.Difference, table: state.RelationTable}, protocol.Task{Difference: &protocol.Difference{
			Relation: l.head.Catalog.Relation(s.Difference), Tree: difference.Tree(state.RelationTable),
			Epoch: s.epoch, Keep: l.head.Job(s.View).History != nil,
		}})
		if l.compaction.issued > issued {
			s.task = l.compaction.issued
		}
	}
}

// heldAtSwitch reports whether a job must not take a step yet.
func (l *leader) heldAtSwitch(job catalog.ID, epoch state.Epoch) bool {
	return slices.ContainsFunc(l.switchovers, func(s *switchover) bool {
		return s.epoch != 0 && epoch >= s.epoch && (job == s.View || job == s.Successor)
	})
}

// finishSwitch takes the written difference. The runs that it outdates are stopped before any
// compute node sees the new state.
func (l *leader) finishSwitch(done *protocol.TaskDone) {
	s := l.switchovers[slices.IndexFunc(l.switchovers, func(s *switchover) bool { return s.task == done.ID })]
	for i, t := range l.compaction.tasks {
		if t.target.job == s.View && !t.target.log {
			l.compaction.tasks[i].target.job = s.Successor // its trees are gone, as that job is about to be
		}
	}
	l.env.Probe("meta.view_replaced")
	l.propose(state.Op{Replace: &state.Replace{Replacement: s.Replacement, Epoch: s.epoch, Log: done.Difference.Parts, History: done.Difference.History}})
	l.record(protocol.JobReplaced, s.View, "%q has switched to its new query", l.nameOf(s.View))
	l.stopOutdatedRuns()
}
