package storage

import (
	"encoding/binary"
	"math"
)

// A timed tree is one whose values each start with a time, in whatever unit its owner likes. The owner
// names a time before which it needs nothing, and compaction drops the entries with earlier times. So
// the state of a closed window goes away without a deletion being written for each key. A merge of a
// whole tree for that purpose is called a sweep.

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
	// burstEndDelay caps that wait for the first quiet sweep after a burst of writes, whatever the tree's
	// size.
	burstEndDelay Epoch = 5_000_000
)

// PlanSweep returns a sweep if the tree has doubled in size since the last one, or else nil. That keeps the
// cost of sweeps in proportion to the writes.
func (t *Tree) PlanSweep(horizon Epoch) *Compaction {
	if t.Empty() || len(t.Stack) > maxMergeRuns {
		return nil
	}
	all := measure(t.Stack...)
	bottom := measure(t.Stack[len(t.Stack)-1])
	if all.bytes < max(2*bottom.bytes, minReclaimBytes) {
		return nil
	}
	return t.compaction(0, len(t.Stack), horizon)
}

// PlanQuietSweep returns a sweep if the tree has had no write for a while, or else nil. afterBurst says that
// the last sweep came from PlanSweep.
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
