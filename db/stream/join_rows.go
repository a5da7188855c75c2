package stream

import (
	"cmp"
	"math"
	"slices"
)

// largeKeyChunks is how many chunks' worth of rows make a join key large.
const largeKeyChunks = 8

// rowVisitor takes a stored row, which stays valid, and its node if it is in the side's bags.
type rowVisitor = func(row []byte, copies int64, node int32) error

// joinRows holds one side's rows for each entry of the join's cache. A key's rows are loaded and
// evicted together, unless it is large: then any of them may be only in storage.
type joinRows struct {
	small smallKeys
	// limit is the most rows that a small key has.
	limit int64
	large []largeEntry // by rising id
}

type largeEntry struct {
	id int32
	largeKey
}

// smallKeys holds the rows of all keys that are not large.
type smallKeys interface {
	grow()
	// load reads nothing into memory if the key has more rows in storage than the limit.
	load(id int32, limit int64) (fits bool, err error)
	// store returns the row's node, if it has one.
	store(id int32, row []byte, weight int64) int32
	// count and each see only the rows in memory, which after load is all.
	count(id int32) int64
	each(id int32, visit rowVisitor) error
	flush(id int32)
	// enlarge gives up a key that did not fit, or that has just been flushed.
	enlarge(id int32) largeKey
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
	each(visit rowVisitor) error
	flush()
	shrink(share float64)
	memoryBytes() int64
}

func newJoinRows(host Host, small smallKeys, mayBeLarge bool) *joinRows {
	if !mayBeLarge {
		return &joinRows{small: small, limit: math.MaxInt64}
	}
	return &joinRows{small: small, limit: largeKeyChunks * int64(host.ChunkRows())}
}

func (r *joinRows) position(id int32) (int, bool) {
	return slices.BinarySearchFunc(r.large, id, func(e largeEntry, id int32) int { return cmp.Compare(e.id, id) })
}

// largeAt returns nil for a small key.
func (r *joinRows) largeAt(id int32) largeKey {
	if len(r.large) > 0 {
		if i, found := r.position(id); found {
			return r.large[i].largeKey
		}
	}
	return nil
}

func (r *joinRows) enlarge(id int32) largeKey {
	i, _ := r.position(id)
	r.large = slices.Insert(r.large, i, largeEntry{id, r.small.enlarge(id)})
	return r.large[i].largeKey
}

func (r *joinRows) load(id int32) error {
	if large := r.largeAt(id); large != nil {
		return large.load()
	}
	if fits, err := r.small.load(id, r.limit); fits || err != nil {
		return err
	}
	return r.enlarge(id).load()
}

func (r *joinRows) store(id int32, row []byte, weight int64) (node int32, err error) {
	if large := r.largeAt(id); large != nil {
		return 0, large.store(row, weight)
	}
	return r.small.store(id, row, weight), nil
}

func (r *joinRows) count(id int32) int64 {
	if large := r.largeAt(id); large != nil {
		return large.count()
	}
	return r.small.count(id)
}

func (r *joinRows) each(id int32, visit rowVisitor) error {
	if large := r.largeAt(id); large != nil {
		return large.each(visit)
	}
	return r.small.each(id, visit)
}

func (r *joinRows) flush(id int32) {
	if large := r.largeAt(id); large != nil {
		large.flush()
	} else {
		r.small.flush(id)
		if r.small.count(id) > r.limit {
			r.enlarge(id)
		}
	}
}

// follow keeps step with the result of cache.shrink, and evicts the same share of each large key.
func (r *joinRows) follow(kept []int32, shrunk bool, share float64) {
	r.small.follow(kept, shrunk)
	if shrunk {
		var staying []largeEntry
		for _, entry := range r.large {
			if id, found := slices.BinarySearch(kept, entry.id); found {
				staying = append(staying, largeEntry{int32(id), entry.largeKey})
			}
		}
		r.large = staying
	}
	for _, entry := range r.large {
		entry.shrink(share)
	}
}

func (r *joinRows) memoryBytes() int64 {
	total := r.small.memoryBytes()
	for _, entry := range r.large {
		total += entry.memoryBytes()
	}
	return total
}
