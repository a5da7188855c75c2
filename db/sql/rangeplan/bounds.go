package rangeplan

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file picks the one or two inequalities by which a join searches.

// mostWeighed bounds the inequalities of one condition that are tried against each other.
const mostWeighed = 32

// bounds returns the best two inequalities that follow from a condition and point in opposite directions. If
// there are no such two, it returns the first, or nil.
func (in inputs) bounds(condition *expr.Expr) []plan.Comparison {
	found := in.inequalities(expr.Conjuncts(condition))
	if len(found) == 0 {
		return nil
	}
	found = found[:min(len(found), mostWeighed)]
	best, bestScore := found[:1:1], -1
	for i, a := range found {
		for _, b := range found[i+1:] {
			if pair := opposing(a, b); pair != nil && narrowness(pair) > bestScore {
				best, bestScore = pair, narrowness(pair)
			}
		}
	}
	return best
}

// inequalities lists those between the inputs that hold wherever all the conjuncts do.
func (in inputs) inequalities(conjuncts []*expr.Expr) (found []plan.Comparison) {
	for _, e := range conjuncts {
		c, ok := in.asComparison(e)
		if !ok {
			c, _, ok = in.asOpenEnded(e)
		}
		switch {
		case ok && c.Op == "=":
			found = append(found, plan.Comparison{Op: ">=", Left: c.Left, Right: c.Right}, plan.Comparison{Op: "<=", Left: c.Left, Right: c.Right})
		case ok:
			found = append(found, c)
		}
	}
	return append(found, in.limitsOnDifferences(conjuncts)...)
}

// opposing returns two inequalities in one type, or nil if they have none or point the same way.
func opposing(a, b plan.Comparison) []plan.Comparison {
	if a.IsBelow(left) == b.IsBelow(left) {
		return nil
	}
	if second, ok := inType(b, a.Left.Type); ok {
		return []plan.Comparison{a, second}
	}
	if first, ok := inType(a, b.Left.Type); ok {
		return []plan.Comparison{first, b}
	}
	return nil
}

// narrowness guesses how few pairs two inequalities leave. Points are best, and then bands around one value.
func narrowness(pair []plan.Comparison) (score int) {
	for _, input := range []int{left, right} {
		switch a, b := pair[0].Operand(input), pair[1].Operand(input); {
		case a.Equal(b):
			score += 2
		case riseTogether(a, b, true):
			score++
		}
	}
	return score
}

// riseTogether reports whether two expressions are computed from one value, and never fall as it rises.
func riseTogether(a, b *expr.Expr, inUTC bool) bool {
	return risesWith(a, inUTC).Equal(risesWith(b, inUTC))
}

// risesWith returns the innermost part of e with which e never falls: y for (y - 5)::numeric.
func risesWith(e *expr.Expr, inUTC bool) *expr.Expr {
	if e.Op == expr.OpCast && keepsOrder(e.Args[0].Type, e.Type) {
		return risesWith(e.Args[0], inUTC)
	}
	if e.Op != expr.OpCall || len(e.Args) != 2 {
		return e
	}
	varying, fixed := e.Args[0], e.Args[1]
	if varying.Op == expr.OpConst && (e.Name == "+" || e.Name == "*") {
		varying, fixed = fixed, varying
	}
	sign, finite := signOf(fixed)
	scales := (e.Name == "*" || e.Name == "/") && sign > 0 && e.Type.Kind != types.KindInterval
	// A numeric quotient is rounded to a scale that depends on the dividend.
	scales = scales && (e.Name == "*" || e.Type.Kind != types.KindNumeric)
	if finite && (scales || (e.Name == "+" || e.Name == "-") && offsetKeepsOrder(e.Type, varying.Type, fixed, inUTC)) {
		return risesWith(varying, inUTC)
	}
	return e
}

// offsetKeepsOrder reports whether adding a constant keeps the order of values. A time of day wraps around.
// Months differ in length, and so do the days of most time zones.
func offsetKeepsOrder(result, varying types.Type, offset *expr.Expr, inUTC bool) bool {
	span := offset.Value.Span
	switch result.Kind {
	case types.KindTimestamptz:
		return varying.Kind == result.Kind && span.Months == 0 && (span.Days == 0 || inUTC)
	case types.KindTimestamp:
		return (varying.Kind == result.Kind || varying.Kind == types.KindDate) && span.Months == 0
	case types.KindDate, types.KindInterval, types.KindNumeric:
		return varying.Kind == result.Kind
	default:
		return isInteger(result) || isFloat(result)
	}
}

// signOf returns the sign of a constant number, and 0 for an interval. It reports false for anything else,
// and for NULL, NaN and the infinities.
func signOf(e *expr.Expr) (sign float64, finite bool) {
	if e.Op != expr.OpConst || e.Value.Null {
		return 0, false
	}
	switch {
	case isInteger(e.Type):
		return float64(e.Value.Int), true
	case isFloat(e.Type):
		return e.Value.Float, !math.IsNaN(e.Value.Float) && !math.IsInf(e.Value.Float, 0)
	case e.Type.Kind == types.KindNumeric:
		return float64(e.Value.Decimal.Sign()), e.Value.Decimal.IsFinite()
	default:
		return 0, e.Type.Kind == types.KindInterval
	}
}
