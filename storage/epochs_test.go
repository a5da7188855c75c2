package storage

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSparedEpochsReadAsBeforeAndLostOnesAreRefused(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 1))
		f := newFixture(t, Options{InlineBytes: 1 << r.IntN(12), SSTBytes: 64 << r.IntN(8)})
		history := []map[string]string{{}} // by epoch
		var spared []Epoch
		refused := 0
		for step := range 50 {
			history = append(history, maps.Clone(history[len(history)-1]))
			newest := Epoch(len(history) - 1)
			f.commit(newest, randomBatches(r, history[newest], step)...)
			spared = slices.DeleteFunc(spared, func(Epoch) bool { return r.IntN(15) == 0 })
			if !f.tree.Empty() && r.IntN(2) == 0 {
				from := r.IntN(f.tree.Runs())
				c := f.tree.compaction(from, from+1+r.IntN(f.tree.Runs()-from), newest)
				c.Spared = slices.Clone(spared)
				f.compact(overTheWire(c))
				f.tree = overTheWire(f.tree)
			}
			if r.IntN(4) == 0 {
				spared = append(spared, newest)
			}
			for _, epoch := range append(slices.Clone(spared), Epoch(r.IntN(len(history)))) {
				if _, err := f.count(epoch); errors.Is(err, ErrTooOld) && !slices.Contains(spared, epoch) {
					refused++
				} else if err := compareWithMap(r, f, epoch, history[epoch]); err != nil {
					t.Fatalf("seed %d, step %d, epoch %d: %v", seed, step, epoch, err)
				}
			}
		}
		if refused == 0 {
			t.Errorf("seed %d: every epoch was kept", seed)
		}
	}
}

func TestASparedEpochCostsOneVersionOfEachKey(t *testing.T) {
	const keys = 2000
	f := newFixture(t, Options{})
	for epoch := range 20 {
		f.commit(Epoch(1+epoch), puts(0, keys))
		// These keys come and go after the spared epoch, and must leave no deletion behind.
		passing, gone := puts(keys*(epoch+1), keys*(epoch+2)), new(Batch)
		for i := keys * epoch; epoch > 0 && i < keys*(epoch+1); i++ {
			gone.Delete(numberedKey(i))
		}
		if epoch > 0 && epoch < 19 {
			f.commit(Epoch(1+epoch), passing)
		}
		f.commit(Epoch(1+epoch), gone)
	}
	entriesAtRest := func(spared ...Epoch) int64 {
		const muchLater = 1 << 40
		for range 10 {
			c := f.tree.PlanCompaction(muchLater, spared...)
			if c == nil {
				return measure(f.tree.Stack...).entries
			}
			c.Spared = spared
			f.compact(c)
		}
		t.Fatal("the merges never end")
		return 0
	}
	if got := entriesAtRest(1); got != 2*keys {
		t.Errorf("%d entries are kept for two snapshots of %d keys", got, keys)
	}
	if got := entriesAtRest(); got != keys {
		t.Errorf("%d entries are kept for %d keys, once the epoch is released", got, keys)
	}
}
