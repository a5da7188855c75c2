package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
)

// This file infers predicates through equalities, so that both inputs of a join are filtered:
//
//	SELECT k FROM t JOIN u ON t.g = u.g WHERE t.g > 5
//
//	Join inner (k) keys: g = g
//	  Filter g > 5
//	    Scan t (k, g)
//	  Filter g > 5
//	    Scan u (g) ranges: [> 5]

// classes is the equivalence classes of columns that equalities join.
type classes []set

func equalColumns(conjuncts []*expr.Expr) classes {
	var all classes
	for _, e := range conjuncts {
		if !isEquality(e) {
			continue
		}
		a, okA := plainColumn(e.Args[0])
		b, okB := plainColumn(e.Args[1])
		if okA && okB {
			merged := all.of(a).union(all.of(b))
			all = append(slices.DeleteFunc(all, merged.overlaps), merged)
		}
	}
	return all
}

func (all classes) of(c column) set {
	for _, class := range all {
		if class.has(c) {
			return class
		}
	}
	return setOf(c)
}

// inferFromEqualities copies each comparison of a column with constants to the columns equal to it, and
// returns the copies that are new.
func (p *planner) inferFromEqualities(conjuncts []*expr.Expr, equal classes) []*expr.Expr {
	var derived []*expr.Expr
	if len(equal) == 0 {
		return nil
	}
	for _, e := range conjuncts {
		c, rebuild := comparedColumn(e)
		if rebuild == nil || !movable(e) {
			continue
		}
		for _, other := range equal.of(c).minus(setOf(c)).list() {
			copied := rebuild(p.ref(other))
			if copied != nil && movable(copied) && !among(conjuncts)(copied) && !among(derived)(copied) {
				derived = append(derived, copied)
			}
		}
	}
	return derived
}

// comparedColumn matches a comparison or IN list on a plain column. The function it returns
// makes the same test on another column, or nil if the types do not allow it.
func comparedColumn(e *expr.Expr) (column, func(*expr.Expr) *expr.Expr) {
	var operand *expr.Expr
	if c, ok := asComparison(e); ok {
		operand = c.operand
	} else if e.Op == expr.OpIn && columnsOf(e.Args[1:]...).empty() {
		operand = e.Args[0]
	} else {
		return 0, nil
	}
	c, ok := plainColumn(operand)
	if !ok {
		return 0, nil
	}
	return c, func(other *expr.Expr) *expr.Expr {
		cast, err := expr.Cast(other, operand.Type, expr.Implicit)
		if err != nil || uncast(cast).Op != expr.OpColumn {
			return nil
		}
		args := slices.Clone(e.Args)
		args[slices.Index(args, operand)] = cast
		return withArgs(e, args)
	}
}
