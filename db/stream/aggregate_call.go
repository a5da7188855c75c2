package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// An aggregateCall is one aggregate function of an aggregate. The plan's layout for it says how
// changes reach its accumulator:
//   - as they come, if it can undo a row or never has to;
//   - through a distinctInput, which passes on only the first and last copy of a value;
//   - not at all. They go to a sortedInput, from which each result is computed anew.
type aggregateCall struct {
	spec        agg.Spec
	accumulator agg.Accumulator
	// inputs are the columns that the accumulator takes.
	inputs    []int
	selection *selection
	distinct  bool
	sorted    *sortedInput
}

// extremes are the aggregates whose result is their first non-NULL input in some order.
var extremes = map[string]types.Order{
	"min":       {},
	"max":       {Descending: true},
	"any_value": {},
}

// specOf describes a call to package agg, and lists the columns that its accumulator takes.
func specOf(call plan.AggregateCall, columns []types.Type) (agg.Spec, []int) {
	spec := agg.Spec{Name: call.Name, Args: dense.Pick(columns, call.Args), Result: call.Type}
	if !agg.IsOrderedSet(call.Name) {
		return spec, call.Args
	}
	within, _ := dense.SplitKeys(call.OrderBy)
	spec.OrderBy = dense.Pick(columns, within)
	return spec, slices.Concat(call.Args, within)
}

func (a *aggregate) addCall(planned plan.AggregateCall, layout plan.LayoutName, table int) error {
	input := a.ctx.node.Inputs[0]
	call := &aggregateCall{selection: a.selectionFor(planned.Filter)}
	call.spec, call.inputs = specOf(planned, input.Types)
	var err error
	call.accumulator, err = agg.New(call.spec)
	if err != nil {
		return err
	}
	switch layout {
	case plan.CallAccumulator:
	case plan.CallDistinctValues:
		call.distinct = true
		a.distinctFor(call.inputs, table).add(call)
	case plan.CallSortedArguments, plan.CallOrderedInputs:
		if layout == plan.CallSortedArguments {
			planned.OrderBy = nil // the order of the rows cannot change the result
		}
		err = a.sortInputOf(call, planned, table)
	default:
		invariant.Failf("stream: an aggregate call has the state layout %q", layout)
	}
	a.calls = append(a.calls, call)
	return err
}

func (c *aggregateCall) grow(groups int) {
	if c.sorted != nil {
		c.sorted.sets.Grow()
	} else {
		c.accumulator.Grow(groups)
	}
}

func (c *aggregateCall) prefetch(groups []int32) error {
	if c.sorted == nil {
		return nil
	}
	return c.sorted.prefetch(groups)
}

func (c *aggregateCall) result(group int32, into *types.Vector) (failure *sqlerr.Error, err error) {
	if c.sorted != nil {
		return c.sorted.result(group, into)
	}
	return c.accumulator.Result(group, into), nil
}

// distinctFor returns the distinctInput of the calls with these arguments. The first of them gives it its table.
func (a *aggregate) distinctFor(args []int, table int) *distinctInput {
	for _, d := range a.distinct {
		if slices.Equal(d.args, args) {
			return d
		}
	}
	d := newDistinctInput(a.ctx, a.ctx.openTable(table), args)
	a.distinct = append(a.distinct, d)
	return d
}

// selection is the rows of the chunk at hand that pass one FILTER, each with its group.
type selection struct {
	// filter is a boolean column, or unfiltered.
	filter       int
	rows, groups []int32
}

const unfiltered = -1

func (a *aggregate) selectionFor(filter *int) *selection {
	column := unfiltered
	if filter != nil {
		column = *filter
	}
	for _, s := range a.selections {
		if s.filter == column {
			return s
		}
	}
	s := &selection{filter: column}
	a.selections = append(a.selections, s)
	return s
}

func (s *selection) choose(c *types.Chunk, groups []int32) {
	if s.filter == unfiltered {
		// The rows are always 0, 1, 2 and so on, so those of the last chunk can stay.
		s.rows = s.rows[:min(len(s.rows), c.Rows)]
		for len(s.rows) < c.Rows {
			s.rows = append(s.rows, int32(len(s.rows)))
		}
		s.groups = groups
		return
	}
	filter := c.Columns[s.filter]
	rows := dense.Resize(s.rows, c.Rows)
	chosen := dense.Resize(s.groups, c.Rows)
	n := 0
	// Writing every row and counting only the chosen ones avoids a branch that cannot be predicted.
	for row, group := range groups {
		rows[n] = int32(row)
		chosen[n] = group
		if !filter.IsNull(row) {
			n += int(filter.Ints[row] & 1)
		}
	}
	s.rows = rows[:n]
	s.groups = chosen[:n]
}
