package stream

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// sortedInput keeps the input of a call that has an ORDER BY or cannot undo a row. Its state is a
// multiset of the inputs for each group, whose sort key is ORDER BY and then the arguments. The result is
// computed anew from it, by reading as little as the function allows:
//   - min, max, any_value, first_value and last_value read the row at one end;
//   - a percentile reads the rows at its positions;
//   - mode, and a DISTINCT sum and its like, read a summary that the multiset's pages keep;
//   - those whose result holds every input, such as string_agg, read all.
//
// Example:
//
//	CREATE TABLE sales (price int)
//	SELECT min(price) FROM sales
//
//	sales +(10) +(5) +(70)  =>  +(5)
//	sales -(5)              =>  -(5) +(10)
//	sales -(10) -(70)       =>  -(10) +(NULL)
type sortedInput struct {
	ctx               operatorContext
	sets              *multiset.Sets
	inputs, sortedBy  []int
	orders            []types.Order
	distinct, extreme bool
	// A percentile has percentile. Any other call has replay, which hands rows to group 0 of the accumulator.
	percentile  agg.Percentile
	replay      func(group int32) error
	accumulator agg.Accumulator
	// firstRead, if set, gives a position that the result for so many rows reads.
	firstRead func(rows int64) int64

	// columns are the types of the inputs.
	columns    []types.Type
	resultType types.Type

	keys, encoded *types.Vector
	decoder       *opstate.RowDecoder
	// batch is the encoded rows on their way to the accumulator. rows counts from 0 and groups is
	// all zeros, as Accumulator.Update wants them.
	batch        [][]byte
	decoded      []*types.Vector
	rows, groups []int32
}

// sortInputOf gives a call a sortedInput in one of the aggregate's tables.
func (a *aggregate) sortInputOf(call *aggregateCall, planned plan.AggregateCall, table int) error {
	columns := dense.Pick(a.ctx.node.Inputs[0].Types, call.inputs)
	in := &sortedInput{
		ctx: a.ctx, inputs: call.inputs, columns: columns, distinct: planned.Distinct, accumulator: call.accumulator, resultType: planned.Type,
		keys: dense.NewBytes(), encoded: dense.NewBytes(), decoder: opstate.NewFullDecoder(columns), decoded: types.NewChunk(columns, 0).Columns,
	}
	in.accumulator.Grow(1)
	in.sortedBy, in.orders = dense.SplitKeys(planned.OrderBy)
	order, extreme := extremes[planned.Name]
	in.extreme = extreme
	for _, arg := range planned.Args {
		if !slices.Contains(in.sortedBy, arg) {
			in.sortedBy = append(in.sortedBy, arg)
			in.orders = append(in.orders, order)
		}
	}
	summarizer, err := in.chooseReading(call.spec)
	in.sets = multiset.New(a.ctx.host, a.cache, a.ctx.openTable(table), multiset.Options{Summarizer: summarizer})
	call.sorted = in
	return err
}

// chooseReading decides how results are had, and returns the summarizer that this needs, if any.
func (in *sortedInput) chooseReading(spec agg.Spec) (multiset.Summarizer, error) {
	_, merges := in.accumulator.(agg.Merger)
	in.percentile = agg.NewPercentile(spec)
	switch {
	case in.percentile != nil:
		in.firstRead = func(int64) int64 { return 0 }
	case in.extreme || spec.Name == "first_value":
		in.replay = in.replayFirst
		in.firstRead = func(int64) int64 { return 0 }
	case spec.Name == "last_value":
		in.replay = in.replayLast
		in.firstRead = func(rows int64) int64 { return rows - 1 }
	case spec.Name == "mode":
		in.replay = in.replayCommonest
		return longestRuns{}, nil
	case in.distinct && merges:
		in.replay = in.replayDistinctTotal
		merger, err := agg.New(spec)
		if err != nil {
			return nil, err
		}
		merger.Grow(int(spareGroup) + 1)
		return distinctTotals{merger: merger.(agg.Merger), decoder: opstate.NewFullDecoder(in.columns)}, nil
	default:
		in.replay = in.replayAll
	}
	return nil, nil
}

func (in *sortedInput) apply(c *types.Chunk, chosen *selection) error {
	types.EncodeKeys(in.keys, c.Select(in.sortedBy), in.orders, c.Rows)
	types.EncodeRows(in.encoded, c.Select(in.inputs), c.Rows)
	place := func(i int) (group int32, sortKey, row []byte) {
		return chosen.groups[i], in.keys.Bytes(int(chosen.rows[i])), in.encoded.Bytes(int(chosen.rows[i]))
	}
	if err := in.sets.Prefetch(len(chosen.rows), place); err != nil {
		return err
	}
	for i, row := range chosen.rows {
		if in.extreme && c.Columns[in.inputs[0]].IsNull(int(row)) {
			continue
		}
		group, sortKey, encoded := place(i)
		if err := in.sets.Add(group, sortKey, encoded, c.Op(int(row)).Weight()); err != nil {
			return err
		}
	}
	return nil
}

// prefetch reads, in one batch, pages that the groups' results will need.
func (in *sortedInput) prefetch(groups []int32) error {
	if in.firstRead == nil {
		return nil
	}
	err := in.sets.PrefetchPositions(len(groups), func(i int) (int32, int64) {
		return groups[i], in.firstRead(in.sets.Size(groups[i], multiset.Current))
	})
	if err != nil || in.percentile == nil {
		return err
	}
	return in.prefetchPercentiles(groups)
}

// result is as Accumulator.Result.
func (in *sortedInput) result(group int32, into *types.Vector) (failure *sqlerr.Error, err error) {
	if in.percentile != nil {
		return in.percentileOf(group, into)
	}
	in.accumulator.Reset(0)
	if in.sets.Size(group, multiset.Current) > 0 {
		if err := in.replay(group); err != nil {
			return nil, err
		}
	}
	if err := in.feed(); err != nil {
		return nil, err
	}
	return in.accumulator.Result(0, into), nil
}

func (in *sortedInput) replayFirst(group int32) error {
	first, err := in.sets.At(group, multiset.Current, 0)
	in.batch = append(in.batch, first.Row)
	return err
}

func (in *sortedInput) replayLast(group int32) error {
	c := in.sets.Cursor(group, multiset.Current)
	if c.Last() && in.distinct {
		c.Seek(c.SortKey(), nil)
	}
	in.batch = append(in.batch, c.Row())
	return c.Err()
}

func (in *sortedInput) replayCommonest(group int32) error {
	summary, err := in.sets.Summary(group, multiset.Current)
	if err == nil {
		in.batch, err = longestRuns{}.commonest(summary)
	}
	return err
}

func (in *sortedInput) replayDistinctTotal(group int32) error {
	summary, err := in.sets.Summary(group, multiset.Current)
	if err != nil {
		return err
	}
	total, err := decodeDistinctTotal(summary)
	if err != nil {
		return err
	}
	in.batch = append(in.batch, total.firstRow)
	_, err = in.accumulator.LoadState(total.state, 0)
	return err
}

func (in *sortedInput) replayAll(group int32) error {
	held := in.ctx.host.Eval().Memory.Open()
	defer held.Close()
	var previous []byte
	batchBytes := 0
	c := in.sets.Cursor(group, multiset.Current)
	for ok := c.First(); ok; ok = c.Next() {
		copies := c.Copies()
		if in.distinct {
			if bytes.Equal(previous, c.SortKey()) {
				continue
			}
			previous = c.SortKey()
			copies = 1
		}
		for range copies {
			in.batch = append(in.batch, c.Row())
			batchBytes += len(c.Row())
			if len(in.batch) < types.ChunkRows && batchBytes < types.ChunkBytes {
				continue
			}
			batchBytes = 0
			if err := in.feedPart(&held); err != nil {
				return err
			}
		}
	}
	return c.Err()
}

// feed gives the accumulator the batch.
func (in *sortedInput) feed() error {
	n := len(in.batch)
	if n == 0 {
		return nil
	}
	dense.Truncate(in.decoded...)
	if err := in.decoder.DecodeInto(in.decoded, in.batch); err != nil {
		return err
	}
	if len(in.rows) < n {
		in.rows = dense.Sequence[int32](2 * n)
		in.groups = make([]int32, 2*n)
	}
	in.accumulator.Update(in.decoded, in.rows[:n], in.groups[:n], nil)
	clear(in.batch)
	in.batch = in.batch[:0]
	return nil
}

// feedPart is feed in the middle of a group. It fails once the result is sure to be too large to flush.
func (in *sortedInput) feedPart(held *memory.Account) error {
	if err := in.feed(); err != nil {
		return err
	}
	held.Close()
	if err := reserveResult(held, in.accumulator.SizeBytes()/2); err != nil { // its buffer has room to spare
		return err
	}
	// More batches may follow before the result, and the accumulator may refer to this one.
	in.decoded = types.NewChunk(in.columns, 0).Columns
	return in.ctx.interrupted()
}
