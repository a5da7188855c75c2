package batch

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// aggregate is a hash aggregate. It yields groups in the order in which it first saw them, until
// memory is crowded. The rows of later groups it spills in partitions, and takes a pass over each.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	sales (lamp, 10) (desk, 70) (lamp, 5)
//	SELECT item, sum(price) FROM sales GROUP BY item
//	=> (lamp, 15) (desk, 70)
func (o *operator) aggregate() (iterator, error) {
	type pass struct {
		input iterator
		depth int
	}
	passes := []pass{{input: o.input(0).Next}}
	spilled := o.newSpillFile()
	return inTurn(func() (iterator, error) {
		if len(passes) == 0 {
			return nil, nil
		}
		next := passes[0]
		later := o.newPartitioner(spilled, o.node.Aggregate.GroupBy, next.depth)
		result, err := o.aggregatePass(next.input, later)
		if err != nil {
			return nil, err
		}
		passes = passes[1:]
		for _, rows := range later.runs {
			if len(rows) > 0 {
				passes = append(passes, pass{spilled.read(rows), next.depth + 1})
			}
		}
		return inChunks(result, rowRange(0, result.Rows)), o.claim.hold(bufferBytes(result))
	}), nil
}

// aggregatePass returns the groups that fit in memory, and leaves the rows of the others for later.
func (o *operator) aggregatePass(input iterator, later *partitioner) (_ *types.Chunk, err error) {
	spec := o.node.Aggregate
	calls := make([]*aggregateCall, len(spec.Calls))
	for i, call := range spec.Calls {
		calls[i], err = o.newAggregateCall(call)
		if err != nil {
			return nil, err
		}
	}
	groups := newKeySet()
	result := types.NewChunk(o.node.Types[:len(spec.GroupBy)], 0)
	full := false
	if len(spec.GroupBy) == 0 {
		result.Rows = 1
	}
	err = each(input, func(chunk *types.Chunk) error {
		var groupOf, fresh []int32
		rows := rowRange(0, chunk.Rows)
		switch keys := chunk.Select(spec.GroupBy); {
		case len(keys) == 0:
			groupOf = make([]int32, chunk.Rows)
		case full: // no more groups are begun
			groupOf = groups.lookUp(keys, chunk.Rows)
			rows = slices.DeleteFunc(rows, func(row int32) bool { return groupOf[row] == absent })
			if err := later.add(chunk, absentRows(groupOf)); err != nil {
				return err
			}
		default:
			groupOf, fresh = groups.add(keys, chunk.Rows)
			appendRows(result, keys, fresh)
		}
		held := groups.sizeBytes() + bufferBytes(result)
		for _, call := range calls {
			call.accumulator.Grow(result.Rows)
			if err := call.add(chunk, rows, groupOf); err != nil {
				return err
			}
			held += call.accumulator.SizeBytes()
		}
		err := o.claim.hold(held)
		full = full || o.claim.crowded()
		return err
	})
	if err = cmp.Or(err, later.finish()); err != nil {
		return nil, err
	}
	for _, call := range calls {
		column, err := call.finish(o, result.Rows)
		if err != nil {
			return nil, err
		}
		result.Columns = append(result.Columns, column)
	}
	return result, nil
}
