package stream

import (
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/stream/dense"
)

func (a *aggregate) shrink(share float64) {
	for _, d := range a.distinct {
		d.shrink(share)
	}
	kept, shrunk := a.cache.Shrink(share)
	for _, call := range a.calls {
		if call.sorted != nil {
			call.sorted.sets.FollowShrink(kept, shrunk, share)
		} else if shrunk {
			call.accumulator = retainGroups(call.spec, call.accumulator, kept)
		}
	}
	if shrunk {
		a.sizes = dense.Pick(a.sizes, kept)
		a.values.Retain(kept)
		a.emitted.Retain(kept)
		a.failures.Retain(kept)
	}
}

// retainGroups returns an accumulator of only the given groups, renumbered in that order.
func retainGroups(spec agg.Spec, old agg.Accumulator, kept []int32) agg.Accumulator {
	fresh, err := agg.New(spec)
	invariant.Check(err == nil, "stream: an accumulator could not be built a second time")
	fresh.Grow(len(kept))
	var state []byte
	for group, from := range kept {
		// An accumulator may keep slices of the state it loads, so the buffer is never reused.
		state = old.AppendState(state[len(state):], from)
		_, err := fresh.LoadState(state, int32(group))
		invariant.Check(err == nil, "stream: an accumulator refused its own state")
	}
	return fresh
}

func (a *aggregate) memoryBytes() int64 {
	total := a.cache.MemoryBytes() + 8*int64(cap(a.sizes))
	total += a.values.MemoryBytes() + a.emitted.MemoryBytes() + a.failures.MemoryBytes()
	for _, call := range a.calls {
		total += int64(call.accumulator.SizeBytes())
		if call.sorted != nil {
			total += call.sorted.sets.MemoryBytes()
		}
	}
	for _, d := range a.distinct {
		total += d.memoryBytes()
	}
	return total
}

// resultCopies is how often a group's result is in memory during a flush: as state, as the old and the new row, and
// on its way to storage and to the next operator.
const resultCopies = 8

// reserveResult reserves room to flush one group's result, such as that of string_agg, if it is large.
func reserveResult(held *memory.Account, bytes int) error {
	const smallBytes = 16 << 10
	if bytes <= smallBytes {
		return nil
	}
	// Only the result and its encoding stay until the other groups of its batch are done.
	const what = "the result of an aggregate"
	if err := held.Reserve(resultCopies*int64(bytes), what); err != nil {
		return err
	}
	held.Release((resultCopies - 2) * int64(bytes))
	return nil
}
