package compute

import "github.com/freshet-db/freshet/db/memory"

// A budget shares the node's memory for operator state among its actors, by counted bytes.
type budget struct {
	process  *memory.Budget
	maxBytes int64
}

// limit returns what all actors together may keep now.
func (b *budget) limit() int64 { return min(b.maxBytes, b.process.StateLimit()) }

// account replaces an actor's counted bytes, and returns how many it may keep. Over the limit,
// each actor gives up the same fraction, and a little more so that evictions stay rare.
func (b *budget) account(counted *int64, bytes int64) (allowed int64) {
	used := b.process.CountState(bytes - *counted)
	*counted = bytes
	limit := b.limit()
	if used <= limit {
		return bytes
	}
	const headroom = 0.8
	return int64(float64(bytes) * headroom * float64(limit) / float64(used))
}
