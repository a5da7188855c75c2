package builtin

// The arithmetic operators. For speed, the loops over integers and floats compute every row, NULL or
// not, and only note whether any overflowed. A second pass then finds the rows that did.

import (
	"math"
	"math/bits"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var (
	errDivisionByZero = sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	errFloatOverflow  = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
	errFloatUnderflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
)

func defineArithmetic() {
	defineFor(integerNames, "+(T, T) T", addIntegers)
	defineFor(integerNames, "-(T, T) T", subtractIntegers)
	defineFor(integerNames, "*(T, T) T", multiplyIntegers)
	defineFor(integerNames, "/(T, T) T", divideIntegers)
	defineFor(integerNames, "%(T, T) T", integerRemainders)
	defineFor(integerNames, "-(T) T", expr.Lift1(negateInteger))
	defineFor(integerNames, "&(T, T) T", expr.Pure2(func(a, b int64) int64 { return a & b }), expr.NeverFails)
	defineFor(integerNames, "|(T, T) T", expr.Pure2(func(a, b int64) int64 { return a | b }), expr.NeverFails)
	defineFor(integerNames, "#(T, T) T", expr.Pure2(func(a, b int64) int64 { return a ^ b }), expr.NeverFails)
	defineFor(integerNames, "~(T) T", expr.Pure1(func(a int64) int64 { return ^a }), expr.NeverFails)
	defineFor(integerNames, "<<(T, int4) T", expr.Lift2(shiftLeft), expr.NeverFails)
	defineFor(integerNames, ">>(T, int4) T", expr.Lift2(shiftRight), expr.NeverFails)

	for _, operands := range []string{
		"(float4, float4) float4", "(float8, float8) float8", "(float4, float8) float8", "(float8, float4) float8",
	} {
		for _, operator := range "+-*/" {
			expr.Define(string(operator)+operands, floatOperator(operator))
		}
	}
	defineFor(floatNames, "-(T) T", expr.Pure1(func(f float64) float64 { return -f }), expr.NeverFails)

	expr.Define("+(numeric, numeric) numeric", decimalOperator(types.Decimal.Add))
	expr.Define("-(numeric, numeric) numeric", decimalOperator(types.Decimal.Sub))
	expr.Define("*(numeric, numeric) numeric", decimalOperator(types.Decimal.Mul))
	expr.Define("/(numeric, numeric) numeric", decimalOperator(types.Decimal.Div))
	expr.Define("%(numeric, numeric) numeric", decimalOperator(types.Decimal.Mod))
	expr.Define("-(numeric) numeric", expr.Pure1(types.Decimal.Neg), expr.NeverFails)

	defineFor(slices.Concat(integerNames, floatNames, []string{"numeric"}), "+(T) T", expr.Identity, expr.NeverFails)
	expr.DefineSafeWhen("/", dividesSafely)
	expr.DefineSafeWhen("%", dividesSafely)
}

// dividesSafely reports whether e divides an integer by a constant other than 0 and -1.
func dividesSafely(e *expr.Expr) bool {
	divisor := e.Args[1]
	return e.Type.IsInteger() && divisor.Op == expr.OpConst && divisor.Value.Int != 0 && divisor.Value.Int != -1
}

// wrapInteger returns the low bits of v as a signed number.
func wrapInteger(v int64, width uint) int64 {
	spare := (64 - width) & 63
	return v << spare >> spare
}

func integerOutOfRange(t types.Type) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", t)
}

// checkedInteger returns v, or the error "out of range" if it has already overflowed (exact is false) or does
// not fit the result type.
func checkedInteger(c *expr.CallSite, v int64, exact bool) (int64, error) {
	if !exact || wrapInteger(v, c.Expr.Type.IntBits()) != v {
		return 0, integerOutOfRange(c.Expr.Type)
	}
	return v, nil
}

// checkWidth fails the rows whose results do not fit the type of the call.
func checkWidth(c *expr.CallSite) {
	width := c.Expr.Type.IntBits()
	lost := int64(0)
	if width == 64 {
		return
	}
	out := c.Out.Ints
	for _, v := range out {
		lost |= wrapInteger(v, width) ^ v
	}
	if lost != 0 {
		failOutOfRange(c, func(i int) bool { return wrapInteger(out[i], width) != out[i] })
	}
}

func failOutOfRange(c *expr.CallSite, overflowed func(row int) bool) {
	err := integerOutOfRange(c.Expr.Type)
	for row := range c.Rows {
		if overflowed(row) {
			c.Out.Ints[row] = 0
			c.Fail(row, err)
		}
	}
}

func addIntegers(c *expr.CallSite) {
	a, b := c.Args[0].IntView(), c.Args[1].IntView()
	out := c.Ints()
	signs := int64(0)
	for i := range out {
		x, y := a.At(i), b.At(i)
		out[i] = x + y
		signs |= (x ^ (x + y)) & (y ^ (x + y)) // negative if the sum's sign differs from both operands'
	}
	if signs < 0 {
		failOutOfRange(c, func(i int) bool { return (a.At(i)^out[i])&(b.At(i)^out[i]) < 0 })
	}
	checkWidth(c)
}

func subtractIntegers(c *expr.CallSite) {
	a, b := c.Args[0].IntView(), c.Args[1].IntView()
	out := c.Ints()
	signs := int64(0)
	for i := range out {
		x, y := a.At(i), b.At(i)
		out[i] = x - y
		signs |= (x ^ y) & (x ^ (x - y)) // negative if both y and the difference differ from x in sign
	}
	if signs < 0 {
		failOutOfRange(c, func(i int) bool { return (a.At(i)^b.At(i))&(a.At(i)^out[i]) < 0 })
	}
	checkWidth(c)
}

// multiplyWide returns the low 64 bits of a product. lost is 0 if they are the whole product.
func multiplyWide(x, y int64) (product, lost int64) {
	high, low := bits.Mul64(uint64(x), uint64(y))
	signedHigh := int64(high) - x>>63&y - y>>63&x
	return int64(low), signedHigh ^ int64(low)>>63
}

func multiplyIntegers(c *expr.CallSite) {
	a, b := c.Args[0].IntView(), c.Args[1].IntView()
	out := c.Ints()
	anyLost := int64(0)
	for i := range out {
		product, lost := multiplyWide(a.At(i), b.At(i))
		out[i] = product
		anyLost |= lost
	}
	if anyLost != 0 {
		failOutOfRange(c, func(i int) bool {
			_, lost := multiplyWide(a.At(i), b.At(i))
			return lost != 0
		})
	}
	checkWidth(c)
}

func divideIntegers(c *expr.CallSite) {
	a, b := c.Args[0].IntView(), c.Args[1].IntView()
	out := c.Ints()
	least := int64(-1) << (c.Expr.Type.IntBits() - 1)
	for i := range out {
		switch x, y := a.At(i), b.At(i); {
		case y == 0:
			c.Fail(i, errDivisionByZero)
		case y == -1 && x == least:
			c.Fail(i, integerOutOfRange(c.Expr.Type))
		case uint64(x|y)>>32 == 0: // many processors divide 32 bits several times faster
			out[i] = int64(uint32(x) / uint32(y))
		default:
			out[i] = x / y
		}
	}
}

func integerRemainders(c *expr.CallSite) {
	a, b := c.Args[0].IntView(), c.Args[1].IntView()
	out := c.Ints()
	for i := range out {
		switch x, y := a.At(i), b.At(i); {
		case y == 0:
			c.Fail(i, errDivisionByZero)
		case uint64(x|y)>>32 == 0:
			out[i] = int64(uint32(x) % uint32(y))
		default:
			out[i] = x % y
		}
	}
}

func negateInteger(c *expr.CallSite, v int64) (int64, error) {
	return checkedInteger(c, -v, v != math.MinInt64)
}

// shiftCount reduces a count modulo the width, as the processor's shifts do. PostgreSQL does not guard against
// that.
func shiftCount(c *expr.CallSite, count int64) uint {
	return uint(count) & (max(c.Expr.Type.IntBits(), 32) - 1)
}

func shiftLeft(c *expr.CallSite, v, count int64) (int64, error) {
	return wrapInteger(v<<shiftCount(c, count), c.Expr.Type.IntBits()), nil
}

func shiftRight(c *expr.CallSite, v, count int64) (int64, error) {
	return v >> shiftCount(c, count), nil
}

func floatOperator(operator rune) expr.Kernel {
	return func(c *expr.CallSite) {
		a, b := c.Args[0].FloatView(), c.Args[1].FloatView()
		out := c.Floats()
		applyFloats(operator, out, a, b)
		if c.Expr.Type.Kind == types.KindFloat32 {
			for i, f := range out {
				out[i] = float64(float32(f))
			}
		}
		for i, f := range out {
			if f == 0 || !isFinite(f) {
				if err := checkFloatOperator(operator, f, a.At(i), b.At(i)); err != nil {
					c.Fail(i, err)
				}
			}
		}
	}
}

func applyFloats(operator rune, out []float64, a, b expr.View[float64]) {
	switch operator {
	case '+':
		for i := range out {
			out[i] = a.At(i) + b.At(i)
		}
	case '-':
		for i := range out {
			out[i] = a.At(i) - b.At(i)
		}
	case '*':
		for i := range out {
			out[i] = a.At(i) * b.At(i)
		}
	default:
		for i := range out {
			out[i] = a.At(i) / b.At(i)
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

// checkFloat refuses a result that overflowed to infinity or underflowed to zero. The flags say whether the
// arguments can rightly give such a result.
func checkFloat(result float64, mayBeInfinite, mayBeZero bool) error {
	switch {
	case math.IsInf(result, 0) && !mayBeInfinite:
		return errFloatOverflow
	case result == 0 && !mayBeZero:
		return errFloatUnderflow
	}
	return nil
}

func decimalOperator(f func(a, b types.Decimal) (types.Decimal, error)) expr.Kernel {
	return func(c *expr.CallSite) {
		a := expr.ViewOf[types.Decimal](c.Args[0])
		b := expr.ViewOf[types.Decimal](c.Args[1])
		c.Out.Decimals = c.Out.Decimals[:c.Rows]
		for i := range c.Out.Decimals {
			if result, err := f(a.At(i), b.At(i)); err != nil {
				c.Fail(i, err)
			} else {
				c.Out.Decimals[i] = result
			}
		}
	}
}
