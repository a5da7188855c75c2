package opstate

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/invariant"
)

// largeLog holds one large key of a rowLog. The rows of its older checkpoints are only in storage,
// and are read from there for each change that they pair with.
type largeLog struct {
	host   Host
	table  Backing
	prefix []byte
	// The rows of checkpoints before storedBefore are only in storage.
	storedBefore uint64
	// rows counts those in parts and, if counted is set, those that are only in storage.
	rows    int64
	counted bool
	// parts has the rows that are in memory. The first written of them have been flushed.
	parts   []logPart
	written int
}

// A logPart is a stored value. Its rows are in storage once its checkpoint has committed.
type logPart struct {
	checkpoint uint64
	rows       []byte
	count      int64
}

func (l *rowLog) enlarge(id int32) largeKey {
	chain := l.chains[id]
	l.chains[id] = rowChain{}
	large := &largeLog{
		host: l.cache.host, table: l.table, prefix: slices.Clone(l.cache.Prefix(id)),
		storedBefore: chain.unloadedBefore, counted: chain.unloadedBefore == 0,
	}
	for _, at := range [2]address{chain.written, chain.fresh} {
		large.written = len(large.parts)
		for at != 0 {
			var row []byte
			row, at = l.record(at)
			large.append(row)
			l.abandonedBytes += int64(recordHeaderBytes + len(row))
		}
	}
	return large
}

func (l *largeLog) append(row []byte) {
	if len(l.parts) == l.written || len(l.parts[len(l.parts)-1].rows) >= logPartBytes {
		l.parts = append(l.parts, logPart{checkpoint: l.host.Checkpoint()})
	}
	last := &l.parts[len(l.parts)-1]
	last.rows = AppendString(last.rows, row)
	last.count++
	l.rows++
}

func (l *largeLog) store(row []byte, weight int64) error {
	invariant.Check(weight == 1, "opstate: retraction from an append-only input")
	l.append(row)
	return nil
}

func (l *largeLog) load() error {
	if l.counted {
		return nil
	}
	l.counted = true
	return l.eachStored(func([]byte, int64, int32) error {
		l.rows++
		return nil
	})
}

func (l *largeLog) count() int64 { return l.rows }

func (l *largeLog) each(visit RowVisitor) error {
	for _, part := range l.parts {
		if err := eachLogged(part.rows, visit); err != nil {
			return err
		}
	}
	return l.eachStored(visit)
}

func (l *largeLog) eachStored(visit RowVisitor) (err error) {
	if l.storedBefore == 0 {
		return nil
	}
	upper := binary.BigEndian.AppendUint64(slices.Clone(l.prefix), l.storedBefore)
	scanErr := l.table.Scan(l.prefix, upper, func(_, value []byte) bool {
		err = eachLogged(slices.Clone(value), visit)
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

func (l *largeLog) flush() {
	stem := binary.BigEndian.AppendUint64(slices.Clone(l.prefix), l.host.Checkpoint())
	for n, part := range l.parts[l.written:] {
		l.table.Put(AppendNumber(stem, int64(n)), part.rows, math.MaxInt64)
	}
	l.written = len(l.parts)
}

// shrink drops all that has committed, if any share is asked for. Every probe reads every row,
// so none is more worth keeping than another.
func (l *largeLog) shrink(share float64) {
	committed := l.host.Committed()
	if share == 0 || len(l.parts) == 0 || l.parts[0].checkpoint > committed {
		return
	}
	l.parts = slices.DeleteFunc(l.parts, func(part logPart) bool { return part.checkpoint <= committed })
	l.written = len(l.parts)
	l.storedBefore = committed + 1
	if !l.counted {
		l.rows = 0
		for _, part := range l.parts {
			l.rows += part.count
		}
	}
}

func (l *largeLog) memoryBytes() (total int64) {
	for _, part := range l.parts {
		total += int64(cap(part.rows))
	}
	return total
}
