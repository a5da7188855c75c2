package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file lowers a join to a hash join. Equalities between the inputs become its keys, and the rest is a
// condition that is checked on each pair with equal keys:
//
//	SELECT k FROM t JOIN u ON t.g = u.g AND x <> y
//
//	Join inner (k) keys: g = g condition: x <> y

// joinKey pairs a column of the left input with one of the right.
type joinKey struct {
	sides    [2]column
	nullSafe bool
}

func keyColumns(keys []joinKey, side int) []column {
	return mapped(keys, func(key joinKey) column { return key.sides[side] })
}

func (p *planner) lowerJoin(n *node, needed set) flow {
	kind := n.kind
	left := n.inputs[0]
	right := n.inputs[1]
	// A batch join builds its hash table from the right input.
	if p.job == nil && kind != plan.Semi && kind != plan.Anti && p.estimate(left) < p.estimate(right) {
		left, right = right, left
		if kind == plan.Left {
			kind = plan.Right
		}
	}
	equalities, residual := splitCondition(n.exprs, left.columns, right.columns)
	keys := mapped(equalities, func(eq equality) joinKey {
		a, b := sameWidth(eq.left, eq.right)
		return joinKey{[2]column{p.asColumn(&left, a), p.asColumn(&right, b)}, eq.nullSafe}
	})
	read := needed.union(columnsOf(residual...)).with(n.keys...)
	inputs := []flow{
		p.lowerExactly(left, read.with(keyColumns(keys, 0)...)),
		p.lowerExactly(right, read.with(keyColumns(keys, 1)...)),
	}
	keys, where := p.alignJoin(kind, inputs, keys)
	both := flow{columns: slices.Concat(inputs[0].columns, inputs[1].columns)}
	output := filtered(both.columns, needed.has)
	join := &plan.Join{Kind: kind, Output: both.positions(output), Keys: mapped(keys, func(key joinKey) plan.JoinKey {
		return plan.JoinKey{Left: inputs[0].position(key.sides[0]), Right: inputs[1].position(key.sides[1]), NullSafe: key.nullSafe}
	})}
	if len(residual) > 0 {
		join.Condition = both.bind(conjunction(residual))
	}
	if p.job != nil {
		p.uniqueInputs[join] = [2]bool{matchesOnce(n, 0), matchesOnce(n, 1)}
	}
	f := p.emit(plan.Node{Join: join}, output, inputs...)
	f.placement = where
	return f
}

// splitCondition picks the equalities to hash on. A key is computed for every row of its input, so an equality
// that can fail, such as 10 / x = y, stays in the condition and sees only the pairs that the keys match. If
// that leaves no key, the join would try every pair, so guardedKeys looks further.
func splitCondition(conjuncts []*expr.Expr, left, right set) (keys []equality, residual []*expr.Expr) {
	chosen, residual := partition(conjuncts, func(e *expr.Expr) bool { return isKey(e, left, right) && movable(e) })
	if len(chosen) == 0 {
		return guardedKeys(conjuncts, left, right)
	}
	return asKeys(chosen, left, right), residual
}

func isKey(e *expr.Expr, left, right set) bool {
	_, ok := asEquality(e, left, right)
	return ok
}

func asKeys(equalities []*expr.Expr, left, right set) (keys []equality) {
	for i, e := range equalities {
		if !among(equalities[:i])(e) {
			eq, _ := asEquality(e, left, right)
			keys = append(keys, eq)
		}
	}
	return keys
}

// guardedKeys makes keys of equalities that can fail. It takes those that can only overflow. If there are
// none, it takes the first equality, provided that every conjunct that might protect it reads one input alone.
// Such a key is computed only for the rows that pass their own input's conjuncts, and is NULL for the rest:
//
//	ON x <> 0 AND 10 / x = y    has the key    CASE WHEN x <> 0 THEN 10 / x END = y
func guardedKeys(conjuncts []*expr.Expr, left, right set) (keys []equality, residual []*expr.Expr) {
	onLeft, rest := partition(conjuncts, movableOnto(left))
	onRight, rest := partition(rest, movableOnto(right))
	chosen, others := partition(rest, func(e *expr.Expr) bool { return isKey(e, left, right) && onlyOverflows(e) })
	if len(chosen) == 0 {
		if len(rest) == 0 || !isKey(rest[0], left, right) || slices.ContainsFunc(rest, movable) {
			return nil, conjuncts
		}
		chosen, others = rest[:1], rest[1:]
	}
	guard := func(own []*expr.Expr, e *expr.Expr) *expr.Expr {
		if len(own) == 0 {
			return e
		}
		return onlyIf(expr.And(own...), e)
	}
	keys = mapped(asKeys(chosen, left, right), func(eq equality) equality {
		return equality{guard(onLeft, eq.left), guard(onRight, eq.right), eq.nullSafe}
	})
	return keys, slices.Concat(onLeft, onRight, others)
}

// sameWidth gives the integer operands of an equality the same width, with as few casts as it can.
func sameWidth(a, b *expr.Expr) (*expr.Expr, *expr.Expr) {
	a, b = uncast(a), uncast(b)
	switch {
	case !isInteger(a.Type) || a.Type.Kind == b.Type.Kind:
	case a.Type.Kind < b.Type.Kind:
		a = must(expr.Cast(a, types.Type{Kind: b.Type.Kind}, expr.Implicit))
	default:
		b = must(expr.Cast(b, types.Type{Kind: a.Type.Kind}, expr.Implicit))
	}
	return a, b
}
