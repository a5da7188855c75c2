package stream

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// sortedInput keeps the input of a call that has an ORDER BY or cannot undo a row. Its state is a
// multiset of the inputs for each group, stored as in opstate.Multisets, whose sort key is ORDER BY
// and then the arguments. The result is recomputed from it: for an extreme such as min from the
// first row only, and otherwise from all.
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
	sets              *opstate.Multisets
	inputs, sortedBy  []int
	orders            []types.Order
	distinct, extreme bool

	// columns are the types of the inputs.
	columns []types.Type

	keys, encoded *types.Vector
	decoder       *opstate.RowDecoder
	// batch is the encoded rows on their way to the accumulator. rows counts from 0 and groups is
	// all zeros, as Accumulator.Update wants them.
	batch        [][]byte
	decoded      []*types.Vector
	rows, groups []int32
}

func newSortedInput(ctx operatorContext, sets *opstate.Multisets, call plan.AggregateCall, inputs []int) *sortedInput {
	columns := dense.Pick(ctx.node.Inputs[0].Types, inputs)
	in := &sortedInput{
		ctx: ctx, sets: sets, inputs: inputs, columns: columns, distinct: call.Distinct,
		keys: dense.NewBytes(), encoded: dense.NewBytes(), decoder: opstate.NewFullDecoder(columns), decoded: types.NewChunk(columns, 0).Columns,
	}
	in.sortedBy, in.orders = dense.SplitKeys(call.OrderBy)
	order, extreme := extremes[call.Name]
	in.extreme = extreme
	for _, arg := range call.Args {
		if !slices.Contains(in.sortedBy, arg) {
			in.sortedBy = append(in.sortedBy, arg)
			in.orders = append(in.orders, order)
		}
	}
	return in
}

func (in *sortedInput) apply(c *types.Chunk, chosen *selection) {
	types.EncodeKeys(in.keys, c.Select(in.sortedBy), in.orders, c.Rows)
	types.EncodeRows(in.encoded, c.Select(in.inputs), c.Rows)
	for i, row := range chosen.rows {
		if in.extreme && c.Columns[in.inputs[0]].IsNull(int(row)) {
			continue
		}
		in.sets.Add(chosen.groups[i], in.keys.Bytes(int(row)), in.encoded.Bytes(int(row)), c.Op(int(row)).Weight())
	}
}

// replay leaves a group's result in group 0 of the accumulator.
func (in *sortedInput) replay(group int32, into agg.Accumulator) error {
	into.Reset(0)
	within := dense.Between(0, in.sets.Size(group, opstate.Current))
	if in.extreme {
		within.End = min(within.End, 1)
	}
	var previous []byte
	err := in.sets.Visit(group, opstate.Current, within, func(n int32, copies int64) error {
		if in.distinct {
			if bytes.Equal(previous, in.sets.SortKey(n)) {
				return nil
			}
			previous = in.sets.SortKey(n)
			copies = 1
		}
		for range copies {
			in.batch = append(in.batch, in.sets.Row(n))
			if len(in.batch) == types.ChunkRows {
				if err := in.feed(into); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return in.feed(into)
}

// feed gives the accumulator the batch.
func (in *sortedInput) feed(into agg.Accumulator) error {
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
	into.Update(in.decoded, in.rows[:n], in.groups[:n], nil)
	clear(in.batch)
	in.batch = in.batch[:0]
	if n < types.ChunkRows {
		return nil
	}
	// More batches may follow before the result, and the accumulator may refer to this one.
	in.decoded = types.NewChunk(in.columns, 0).Columns
	return in.ctx.interrupted()
}
