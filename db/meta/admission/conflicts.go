package admission

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// maxRecentKeys bounds the memory of recentKeys. Each write counts as writeOverheadKeys more than it has.
const (
	maxRecentKeys     = 4 << 20
	writeOverheadKeys = 8
)

// recentKeys remembers which keys were written in which epoch. Where it has forgotten, or two
// keys have one hash, it errs on the side of a conflict.
type recentKeys struct {
	recent []writtenKeys // oldest first
	size   int
	// The writes through the epoch forgottenThrough are not in recent. Nor are a table's writes through its epoch in forgotten.
	forgottenThrough state.Epoch
	forgotten        map[catalog.ID]state.Epoch
}

type writtenKeys struct {
	epoch state.Epoch
	protocol.Keys
}

func (r *recentKeys) remember(epoch state.Epoch, written []protocol.Keys) {
	for _, keys := range written {
		r.recent = append(r.recent, writtenKeys{epoch, keys})
		r.size += len(keys.Hashes) + writeOverheadKeys
	}
	for r.size > maxRecentKeys {
		oldest := r.recent[0]
		if r.forgotten == nil {
			r.forgotten = map[catalog.ID]state.Epoch{}
		}
		r.forgotten[oldest.Table] = oldest.epoch
		r.size -= len(oldest.Hashes) + writeOverheadKeys
		r.recent[0] = writtenKeys{}
		r.recent = r.recent[1:]
	}
}

// writtenAfter reports whether any of the keys may have been written in a later epoch.
func (r *recentKeys) writtenAfter(epoch state.Epoch, keys protocol.Keys) bool {
	if epoch < max(r.forgottenThrough, r.forgotten[keys.Table]) {
		return true
	}
	for _, other := range slices.Backward(r.recent) {
		if other.epoch <= epoch {
			break
		}
		if other.Table == keys.Table && protocol.Intersect(other.Hashes, keys.Hashes) {
			return true
		}
	}
	return false
}

// breaks reports whether any of a guard's keys may have been written after it was read.
func (r *recentKeys) breaks(guard protocol.Guard) bool {
	oldest := slices.Min(guard.ReadAt)
	if oldest < max(r.forgottenThrough, r.forgotten[guard.Table]) {
		return true
	}
	for _, other := range slices.Backward(r.recent) {
		if other.epoch <= oldest {
			break
		}
		readEarlier := func(hash uint64) bool {
			i, found := slices.BinarySearch(guard.Hashes, hash)
			return found && guard.ReadAt[i] < other.epoch
		}
		if other.Table == guard.Table && slices.ContainsFunc(other.Hashes, readEarlier) {
			return true
		}
	}
	return false
}
