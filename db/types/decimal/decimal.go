// Package decimal holds the values of the type numeric, and their arithmetic by PostgreSQL's rules.
package decimal

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/cockroachdb/apd/v3"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// Decimal is a numeric value with its scale, the number of digits shown after the point. The scale is never
// negative, and the zero value is 0.
//
// A value is small if its digits fit an int64, and is then coefficient × 10^-scale: 2.50 is 250 with scale 2.
// Any other value, NaN and the infinities included, is held in big, whose exponent is -scale and which is
// never changed. So each value and scale has exactly one form.
type Decimal struct {
	coefficient int64
	scale       int32
	big         *apd.Decimal
}

// PostgreSQL's limits on the digits before and after the point.
const (
	MaxDigits = 131072
	MaxScale  = 16383
)

// The values that are not finite.
var (
	NaN              = Decimal{big: &apd.Decimal{Form: apd.NaN}}
	Infinity         = Decimal{big: &apd.Decimal{Form: apd.Infinite}}
	NegativeInfinity = Decimal{big: &apd.Decimal{Form: apd.Infinite, Negative: true}}
)

var (
	ErrOverflow       = sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
	errDivisionByZero = sqlerr.New(sqlerr.DivisionByZero, "division by zero")
)

var powersOfTen = func() (p [20]uint64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = 10 * p[i-1]
	}
	return p
}()

// FromInt returns v with scale 0.
func FromInt(v int64) Decimal { return New(v, 0) }

// New returns coefficient × 10^-scale, for a scale from 0 to MaxScale.
func New(coefficient int64, scale int) Decimal {
	if coefficient == math.MinInt64 {
		return packDecimal(apd.NewBigInt(coefficient), scale)
	}
	return Decimal{coefficient: coefficient, scale: int32(scale)}
}

// FromInts sets each of values, which are zero, to New of its coefficient. It is much faster than a loop over New,
// whose stores the garbage collector must watch.
func FromInts(values []Decimal, coefficients []int64, scale int) {
	values = values[:len(coefficients)]
	for i, coefficient := range coefficients {
		values[i].coefficient, values[i].scale = coefficient, int32(scale)
		if coefficient == math.MinInt64 {
			values[i] = New(coefficient, scale)
		}
	}
}

// FromBig returns coefficient × 10^-scale. A negative scale becomes 0, and too large a one is rounded.
func FromBig(coefficient *apd.BigInt, scale int) (Decimal, error) {
	switch {
	case scale < 0 && coefficient.Sign() == 0:
		return Decimal{}, nil
	case scale < -MaxDigits:
		return Decimal{}, ErrOverflow
	case scale < 0:
		coefficient = shiftLeft(coefficient, -scale)
		scale = 0
	case scale > MaxScale:
		coefficient = shiftRight(coefficient, scale-MaxScale, roundHalfAway)
		scale = MaxScale
	}
	if limit := MaxDigits + scale; coefficient.BitLen() > 3*limit && coefficient.CmpAbs(bigPowerOfTen(limit)) >= 0 {
		return Decimal{}, ErrOverflow
	}
	return packDecimal(coefficient, scale), nil
}

// FromApd converts a, whose exponent gives the scale.
func FromApd(a *apd.Decimal) (Decimal, error) {
	switch a.Form {
	case apd.Finite:
		return FromBig(Decimal{big: a}.Coefficient(), -int(a.Exponent))
	case apd.Infinite:
		return SignedInfinity(a.Negative), nil
	}
	return NaN, nil
}

// SignedInfinity returns one of the infinities.
func SignedInfinity(negative bool) Decimal {
	if negative {
		return NegativeInfinity
	}
	return Infinity
}

func packDecimal(coefficient *apd.BigInt, scale int) Decimal {
	if coefficient.IsInt64() && coefficient.Int64() != math.MinInt64 {
		return Decimal{coefficient: coefficient.Int64(), scale: int32(scale)}
	}
	big := &apd.Decimal{Negative: coefficient.Sign() < 0, Exponent: int32(-scale)}
	big.Coeff.Abs(coefficient)
	return Decimal{scale: int32(scale), big: big}
}

// Small returns the coefficient and scale of a finite value whose coefficient fits an int64.
func (d Decimal) Small() (coefficient int64, scale int, ok bool) {
	return d.coefficient, int(d.scale), d.big == nil
}

// Coefficient returns a finite d × 10^Scale. The caller may change the result.
func (d Decimal) Coefficient() *apd.BigInt {
	c := new(apd.BigInt)
	switch {
	case d.big == nil:
		return c.SetInt64(d.coefficient)
	case d.big.Negative:
		return c.Neg(&d.big.Coeff)
	}
	return c.Set(&d.big.Coeff)
}

// Apd returns a copy of the value, which the caller may change.
func (d Decimal) Apd() *apd.Decimal {
	if d.big == nil {
		return apd.New(d.coefficient, -d.scale)
	}
	return new(apd.Decimal).Set(d.big)
}

// Scale returns the number of digits shown after the point.
func (d Decimal) Scale() int { return int(d.scale) }

// IsFinite reports whether d is neither NaN nor an infinity.
func (d Decimal) IsFinite() bool { return d.big == nil || d.big.Form == apd.Finite }

// IsNaN reports whether d is NaN.
func (d Decimal) IsNaN() bool { return d.big != nil && d.big.Form == apd.NaN }

// IsInf reports whether d is an infinity.
func (d Decimal) IsInf() bool { return d.big != nil && d.big.Form == apd.Infinite }

// Sign returns -1, 0 or 1. NaN, which sorts last, gives 1.
func (d Decimal) Sign() int {
	switch {
	case d.big == nil:
		return cmp.Compare(d.coefficient, 0)
	case d.big.Negative:
		return -1
	}
	return 1
}

// Class ranks the sorts of value: -2 for -Infinity, -1 for negative, 0, 1 for positive, 2 for Infinity and 3
// for NaN.
func (d Decimal) Class() int {
	switch {
	case d.IsNaN():
		return 3
	case d.IsInf():
		return 2 * d.Sign()
	}
	return d.Sign()
}

// Cmp compares by value, with NaN greatest.
func (d Decimal) Cmp(e Decimal) int {
	if a, b, _, ok := alignSmall(d, e); ok {
		return cmp.Compare(a, b)
	}
	if c := cmp.Compare(d.Class(), e.Class()); c != 0 || !d.IsFinite() {
		return c
	}
	a, b, _ := alignBig(d, e)
	return a.Cmp(b)
}

// Digits returns the position of a finite value's first digit: 10^(n-1) <= |d| < 10^n. Zero gives 0.
func (d Decimal) Digits() int {
	switch {
	case d.big != nil:
		return int(d.big.NumDigits()) - d.Scale()
	case d.coefficient == 0:
		return 0
	}
	return countDigits(magnitude(d.coefficient)) - d.Scale()
}

// HeapBytes returns the memory that a long number takes outside the Decimal itself.
func (d Decimal) HeapBytes() int {
	if d.big == nil {
		return 0
	}
	return int(d.big.Size())
}

func countDigits(u uint64) int {
	n := bits.Len64(u) * 1233 >> 12 // 1233/4096 is just below log10(2)
	if u >= powersOfTen[n] {
		n++
	}
	return n
}

func magnitude(v int64) uint64 {
	if v < 0 {
		return -uint64(v)
	}
	return uint64(v)
}

// signed gives a magnitude its sign, and reports whether the result fits a small Decimal.
func signed(u uint64, negative bool) (int64, bool) {
	if negative {
		return -int64(u), u <= math.MaxInt64
	}
	return int64(u), u <= math.MaxInt64
}

// shiftSmall returns v × 10^digits, and reports whether that fits a small Decimal.
func shiftSmall(v int64, digits int) (int64, bool) {
	if digits >= len(powersOfTen) {
		return 0, v == 0
	}
	high, low := bits.Mul64(magnitude(v), powersOfTen[digits])
	v, ok := signed(low, v < 0)
	return v, ok && high == 0
}

// alignSmall returns both coefficients at the larger scale, and reports whether they fit small Decimals there.
func alignSmall(d, e Decimal) (a, b int64, scale int32, ok bool) {
	switch {
	case d.big != nil || e.big != nil:
		return 0, 0, 0, false
	case d.scale == e.scale:
		return d.coefficient, e.coefficient, d.scale, true
	case d.scale < e.scale:
		a, ok = shiftSmall(d.coefficient, int(e.scale-d.scale))
		return a, e.coefficient, e.scale, ok
	}
	b, ok = shiftSmall(e.coefficient, int(d.scale-e.scale))
	return d.coefficient, b, d.scale, ok
}

func alignBig(d, e Decimal) (a, b *apd.BigInt, scale int) {
	scale = max(d.Scale(), e.Scale())
	return shiftLeft(d.Coefficient(), scale-d.Scale()), shiftLeft(e.Coefficient(), scale-e.Scale()), scale
}

func bigPowerOfTen(n int) *apd.BigInt {
	if n < len(powersOfTen) {
		return new(apd.BigInt).SetUint64(powersOfTen[n])
	}
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
}

func shiftLeft(c *apd.BigInt, digits int) *apd.BigInt {
	if digits == 0 {
		return c
	}
	return new(apd.BigInt).Mul(c, bigPowerOfTen(digits))
}

func shiftRight(c *apd.BigInt, digits int, mode rounding) *apd.BigInt {
	// Any divisor of more than twice the dividend gives the same result, so a huge one need not be computed.
	return divideBig(c, bigPowerOfTen(min(digits, c.BitLen()/3+2)), mode)
}
