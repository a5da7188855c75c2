package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file translates WHERE and ON conditions that have subqueries. A conjunct that is just [NOT] EXISTS or
// [NOT] IN becomes a semi or anti join:
//
//	SELECT k FROM t WHERE EXISTS (SELECT FROM u WHERE u.g = t.g)
//
//	Join semi (k) keys: g = g
//	  Scan t (k, g)
//	  Scan u (g)

// filter applies conjuncts that may hold subqueries. Plain ones go first, so that subqueries run
// for fewer rows, except those that can fail and were written after a subquery.
func (p *planner) filter(input *node, conjuncts []*expr.Expr) *node {
	afterSubquery := false
	first, later := partition(conjuncts, func(e *expr.Expr) bool {
		afterSubquery = afterSubquery || hasSubquery(e)
		return !afterSubquery || !hasSubquery(e) && (movable(e) || input.op == opJoin && joinsColumns(e))
	})
	s := &scope{planner: p, input: newFilter(input, first...)}
	for _, conjunct := range later {
		if !s.semiJoin(conjunct) {
			s.expectSubqueries(conjunct)
			resolved := s.resolve(conjunct, nil)
			s.input = newFilter(s.input, resolved)
		}
	}
	return s.input
}

// joinsColumns reports whether e is an equality with columns on both sides.
func joinsColumns(e *expr.Expr) bool {
	return isEquality(e) && !columnsOf(e.Args[0]).empty() && !columnsOf(e.Args[1]).empty()
}

// semiJoin applies a conjunct of the form [NOT] EXISTS or [NOT] ANY as a semi or anti join, and reports
// whether it did.
func (s *scope) semiJoin(e *expr.Expr) bool {
	negated := false
	for isCall(e, "not") {
		e, negated = e.Args[0], !negated
	}
	if e.Op != expr.OpSubquery {
		return false
	}
	sub := s.subqueries[e.Index]
	if sub.joined || sub.kind == logical.Scalar || sub.kind == logical.Exists && sub.root.free.empty() {
		return false
	}
	kind := plan.Semi
	test := trueExpr
	guard := s.guardAgainstEmptyInput(sub, nil)
	if sub.kind == logical.Any {
		test = s.prepareTest(sub, nil)
	}
	if !negated {
		s.input = s.dependentJoin(kind, s.input, sub.root, expr.Conjuncts(test), guard)
		return true
	}
	if sub.kind == logical.Any {
		test = s.rulesOut(sub.root, test, guard)
	}
	s.input = s.dependentJoin(plan.Anti, s.input, sub.root, expr.Conjuncts(test), guard)
	return true
}

// rulesOut returns the condition of the anti join for NOT ANY, which a row passes if the test is false for every
// row of root. It may instead filter out beforehand the rows for which some test is NULL.
func (s *scope) rulesOut(root *node, test, guard *expr.Expr) *expr.Expr {
	if s.neverUnknown(root, test) {
		return test
	}
	// That filter would test every row of a job again when root gets its first. branches.go does better.
	if s.job != nil && s.splitsJoinOf(s.input, root) && movable(test) {
		return call("is not false", test)
	}
	unknown, ok := s.unknownWithoutMatch(root, test, guard)
	if !ok {
		return call("is not false", test)
	}
	if unknown != nil {
		s.input = newFilter(s.input, call("is not true", unknown))
	}
	return test
}

// join builds a join whose right input may be lateral and whose condition may hold subqueries.
func (p *planner) join(kind plan.JoinKind, left, right *node, conjuncts []*expr.Expr) *node {
	switch kind {
	case plan.Inner:
		return p.filter(p.dependentJoin(kind, left, right, nil, nil), conjuncts)
	case plan.Right:
		kind, left, right = plan.Left, right, left
	}
	sides := []*scope{{planner: p, input: left}, {planner: p, input: right}}
	conjuncts = mapped(conjuncts, func(e *expr.Expr) *expr.Expr { return p.resolveOneSided(e, sides) })
	left, right = sides[0].input, sides[1].input
	switch {
	case !slices.ContainsFunc(conjuncts, hasSubquery):
		return p.dependentJoin(kind, left, right, conjuncts, nil)
	case kind == plan.Full:
		return p.fullJoinAsUnion(left, right, conjuncts)
	default:
		return p.dependentJoin(kind, left, p.filter(right, conjuncts), nil, nil)
	}
}

// resolveOneSided joins each subquery that needs only one input of a join to that input.
func (p *planner) resolveOneSided(e *expr.Expr, sides []*scope) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpSubquery {
			return e
		}
		if sub := p.subqueries[e.Index]; sub.root.canFail() || sub.result.CanFail() {
			return e
		}
		for i, side := range sides {
			if !p.readsOf(e).overlaps(sides[1-i].input.columns) {
				return side.resolve(e, nil)
			}
		}
		return e
	})
}

// fullJoinAsUnion plans a full join whose condition has a subquery over both inputs. It is the union of a left
// join and the unmatched right rows, since those two can be decorrelated and a full join cannot.
func (p *planner) fullJoinAsUnion(left, right *node, conjuncts []*expr.Expr) *node {
	leftColumns, rightColumns := left.columns.list(), right.columns.list()
	columns := slices.Concat(leftColumns, rightColumns)
	joined := p.dependentJoin(plan.Left, left, p.filter(right, conjuncts), nil, nil)
	unmatched := p.dependentJoin(plan.Anti, right, p.filter(left, conjuncts), nil, nil)
	padding := p.copyColumns(leftColumns)
	nulls := mapped(padding, func(c column) *expr.Expr { return null(p.columns[c].Type) })
	return newUnion([]*node{joined, newProject(unmatched, padding, nulls)},
		[][]column{columns, slices.Concat(padding, rightColumns)}, columns)
}
