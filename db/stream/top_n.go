package stream

import (
	"bytes"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// topN shows a span of positions of each sorted partition. At a flush it emits the difference
// between the spans of the old and the new version, looking only where rows changed, crossed an
// end of the span, or got another rank.
//
// Its state is a bag for each partition. Over an append-only input a row that has fallen behind
// the span can never return, and is not kept.
type topN struct {
	site
	partitions
	// shown is the span before ties extend it.
	shown            span
	withTies, ranked bool
	appendOnly       bool
	emitter          *rowEmitter
	// ranks belong to the rows in emitter.
	ranks []int64

	// leaders holds, by partition, the first in order among the rows of the chunk at hand.
	leaders []int32
	row     []byte
}

// unlimited is more rows than any partition has, and small enough to add to itself.
const unlimited = 1 << 60

func newTopN(s site) (*topN, error) {
	spec, input := s.node.TopN, s.node.Inputs[0]
	limit, err := s.constant(spec.Limit, unlimited)
	if err != nil {
		return nil, err
	}
	offset, err := s.constant(spec.Offset, 0)
	switch {
	case err != nil:
		return nil, err
	case limit < 0:
		return nil, sqlerr.New(sqlerr.InvalidRowCountInLimit, "LIMIT must not be negative")
	case offset < 0:
		return nil, sqlerr.New(sqlerr.InvalidRowCountInOffset, "OFFSET must not be negative")
	}
	t := &topN{
		site:       s,
		partitions: newPartitions(s, spec.PartitionBy, spec.Distribution, spec.OrderBy),
		shown:      span{0, min(limit, unlimited)}.shift(min(offset, unlimited)),
		withTies:   spec.WithTies,
		ranked:     spec.Ranked,
		appendOnly: input.AppendOnly,
		emitter:    newRowEmitter(s, input.Types),
	}
	if t.ranked {
		t.emitter.finish = t.appendRanks
	}
	return t, nil
}

func (t *topN) push(_ int, c *types.Chunk) error {
	if t.shown.len() == 0 {
		return nil
	}
	ids, err := t.locate(c)
	if err != nil {
		return err
	}
	if t.appendOnly {
		t.keepWinners(c, ids)
	} else {
		t.apply(c, ids)
	}
	return nil
}

// keepWinners encodes and stores only the rows whose sort keys give them a chance.
func (t *topN) keepWinners(c *types.Chunk, ids []int32) {
	onlyFirst := t.shown.end == 1
	if onlyFirst {
		t.findLeaders(ids)
	}
	for row, id := range ids {
		key := t.sortKeys.Bytes(row)
		if onlyFirst && !bytes.Equal(key, t.sortKeys.Bytes(int(t.leaders[id]))) {
			continue
		}
		last := int32(0)
		if t.bags.size(id, current) >= t.shown.end {
			last = t.bags.at(id, current, t.shown.end-1)
			if bytes.Compare(key, t.bags.sortKey(last)) > 0 {
				continue
			}
		}
		t.row = types.AppendRow(t.row[:0], c.Columns, row)
		if last != 0 && !t.withTies && t.bags.compare(key, t.row, last) >= 0 {
			continue
		}
		t.bags.add(id, key, t.row, 1)
		t.dropLosers(id)
	}
}

func (t *topN) findLeaders(ids []int32) {
	t.leaders = extend(t.leaders, t.cache.len(), 0)
	for row, id := range ids {
		t.leaders[id] = int32(row)
	}
	for row, id := range ids {
		if bytes.Compare(t.sortKeys.Bytes(row), t.sortKeys.Bytes(int(t.leaders[id]))) < 0 {
			t.leaders[id] = int32(row)
		}
	}
}

func (t *topN) dropLosers(id int32) {
	end := t.shownIn(id, current).end
	for size := t.bags.size(id, current); size > end; size = t.bags.size(id, current) {
		n := t.bags.at(id, current, size-1)
		t.bags.add(id, t.bags.sortKey(n), t.bags.row(n), -min(size-end, t.bags.nodes[n].copies[current]))
	}
}

// shownIn returns the span of a partition's version that is in the output.
func (t *topN) shownIn(id int32, v version) span {
	if !t.withTies || t.bags.size(id, v) <= t.shown.end {
		return t.shown
	}
	last := t.bags.at(id, v, t.shown.end-1)
	return span{t.shown.start, t.bags.peersEnd(id, v, t.bags.sortKey(last))}
}

func (t *topN) flush() error {
	if err := t.flushEach(t.emitChanges); err != nil {
		return err
	}
	return t.emitter.flush()
}

func (t *topN) emitChanges(id int32) error {
	oldSpan, newSpan := t.shownIn(id, flushed), t.shownIn(id, current)
	unaffected := func(at positions, size int64) bool {
		was := oldSpan.shift(-at[flushed]).intersect(span{0, size})
		is := newSpan.shift(-at[current]).intersect(span{0, size})
		switch {
		case was.len() == 0 && is.len() == 0:
			return true
		case was != is || !t.ranked:
			return was == is
		case at[flushed] != at[current] || !t.withTies:
			return at[flushed] == at[current]
		}
		first := t.bags.at(id, current, at[current])
		return t.rank(id, flushed, first) == t.rank(id, current, first)
	}
	return t.bags.visitChanges(t.bags.roots[id], positions{}, unaffected, func(n int32, at positions) error {
		copies := t.bags.nodes[n].copies
		was := oldSpan.intersect(span{0, copies[flushed]}.shift(at[flushed]))
		is := newSpan.intersect(span{0, copies[current]}.shift(at[current]))
		switch {
		case !t.ranked:
			return t.emitter.add(t.bags.row(n), is.len()-was.len())
		case t.withTies:
			return t.emitRanked(id, n, was.len(), is.len())
		}
		if err := t.emitNumbered(n, was, is, -1); err != nil {
			return err
		}
		return t.emitNumbered(n, is, was, 1)
	})
}

func (t *topN) rank(id int32, v version, n int32) int64 {
	return t.bags.peersStart(id, v, t.bags.sortKey(n)) + 1
}

// emitRanked changes how many copies of a row are shown with their rank().
func (t *topN) emitRanked(id, n int32, was, is int64) error {
	oldRank, newRank := t.rank(id, flushed, n), t.rank(id, current, n)
	if oldRank == newRank {
		return t.emitWithRank(n, newRank, is-was)
	}
	if err := t.emitWithRank(n, oldRank, -was); err != nil {
		return err
	}
	return t.emitWithRank(n, newRank, is)
}

// emitNumbered emits a row with its row_number() for each position in one span but not the other.
func (t *topN) emitNumbered(n int32, in, except span, weight int64) error {
	for position := in.start; position < in.end; position++ {
		if position >= except.start && position < except.end {
			position = except.end - 1
		} else if err := t.emitWithRank(n, position+1, weight); err != nil {
			return err
		}
	}
	return nil
}

func (t *topN) emitWithRank(n int32, rank, weight int64) error {
	for range max(weight, -weight) {
		t.ranks = append(t.ranks, rank)
		if err := t.emitter.add(t.bags.row(n), opOf(weight).Weight()); err != nil {
			return err
		}
	}
	return nil
}

func (t *topN) appendRanks(columns []*types.Vector, _ int) []*types.Vector {
	ranks := &types.Vector{Type: types.Int64, Ints: t.ranks}
	t.ranks = nil
	return append(columns, ranks)
}

func (t *topN) shrink(share float64) {
	t.partitions.shrink(share)
	if len(t.leaders) > t.cache.len() {
		t.leaders = nil
	}
}
