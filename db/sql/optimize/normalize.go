package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
)

// normalize folds and flattens conjuncts, drops true ones, and takes common factors out of ORs.
// If one can never be true, the result is just falseExpr.
func normalize(conjuncts []*expr.Expr) []*expr.Expr {
	var result []*expr.Expr
	for _, e := range conjuncts {
		for _, term := range expr.Conjuncts(expr.Fold(e)) {
			if !isConstant(term) {
				result = append(result, factor(term)...)
			} else if term.Value.Null || term.Value.Int == 0 {
				return []*expr.Expr{falseExpr}
			}
		}
	}
	return result
}

func neverTrue(normalized []*expr.Expr) bool { return slices.Contains(normalized, falseExpr) }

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

// impliedOn returns what an OR demands of the given columns alone, or nil if that is nothing.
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
