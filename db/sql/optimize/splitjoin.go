package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file rewrites the joins that would test many pairs of rows into several that look rows up by key.
// A join on an OR becomes a join for each branch, which leaves out the pairs of the branches before it:
//
//	SELECT k FROM t JOIN u ON t.g = u.g OR x = y
//
//	Union
//	  Join inner (k) keys: g = g
//	  Join inner (k) keys: x = y condition: (g = g) IS NOT TRUE
//
// branches.go says which conditions have branches, and extremes.go takes over for EXISTS with an inequality.

const (
	// maxWays bounds the joins that one is split into.
	maxWays = 16
	// maxCopiedOperators bounds what splitting adds to a plan, since each branch has its own copy of the inputs.
	maxCopiedOperators = 2000
	// fewPairs is the number of pairs of rows below which a batch query just tests them all.
	fewPairs = 2500
)

// joinSplitter is the pass. It runs after pushDown, so each conjunct that is left belongs to its join.
type joinSplitter struct {
	*planner
	// spareOperators is what is left of maxCopiedOperators.
	spareOperators int
}

// splitJoins returns a tree with the same rows as root. Its unique keys may no longer be evident.
func (p *planner) splitJoins(root *node, needed set) *node {
	split := (&joinSplitter{p, maxCopiedOperators}).tree(root)
	if split == root {
		return root
	}
	return prune(split, needed)
}

// splitsJoinOf reports whether a join of two inputs is worth rewriting. Under EMIT ON WINDOW CLOSE none is:
// windows keep the keys small, and the shape of the plan decides when a row is final.
func (p *planner) splitsJoinOf(left, right *node) bool {
	if p.job != nil {
		return !p.query.EmitOnWindowClose
	}
	return p.tableRows(left)*p.tableRows(right) >= fewPairs && !left.computes(isVolatile) && !right.computes(isVolatile)
}

func (s *joinSplitter) tree(n *node) *node {
	if n.op == opJoin && s.job != nil && slices.ContainsFunc(n.exprs, readsClock) {
		return s.tree(s.withoutClockCondition(n))
	}
	if inputs := mapped(n.inputs, s.tree); !slices.Equal(inputs, n.inputs) {
		n = n.over(inputs...)
	}
	if n.op != opJoin || len(n.exprs) == 0 || !n.free.empty() || slices.ContainsFunc(n.exprs, isVolatile) {
		return n
	}
	// A batch query tests each pair only once, so a key is enough for it.
	if s.job == nil && slices.ContainsFunc(n.exprs, n.isKey) || !s.splitsJoinOf(n.inputs[0], n.inputs[1]) {
		return n
	}
	return s.join(n, maxWays)
}

// isKey reports whether a conjunct of a join is an equality between its inputs.
func (n *node) isKey(e *expr.Expr) bool { return isKey(e, n.inputs[0].columns, n.inputs[1].columns) }

func (n *node) isSemiOrAnti() bool { return n.kind == plan.Semi || n.kind == plan.Anti }

// join rewrites one join into at most so many.
func (s *joinSplitter) join(n *node, ways int) *node {
	if plain := slices.Concat(mapped(n.exprs, plainConjuncts)...); !slices.Equal(plain, n.exprs) {
		n = newJoin(n.kind, n.inputs[0], n.inputs[1], plain)
	}
	n = s.withoutOneSidedTests(n)
	for i := range n.exprs {
		if split := s.splitOn(n, i, ways); split != nil {
			return split
		}
	}
	if rewritten := s.againstExtremes(n); rewritten != nil {
		return rewritten
	}
	return n
}

// withoutOneSidedTests takes the conjuncts that read one input out of the condition. They filter that input,
// unless the join keeps its unmatched rows. Then they become a key, which is NULL for the rows that fail them.
func (s *joinSplitter) withoutOneSidedTests(n *node) *node {
	if n.hashesOnGuardedKeys() {
		return n // a key that cannot fail would displace them
	}
	inputs, rest := slices.Clone(n.inputs), n.exprs
	var keys []*expr.Expr
	for side, keepsUnmatched := range []bool{n.kind != plan.Inner && n.kind != plan.Semi, n.kind == plan.Full} {
		var own []*expr.Expr
		own, rest = partition(rest, movableOnto(inputs[side].columns))
		if !keepsUnmatched || len(own) == 0 {
			inputs[side] = newFilter(inputs[side], own...)
			continue
		}
		passes := s.compute(&inputs[side], caseOf(expr.And(own...), trueExpr, null(trueExpr.Type)))
		keys = append(keys, call("=", s.ref(passes), s.ref(s.compute(&inputs[1-side], trueExpr))))
	}
	if len(rest) == len(n.exprs) {
		return n
	}
	return newJoin(n.kind, inputs[0], inputs[1], slices.Concat(rest, keys))
}

// hashesOnGuardedKeys reports whether a join's keys come from guardedKeys, which applies the one-sided tests to them.
func (n *node) hashesOnGuardedKeys() bool {
	keys, _ := splitCondition(n.exprs, n.inputs[0].columns, n.inputs[1].columns)
	return len(keys) > 0 && !slices.ContainsFunc(filtered(n.exprs, n.isKey), movable)
}

// splitOn splits a join by the branches of conjunct i. It returns nil if that has none, or too many.
func (s *joinSplitter) splitOn(n *node, i, ways int) *node {
	others := slices.Delete(slices.Clone(n.exprs), i, i+1)
	if eq, ok := n.asPossibleEquality(n.exprs[i]); ok && n.isSemiOrAnti() && ways > 1 {
		return s.matchAny(n, others, s.wildcardBranches(n, eq), ways)
	}
	branches := n.branchesOf(n.exprs[i])
	copied := len(branches) * n.size
	if len(branches) == 0 || len(branches) > ways || copied > s.spareOperators {
		return nil
	}
	s.spareOperators -= copied
	right := s.repeatable(n.inputs[1])
	if n.isSemiOrAnti() {
		tests := mapped(guardedInTurn(branches), n.withoutFallibleKeys)
		return s.matchAny(n, others, mapped(tests, func(e *expr.Expr) branch { return branch{right, e} }), ways)
	}
	left := s.repeatable(n.inputs[0])
	var parts []*node
	for _, e := range branches {
		condition := append(slices.Clip(others), n.withoutFallibleKeys(e))
		parts = append(parts, s.join(newJoin(plan.Inner, left, right, condition), ways/len(branches)))
		others = append(slices.Clip(others), call("is not true", e))
	}
	if n.kind != plan.Inner {
		parts = append(parts, s.join(newJoin(plan.Anti, left, right, n.exprs), ways))
	}
	if n.kind == plan.Full {
		parts = append(parts, s.join(newJoin(plan.Anti, right, left, n.exprs), ways))
	}
	return s.paddedUnion(parts, n.columns.list())
}

// matchAny splits a semi or anti join whose rows match by the other conjuncts and any of the branches.
// An anti join becomes a chain of them. A semi join first collects the left values that some branch matches.
func (s *joinSplitter) matchAny(n *node, others []*expr.Expr, branches []branch, ways int) *node {
	left := n.inputs[0]
	apply := func(left *node, b branch) *node {
		return s.join(newJoin(n.kind, left, b.right, append(slices.Clip(others), b.test)), ways/len(branches))
	}
	if n.kind == plan.Anti || len(branches) == 1 {
		for _, b := range branches {
			left = apply(left, b)
		}
		return left
	}
	left = s.repeatable(left)
	values := s.withSpellings(columnsOf(n.exprs...).intersect(left.columns).list())
	tested := mapped(values, func(e *expr.Expr) column { return s.asColumn(&left, e) })
	matched := s.copyColumns(tested)
	found := newUnion(mapped(branches, func(b branch) *node { return apply(left, b) }), slices.Repeat([][]column{tested}, len(branches)), matched)
	return newJoin(plan.Semi, left, found, s.matches(mapped(tested, s.ref), matched))
}

// paddedUnion returns the rows of all the parts, with NULL for the columns that a part lacks.
func (p *planner) paddedUnion(parts []*node, columns []column) *node {
	from := make([][]column, len(parts))
	for i := range parts {
		from[i] = mapped(columns, func(c column) column {
			if parts[i].columns.has(c) {
				return c
			}
			return p.compute(&parts[i], null(p.columns[c].Type))
		})
	}
	return newUnion(parts, from, columns)
}

// repeatable returns a form of n whose copies all have the same rows: see ties.go.
func (p *planner) repeatable(n *node) *node {
	n = p.makeAggregatesDeterministic(p.breakTies(n, n.columns), n.columns, true)
	p.pinIfOrderDependent(n)
	return n
}
