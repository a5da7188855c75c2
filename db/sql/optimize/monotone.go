package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// This file decides which expressions are monotone, so that a watermark on a column gives one on the
// expression. If at has a watermark, so does date_trunc('hour', at), but extract(hour FROM at) does not.

func isInstant(t types.Type) bool {
	return t.Kind == types.KindDate || t.Kind == types.KindTimestamp || t.Kind == types.KindTimestamptz
}

// monotoneLowerBound returns an expression over one column that never decreases as the column rises and is
// never above e, or nil if it finds none. That is e itself, unless e adds days in a zone other than UTC, where
// a day need not be 24 hours: then it is e less a day.
func (p *planner) monotoneLowerBound(e *expr.Expr) *expr.Expr {
	if !isInstant(e.Type) && !isInteger(e.Type) {
		return nil
	}
	if isColumn(e) {
		return e
	}
	varying := slices.IndexFunc(e.Args, func(arg *expr.Expr) bool { return !isConstant(arg) })
	if varying < 0 || !every(e.Args[varying+1:], isConstant) || !p.keepsOrder(e, varying) {
		return nil
	}
	args := slices.Clone(e.Args)
	args[varying] = p.monotoneLowerBound(args[varying])
	if args[varying] == nil {
		return nil
	}
	floor := withArgs(e, args)
	addsDays := (isCall(e, "+") || isCall(e, "-")) && e.Type.Kind == types.KindTimestamptz && args[1-varying].Value.Span.Days != 0
	if addsDays && !p.inUTC() {
		return call("-", floor, micros(types.MicrosPerDay))
	}
	return floor
}

// keepsOrder reports whether e never decreases as one argument rises, the others being constants.
func (p *planner) keepsOrder(e *expr.Expr, varying int) bool {
	from := e.Args[varying].Type
	if e.Op == expr.OpCast {
		zoned := (from.Kind == types.KindTimestamptz) != (e.Type.Kind == types.KindTimestamptz)
		return isInteger(from) && isInteger(e.Type) || isInstant(from) && isInstant(e.Type) && (!zoned || p.inUTC())
	}
	if e.Op != expr.OpCall {
		return false
	}
	switch e.Name {
	case "+", "-":
		// Adding months does not keep order: 30 January 23:00 and 31 January 01:00 both land on 28 February.
		return len(e.Args) == 2 && (e.Name == "+" || varying == 0) && e.Args[1-varying].Value.Span.Months == 0
	case "*", "/":
		factor, ok := constantInt(e.Args[1-varying])
		return ok && factor > 0 && (e.Name == "*" || varying == 0)
	case "tumble_start":
		return varying == 0
	case "date_trunc", "date_bin":
		return varying == 1
	}
	return false
}

func (p *planner) inUTC() bool { return p.job.Zone == "" || p.job.Zone == "UTC" }

func micros(n int64) *expr.Expr {
	return expr.Const(types.Datum{Span: types.Span{Micros: n}}, types.Interval)
}

// isolateColumn solves `greater >= lesser` for the column in greater, and returns that column and a monotone
// lower bound for it: a + 5 >= b gives a and b - 5. The bound is nil if it cannot.
func (p *planner) isolateColumn(greater, lesser *expr.Expr) (column int, floor *expr.Expr) {
	for !isColumn(greater) {
		switch {
		case greater.Op == expr.OpCast && (uncast(greater) != greater || greater.Args[0].Type.Kind == types.KindDate) && p.keepsOrder(greater, 0):
			greater = greater.Args[0]
			lesser = must(expr.Cast(lesser, greater.Type, expr.Explicit))
		case isCall(greater, "+") && len(greater.Args) == 2 && isConstant(greater.Args[1]) && greater.Type.Kind == greater.Args[0].Type.Kind:
			lesser = call("-", lesser, greater.Args[1])
			greater = greater.Args[0]
		case isCall(greater, "-") && len(greater.Args) == 2 && isConstant(greater.Args[1]) && greater.Type.Kind == greater.Args[0].Type.Kind:
			lesser = call("+", lesser, greater.Args[1])
			greater = greater.Args[0]
		default:
			return 0, nil
		}
	}
	if greater.Type.Kind != lesser.Type.Kind && (!isInteger(greater.Type) || !isInteger(lesser.Type)) {
		return 0, nil
	}
	return greater.Index, p.monotoneLowerBound(lesser)
}
