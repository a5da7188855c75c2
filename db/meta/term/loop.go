package term

import (
	"math"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
)

const never = time.Duration(math.MaxInt64)

// Loop is the event loop of one term. Each turn runs the posted events and then the leader's own
// work. The loop then sleeps until an event arrives, or until the earliest moment that Due was asked about.
//
// Any task may call Post and Done. The other methods are for the loop's own task.
type Loop struct {
	env    env.Env
	events env.Mailbox[func()]
	done   env.Cancel
	tasks  env.Group
	// now is the monotonic time of this turn, and wakeAt that of the next at the latest.
	now, wakeAt time.Duration
}

// NewLoop returns a loop whose first turn has begun.
func NewLoop(e env.Env) *Loop { return &Loop{env: e, now: e.Monotonic()} }

// Run turns the loop until it is stopped, which returns nil, or Done fires, which returns the cause.
func (l *Loop) Run(stop *env.Cancel, work func()) error {
	for stop.Err() == nil && l.done.Err() == nil {
		l.now = l.env.Monotonic()
		l.wakeAt = never
		for _, event := range l.events.Drain() {
			event()
		}
		work()
		env.WaitAny(l.env, max(l.wakeAt-l.env.Monotonic(), 0), &l.events, stop, &l.done)
	}
	return l.done.Err()
}

// Close fires Done, and waits for the work in the background.
func (l *Loop) Close() {
	l.done.Fire(rpc.ErrClosed)
	l.tasks.Wait(l.env)
}

// Done returns the token that fires when the term is over. Firing it ends the term.
func (l *Loop) Done() *env.Cancel { return &l.done }

// Post queues an event for the next turn.
func (l *Loop) Post(event func()) { l.events.Put(event) }

// Now returns the monotonic time at which this turn began.
func (l *Loop) Now() time.Duration { return l.now }

// Due reports whether a moment has come. If it has not, the loop turns again by then.
func (l *Loop) Due(moment time.Duration) bool {
	if moment > l.now {
		l.wakeAt = min(l.wakeAt, moment)
	}
	return moment <= l.now
}

// Background runs work in a task of its own, and posts the function that it returns.
// The work may block, but only that function may touch what the loop's task owns.
func (l *Loop) Background(name string, work func() (then func())) {
	l.tasks.Go(l.env, name, func() { l.events.Put(work()) })
}
