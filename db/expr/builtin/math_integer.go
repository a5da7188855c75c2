package builtin

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var errZeroStep = sqlerr.New(sqlerr.InvalidParameterValue, "step size cannot equal zero")

func defineIntegerMath() {
	defineFor(integerNames, "abs(T) T", expr.Lift1(absInteger))
	defineFor(integerNames, "@(T) T", expr.Lift1(absInteger))
	defineFor(integerNames, "mod(T, T) T", integerRemainders)
	expr.DefineSafeWhen("mod", dividesSafely)
	for _, t := range integerNames[1:] {
		expr.Define("gcd("+t+", "+t+") "+t, expr.Lift2(func(c *expr.CallSite, a, b int64) (int64, error) {
			return absInteger(c, signedGCD(a, b))
		}))
		expr.Define("lcm("+t+", "+t+") "+t, expr.Lift2(lcmInteger))
		defineSeries(t, integerSeries)
	}
	expr.Define("checked_row_count(int8, text) int8", expr.Lift2(checkedRowCount))
	expr.Define("single_row(int8, anyelement) anyelement", expr.Lift2(singleRow), expr.SeesNulls)
}

func absInteger(c *expr.CallSite, v int64) (int64, error) {
	return checkedInteger(c, max(v, -v), v != math.MinInt64)
}

func signedGCD(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func lcmInteger(c *expr.CallSite, a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	product, lost := multiplyWide(a/signedGCD(a, b), b)
	if lost != 0 {
		return 0, integerOutOfRange(c.Expr.Type)
	}
	return absInteger(c, product)
}

// defineSeries registers generate_series, and range, which leaves out the stop value.
func defineSeries(t string, g expr.Generator) {
	for _, name := range []string{"generate_series", "range"} {
		expr.DefineSet(name+"("+t+", "+t+") "+t, g)
		expr.DefineSet(name+"("+t+", "+t+", "+t+") "+t, g)
	}
}

func integerSeries(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
	next := args[0].Int
	last := args[1].Int
	step := int64(1)
	if len(args) > 2 {
		step = args[2].Int
	}
	if step == 0 {
		return nil, errZeroStep
	}
	wrapped := false
	excludesStop := c.Expr.Name == "range"
	return func(out []*types.Vector) bool {
		if wrapped || step > 0 && next > last || step < 0 && next < last || excludesStop && next == last {
			return false
		}
		out[0].Ints = append(out[0].Ints, next)
		wrapped = (next+step > next) != (step > 0)
		next += step
		return true
	}, nil
}

// singleRow is the value of a scalar subquery, given how many rows it had.
func singleRow(_ *expr.CallSite, count, value types.Datum) (types.Datum, error) {
	if !count.Null && count.Int > 1 {
		return types.Null, sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
	}
	return value, nil
}

// checkedRowCount is a LIMIT or OFFSET that is known only when the query runs.
func checkedRowCount(_ *expr.CallSite, count int64, clause string) (int64, error) {
	switch {
	case count >= 0:
		return count, nil
	case clause == "LIMIT":
		return 0, sqlerr.New(sqlerr.InvalidRowCountInLimit, "LIMIT must not be negative")
	}
	return 0, sqlerr.New(sqlerr.InvalidRowCountInOffset, "OFFSET must not be negative")
}
