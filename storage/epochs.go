package storage

import (
	"cmp"
	"slices"
)

// A reader that stays at one old epoch needs one version of each key, and not all that came after. So a
// compaction can spare single epochs below its horizon. The epochs between them become holes in the tree's past:
//
//	epoch      0 ... 9 | 10 | 11 ... 49 | 50 ...
//	readable   no      | yes| no        | yes          Compacted is 10, and Holes has {11, 50}

// EpochSpan is the epochs from From up to but excluding To.
type EpochSpan struct {
	From Epoch `cbor:"From"`
	To   Epoch `cbor:"To"`
}

// Contains reports whether an epoch is in the span.
func (s EpochSpan) Contains(epoch Epoch) bool { return s.From <= epoch && epoch < s.To }

// ReadableSince returns the oldest epoch from which the tree can be read at every epoch through the given
// one. If it cannot be read at that one, the result is the first later epoch at which it can.
func (t *Tree) ReadableSince(epoch Epoch) Epoch {
	since := t.value().Compacted
	for _, hole := range t.value().Holes {
		if hole.From <= epoch {
			since = hole.To
		}
	}
	return since
}

// Without returns the tree with some epochs no longer readable.
func (t *Tree) Without(spans ...EpochSpan) *Tree {
	next := t.value()
	spans = slices.Concat(next.Holes, spans)
	slices.SortFunc(spans, func(a, b EpochSpan) int { return cmp.Compare(a.From, b.From) })
	next.Holes = nil
	for _, span := range spans {
		last := len(next.Holes) - 1
		switch {
		case span.From >= span.To:
		case span.From <= next.Compacted:
			next.Compacted = max(next.Compacted, span.To)
		case last >= 0 && span.From <= next.Holes[last].To:
			next.Holes[last].To = max(next.Holes[last].To, span.To)
		default:
			next.Holes = append(next.Holes, span)
		}
	}
	return &next
}

// spansAround returns the epochs below a floor, other than the spared ones, which are sorted and below it.
func spansAround(spared []Epoch, floor Epoch) []EpochSpan {
	var spans []EpochSpan
	var from Epoch
	for _, epoch := range spared {
		spans = append(spans, EpochSpan{From: from, To: epoch})
		from = epoch + 1
	}
	return append(spans, EpochSpan{From: from, To: floor})
}

// epochsBelow returns those of some sorted epochs that are below a limit, or nil.
func epochsBelow(epochs []Epoch, limit Epoch) []Epoch {
	n, _ := slices.BinarySearch(epochs, limit)
	return append([]Epoch(nil), epochs[:n]...)
}

// stillSpares reports whether the run has old versions only for epochs that must still be spared.
// Merging it again would then free nothing.
func (r *Run) stillSpares(spared []Epoch) bool {
	released := func(epoch Epoch) bool { return !slices.Contains(spared, epoch) }
	return len(r.Spared) > 0 && !slices.ContainsFunc(r.Spared, released)
}
