package stream

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// largeLog holds one large key of a rowLog. The rows of its older checkpoints are only in storage,
// and are read from there for each change that they pair with.
type largeLog struct {
	host   Host
	table  stateTable
	prefix []byte
	// The rows of checkpoints before storedBefore are not in parts. counted says that rows includes them.
	storedBefore uint64
	counted      bool
	rows         int64
	// The first written of parts need no writing.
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
		host: l.cache.host, table: l.table, prefix: slices.Clone(l.cache.prefix(id)),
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
	last.rows, last.count = appendString(last.rows, row), last.count+1
	l.rows++
}

func (l *largeLog) store(row []byte, weight int64) error {
	invariant(weight == 1, "retraction from an append-only input")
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

func (l *largeLog) each(visit rowVisitor) error {
	for _, part := range l.parts {
		if err := eachLogged(part.rows, visit); err != nil {
			return err
		}
	}
	return l.eachStored(visit)
}

func (l *largeLog) eachStored(visit rowVisitor) (err error) {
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

func eachLogged(value []byte, visit rowVisitor) error {
	for fields := (fieldReader{rest: value}); len(fields.rest) > 0; {
		row := fields.string()
		if fields.err != nil {
			return fields.err
		}
		if err := visit(row, 1, 0); err != nil {
			return err
		}
	}
	return nil
}

func (l *largeLog) flush() {
	stem := binary.BigEndian.AppendUint64(slices.Clone(l.prefix), l.host.Checkpoint())
	for n, part := range l.parts[l.written:] {
		l.table.put(appendNumber(stem, int64(n)), part.rows, math.MaxInt64)
	}
	l.written = len(l.parts)
}

// shrink drops all that has committed, since every probe reads every row.
func (l *largeLog) shrink(share float64) {
	committed := l.host.Committed()
	if share == 0 || len(l.parts) == 0 || l.parts[0].checkpoint > committed {
		return
	}
	l.parts = slices.DeleteFunc(l.parts, func(part logPart) bool { return part.checkpoint <= committed })
	l.written, l.storedBefore = len(l.parts), committed+1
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
