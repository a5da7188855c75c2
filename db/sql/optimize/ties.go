package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// settleTies is for a tree that runs more than once, as a WITH query or the source of a domain does.
// Each copy keeps other columns and meets its rows in another order, so each could pick another of two
// tied rows. Sorting on by all that the wanted columns come from makes them agree on those.
func (p *planner) settleTies(n *node, wanted set) *node {
	if !n.leavesTies() {
		return n
	}
	below := wanted.union(n.reads()).with(slices.Concat(n.from...)...)
	changed := *n
	changed.inputs = mapped(n.inputs, func(input *node) *node { return p.settleTies(input, below) })
	if !n.splitsTies() {
		return build(changed)
	}
	if n.op == opWindow {
		wanted = below
	}
	changed.order = slices.Clone(n.order)
	for _, c := range wanted.intersect(n.input().columns).list() {
		if !slices.Contains(n.keys, c) && !slices.Contains(sortColumns(n.order), c) {
			changed.order = append(changed.order, types.SortKey{Column: c})
		}
		if hasSpellings(p.columns[c].Type) {
			spelling := p.compute(&changed.inputs[0], must(expr.Cast(p.ref(c), types.Text, expr.Explicit)))
			changed.order = append(changed.order, types.SortKey{Column: spelling})
		}
	}
	return build(changed)
}

// settleAggregates does the same for a job's aggregates, which otherwise show traces of the order in
// which their rows came. With spellings, that includes which of equal values, such as 1 and 1.0, they show.
func (p *planner) settleAggregates(n *node, wanted set, spellings bool) *node {
	if p.job == nil {
		return n
	}
	below := wanted.union(n.reads()).with(slices.Concat(n.from...)...)
	changed := *n
	changed.inputs = mapped(n.inputs, func(input *node) *node { return p.settleAggregates(input, below, spellings) })
	same := slices.Equal(changed.inputs, n.inputs)
	if n.op == opAggregate {
		spelled := func(c column) bool { return spellings && hasSpellings(p.columns[c].Type) }
		changed.settled = n.settled || slices.ContainsFunc(wanted.intersect(setOf(n.keys...)).list(), spelled)
		changed.calls, same = slices.Clone(n.calls), same && changed.settled == n.settled
		for i, call := range n.calls {
			if wanted.has(n.defines[i]) && !call.Settled && followsOrder(call, spelled) {
				changed.calls[i].Settled, same = true, false
			}
		}
	}
	if same {
		return n
	}
	return build(changed)
}

func (n *node) isSettled() bool {
	return n.settled || slices.ContainsFunc(n.calls, func(call plan.WindowCall) bool { return call.Settled })
}

// followsOrder reports whether an aggregate's result may depend on the order of its rows.
func followsOrder(call plan.WindowCall, spelled func(column) bool) bool {
	switch call.Name {
	case "count":
		return false
	case "sum", "avg", "bool_and", "bool_or", "every":
		return call.Distinct && slices.ContainsFunc(call.Args, spelled)
	case "min", "max":
		return slices.ContainsFunc(call.Args, spelled)
	}
	return true
}

func (n *node) leavesTies() bool {
	return n.splitsTies() || slices.ContainsFunc(n.inputs, (*node).leavesTies)
}

// splitsTies reports whether the node treats peers differently, and would be as right with a finer order.
func (n *node) splitsTies() bool {
	return n.op == opTopN && !n.withTies || n.op == opWindow && every(n.calls, func(call plan.WindowCall) bool {
		switch call.Name {
		case "row_number", "ntile", "lag", "lead":
			return true
		case "rank", "dense_rank", "percent_rank", "cume_dist":
			return false
		}
		return call.Frame.Unit == plan.Rows && call.Frame.Exclude == 0
	})
}

// noteRepeated keeps a one-shot plan on one task if a pruned tree, which runs more than once, has a
// result that depends on the order of its rows. Between tasks, that order differs from run to run.
func (p *planner) noteRepeated(n *node) {
	spelled := func(c column) bool { return hasSpellings(p.columns[c].Type) }
	chooses := func(call plan.WindowCall) bool { return followsOrder(call, spelled) }
	switch n.op {
	case opAggregate:
		p.undistributed = p.undistributed || slices.ContainsFunc(n.keys, spelled) || slices.ContainsFunc(n.calls, chooses)
	case opWindow:
		p.undistributed = p.undistributed || !n.splitsTies()
	}
	for _, input := range n.inputs {
		p.noteRepeated(input)
	}
}
