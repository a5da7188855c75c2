package expr

// The arithmetic operators. The loops over integers and floats compute every slot, NULL or not,
// and look for the rows at fault only once they know that there is one.

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var (
	errDivisionByZero = sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	errFloatOverflow  = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
	errFloatUnderflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
)

// defineFor registers a signature once for each type name, which replaces every T in it.
func defineFor(names []string, text string, k kernel, t ...traits) {
	for _, name := range names {
		define(strings.ReplaceAll(text, "T", name), k, t...)
	}
}

func init() {
	defineFor(integerNames, "+(T, T) T", addIntegers)
	defineFor(integerNames, "-(T, T) T", subtractIntegers)
	defineFor(integerNames, "*(T, T) T", multiplyIntegers)
	defineFor(integerNames, "/(T, T) T", divideIntegers)
	defineFor(integerNames, "%(T, T) T", integerRemainders)
	defineFor(integerNames, "-(T) T", fn1(negateInteger))
	defineFor(integerNames, "&(T, T) T", pure2(func(a, b int64) int64 { return a & b }), total)
	defineFor(integerNames, "|(T, T) T", pure2(func(a, b int64) int64 { return a | b }), total)
	defineFor(integerNames, "#(T, T) T", pure2(func(a, b int64) int64 { return a ^ b }), total)
	defineFor(integerNames, "~(T) T", pure1(func(a int64) int64 { return ^a }), total)
	defineFor(integerNames, "<<(T, int4) T", fn2(shiftLeft), total)
	defineFor(integerNames, ">>(T, int4) T", fn2(shiftRight), total)

	for _, operands := range []string{"(float4, float4) float4", "(float8, float8) float8", "(float4, float8) float8", "(float8, float4) float8"} {
		for _, operator := range "+-*/" {
			define(string(operator)+operands, floatOperator(operator))
		}
	}
	defineFor(floatNames, "-(T) T", pure1(func(f float64) float64 { return -f }), total)

	define("+(numeric, numeric) numeric", decimalOperator(types.Decimal.Add))
	define("-(numeric, numeric) numeric", decimalOperator(types.Decimal.Sub))
	define("*(numeric, numeric) numeric", decimalOperator(types.Decimal.Mul))
	define("/(numeric, numeric) numeric", decimalOperator(types.Decimal.Div))
	define("%(numeric, numeric) numeric", decimalOperator(types.Decimal.Mod))
	define("-(numeric) numeric", pure1(types.Decimal.Neg), total)

	defineFor(slices.Concat(integerNames, floatNames, []string{"numeric"}), "+(T) T", identity, total)
	defineSafeWhen("/", dividesSafely)
	defineSafeWhen("%", dividesSafely)
}

// identity is the kernel of a strict function that returns its argument.
func identity(c *call) { c.out = relabel(c.args[0].Vector, c.expr.Type) }

// dividesSafely reports whether e divides an integer by a constant other than 0 and -1.
func dividesSafely(e *Expr) bool {
	divisor := e.Args[1]
	return isInteger(e.Type) && divisor.Op == OpConst && divisor.Value.Int != 0 && divisor.Value.Int != -1
}

// widthOf returns the number of bits of an integer type.
func widthOf(t types.Type) uint {
	switch t.Kind {
	case types.KindInt16:
		return 16
	case types.KindInt32:
		return 32
	default:
		return 64
	}
}

// wrapInteger returns the low bits of v as a signed number.
func wrapInteger(v int64, width uint) int64 {
	spare := (64 - width) & 63
	return v << spare >> spare
}

func integerOutOfRange(t types.Type) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", t)
}

// checkedInteger returns v if it is exact and fits the type of the call.
func checkedInteger(c *call, v int64, exact bool) (int64, error) {
	if !exact || wrapInteger(v, widthOf(c.expr.Type)) != v {
		return 0, integerOutOfRange(c.expr.Type)
	}
	return v, nil
}

// checkWidth fails the rows whose results do not fit the type of the call.
func checkWidth(c *call) {
	width, lost := widthOf(c.expr.Type), int64(0)
	if width == 64 {
		return
	}
	out := c.out.Ints
	for _, v := range out {
		lost |= wrapInteger(v, width) ^ v
	}
	if lost != 0 {
		failOutOfRange(c, func(i int) bool { return wrapInteger(out[i], width) != out[i] })
	}
}

func failOutOfRange(c *call, overflowed func(row int) bool) {
	err := integerOutOfRange(c.expr.Type)
	for row := range c.rows {
		if overflowed(row) {
			c.out.Ints[row] = 0
			c.fail(row, err)
		}
	}
}

func (c *call) integerOperands() (a, b view[int64]) {
	return view[int64]{c.args[0].Ints, c.args[0].mask}, view[int64]{c.args[1].Ints, c.args[1].mask}
}

func (c *call) floatOperands() (a, b view[float64]) {
	return view[float64]{c.args[0].Floats, c.args[0].mask}, view[float64]{c.args[1].Floats, c.args[1].mask}
}

func addIntegers(c *call) {
	a, b := c.integerOperands()
	out, signs := c.ints(), int64(0)
	for i := range out {
		x, y := a.at(i), b.at(i)
		out[i] = x + y
		signs |= (x ^ (x + y)) & (y ^ (x + y))
	}
	if signs < 0 {
		failOutOfRange(c, func(i int) bool { return (a.at(i)^out[i])&(b.at(i)^out[i]) < 0 })
	}
	checkWidth(c)
}

func subtractIntegers(c *call) {
	a, b := c.integerOperands()
	out, signs := c.ints(), int64(0)
	for i := range out {
		x, y := a.at(i), b.at(i)
		out[i] = x - y
		signs |= (x ^ y) & (x ^ (x - y))
	}
	if signs < 0 {
		failOutOfRange(c, func(i int) bool { return (a.at(i)^b.at(i))&(a.at(i)^out[i]) < 0 })
	}
	checkWidth(c)
}

// multiplyWide returns a product and what was lost of it, which is 0 if it is exact.
func multiplyWide(x, y int64) (product, lost int64) {
	high, low := bits.Mul64(uint64(x), uint64(y))
	signedHigh := int64(high) - x>>63&y - y>>63&x
	return int64(low), signedHigh ^ int64(low)>>63
}

func multiplyIntegers(c *call) {
	a, b := c.integerOperands()
	out, anyLost := c.ints(), int64(0)
	for i := range out {
		product, lost := multiplyWide(a.at(i), b.at(i))
		out[i] = product
		anyLost |= lost
	}
	if anyLost != 0 {
		failOutOfRange(c, func(i int) bool {
			_, lost := multiplyWide(a.at(i), b.at(i))
			return lost != 0
		})
	}
	checkWidth(c)
}

func divideIntegers(c *call) {
	a, b := c.integerOperands()
	out, least := c.ints(), int64(-1)<<(widthOf(c.expr.Type)-1)
	for i := range out {
		switch x, y := a.at(i), b.at(i); {
		case y == 0:
			c.fail(i, errDivisionByZero)
		case y == -1 && x == least:
			c.fail(i, integerOutOfRange(c.expr.Type))
		case uint64(x|y)>>32 == 0: // many processors divide 32 bits several times faster
			out[i] = int64(uint32(x) / uint32(y))
		default:
			out[i] = x / y
		}
	}
}

func integerRemainders(c *call) {
	a, b := c.integerOperands()
	out := c.ints()
	for i := range out {
		switch x, y := a.at(i), b.at(i); {
		case y == 0:
			c.fail(i, errDivisionByZero)
		case uint64(x|y)>>32 == 0:
			out[i] = int64(uint32(x) % uint32(y))
		default:
			out[i] = x % y
		}
	}
}

func negateInteger(c *call, v int64) (int64, error) { return checkedInteger(c, -v, v != math.MinInt64) }

// shiftCount wraps as the processor's shifts do, which PostgreSQL leaves as they are.
func shiftCount(c *call, count int64) uint { return uint(count) & (max(widthOf(c.expr.Type), 32) - 1) }

func shiftLeft(c *call, v, count int64) (int64, error) {
	return wrapInteger(v<<shiftCount(c, count), widthOf(c.expr.Type)), nil
}

func shiftRight(c *call, v, count int64) (int64, error) { return v >> shiftCount(c, count), nil }

func floatOperator(operator rune) kernel {
	return func(c *call) {
		a, b := c.floatOperands()
		out := c.floats()
		applyFloats(operator, out, a, b)
		if c.expr.Type.Kind == types.KindFloat32 {
			for i, f := range out {
				out[i] = float64(float32(f))
			}
		}
		for i, f := range out {
			if f == 0 || f-f != 0 {
				if err := checkFloatOperator(operator, f, a.at(i), b.at(i)); err != nil {
					c.fail(i, err)
				}
			}
		}
	}
}

func applyFloats(operator rune, out []float64, a, b view[float64]) {
	switch operator {
	case '+':
		for i := range out {
			out[i] = a.at(i) + b.at(i)
		}
	case '-':
		for i := range out {
			out[i] = a.at(i) - b.at(i)
		}
	case '*':
		for i := range out {
			out[i] = a.at(i) * b.at(i)
		}
	default:
		for i := range out {
			out[i] = a.at(i) / b.at(i)
		}
	}
}

func checkFloatOperator(operator rune, result, x, y float64) error {
	infinite := math.IsInf(x, 0) || math.IsInf(y, 0)
	switch {
	case operator == '/' && y == 0 && !math.IsNaN(x):
		return errDivisionByZero
	case operator == '/' || operator == '*':
		return checkFloat(result, infinite, x == 0 || y == 0 || infinite)
	default:
		return checkFloat(result, infinite, true)
	}
}

// checkFloat refuses a result that is infinite or zero only because it is out of range.
func checkFloat(result float64, mayBeInfinite, mayBeZero bool) error {
	switch {
	case math.IsInf(result, 0) && !mayBeInfinite:
		return errFloatOverflow
	case result == 0 && !mayBeZero:
		return errFloatUnderflow
	}
	return nil
}

func decimalOperator(f func(a, b types.Decimal) (types.Decimal, error)) kernel {
	return func(c *call) {
		a, b := viewOf[types.Decimal](c.args[0]), viewOf[types.Decimal](c.args[1])
		c.out.Decimals = c.out.Decimals[:c.rows]
		for i := range c.out.Decimals {
			if result, err := f(a.at(i), b.at(i)); err != nil {
				c.fail(i, err)
			} else {
				c.out.Decimals[i] = result
			}
		}
	}
}
