package stream

import (
	"fmt"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

func aggregateOf(name string, args ...int) plan.AggregateCall {
	var columns []*expr.Expr
	for _, arg := range args {
		columns = append(columns, inputColumn(arg))
	}
	_, _, result, err := agg.Resolve(name, columns, nil)
	return plan.AggregateCall{Name: name, Args: args, Type: must(result, err)}
}

func distinctly(call plan.AggregateCall) plan.AggregateCall {
	call.Distinct = true
	return call
}

func settled(call plan.AggregateCall) plan.AggregateCall {
	call.Settled = true
	return call
}

func flagged(call plan.AggregateCall) plan.AggregateCall {
	call.Filter = new(colFlag)
	return call
}

func orderedBy(call plan.AggregateCall, keys ...types.SortKey) plan.AggregateCall {
	call.OrderBy = keys
	return call
}

func aggregateNode(spec plan.Aggregate, appendOnly bool) *plan.Node {
	n := &plan.Node{ID: 2, Inputs: []*plan.Node{leaf(1, appendOnly)}, Types: dense.Pick(inputTypes, spec.GroupBy), Aggregate: &spec}
	for _, call := range spec.Calls {
		n.Types = append(n.Types, call.Type)
	}
	return n
}

// fold gives a call's result over rows in the given order.
func fold(call plan.AggregateCall, rows []testRow) types.Datum {
	seen := map[string]bool{}
	c := types.NewChunk(inputTypes, len(rows))
	for _, row := range rows {
		key := keyOf(inputTypes, row, ascending(call.Args...)...)
		if (call.Filter == nil || !row[colFlag].Null && row[colFlag].Int == 1) && !seen[key] {
			seen[key] = call.Distinct
			c.AppendRow(types.Insert, row)
		}
	}
	spec, inputs := specOf(call, inputTypes)
	accumulator, result := must(agg.New(spec)), types.NewVector(call.Type, 1)
	accumulator.Grow(1)
	accumulator.Update(c.Select(inputs), dense.Sequence[int32](c.Rows), make([]int32, c.Rows), nil)
	invariant.Check(accumulator.Result(0, result) == nil, "stream: the model's aggregate failed")
	return result.Datum(0)
}

func naiveAggregate(spec plan.Aggregate, input []testRow) (rows []testRow) {
	groups := sortedGroups(input, spec.GroupBy, nil)
	if len(groups) == 0 && len(spec.GroupBy) == 0 {
		groups = [][]testRow{nil}
	}
	for _, group := range groups {
		var row testRow
		for _, column := range spec.GroupBy {
			row = append(row, group[0][column])
		}
		for _, call := range spec.Calls {
			ordered := group
			if len(call.OrderBy) > 0 {
				ordered = slices.Concat(sortedGroups(group, nil, slices.Concat(call.OrderBy, ascending(call.Args...)))...)
			}
			row = append(row, fold(call, ordered))
		}
		rows = append(rows, row)
	}
	return rows
}

func TestAggregateHistories(t *testing.T) {
	descending := types.SortKey{Column: colValue, Order: types.Order{Descending: true}}
	callSets := map[string][]plan.AggregateCall{
		"none":       nil,
		"invertible": {aggregateOf("count"), flagged(aggregateOf("count", colText)), aggregateOf("sum", colValue), aggregateOf("sum", colNumeric)},
		"extremes":   {aggregateOf("min", colValue), flagged(aggregateOf("max", colText)), aggregateOf("max", colNumeric), aggregateOf("bool_or", colFlag)},
		"distinct": {
			distinctly(aggregateOf("count", colValue)), flagged(distinctly(aggregateOf("sum", colValue))),
			flagged(distinctly(aggregateOf("sum", colNumeric))), distinctly(aggregateOf("count", colNumeric)), distinctly(aggregateOf("min", colText)),
		},
		"picked": {
			orderedBy(aggregateOf("first_value", colText), descending), flagged(orderedBy(aggregateOf("last_value", colNumeric), descending)),
			orderedBy(aggregateOf("any_value", colText), descending), settled(distinctly(aggregateOf("avg", colNumeric))),
			{Name: "mode", Type: types.Numeric, OrderBy: []types.SortKey{{Column: colNumeric, Order: types.Order{NullsFirst: true}}}},
		},
		"ordered": {
			orderedBy(aggregateOf("array_agg", colText), descending),
			flagged(orderedBy(distinctly(aggregateOf("array_agg", colValue)), descending)),
			{Name: "mode", Type: types.Int64, OrderBy: ascending(colValue)},
		},
	}
	for name, calls := range callSets {
		for _, groupBy := range [][]int{nil, {colKey}, {colNumeric, colText}} {
			for _, appendOnly := range []bool{false, true} {
				spec := plan.Aggregate{GroupBy: groupBy, Calls: calls, Distribution: groupBy[:min(len(groupBy), 1)]}
				t.Run(fmt.Sprintf("%s by %v append-only %t", name, groupBy, appendOnly), func(t *testing.T) {
					runHistories(t, scenario{
						node:   aggregateNode(spec, appendOnly),
						routes: [][]int{spec.Distribution},
						model:  func(in [][]testRow) ([]testRow, map[string]int64) { return naiveAggregate(spec, in[0]), nil },
					})
				})
			}
		}
	}
}
