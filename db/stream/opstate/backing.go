package opstate

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Host tells state which checkpoints may be read back. Both numbers are as in stream.Host.
type Host interface {
	// Checkpoint numbers the checkpoint being built.
	Checkpoint() uint64
	// Committed is the newest checkpoint whose writes a Table shows.
	Committed() uint64
}

// Table is an ordered map whose keys start with a vnode byte. Reads see committed checkpoints
// only, so an operator keeps in memory whatever it wrote after Host.Committed.
type Table interface {
	// Empty reports that no committed checkpoint has left anything in the table.
	Empty() bool
	// Get returns a key's value, which the caller may keep.
	Get(key []byte) (value []byte, found bool, err error)
	// Scan visits the keys from lower up to but excluding upper, in order, until visit returns
	// false. A nil upper is no bound. The arguments of visit are valid only during the call.
	Scan(lower, upper []byte, visit func(key, value []byte) bool) error
	// GetAll is Get for many keys in any order, at the cost of a few round trips to the bucket for all of them.
	// A value is nil only if its key is absent.
	GetAll(keys [][]byte) (values [][]byte, err error)
	// ScanAll is Scan for many ranges, at the cost of a few round trips for all of them. It takes one range
	// at a time, by rising Lower, and tells visit its index. Returning false ends only that range.
	ScanAll(ranges []Range, visit func(index int, key, value []byte) bool) error
	// Put and Delete copy their arguments into the checkpoint being built. The last write
	// to a key wins.
	Put(key, value []byte)
	Delete(key []byte)
	// Expire says that every value starts with a storage.AppendTime, and that those with earlier
	// times than neededFrom may vanish once this checkpoint has committed.
	Expire(neededFrom int64)
	// NeededFrom returns the greatest committed argument of Expire, or types.NoWatermark.
	NeededFrom() int64
}

// A Range is the keys of a Table from Lower up to but excluding Upper, or the first Limit of them.
type Range = storage.KeyRange

// PrefixRange returns the range of the keys that start with prefix, which it copies.
func PrefixRange(prefix []byte) Range {
	return Range{Lower: slices.Clone(prefix), Upper: PrefixEnd(prefix)}
}

// InVNodes returns, for each chosen vnode, the range of the keys that go on with something from lower up to but
// excluding upper. A nil upper is no bound.
func InVNodes(chosen func(types.VNode) bool, lower, upper []byte) (ranges []Range) {
	for vnode := range types.VNodes {
		if prefix := []byte{byte(vnode)}; chosen(prefix[0]) {
			r := Range{Lower: slices.Concat(prefix, lower), Upper: slices.Concat(prefix, upper)}
			if upper == nil {
				r.Upper = PrefixEnd(prefix)
			}
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// A Backing is the Table behind some state in memory. If that state expires, each stored value
// starts with its time, which Put adds and reads hide:
//
//	key  ->  time (8) | value
type Backing struct {
	table Table
	// startedEmpty says that storage has only what this operator has written since it started.
	startedEmpty bool
	expiry       *Expiry
}

// NewBacking opens a table. The expiry is nil if its entries never expire.
func NewBacking(table Table, e *Expiry) Backing {
	if e != nil {
		e.tables = append(e.tables, table)
	}
	return Backing{table: table, startedEmpty: table.Empty(), expiry: e}
}

// StartedEmpty reports that the table was empty when it was opened.
func (b Backing) StartedEmpty() bool { return b.startedEmpty }

// AssumingEmpty returns the table for use with a part of its keys, which is known to be empty now or not.
func (b Backing) AssumingEmpty(empty bool) Backing {
	b.startedEmpty = empty
	return b
}

// Empty is as in Table.
func (b Backing) Empty() bool { return b.table.Empty() }

// NeededFrom is as in Table.
func (b Backing) NeededFrom() int64 { return b.table.NeededFrom() }

// Get is as in Table. It may find an entry that has expired.
func (b Backing) Get(key []byte) (value []byte, found bool, err error) {
	value, found, err = b.table.Get(key)
	if b.expiry != nil {
		value = withoutTime(value)
	}
	return value, found, err
}

// Scan is as in Table. It may visit entries that have expired.
func (b Backing) Scan(lower, upper []byte, visit func(key, value []byte) bool) error {
	if b.expiry == nil {
		return b.table.Scan(lower, upper, visit)
	}
	return b.table.Scan(lower, upper, func(key, value []byte) bool { return visit(key, withoutTime(value)) })
}

// GetAll is as in Table. It may find entries that have expired.
func (b Backing) GetAll(keys [][]byte) ([][]byte, error) {
	values, err := b.table.GetAll(keys)
	if b.expiry != nil {
		for i, value := range values {
			values[i] = withoutTime(value)
		}
	}
	return values, err
}

// ScanAll is as in Table. It may visit entries that have expired.
func (b Backing) ScanAll(ranges []Range, visit func(index int, key, value []byte) bool) error {
	if b.expiry == nil {
		return b.table.ScanAll(ranges, visit)
	}
	return b.table.ScanAll(ranges, func(index int, key, value []byte) bool { return visit(index, key, withoutTime(value)) })
}

func withoutTime(value []byte) []byte { return value[min(storage.TimeBytes, len(value)):] }

// Put writes a value that belongs to a time, which may be Endless. It skips one that has already expired.
func (b Backing) Put(key, value []byte, time int64) {
	if e := b.expiry; e == nil {
		b.table.Put(key, value)
	} else if time >= e.neededFrom {
		e.value = append(storage.AppendTime(e.value[:0], time), value...)
		b.table.Put(key, e.value)
	}
}

// Delete is as in Table.
func (b Backing) Delete(key []byte) { b.table.Delete(key) }

// PrefixEnd returns the least key above all that start with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(slices.Clone(prefix[:i]), prefix[i]+1)
		}
	}
	return nil
}
