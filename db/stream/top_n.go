package stream

import (
	"bytes"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// topN maintains ORDER BY with LIMIT and OFFSET: it shows a span of positions of each sorted
// partition. At a flush it emits the difference between the spans of the old and the new version.
// It looks only where rows changed, crossed an end of the span, or got another rank.
//
// State table 0 has a sorted multiset for each partition. Over an append-only input, a row that has
// fallen behind the span can never return, and is not kept.
//
//	vnode | partition key | sort key | checkpoint (8) | serial (4)  ->  copies | 0 | row
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	SELECT item, price FROM sales ORDER BY price DESC LIMIT 2
//
//	sales +(lamp, 10) +(desk, 70) +(pen, 1)  =>  +(desk, 70) +(lamp, 10)
//	sales +(rug, 30)                         =>  +(rug, 30) -(lamp, 10)
//	sales -(pen, 1)                          =>  nothing
//	sales -(desk, 70)                        =>  -(desk, 70) +(lamp, 10)
type topN struct {
	ctx        operatorContext
	partitions opstate.Partitions
	// sets is that of the partitions.
	sets *opstate.Multisets
	// shown is the span before ties extend it.
	shown            dense.Span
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

func newTopN(ctx operatorContext) (*topN, error) {
	spec, input := ctx.node.TopN, ctx.node.Inputs[0]
	limit, err := ctx.constant(spec.Limit, unlimited)
	if err != nil {
		return nil, err
	}
	offset, err := ctx.constant(spec.Offset, 0)
	switch {
	case err != nil:
		return nil, err
	case limit < 0:
		return nil, sqlerr.New(sqlerr.InvalidRowCountInLimit, "LIMIT must not be negative")
	case offset < 0:
		return nil, sqlerr.New(sqlerr.InvalidRowCountInOffset, "OFFSET must not be negative")
	}
	t := &topN{
		ctx:        ctx,
		partitions: opstate.NewPartitions(ctx.newCache(), ctx.openTable(0), spec.PartitionBy, spec.Distribution, spec.OrderBy),
		shown:      dense.Between(0, min(limit, unlimited)).Shift(min(offset, unlimited)),
		withTies:   spec.WithTies,
		ranked:     spec.Ranked,
		appendOnly: input.AppendOnly,
		emitter:    newRowEmitter(ctx, input.Types),
	}
	t.sets = t.partitions.Sets
	if t.ranked {
		t.emitter.finish = t.appendRanks
	}
	return t, nil
}

func (t *topN) push(_ int, c *types.Chunk) error {
	if t.shown.Len() == 0 {
		return nil
	}
	ids, err := t.partitions.Locate(c)
	if err != nil {
		return err
	}
	if t.appendOnly {
		t.keepWinners(c, ids)
	} else {
		t.partitions.Apply(c, ids)
	}
	return nil
}

// keepWinners encodes and stores only the rows whose sort keys give them a chance.
func (t *topN) keepWinners(c *types.Chunk, ids []int32) {
	onlyFirst := t.shown.End == 1
	if onlyFirst {
		t.findLeaders(ids)
	}
	for row, id := range ids {
		key := t.partitions.SortKey(row)
		if onlyFirst && !bytes.Equal(key, t.partitions.SortKey(int(t.leaders[id]))) {
			continue
		}
		last := int32(0) // the node of the last row shown, if the span is full
		if t.sets.Size(id, opstate.Current) >= t.shown.End {
			last = t.sets.At(id, opstate.Current, t.shown.End-1)
			if bytes.Compare(key, t.sets.SortKey(last)) > 0 {
				continue
			}
		}
		t.row = types.AppendRow(t.row[:0], c.Columns, row)
		if last != 0 && !t.withTies && t.sets.Compare(key, t.row, last) >= 0 {
			continue
		}
		t.sets.Add(id, key, t.row, 1)
		t.dropLosers(id)
	}
}

// findLeaders lets LIMIT 1 store at most one row, or its ties, of each partition in a chunk.
func (t *topN) findLeaders(ids []int32) {
	t.leaders = dense.Extend(t.leaders, t.partitions.Cache.Len(), 0)
	for row, id := range ids {
		t.leaders[id] = int32(row)
	}
	for row, id := range ids {
		if bytes.Compare(t.partitions.SortKey(row), t.partitions.SortKey(int(t.leaders[id]))) < 0 {
			t.leaders[id] = int32(row)
		}
	}
}

// dropLosers deletes the rows that are behind the span.
func (t *topN) dropLosers(id int32) {
	end := t.shownIn(id, opstate.Current).End
	for size := t.sets.Size(id, opstate.Current); size > end; size = t.sets.Size(id, opstate.Current) {
		n := t.sets.At(id, opstate.Current, size-1)
		excess := min(size-end, t.sets.Copies(n)[opstate.Current])
		t.sets.Add(id, t.sets.SortKey(n), t.sets.Row(n), -excess)
	}
}

// shownIn returns the span of a partition's version that is in the output.
func (t *topN) shownIn(id int32, v opstate.Version) dense.Span {
	if !t.withTies || t.sets.Size(id, v) <= t.shown.End {
		return t.shown
	}
	last := t.sets.At(id, v, t.shown.End-1)
	return dense.Between(t.shown.Start, t.sets.PeersEnd(id, v, t.sets.SortKey(last)))
}

func (t *topN) flush() error {
	if err := t.partitions.FlushEach(t.emitChanges); err != nil {
		return err
	}
	return t.emitter.flush()
}

func (t *topN) emitChanges(id int32) error {
	oldSpan := t.shownIn(id, opstate.Flushed)
	newSpan := t.shownIn(id, opstate.Current)
	// A run of unchanged rows needs no visit if the same ones are shown, with the same ranks.
	unaffected := func(at opstate.Positions, size int64) bool {
		was := oldSpan.Shift(-at[opstate.Flushed]).Intersect(dense.Between(0, size))
		is := newSpan.Shift(-at[opstate.Current]).Intersect(dense.Between(0, size))
		switch {
		case was.Len() == 0 && is.Len() == 0:
			return true
		case was != is || !t.ranked:
			return was == is
		case at[opstate.Flushed] != at[opstate.Current] || !t.withTies:
			return at[opstate.Flushed] == at[opstate.Current]
		}
		first := t.sets.At(id, opstate.Current, at[opstate.Current])
		return t.rank(id, opstate.Flushed, first) == t.rank(id, opstate.Current, first)
	}
	return t.sets.VisitChanges(id, unaffected, func(n int32, at opstate.Positions) error {
		copies := t.sets.Copies(n)
		was := oldSpan.Intersect(dense.Between(0, copies[opstate.Flushed]).Shift(at[opstate.Flushed]))
		is := newSpan.Intersect(dense.Between(0, copies[opstate.Current]).Shift(at[opstate.Current]))
		switch {
		case !t.ranked:
			return t.emitter.add(t.sets.Row(n), is.Len()-was.Len())
		case t.withTies:
			return t.emitRanked(id, n, was.Len(), is.Len())
		}
		if err := t.emitNumbered(n, was, is, -1); err != nil {
			return err
		}
		return t.emitNumbered(n, is, was, 1)
	})
}

// rank returns the rank() of a node's row in a version.
func (t *topN) rank(id int32, v opstate.Version, n int32) int64 {
	return t.sets.PeersStart(id, v, t.sets.SortKey(n)) + 1
}

// emitRanked changes how many copies of a row are shown with their rank().
func (t *topN) emitRanked(id, n int32, was, is int64) error {
	oldRank := t.rank(id, opstate.Flushed, n)
	newRank := t.rank(id, opstate.Current, n)
	if oldRank == newRank {
		return t.emitWithRank(n, newRank, is-was)
	}
	if err := t.emitWithRank(n, oldRank, -was); err != nil {
		return err
	}
	return t.emitWithRank(n, newRank, is)
}

// emitNumbered emits a row with its row_number() for each position in one span but not the other.
func (t *topN) emitNumbered(n int32, in, except dense.Span, weight int64) error {
	for position := in.Start; position < in.End; position++ {
		if position >= except.Start && position < except.End {
			position = except.End - 1
		} else if err := t.emitWithRank(n, position+1, weight); err != nil {
			return err
		}
	}
	return nil
}

func (t *topN) emitWithRank(n int32, rank, weight int64) error {
	for range max(weight, -weight) {
		t.ranks = append(t.ranks, rank)
		if err := t.emitter.add(t.sets.Row(n), opOf(weight).Weight()); err != nil {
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
	t.partitions.Shrink(share)
	if len(t.leaders) > t.partitions.Cache.Len() {
		t.leaders = nil
	}
}

func (t *topN) memoryBytes() int64 { return t.partitions.MemoryBytes() }
