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
	// burstEndDelay is enough for a tree of any size, once after each merge that writes have paid for.
	burstEndDelay Epoch = 5_000_000
)

// PlanSweep returns a merge of a whole timed tree once the writes since the last one pay for it, or nil.
func (t *Tree) PlanSweep(horizon Epoch) *Compaction {
	if t.Empty() || len(t.Stack) > maxMergeRuns {
		return nil
	}
	if all, bottom := measure(t.Stack...), measure(t.Stack[len(t.Stack)-1]); all.bytes < max(2*bottom.bytes, minReclaimBytes) {
		return nil
	}
	return t.compaction(0, len(t.Stack), horizon)
}

// PlanQuietSweep returns a merge of a whole timed tree that has had no write for a while, or nil.
// afterBurst says that the last such merge was one that writes paid for.
func (t *Tree) PlanQuietSweep(present Epoch, afterBurst bool) *Compaction {
	if t.Empty() || len(t.Stack) > maxMergeRuns {
		return nil
	}
	all := measure(t.Stack...)
	delay := quietDelay + Epoch(all.bytes)
	if afterBurst {
		delay = min(delay, burstEndDelay)
	}
	if present < all.maxEpoch+delay {
		return nil
	}
	return t.compaction(0, len(t.Stack), present)
}

func (c *Compaction) expires(e *entry) bool {
	return e.epoch < c.ExpireBefore || c.NeededFrom != nil && len(e.value) >= TimeBytes && TimeOf(e.value) < *c.NeededFrom
}
