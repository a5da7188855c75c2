package compute

import (
	"slices"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// stateOrder returns the order in which the operator that reads a leaf keeps that leaf's rows, if it keeps
// many under one key. Otherwise it returns nil. Such an operator's result never depends on the order of arrival.
func stateOrder(root, leaf *plan.Node) (order []types.SortKey) {
	root.Walk(func(n *plan.Node) {
		switch {
		case !slices.Contains(n.Inputs, leaf):
		case n.TopN != nil && len(n.TopN.OrderBy) > 0:
			order = append(ascending(n.TopN.PartitionBy), n.TopN.OrderBy...)
		case n.Window != nil && len(n.Window.OrderBy) > 0:
			order = append(ascending(n.Window.PartitionBy), n.Window.OrderBy...)
		case n.Aggregate != nil:
			order = aggregateOrder(n)
		case n.Join != nil && n.Join.Range != nil:
			order = ascending(n.RangeOrder(slices.Index(n.Inputs, leaf)))
		}
	})
	return order
}

// hasTemporalJoin reports whether a fragment looks rows up, and so depends on which input's rows come first.
func hasTemporalJoin(root *plan.Node) (found bool) {
	root.Walk(func(n *plan.Node) { found = found || n.Join != nil && n.Join.Temporal })
	return found
}

// aggregateOrder goes by the first call that keeps its inputs.
func aggregateOrder(n *plan.Node) []types.SortKey {
	for i, call := range n.Aggregate.Calls {
		if n.State[1+i].Name != plan.CallAccumulator {
			return slices.Concat(ascending(n.Aggregate.GroupBy), call.OrderBy, ascending(call.Args))
		}
	}
	return nil
}

func ascending(columns []int) (keys []types.SortKey) {
	for _, column := range columns {
		keys = append(keys, types.SortKey{Column: column})
	}
	return keys
}

// retractsInBackfill reports whether a node may retract a row while its job backfills. A snapshot never does.
func retractsInBackfill(job *plan.Job, n *plan.Node) bool {
	switch {
	case n.AppendOnly, n.Scan != nil:
		return false
	case n.Exchange != nil:
		return retractsInBackfill(job, job.Fragments[n.Exchange.Fragment].Root)
	case n.Filter != nil, n.Project != nil, n.ProjectSet != nil, n.Union != nil, n.Join != nil && n.Join.Kind == plan.Inner && n.Join.Range == nil:
		return slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return retractsInBackfill(job, input) })
	}
	return true
}
