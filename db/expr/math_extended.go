package expr

import "math"

// extended is the unevaluated sum of two doubles. Go's Exp, Log10 and Pow are often wrong in the last
// digit, which shows: log(1000) would print as 2.9999999999999996. Computed with these further bits
// they round as the C library's do. The conversions to float64 keep the compiler from fusing operations.
type extended struct{ hi, lo float64 }

var (
	naturalLogOf2 = extended{math.Ln2, 2.3190468138462996e-17}
	log10OfE      = extended{math.Log10E, 1.098319650216765e-17}
	// expHead holds 1/4!, 1/3!, 1/2!, 1 and 1, the coefficients that need the further bits.
	expHead = []extended{{1.0 / 24, 2.3129646346357427e-18}, {1.0 / 6, 9.25185853854297e-18}, {hi: 0.5}, {hi: 1}, {hi: 1}}
)

func exactSum(a, b float64) extended {
	sum := a + b
	part := sum - a
	return extended{sum, a - (sum - part) + (b - part)}
}

func (a extended) add(b extended) extended {
	sum := exactSum(a.hi, b.hi)
	return exactSum(sum.hi, sum.lo+a.lo+b.lo)
}

func (a extended) mul(b extended) extended {
	product := float64(a.hi * b.hi)
	return exactSum(product, math.FMA(a.hi, b.hi, -product)+float64(a.hi*b.lo)+float64(a.lo*b.hi))
}

// expNearZero sums the Taylor series, for arguments up to about ln(2)/2.
func (a extended) expNearZero() extended {
	tail := 1.0
	for n := 19.0; n > 5; n-- {
		tail = 1 + tail*a.hi/n
	}
	sum := extended{hi: tail / 120}
	for _, coefficient := range expHead {
		sum = sum.mul(a).add(coefficient)
	}
	return sum
}

func (a extended) exp() float64 {
	if !(math.Abs(a.hi) < 800) {
		return math.Exp(a.hi)
	}
	twos := math.Round(a.hi / math.Ln2)
	return math.Ldexp(a.add(naturalLogOf2.mul(extended{hi: -twos})).expNearZero().hi, int(twos))
}

// extendedLog refines the library's logarithm of a finite positive number by one Newton step.
func extendedLog(f float64) extended {
	fraction, twos := math.Frexp(f)
	if fraction < math.Sqrt2/2 {
		fraction, twos = 2*fraction, twos-1
	}
	guess := extended{hi: math.Log(fraction)}
	correction := extended{hi: -guess.hi}.expNearZero().mul(extended{hi: fraction}).add(extended{hi: -1})
	return naturalLogOf2.mul(extended{hi: float64(twos)}).add(guess.add(correction))
}
