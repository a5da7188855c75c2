package upkeep

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/storage"
)

const (
	// A compactor runs one large task at a time, beside small ones that must not wait for it.
	largeTaskBytes = 4 << 20
	maxLargeTasks  = 1
	maxSmallTasks  = 8
)

// A target is what a task rewrites: a job's table, or its change log. RejectedTable belongs to job 0.
type target struct {
	job   catalog.ID
	table state.TableID
	log   bool
}

// A task is work that a compactor has been given.
type task struct {
	id     uint64
	target target
	large  bool
	worker *term.Session
	// discarded says that the target has been replaced, so that the result is of no use.
	discarded bool
	// written is set for a Difference, and takes its result.
	written func(*protocol.WrittenDifference)
	// nets is set for a Sum, and has the epochs whose changes that is to replace.
	nets *storage.EpochSpan
}

// assign gives a task to a compactor that has room for it. It returns nil if none has, or if the
// target already has a task.
func (c *Compaction) assign(to target, message protocol.Task) *task {
	if c.hasTask(to) {
		return nil
	}
	large := message.Compaction != nil && message.Compaction.InputBytes() >= largeTaskBytes ||
		message.Sum != nil && message.Sum.Tree.SizeBytes() >= largeTaskBytes
	for _, worker := range c.host.Sessions().WithRole(protocol.Compactor) {
		if c.hasRoom(worker, large) {
			c.issued++
			message.ID = c.issued
			assigned := &task{id: message.ID, target: to, large: large, worker: worker}
			c.tasks = append(c.tasks, assigned)
			worker.Conn.Send(protocol.FromMeta{Task: &message})
			return assigned
		}
	}
	c.unserved = append(c.unserved, to.job)
	return nil
}

func (c *Compaction) hasTask(to target) bool {
	return slices.ContainsFunc(c.tasks, func(t *task) bool { return t.target == to && !t.discarded })
}

func (c *Compaction) hasRoom(worker *term.Session, large bool) bool {
	room := maxSmallTasks
	if large {
		room = maxLargeTasks
	}
	for _, t := range c.tasks {
		if t.worker == worker && t.large == large {
			room--
		}
	}
	return room > 0
}

// HandleTaskDone commits a task's result, unless its job has gone meanwhile.
func (c *Compaction) HandleTaskDone(done *protocol.TaskDone) {
	i := slices.IndexFunc(c.tasks, func(t *task) bool { return t.id == done.ID })
	invariant.Check(i >= 0, "upkeep: a compactor has reported a task that it does not have")
	finished := c.tasks[i]
	c.tasks = slices.Delete(c.tasks, i, i+1)

	job := finished.target.job
	switch {
	case finished.discarded || job != 0 && c.host.Head().Job(job) == nil:
		// The collector deletes what it uploaded.
	case done.Error != "":
		c.host.Record(protocol.StoreFailed, job, "a compaction failed: %s", done.Error)
	case finished.written != nil:
		finished.written(done.Difference)
	case finished.nets != nil:
		c.commitNetting(c.host.Head().Job(job), *finished.nets, done.Sum)
	default:
		c.env.Probe("meta.compacted")
		c.host.Propose(state.Op{Compact: &state.Compact{Job: job, Table: finished.target.table, Compacted: done.Compacted, Packed: done.Packed}})
	}
}

// SessionLeft forgets a compactor's tasks, so that they are planned again.
func (c *Compaction) SessionLeft(s *term.Session) {
	c.tasks = slices.DeleteFunc(c.tasks, func(t *task) bool { return t.worker == s })
}

// WriteDifference has a compactor write out a replacement's difference, if one can take the task
// now. Only a task that succeeds calls written.
func (c *Compaction) WriteDifference(difference *protocol.Difference, written func(*protocol.WrittenDifference)) {
	to := target{job: difference.Relation.ID, table: state.RelationTable}
	if assigned := c.assign(to, protocol.Task{Difference: difference}); assigned != nil {
		assigned.written = written
	}
}

// WritingDifference reports whether a compactor is writing out this difference relation.
func (c *Compaction) WritingDifference(id catalog.ID) bool {
	return slices.ContainsFunc(c.tasks, func(t *task) bool { return t.target.job == id && t.written != nil })
}

// DiscardMerges has the results of the merges of a job's tables ignored, since it is getting other tables.
func (c *Compaction) DiscardMerges(job catalog.ID) {
	for _, t := range c.tasks {
		if t.target.job == job && !t.target.log {
			t.discarded = true
		}
	}
}
