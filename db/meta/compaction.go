package meta

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const (
	// Trees are looked over this often while commits arrive, and otherwise only as snapshots end.
	busyPlanInterval = 50 * time.Millisecond
	idlePlanInterval = 2 * time.Second
	// A compactor runs one large task at a time, beside small ones that must not wait for it.
	largeTaskBytes = 4 << 20
	smallTasks     = 8
	// expiryStep keeps a tree whose entries expire one by one from being rewritten for each.
	expiryStep = state.Epoch(time.Hour / time.Microsecond)
)

// compaction hands out at most one task per tree or change log at a time.
type compaction struct {
	tasks     []task
	issued    uint64
	plannedAt time.Duration
	plannedOn *state.State
}

type task struct {
	id     uint64
	target target
	large  bool
	worker *session
}

// A target is a job's table, or its change log. RejectedTable belongs to job 0.
type target struct {
	job   catalog.ID
	table state.TableID
	log   bool
}

func (l *leader) planCompactions() {
	c := &l.compaction
	interval := busyPlanInterval
	if c.plannedOn == l.head {
		interval = idlePlanInterval
	}
	if !l.due(c.plannedAt + interval) {
		return
	}
	c.plannedAt, c.plannedOn = l.now, l.head
	l.due(l.now + idlePlanInterval)

	// The present is past the newest epoch in a quiet cluster, which shows that trees are at rest.
	horizons, present := l.horizons(), l.openEpoch()
	for _, job := range l.head.Jobs {
		l.compactHistory(job, present)
		for _, table := range job.Tables {
			if table.ID == state.HistoryTable {
				continue
			}
			horizon := present // operators read only their newest state
			if read := table.ID == state.RelationTable || table.ID == state.ErrorTable; read && horizons[job.ID] < l.head.Epoch {
				horizon = horizons[job.ID]
			}
			l.compactTable(job, table, horizon, present)
		}
		if pack := job.Log.PlanPack(); pack != nil {
			l.assign(target{job: job.ID, log: true}, protocol.Task{Pack: pack})
		}
	}
	plan := l.head.Rejected.PlanExpiry(present, state.RejectedSince(present-present%expiryStep))
	if plan == nil {
		plan = l.head.Rejected.PlanCompaction(present)
	}
	if plan != nil {
		l.assign(target{table: state.RejectedTable}, protocol.Task{Compaction: plan})
	}
}

// horizons returns the oldest epoch at which each relation may yet be read: by a transaction,
// by a backfill, or beside a dependant that is behind.
func (l *leader) horizons() map[catalog.ID]state.Epoch {
	oldest := l.head.Epoch
	for _, frontend := range l.sessions.withRole(protocol.Frontend) {
		oldest = min(oldest, frontend.beat.OldestEpoch)
	}
	frontiers := l.head.Frontiers()
	horizons := make(map[catalog.ID]state.Epoch, len(l.head.Jobs))
	for _, job := range l.head.Jobs {
		horizons[job.ID] = min(oldest, max(frontiers.Of(job), job.Start))
	}
	for _, job := range slices.Backward(l.head.InputsFirst()) {
		for _, input := range job.Inputs {
			horizons[input] = min(horizons[input], horizons[job.ID])
		}
	}
	return horizons
}

// assign gives a task to a compactor that has room for it, unless its target already has one.
func (l *leader) assign(target target, message protocol.Task) {
	c := &l.compaction
	if slices.ContainsFunc(c.tasks, func(t task) bool { return t.target == target }) {
		return
	}
	large := message.Compaction != nil && message.Compaction.InputBytes() >= largeTaskBytes
	for _, worker := range l.sessions.withRole(protocol.Compactor) {
		room := smallTasks
		if large {
			room = 1
		}
		for _, t := range c.tasks {
			if t.worker == worker && t.large == large {
				room--
			}
		}
		if room > 0 {
			c.issued++
			message.ID = c.issued
			c.tasks = append(c.tasks, task{id: message.ID, target: target, large: large, worker: worker})
			worker.conn.Send(protocol.FromMeta{Task: &message})
			return
		}
	}
}

func (l *leader) handleTaskDone(done *protocol.TaskDone) {
	c := &l.compaction
	i := slices.IndexFunc(c.tasks, func(t task) bool { return t.id == done.ID })
	target := c.tasks[i].target
	c.tasks = slices.Delete(c.tasks, i, i+1)
	switch {
	case target.job != 0 && l.head.Job(target.job) == nil:
	case done.Error != "":
		l.record(protocol.StoreFailed, target.job, "a compaction failed: %s", done.Error)
	case done.Difference != nil:
		l.finishSwitch(done)
	default:
		l.env.Probe("meta.compacted")
		l.propose(state.Op{Compact: &state.Compact{Job: target.job, Table: target.table, Compacted: done.Compacted, Packed: done.Packed}})
	}
}

func (l *leader) abandonTasksOf(s *session) {
	l.compaction.tasks = slices.DeleteFunc(l.compaction.tasks, func(t task) bool { return t.worker == s })
}
