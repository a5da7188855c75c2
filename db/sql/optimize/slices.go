package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file applies window slicing to a job's aggregates over HOP. Written plainly, each row is copied into
// every window that it is in, and then aggregated. If the calls can be combined from partial results, the row
// is instead aggregated once, in the slice of time between two window starts, and the slices are copied:
//
//	SELECT window_start, count(*)
//	FROM HOP(e, at, INTERVAL '1 minute', INTERVAL '5 minutes') GROUP BY 1
//
//	Aggregate sum(count) group by: window_start       each window sums five slices
//	  ProjectSet generate_series(...)
//	    Aggregate count(*) group by: window_start     each row counts in one slice

// shareSlices rewrites such aggregates throughout a job's tree.
func (p *planner) shareSlices(n *node) *node {
	if inputs := mapped(n.inputs, p.shareSlices); !slices.Equal(inputs, n.inputs) {
		n = n.over(inputs...)
	}
	if n.op != opAggregate || len(n.keys) == 0 || !every(n.calls, combinable) || n.isSettled() {
		return n
	}
	var projects []*node
	hop := n.input()
	for ; hop.op == opProject; hop = hop.input() {
		projects = append(projects, hop)
	}
	if !isHop(hop) {
		return n
	}
	// After the rewrite, window bounds are computed from slices, where a failure could no longer reject the
	// row that caused it. So the guards compute the extreme bounds for each row first, only to fail there. The
	// subtraction fails for an infinite time.
	first := hop.exprs[0].Args[0]
	last := hop.exprs[0].Args[1]
	slide := hop.exprs[0].Args[2]
	guards := []*expr.Expr{call("is not null", call("-", call("+", last, slide), first))}
	window := hop.defines[0]
	// Each projected column depends either on the row alone, or on the window alone, as window_end does.
	var rowWise, windowWise []*node
	for _, project := range slices.Backward(projects) {
		for i, e := range project.exprs {
			step := &node{defines: project.defines[i : i+1], exprs: project.exprs[i : i+1]}
			switch shifted := withoutFixedOffset(e); {
			case !columnsOf(e).overlaps(setOf(hop.defines...).with(definedBy(windowWise)...)):
				rowWise = append(rowWise, step)
			case isColumn(shifted) && shifted.Index == window:
				windowWise = append(windowWise, step)
				guards = append(guards, call("is not null", substituteAll(step.exprs, []column{window}, []*expr.Expr{last})[0]))
			default:
				return n
			}
		}
	}
	perWindow := setOf(hop.defines...).with(definedBy(windowWise)...)
	if (&node{calls: n.calls}).reads().overlaps(perWindow) {
		return n
	}
	keys := append(filtered(n.keys, func(c column) bool { return !perWindow.has(c) }), last.Index)
	partial := p.copyColumns(n.defines)
	rows := projected(newFilter(hop.input(), guards...), rowWise)
	sliced := newAggregate(rows, keys, n.calls, partial)
	combining := mapped(upTo(len(n.calls)), func(i int) plan.WindowCall {
		name := n.calls[i].Name
		if name == "count" {
			name = "sum"
		}
		return aggregateCall(name, n.calls[i].Type, partial[i])
	})
	return newAggregate(projected(hop.over(sliced), windowWise), n.keys, combining, n.defines)
}

// isHop matches what the binder makes of HOP: generate_series(column - constant, column, slide), which yields
// the start of each window that a row is in.
func isHop(n *node) bool {
	if n.op != opProjectSet || len(n.exprs) != 1 || !isCall(n.exprs[0], "generate_series") || len(n.exprs[0].Args) != 3 {
		return false
	}
	first := n.exprs[0].Args[0]
	last := n.exprs[0].Args[1]
	step := n.exprs[0].Args[2]
	return isTimestamp(last.Type) && isColumn(last) && withoutFixedOffset(first).Equal(last) && isNonNegativeStep(step) && step.Value.Span.Micros > 0
}

// combinable reports whether a call's results over parts of a group give its result over the whole.
func combinable(c plan.WindowCall) bool {
	exactSum := c.Name == "sum" && c.Type.Layout() != types.LayoutFloat
	return !c.Distinct && len(c.OrderBy) == 0 && (exactSum || c.Name == "count" || c.Name == "min" || c.Name == "max")
}

func definedBy(projects []*node) (columns []column) {
	for _, project := range projects {
		columns = append(columns, project.defines...)
	}
	return columns
}

func projected(input *node, projects []*node) *node {
	for _, project := range projects {
		input = newProject(input, project.defines, project.exprs)
	}
	return input
}
