// Package compactor does the merging and packing that the meta leader hands out. It holds no
// state: a task that is lost is planned again, and what it uploaded is collected.
package compactor

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/storage"
)

// failureBackoff holds a failed task's report back for a second or two, so that it is not retried in a spin.
const failureBackoff = 8

// Run takes tasks until the token fires, and waits for them to stop.
func Run(e env.Env, stop *env.Cancel, follower *replica.Follower, store *storage.Store) {
	var tasks env.Group
	follower.Run(stop, func(session *replica.Session) replica.Handler {
		return &worker{env: e, store: store, session: session, tasks: &tasks}
	})
	tasks.Wait(e)
}

// A worker runs the tasks of one session. It implements replica.Handler.
type worker struct {
	env     env.Env
	store   *storage.Store
	session *replica.Session
	tasks   *env.Group
}

func (w *worker) Handle(message protocol.FromMeta) {
	if task := message.Task; task != nil {
		w.tasks.Go(w.env, "compact", func() { w.perform(task) })
	}
}

// End has nothing to do: tasks stop as they see that the session has closed.
func (*worker) End() {}

// perform runs a task and reports it. Its uploads are claimed until the report has been sent.
func (w *worker) perform(task *protocol.Task) {
	var releases []func()
	newObject := func() string {
		name, release := w.session.NewObject()
		releases = append(releases, release)
		return name
	}
	done := &protocol.TaskDone{ID: task.ID}
	err := w.carryOut(task, done, newObject)
	if err == nil && w.env.Fault("compaction.fail_after_upload") {
		err = errors.New("a fault point fired")
	}
	if w.env.Fault("compaction.stall_before_report") {
		env.WaitAny(w.env, 5*time.Second, w.session.Closed) // through two sweeps of the collector
	}
	if err != nil {
		done.Error = err.Error()
		_ = env.Pause(w.env, w.session.Closed, env.Backoff(w.env, failureBackoff)) // the report is dropped if it closed
	}
	w.session.Send(protocol.ToMeta{TaskDone: done})
	for _, release := range releases {
		release()
	}
}

// carryOut fills in a task's result. A broken invariant fails the task, and not the process.
func (w *worker) carryOut(task *protocol.Task, done *protocol.TaskDone, newObject func() string) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			w.env.Log().Error("a compaction broke an invariant", "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	switch {
	case task.Pack != nil:
		done.Packed, err = w.store.Pack(task.Pack, newObject())
	case task.Difference != nil:
		done.Difference, err = w.writeDifference(task.Difference, newObject)
	case task.Sum != nil:
		done.Sum, err = w.writeSum(task.Sum, newObject)
	case task.Compaction != nil:
		done.Compacted, err = w.store.Compact(task.Compaction, newObject, w.session.Closed.Err)
	default:
		invariant.Failf("compactor: task %d has no work", task.ID)
	}
	return err
}
