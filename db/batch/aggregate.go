package batch

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// aggregate yields groups in the order in which it first saw them.
func (o *operator) aggregate() (step, error) {
	spec := o.node.Aggregate
	calls := make([]*aggregateCall, len(spec.Calls))
	for i, call := range spec.Calls {
		var err error
		if calls[i], err = newAggregateCall(call, o.node.Inputs[0].Types); err != nil {
			return nil, err
		}
	}
	groups, result := newKeySet(), types.NewChunk(o.node.Types[:len(spec.GroupBy)], 0)
	if len(spec.GroupBy) == 0 {
		result.Rows = 1
	}
	err := each(o.input(0), func(chunk *types.Chunk) error {
		var groupOf, fresh []int32
		if keys := chunk.Select(spec.GroupBy); len(keys) == 0 {
			groupOf = make([]int32, chunk.Rows)
		} else {
			groupOf, fresh = groups.add(keys, chunk.Rows)
			appendRows(result, keys, fresh)
		}
		held := groups.sizeBytes() + bufferBytes(result)
		for _, call := range calls {
			call.accumulator.Grow(result.Rows)
			call.add(chunk, groupOf)
			held += call.sizeBytes()
		}
		return o.hold(held)
	})
	if err != nil {
		return nil, err
	}
	for _, call := range calls {
		column, err := call.finish(o, result.Rows)
		if err != nil {
			return nil, err
		}
		result.Columns = append(result.Columns, column)
	}
	return inChunks(result, rowRange(0, result.Rows)), o.hold(bufferBytes(result))
}

// An aggregateCall applies FILTER, DISTINCT and ORDER BY for its accumulator.
type aggregateCall struct {
	plan.AggregateCall
	accumulator agg.Accumulator
	// fed are the input columns that the accumulator takes.
	fed  []int
	seen *keySet
	// With an ORDER BY, waiting holds the fed columns, then those of the order, of the rows of waitingGroups.
	waiting       *types.Chunk
	waitingFrom   []int
	waitingGroups []int32
}

func newAggregateCall(call plan.AggregateCall, input []types.Type) (_ *aggregateCall, err error) {
	c := &aggregateCall{AggregateCall: call, fed: call.Args, seen: newKeySet()}
	typesOf := func(columns []int) (of []types.Type) {
		for _, column := range columns {
			of = append(of, input[column])
		}
		return of
	}
	var ordered []int
	for _, key := range call.OrderBy {
		ordered = append(ordered, key.Column)
	}
	spec := agg.Spec{Name: call.Name, Args: typesOf(call.Args), Result: call.Type}
	if agg.IsOrderedSet(call.Name) {
		spec.OrderBy, c.fed = typesOf(ordered), slices.Concat(call.Args, ordered)
	}
	if c.accumulator, err = agg.New(spec); err != nil {
		return nil, err
	}
	if call.Distinct && !c.accumulator.Invertible() {
		// PostgreSQL finds distinct values by sorting them, which shows in array_agg and its kin.
		for _, arg := range call.Args {
			c.OrderBy, ordered = append(slices.Clip(c.OrderBy), types.SortKey{Column: arg}), append(ordered, arg)
		}
	}
	if len(ordered) > 0 {
		c.waitingFrom = slices.Concat(c.fed, ordered)
		c.waiting = types.NewChunk(typesOf(c.waitingFrom), 0)
	}
	return c, nil
}

func (c *aggregateCall) add(chunk *types.Chunk, groupOf []int32) {
	rows := passing(c.Filter, chunk, rowRange(0, chunk.Rows))
	if c.Distinct {
		rows = c.firstSightings(chunk, rows, groupOf)
	}
	groups := pick(groupOf, rows)
	if c.waiting == nil {
		c.accumulator.Update(chunk.Select(c.fed), rows, groups, nil)
		return
	}
	appendRows(c.waiting, chunk.Select(c.waitingFrom), rows)
	c.waitingGroups = append(c.waitingGroups, groups...)
}

// firstSightings returns the rows whose arguments are new to their group.
func (c *aggregateCall) firstSightings(chunk *types.Chunk, rows, groupOf []int32) []int32 {
	groups := types.NewVector(types.Int32, len(rows))
	for _, row := range rows {
		groups.Ints = append(groups.Ints, int64(groupOf[row]))
	}
	_, fresh := c.seen.add(append(chunk.Project(c.Args).Take(rows).Columns, groups), len(rows))
	return pick(rows, fresh)
}

func (c *aggregateCall) sizeBytes() int {
	size := c.accumulator.SizeBytes() + c.seen.sizeBytes()
	if c.waiting != nil {
		size += bufferBytes(c.waiting)
	}
	return size
}

func (c *aggregateCall) finish(o *operator, groups int) (*types.Vector, error) {
	c.accumulator.Grow(groups)
	if c.waiting != nil {
		orderBy := slices.Clone(c.OrderBy)
		for i := range orderBy {
			orderBy[i].Column = len(c.fed) + i
		}
		rows, err := o.sortedRows(sortKeys(c.waiting, nil, orderBy))
		if err != nil {
			return nil, err
		}
		c.accumulator.Update(c.waiting.Columns[:len(c.fed)], rows, pick(c.waitingGroups, rows), nil)
	}
	column := types.NewVector(c.Type, groups)
	for group := range int32(groups) {
		if err := c.accumulator.Result(group, column); err != nil {
			return nil, err
		}
		if group%types.ChunkRows == 0 {
			if err := o.interrupted(); err != nil {
				return nil, err
			}
		}
	}
	return column, nil
}

func pick(from, positions []int32) []int32 {
	picked := make([]int32, len(positions))
	for i, position := range positions {
		picked[i] = from[position]
	}
	return picked
}

// passing narrows rows to those that an aggregate's FILTER column, if it has one, lets through.
func passing(filter *int, chunk *types.Chunk, rows []int32) []int32 {
	if filter == nil {
		return rows
	}
	passes := chunk.Columns[*filter]
	return slices.DeleteFunc(rows, func(row int32) bool { return passes.IsNull(int(row)) || passes.Ints[row] == 0 })
}
