package expr

import (
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxFactorial is the largest number whose factorial is a numeric.
const maxFactorial = 32177

var (
	decimalOne         = types.DecimalFromInt(1)
	errNumericOverflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
)

func init() {
	const unary, twoArguments = "(numeric) numeric", "(numeric, numeric) numeric"
	defineNames([]string{"abs", "@"}, unary, pure1(types.Decimal.Abs), total)
	defineNames([]string{"ceil", "ceiling"}, unary, decimalFunction(types.Decimal.Ceil))
	define("floor"+unary, decimalFunction(types.Decimal.Floor))
	defineRounding("round", types.Decimal.Round)
	defineRounding("trunc", types.Decimal.Trunc)
	define("sign"+unary, pure1(signOfDecimal), total)
	define("mod"+twoArguments, decimalOperator(types.Decimal.Mod))
	define("div"+twoArguments, decimalOperator(types.Decimal.DivTrunc))
	define("gcd"+twoArguments, decimalOperator(gcdDecimal))
	define("lcm"+twoArguments, decimalOperator(lcmDecimal))
	define("factorial(int8) numeric", fn1(factorial))
	define("trim_scale"+unary, pure1(types.Decimal.Trim), total)
	define("scale(numeric) int4", fn1(scaleOfDecimal), total)
	define("min_scale(numeric) int4", fn1(func(c *call, d types.Decimal) (int64, error) { return scaleOfDecimal(c, d.Trim()) }), total)
	define("width_bucket(numeric, numeric, numeric, int4) int4", fn4(decimalBucket))
	defineSeries("numeric", decimalSeries)

	defineNames([]string{"sqrt", "|/"}, unary, decimalFunction(sqrtDecimal))
	define("exp"+unary, decimalFunction(expDecimal))
	define("ln"+unary, decimalFunction(lnDecimal))
	define("log"+twoArguments, fn2(func(_ *call, base, d types.Decimal) (types.Decimal, error) { return logDecimal(base, d) }))
	defineNames([]string{"log", "log10"}, unary, decimalFunction(func(d types.Decimal) (types.Decimal, error) {
		return logDecimal(types.DecimalFromInt(10), d)
	}))
	defineNames([]string{"power", "pow", "^"}, twoArguments, fn2(powerDecimal))
}

func decimalFunction(f func(types.Decimal) (types.Decimal, error)) kernel {
	return fn1(func(_ *call, d types.Decimal) (types.Decimal, error) { return f(d) })
}

func defineRounding(name string, round func(d types.Decimal, scale int) (types.Decimal, error)) {
	define(name+"(numeric) numeric", fn1(func(_ *call, d types.Decimal) (types.Decimal, error) { return round(d, 0) }))
	define(name+"(numeric, int4) numeric", fn2(func(_ *call, d types.Decimal, scale int64) (types.Decimal, error) {
		return round(d, int(scale))
	}))
}

func signOfDecimal(d types.Decimal) types.Decimal {
	if d.IsNaN() {
		return d
	}
	return types.DecimalFromInt(int64(d.Sign()))
}

func scaleOfDecimal(_ *call, d types.Decimal) (int64, error) {
	if !d.IsFinite() {
		return 0, errNull
	}
	return int64(d.Scale()), nil
}

// coefficientAt returns a finite d × 10^scale, for a scale no less than its own.
func coefficientAt(d types.Decimal, scale int) *apd.BigInt {
	power := new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(scale-d.Scale())), nil)
	return power.Mul(power, d.Coefficient())
}

func gcdDecimal(a, b types.Decimal) (types.Decimal, error) {
	if !a.IsFinite() || !b.IsFinite() {
		return types.DecimalNaN, nil
	}
	scale := max(a.Scale(), b.Scale())
	return types.DecimalFromBig(new(apd.BigInt).GCD(nil, nil, coefficientAt(a.Abs(), scale), coefficientAt(b.Abs(), scale)), scale)
}

func lcmDecimal(a, b types.Decimal) (types.Decimal, error) {
	gcd, err := gcdDecimal(a, b)
	if err != nil || gcd.IsNaN() || gcd.Sign() == 0 {
		return gcd, err
	}
	result, err := a.DivTrunc(gcd)
	if err == nil {
		result, err = result.Mul(b)
	}
	if err != nil {
		return result, err
	}
	return result.Abs().Round(gcd.Scale())
}

func factorial(_ *call, n int64) (types.Decimal, error) {
	switch {
	case n < 0:
		return types.Decimal{}, sqlerr.New(sqlerr.NumericValueOutOfRange, "factorial of a negative number is undefined")
	case n > maxFactorial:
		return types.Decimal{}, errNumericOverflow
	}
	return types.DecimalFromBig(new(apd.BigInt).SetMathBigInt(new(big.Int).MulRange(1, n)), 0)
}

func decimalBucket(c *call, d, from, to types.Decimal, count int64) (int64, error) {
	if err := checkBuckets(count, d.IsNaN() || from.IsNaN() || to.IsNaN(), from.IsFinite() && to.IsFinite(), from.Cmp(to) == 0); err != nil {
		return 0, err
	}
	if from.Cmp(to) > 0 {
		d, from, to = d.Neg(), from.Neg(), to.Neg()
	}
	switch {
	case d.Cmp(from) < 0:
		return 0, nil
	case d.Cmp(to) >= 0:
		return checkedInteger(c, count+1, true)
	}
	scale := max(d.Scale(), from.Scale(), to.Scale())
	offset, start, width := coefficientAt(d, scale), coefficientAt(from, scale), coefficientAt(to, scale)
	offset.Mul(offset.Sub(offset, start), apd.NewBigInt(count))
	return offset.Quo(offset, width.Sub(width, start)).Int64() + 1, nil
}

func decimalSeries(c *call, args []types.Datum) (cursor, error) {
	next, last, step := args[0].Decimal, args[1].Decimal, decimalOne
	if len(args) > 2 {
		step = args[2].Decimal
	}
	for i, role := range []string{"start value", "stop value", "step size"}[:len(args)] {
		if d := args[i].Decimal; d.IsNaN() {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%s cannot be NaN", role)
		} else if d.IsInf() {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%s cannot be infinity", role)
		}
	}
	if step.Sign() == 0 {
		return nil, errZeroStep
	}
	var overflow error // only a value past the last can overflow
	open := c.expr.Name == "range"
	return func(out []*types.Vector) bool {
		if order := next.Cmp(last); overflow != nil || order == step.Sign() || open && order == 0 {
			return false
		}
		out[0].Decimals = append(out[0].Decimals, next)
		next, overflow = next.Add(step)
		return true
	}, nil
}
