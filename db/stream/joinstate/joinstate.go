// Package joinstate keeps the rows of one side of a hash join, for each key in the join's cache.
//
// No key has to fit in memory. Storing a row costs at most a logarithm of the rows under its key, and so does
// asking whether there are any. A walk over a large key reads it piece by piece, and keeps little of it.
// Reads are made for a chunk's keys at once.
//
// The cycle of use is that of package opstate. After an error, discard the Rows.
package joinstate

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// Rows is one side of a join. Keys are named by their ids in the cache, and a list of them may have repeats.
type Rows interface {
	// Grow makes room for the new entries of the cache. It must follow each Find.
	Grow()
	// Load must precede Size and Each.
	Load(ids []int32) error
	// ReadAhead follows Load. It fetches in a few batches what Each would fetch key by key.
	ReadAhead(ids []int32) error
	// Size is zero for a key with no rows. Otherwise it is about the work of a sweep over them.
	Size(id int32) int64
	// Each visits the rows under a key, in no particular order.
	Each(id int32, visit Visitor) error
	// Store applies a chunk's changes. It loads what it needs, and leaves it to the caller to mark the keys dirty.
	Store(changes Changes) error
	// Flush writes a key's changes.
	Flush(id int32)
	// LikelyExpired estimates how many rows DropExpired would drop, and reports whether the expiry
	// has moved at all since the last call of that.
	LikelyExpired() (rows int64, moved bool)
	// DropExpired takes the rows that have expired from memory. It must directly follow a flush.
	DropExpired()
	// HoldBusyKeys precedes an eviction, and spares the keys that would be dear to take up again.
	HoldBusyKeys()
	// FollowShrink takes the results of Cache.Shrink, and evicts the same share of each large key.
	FollowShrink(kept []int32, shrunk bool, share float64)
	// MemoryBytes returns the counted size, without the cache's.
	MemoryBytes() int64
}

// A Visitor takes a stored row, which stays valid. If the side counts matches, the cursor is at that row.
type Visitor = func(row []byte, copies int64, at *multiset.Cursor) error

// Changes is a chunk's inserts and retractions.
type Changes struct {
	// Chunk gives the ops, Encoded each row as it is stored, and IDs its key.
	Chunk   *types.Chunk
	Encoded *types.Vector
	IDs     []int32
	// Matches has each row's number of matches, if the side counts them.
	Matches []int64
}

// Side describes one input of a join.
type Side struct {
	Host  multiset.Host
	Cache *opstate.Cache
	Table opstate.Backing
	// Columns are those of the stored rows. If Expiry is set, the first is their time.
	Columns []types.Type
	Expiry  *opstate.Expiry
}

const (
	// largeKeyChunks is how many chunks' worth of rows make a key large.
	largeKeyChunks = 8
	// usualRowBytes is the size at which a row counts as two, and so on.
	usualRowBytes = 256
)

// largeSize returns the most that the sizes of a small key's rows add up to.
func (s Side) largeSize() int64 { return largeKeyChunks * int64(s.Host.ChunkRows()) }

func sizeOf(row []byte) int32 { return 1 + int32(len(row)/usualRowBytes) }

// largeKeys has a value for each of the few keys that are kept apart for their size, by rising id.
type largeKeys[T any] []largeKey[T]

type largeKey[T any] struct {
	id   int32
	rows *T
}

func (keys largeKeys[T]) search(id int32) (int, bool) {
	return slices.BinarySearchFunc(keys, id, func(key largeKey[T], id int32) int { return cmp.Compare(key.id, id) })
}

// at returns nil for a small key.
func (keys largeKeys[T]) at(id int32) *T {
	if len(keys) > 0 {
		if i, found := keys.search(id); found {
			return keys[i].rows
		}
	}
	return nil
}

func (keys *largeKeys[T]) add(id int32, rows *T) {
	i, _ := keys.search(id)
	*keys = slices.Insert(*keys, i, largeKey[T]{id, rows})
}

// renumber follows a Cache.Shrink that has dropped entries.
func (keys *largeKeys[T]) renumber(kept []int32) {
	var staying largeKeys[T]
	for _, key := range *keys {
		if id, found := slices.BinarySearch(kept, key.id); found {
			staying = append(staying, largeKey[T]{int32(id), key.rows})
		}
	}
	*keys = staying
}

// NewForgotten returns a side that keeps nothing.
func NewForgotten() Rows { return forgotten{} }

type forgotten struct{}

func (forgotten) Grow()                               {}
func (forgotten) Load([]int32) error                  { return nil }
func (forgotten) ReadAhead([]int32) error             { return nil }
func (forgotten) Size(int32) int64                    { return 0 }
func (forgotten) Each(int32, Visitor) error           { return nil }
func (forgotten) Store(Changes) error                 { return nil }
func (forgotten) Flush(int32)                         {}
func (forgotten) LikelyExpired() (int64, bool)        { return 0, false }
func (forgotten) DropExpired()                        {}
func (forgotten) HoldBusyKeys()                       {}
func (forgotten) FollowShrink([]int32, bool, float64) {}
func (forgotten) MemoryBytes() int64                  { return 0 }
