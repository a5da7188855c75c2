package builtin

import (
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/decimal"
)

// maxFactorial is the largest number whose factorial is a numeric.
const maxFactorial = 32177

var (
	decimalOne         = decimal.FromInt(1)
	errNumericOverflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
)

func defineDecimalMath() {
	const unary, twoArguments = "(numeric) numeric", "(numeric, numeric) numeric"
	defineNames([]string{"abs", "@"}, unary, expr.Pure1(types.Decimal.Abs), expr.NeverFails)
	defineNames([]string{"ceil", "ceiling"}, unary, decimalFunction(types.Decimal.Ceil))
	expr.Define("floor"+unary, decimalFunction(types.Decimal.Floor))
	defineRounding("round", types.Decimal.Round)
	defineRounding("trunc", types.Decimal.Trunc)
	expr.Define("sign"+unary, expr.Pure1(signOfDecimal), expr.NeverFails)
	expr.Define("mod"+twoArguments, decimalOperator(types.Decimal.Mod))
	expr.Define("div"+twoArguments, decimalOperator(types.Decimal.DivTrunc))
	expr.Define("gcd"+twoArguments, decimalOperator(gcdDecimal))
	expr.Define("lcm"+twoArguments, decimalOperator(lcmDecimal))
	expr.Define("factorial(int8) numeric", expr.Lift1(factorial))
	expr.Define("trim_scale"+unary, expr.Pure1(types.Decimal.Trim), expr.NeverFails)
	expr.Define("scale(numeric) int4", expr.Lift1(scaleOfDecimal), expr.NeverFails)
	expr.Define("min_scale(numeric) int4", expr.Lift1(func(c *expr.CallSite, d types.Decimal) (int64, error) {
		return scaleOfDecimal(c, d.Trim())
	}), expr.NeverFails)
	expr.Define("width_bucket(numeric, numeric, numeric, int4) int4", expr.Lift4(decimalBucket))
	defineSeries("numeric", decimalSeries)

	defineNames([]string{"sqrt", "|/"}, unary, decimalFunction(sqrtDecimal))
	expr.Define("exp"+unary, decimalFunction(expDecimal))
	expr.Define("ln"+unary, decimalFunction(lnDecimal))
	expr.Define("log"+twoArguments, expr.Lift2(func(c *expr.CallSite, base, d types.Decimal) (types.Decimal, error) {
		countDigits(c, base, d)
		return logDecimal(base, d)
	}))
	defineNames([]string{"log", "log10"}, unary, decimalFunction(func(d types.Decimal) (types.Decimal, error) {
		return logDecimal(decimal.FromInt(10), d)
	}))
	defineNames([]string{"power", "pow", "^"}, twoArguments, expr.Lift2(powerDecimal))
	for _, name := range []string{"power", "pow", "^"} { // an integer power had 16 decimal places, whatever its size
		expr.DefineRevision(name, func(call *expr.Expr) bool { return call.Type.Kind == types.KindNumeric })
	}
}

func decimalFunction(f func(types.Decimal) (types.Decimal, error)) expr.Kernel {
	return expr.Lift1(func(c *expr.CallSite, d types.Decimal) (types.Decimal, error) {
		result, err := f(d)
		countDigits(c, d, result)
		return result, err
	})
}

// countDigits reports the work of a function whose time grows with the square of its numbers' lengths.
func countDigits(c *expr.CallSite, numbers ...types.Decimal) {
	for _, d := range numbers {
		length := min(max(d.Digits(), 0)+d.Scale(), 1<<15)
		c.Work(length * length)
	}
}

func defineRounding(name string, round func(d types.Decimal, scale int) (types.Decimal, error)) {
	expr.Define(name+"(numeric) numeric", expr.Lift1(func(_ *expr.CallSite, d types.Decimal) (types.Decimal, error) {
		return round(d, 0)
	}))
	expr.Define(name+"(numeric, int4) numeric", expr.Lift2(func(_ *expr.CallSite, d types.Decimal, scale int64) (types.Decimal, error) {
		return round(d, int(scale))
	}))
}

func signOfDecimal(d types.Decimal) types.Decimal {
	if d.IsNaN() {
		return d
	}
	return decimal.FromInt(int64(d.Sign()))
}

func scaleOfDecimal(_ *expr.CallSite, d types.Decimal) (int64, error) {
	if !d.IsFinite() {
		return 0, expr.ErrNull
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
		return decimal.NaN, nil
	}
	scale := max(a.Scale(), b.Scale())
	gcd := new(apd.BigInt).GCD(nil, nil, coefficientAt(a.Abs(), scale), coefficientAt(b.Abs(), scale))
	return decimal.FromBig(gcd, scale)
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

func factorial(c *expr.CallSite, n int64) (types.Decimal, error) {
	switch {
	case n < 0:
		return types.Decimal{}, sqlerr.New(sqlerr.NumericValueOutOfRange, "factorial of a negative number is undefined")
	case n > maxFactorial:
		return types.Decimal{}, errNumericOverflow
	}
	c.Work(int(n * n / 16))
	return decimal.FromBig(new(apd.BigInt).SetMathBigInt(new(big.Int).MulRange(1, n)), 0)
}

func decimalBucket(c *expr.CallSite, d, from, to types.Decimal, count int64) (int64, error) {
	anyNaN := d.IsNaN() || from.IsNaN() || to.IsNaN()
	if err := checkBuckets(count, anyNaN, from.IsFinite() && to.IsFinite(), from.Cmp(to) == 0); err != nil {
		return 0, err
	}
	if from.Cmp(to) > 0 {
		d = d.Neg()
		from = from.Neg()
		to = to.Neg()
	}
	switch {
	case d.Cmp(from) < 0:
		return 0, nil
	case d.Cmp(to) >= 0:
		return checkedInteger(c, count+1, true)
	}
	scale := max(d.Scale(), from.Scale(), to.Scale())
	offset := coefficientAt(d, scale)
	start := coefficientAt(from, scale)
	width := coefficientAt(to, scale)
	offset.Mul(offset.Sub(offset, start), apd.NewBigInt(count))
	return offset.Quo(offset, width.Sub(width, start)).Int64() + 1, nil
}

func decimalSeries(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
	next := args[0].Decimal
	last := args[1].Decimal
	step := decimalOne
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
	excludesStop := c.Expr.Name == "range"
	return func(out []*types.Vector) bool {
		if order := next.Cmp(last); overflow != nil || order == step.Sign() || excludesStop && order == 0 {
			return false
		}
		out[0].Decimals = append(out[0].Decimals, next)
		next, overflow = next.Add(step)
		return true
	}, nil
}
