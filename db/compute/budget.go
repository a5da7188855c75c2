package compute

import "sync/atomic"

// A budget shares the node's memory for operator state among its actors, by counted bytes.
type budget struct {
	limit int64
	used  atomic.Int64
}

// account replaces an actor's counted bytes, and returns how many it may keep. Over the limit,
// each actor gives up the same fraction, and a little more so that evictions stay rare.
func (b *budget) account(counted *int64, bytes int64) (allowed int64) {
	used := b.used.Add(bytes - *counted)
	*counted = bytes
	if used <= b.limit {
		return bytes
	}
	const headroom = 0.8
	return int64(float64(bytes) * headroom * float64(b.limit) / float64(used))
}
