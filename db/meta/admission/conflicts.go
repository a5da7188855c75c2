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

// recentKeys remembers which keys were written at which position. Where it has forgotten, or two
// keys have one hash, it errs on the side of a conflict.
type recentKeys struct {
	recent []writtenKeys // oldest first
	size   int
	// The writes through the epoch forgottenThrough are not in recent. Nor are a table's writes through its position in forgotten.
	forgottenThrough state.Epoch
	forgotten        map[catalog.ID]state.Position
	// lastWrite has the position of each table's newest write in this term.
	lastWrite map[catalog.ID]state.Position
}

type writtenKeys struct {
	at state.Position
	protocol.Keys
}

func (r *recentKeys) remember(transaction protocol.Admitted, written []protocol.Keys) {
	if r.lastWrite == nil {
		r.lastWrite = map[catalog.ID]state.Position{}
	}
	for _, write := range transaction.Writes {
		r.lastWrite[write.Table] = transaction.At
	}
	for _, keys := range written {
		r.recent = append(r.recent, writtenKeys{transaction.At, keys})
		r.size += len(keys.Hashes) + writeOverheadKeys
	}
	for r.size > maxRecentKeys {
		oldest := r.recent[0]
		if r.forgotten == nil {
			r.forgotten = map[catalog.ID]state.Position{}
		}
		r.forgotten[oldest.Table] = oldest.at
		r.size -= len(oldest.Hashes) + writeOverheadKeys
		r.recent[0] = writtenKeys{}
		r.recent = r.recent[1:]
	}
}

// forgotAfter reports whether some of a table's writes after a position may be missing from recent.
func (r *recentKeys) forgotAfter(at state.Position, table catalog.ID) bool {
	return at.Before(state.Through(r.forgottenThrough)) || at.Before(r.forgotten[table])
}

// tableWrittenAfter reports whether any row of a table may have been written after a position.
func (r *recentKeys) tableWrittenAfter(at state.Position, table *state.Job) bool {
	last, known := r.lastWrite[table.ID]
	if !known {
		last = state.Through(table.LastWrite)
	}
	return at.Before(last)
}

// writtenAfter reports whether any of the keys may have been written after a position.
func (r *recentKeys) writtenAfter(at state.Position, keys protocol.Keys) bool {
	if r.forgotAfter(at, keys.Table) {
		return true
	}
	for _, other := range slices.Backward(r.recent) {
		if !at.Before(other.at) {
			break
		}
		if keys.MayMeet(other.Keys) {
			return true
		}
	}
	return false
}

// listAfter returns the keys of a space that have been written after a position, and whether all of them are known.
func (r *recentKeys) listAfter(at state.Position, space protocol.LockSpace) (written []protocol.Keys, known bool) {
	for _, other := range slices.Backward(r.recent) {
		if !at.Before(other.at) {
			break
		}
		if other.Space() != space || other.Empty() {
			continue
		}
		if other.Unlisted {
			return nil, false
		}
		written = append(written, other.Keys)
	}
	return written, !r.forgotAfter(at, space.Of)
}

// breaks reports whether any of a guard's keys may have been written after it was read.
func (r *recentKeys) breaks(guard protocol.Guard) bool {
	oldest := slices.MinFunc(guard.ReadAt, state.Position.Compare)
	if r.forgotAfter(oldest, guard.Table) {
		return true
	}
	for _, other := range slices.Backward(r.recent) {
		if !oldest.Before(other.at) {
			break
		}
		readEarlier := func(hash uint64) bool {
			i, found := slices.BinarySearch(guard.Hashes, hash)
			return found && guard.ReadAt[i].Before(other.at)
		}
		switch {
		case guard.Unlisted || other.Unlisted:
			if guard.MayMeet(other.Keys) {
				return true
			}
		case other.Space() == guard.Space() && slices.ContainsFunc(other.Hashes, readEarlier):
			return true
		}
	}
	return false
}
