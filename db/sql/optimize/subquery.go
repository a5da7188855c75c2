package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file replaces a subquery in an expression by a join that adds its value as a column. Correlated ones go
// on to decorrelate.go, and EXISTS or IN as a conjunct of WHERE to semijoin.go.
//
//	SELECT k, (SELECT max(y) FROM u) FROM t
//
//	Join inner (k, max)
//	  Scan t (k)
//	  Aggregate max(y)
//	    Scan u (y)

// subquery is a translated subquery that is yet to be joined to the rows that evaluate it.
type subquery struct {
	kind logical.SubqueryKind
	root *node
	// result is a scalar subquery's value, or an ANY subquery's test.
	result *expr.Expr
	// joined is set once root itself has been joined to some tree. A second join would repeat its column ids,
	// so later uses must aggregate it instead.
	joined bool
}

func (p *planner) translateSubquery(from *logical.Subquery) int {
	sub := &subquery{kind: from.Kind, root: p.translate(from.Root), result: trueExpr}
	switch from.Kind {
	case logical.Scalar:
		sub.result = p.ref(p.local(&sub.root, from.Value))
	case logical.Any:
		sub.result = p.translateExprs([]*expr.Expr{from.Test})[0]
	}
	sub.root = prune(sub.root, p.readsOf(sub.result))
	p.subqueries = append(p.subqueries, sub)
	return len(p.subqueries) - 1
}

// readsOf returns the columns that e reads, itself or through subqueries.
func (p *planner) readsOf(e *expr.Expr) set {
	columns := columnsOf(e)
	visit(e, func(e *expr.Expr) {
		if e.Op == expr.OpSubquery {
			sub := p.subqueries[e.Index]
			columns = columns.union(sub.root.free).union(p.readsOf(sub.result).minus(sub.root.columns))
		}
	})
	return columns
}

func hasSubquery(e *expr.Expr) bool {
	return e.Op == expr.OpSubquery || slices.ContainsFunc(e.Args, hasSubquery)
}

// scope joins subqueries to an input, which keeps its rows and gains columns.
type scope struct {
	*planner
	input  *node
	values map[int]*expr.Expr
	// unresolved counts the subqueries that are expected: see compare_early.go.
	unresolved int
}

// resolve joins the subqueries of e to the input, and returns e with their values in their place. The guard,
// unless nil, is true on the rows that evaluate e. A subquery that can fail runs only for those, which keeps
// CASE, AND, OR and COALESCE lazy: in CASE WHEN x <> 0 THEN (SELECT y / x ...) END, the guard is x <> 0.
func (s *scope) resolve(e, guard *expr.Expr) *expr.Expr {
	if e.Op == expr.OpSubquery {
		s.unresolved--
		return s.value(e.Index, guard)
	}
	if !hasSubquery(e) {
		return e
	}
	args := make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		switch {
		case e.Op == expr.OpCase && i%2 == 1:
			args[i] = s.resolve(arg, narrow(guard, "is true", args[i-1]))
			guard = narrow(guard, "is not true", args[i-1])
		case e.Op == expr.OpAnd:
			args[i] = s.resolve(arg, guard)
			guard = narrow(guard, "is not false", args[i])
		case e.Op == expr.OpOr:
			args[i] = s.resolve(arg, guard)
			guard = narrow(guard, "is not true", args[i])
		case e.Op == expr.OpCoalesce:
			args[i] = s.resolve(arg, guard)
			guard = narrow(guard, "is null", args[i])
		default:
			args[i] = s.resolve(arg, guard)
		}
	}
	return s.comparedEarly(e, withArgs(e, args), guard)
}

// narrow adds a test of e, such as "is true", to a guard. A volatile e cannot be evaluated again, so it adds
// nothing.
func narrow(guard *expr.Expr, test string, e *expr.Expr) *expr.Expr {
	if isVolatile(e) {
		return guard
	}
	return expr.And(guard, call(test, e))
}

func (s *scope) value(index int, guard *expr.Expr) *expr.Expr {
	if value, ok := s.values[index]; ok {
		return value
	}
	var value *expr.Expr
	sub := s.subqueries[index]
	needed := s.guardAgainstEmptyInput(sub, guard)
	switch sub.kind {
	case logical.Scalar:
		value = s.scalar(sub, needed)
	case logical.Exists:
		value = s.exists(sub.root, needed)
	case logical.Any:
		value = s.anyRow(sub.root, s.prepareTest(sub, guard), needed)
	}
	if guard == nil || !sub.root.canFail() && !sub.result.CanFail() {
		if s.values == nil {
			s.values = map[int]*expr.Expr{}
		}
		s.values[index] = value
	}
	return value
}

// guardAgainstEmptyInput returns the guard to run a subquery under. An uncorrelated part of a subquery would
// run, and could fail, even if the input had no rows. A guard of true prevents that, by making it run over a
// domain. That costs a second copy of the input, so it is not done for a mere risk of overflow.
func (s *scope) guardAgainstEmptyInput(sub *subquery, guard *expr.Expr) *expr.Expr {
	if guard == nil && !s.input.hasOneRow() && !s.input.computes(isVolatile) && failsUncorrelated(sub.root) {
		return trueExpr
	}
	return guard
}

// failsUncorrelated reports whether an uncorrelated subtree of n can fail other than by overflow.
func failsUncorrelated(n *node) bool {
	if n.free.empty() {
		return n.computes(func(e *expr.Expr) bool { return !onlyOverflows(e) })
	}
	return slices.ContainsFunc(n.inputs, failsUncorrelated)
}

func (s *scope) scalar(sub *subquery, guard *expr.Expr) *expr.Expr {
	// Projections over a single row move into the enclosing expression, which evaluates them only when needed.
	root, value := sub.root, sub.result
	for root.op == opProject && root.hasOneRow() {
		inlined, ok := inline(value, root)
		if !ok {
			break
		}
		root = root.input()
		value = inlined
	}
	switch {
	case root.op == opValues && root.hasOneRow() && !root.computes(isVolatile):
		return substitute(value, root.defines, root.rows[0])
	case root.isGlobalAggregate():
		return substitute(value, root.defines, s.aggregate(root.input(), root.calls, guard))
	case !sub.joined && slices.ContainsFunc(uniqueKeys(sub.root), set.empty):
		sub.joined = true
		s.input = s.dependentJoin(plan.Left, s.input, sub.root, nil, guard)
		return sub.result
	}
	results := s.aggregate(sub.root, []plan.WindowCall{
		aggregateCall("count", types.Int64),
		aggregateCall("any_value", sub.result.Type, sub.result.Index),
	}, guard)
	return call("single_row", results...)
}

// boolOr returns, for each test, whether it holds for some row of root: NULL if there is none.
// Unlike a count, the answer seldom changes, so a job seldom revisits the enclosing rows.
func (s *scope) boolOr(root *node, guard *expr.Expr, tests ...*expr.Expr) []*expr.Expr {
	calls := mapped(tests, func(test *expr.Expr) plan.WindowCall {
		return aggregateCall("bool_or", types.Bool, s.asColumn(&root, test))
	})
	return s.aggregate(root, calls, guard)
}

func (s *scope) exists(root *node, guard *expr.Expr) *expr.Expr {
	if s.job == nil && root.free.empty() {
		root = build(node{op: opTopN, inputs: []*node{root}, limit: bigint(1)})
	}
	if found := s.existsBySemiJoin(root, guard); found != nil {
		return found
	}
	return call("is not null", s.boolOr(root, guard, trueExpr)[0])
}

// existsBySemiJoin handles an EXISTS that is correlated by more than equalities, and returns nil for others.
// It finds the values of the domain that have a row by a semi join, which splitjoin.go can then rewrite.
func (s *scope) existsBySemiJoin(root *node, guard *expr.Expr) *expr.Expr {
	outer := root.free.intersect(s.input.columns)
	if outer.empty() || !s.splitsJoinOf(s.input, root) {
		return nil
	}
	lifted, predicates, ok := s.lift(root, outer)
	if !ok || guard != nil && lifted.canFail() || every(predicates, func(e *expr.Expr) bool {
		return isKey(e, outer, lifted.columns) || !columnsOf(e).overlaps(lifted.columns)
	}) {
		return nil
	}
	d := s.newDomain(&s.input, root, guard)
	values, bound := d.instance()
	matched := newJoin(plan.Semi, values, lifted, d.bind(predicates, bound))
	found := s.compute(&matched, trueExpr)
	s.input = newJoin(plan.Left, s.input, matched, d.matches(d.values, bound))
	return call("is not null", s.ref(found))
}

// prepareTest computes the enclosing query's operands of an ANY test once for each of its rows.
func (s *scope) prepareTest(sub *subquery, guard *expr.Expr) *expr.Expr {
	var hoist func(e *expr.Expr) *expr.Expr
	hoist = func(e *expr.Expr) *expr.Expr {
		if columnsOf(e).overlaps(sub.root.columns) {
			return withArgs(e, mapped(e.Args, hoist))
		}
		return s.ref(s.asColumn(&s.input, onlyIf(guard, e)))
	}
	test := s.resolve(sub.result, guard)
	return hoist(test)
}

// anyRow returns the value of an ANY subquery: true if the test holds for a row of root, else NULL if the test
// is NULL for one, else false.
func (s *scope) anyRow(root *node, test, guard *expr.Expr) *expr.Expr {
	unknown, ok := s.unknownWithoutMatch(root, test, guard)
	if !ok && movable(test) && s.splitsJoinOf(s.input, root) {
		if !s.neverUnknown(root, test) {
			root = s.repeatable(root)
			unknown = s.exists(newFilter(root, call("is not false", test)), guard)
		}
	} else if !ok {
		outcome := s.ref(s.compute(&root, test))
		found := s.boolOr(root, guard, outcome, call("is null", outcome))
		return caseOf(found[0], trueExpr, found[1], null(types.Bool), falseExpr)
	}
	matched := s.exists(newFilter(root, expr.Conjuncts(test)...), guard)
	if unknown == nil {
		return matched
	}
	return caseOf(matched, trueExpr, unknown, null(types.Bool), falseExpr)
}

// neverUnknown reports whether an ANY test only compares values that are never NULL.
func (s *scope) neverUnknown(root *node, test *expr.Expr) bool {
	return every(expr.Conjuncts(withoutNot(test)), func(e *expr.Expr) bool {
		return e.Op == expr.OpCall && mirrored[e.Name] != "" &&
			every(e.Args, func(arg *expr.Expr) bool { return neverNull(s.input, arg) || neverNull(root, arg) })
	})
}

// unknownWithoutMatch handles the ANY tests that a hash join can decide, and reports false for others. It
// returns the condition under which a row with no match gets NULL and not false; nil means never. For x IN
// (SELECT y ...), that is when some y is NULL, or x is NULL and the subquery has rows.
func (s *scope) unknownWithoutMatch(root *node, test, guard *expr.Expr) (unknown *expr.Expr, ok bool) {
	conjuncts := expr.Conjuncts(test)
	for _, conjunct := range conjuncts {
		eq, ok := asEquality(conjunct, s.input.columns, root.columns)
		if !ok || eq.nullSafe {
			return nil, false
		}
		if neverNull(s.input, eq.left) && neverNull(root, eq.right) {
			continue
		}
		if len(conjuncts) > 1 {
			return nil, false
		}
		hasNull := s.boolOr(root, guard, call("is null", eq.right))[0]
		return expr.Or(hasNull, expr.And(call("is not null", hasNull), call("is null", eq.left))), true
	}
	return nil, true
}
