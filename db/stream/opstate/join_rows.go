package opstate

import (
	"cmp"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/types"
)

// largeKeyChunks is how many chunks' worth of rows make a join key large.
const largeKeyChunks = 8

// A RowVisitor takes a stored row, which stays valid, and its node if it is in a multiset of a small key.
type RowVisitor = func(row []byte, copies int64, node int32) error

// JoinRows holds one side's rows for each entry of a join's cache. A key's rows are loaded and
// evicted together, unless it has so many that it is large: then any of them may be only in storage.
type JoinRows struct {
	small smallKeys
	// limit is the most rows that a small key has.
	limit int64
	large []largeEntry // by rising id
	// sets is set if it is what holds the small keys.
	sets      *Multisets
	rowExpiry *rowExpiry
}

type largeEntry struct {
	id  int32
	key largeKey
}

// smallKeys holds the rows of all keys that are not large.
type smallKeys interface {
	// grow makes room for the new entries of the cache.
	grow()
	// load reads nothing into memory if the key has more rows in storage than the limit.
	load(id int32, limit int64) (fits bool, err error)
	// store returns the row's node, if it has one.
	store(id int32, row []byte, weight int64) int32
	// count and each see only the rows in memory, which after load is all.
	count(id int32) int64
	each(id int32, visit RowVisitor) error
	flush(id int32)
	// enlarge gives up a key that did not fit, or that has just been flushed.
	enlarge(id int32) largeKey
	// follow takes the results of Cache.Shrink.
	follow(kept []int32, shrunk bool)
	dropExpired()
	memoryBytes() int64
}

// largeKey holds the rows of one key, in the stored layout of its smallKeys.
type largeKey interface {
	// load counts the rows that are only in storage.
	load() error
	store(row []byte, weight int64) error
	count() int64
	each(visit RowVisitor) error
	flush()
	shrink(share float64)
	memoryBytes() int64
}

// JoinInput describes one side of a join to its JoinRows.
type JoinInput struct {
	Cache *Cache
	// Columns are those of the stored rows. If Expiry is set, the first is their time.
	Columns []types.Type
	Expiry  *Expiry
	// ChunkRows scales the number of rows at which a key becomes large.
	ChunkRows int
}

func newJoinRows(input JoinInput, mayBeLarge bool) *JoinRows {
	r := &JoinRows{limit: math.MaxInt64, rowExpiry: newRowExpiry(input.Expiry, input.Columns)}
	if mayBeLarge {
		r.limit = largeKeyChunks * int64(input.ChunkRows)
	}
	return r
}

// NewLoggedRows keeps rows that are never retracted, and whose matches are not counted, in a rowLog.
func NewLoggedRows(input JoinInput, table Backing) *JoinRows {
	// Rows that expire are swept where they stand, so a key's must be in memory together.
	r := newJoinRows(input, input.Expiry == nil)
	r.small = &rowLog{cache: input.Cache, table: table, rowExpiry: r.rowExpiry}
	return r
}

// NewMultisetRows keeps rows in Multisets. Only if they are hashed can a key become large.
// With countsMatches, the join keeps a number of matches with each row.
func NewMultisetRows(input JoinInput, table Backing, hashed, countsMatches bool) *JoinRows {
	invariant.Check(!hashed || !countsMatches, "opstate: the rows of a large key cannot count their matches")
	r := newJoinRows(input, hashed)
	r.sets = NewMultisets(input.Cache, table)
	r.sets.rowExpiry = r.rowExpiry
	r.small = joinMultisets{sets: r.sets, hashed: hashed, countsMatches: countsMatches}
	return r
}

// NewForgottenRows keeps nothing.
func NewForgottenRows(input JoinInput) *JoinRows {
	r := newJoinRows(input, false)
	r.small = noRows{}
	return r
}

// Grow makes room for the new entries of the cache. It must follow each Find.
func (r *JoinRows) Grow() { r.small.grow() }

// LoadsToStore reports whether Load must precede Store.
func (r *JoinRows) LoadsToStore() bool { return r.sets != nil }

// SetMatches gives its number of matches to a row that has just been stored.
func (r *JoinRows) SetMatches(node int32, matches int64) { r.sets.nodes[node].matches = matches }

// AddMatches changes the number of matches of a row that Each has visited, and returns the new number.
func (r *JoinRows) AddMatches(node int32, change int64) int64 {
	row := &r.sets.nodes[node]
	row.matches += change
	row.changed = true
	return row.matches
}

// LikelyExpired estimates how many rows DropExpired would drop, and reports whether the expiry
// has moved at all since the last call of that.
func (r *JoinRows) LikelyExpired() (rows int64, moved bool) {
	if e := r.rowExpiry; e != nil && e.expiry.neededFrom != e.sweptAt {
		return e.likelyExpired(), true
	}
	return 0, false
}

// DropExpired takes the rows that have expired from memory. It must directly follow a flush.
func (r *JoinRows) DropExpired() {
	if r.rowExpiry != nil {
		r.rowExpiry.beginSweep()
		r.small.dropExpired()
	}
}

func (r *JoinRows) position(id int32) (int, bool) {
	return slices.BinarySearchFunc(r.large, id, func(e largeEntry, id int32) int { return cmp.Compare(e.id, id) })
}

// largeAt returns nil for a small key.
func (r *JoinRows) largeAt(id int32) largeKey {
	if len(r.large) > 0 {
		if i, found := r.position(id); found {
			return r.large[i].key
		}
	}
	return nil
}

func (r *JoinRows) enlarge(id int32) largeKey {
	i, _ := r.position(id)
	r.large = slices.Insert(r.large, i, largeEntry{id, r.small.enlarge(id)})
	return r.large[i].key
}

// Load must precede Count and Each of a key. It reads its rows, or counts them if it is large.
func (r *JoinRows) Load(id int32) error {
	if large := r.largeAt(id); large != nil {
		return large.load()
	}
	if fits, err := r.small.load(id, r.limit); fits || err != nil {
		return err
	}
	return r.enlarge(id).load()
}

// Store inserts a row under a key, or with a weight of -1 retracts it. It returns the row's node, if it has one.
func (r *JoinRows) Store(id int32, row []byte, weight int64) (node int32, err error) {
	if large := r.largeAt(id); large != nil {
		return 0, large.store(row, weight)
	}
	return r.small.store(id, row, weight), nil
}

// Count returns the number of rows under a key.
func (r *JoinRows) Count(id int32) int64 {
	if large := r.largeAt(id); large != nil {
		return large.count()
	}
	return r.small.count(id)
}

// Each visits the rows under a key, in no particular order.
func (r *JoinRows) Each(id int32, visit RowVisitor) error {
	if large := r.largeAt(id); large != nil {
		return large.each(visit)
	}
	return r.small.each(id, visit)
}

// Flush writes a key's changes. A key that has outgrown the limit is large from then on.
func (r *JoinRows) Flush(id int32) {
	if large := r.largeAt(id); large != nil {
		large.flush()
	} else {
		r.small.flush(id)
		if r.small.count(id) > r.limit {
			r.enlarge(id)
		}
	}
}

// FollowShrink takes the results of Cache.Shrink, and evicts the same share of each large key.
func (r *JoinRows) FollowShrink(kept []int32, shrunk bool, share float64) {
	r.small.follow(kept, shrunk)
	if shrunk {
		var staying []largeEntry
		for _, entry := range r.large {
			if id, found := slices.BinarySearch(kept, entry.id); found {
				staying = append(staying, largeEntry{int32(id), entry.key})
			}
		}
		r.large = staying
	}
	for _, entry := range r.large {
		entry.key.shrink(share)
	}
}

// MemoryBytes returns the counted size, without the cache's.
func (r *JoinRows) MemoryBytes() int64 {
	total := r.small.memoryBytes()
	for _, entry := range r.large {
		total += entry.key.memoryBytes()
	}
	return total
}

// noRows is a join side that forgets what it is given.
type noRows struct{}

func (noRows) grow()                            {}
func (noRows) load(int32, int64) (bool, error)  { return true, nil }
func (noRows) store(int32, []byte, int64) int32 { return 0 }
func (noRows) count(int32) int64                { return 0 }
func (noRows) each(int32, RowVisitor) error     { return nil }
func (noRows) flush(int32)                      {}
func (noRows) enlarge(int32) largeKey           { panic("opstate: a key with no rows became large") }
func (noRows) follow([]int32, bool)             {}
func (noRows) dropExpired()                     {}
func (noRows) memoryBytes() int64               { return 0 }
