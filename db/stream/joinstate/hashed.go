package joinstate

import (
	"cmp"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// hashedRows is pagedRows whose sort key is a hash of the row, by which one row can be found in storage.
// A key that becomes large gives up its pages for that. New rows fall all over a key, so each would have to read
// a page once the key has outgrown memory, and this way most read nothing.
type hashedRows struct {
	*pagedRows
	large largeKeys[largeHashed]
	// overfull has the keys that Load has found stored flat with more rows than a page holds.
	// It pages them if repaging is set.
	overfull []int32
	repaging bool
	hash     [rowHashBytes]byte
}

const rowHashBytes = 4

// NewHashed returns a side whose rows can be retracted, and neither expire nor count their matches.
func NewHashed(side Side) Rows {
	r := &hashedRows{pagedRows: &pagedRows{Side: side}}
	r.sortKey = r.hashOf
	r.sets = multiset.New(side.Host, side.Cache, side.Table, multiset.Options{KeepsFlat: r.keepsFlat})
	return r
}

// hashOf's result is valid until the next call.
func (r *hashedRows) hashOf(row []byte) []byte {
	binary.BigEndian.PutUint32(r.hash[:], uint32(xxh3.Hash(row)))
	return r.hash[:]
}

func (r *hashedRows) keepsFlat(id int32) bool {
	if !r.repaging {
		r.overfull = append(r.overfull, id)
	}
	return !r.repaging
}

// Load takes a key that is stored flat to be large if the sizes of its rows add up to more than a chunk.
func (r *hashedRows) Load(ids []int32) error {
	r.overfull = r.overfull[:0]
	if err := r.sets.Load(ids...); err != nil || len(r.overfull) == 0 {
		return err
	}
	limit := int64(r.Host.ChunkRows())
	counts := make([]int64, len(r.overfull))
	sizes := make([]int64, len(r.overfull))
	var fields opstate.FieldReader
	err := r.Table.ScanAll(r.beginnings(r.overfull), func(i int, _, value []byte) bool {
		fields.Rest = value
		copies := fields.Number()
		counts[i] += copies
		sizes[i] += copies * int64(sizeOf(value))
		return sizes[i] <= limit
	})
	if err := cmp.Or(err, fields.Err); err != nil {
		return err
	}
	var small []int32
	for i, id := range r.overfull {
		if sizes[i] <= limit {
			small = append(small, id)
			continue
		}
		r.Host.Probe("join.large_key_loaded")
		large := newLargeHashed(r.Side, id, true)
		large.atLeast = counts[i]
		r.large.add(id, large)
		r.sets.MarkEmpty(id)
	}
	r.repaging = true
	defer func() { r.repaging = false }()
	return r.sets.Load(small...)
}

// beginnings returns the ranges of a chunk of rows and one more under each of some flat keys.
func (r *hashedRows) beginnings(ids []int32) []opstate.Range {
	ranges := make([]opstate.Range, len(ids))
	for i, id := range ids {
		ranges[i] = opstate.PrefixRange(r.Cache.Prefix(id))
		ranges[i].Limit = r.Host.ChunkRows() + 1
	}
	return ranges
}

func (r *hashedRows) Size(id int32) int64 {
	if large := r.large.at(id); large != nil {
		return large.atLeast
	}
	return r.pagedRows.Size(id)
}

func (r *hashedRows) Each(id int32, visit Visitor) error {
	if large := r.large.at(id); large != nil {
		return large.each(visit)
	}
	return r.pagedRows.Each(id, visit)
}

func (r *hashedRows) Store(changes Changes) error {
	if err := r.Load(changes.IDs); err != nil {
		return err
	}
	if err := r.prefetch(changes); err != nil {
		return err
	}
	var touched []*largeHashed
	for i, id := range changes.IDs {
		large := r.large.at(id)
		row, weight := changes.Encoded.Bytes(i), changes.Chunk.Op(i).Weight()
		if large == nil && r.hasOutgrownPages(id, row) {
			var err error
			large, err = r.enlarge(id)
			if err != nil {
				return err
			}
			touched = append(touched, large)
		}
		if large == nil {
			if err := r.sets.Add(id, r.hashOf(row), row, weight); err != nil {
				return err
			}
			continue
		}
		if len(large.queued) == 0 {
			touched = append(touched, large)
		}
		large.queue(r.hashOf(row), row, weight)
	}
	return r.storeQueued(touched)
}

// hasOutgrownPages takes a key's rows to be as wide as one of them. They must still fit in memory, for enlarge.
func (r *hashedRows) hasOutgrownPages(id int32, row []byte) bool {
	return r.sets.IsTree(id) && r.sets.Size(id, multiset.Current)*int64(sizeOf(row)) > r.largeSize()
}

// enlarge takes a key's rows out of their pages, and queues them.
func (r *hashedRows) enlarge(id int32) (*largeHashed, error) {
	r.Host.Probe("join.large_key")
	large := newLargeHashed(r.Side, id, false)
	err := r.pagedRows.Each(id, func(row []byte, copies int64, _ *multiset.Cursor) error {
		large.queue(r.hashOf(row), row, copies)
		return nil
	})
	for i := 0; i < len(large.queued) && err == nil; i++ {
		moved := large.queued[i]
		err = r.sets.Add(id, r.hashOf(moved.row), moved.row, -moved.weight)
	}
	r.large.add(id, large)
	return large, err
}

// storeQueued first brings what several keys are going to read into the block cache, in one batch.
func (r *hashedRows) storeQueued(keys []*largeHashed) (err error) {
	var ranges []opstate.Range
	for _, key := range keys {
		ranges = key.findQueued(ranges)
	}
	if len(keys) > 1 && len(ranges) > 1 {
		err = r.Table.ScanAll(ranges, func(int, []byte, []byte) bool { return false })
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		err = keys[i].storeQueued()
	}
	return err
}

func (r *hashedRows) Flush(id int32) {
	r.sets.Flush(id)
	if large := r.large.at(id); large != nil {
		large.flush()
	}
}

// HoldBusyKeys keeps those that are large, since each knows which new rows need no read.
func (r *hashedRows) HoldBusyKeys() {
	for _, key := range r.large {
		if key.rows.busy {
			r.Cache.Touch(key.id)
			key.rows.busy = false
		}
	}
}

func (r *hashedRows) FollowShrink(kept []int32, shrunk bool, share float64) {
	r.pagedRows.FollowShrink(kept, shrunk, share)
	if shrunk {
		r.large.renumber(kept)
	}
	for _, key := range r.large {
		key.rows.shrink(share)
	}
}

func (r *hashedRows) MemoryBytes() int64 {
	total := r.sets.MemoryBytes()
	for _, key := range r.large {
		total += key.rows.pieces.MemoryBytes() + key.rows.sets.MemoryBytes()
	}
	return total
}
