package distributed

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// aggregate reduces rows before they cross the network, if every call can be done in two phases: each
// task aggregates its own rows, and the partial results are merged by group. Otherwise it sends each
// row to its group's task.
func (s *splitter) aggregate(n, input *plan.Node) (part, bool) {
	groups := len(n.Aggregate.GroupBy)
	final := &plan.Aggregate{}
	merged := &plan.Node{Names: n.Names, Types: slices.Clone(n.Types), Aggregate: final}
	results := make([]*expr.Expr, len(n.Types))
	for i := range groups {
		final.GroupBy = append(final.GroupBy, i)
		results[i] = expr.Column(i, n.Types[i])
	}
	for i, call := range n.Aggregate.Calls {
		column := groups + i
		merge, ok := mergeOf(call, column)
		var err error
		if ok {
			results[column], err = expr.Cast(expr.Column(column, merge.Type), call.Type, expr.Assignment)
		}
		if !ok || err != nil {
			if groups == 0 {
				return part{}, false
			}
			return part{over(n, s.exchange(input, n.Aggregate.GroupBy)), true}, true
		}
		final.Calls = append(final.Calls, merge)
		merged.Types[column] = merge.Type
	}
	merged.Inputs = []*plan.Node{s.exchange(over(n, input), final.GroupBy)}
	cast := &plan.Node{Names: n.Names, Types: n.Types, Inputs: []*plan.Node{merged}, Project: &plan.Project{Exprs: results}}
	return part{cast, groups > 0}, true
}

// mergeOf returns the call that combines a column of partial results exactly.
// Partial sums of floats would be rounded, and those of intervals could overflow.
func mergeOf(call plan.AggregateCall, column int) (plan.AggregateCall, bool) {
	merge := plan.AggregateCall{Name: call.Name, Type: call.Type, Args: []int{column}}
	switch call.Name {
	case "min", "max", "bool_and", "bool_or", "every", "any_value":
		return merge, true
	case "count", "sum":
		merge.Name = "sum"
		merge.Type = types.Numeric
		return merge, !call.Distinct && (call.Type.Kind == types.KindInt64 || call.Type.Kind == types.KindNumeric)
	default: // any function is right in one phase
		return merge, false
	}
}
