package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
)

// This file keeps the value of one subquery out of the join with the next. A job follows a moving value cheaply
// only if nothing but a comparison reads it, right above its own join. So it compares there:
//
//	SELECT x > (SELECT avg(y) FROM u), g > (SELECT max(z) FROM w) FROM t
//
//	Project x::numeric > avg, g > max
//	  RangeJoin inner (g, x::numeric > avg, max) follows: max
//	    Project g, x::numeric > avg
//	      RangeJoin inner (g, x, avg) follows: avg

// expectSubqueries tells a scope which expressions it is about to resolve.
func (s *scope) expectSubqueries(exprs ...*expr.Expr) {
	s.unresolved = 0
	for _, e := range exprs {
		visit(e, func(e *expr.Expr) {
			if e.Op == expr.OpSubquery {
				s.unresolved++
			}
		})
	}
}

// comparedEarly takes an expression before and after its subqueries were resolved. If it compares a row with a
// subquery, and another is yet to come, it becomes a column. Only the subquery's operand may overflow, and that is
// computed only for the rows that pass the guard.
func (s *scope) comparedEarly(written, resolved, guard *expr.Expr) *expr.Expr {
	if s.job == nil || s.unresolved <= 0 || written.Op != expr.OpCall || mirrored[written.Name] == "" {
		return resolved
	}
	ofRow := func(e *expr.Expr) bool { return !hasSubquery(e) && movable(e) && !columnsOf(e).empty() }
	early := onlyIf(guard, resolved)
	if !slices.ContainsFunc(written.Args, ofRow) || !onlyOverflows(resolved) || readsClock(early) || !readsOnly(s.input.columns)(early) {
		return resolved
	}
	return s.ref(s.compute(&s.input, early))
}
