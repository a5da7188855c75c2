package builtin

// Roots, powers and logarithms of numerics. Each estimates the size of its result, and from that
// picks the scale that PostgreSQL would: about 16 significant digits, and no less than its inputs'.

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/decimal"
)

const (
	significantDigits = 16
	maxResultScale    = 1000
	guardDigits       = 12
	// maxExponent bounds the natural logarithm of a result that is not an integer power.
	maxExponent = 6000
)

// resultScale returns the scale for a result of about 10^weight.
func resultScale(weight int, inputs ...types.Decimal) int {
	scale := max(significantDigits-weight, 0)
	for _, d := range inputs {
		scale = max(scale, d.Scale())
	}
	return min(scale, maxResultScale)
}

// approximate runs a computation with enough digits for a result of about 10^weight, and rounds it.
func approximate(weight, scale int, compute func(ed *apd.ErrDecimal, result *apd.Decimal)) (types.Decimal, error) {
	if weight < -scale-guardDigits {
		return decimal.New(0, scale), nil
	}
	ed := apd.MakeErrDecimal(apd.BaseContext.WithPrecision(uint32(max(weight+scale, 0) + guardDigits)))
	var result apd.Decimal
	compute(&ed, &result)
	if ed.Err() != nil || result.Form != apd.Finite {
		return types.Decimal{}, errNumericOverflow
	}
	d, err := decimal.FromApd(&result)
	if err != nil {
		return d, err
	}
	return d.Round(scale)
}

func sqrtDecimal(d types.Decimal) (types.Decimal, error) {
	if d.Sign() < 0 {
		return d, errNegativeRoot
	}
	if !d.IsFinite() {
		return d, nil
	}
	groups, _ := d.LeadingGroup()
	scale := resultScale(2*groups+1, d)
	exact := max(scale, d.Scale()/2) + 1
	square := coefficientAt(d, 2*exact)
	root, err := decimal.FromBig(square.Sqrt(square), exact)
	if err != nil {
		return root, err
	}
	return root.Round(scale)
}

func expDecimal(d types.Decimal) (types.Decimal, error) {
	f := d.Float64()
	switch {
	case d.IsInf() && d.Sign() < 0:
		return types.Decimal{}, nil
	case !d.IsFinite():
		return d, nil
	case f >= maxExponent:
		return d, errNumericOverflow
	}
	weight := int(max(f, -maxExponent) * math.Log10E)
	return approximate(weight, resultScale(weight, d), func(ed *apd.ErrDecimal, result *apd.Decimal) {
		exponential(ed, result, d.Apd())
	})
}

// exponential sums the Taylor series of a small fraction of x, and squares its way back.
// Like naturalLog, it gives NaN beyond the exponents that apd can hold.
func exponential(ed *apd.ErrDecimal, result, x *apd.Decimal) {
	const halvings = 24
	work := apd.MakeErrDecimal(ed.Ctx.WithPrecision(ed.Ctx.Precision + guardDigits))
	var fraction apd.Decimal
	work.Quo(&fraction, x, apd.New(1<<halvings, 0))
	term := apd.New(1, 0)
	result.SetInt64(1)
	matters := func() bool {
		return term.Form == apd.Finite && !term.IsZero() && term.NumDigits()+int64(term.Exponent) > -int64(work.Ctx.Precision)
	}
	for n := int64(1); matters() && work.Err() == nil; n++ {
		work.Quo(term, work.Mul(term, term, &fraction), apd.New(n, 0))
		work.Add(result, result, term)
	}
	for range halvings {
		work.Mul(result, result, result)
	}
	if work.Err() != nil {
		result.Form = apd.NaN
	}
}

// naturalLog refines an estimate by Halley's method, which triples the good digits at each step.
func naturalLog(ed *apd.ErrDecimal, result *apd.Decimal, d types.Decimal) *apd.Decimal {
	if d.Cmp(decimalOne) == 0 {
		return result.SetInt64(0)
	}
	if digits := d.Digits(); digits > decimal.MaxScale { // apd cannot hold every numeric, so take the power of ten out
		mantissa, _ := decimal.FromBig(d.Coefficient(), d.Scale()+digits) // below 1, so it cannot overflow
		tens := naturalLog(ed, new(apd.Decimal), decimal.FromInt(10))
		return ed.Add(result, naturalLog(ed, result, mantissa), ed.Mul(tens, tens, apd.New(int64(digits), 0)))
	}
	estimate, weight := estimateLog(d)
	work := apd.MakeErrDecimal(ed.Ctx.WithPrecision(ed.Ctx.Precision + guardDigits + uint32(max(-weight, 0))))
	result.Set(decimal.FromFloat(estimate, 64).Apd())
	x := d.Apd()
	var power, sum, step apd.Decimal
	for good := uint32(9); good < work.Ctx.Precision; good *= 3 {
		exponential(&work, &power, result)
		work.Quo(&step, work.Sub(&step, x, &power), work.Add(&sum, x, &power))
		work.Add(result, result, work.Add(&step, &step, &step))
	}
	if work.Err() != nil {
		result.Form = apd.NaN
	}
	return result
}

// estimateLog returns about the natural logarithm of a finite positive number, and its power of ten.
func estimateLog(d types.Decimal) (log float64, weight int) {
	if f := d.Float64(); f >= 0.9 && f <= 1.1 {
		excess, _ := d.Sub(decimalOne)
		if excess.Sign() == 0 {
			return 0, 0
		}
		return math.Log1p(excess.Float64()), excess.Digits() - 1
	}
	mantissa := d.Apd()
	mantissa.Exponent -= int32(d.Digits())
	f, _ := mantissa.Float64()
	log = math.Log(f) + float64(d.Digits())*math.Ln10
	return log, int(math.Log10(math.Abs(log)))
}

func lnDecimal(d types.Decimal) (types.Decimal, error) {
	if err := checkLogarithm(d.Sign()); err != nil || !d.IsFinite() {
		return d, err
	}
	_, weight := estimateLog(d)
	return approximate(weight, resultScale(weight, d), func(ed *apd.ErrDecimal, result *apd.Decimal) { naturalLog(ed, result, d) })
}

func logDecimal(base, d types.Decimal) (types.Decimal, error) {
	if base.IsNaN() || d.IsNaN() {
		return decimal.NaN, nil
	}
	switch err := checkLogarithm(min(base.Sign(), d.Sign())); {
	case err != nil:
		return d, err
	case base.IsInf() && d.IsInf():
		return decimal.NaN, nil
	case base.IsInf():
		return types.Decimal{}, nil
	case d.IsInf():
		return d, nil
	case base.Cmp(decimalOne) == 0:
		return d, errDivisionByZero
	}
	_, above := estimateLog(d)
	_, below := estimateLog(base)
	if above-below > maxResultScale { // so many digits would take minutes
		return d, sqlerr.New(sqlerr.ProgramLimitExceeded, "the base of the logarithm is too close to 1")
	}
	return approximate(above-below, resultScale(above-below, base, d), func(ed *apd.ErrDecimal, result *apd.Decimal) {
		ed.Quo(result, naturalLog(ed, new(apd.Decimal), d), naturalLog(ed, new(apd.Decimal), base))
	})
}

func powerDecimal(c *expr.CallSite, base, exponent types.Decimal) (types.Decimal, error) {
	countDigits(c, base, exponent)
	whole := exponent.Trim().Scale() == 0
	switch {
	case base.Sign() == 0 && exponent.Sign() < 0:
		return base, errZeroToNegative
	case base.Sign() < 0 && !whole:
		return base, errComplexPower
	case !base.IsFinite() || !exponent.IsFinite():
		f, err := powerFloat(c, base.Float64(), exponent.Float64())
		return decimal.FromFloat(f, 64), err
	}
	n, fits := exponent.Int64()
	if whole && fits && wrapInteger(n, 32) == n {
		scale := resultScale(0, base)
		if c.IsRevised() {
			scale = resultScale(powerWeight(base, n), base, exponent)
		}
		return integerPower(c, base, n, scale)
	}
	if base.Sign() == 0 {
		return decimal.New(0, significantDigits), nil
	}
	result, err := realPower(base.Abs(), exponent)
	if odd, _ := exponent.Mod(decimal.FromInt(2)); base.Sign() < 0 && odd.Sign() != 0 {
		result = result.Neg()
	}
	return result, err
}

// powerWeight returns about the power of ten of base^n. It is exact if that is a power of ten.
func powerWeight(base types.Decimal, n int64) int {
	if base.Sign() == 0 {
		return 0
	}
	const roundingAllowance = 1 + 1e-14
	log, _ := estimateLog(base.Abs())
	return int(log * float64(n) * math.Log10E * roundingAllowance)
}

func integerPower(c *expr.CallSite, base types.Decimal, n int64, scale int) (types.Decimal, error) {
	if n == 0 || base.Sign() == 0 {
		return decimal.FromInt(types.Bit(n == 0)).Round(scale)
	}
	log, _ := estimateLog(base.Abs())
	weight := int(log * float64(n) * math.Log10E)
	if weight > decimal.MaxDigits {
		return base, errNumericOverflow
	}
	if weight >= apd.MaxExponent && n > 0 && n*int64(base.Digits()+base.Scale()) <= 4*decimal.MaxDigits { // too large for an apd.Decimal
		exact, err := decimal.FromBig(new(apd.BigInt).Exp(base.Coefficient(), apd.NewBigInt(n), nil), base.Scale()*int(n))
		if err != nil {
			return base, err
		}
		return exact.Round(scale)
	}
	return approximate(weight, scale, func(ed *apd.ErrDecimal, result *apd.Decimal) {
		ed.Ctx.Precision += guardDigits
		square := base.Apd()
		result.SetInt64(1)
		for rest := max(n, -n); rest > 0; rest >>= 1 {
			c.Work(int(square.NumDigits()+result.NumDigits()) * 64)
			if rest&1 != 0 {
				ed.Mul(result, result, square)
			}
			if rest > 1 {
				ed.Mul(square, square, square)
			}
		}
		if n < 0 {
			ed.Quo(result, apd.New(1, 0), result)
		}
	})
}

// realPower computes exp(exponent × ln(base)), for a positive base.
func realPower(base, exponent types.Decimal) (types.Decimal, error) {
	var estimate float64
	_, err := approximate(0, 0, func(ed *apd.ErrDecimal, log *apd.Decimal) {
		estimate, _ = ed.Mul(new(apd.Decimal), naturalLog(ed, log, base), exponent.Apd()).Float64()
	})
	if err != nil || estimate >= maxExponent {
		return base, errNumericOverflow
	}
	weight := int(max(estimate, -maxExponent) * math.Log10E)
	return approximate(weight, resultScale(weight, base, exponent), func(ed *apd.ErrDecimal, result *apd.Decimal) {
		exponential(ed, result, ed.Mul(new(apd.Decimal), naturalLog(ed, new(apd.Decimal), base), exponent.Apd()))
	})
}
