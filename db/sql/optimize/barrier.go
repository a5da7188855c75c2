package optimize

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
)

// This file keeps a query away from the rows that a view hides from its user. An expression that fails on such a
// row would give its values away, and so would a count of the rows that pass a filter.
//
// So the view becomes a barrier: a union with one input. No pass reorders joins across a union or copies a
// part of it, and pushdown lets through only what cannot fail. It costs nothing when the plan runs.

// guard returns a view's rows behind a barrier, if the user may not read all that they are made from.
func (p *planner) guard(view *logical.Project, rows *node) *node {
	if !view.EndsView || !p.query.HidesRows || !mayDropRows(rows) {
		return rows
	}
	columns := rows.columns.list()
	return build(node{op: opUnion, barrier: true, inputs: []*node{rows}, from: [][]column{columns}, defines: columns})
}

func mayDropRows(n *node) bool {
	if n.op == opProject {
		return mayDropRows(n.input())
	}
	return n.op != opScan && !n.barrier
}

// pushThroughBarrier moves down the conjuncts that show nothing of the rows that they meet. A job moves
// none, since anyone can see how many rows pass between its fragments.
func (p *planner) pushThroughBarrier(n *node, conjuncts []*expr.Expr) *node {
	down, stay := partition(conjuncts, func(e *expr.Expr) bool { return p.job == nil && movable(e) })
	return newFilter(n.over(p.pushDown(n.input(), substituteAll(down, n.defines, mapped(n.from[0], p.ref)))), stay...)
}
