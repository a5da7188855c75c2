package stream

import (
	"bytes"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// sortedInput keeps the input of a call that has an ORDER BY or cannot undo a row. Its state is a
// bag for each group, sorted by ORDER BY and then by the arguments. The result is recomputed
// from the bag: for an extreme such as min from the first row only, else from all.
type sortedInput struct {
	site
	bags              *bags
	inputs, sortedBy  []int
	orders            []types.Order
	distinct, extreme bool

	keys, encoded *types.Vector
	decoder       *rowDecoder
	// batch is the rows on their way to the accumulator, as rows and groups number them.
	batch        [][]byte
	decoded      []*types.Vector
	rows, groups []int32
}

func newSortedInput(s site, b *bags, call plan.AggregateCall, inputs []int) *sortedInput {
	columns := pick(s.node.Inputs[0].Types, inputs)
	in := &sortedInput{site: s, bags: b, inputs: inputs, distinct: call.Distinct, keys: newBytes(), encoded: newBytes()}
	in.decoder, in.decoded = newFullDecoder(columns), types.NewChunk(columns, 0).Columns
	in.sortedBy, in.orders = splitKeys(call.OrderBy)
	order, extreme := extremes[call.Name]
	in.extreme = extreme
	for _, arg := range call.Args {
		if include(&in.sortedBy, arg) == len(in.orders) {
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
		in.bags.add(chosen.groups[i], in.keys.Bytes(int(row)), in.encoded.Bytes(int(row)), c.Op(int(row)).Weight())
	}
}

// replay leaves a group's result in group 0 of the accumulator.
func (in *sortedInput) replay(group int32, into agg.Accumulator) error {
	into.Reset(0)
	within := span{0, in.bags.size(group, current)}
	if in.extreme {
		within.end = min(within.end, 1)
	}
	var previous []byte
	err := in.bags.visit(group, current, within, func(n int32, copies int64) error {
		if in.distinct {
			if bytes.Equal(previous, in.bags.sortKey(n)) {
				return nil
			}
			previous, copies = in.bags.sortKey(n), 1
		}
		for range copies {
			in.batch = append(in.batch, in.bags.row(n))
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

func (in *sortedInput) feed(into agg.Accumulator) error {
	n := len(in.batch)
	if n == 0 {
		return nil
	}
	truncate(in.decoded...)
	if err := in.decoder.decodeInto(in.decoded, in.batch); err != nil {
		return err
	}
	if len(in.rows) < n {
		in.rows, in.groups = sequence[int32](2*n), make([]int32, 2*n)
	}
	into.Update(in.decoded, in.rows[:n], in.groups[:n], nil)
	clear(in.batch)
	in.batch = in.batch[:0]
	if n < types.ChunkRows {
		return nil
	}
	// More batches may follow before the result, and the accumulator may refer to this one.
	in.decoded = types.NewChunk(in.decoder.types, 0).Columns
	return in.interrupted()
}
