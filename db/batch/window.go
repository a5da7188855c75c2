package batch

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr/window"
	"github.com/freshet-db/freshet/db/types"
)

// window yields its rows sorted by partition and order.
func (o *operator) window() (step, error) {
	spec := o.node.Window
	evaluator, err := window.New(o.ctx, spec, o.node.Inputs[0].Types)
	if err != nil {
		return nil, err
	}
	buffer, err := o.gather(0)
	if err != nil {
		return nil, err
	}
	runs, err := o.partitions(buffer, spec.PartitionBy, sortKeys(buffer, spec.PartitionBy, spec.OrderBy))
	if err != nil {
		return nil, err
	}
	results := types.NewChunk(o.node.Types[len(buffer.Columns):], buffer.Rows)
	for _, run := range runs {
		if err := evaluator.Append(buffer.Take(run), results.Columns); err != nil {
			return nil, err
		}
		if err := o.hold(bufferBytes(buffer) + results.SizeBytes()); err != nil {
			return nil, err
		}
	}
	order := slices.Concat(runs...)
	return inSlices(rowRange(0, len(order)), func(positions []int32) *types.Chunk {
		chunk := buffer.Take(pick(order, positions))
		chunk.Columns = append(chunk.Columns, results.Take(positions).Columns...)
		return chunk
	}), nil
}
