package planversion

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// ChooseLayouts sets the State of a node and of all below it.
func ChooseLayouts(root *plan.Node) {
	root.Walk(func(n *plan.Node) {
		n.State = nil
		for _, name := range layoutsFor(n) {
			n.State = append(n.State, plan.StateLayout{Name: name, Version: layoutVersions[name]})
		}
	})
}

// fixedLayouts has the operators whose layouts do not depend on their settings or inputs.
var fixedLayouts = map[string][]plan.LayoutName{
	"Scan": nil, "Writes": nil, "Values": nil, "Exchange": nil, "Filter": nil, "Project": nil,
	"ProjectSet": nil, "Union": nil, "Negate": nil, "Series": nil, "Sink": nil,

	// These run only in batch plans.
	"Sort": nil, "Recursive": nil, "WorkTable": nil,

	"Source":      {plan.SourceOffsets},
	"TopN":        {plan.TopNPartitions},
	"Window":      {plan.WindowPartitions},
	"Latest":      {plan.LatestRows},
	"Hold":        {plan.HeldRows},
	"Sessions":    {plan.HeldRows, plan.OpenSessions},
	"ClockFilter": {plan.RowsAheadOfClock},
	"Materialize": {plan.RelationRows},
}

func layoutsFor(n *plan.Node) []plan.LayoutName {
	switch {
	case n.Join != nil && n.Join.Range != nil && n.Join.Range.Witnessed:
		return []plan.LayoutName{joinLayout(n, 0), joinLayout(n, 1), plan.JoinWitnesses}
	case n.Join != nil:
		return []plan.LayoutName{joinLayout(n, 0), joinLayout(n, 1)}
	case n.Aggregate != nil:
		return aggregateLayouts(n)
	}
	layouts, known := fixedLayouts[n.Operator()]
	if !known {
		invariant.Failf("planversion: the operator %s has no state layout", n.Operator())
	}
	return layouts
}

func joinLayout(n *plan.Node, input int) plan.LayoutName {
	appendOnly := n.Inputs[input].AppendOnly
	expires := slices.ContainsFunc(n.Expiries, func(e plan.Expiry) bool { return e.Input == input })
	switch lookups := n.Join.Temporal && input == 0; {
	case n.Join.Range != nil:
		return plan.JoinRangedRows
	case lookups && appendOnly:
		return plan.JoinNothing
	case lookups:
		return plan.JoinYields
	case n.Join.CountsMatches(input):
		return plan.JoinRows // a row's count changes where it stands
	case !expires && !readsColumnsOf(n, input):
		return plan.JoinRows // with no column to keep, a key's rows are just a count
	case appendOnly:
		return plan.JoinRowLog
	case expires:
		return plan.JoinRows // pages expire with their rows
	default:
		return plan.JoinHashedRows
	}
}

// readsColumnsOf reports whether a join's output or condition reads one of its inputs.
func readsColumnsOf(n *plan.Node, input int) bool {
	belongs := func(column int) bool { return (column < len(n.Inputs[0].Types)) == (input == 0) }
	reads := slices.ContainsFunc(n.Join.Output, belongs)
	n.Join.Condition.Walk(func(e *expr.Expr) bool {
		reads = reads || e.Op == expr.OpColumn && belongs(e.Index)
		return !reads
	})
	return reads
}

func aggregateLayouts(n *plan.Node) []plan.LayoutName {
	layouts := []plan.LayoutName{plan.AggregateGroups}
	for _, call := range n.Aggregate.Calls {
		layouts = append(layouts, callLayout(call, n.Inputs[0]))
	}
	if n.Aggregate.Settled {
		layouts = append(layouts, plan.CallSortedArguments)
	}
	return layouts
}

func callLayout(call plan.AggregateCall, input *plan.Node) plan.LayoutName {
	invertible := isInvertible(call, input.Types)
	minOrMax := call.Name == "min" || call.Name == "max"
	switch {
	case len(call.OrderBy) > 0 && !invertible && !minOrMax:
		return plan.CallOrderedInputs
	case call.Settled && call.Distinct:
		return plan.CallSortedArguments
	case !invertible && (call.Settled || !input.AppendOnly):
		return plan.CallSortedArguments
	case call.Distinct && !minOrMax && call.Name != "any_value":
		return plan.CallDistinctValues
	default:
		return plan.CallAccumulator
	}
}

// isInvertible reports whether a call's accumulator can take a row back.
func isInvertible(call plan.AggregateCall, columns []types.Type) bool {
	spec := agg.Spec{Name: call.Name, Result: call.Type}
	for _, column := range call.Args {
		spec.Args = append(spec.Args, columns[column])
	}
	if agg.IsOrderedSet(call.Name) {
		for _, key := range call.OrderBy {
			spec.OrderBy = append(spec.OrderBy, columns[key.Column])
		}
	}
	accumulator, err := agg.New(spec)
	return err == nil && accumulator.Invertible() // the operator reports an aggregate that does not exist
}
