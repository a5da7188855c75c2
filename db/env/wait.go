package env

import (
	"slices"
	"sync"
	"time"
)

// TimedOut is what WaitAny returns when nothing became ready in time.
const TimedOut = -1

// A Waitable is a condition that WaitAny can block on.
type Waitable interface {
	// watch reports whether the condition is ready. If it is not, and p is not nil, p is woken when that may
	// have changed.
	watch(p Parker) bool
	unwatch(p Parker)
}

// WaitAny blocks until one of the conditions is ready, and returns the lowest such index, or TimedOut. It
// takes nothing: after it, a Mailbox still has its item.
func WaitAny(e Env, timeout time.Duration, conditions ...Waitable) int {
	for i, condition := range conditions {
		if condition.watch(nil) {
			return i
		}
	}
	parker := e.NewParker()
	defer func() {
		for _, condition := range conditions {
			condition.unwatch(parker)
		}
	}()
	var deadline time.Duration
	if timeout != Forever {
		deadline = e.Monotonic() + timeout
	}
	for {
		for i, condition := range conditions {
			if condition.watch(parker) {
				return i
			}
		}
		if timeout != Forever {
			timeout = deadline - e.Monotonic()
			if timeout <= 0 {
				return TimedOut
			}
		}
		parker.Park(timeout)
	}
}

// Await blocks until the condition is ready, or returns the token's cause.
func Await(e Env, cancel *Cancel, condition Waitable) error {
	if WaitAny(e, Forever, condition, cancel) == 0 {
		return nil
	}
	return cancel.Err()
}

// Pause sleeps for d, or returns the token's cause.
func Pause(e Env, cancel *Cancel, d time.Duration) error {
	WaitAny(e, max(d, 0), cancel)
	return cancel.Err()
}

// waiters is the lock and the parked tasks of one Waitable.
type waiters struct {
	mu     sync.Mutex
	parked []Parker
}

// parkUnless adds p to those to be woken if ready is false, and returns ready. The caller holds mu.
func (w *waiters) parkUnless(ready bool, p Parker) bool {
	if !ready && p != nil && !slices.Contains(w.parked, p) {
		w.parked = append(w.parked, p)
	}
	return ready
}

func (w *waiters) unwatch(p Parker) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.Index(w.parked, p); i >= 0 {
		w.parked = slices.Delete(w.parked, i, i+1)
	}
}

// wakeAll wakes and forgets every parked task. The caller holds mu.
func (w *waiters) wakeAll() {
	for _, p := range w.parked {
		p.Wake()
	}
	clear(w.parked)
	w.parked = w.parked[:0]
}
