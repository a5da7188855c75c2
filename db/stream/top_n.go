package stream

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// topN maintains ORDER BY with LIMIT and OFFSET: it shows a span of positions of each sorted
// partition. At a flush it emits the difference between the spans of the old and the new version.
// It looks only where rows changed, crossed an end of the span, or got another rank.
//
// State table 0 has a sorted multiset for each partition. Over an append-only input, a row that has
// fallen behind the span can never return, and is not kept.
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
	partitions multiset.Partitions
	// sets is that of the partitions.
	sets *multiset.Sets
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
	sets := multiset.New(ctx.host, ctx.newCache(), ctx.openTable(0), multiset.Options{})
	t := &topN{
		sets:       sets,
		ctx:        ctx,
		partitions: multiset.NewPartitions(sets, spec.PartitionBy, spec.Distribution, spec.OrderBy),
		shown:      dense.Between(0, min(limit, unlimited)).Shift(min(offset, unlimited)),
		withTies:   spec.WithTies,
		ranked:     spec.Ranked,
		appendOnly: input.AppendOnly,
		emitter:    newRowEmitter(ctx, input.Types),
	}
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
		return t.keepWinners(c, ids)
	}
	return t.partitions.Apply(c, ids)
}

// keepWinners encodes and stores only the rows whose sort keys give them a chance.
func (t *topN) keepWinners(c *types.Chunk, ids []int32) error {
	onlyFirst := t.shown.End == 1
	if onlyFirst {
		t.findLeaders(ids)
	}
	err := t.sets.Prefetch(len(ids), func(row int) (int32, []byte, []byte) { return ids[row], t.partitions.SortKey(row), nil })
	for row := 0; row < len(ids) && err == nil; row++ {
		if !onlyFirst || bytes.Equal(t.partitions.SortKey(row), t.partitions.SortKey(int(t.leaders[ids[row]]))) {
			err = t.keepIfWinner(c, row, ids[row])
		}
	}
	return err
}

func (t *topN) keepIfWinner(c *types.Chunk, row int, id int32) error {
	key := t.partitions.SortKey(row)
	// Nothing behind the span is kept, so a full span ends with the partition's last row.
	last := t.sets.Cursor(id, multiset.Current)
	full := t.sets.Size(id, multiset.Current) >= t.shown.End && last.Last()
	order := bytes.Compare(key, last.SortKey())
	if last.Err() != nil || full && order > 0 {
		return last.Err()
	}
	t.row = types.AppendRow(t.row[:0], c.Columns, row)
	if full && !t.withTies && order == 0 && bytes.Compare(t.row, last.Row()) >= 0 {
		return nil
	}
	if err := t.sets.Add(id, key, t.row, 1); err != nil || !full {
		return err
	}
	return t.dropLosers(id)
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
func (t *topN) dropLosers(id int32) error {
	shown, err := t.shownIn(id, multiset.Current)
	last := t.sets.Cursor(id, multiset.Current)
	for err == nil && t.sets.Size(id, multiset.Current) > shown.End && last.Last() {
		excess := min(t.sets.Size(id, multiset.Current)-shown.End, last.Copies())
		err = t.sets.Add(id, last.SortKey(), last.Row(), -excess)
	}
	return cmp.Or(err, last.Err())
}

// shownIn returns the span of a partition's version that is in the output.
func (t *topN) shownIn(id int32, v multiset.Version) (dense.Span, error) {
	if !t.withTies || t.sets.Size(id, v) <= t.shown.End {
		return t.shown, nil
	}
	last, err := t.sets.At(id, v, t.shown.End-1)
	if err != nil {
		return t.shown, err
	}
	end, err := t.sets.PeersEnd(id, v, last.SortKey)
	return dense.Between(t.shown.Start, end), err
}

func (t *topN) flush() error {
	dirty := t.partitions.Cache.TakeDirty()
	for _, end := range [2]int64{t.shown.Start, t.shown.End} {
		if err := t.sets.PrefetchPositions(len(dirty), func(i int) (int32, int64) { return dirty[i], end }); err != nil {
			return err
		}
	}
	if err := t.partitions.FlushEach(dirty, t.emitChanges); err != nil {
		return err
	}
	return t.emitter.flush()
}

// topChanges emits the difference between the versions of one partition.
type topChanges struct {
	*topN
	id int32
	// spans has the span that each version shows.
	spans [2]dense.Span
}

func (t *topN) emitChanges(id int32) (err error) {
	p := topChanges{topN: t, id: id}
	for v := range p.spans {
		p.spans[v], err = t.shownIn(id, multiset.Version(v))
		if err != nil {
			return err
		}
	}
	var done multiset.Pair
	err = t.sets.VisitChanges(id, func(c multiset.Change) error {
		if err := p.emitRun(done, c.At[multiset.Current]-done[multiset.Current]); err != nil {
			return err
		}
		done = c.At.Plus(c.Copies)
		return p.emitRow(c)
	})
	if err != nil {
		return err
	}
	return p.emitRun(done, t.sets.Size(id, multiset.Current)-done[multiset.Current])
}

// shownOf returns which of some rows a version shows, counting from the first of them.
func (p *topChanges) shownOf(v multiset.Version, at multiset.Pair, rows int64) dense.Span {
	return p.spans[v].Shift(-at[v]).Intersect(dense.Between(0, rows))
}

// emitRun handles rows that both versions have. It reads only those that only one shows, or that get another rank.
func (p *topChanges) emitRun(at multiset.Pair, rows int64) error {
	was := p.shownOf(multiset.Flushed, at, rows)
	is := p.shownOf(multiset.Current, at, rows)
	if was.Len() == 0 && is.Len() == 0 {
		return nil
	}
	peers, peersMoved, err := p.leadingPeers(at, rows)
	if err != nil {
		return err
	}
	cuts := [...]int64{was.Start, was.End, is.Start, is.End, peers}
	slices.Sort(cuts[:])
	for i := 1; i < len(cuts) && err == nil; i++ {
		part := dense.Between(cuts[i-1], cuts[i])
		wasShown, isShown := part.Intersect(was).Len() > 0, part.Intersect(is).Len() > 0
		moved := at[multiset.Flushed] != at[multiset.Current]
		if part.End <= peers {
			moved = peersMoved
		}
		if wasShown != isShown || isShown && p.ranked && moved {
			err = p.emitRows(at.Plus(multiset.Pair{part.Start, part.Start}), part.Len())
		}
	}
	return err
}

// leadingPeers counts the first rows of a run if they get their rank() from a row before it, and reports
// whether that rank has changed.
func (p *topChanges) leadingPeers(at multiset.Pair, rows int64) (peers int64, moved bool, err error) {
	if !p.ranked || !p.withTies {
		return 0, false, nil
	}
	first, err := p.sets.At(p.id, multiset.Current, at[multiset.Current])
	if err != nil {
		return 0, false, err
	}
	end, err := p.sets.PeersEnd(p.id, multiset.Current, first.SortKey)
	if err != nil {
		return 0, false, err
	}
	ranks, err := p.ranksOf(first.SortKey)
	return min(end-at[multiset.Current], rows), ranks[multiset.Flushed] != ranks[multiset.Current], err
}

func (p *topChanges) emitRows(at multiset.Pair, rows int64) error {
	return p.sets.Visit(p.id, multiset.Current, dense.Between(0, rows).Shift(at[multiset.Current]), func(e multiset.Entry) error {
		row := multiset.Change{SortKey: e.SortKey, Row: e.Row, At: at, Copies: multiset.Pair{e.Copies, e.Copies}}
		at = at.Plus(row.Copies)
		return p.emitRow(row)
	})
}

// emitRow emits the difference between what the versions show of one distinct row.
func (p *topChanges) emitRow(c multiset.Change) error {
	was := p.shownOf(multiset.Flushed, c.At, c.Copies[multiset.Flushed]).Shift(c.At[multiset.Flushed])
	is := p.shownOf(multiset.Current, c.At, c.Copies[multiset.Current]).Shift(c.At[multiset.Current])
	switch {
	case !p.ranked || was.Len() == 0 && is.Len() == 0:
		return p.emitter.add(c.Row, is.Len()-was.Len())
	case p.withTies:
		return p.emitRanked(c, was.Len(), is.Len())
	}
	if err := p.emitNumbered(c.Row, was, is, -1); err != nil {
		return err
	}
	return p.emitNumbered(c.Row, is, was, 1)
}

// ranksOf returns the rank() of a sort key in each version.
func (p *topChanges) ranksOf(sortKey []byte) (before multiset.Pair, err error) {
	for v := 0; v < len(before) && err == nil; v++ {
		before[v], err = p.sets.PeersStart(p.id, multiset.Version(v), sortKey)
	}
	return before.Plus(multiset.Pair{1, 1}), err
}

// emitRanked changes how many copies of a row are shown with their rank().
func (p *topChanges) emitRanked(c multiset.Change, was, is int64) error {
	ranks, err := p.ranksOf(c.SortKey)
	if err != nil {
		return err
	}
	oldRank, newRank := ranks[multiset.Flushed], ranks[multiset.Current]
	if oldRank == newRank {
		return p.emitWithRank(c.Row, newRank, is-was)
	}
	if err := p.emitWithRank(c.Row, oldRank, -was); err != nil {
		return err
	}
	return p.emitWithRank(c.Row, newRank, is)
}

// emitNumbered emits a row with its row_number() for each position in one span but not the other.
func (t *topN) emitNumbered(row []byte, in, except dense.Span, weight int64) error {
	for position := in.Start; position < in.End; position++ {
		if position >= except.Start && position < except.End {
			position = except.End - 1
		} else if err := t.emitWithRank(row, position+1, weight); err != nil {
			return err
		}
	}
	return nil
}

func (t *topN) emitWithRank(row []byte, rank, weight int64) error {
	for range max(weight, -weight) {
		t.ranks = append(t.ranks, rank)
		if err := t.emitter.add(row, opOf(weight).Weight()); err != nil {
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
