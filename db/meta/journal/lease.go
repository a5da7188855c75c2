package journal

import (
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

const (
	// leaseLength is how long the leader answers reads after it last knew that it was not fenced.
	leaseLength = 400 * time.Millisecond
	// leaseWait is how long a successor writes nothing. The margin covers the drift of both clocks.
	leaseWait = leaseLength + leaseLength/20
)

// Lease is the time during which no other leader can acknowledge anything, so that this one may
// answer reads from memory. It is safe for concurrent use. The zero value is not held.
type Lease struct {
	// until is the monotonic time at which it ends.
	until atomic.Int64
}

// Held reports whether the lease still runs.
func (l *Lease) Held(e env.Env) bool { return e.Monotonic() < time.Duration(l.until.Load()) }

// Revoke ends the lease now.
func (l *Lease) Revoke() { l.until.Store(0) }

func (l *Lease) extendTo(moment time.Duration) { l.until.Store(int64(moment)) }
