package storage

import (
	"encoding/binary"
	"math"
)

// Each value of a timed tree starts with a time, in whatever unit its owner likes. The owner names
// a time before which it needs nothing, and compaction drops such entries: they take no deletions.

// TimeBytes is the length of an encoded time.
const TimeBytes = 8

// AppendTime appends a time in a form that sorts as times do.
func AppendTime(dst []byte, time int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(time^math.MinInt64))
}

// TimeOf returns the time with which some bytes start.
func TimeOf(timed []byte) int64 { return int64(binary.BigEndian.Uint64(timed)) ^ math.MinInt64 }

const (
	// A timed tree is quiet once it has had no write for quietDelay, and a further microsecond a byte.
	quietDelay Epoch = 500_000
)

// PlanSweep returns a merge of a whole timed tree, or nil until the writes since the last one pay
// for it or, if the horizon shows the present, the tree is quiet.
func (t *Tree) PlanSweep(horizon Epoch, isPresent bool) *Compaction {
	if t.Empty() || len(t.Stack) > maxMergeRuns {
		return nil
	}
	all, bottom := measure(t.Stack...), measure(t.Stack[len(t.Stack)-1])
	doubled := all.bytes >= max(2*bottom.bytes, minReclaimBytes)
	if doubled || isPresent && horizon >= all.maxEpoch+quietDelay+Epoch(all.bytes) {
		return t.compaction(0, len(t.Stack), horizon)
	}
	return nil
}

func (c *Compaction) expires(e *entry) bool {
	return e.epoch < c.ExpireBefore || c.NeededFrom != nil && len(e.value) >= TimeBytes && TimeOf(e.value) < *c.NeededFrom
}
