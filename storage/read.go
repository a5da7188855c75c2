package storage

import (
	"bytes"
	"slices"
)

// Iterator reads the keys of a tree at one epoch, in order. It starts with SeekGE, must be closed,
// and is not safe for concurrent use. After an error it stays invalid.
type Iterator struct {
	merger *merger
	epoch  Epoch
	upper  []byte
	// key is the furthest reached: that of the last seek, or of the last entry looked at since.
	key     []byte
	decided bool // the version of key that is visible at epoch has been met
	sought  bool
	current *entry
	err     error
	// expected is the argument of Expect, and following its part from the range that the iterator is in.
	expected, following []KeyRange
}

// NewIterator returns an iterator. It opens an SST only when it needs one of its entries.
func (s *Store) NewIterator(t *Tree, epoch Epoch) *Iterator {
	it := &Iterator{merger: newMerger(s, t.value().Stack, epoch, accessRange), epoch: epoch, err: t.checkReadable(epoch)}
	if ahead := it.merger.ahead; ahead != nil {
		ahead.upcoming = it.upcoming
	}
	return it
}

// Expect says which ranges will be read with SeekRange, so that what they need from the bucket is fetched
// concurrently. They are sorted by Lower, and their limits only size the requests. It keeps the slice.
func (it *Iterator) Expect(ranges []KeyRange) { it.expected = ranges }

// SeekRange is SetUpperBound and SeekGE for the expected range with an index.
func (it *Iterator) SeekRange(index int) bool {
	it.following = it.expected[index:]
	it.upper = it.following[0].Upper
	it.merger.ahead.moveTo(index)
	return it.seek(it.following[0].Lower)
}

func (it *Iterator) upcoming() []KeyRange {
	if it.following == nil {
		return []KeyRange{{Lower: it.key, Upper: it.upper}}
	}
	ranges := slices.Clone(it.following[:min(len(it.following), maxPlannedRanges)])
	ranges[0].Lower = it.key
	return ranges
}

// SetUpperBound makes later moves stop before upper; nil lifts the bound. It keeps the slice.
func (it *Iterator) SetUpperBound(upper []byte) { it.upper = upper }

// SeekGE moves to the first key that is at least key, and returns Valid. Seeking forward leaves
// alone the runs that are already far enough.
func (it *Iterator) SeekGE(key []byte) bool {
	it.following = nil
	if ahead := it.merger.ahead; ahead != nil {
		ahead.moveTo(ahead.plannedTo) // no plan has foreseen this range
	}
	return it.seek(key)
}

func (it *Iterator) seek(key []byte) bool {
	if it.err == nil {
		forward := it.sought && bytes.Compare(key, it.key) > 0
		it.key = append(it.key[:0], key...)
		it.decided = false
		it.sought = true
		it.err = it.merger.seek(it.key, forward)
	}
	return it.skipToLive()
}

// Next moves to the following key, and returns Valid.
func (it *Iterator) Next() bool {
	if it.current == nil {
		return false
	}
	it.err = it.merger.next()
	return it.skipToLive()
}

// skipToLive steps over entries until it is at a key's newest version as of the iterator's epoch, and that
// version is not a deletion.
func (it *Iterator) skipToLive() bool {
	for it.current = nil; it.err == nil; it.err = it.merger.next() {
		var e *entry
		e, it.err = it.merger.peek(it.upper)
		if e == nil {
			break
		}
		if !bytes.Equal(e.key, it.key) {
			it.key = append(it.key[:0], e.key...)
			it.decided = false
		}
		if !it.decided && e.epoch <= it.epoch {
			it.decided = true
			if !e.deleted {
				it.current = e
				break
			}
		}
	}
	return it.Valid()
}

// Valid reports whether the iterator is at a key.
func (it *Iterator) Valid() bool { return it.current != nil }

// Key returns the current key, which is valid until the next move.
func (it *Iterator) Key() []byte { return it.current.key }

// Value returns the current value, which is valid until the next move.
func (it *Iterator) Value() []byte { return it.current.value }

// Err returns the error that stopped the iterator, if one did.
func (it *Iterator) Err() error { return it.err }

// Close releases the iterator's SSTs. It may be called again.
func (it *Iterator) Close() {
	it.current, it.sought = nil, false
	it.merger.close()
}
