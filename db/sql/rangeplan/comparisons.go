package rangeplan

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file recognizes comparisons of one input of a join with the other.

var (
	// mirrored gives the comparison that holds when the operands change sides.
	mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
	// negated gives the inequality that holds when another is false.
	negated = map[string]string{"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
)

// compare returns `a op b` with the left input's operand first. It reports false unless each reads one input.
func (in inputs) compare(a *expr.Expr, op string, b *expr.Expr) (plan.Comparison, bool) {
	if in.readsOnly(a, right) {
		a, op, b = b, mirrored[op], a
	}
	c := plan.Comparison{Op: op, Left: plainOperand(a), Right: plainOperand(b)}
	repeatable := max(a.Volatility(), b.Volatility()) < expr.Volatile
	return c, op != "" && in.readsOnly(a, left) && in.readsOnly(b, right) && sortAlike(a.Type, b.Type) && repeatable
}

// asComparison matches a condition that is true just when a comparison is: x < y, NOT x >= y, or
// (x >= y) IS NOT TRUE, which a NULL also passes.
func (in inputs) asComparison(e *expr.Expr) (plan.Comparison, bool) {
	if e.Op != expr.OpCall {
		return plan.Comparison{}, false
	}
	if mirrored[e.Name] != "" {
		return in.compare(e.Args[0], e.Name, e.Args[1])
	}
	negates := e.Name == "not" || e.Name == "is false" || e.Name == "is not true"
	if !negates && e.Name != "is true" && e.Name != "is not false" || e.Args[0].Op != expr.OpCall || negated[e.Args[0].Name] == "" {
		return plan.Comparison{}, false
	}
	inner := e.Args[0]
	op := inner.Name
	if negates {
		op = negated[op]
	}
	c, ok := in.compare(inner.Args[0], op, inner.Args[1])
	c.NullPasses = e.Name == "is not true" || e.Name == "is not false"
	return c, ok
}

// asOpenEnded matches an inequality that is ORed with tests of its operands for NULL, as in
// x < valid_to OR valid_to IS NULL. It also returns which operands are tested.
func (in inputs) asOpenEnded(e *expr.Expr) (c plan.Comparison, tested [2]bool, ok bool) {
	isNullTest := func(e *expr.Expr) bool { return e.IsCall("is null") && e.Args[0].Type.Fields == nil }
	at := slices.IndexFunc(e.Args, func(e *expr.Expr) bool { return !isNullTest(e) })
	if e.Op != expr.OpOr || at < 0 {
		return c, tested, false
	}
	c, ok = in.asComparison(e.Args[at])
	if !ok || c.Op == "=" {
		return c, tested, false
	}
	for _, term := range slices.Delete(slices.Clone(e.Args), at, at+1) {
		switch {
		case isNullTest(term) && isCastOf(c.Left, plainOperand(term.Args[0])):
			tested[left] = true
		case isNullTest(term) && isCastOf(c.Right, plainOperand(term.Args[0])):
			tested[right] = true
		default:
			return c, tested, false
		}
	}
	c.NullPasses = true
	return c, tested, true
}

// isCastOf reports whether e is the value, or a conversion of it that is NULL just when the value is. Only
// JSON has a value that converts to NULL.
func isCastOf(e, value *expr.Expr) bool {
	return e.Equal(value) || e.Op == expr.OpCast && !e.Args[0].Type.IsJSON() && isCastOf(e.Args[0], value)
}

func isInteger(t types.Type) bool { return t.IsInteger() && !t.IsObjectID() }

func isFloat(t types.Type) bool { return t.Kind == types.KindFloat32 || t.Kind == types.KindFloat64 }

// sortAlike reports whether two types have one key encoding.
func sortAlike(a, b types.Type) bool { return a.SameValues(b) || isInteger(a) && isInteger(b) }

// plainOperand spells an operand in one way, whatever it is compared with. It drops the casts that only widen an
// integer. A date that no timestamp can hold now fails, and so bounds nothing, where it would have been cut short.
func plainOperand(e *expr.Expr) *expr.Expr {
	if e.Op != expr.OpCast {
		return e
	}
	from := e.Args[0]
	switch {
	case isInteger(from.Type) && isInteger(e.Type) && from.Type.Kind <= e.Type.Kind:
		return plainOperand(from)
	case convertsExactly(from.Type, e.Type) && e.Type.Modifier == 0:
		return converted(plainOperand(from), e.Type)
	default:
		return e
	}
}

// convertsExactly reports whether a cast keeps all values apart, and in order.
func convertsExactly(from, to types.Type) bool {
	switch to.Kind {
	case types.KindNumeric:
		return isInteger(from)
	case types.KindFloat64:
		return isInteger(from) && from.Kind != types.KindInt64 || from.Kind == types.KindFloat32
	case types.KindTimestamp:
		return from.Kind == types.KindDate
	default:
		return false
	}
}

// converted casts e to a type that convertsExactly allows.
func converted(e *expr.Expr, to types.Type) *expr.Expr {
	return &expr.Expr{Op: expr.OpCast, Type: types.Type{Kind: to.Kind}, Args: []*expr.Expr{e}}
}

// inType returns a comparison that gives the same answers with operands that sort as a type does.
func inType(c plan.Comparison, t types.Type) (plan.Comparison, bool) {
	if sortAlike(c.Left.Type, t) {
		return c, true
	}
	ok := convertsExactly(c.Left.Type, t) && convertsExactly(c.Right.Type, t)
	c.Left, c.Right = converted(c.Left, t), converted(c.Right, t)
	return c, ok
}
