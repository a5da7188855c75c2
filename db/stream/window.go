package stream

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// window maintains window functions: it adds the result of each call to each row. At a flush it finds
// the stretches of each partition that the changed rows can affect, computes their output from the
// old version and from the new, and emits the difference. A result that fails is NULL and a view error.
//
// State table 0 has a sorted multiset of the input rows for each partition. Results are not stored.
// They depend on nothing but the multiset, whose order is total, so recomputing the old ones gives
// exactly what was emitted.
//
//	vnode | partition key | sort key | checkpoint (8) | serial (4)  ->  copies | 0 | row
//
// Example, in which a change reaches only the next row:
//
//	CREATE TABLE prices (day int, price int)
//	SELECT day, price, lag(price) OVER (ORDER BY day) FROM prices
//
//	prices +(1, 10) +(3, 30) +(4, 40)  =>  +(1, 10, NULL) +(3, 30, 10) +(4, 40, 30)
//	prices +(2, 20)                    =>  -(3, 30, 10) +(2, 20, 10) +(3, 30, 20)
//	prices -(4, 40)                    =>  -(4, 40, 30)
type window struct {
	ctx        operatorContext
	partitions opstate.Partitions
	// sets is that of the partitions.
	sets  *opstate.Multisets
	calls []*windowCall
	// back and ahead are how far the calls look from a row.
	back, ahead reach
	// numbered is set if a result depends on the row's position.
	numbered bool
	// cumulative is set if any call is cumulative, and countsGroups if one is dense_rank.
	cumulative, countsGroups bool
	// prefixes has each partition's summary for those calls: see summarizePrefix.
	prefixes opstate.Blobs

	decoder *opstate.RowDecoder
	emitter *rowEmitter
	results *types.Vector
}

func newWindow(ctx operatorContext) (*window, error) {
	spec := ctx.node.Window
	w := &window{
		ctx:        ctx,
		partitions: opstate.NewPartitions(ctx.newCache(), ctx.openTable(0), spec.PartitionBy, spec.Distribution, spec.OrderBy),
		decoder:    opstate.NewFullDecoder(ctx.node.Inputs[0].Types),
		emitter:    newRowEmitter(ctx, ctx.node.Types),
		results:    dense.NewBytes(),
	}
	w.sets = w.partitions.Sets
	for _, planned := range spec.Calls {
		call, err := w.newCall(planned)
		if err != nil {
			return nil, err
		}
		w.calls = append(w.calls, call)
		w.cumulative = w.cumulative || call.cumulative
	}
	if slices.ContainsFunc(w.calls, (*windowCall).hasOffsetColumn) {
		w.partitions.OnLoad = w.noteStoredOffsets
	}
	return w, nil
}

func (w *window) push(_ int, c *types.Chunk) error {
	ids, err := w.partitions.Locate(c)
	if err != nil {
		return err
	}
	w.noteOffsets(c)
	w.partitions.Apply(c, ids)
	return nil
}

// noteOffsets widens the reach to the offsets that these rows give lag and lead.
func (w *window) noteOffsets(c *types.Chunk) {
	for _, call := range w.calls {
		if !call.hasOffsetColumn() {
			continue
		}
		for row := range c.Rows {
			if offset, ok := call.offset(c, row); ok {
				w.ahead.rows = max(w.ahead.rows, offset)
				w.back.rows = max(w.back.rows, -offset)
			}
		}
	}
}

func (w *window) noteStoredOffsets(id int32) error {
	all, err := w.read(id, opstate.Current, dense.Between(0, w.sets.Size(id, opstate.Current)))
	if err == nil {
		w.noteOffsets(all.Chunk)
	}
	return err
}

func (w *window) flush() error {
	if err := w.partitions.FlushEach(w.emitChanges); err != nil {
		return err
	}
	return w.emitter.flush()
}

// stretch is a run of a partition's rows, by version. The rows between stretches are the same in both.
type stretch [2]dense.Span

func (w *window) emitChanges(id int32) error {
	stretches, err := w.affected(id)
	if err != nil {
		return err
	}
	for _, s := range stretches {
		if err := w.emitDifference(id, s); err != nil {
			return err
		}
	}
	return nil
}

// affected returns disjoint stretches outside which no output row changes.
func (w *window) affected(id int32) ([]stretch, error) {
	var stretches []stretch
	// end follows the last changed row, and trail counts the rows past it that the change affects.
	var end opstate.Positions
	var trail int64
	// endStretch ends the last stretch, which has gap unchanged rows after its last change.
	endStretch := func(gap int64) {
		if last := len(stretches) - 1; last >= 0 {
			stretches[last][opstate.Flushed].End = end[opstate.Flushed] + min(trail, gap)
			stretches[last][opstate.Current].End = end[opstate.Current] + min(trail, gap)
		}
	}
	skip := func(opstate.Positions, int64) bool { return true }
	err := w.sets.VisitChanges(id, skip, func(n int32, at opstate.Positions) error {
		copies := w.sets.Copies(n)
		if copies[opstate.Flushed] == copies[opstate.Current] {
			return nil
		}
		before, after, err := w.influence(id, n, at)
		if gap := at[opstate.Current] - end[opstate.Current]; len(stretches) == 0 || trail+before < gap {
			endStretch(gap)
			before = min(before, gap)
			stretches = append(stretches, stretch{{Start: at[opstate.Flushed] - before}, {Start: at[opstate.Current] - before}})
		}
		end = at.Plus(copies)
		trail = after
		if w.cumulative || w.numbered && end[opstate.Flushed] != end[opstate.Current] {
			trail = unlimited
		}
		return err
	})
	endStretch(w.sets.Size(id, opstate.Current) - end[opstate.Current])
	return stretches, err
}

// influence returns how many rows before and after node n can see it, in either version.
func (w *window) influence(id, n int32, at opstate.Positions) (before, after int64, err error) {
	for _, v := range [2]opstate.Version{opstate.Flushed, opstate.Current} {
		own := dense.Between(0, w.sets.Copies(n)[v]).Shift(at[v])
		// The rows that see this one by looking ahead lie behind it.
		start, err := w.edge(id, v, &w.ahead, -1, n, own.Start)
		if err != nil {
			return 0, 0, err
		}
		end, err := w.edge(id, v, &w.back, 1, n, own.End)
		if err != nil {
			return 0, 0, err
		}
		before = max(before, own.Start-start)
		after = max(after, end-own.End)
	}
	return before, after, nil
}

// emitDifference retracts a stretch's old output and inserts its new, but for the rows that both have.
func (w *window) emitDifference(id int32, s stretch) error {
	seen, err := w.seenFrom(id, s)
	if err != nil {
		return err
	}
	var rows opstate.KeyIndex
	var weights []int64
	var ids []int32
	for _, v := range [2]opstate.Version{opstate.Flushed, opstate.Current} {
		if s[v].Len() == 0 {
			continue
		}
		weight := [2]int64{opstate.Flushed: -1, opstate.Current: 1}[v]
		if err := w.compute(id, v, s[v], seen[v], weight); err != nil {
			return err
		}
		ids = rows.NumberAll(ids, w.results, int(s[v].Len()))
		weights = dense.Extend(weights, rows.Len(), 0)
		for _, row := range ids {
			weights[row] += weight
		}
	}
	for row, weight := range weights {
		if err := w.emitter.add(rows.Key(int32(row)), weight); err != nil {
			return err
		}
	}
	return nil
}

// seenFrom returns the rows that the calls must read for a stretch, and gives the cumulative
// ones their summary of all before.
func (w *window) seenFrom(id int32, s stretch) (seen stretch, err error) {
	seen = s
	for _, v := range [2]opstate.Version{opstate.Flushed, opstate.Current} {
		if s[v].Len() == 0 {
			continue
		}
		seen[v].Start, err = w.edge(id, v, &w.back, -1, w.sets.At(id, v, s[v].Start), s[v].Start)
		if err != nil {
			return seen, err
		}
		seen[v].End, err = w.edge(id, v, &w.ahead, 1, w.sets.At(id, v, s[v].End-1), s[v].End)
		if err != nil {
			return seen, err
		}
		if w.countsGroups {
			first := w.sets.At(id, v, seen[v].Start)
			seen[v].Start = w.sets.PeersStart(id, v, w.sets.SortKey(first))
		}
	}
	if !w.cumulative {
		return seen, nil
	}
	// Every row after a change is affected, so this stretch is the only one.
	start := min(seen[opstate.Flushed].Start, seen[opstate.Current].Start)
	seen[opstate.Flushed].Start = start
	seen[opstate.Current].Start = start
	return seen, w.summarizePrefix(id, start)
}

// compute encodes the output for a span into results, and reports its failures with a weight.
func (w *window) compute(id int32, v opstate.Version, target, seen dense.Span, weight int64) error {
	seg, err := w.read(id, v, seen)
	if err != nil {
		return err
	}
	seg.first = int(target.Start - seen.Start)
	seg.last = int(target.End-seen.Start) - 1
	columns := seg.Take(seg.numbers[seg.first : seg.last+1]).Columns
	for _, call := range w.calls {
		column, err := call.compute(seg, weight)
		if err != nil {
			return err
		}
		columns = append(columns, column)
	}
	types.EncodeRows(w.results, columns, int(target.Len()))
	return nil
}

// segment is consecutive rows of a partition: those from first to last, whose results are wanted,
// and all that the calls see from them.
type segment struct {
	*types.Chunk
	first, last int
	// base is the position of row 0, and size the partition's number of rows.
	base, size int64
	// group numbers each row's peer group, and groupStarts has each group's first row, then Rows.
	group, groupStarts []int
	// numbers is 0 to Rows-1.
	numbers []int32
}

// peers returns the rows that tie with a row, from start up to but excluding end.
func (s *segment) peers(row int) (start, end int) {
	return s.groupStarts[s.group[row]], s.groupStarts[s.group[row]+1]
}

// read decodes a span of one version of a partition.
func (w *window) read(id int32, v opstate.Version, within dense.Span) (*segment, error) {
	seg := &segment{base: within.Start, size: w.sets.Size(id, v), group: make([]int, 0, within.Len())}
	rows := make([][]byte, 0, within.Len())
	var previous []byte
	err := w.sets.Visit(id, v, within, func(n int32, copies int64) error {
		if key := w.sets.SortKey(n); len(rows) == 0 || !bytes.Equal(key, previous) {
			seg.groupStarts = append(seg.groupStarts, len(rows))
			previous = key
		}
		for range copies {
			rows = append(rows, w.sets.Row(n))
			seg.group = append(seg.group, len(seg.groupStarts)-1)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	columns, err := w.decoder.Decode(rows)
	if err != nil {
		return nil, err
	}
	seg.Chunk = &types.Chunk{Rows: len(rows), Columns: columns}
	seg.groupStarts = append(seg.groupStarts, len(rows))
	seg.numbers = dense.Sequence[int32](len(rows))
	return seg, w.ctx.interrupted()
}

func (w *window) shrink(share float64) {
	kept, shrunk := w.partitions.Cache.Shrink(share)
	w.sets.FollowShrink(kept, shrunk)
	if shrunk {
		w.prefixes.Retain(kept)
	}
}

func (w *window) memoryBytes() int64 { return w.partitions.MemoryBytes() + w.prefixes.MemoryBytes() }
