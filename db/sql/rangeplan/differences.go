package rangeplan

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file solves a limit on a difference for one of its terms:
//
//	abs(x - y) <= 5    gives    x <= y + 5  and  x >= y + -5

// A limit is `difference op value`, where the value is a constant.
type limit struct {
	difference *expr.Expr
	op         string
	value      *expr.Expr
}

// limitsOnDifferences returns the inequalities between the inputs that follow from such limits.
func (in inputs) limitsOnDifferences(conjuncts []*expr.Expr) (found []plan.Comparison) {
	var limits []limit
	for _, e := range conjuncts {
		limits = append(limits, asLimits(e)...)
	}
	limits = limits[:min(len(limits), mostWeighed)]
	for _, l := range limits {
		// NaN is above every limit, whichever term brings it. Only an upper limit rules it out.
		mayBeNaN := isFloat(l.difference.Type) || l.difference.Type.Kind == types.KindNumeric
		capped := slices.ContainsFunc(limits, func(other limit) bool { return other.op[0] == '<' && other.difference.Equal(l.difference) })
		if mayBeNaN && !capped {
			continue
		}
		if c, ok := in.solve(l); ok {
			found = append(found, c)
		}
	}
	return found
}

// asLimits matches `x - y op constant`, and `abs(x - y) < constant`, which is two limits.
func asLimits(e *expr.Expr) []limit {
	if e.Op != expr.OpCall || negated[e.Name] == "" {
		return nil
	}
	l := limit{plainOperand(e.Args[0]), e.Name, e.Args[1]}
	if e.Args[0].Op == expr.OpConst {
		l = limit{plainOperand(e.Args[1]), mirrored[e.Name], e.Args[0]}
	}
	if !isFiniteConstant(l.value) {
		return nil
	}
	limits := []limit{l}
	if l.difference.IsCall("abs") && l.op[0] == '<' {
		opposite, err := expr.Call("-", l.value)
		if err != nil {
			return nil
		}
		limits = []limit{{l.difference.Args[0], l.op, l.value}, {l.difference.Args[0], mirrored[l.op], expr.Fold(opposite)}}
	}
	return slices.DeleteFunc(limits, func(l limit) bool {
		return !l.difference.IsCall("-") || len(l.difference.Args) != 2 || l.value.Op != expr.OpConst
	})
}

// solve turns `x - y op value` into `x op y + value`.
func (in inputs) solve(l limit) (plan.Comparison, bool) {
	x, y := l.difference.Args[0], l.difference.Args[1]
	op, offset := l.op, l.value
	switch kind := y.Type.Kind; {
	case !sortAlike(x.Type, y.Type) || !sortAlike(l.difference.Type, offset.Type):
		return plan.Comparison{}, false
	case kind == types.KindFloat64:
		// The difference and the sum are both rounded, so the limit is widened by the least step.
		outwards := math.Inf(1)
		if op[0] == '>' {
			outwards = math.Inf(-1)
		}
		op, offset = op[:1]+"=", expr.Const(types.Datum{Float: math.Nextafter(offset.Value.Float, outwards)}, offset.Type)
	case kind == types.KindTimestamp || kind == types.KindTimestamptz:
		// Intervals are compared with 30-day months and 24-hour days, but added by the calendar.
		span := offset.Value.Span
		days := int64(span.Months)*types.DaysPerMonth + int64(span.Days)
		if math.Abs(float64(days)*types.MicrosPerDay)+math.Abs(float64(span.Micros)) > 1e18 {
			return plan.Comparison{}, false
		}
		offset = expr.Const(types.Datum{Span: types.Span{Micros: days*types.MicrosPerDay + span.Micros}}, types.Interval)
	case !isInteger(y.Type) && kind != types.KindNumeric && kind != types.KindDate:
		return plan.Comparison{}, false
	}
	sum, err := expr.Call("+", y, offset)
	if err != nil {
		return plan.Comparison{}, false
	}
	return in.compare(x, op, sum)
}

// isFiniteConstant reports whether e is a constant number or interval other than NULL, NaN or an infinity.
func isFiniteConstant(e *expr.Expr) bool {
	switch {
	case e.Op != expr.OpConst || e.Value.Null:
		return false
	case isFloat(e.Type):
		return !math.IsNaN(e.Value.Float) && !math.IsInf(e.Value.Float, 0)
	case e.Type.Kind == types.KindNumeric:
		return e.Value.Decimal.IsFinite()
	default:
		return isInteger(e.Type) || e.Type.Kind == types.KindInterval
	}
}
