package batch

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// aggregate is a hash aggregate. It yields groups in the order in which it first saw them, until
// memory is crowded. The rows of later groups it spills in partitions, and takes a pass over each.
// Groups that grow with their rows, as those of string_agg do, begin only once all of a pass's rows are known to fit.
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
		// indivisible says that partitioning has left the rows together, so they most likely are one group.
		indivisible bool
	}
	spec := o.node.Aggregate
	groupsGrow := len(spec.GroupBy) > 0 && slices.ContainsFunc(spec.Calls, func(c plan.AggregateCall) bool { return agg.Collects(c.Name) })
	passes := []pass{{input: o.input(0).Next}}
	spilled := o.newSpillFile()
	return inTurn(func() (iterator, error) {
		if len(passes) == 0 {
			return nil, nil
		}
		next := passes[0]
		later := o.newPartitioner(spilled, spec.GroupBy, next.depth)
		if groupsGrow && !next.indivisible {
			var err error
			next.input, err = o.gatherOrSpill(next.input, later)
			if err != nil {
				return nil, err
			}
		}
		result, err := o.aggregatePass(next.input, later)
		if err != nil {
			return nil, err
		}
		passes = passes[1:]
		runs := slices.DeleteFunc(later.runs[:], func(rows spilledRun) bool { return len(rows) == 0 })
		for _, rows := range runs {
			passes = append(passes, pass{spilled.read(rows), next.depth + 1, result.Rows == 0 && len(runs) == 1})
		}
		return inChunks(result, rowRange(0, result.Rows)), o.claim.hold(bufferBytes(result))
	}), nil
}

// gatherOrSpill reads an input to its end, and yields its rows if they fit in memory. If not, it leaves all for later.
func (o *operator) gatherOrSpill(input iterator, later *partitioner) (iterator, error) {
	var gathered []*types.Chunk
	// drain lets go of each chunk as it yields it.
	drain := func() (chunk *types.Chunk, _ error) {
		if len(gathered) > 0 {
			chunk, gathered[0] = gathered[0], nil
			gathered = gathered[1:]
		}
		return chunk, nil
	}
	o.claim.Close() // the last pass's result has been yielded
	for size := 0; !o.claim.crowded(); {
		chunk, err := input()
		if chunk == nil || err != nil {
			return drain, err
		}
		gathered = append(gathered, chunk)
		size += chunk.SizeBytes()
		if err := o.claim.hold(size); err != nil {
			return nil, err
		}
	}
	if err := later.addAll(drain); err != nil {
		return nil, err
	}
	o.claim.Close()
	return replay(nil), later.addAll(input)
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
			if err := cmp.Or(call.add(chunk, rows, groupOf), agg.Overflow(call.accumulator)); err != nil {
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
