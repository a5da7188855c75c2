package joinstate

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// A rowLog holds the rows of an append-only side. Storing a row reads nothing, and the rows that a key
// gained in a checkpoint are written together, in parts:
//
//	vnode | key | checkpoint (8) | part number  ->  rows, each behind its length
//
// In memory a small key's rows are chained records in an arena: next (8) | length (4) | row.
type rowLog struct {
	Side
	*rowExpiry
	chains []rowChain
	arena  opstate.Arena
	large  largeKeys[largeLog]
	// abandonedBytes of the arena belonged to keys that have become large.
	abandonedBytes int64

	key, value []byte
}

type rowChain struct {
	// fresh leads to the rows added since the last flush, and written to the others.
	fresh, written opstate.Address
	// rows counts those rows, and size adds up sizeOf for them.
	rows, size int32
	// unloadedBefore, unless zero, is the checkpoint before which rows are only in storage.
	unloadedBefore uint64
}

// count notes that the chain has gained a row (1) or lost it (-1).
func (c *rowChain) count(row []byte, change int32) {
	c.rows += change
	c.size += change * sizeOf(row)
}

const (
	recordHeaderBytes = 12
	// logPartBytes is the size at which a checkpoint's rows go on in another entry.
	logPartBytes = 64 << 10
)

// NewLog returns a side whose rows are never retracted, and whose matches are not counted.
func NewLog(side Side) Rows { return &rowLog{Side: side, rowExpiry: newRowExpiry(side)} }

func (l *rowLog) Grow() {
	first := len(l.chains)
	l.chains = dense.Extend(l.chains, l.Cache.Len(), rowChain{})
	for id := first; id < len(l.chains); id++ {
		if l.Cache.MayHold(l.Table, int32(id)) {
			l.chains[id].unloadedBefore = l.Host.Checkpoint()
		}
	}
}

// link returns a new record that leads on to next.
func link(a *opstate.Arena, next opstate.Address, row []byte) opstate.Address {
	at, record := a.Allocate(recordHeaderBytes + len(row))
	binary.LittleEndian.PutUint64(record, uint64(next))
	binary.LittleEndian.PutUint32(record[8:], uint32(len(row)))
	copy(record[recordHeaderBytes:], row)
	return at
}

func (l *rowLog) record(at opstate.Address) (row []byte, next opstate.Address) {
	record := l.arena.From(at)
	size := binary.LittleEndian.Uint32(record[8:])
	return record[recordHeaderBytes:][:size], opstate.Address(binary.LittleEndian.Uint64(record))
}

func (l *rowLog) Store(changes Changes) error {
	for i, id := range changes.IDs {
		invariant.Check(changes.Chunk.Op(i).Weight() == 1, "joinstate: retraction from an append-only input")
		row := changes.Encoded.Bytes(i)
		if large := l.large.at(id); large != nil {
			large.append(row)
			continue
		}
		chain := &l.chains[id]
		chain.fresh = link(&l.arena, chain.fresh, row)
		chain.count(row, 1)
	}
	return nil
}

func (l *rowLog) Size(id int32) int64 {
	if large := l.large.at(id); large != nil {
		return large.size()
	}
	return int64(l.chains[id].rows)
}

func (l *rowLog) Each(id int32, visit Visitor) error {
	if large := l.large.at(id); large != nil {
		return large.each(visit)
	}
	for _, at := range [2]opstate.Address{l.chains[id].fresh, l.chains[id].written} {
		for at != 0 {
			var row []byte
			row, at = l.record(at)
			if err := visit(row, 1, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush makes a key large, from then on, if it has outgrown the limit.
func (l *rowLog) Flush(id int32) {
	if large := l.large.at(id); large != nil {
		large.flush()
	} else if l.chains[id].fresh != 0 {
		l.writeFresh(id)
		if int64(l.chains[id].size) > l.largeSize() {
			l.enlarge(id)
		}
	}
}

// writeFresh lets a part expire with the newest row that has been written so far.
func (l *rowLog) writeFresh(id int32) {
	chain := &l.chains[id]
	l.key = binary.BigEndian.AppendUint64(append(l.key[:0], l.Cache.Prefix(id)...), l.Host.Checkpoint())
	stem := len(l.key)
	part := int64(0)
	newest := int64(math.MinInt64)
	for at := chain.fresh; ; {
		row, next := l.record(at)
		newest = max(newest, l.timeOf(row))
		l.value = opstate.AppendString(l.value, row)
		if next == 0 || len(l.value) >= logPartBytes {
			l.key = opstate.AppendNumber(l.key[:stem], part)
			l.Table.Put(l.key, l.value, newest)
			l.value = l.value[:0]
			part++
		}
		if next == 0 {
			// The fresh records go in front of the written ones.
			binary.LittleEndian.PutUint64(l.arena.From(at), uint64(chain.written))
			chain.fresh, chain.written = 0, chain.fresh
			return
		}
		at = next
	}
}

// HoldBusyKeys holds none, since storing a row reads nothing.
func (l *rowLog) HoldBusyKeys() {}

func (l *rowLog) FollowShrink(kept []int32, shrunk bool, share float64) {
	if shrunk {
		l.chains = dense.Pick(l.chains, kept)
		l.large.renumber(kept)
	}
	if shrunk || 2*l.abandonedBytes > l.arena.MemoryBytes() {
		l.compact(false)
	}
	if share > 0 {
		for _, key := range l.large {
			key.rows.evict()
		}
	}
}

func (l *rowLog) DropExpired() {
	if l.rowExpiry == nil {
		return
	}
	l.beginSweep()
	l.compact(true)
	for _, key := range l.large {
		key.rows.dropExpired()
	}
}

// compact moves the chains to a new arena. If it sweeps, it leaves out the rows that have expired.
func (l *rowLog) compact(sweeps bool) {
	var moved opstate.Arena
	for i := range l.chains {
		chain := &l.chains[i]
		at := chain.written
		for chain.written = 0; at != 0; {
			var row []byte
			row, at = l.record(at)
			if sweeps && !l.survives(l.timeOf(row)) {
				chain.count(row, -1)
			} else {
				chain.written = link(&moved, chain.written, row)
			}
		}
	}
	l.arena = moved
	l.abandonedBytes = 0
}

func (l *rowLog) MemoryBytes() int64 {
	total := l.arena.MemoryBytes() + int64(cap(l.chains))*int64(unsafe.Sizeof(rowChain{}))
	for _, key := range l.large {
		total += key.rows.bytes
	}
	return total
}

// eachLogged visits the rows of a stored part. They are slices of it.
func eachLogged(part []byte, visit func(row []byte) error) error {
	for fields := (opstate.FieldReader{Rest: part}); len(fields.Rest) > 0; {
		row := fields.Bytes()
		if fields.Err != nil {
			return fields.Err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}
