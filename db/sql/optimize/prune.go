package optimize

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file drops the columns that nothing reads, and the operators that only computed them. That includes a
// left join that matches each row at most once and whose right columns are unused:
//
//	SELECT k FROM t LEFT JOIN u ON t.g = u.g
//
//	Scan t (k)

// prune stops computing and reading the columns that neither the caller nor an operator needs.
func prune(n *node, needed set) *node {
	changed := *n
	kept := filtered(upTo(len(n.defines)), func(i int) bool { return needed.has(n.defines[i]) })
	if len(kept) < len(n.defines) && n.op != opProjectSet && n.op != opRecursive && n.op != opWorkTable {
		changed.keepDefinitions(kept)
	}
	if len(changed.defines) == 0 {
		switch {
		case n.op == opProject || n.op == opWindow || n.op == opSessions:
			return prune(n.input(), needed)
		case n.isGlobalAggregate():
			return build(node{op: opValues, rows: [][]*expr.Expr{nil}})
		}
	}
	if n.op == opJoin && n.kind == plan.Left && !needed.overlaps(n.inputs[1].columns) && matchesOnce(n, 1) {
		return prune(n.input(), needed)
	}
	inputs := make([]*node, len(n.inputs))
	for i, input := range n.inputs {
		inputs[i] = prune(input, changed.needs(i, needed))
	}
	return changed.over(inputs...)
}

// needs returns the columns that input i must supply for n to yield the needed ones.
func (n *node) needs(i int, needed set) set {
	switch {
	case n.from != nil:
		return setOf(n.from[i]...)
	case n.op == opAggregate:
		return n.reads()
	default:
		return needed.intersect(n.columns).union(n.reads()).intersect(n.inputs[i].columns)
	}
}

// keepDefinitions narrows the columns that n defines to those at the given indexes of n.defines.
func (n *node) keepDefinitions(kept []int) {
	n.defines = elements(n.defines, kept)
	switch n.op {
	case opScan:
		n.positions = elements(n.positions, kept)
	case opValues:
		n.rows = mapped(n.rows, func(row []*expr.Expr) []*expr.Expr { return elements(row, kept) })
	case opProject:
		n.exprs = elements(n.exprs, kept)
	case opAggregate, opWindow:
		n.calls = elements(n.calls, kept)
	case opUnion:
		n.from = mapped(n.from, func(from []column) []column { return elements(from, kept) })
	case opTopN, opSessions: // the one column that these define needs no expression or call
	default:
		invariant.Failf("optimize: cannot drop columns of operator %d", n.op)
	}
}

// elements returns the items at the given indexes.
func elements[T any](items []T, at []int) []T { return mapped(at, func(i int) T { return items[i] }) }
