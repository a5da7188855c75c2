package world

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"time"
)

// A task is a coroutine. The scheduler runs it with resume, and it hands control back with yield.
type task struct {
	id     uint64
	name   string
	node   *Node
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	wake   func() // makes it ready, if it is parked
	parked bool
	stream *rand.PCG
	// callers is where teardown found it.
	callers []uintptr
}

func (w *World) spawn(node *Node, name string, run func()) {
	w.serial++
	t := &task{id: w.serial, name: name, node: node}
	t.wake = func() {
		if t.parked {
			t.parked = false
			w.ready = append(w.ready, t)
		}
	}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		defer func() {
			if cause := recover(); cause != nil {
				w.Fail(fmt.Errorf("task %s of %s panicked: %v\n%s", name, node.name, cause, debug.Stack()))
			}
		}()
		run()
	})
	w.tasks[t.id] = t
	w.ready = append(w.ready, t)
}

// TaskName returns the name of the task that is running.
func (w *World) TaskName() string { return w.current.name }

// park suspends the current task until it is woken or the deadline comes. At teardown it never
// returns: the task unwinds, and so does any deferred call that parks again.
func (w *World) park(deadline time.Duration) {
	t := w.current
	if deadline < never {
		defer w.stopTimer(w.at(deadline, t.wake))
	}
	t.parked = true
	if !t.yield(struct{}{}) {
		if t.callers == nil {
			t.callers = make([]uintptr, 32)
			t.callers = t.callers[:runtime.Callers(2, t.callers)]
		}
		runtime.Goexit()
	}
}

func (w *World) sleep(d time.Duration) { w.park(w.now + d) }

// waitList is the tasks that wait for some state to change. Each checks that state again when woken.
type waitList []*task

func (l *waitList) wait(w *World, deadline time.Duration) {
	t := w.current
	*l = append(*l, t)
	w.park(deadline)
	if i := slices.Index(*l, t); i >= 0 {
		*l = slices.Delete(*l, i, i+1)
	}
}

func (l *waitList) wakeAll() {
	for _, t := range *l {
		t.wake()
	}
}
