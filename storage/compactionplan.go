package storage

import "slices"

const (
	// A tier is at least minTierRuns adjacent runs that together are tierGrowth times their largest,
	// so a byte is rewritten about once each time the tree grows eightfold.
	minTierRuns = 8
	tierGrowth  = 4
	// maxMergeRuns bounds the memory of a merge.
	maxMergeRuns = 64
	// maxRuns is the number of runs from which reads are so slow that even a merge of unequal sizes pays.
	maxRuns = 32
	// maxInlineBytes bounds what a tree's inline runs add to every snapshot of the commit log.
	maxInlineBytes = 96 << 10
	// minReclaimBytes keeps a small, busy tree from being rewritten at every deletion.
	minReclaimBytes = 256 << 10
	// minOverwrittenBytes does the same for a tree whose keys are overwritten.
	minOverwrittenBytes = 4 * minReclaimBytes
	// A tree is at rest once the horizon is restDelay past its last write, and a further restDelayPerByte for
	// each of its bytes. That limits the merges of resting trees to 100 kB a second.
	restDelay        Epoch = 10_000_000
	restDelayPerByte Epoch = 10
)

// Compaction is a plan to merge adjacent runs of a tree into one.
type Compaction struct {
	Inputs []*Run `cbor:"1,keyasint"`
	// Horizon is the oldest epoch that must stay readable.
	Horizon Epoch `cbor:"2,keyasint"`
	// Bottom says that no run lies below the inputs, so deletions need not be kept.
	Bottom bool `cbor:"3,keyasint,omitempty"`
	// Spill says that the output goes to an object, however small it is.
	Spill bool `cbor:"4,keyasint,omitempty"`
	// MayKeep lets SSTs that overlap no other stay as they are.
	MayKeep bool `cbor:"8,keyasint,omitempty"`
	// ExpireBefore drops the entries that were written before it.
	ExpireBefore Epoch `cbor:"5,keyasint,omitempty"`
	// NeededFrom is set for a timed tree (see expiry.go), and drops the entries with earlier times.
	NeededFrom *int64 `cbor:"6,keyasint,omitempty"`
	// Spared has single epochs below the horizon that must stay readable too, in order.
	Spared []Epoch `cbor:"7,keyasint,omitempty"`
}

// InputBytes returns how much the compaction reads.
func (c *Compaction) InputBytes() int64 { return measure(c.Inputs...).bytes }

// Blobs visits everything that the compaction reads.
func (c *Compaction) Blobs(visit func(Blob)) { visitBlobs(c.Inputs, visit) }

// PlanCompaction returns the most useful merge, or nil if none is worth its cost. No read will
// come at an epoch below horizon. A horizon that moves on past the last write shows the tree to be
// at rest, and it is then merged into one run without dead entries.
//
// Reads at the spared epochs are the exception. The caller puts those in the plan.
func (t *Tree) PlanCompaction(horizon Epoch, spared ...Epoch) *Compaction {
	if t.Empty() {
		return nil
	}
	runs := make([]measures, len(t.Stack))
	for i, run := range t.Stack {
		runs[i] = measure(run)
	}
	if from, to := findTier(runs); from < to {
		c := t.compaction(from, to, horizon)
		c.MayKeep = true
		return c
	}
	if t.mostlyOverwritten(runs, horizon) {
		return t.compaction(0, len(runs), horizon)
	}
	if from, to := findInlineExcess(runs); from < to {
		c := t.compaction(from, to, horizon)
		c.Spill = true
		return c
	}
	if len(runs) > maxRuns {
		from := findCheapest(runs)
		return t.compaction(from, from+minTierRuns, horizon)
	}
	if from := t.findGarbage(runs, horizon, spared); from < len(runs) {
		return t.compaction(from, len(runs), horizon)
	}
	return nil
}

// PlanExpiry returns a merge that drops the entries written before an epoch, or nil if there are none.
func (t *Tree) PlanExpiry(horizon, before Epoch) *Compaction {
	from := slices.IndexFunc(t.value().Stack, func(r *Run) bool { return measure(r).minEpoch < before })
	if from < 0 {
		return nil
	}
	c := t.compaction(max(from, len(t.Stack)-maxMergeRuns), len(t.Stack), horizon)
	c.ExpireBefore = before
	return c
}

func (t *Tree) compaction(from, to int, horizon Epoch) *Compaction {
	return &Compaction{Inputs: t.Stack[from:to:to], Horizon: horizon, Bottom: to == len(t.Stack)}
}

// findTier returns the topmost tier, made as long as it can be.
func findTier(runs []measures) (from, to int) {
	for from = range runs {
		var total, largest int64
		for i := from; i < min(len(runs), from+maxMergeRuns); i++ {
			total += runs[i].bytes
			largest = max(largest, runs[i].bytes)
			if i+1-from >= minTierRuns && total >= tierGrowth*largest {
				to = i + 1
			}
		}
		if to > 0 {
			return from, to
		}
	}
	return 0, 0
}

// mostlyOverwritten guesses that a third of a large tree is dead. It takes two signs: an earlier merge found
// many keys overwritten, and the runs above the bottom one add up to half its size. A tree that only grows is
// left to the tiers, which rewrite less.
func (t *Tree) mostlyOverwritten(runs []measures, horizon Epoch) bool {
	bottom := runs[len(runs)-1].bytes
	var above int64
	for _, run := range runs[:len(runs)-1] {
		if run.maxEpoch <= horizon {
			above += run.bytes
		}
	}
	return len(runs) <= maxMergeRuns && above >= max(bottom/2, minOverwrittenBytes) &&
		slices.ContainsFunc(t.Stack, func(r *Run) bool { return r.Shrunk })
}

// findInlineExcess returns the largest stretch of adjacent inline runs, if all inline runs together exceed
// maxInlineBytes.
func findInlineExcess(runs []measures) (from, to int) {
	var total, stretch, heaviest int64
	start := 0
	for i, run := range runs {
		if run.inlineBytes < run.bytes {
			start, stretch = i+1, 0
			continue
		}
		total += run.bytes
		stretch += run.bytes
		if stretch > heaviest {
			from, to = start, i+1
			heaviest = stretch
		}
	}
	if total <= maxInlineBytes {
		return 0, 0
	}
	return from, to
}

// findCheapest returns the start of the minTierRuns adjacent runs that are smallest in total.
func findCheapest(runs []measures) (from int) {
	var total, lightest int64
	for i, run := range runs {
		total += run.bytes
		if i >= minTierRuns {
			total -= runs[i-minTierRuns].bytes
		}
		if start := i + 1 - minTierRuns; start == 0 || start > 0 && total < lightest {
			from, lightest = start, total
		}
	}
	return from
}

// findGarbage returns the depth from which a merge to the bottom frees enough, or len(runs). It takes only
// runs that are wholly behind the horizon. A merge must keep dead entries that are newer, and would then be
// planned again at once.
func (t *Tree) findGarbage(runs []measures, horizon Epoch, spared []Epoch) (from int) {
	for from = len(runs); from > 0 && runs[from-1].maxEpoch <= horizon; {
		from--
	}
	m := measure(t.Stack[from:]...)
	if bottom := len(runs) - 1; from <= bottom && t.Stack[bottom].stillSpares(spared) {
		m.garbage -= runs[bottom].garbage
	}
	halfDead := m.bytes >= minReclaimBytes && 2*m.garbage >= m.entries
	atRest := from == 0 && horizon-m.maxEpoch >= restDelay+restDelayPerByte*Epoch(m.bytes)
	if halfDead || atRest && (len(runs) > 1 || m.garbage > 0) {
		return from
	}
	return len(runs)
}
