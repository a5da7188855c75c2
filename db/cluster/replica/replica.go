package replica

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
)

// settleTime is how long a hold keeps every later epoch readable, while its reader may be choosing one.
// From then on it keeps only its own, so that an idle transaction costs one snapshot's worth of storage.
const settleTime = 2 * time.Second

// Replica is the newest durable state that this role has heard of, and the older ones that are
// still held. It is safe for concurrent use.
type Replica struct {
	mu      sync.Mutex
	current *state.State
	changed *env.Latch
	holds   []*Hold
}

// A Hold keeps the objects of one state from being collected, for as long as the session lasts.
type Hold struct {
	*state.State
	// Changed is set once the replica has a newer state.
	Changed *env.Latch
	replica *Replica
	// readAt, unless 0, is the epoch that the reader has chosen.
	readAt state.Epoch
	// settlesAt is 0 until a heartbeat has reported the hold.
	settlesAt time.Duration
}

// ReadAt keeps an epoch readable in later states too, for as long as the hold lasts.
func (h *Hold) ReadAt(epoch state.Epoch) {
	h.replica.mu.Lock()
	defer h.replica.mu.Unlock()
	h.readAt = epoch
}

// Current returns the newest state, which is nil before the first session. Only a held state's
// objects may be read.
func (r *Replica) Current() *state.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// Hold holds the newest state, once there has been a session. Release it.
func (r *Replica) Hold() *Hold {
	r.mu.Lock()
	defer r.mu.Unlock()
	hold := &Hold{State: r.current, Changed: r.changed, replica: r}
	r.holds = append(r.holds, hold)
	return hold
}

// Release gives up the hold. It may be called again, and on nil.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	r := h.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.holds, h); i >= 0 {
		r.holds = slices.Delete(r.holds, i, i+1)
	}
}

func (r *Replica) apply(entry *protocol.Entry) {
	current := r.Current()
	invariant.Check(entry.Index == current.Index+1, "replica: a log entry does not follow the last")
	next := entry.Result // set if the leader is in this process
	if next == nil {
		next = current.Apply(entry.Ops...).AsEntry(entry.Index)
	}
	r.replace(next)
}

func (r *Replica) replace(next *state.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = next
	r.changed.Set(struct{}{})
	r.changed = new(env.Latch)
}

// heartbeat reports what is held. Any later hold is on the state that its Index names, or a newer one.
func (r *Replica) heartbeat(now time.Duration) *protocol.Heartbeat {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == nil {
		return &protocol.Heartbeat{}
	}
	beat := &protocol.Heartbeat{Index: r.current.Index, OldestEpoch: r.current.Epoch}
	for _, hold := range r.holds {
		beat.Held = append(beat.Held, hold.Index)
		hold.settlesAt = cmp.Or(hold.settlesAt, now+settleTime)
		if now < hold.settlesAt {
			beat.OldestEpoch = min(beat.OldestEpoch, hold.Epoch)
		}
		// A reader that has not chosen may yet pin the last epoch that its state has writes in.
		beat.OldSnapshots = append(beat.OldSnapshots, cmp.Or(hold.readAt, max(hold.Epoch, hold.Open)))
	}
	slices.Sort(beat.OldSnapshots)
	beat.OldSnapshots = slices.DeleteFunc(slices.Compact(beat.OldSnapshots), func(epoch state.Epoch) bool { return epoch >= beat.OldestEpoch })
	slices.Sort(beat.Held)
	beat.Held = slices.Compact(beat.Held)
	return beat
}
