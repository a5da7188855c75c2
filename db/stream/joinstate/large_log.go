package joinstate

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/stream/opstate"
)

// largeLog holds one large key of a rowLog. The rows of its older checkpoints are only in storage,
// and are read from there for each change that they pair with.
type largeLog struct {
	log    *rowLog
	prefix []byte
	// The rows of the checkpoints from storedFrom up to storedBefore are only in storage, and none of them has
	// a time after storedUntil. Those of earlier checkpoints have expired.
	storedFrom, storedBefore uint64
	storedUntil              int64
	// parts has the rows that are in memory, which take so many bytes. The first written of them have been flushed.
	parts   []logPart
	bytes   int64
	written int
}

// A logPart is a stored value. Its rows are in storage once its checkpoint has committed.
type logPart struct {
	checkpoint uint64
	newest     int64
	rows       []byte
}

func (l *rowLog) enlarge(id int32) {
	l.Host.Probe("join.large_log")
	chain := l.chains[id]
	l.chains[id] = rowChain{}
	large := &largeLog{log: l, prefix: slices.Clone(l.Cache.Prefix(id)), storedBefore: chain.unloadedBefore, storedUntil: math.MinInt64}
	if chain.unloadedBefore != 0 {
		large.storedUntil = opstate.Endless
	}
	for _, at := range [2]opstate.Address{chain.written, chain.fresh} {
		large.written = len(large.parts)
		for at != 0 {
			var row []byte
			row, at = l.record(at)
			large.append(row)
			l.abandonedBytes += int64(recordHeaderBytes + len(row))
		}
	}
	l.large.add(id, large)
}

func (l *largeLog) append(row []byte) {
	if len(l.parts) == l.written || len(l.parts[len(l.parts)-1].rows) >= logPartBytes {
		l.parts = append(l.parts, logPart{checkpoint: l.log.Host.Checkpoint(), newest: math.MinInt64})
	}
	last := &l.parts[len(l.parts)-1]
	l.bytes -= int64(cap(last.rows))
	last.rows = opstate.AppendString(last.rows, row)
	l.bytes += int64(cap(last.rows))
	last.newest = max(last.newest, l.log.timeOf(row))
}

func (l *largeLog) hasStored() bool { return l.storedFrom < l.storedBefore }

// size counts parts, which expire whole, and all that is only in storage as one.
func (l *largeLog) size() int64 {
	if l.hasStored() {
		return int64(len(l.parts)) + 1
	}
	return int64(len(l.parts))
}

func (l *largeLog) each(visit Visitor) error {
	for _, part := range l.parts {
		if err := eachLogged(part.rows, func(row []byte) error { return visit(row, 1, nil) }); err != nil {
			return err
		}
	}
	if !l.hasStored() {
		return nil
	}
	return l.eachStored(visit)
}

// eachStored passes over the expired rows that compaction has yet to drop, and notes where the others begin.
func (l *largeLog) eachStored(visit Visitor) (err error) {
	firstLive, newest := l.storedBefore, int64(math.MinInt64)
	within := logRange(l.prefix, l.storedFrom, l.storedBefore)
	scanErr := l.log.Table.Scan(within.Lower, within.Upper, func(key, part []byte) bool {
		err = eachLogged(slices.Clone(part), func(row []byte) error {
			time := l.log.timeOf(row)
			if l.log.isSwept(time) {
				return nil
			}
			firstLive = min(firstLive, binary.BigEndian.Uint64(key[len(l.prefix):]))
			newest = max(newest, time)
			return visit(row, 1, nil)
		})
		return err == nil
	})
	l.storedFrom, l.storedUntil = firstLive, newest
	return cmp.Or(err, scanErr)
}

func (l *largeLog) flush() {
	stem := binary.BigEndian.AppendUint64(slices.Clone(l.prefix), l.log.Host.Checkpoint())
	for n, part := range l.parts[l.written:] {
		l.log.Table.Put(opstate.AppendNumber(stem, int64(n)), part.rows, part.newest)
	}
	l.written = len(l.parts)
}

// evict drops all that has committed. Every probe reads every row, so none is more worth keeping than another.
func (l *largeLog) evict() {
	committed := l.log.Host.Committed()
	if len(l.parts) == 0 || l.parts[0].checkpoint > committed {
		return
	}
	l.storedBefore = committed + 1
	l.dropParts(func(part logPart) bool {
		if part.checkpoint > committed {
			return false
		}
		l.storedUntil = max(l.storedUntil, part.newest)
		return true
	})
}

func (l *largeLog) dropExpired() {
	if l.log.isSwept(l.storedUntil) {
		l.storedFrom = l.storedBefore
	}
	l.dropParts(func(part logPart) bool { return !l.log.survives(part.newest) })
}

// dropParts must follow a flush.
func (l *largeLog) dropParts(drops func(logPart) bool) {
	l.parts = slices.DeleteFunc(l.parts, drops)
	l.written = len(l.parts)
	l.bytes = 0
	for _, part := range l.parts {
		l.bytes += int64(cap(part.rows))
	}
}
