package joinstate

import (
	"slices"

	"github.com/freshet-db/freshet/db/stream/multiset"
)

// pagedRows keeps each key's rows as a multiset, which has pages once it outgrows one.
type pagedRows struct {
	Side
	*rowExpiry
	sets    *multiset.Sets
	sortKey func(row []byte) []byte
	// sweeping is set during DropExpired.
	sweeping bool

	cursor multiset.Cursor
	walked []int32
}

// One ReadAhead fetches at most readAheadChunks chunks' worth of rows, and fewer if they take more than
// readAheadRowBytes of memory each.
const (
	readAheadChunks   = 256
	readAheadRowBytes = 128
)

// CountedRows is a side whose rows can count their matches.
type CountedRows interface {
	Rows
	// EachAfter goes on with an Each that was stopped at a row. Flushes and evictions may have come between.
	EachAfter(id int32, row []byte, visit Visitor) error
}

// NewPaged returns a side whose rows can be retracted, can expire, and can count their matches.
func NewPaged(side Side) CountedRows {
	r := &pagedRows{Side: side, rowExpiry: newRowExpiry(side), sortKey: func([]byte) []byte { return nil }}
	var options multiset.Options
	if side.Expiry != nil {
		options = multiset.Options{Expiry: side.Expiry, RowTime: r.rowTime}
	}
	r.sets = multiset.New(side.Host, side.Cache, side.Table, options)
	return r
}

func (r *pagedRows) rowTime(row []byte) int64 {
	time := r.timeOf(row)
	if r.sweeping {
		r.survives(time)
	}
	return time
}

func (r *pagedRows) Grow()                  { r.sets.Grow() }
func (r *pagedRows) Load(ids []int32) error { return r.sets.Load(ids...) }

// ReadAhead gives each key that has pages an equal share of what it may fetch. Its first loop also brings the other
// keys' rows into the processor's cache, with the misses overlapping.
func (r *pagedRows) ReadAhead(ids []int32) error {
	r.walked = r.walked[:0]
	for _, id := range ids {
		if r.sets.MayReadPages(id) {
			r.walked = append(r.walked, id)
		}
	}
	if len(r.walked) == 0 {
		return nil
	}
	slices.Sort(r.walked)
	r.walked = slices.Compact(r.walked)
	chunkRows := int64(r.Host.ChunkRows())
	share := min(readAheadChunks*chunkRows/int64(len(r.walked)), r.largeSize())
	step := max(chunkRows/64, 1) // few leaves have fewer rows
	var sets []int32
	var positions []int64
	for _, id := range r.walked {
		for position := int64(0); position < min(r.sets.Size(id, multiset.Current), share); position += step {
			sets = append(sets, id)
			positions = append(positions, position)
		}
	}
	mostBytes := readAheadChunks * chunkRows * readAheadRowBytes
	return r.sets.PrefetchPositionsUpTo(mostBytes, len(sets), func(i int) (int32, int64) { return sets[i], positions[i] })
}

func (r *pagedRows) Size(id int32) int64 { return r.sets.Size(id, multiset.Current) }

func (r *pagedRows) Each(id int32, visit Visitor) error {
	if r.sets.Size(id, multiset.Current) == 0 {
		return nil
	}
	r.cursor = r.sets.Cursor(id, multiset.Current)
	return walkOn(&r.cursor, r.cursor.First(), visit)
}

func (r *pagedRows) EachAfter(id int32, row []byte, visit Visitor) error {
	r.cursor = r.sets.Cursor(id, multiset.Current)
	next := append(slices.Clip(row), 0)
	return walkOn(&r.cursor, r.cursor.Seek(nil, next), visit)
}

// walkOn visits the cursor's row, if it has found one, and all that follow.
func walkOn(c *multiset.Cursor, found bool, visit Visitor) error {
	for ; found; found = c.Next() {
		if err := visit(c.Row(), c.Copies(), c); err != nil {
			return err
		}
	}
	return c.Err()
}

func (r *pagedRows) Store(changes Changes) error {
	if err := r.Load(changes.IDs); err != nil {
		return err
	}
	err := r.prefetch(changes)
	for i := 0; i < len(changes.IDs) && err == nil; i++ {
		var matches int64
		if changes.Matches != nil {
			matches = changes.Matches[i]
		}
		err = r.sets.AddMatched(changes.IDs[i], nil, changes.Encoded.Bytes(i), changes.Chunk.Op(i).Weight(), matches)
	}
	return err
}

// prefetch reads the pages that some changes fall in.
func (r *pagedRows) prefetch(changes Changes) error {
	return r.sets.Prefetch(len(changes.IDs), func(i int) (int32, []byte, []byte) {
		row := changes.Encoded.Bytes(i)
		return changes.IDs[i], r.sortKey(row), row
	})
}

func (r *pagedRows) Flush(id int32) { r.sets.Flush(id) }
func (r *pagedRows) HoldBusyKeys()  {}

func (r *pagedRows) DropExpired() {
	if r.rowExpiry == nil {
		return
	}
	r.beginSweep()
	r.sweeping = true
	r.sets.DropExpired()
	r.sweeping = false
}

func (r *pagedRows) FollowShrink(kept []int32, shrunk bool, share float64) {
	r.cursor = multiset.Cursor{}
	r.sets.FollowShrink(kept, shrunk, share)
}

func (r *pagedRows) MemoryBytes() int64 { return r.sets.MemoryBytes() }
