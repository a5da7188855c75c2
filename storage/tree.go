package storage

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
)

// Tree is the multi-version state of one table: a stack of sorted runs. A read at an epoch takes,
// for each key, the topmost version that is no later than that epoch.
//
// A Tree is immutable, and nil is empty. Its fields are exported only to be encoded.
type Tree struct {
	Stack []*Run `cbor:"1,keyasint,omitempty"` // newest first
	// Compacted is the epoch below which versions may have been dropped.
	Compacted Epoch `cbor:"2,keyasint,omitempty"`
	// Serial is the highest serial number that any of its runs has had.
	Serial uint64 `cbor:"3,keyasint,omitempty"`
	// Holes are the later epochs that cannot be read, in order. See epochs.go.
	Holes []EpochSpan `cbor:"4,keyasint,omitempty"`
}

// Run is a non-empty sequence of SSTs with ascending, disjoint ranges of keys.
type Run struct {
	Serial uint64 `cbor:"1,keyasint"`
	SSTs   []SST  `cbor:"2,keyasint"`
	// Shrunk says that the merge which made the run dropped at least a tenth of its input's entries.
	Shrunk bool `cbor:"3,keyasint,omitempty"`
	// Spared has the epochs for whose sake a merge to the bottom kept old versions in the run.
	Spared []Epoch `cbor:"4,keyasint,omitempty"`
}

// Add returns the tree with one checkpoint's SSTs on top. They must not share a key.
func (t *Tree) Add(ssts []SST) *Tree {
	if len(ssts) == 0 {
		return t
	}
	next := t.value()
	ssts = slices.Clone(ssts)
	slices.SortStableFunc(ssts, func(a, b SST) int { return bytes.Compare(a.Smallest, b.Smallest) })
	// The keys are distinct, but the ranges may overlap. Each SST joins the first new run that ends before it.
	var added []*Run
	for _, sst := range ssts {
		i := slices.IndexFunc(added, func(r *Run) bool {
			return bytes.Compare(r.SSTs[len(r.SSTs)-1].Largest, sst.Smallest) < 0
		})
		if i < 0 {
			next.Serial++
			i = len(added)
			added = append(added, &Run{Serial: next.Serial})
		}
		added[i].SSTs = append(added[i].SSTs, sst)
	}
	next.Stack = slices.Concat(added, next.Stack)
	return &next
}

// Floor returns the oldest epoch that can be read.
func (t *Tree) Floor() Epoch { return t.value().Compacted }

// Empty reports that the tree holds no entry at any epoch.
func (t *Tree) Empty() bool { return t.Runs() == 0 }

// Runs returns the number of sorted runs, each of which a read may have to consult.
func (t *Tree) Runs() int { return len(t.value().Stack) }

// SizeBytes returns the stored size.
func (t *Tree) SizeBytes() int64 { return measure(t.value().Stack...).bytes }

// Entries estimates the number of keys. One that is overwritten counts again until it is compacted.
func (t *Tree) Entries() int64 {
	m := measure(t.value().Stack...)
	return max(m.entries-m.garbage, 0)
}

// Blobs visits everything that the tree refers to.
func (t *Tree) Blobs(visit func(Blob)) { visitBlobs(t.value().Stack, visit) }

func visitBlobs(runs []*Run, visit func(Blob)) {
	for _, run := range runs {
		for i := range run.SSTs {
			visit(run.SSTs[i].Blob)
		}
	}
}

func (t *Tree) value() Tree {
	if t == nil {
		return Tree{}
	}
	return *t
}

func (t *Tree) checkReadable(epoch Epoch) error {
	if since := t.ReadableSince(epoch); epoch < since {
		return fmt.Errorf("%w: it is %d, and the next that is kept is %d", ErrTooOld, epoch, since)
	}
	return nil
}

// find returns the index of the first SST that has a key of at least key, or the number of SSTs.
func (r *Run) find(key []byte) int {
	return sort.Search(len(r.SSTs), func(i int) bool { return bytes.Compare(r.SSTs[i].Largest, key) >= 0 })
}

// measures are totals over runs.
type measures struct {
	bytes, inlineBytes int64
	entries            int64
	// garbage estimates the entries known to be dead: superseded ones, deletions and what they delete.
	garbage            int64
	minEpoch, maxEpoch Epoch
}

func measure(runs ...*Run) measures {
	m := measures{minEpoch: MaxEpoch}
	for _, run := range runs {
		for i := range run.SSTs {
			sst := &run.SSTs[i]
			m.bytes += sst.Blob.Size
			m.inlineBytes += int64(len(sst.Blob.Inline))
			m.entries += sst.Entries
			m.garbage += sst.Superseded + 2*sst.Deletions
			m.minEpoch = min(m.minEpoch, sst.MinEpoch)
			m.maxEpoch = max(m.maxEpoch, sst.MaxEpoch)
		}
	}
	return m
}
