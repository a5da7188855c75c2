package opstate

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
)

// A rowLog holds the rows of an append-only join side, for each entry of a cache. Storing a row
// reads nothing, and the rows that a key gained in a checkpoint are written together, in parts:
//
//	vnode | key | checkpoint (8) | part number  ->  rows, each behind its length
//
// In memory a key's rows are chained records in an arena: next (8) | length (4) | row.
type rowLog struct {
	cache  *Cache
	table  Backing
	chains []rowChain
	arena  arena
	// abandonedBytes of the arena belonged to keys that have become large.
	abandonedBytes int64
	// rowExpiry is set if rows expire.
	rowExpiry *rowExpiry

	key, value []byte
}

type rowChain struct {
	// fresh leads to the rows added since the last flush, and written to the others.
	fresh, written address
	count          int64
	// unloadedBefore, unless zero, is the checkpoint before which rows are only in storage.
	unloadedBefore uint64
}

const (
	recordHeaderBytes = 12
	// logPartBytes is the size at which a checkpoint's rows go on in another entry.
	logPartBytes = 64 << 10
)

func (l *rowLog) grow() {
	first := len(l.chains)
	l.chains = dense.Extend(l.chains, l.cache.Len(), rowChain{})
	for id := first; id < len(l.chains); id++ {
		if l.cache.MayHold(l.table, int32(id)) {
			l.chains[id].unloadedBefore = l.cache.host.Checkpoint()
		}
	}
}

func (l *rowLog) load(id int32, limit int64) (fits bool, err error) {
	loaded := l.chains[id]
	if loaded.unloadedBefore == 0 {
		return true, nil
	}
	prefix := l.cache.Prefix(id)
	upper := binary.BigEndian.AppendUint64(slices.Clone(prefix), loaded.unloadedBefore)
	var bytes int64
	var partErr error
	err = l.table.Scan(prefix, upper, func(_, part []byte) bool {
		partErr = eachLogged(part, func(row []byte, _ int64, _ int32) error {
			loaded.written = link(&l.arena, loaded.written, row)
			loaded.count++
			bytes += int64(recordHeaderBytes + len(row))
			return nil
		})
		return partErr == nil && loaded.count <= limit
	})
	fits = loaded.count <= limit
	if fits {
		loaded.unloadedBefore = 0
		l.chains[id] = loaded
	} else {
		l.abandonedBytes += bytes
	}
	return fits, cmp.Or(err, partErr)
}

// link returns a new record that leads on to next.
func link(a *arena, next address, row []byte) address {
	at, record := a.allocate(recordHeaderBytes + len(row))
	binary.LittleEndian.PutUint64(record, uint64(next))
	binary.LittleEndian.PutUint32(record[8:], uint32(len(row)))
	copy(record[recordHeaderBytes:], row)
	return at
}

func (l *rowLog) record(at address) (row []byte, next address) {
	record := l.arena.from(at)
	size := binary.LittleEndian.Uint32(record[8:])
	return record[recordHeaderBytes:][:size], address(binary.LittleEndian.Uint64(record))
}

func (l *rowLog) store(id int32, row []byte, weight int64) int32 {
	invariant.Check(weight == 1, "opstate: retraction from an append-only input")
	chain := &l.chains[id]
	chain.fresh = link(&l.arena, chain.fresh, row)
	chain.count++
	return 0
}

func (l *rowLog) count(id int32) int64 { return l.chains[id].count }

func (l *rowLog) each(id int32, visit RowVisitor) error {
	for _, at := range [2]address{l.chains[id].fresh, l.chains[id].written} {
		for at != 0 {
			var row []byte
			row, at = l.record(at)
			if err := visit(row, 1, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// flush writes a key's fresh rows. A part expires with the newest row that has been written so far.
func (l *rowLog) flush(id int32) {
	chain := &l.chains[id]
	if chain.fresh == 0 {
		return
	}
	l.key = binary.BigEndian.AppendUint64(append(l.key[:0], l.cache.Prefix(id)...), l.cache.host.Checkpoint())
	stem := len(l.key)
	part := int64(0)
	newest := int64(math.MinInt64)
	for at := chain.fresh; ; {
		row, next := l.record(at)
		newest = max(newest, l.rowExpiry.timeOf(row))
		l.value = AppendString(l.value, row)
		if next == 0 || len(l.value) >= logPartBytes {
			l.key = AppendNumber(l.key[:stem], part)
			l.table.Put(l.key, l.value, newest)
			l.value = l.value[:0]
			part++
		}
		if next == 0 {
			// The fresh records go in front of the written ones.
			binary.LittleEndian.PutUint64(l.arena.from(at), uint64(chain.written))
			chain.fresh, chain.written = 0, chain.fresh
			return
		}
		at = next
	}
}

func (l *rowLog) follow(kept []int32, shrunk bool) {
	if shrunk {
		l.chains = dense.Pick(l.chains, kept)
	}
	if shrunk || 2*l.abandonedBytes > l.arena.bytes {
		l.compact(nil)
	}
}

// compact moves the chains to a new arena, without the rows that an expiry, unless it is nil, drops.
func (l *rowLog) compact(by *rowExpiry) {
	var moved arena
	for i := range l.chains {
		chain := &l.chains[i]
		at := chain.written
		for chain.written = 0; at != 0; {
			var row []byte
			row, at = l.record(at)
			if !by.survives(row) {
				chain.count--
			} else {
				chain.written = link(&moved, chain.written, row)
			}
		}
	}
	l.arena = moved
	l.abandonedBytes = 0
}

func (l *rowLog) memoryBytes() int64 {
	return l.arena.bytes + int64(cap(l.chains))*int64(unsafe.Sizeof(rowChain{}))
}

// eachLogged visits the rows of a stored part. They are slices of it.
func eachLogged(part []byte, visit RowVisitor) error {
	for fields := (FieldReader{Rest: part}); len(fields.Rest) > 0; {
		row := fields.Bytes()
		if fields.Err != nil {
			return fields.Err
		}
		if err := visit(row, 1, 0); err != nil {
			return err
		}
	}
	return nil
}

func (l *rowLog) dropExpired() { l.compact(l.rowExpiry) }
