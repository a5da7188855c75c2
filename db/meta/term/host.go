// Package term is what the parts of the meta leader share during one term of leadership: the event
// loop, the sessions, and the Host through which a part reaches the cluster's state.
//
// One task runs the loop and owns every part, so the parts need no locks and must never block.
// Slow work goes to Loop.Background.
package term

import (
	"strconv"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const defaultBarrierMillis = 1000

// Host is the leader, as one of its parts sees it.
type Host interface {
	// Head returns the state with every proposed op applied.
	Head() *state.State
	// Durable returns the state that the log holds. Other roles see no later one.
	Durable() *state.State
	// Propose applies an op to Head at once, and queues it for the log.
	Propose(op state.Op)

	// Now returns the monotonic time at which this turn of the loop began.
	Now() time.Duration
	// Due reports whether a moment has come. If it has not, the loop turns again by then.
	Due(moment time.Duration) bool

	// Sessions returns the connected roles.
	Sessions() Sessions
	// Record logs an event and shows it in the cluster's status. The job is 0 if none is concerned.
	Record(kind protocol.EventKind, job catalog.ID, format string, args ...any)
}

// OpenEpoch returns the epoch that a write would join. It follows the wall clock but never goes back.
func OpenEpoch(head *state.State, wallClock time.Time) state.Epoch {
	if head.Open != 0 {
		return head.Open
	}
	present := state.Epoch(max(wallClock.UnixMicro(), 0))
	return max(present, head.Epoch+1)
}

// BarrierInterval returns the longest that an epoch lasts, or that a source's rows wait for a commit.
func BarrierInterval(head *state.State) time.Duration {
	return time.Duration(PositiveSetting(head, "barrier_interval_ms", defaultBarrierMillis)) * time.Millisecond
}

// CommitInterval returns the least time between the starts of two log entries.
func CommitInterval(head *state.State) time.Duration {
	return time.Duration(PositiveSetting(head, "commit_interval_ms", 0)) * time.Millisecond
}

// PositiveSetting returns a system setting, or the fallback if it is unset or not positive.
func PositiveSetting(head *state.State, name string, fallback int) int {
	if setting, ok := head.Catalog.Settings[name]; ok {
		if n, err := strconv.Atoi(setting); err == nil && n > 0 {
			return n
		}
	}
	return fallback
}
