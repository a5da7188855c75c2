package scope

import (
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// maxDoublings keeps the pause between attempts short.
const maxDoublings = 3

// ErrTimeout ends a statement that has run for longer than statement_timeout.
var ErrTimeout = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to statement timeout")

// WithTimeout returns a child token that fires after a while, unless it is stopped first.
func WithTimeout(e env.Env, parent *env.Cancel, limit time.Duration, cause error) (child *env.Cancel, stop func()) {
	child = parent.Child()
	stopped := new(env.Latch)
	e.Go("frontend timeout", func() {
		if env.WaitAny(e, limit, stopped) == env.TimedOut {
			child.Fire(cause)
		}
	})
	return child, func() {
		stopped.Set(struct{}{})
		child.Release()
	}
}

// BackOff pauses before a statement is tried again after so many conflicts. The pause is random, to part
// writers that no lock orders, such as DDL on different frontends. The first retry is immediate.
func (caller *Caller) BackOff(conflicts int) error {
	if conflicts == 1 {
		return caller.Cancel.Err()
	}
	return env.Pause(caller.Env, caller.Cancel, env.Backoff(caller.Env, min(conflicts-2, maxDoublings)))
}

// Limit gives the caller a child of a token that fires after a while, until restore is called.
func (caller *Caller) Limit(parent *env.Cancel, limit time.Duration, cause error) (restore func()) {
	before := caller.Cancel
	limited, stop := WithTimeout(caller.Env, parent, limit, cause)
	caller.Cancel = limited
	return func() {
		stop()
		caller.Cancel = before
	}
}
