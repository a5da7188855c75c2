package batch

import (
	"github.com/freshet-db/freshet/db/expr/window"
	"github.com/freshet-db/freshet/db/types"
)

// window sorts its input by partition and order, and evaluates the calls over each whole partition.
// One partition must fit in memory.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	sales (lamp, 10) (desk, 70) (lamp, 5)
//	SELECT item, price, sum(price) OVER (PARTITION BY item ORDER BY price) FROM sales
//	=> (desk, 70, 70) (lamp, 5, 5) (lamp, 10, 15)
func (o *operator) window() (iterator, error) {
	spec, columns := o.node.Window, o.node.Inputs[0].Types
	evaluator, err := window.New(o.query.ctx, spec, columns)
	if err != nil {
		return nil, err
	}
	sorted, err := o.sortInput(partitionedOrder(spec.PartitionBy, spec.OrderBy))
	if err != nil {
		return nil, err
	}
	partitions := boundaries{order: partitionedOrder(spec.PartitionBy, nil)}
	partition := types.NewChunk(columns, 0)
	// While a partition is evaluated, it and each call have some indexes and results for each row.
	const scratchRowBytes = 16
	held := 0
	evaluator.Grown = func(resultBytes int) error { return o.claim.hold(held + 2*resultBytes) }
	// evaluate moves the gathered partition, with its results, to the end of a chunk.
	evaluate := func(into *types.Chunk) error {
		if partition.Rows == 0 {
			return nil
		}
		held = bufferBytes(partition) + bufferBytes(into) + scratchRowBytes*partition.Rows*(1+len(spec.Calls))
		if held > int(o.claim.bytes) {
			if err := o.claim.hold(held); err != nil {
				return err
			}
		}
		if into.Rows == 0 {
			copy(into.Columns, partition.Columns)
		} else {
			rows := rowRange(0, partition.Rows)
			for i, column := range partition.Columns {
				into.Columns[i].AppendRows(column, rows)
			}
		}
		into.Rows += partition.Rows
		whole := partition
		partition = types.NewChunk(columns, 0)
		return evaluator.Append(whole, into.Columns[len(columns):])
	}
	// Each turn yields the partitions that the next sorted chunk shows to be whole.
	return inTurn(func() (iterator, error) {
		chunk, err := sorted()
		if err != nil || chunk == nil && partition.Rows == 0 {
			return nil, err
		}
		done := types.NewChunk(o.node.Types, 0)
		first := 0
		if chunk == nil {
			err = evaluate(done)
		} else {
			for _, start := range partitions.in(chunk) {
				appendRows(partition, chunk.Columns, rowRange(first, int(start)))
				if err := evaluate(done); err != nil {
					return nil, err
				}
				first = int(start)
			}
			appendRows(partition, chunk.Columns, rowRange(first, chunk.Rows))
		}
		if err != nil {
			return nil, err
		}
		return inChunks(done, rowRange(0, done.Rows)), o.claim.hold(bufferBytes(partition) + bufferBytes(done))
	}), nil
}
