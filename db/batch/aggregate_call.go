package batch

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// An aggregateCall applies FILTER, DISTINCT and ORDER BY for its accumulator. Rows go straight to
// that if they can, and otherwise wait in a sorter until the input has ended.
type aggregateCall struct {
	spec        plan.AggregateCall
	accumulator agg.Accumulator
	// fed are the input columns that the accumulator takes.
	fed []int
	// seen has the arguments and group of each row that DISTINCT has let through. It stops growing once
	// it is crowded. Rows that it lacks then wait, and the sort shows which of them repeat.
	seen      *keySet
	seenClaim *claim
	seenFull  bool
	// waiting holds the input columns waitingFrom, which are the fed ones and those of ORDER BY, and
	// then the group. It is nil for a call with neither DISTINCT nor ORDER BY.
	waiting     *sorter
	waitingFrom []int
	// ordered says that the result depends on the order of the rows, so all must wait.
	ordered bool
}

func (o *operator) newAggregateCall(call plan.AggregateCall) (_ *aggregateCall, err error) {
	c := &aggregateCall{spec: call, fed: call.Args}
	typesOf := func(columns []int) (of []types.Type) {
		for _, column := range columns {
			of = append(of, o.node.Inputs[0].Types[column])
		}
		return of
	}
	var ordered []int
	for _, key := range call.OrderBy {
		ordered = append(ordered, key.Column)
	}
	spec := agg.Spec{Name: call.Name, Args: typesOf(call.Args), Result: call.Type}
	if agg.IsOrderedSet(call.Name) {
		spec.OrderBy = typesOf(ordered)
		c.fed = slices.Concat(call.Args, ordered)
	}
	c.accumulator, err = agg.New(spec)
	if err != nil || !call.Distinct && len(ordered) == 0 {
		return c, err
	}
	// PostgreSQL finds distinct values by sorting them, which shows in array_agg and its kin.
	c.ordered = len(ordered) > 0 || !c.accumulator.Invertible()
	c.waitingFrom = slices.Concat(c.fed, ordered)
	order := slices.Clone(call.OrderBy)
	for i := range order {
		order[i].Column = len(c.fed) + i
	}
	if call.Distinct {
		c.seen = newKeySet()
		c.seenClaim = o.newClaim()
		for i := range call.Args {
			order = append(order, types.SortKey{Column: i})
		}
		order = append(order, types.SortKey{Column: len(c.waitingFrom)})
	}
	c.waiting = o.newSorter(append(typesOf(c.waitingFrom), types.Int32), order)
	return c, nil
}

// add takes some rows of a chunk, in their order. groupOf has the group of every row of the chunk.
func (c *aggregateCall) add(chunk *types.Chunk, rows, groupOf []int32) error {
	rows = passing(c.spec.Filter, chunk, rows)
	waits := c.ordered || c.seenFull
	var groups *types.Vector
	if c.waiting != nil {
		groups = types.NewVector(types.Int32, len(groupOf))
		for _, group := range groupOf {
			groups.Ints = append(groups.Ints, int64(group))
		}
	}
	if c.spec.Distinct {
		rows = c.unseen(&types.Chunk{Rows: chunk.Rows, Columns: append(chunk.Select(c.spec.Args), groups)}, rows)
		if err := c.seenClaim.hold(c.seen.sizeBytes()); err != nil {
			return err
		}
		c.seenFull = c.seenFull || c.seenClaim.crowded()
	}
	if waits {
		return c.waiting.add(append(chunk.Select(c.waitingFrom), groups), rows)
	}
	if len(rows) < len(groupOf) {
		groupOf = pick(groupOf, rows)
	}
	c.accumulator.Update(chunk.Select(c.fed), rows, groupOf, nil)
	return nil
}

// unseen narrows rows to those whose keys are not in seen.
func (c *aggregateCall) unseen(keys *types.Chunk, rows []int32) []int32 {
	columns := keys.Take(rows).Columns
	if c.seenFull {
		return pick(rows, absentRows(c.seen.lookUp(columns, len(rows))))
	}
	_, fresh := c.seen.add(columns, len(rows))
	return pick(rows, fresh)
}

// feedWaiting gives the accumulator the rows that waited, and counts its growth against a claim.
func (c *aggregateCall) feedWaiting(held *claim) error {
	defer c.waiting.claim.Close()
	defer c.waiting.file.Close()
	if c.spec.Distinct {
		c.seen = nil
		c.seenClaim.Close()
	}
	sorted, err := c.waiting.sorted()
	if err != nil {
		return err
	}
	repeats := boundaries{order: c.waiting.order}
	others := int(held.bytes) - c.accumulator.SizeBytes()
	return each(sorted, func(chunk *types.Chunk) error {
		rows := rowRange(0, chunk.Rows)
		if c.seenFull {
			rows = repeats.in(chunk)
		}
		groups := make([]int32, len(rows))
		for i, row := range rows {
			groups[i] = int32(chunk.Columns[len(c.waitingFrom)].Ints[row])
		}
		c.accumulator.Update(chunk.Columns[:len(c.fed)], rows, groups, nil)
		return held.hold(others + c.accumulator.SizeBytes())
	})
}

// finish returns the result of each group.
func (c *aggregateCall) finish(o *operator, groups int) (*types.Vector, error) {
	c.accumulator.Grow(groups)
	if c.waiting != nil {
		if err := c.feedWaiting(&o.claim); err != nil {
			return nil, err
		}
	}
	if c.spec.Type.Layout() == types.LayoutBytes && groups > 0 {
		// The results are a copy of what was collected, and each is built of its parts before it is copied.
		collected := c.accumulator.SizeBytes()
		if err := cmp.Or(o.claim.fits(collected+2*collected/groups), o.claim.hold(int(o.claim.bytes)+collected)); err != nil {
			return nil, err
		}
	}
	column := types.NewVector(c.spec.Type, groups)
	for group := range int32(groups) {
		if err := c.accumulator.Result(group, column); err != nil {
			return nil, err
		}
		if group%types.ChunkRows == 0 {
			if err := o.query.interrupted(); err != nil {
				return nil, err
			}
		}
	}
	return column, nil
}

// passing narrows rows to those that an aggregate's FILTER column, if it has one, lets through.
func passing(filter *int, chunk *types.Chunk, rows []int32) []int32 {
	if filter == nil {
		return rows
	}
	passes := chunk.Columns[*filter]
	return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return passes.IsNull(int(row)) || passes.Ints[row] == 0 })
}
