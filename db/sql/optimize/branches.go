package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// This file finds the branches of a join's conjunct: simpler tests, of which one is true whenever it is.
// NOT IN is an anti join on (x = y) IS NOT FALSE. A left row is then ruled out by an equal y, by any y if x is
// NULL, and by a y that is NULL. For the first two, each y is looked up both as itself and as a NULL:
//
//	SELECT k FROM t WHERE x NOT IN (SELECT y FROM u)
//
//	Join anti (k)
//	  Join anti (k) keys: x IS NOT DISTINCT FROM CASE WHEN copy = 1 THEN y END
//	  Filter y IS NULL

const isDistinct = "is distinct from"

// opposite gives the comparison that is true where another is false.
var opposite = map[string]string{
	"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<", isDistinct: notDistinct, notDistinct: isDistinct,
}

// A branch of a semi or anti join is a test, and the right rows that it applies to.
type branch struct {
	right *node
	test  *expr.Expr
}

// withoutNot turns NOT (a < b) into a >= b, and so on.
func withoutNot(e *expr.Expr) *expr.Expr {
	if !isCall(e, "not") {
		return e
	}
	switch inner := withoutNot(e.Args[0]); {
	case inner.Op == expr.OpCall && opposite[inner.Name] != "":
		return call(opposite[inner.Name], inner.Args...)
	case inner.Op == expr.OpOr:
		return expr.And(mapped(inner.Args, func(arg *expr.Expr) *expr.Expr { return withoutNot(call("not", arg)) })...)
	}
	return e
}

// plainConjuncts returns conjuncts that are all true exactly when e is, with comparisons in their usual spelling.
func plainConjuncts(e *expr.Expr) []*expr.Expr {
	e = withoutNot(e)
	switch {
	case e.Op == expr.OpAnd || isCall(e, "is true") && movable(e):
		return slices.Concat(mapped(e.Args, plainConjuncts)...)
	case isCall(e, "is not false") && movable(e):
		return mapped(expr.Conjuncts(withoutNot(e.Args[0])), func(term *expr.Expr) *expr.Expr { return call(e.Name, term) })
	case e.Op == expr.OpOr && len(e.Args) == 2 && movable(e):
		for i, eq := range e.Args {
			if isCall(eq, "=") && testsBothNull(e.Args[1-i], eq.Args) {
				return []*expr.Expr{call(notDistinct, eq.Args...)}
			}
		}
	}
	return []*expr.Expr{e}
}

// testsBothNull reports whether e is `a IS NULL AND b IS NULL` for the two operands.
func testsBothNull(e *expr.Expr, operands []*expr.Expr) bool {
	return e.Op == expr.OpAnd && len(e.Args) == 2 && !uncast(operands[0]).Equal(uncast(operands[1])) &&
		every(operands, func(operand *expr.Expr) bool {
			return slices.ContainsFunc(e.Args, func(test *expr.Expr) bool {
				return isCall(test, "is null") && uncast(test.Args[0]).Equal(uncast(operand))
			})
		})
}

// A crossComparison is `left op right`, where each operand reads its own input of a join.
type crossComparison struct {
	op          string
	left, right *expr.Expr
}

func (n *node) asCrossComparison(e *expr.Expr) (crossComparison, bool) {
	if e.Op != expr.OpCall || mirrored[e.Name] == "" || !e.Args[0].Type.SameValues(e.Args[1].Type) {
		return crossComparison{}, false
	}
	c := crossComparison{e.Name, e.Args[0], e.Args[1]}
	if columnsOf(c.left).overlaps(n.inputs[1].columns) {
		c = crossComparison{mirrored[e.Name], c.right, c.left}
	}
	ofLeft, ofRight := columnsOf(c.left), columnsOf(c.right)
	return c, !ofLeft.empty() && !ofRight.empty() && ofLeft.within(n.inputs[0].columns) && ofRight.within(n.inputs[1].columns)
}

// asPossibleEquality matches (x = y) IS NOT FALSE.
func (n *node) asPossibleEquality(e *expr.Expr) (crossComparison, bool) {
	if !isCall(e, "is not false") || !isCall(e.Args[0], "=") || !movable(e) {
		return crossComparison{}, false
	}
	return n.asCrossComparison(e.Args[0])
}

// wildcardBranches returns the branches of (x = y) IS NOT FALSE, as in the example above.
func (p *planner) wildcardBranches(n *node, eq crossComparison) []branch {
	known := branch{n.inputs[1], call("=", eq.left, eq.right)}
	var unknown []branch
	if !neverNull(known.right, eq.right) {
		right := p.repeatable(known.right)
		known.right = newFilter(right, call("is not null", eq.right))
		unknown = []branch{{right, call("is null", eq.right)}}
	}
	if !neverNull(n.inputs[0], eq.left) {
		number := p.newColumn("copy", types.Int64)
		known.right = build(node{
			op: opProjectSet, inputs: []*node{known.right}, exprs: []*expr.Expr{call("generate_series", bigint(1), bigint(2))},
			defines: []column{number, p.newColumn("ordinality", types.Int64)},
		})
		known.test = call(notDistinct, eq.left, caseOf(call("=", p.ref(number), bigint(1)), eq.right, null(eq.right.Type)))
	}
	return append([]branch{known}, unknown...)
}

// branchesOf returns the branches of a conjunct of a join, or nil unless a join on each can find its pairs
// without testing others.
func (n *node) branchesOf(e *expr.Expr) []*expr.Expr {
	branches := n.disjuncts(e)
	if len(branches) == 1 && branches[0] == e || !onlyOverflows(e) {
		return nil
	}
	if movable(e) { // then the order is free, and the branches that read one input can be one
		onLeft, rest := partition(branches, readsOnly(n.inputs[0].columns))
		onRight, rest := partition(rest, readsOnly(n.inputs[1].columns))
		branches = filtered(append(rest, expr.Or(onLeft...), expr.Or(onRight...)), func(e *expr.Expr) bool { return e != nil })
	}
	// Another conjunct that can fail must not become a key, and so see rows that no branch matches.
	protects := !every(n.exprs, onlyOverflows)
	// With one row to compare with, a single join does well with any number of inequalities.
	comparesMany := n.isSemiOrAnti() || !matchesOnce(n, 0) && !matchesOnce(n, 1)
	links := func(e *expr.Expr) bool {
		if protects {
			return n.isKey(e) && movable(e)
		}
		c, compares := n.asCrossComparison(e)
		return n.isKey(e) || compares && comparesMany && (c.op != "<>" || n.isSemiOrAnti())
	}
	oneSided := func(e *expr.Expr) bool {
		return !protects && (movableOnto(n.inputs[0].columns)(e) || movableOnto(n.inputs[1].columns)(e))
	}
	linked, rest := partition(branches, func(e *expr.Expr) bool { return slices.ContainsFunc(plainConjuncts(e), links) })
	if len(linked) == 0 || !every(rest, func(e *expr.Expr) bool { return every(plainConjuncts(e), oneSided) }) {
		return nil
	}
	return branches
}

// guardedInTurn has each branch that can fail see only the pairs that those before it leave, as it does in an OR.
func guardedInTurn(branches []*expr.Expr) (guarded []*expr.Expr) {
	var unmatched *expr.Expr
	for _, e := range branches {
		if e.CanFail() {
			guarded = append(guarded, expr.And(unmatched, e))
		} else {
			guarded = append(guarded, e)
		}
		unmatched = expr.And(unmatched, call("is not true", e))
	}
	return guarded
}

// withoutFallibleKeys spells a branch's x + 1 = y as two inequalities. A key is computed for every row, even one
// that the OR never asks it of. A range join finds the same pairs, and fails only where the condition does.
func (n *node) withoutFallibleKeys(test *expr.Expr) *expr.Expr {
	return expr.And(mapped(plainConjuncts(test), func(e *expr.Expr) *expr.Expr {
		if !e.CanFail() || !isCall(e, "=") || !n.isKey(e) || !e.Args[0].Type.Comparable() {
			return e
		}
		return expr.And(call(">=", e.Args...), call("<=", e.Args...))
	})...)
}

// disjuncts returns tests of which one is true exactly when e is. Those that read one input stay whole.
func (n *node) disjuncts(e *expr.Expr) []*expr.Expr {
	equalsAny := func(value *expr.Expr, list []*expr.Expr) []*expr.Expr {
		return mapped(list, func(item *expr.Expr) *expr.Expr { return call("=", value, item) })
	}
	switch reads := columnsOf(e); {
	case reads.within(n.inputs[0].columns) || reads.within(n.inputs[1].columns):
	case e.Op == expr.OpOr:
		return slices.Concat(mapped(e.Args, n.disjuncts)...)
	case e.Op == expr.OpIn:
		return equalsAny(e.Args[0], e.Args[1:])
	case isCall(e, "any =") && isCall(e.Args[1], "array") && len(e.Args[1].Args) > 0 && e.Args[1].Args[0].Type.Elem == nil:
		return equalsAny(e.Args[0], e.Args[1].Args)
	case isCall(e, isDistinct) && n.isSemiOrAnti() && movable(e):
		a, b := e.Args[0], e.Args[1]
		onlyNull := func(a, b *expr.Expr) *expr.Expr { return expr.And(call("is null", a), call("is not null", b)) }
		return []*expr.Expr{call("<>", a, b), onlyNull(a, b), onlyNull(b, a)}
	case isCall(e, "is not false") && movable(e):
		if c, ok := n.asCrossComparison(e.Args[0]); ok {
			tests := []*expr.Expr{e.Args[0]}
			for side, operand := range []*expr.Expr{c.left, c.right} {
				if !n.isSemiOrAnti() || !neverNull(n.inputs[side], operand) {
					tests = append(tests, call("is null", operand))
				}
			}
			return tests
		}
	}
	return []*expr.Expr{e}
}
