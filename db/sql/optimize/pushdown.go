package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file pushes predicates toward the scans. On the way, an outer join becomes an inner one if a predicate
// above it rejects the rows that it pads with NULL:
//
//	SELECT k FROM t LEFT JOIN u ON t.g = u.g WHERE x > 1 AND y = 2
//
//	Join inner (k) keys: g = g
//	  Filter x > 1
//	    Scan t (k, g, x)
//	  Filter y = 2
//	    Scan u (g, y)

// pushDown returns n filtered by the normalized conjuncts, with every predicate as low as it may go.
func (p *planner) pushDown(n *node, conjuncts []*expr.Expr) *node {
	p.checkInterrupt()
	if neverTrue(conjuncts) || n.keepsNoRow() {
		return newEmpty(n.columns)
	}
	switch n.op {
	case opFilter:
		return p.pushDown(n.input(), slices.Concat(normalize(n.exprs), conjuncts))
	case opProject:
		return p.pushThroughProject(n, conjuncts)
	case opJoin:
		return p.pushThroughJoin(n, conjuncts)
	case opUnion:
		if n.barrier {
			return p.pushThroughBarrier(n, conjuncts)
		}
		return p.pushThroughUnion(n, conjuncts)
	case opProjectSet:
		return p.pushPast(n, conjuncts, n.input().columns)
	case opWindow:
		if top, rest := rankLimitToTopN(n, conjuncts); top != nil {
			return p.pushDown(top, rest)
		}
		fallthrough
	case opAggregate, opTopN:
		if len(n.keys) > 0 {
			return p.pushPast(n, conjuncts, setOf(n.keys...))
		}
	}
	// The conjuncts stay above any other operator, which is always correct.
	inputs := mapped(n.inputs, func(input *node) *node { return p.pushDown(input, nil) })
	return newFilter(n.over(inputs...), conjuncts...)
}

// pushPast moves the movable conjuncts that read only the given columns below n.
func (p *planner) pushPast(n *node, conjuncts []*expr.Expr, columns set) *node {
	down, stay := partition(conjuncts, movableOnto(columns))
	return newFilter(n.over(p.pushDown(n.input(), down)), stay...)
}

func movableOnto(columns set) func(*expr.Expr) bool {
	return func(e *expr.Expr) bool { return columnsOf(e).within(columns) && movable(e) }
}

// pushThroughProject moves conjuncts below a projection. One that can fail moves only if all the others do,
// since they may be what protects it, as x <> 0 protects 10 / x > 1.
func (p *planner) pushThroughProject(n *node, conjuncts []*expr.Expr) *node {
	var all, down, stay []*expr.Expr
	for _, e := range conjuncts {
		inlined, ok := inline(e, n)
		switch {
		case ok && movable(inlined):
			all, down = append(all, inlined), append(down, inlined)
		case ok && !columnsOf(e).overlaps(setOf(n.defines...)):
			all, stay = append(all, e), append(stay, e)
		default:
			stay = append(stay, e)
		}
	}
	if len(all) == len(conjuncts) {
		down, stay = all, nil
	}
	return newFilter(n.over(p.pushDown(n.input(), normalize(down))), stay...)
}

func (p *planner) pushThroughUnion(n *node, conjuncts []*expr.Expr) *node {
	var inputs []*node
	var from [][]column
	for i, input := range n.inputs {
		own := substituteAll(conjuncts, n.defines, mapped(n.from[i], p.ref))
		if pushed := p.pushDown(input, own); !pushed.isEmpty() {
			inputs, from = append(inputs, pushed), append(from, n.from[i])
		}
	}
	if len(inputs) == 0 {
		return newEmpty(n.columns)
	}
	return newUnion(inputs, from, n.defines)
}

// simplifyOuter drops the null-extended rows of a join when the conjuncts above it reject them.
func simplifyOuter(n *node, conjuncts []*expr.Expr) *node {
	if n.op != opJoin || n.kind != plan.Left && n.kind != plan.Full {
		return n
	}
	left, right := n.inputs[0], n.inputs[1]
	keepsLeft := !rejectsNulls(conjuncts, right.columns)
	keepsRight := n.kind == plan.Full && !rejectsNulls(conjuncts, left.columns)
	switch {
	case keepsLeft && keepsRight:
		return n
	case keepsLeft:
		return newJoin(plan.Left, left, right, n.exprs)
	case keepsRight:
		return newJoin(plan.Left, right, left, n.exprs)
	default:
		return newJoin(plan.Inner, left, right, n.exprs)
	}
}

func (p *planner) pushThroughJoin(n *node, conjuncts []*expr.Expr) *node {
	n = simplifyOuter(n, conjuncts)
	if n.kind == plan.Inner {
		return p.orderJoins(n, conjuncts)
	}
	left, right := n.inputs[0], n.inputs[1]
	condition := normalize(n.exprs)
	if n.kind == plan.Full {
		return newFilter(newJoin(n.kind, p.pushDown(left, nil), p.pushDown(right, nil), condition), conjuncts...)
	}
	toLeft, stay := partition(conjuncts, movableOnto(left.columns))
	known := slices.Concat(toLeft, condition, knownConjuncts(left))
	derived := filtered(p.inferFromEqualities(known, equalColumns(condition)), readsOnly(right.columns))
	toRight, condition := partition(condition, movableOnto(right.columns))
	if n.kind == plan.Semi {
		var own []*expr.Expr
		own, condition = partition(condition, movableOnto(left.columns))
		toLeft = append(toLeft, own...)
	}
	left = p.pushDown(left, toLeft)
	right = p.pushDown(right, append(toRight, derived...))
	return newFilter(newJoin(n.kind, left, right, condition), stay...)
}

// knownConjuncts returns conjuncts that are true of every row of n.
func knownConjuncts(n *node) []*expr.Expr {
	switch {
	case n.op == opFilter:
		return slices.Concat(n.exprs, knownConjuncts(n.input()))
	case n.op == opProject || n.op == opJoin && n.kind != plan.Full:
		return knownConjuncts(n.input())
	default:
		return nil
	}
}
