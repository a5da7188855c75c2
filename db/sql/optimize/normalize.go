package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// This file normalizes a predicate into a list of conjuncts, which can then be pushed down one by one:
//
//	WHERE (g = 1 AND x = 2) OR (g = 1 AND x = 3)
//
//	Filter (g = 1) AND ((x = 2) OR (x = 3))

// normalize folds and flattens conjuncts, drops true ones, and takes common factors out of ORs.
// If one can never be true, the result is just falseExpr.
func normalize(conjuncts []*expr.Expr) []*expr.Expr {
	var result []*expr.Expr
	for _, e := range conjuncts {
		for _, term := range expr.Conjuncts(expr.Fold(e).Rewrite(compareAsDates)) {
			if !isConstant(term) {
				result = append(result, factor(term)...)
			} else if term.Value.Null || term.Value.Int == 0 {
				return []*expr.Expr{falseExpr}
			}
		}
	}
	return result
}

// compareAsDates compares a date with a constant midnight as a date. Without its cast, which can
// fail, a predicate such as day < DATE '2024-01-01' + INTERVAL '1 year' can move and bound a scan.
func compareAsDates(e *expr.Expr) *expr.Expr {
	c, ok := asComparison(e)
	if !ok || c.operand.Op != expr.OpCast || c.operand.Type.Kind != types.KindTimestamp || !isConstant(c.value) {
		return e
	}
	date, micros := c.operand.Args[0], c.value.Value.Int
	if date.Type.Kind != types.KindDate || c.value.Value.Null || micros%types.MicrosPerDay != 0 {
		return e
	}
	return call(c.op, date, expr.Const(types.IntDatum(micros/types.MicrosPerDay), types.Date))
}

func neverTrue(normalized []*expr.Expr) bool { return slices.Contains(normalized, falseExpr) }

// among returns a test for being equal to one of the expressions.
func among(exprs []*expr.Expr) func(*expr.Expr) bool {
	return func(e *expr.Expr) bool { return slices.ContainsFunc(exprs, e.Equal) }
}

// factor turns (a AND b) OR (a AND c) into the conjuncts a and b OR c.
func factor(e *expr.Expr) []*expr.Expr {
	if e.Op != expr.OpOr {
		return []*expr.Expr{e}
	}
	branches := mapped(e.Args, expr.Conjuncts)
	common := branches[0]
	for _, branch := range branches[1:] {
		common = filtered(common, among(branch))
	}
	common = filtered(common, func(e *expr.Expr) bool { return !hasSubquery(e) && movable(e) })
	if len(common) == 0 {
		return []*expr.Expr{e}
	}
	var rests []*expr.Expr
	for _, branch := range branches {
		_, rest := partition(branch, among(common))
		if len(rest) == 0 {
			return common
		}
		rests = append(rests, expr.And(rest...))
	}
	return append(common, expr.Or(rests...))
}

// impliedOn returns a condition on the given columns alone that follows from an OR, or nil. (x = 1 AND y = 2)
// OR (x = 3 AND y = 4) implies x = 1 OR x = 3.
func impliedOn(e *expr.Expr, columns set) *expr.Expr {
	if e.Op != expr.OpOr || !columnsOf(e).overlaps(columns) {
		return nil
	}
	var branches []*expr.Expr
	for _, branch := range e.Args {
		own := filtered(filtered(expr.Conjuncts(branch), readsOnly(columns)), movable)
		if len(own) == 0 {
			return nil
		}
		branches = append(branches, expr.And(own...))
	}
	return expr.Or(branches...)
}
