package compute

import (
	"sync"
	"sync/atomic"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/memory"
)

// A budget shares the node's memory among its actors, by counted bytes. It has a limit for all that
// they hold, and a lower one for the part of that which is not yet flushed.
type budget struct {
	process        *memory.Budget
	maxBytes       int64
	unflushedBytes int64
	// holders counts those that have held at least leastShare unflushed, in a checkpoint that has yet to end.
	holders atomic.Int64

	mu sync.Mutex
	// pressure, unless nil, is set when an actor next finds the state over its limit.
	pressure *env.Latch
}

// limit returns the state that all actors together may keep now.
func (b *budget) limit() int64 { return min(b.maxBytes, b.process.StateLimit()) }

// mostHolders is how many may share the memory for unflushed work before their shares add up to more.
const mostHolders = 64

func (b *budget) leastShare() int64 { return b.unflushedBytes / mostHolders }

// unflushedShare returns what one holder may have now.
func (b *budget) unflushedShare() int64 {
	return b.unflushedBytes / min(max(b.holders.Load(), 2), mostHolders)
}

// nextPressure returns what an idle actor waits for, so that its cache does not crowd out those at work.
func (b *budget) nextPressure() *env.Latch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pressure == nil {
		b.pressure = new(env.Latch)
	}
	return b.pressure
}

func (b *budget) press() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pressure != nil {
		b.pressure.Set(struct{}{})
		b.pressure = nil
	}
}

// A stateAccount is what one actor has charged to the budget.
type stateAccount struct {
	budget *budget
	bytes  int64
}

// set replaces the counted bytes, and returns those of all actors.
func (a *stateAccount) set(bytes int64) (used int64) {
	used = a.budget.process.CountState(bytes - a.bytes)
	a.bytes = bytes
	return used
}

// excess replaces the counted bytes, and returns how many of them should be evicted. Over the limit,
// each actor gives up the same fraction, and a little more so that evictions stay rare.
func (a *stateAccount) excess(bytes int64) int64 {
	used := a.set(bytes)
	limit := a.budget.limit()
	if used <= limit || bytes == 0 {
		return 0
	}
	a.budget.press()
	const headroom = 0.8
	return bytes - int64(float64(bytes)*headroom*float64(limit)/float64(used))
}
