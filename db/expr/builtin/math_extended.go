package builtin

import "math"

// extended is a number of about 106 bits, held as the sum of two doubles ("double-double").
//
// Go's Log10, Pow, Atan and others are often wrong in the last digit, and that shows: log(1000) would print as
// 2.9999999999999996. Computed with the further bits, they round as the C library's do. The conversions to
// float64 in this file keep the compiler from fusing operations, so every machine gives one answer.
type extended struct{ hi, lo float64 }

var (
	naturalLogOf2 = extended{math.Ln2, 2.3190468138462996e-17}
	log10OfE      = extended{math.Log10E, 1.098319650216765e-17}
	halfPi        = extended{math.Pi / 2, 6.123233995736766e-17}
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
		fraction = 2 * fraction
		twos--
	}
	guess := extended{hi: math.Log(fraction)}
	correction := extended{hi: -guess.hi}.expNearZero().mul(extended{hi: fraction}).add(extended{hi: -1})
	return naturalLogOf2.mul(extended{hi: float64(twos)}).add(guess.add(correction))
}

func (a extended) neg() extended { return extended{-a.hi, -a.lo} }

func (a extended) div(b extended) extended {
	quotient := a.hi / b.hi
	return exactSum(quotient, a.add(b.mul(extended{hi: -quotient})).hi/b.hi)
}

// alternatingSeries returns 1 - s/(k(k+1)) + s²/(k(k+1)(k+2)(k+3)) - ..., for s below 1.
func (a extended) alternatingSeries(k float64) extended {
	n := k + 20
	tail := 1.0
	for ; n > k+4; n -= 2 {
		tail = 1 - tail*a.hi/(n*(n+1))
	}
	sum := extended{hi: tail}
	for ; n >= k; n -= 2 {
		sum = extended{hi: 1}.add(sum.mul(a).div(extended{hi: -n * (n + 1)}))
	}
	return sum
}

// extendedSincos returns the sine and cosine. It leaves tiny and huge angles to Go's library: for the first it
// has nothing to add, and the second it cannot reduce exactly.
func extendedSincos(f float64) (sin, cos extended) {
	if size := math.Abs(f); !(size > 1e-100 && size < 1e6) {
		sin.hi, cos.hi = math.Sincos(f)
		return sin, cos
	}
	quarters := extended{hi: -math.Round(f / halfPi.hi)}
	// Take away the quarter turns, with π/2 in three parts so that the remainder keeps its digits.
	angle := extended{hi: f}.add(quarters.mul(extended{hi: halfPi.hi}))
	angle = angle.add(quarters.mul(extended{halfPi.lo, -1.4973849048591698e-33}))
	square := angle.mul(angle)
	sin = angle.mul(square.alternatingSeries(2))
	cos = square.alternatingSeries(1)
	for range int(-quarters.hi) & 3 {
		sin, cos = cos, sin.neg()
	}
	return sin, cos
}

func sine(f float64) float64 {
	sin, _ := extendedSincos(f)
	return sin.hi
}

func cosine(f float64) float64 {
	_, cos := extendedSincos(f)
	return cos.hi
}

func tangent(f float64) float64 {
	if f == 0 {
		return f
	}
	sin, cos := extendedSincos(f)
	return sin.div(cos).hi
}

// angleOf refines the library's angle of a point by one Newton step.
func angleOf(y, x extended) float64 {
	guess := math.Atan2(y.hi, x.hi)
	sin, cos := extendedSincos(guess)
	step := y.mul(cos).add(x.mul(sin).neg()).hi / math.Hypot(x.hi, y.hi)
	if guess == 0 || !(math.Abs(step) < 1e-14*math.Abs(guess)) {
		return guess
	}
	return guess + step
}

// otherLeg returns the square root of 1 - f².
func otherLeg(f float64) extended {
	square := exactSum(1, -f).mul(exactSum(1, f))
	root := extended{hi: math.Sqrt(square.hi)}
	if root.hi == 0 {
		return root
	}
	return root.add(square.div(root)).mul(extended{hi: 0.5})
}

func arctangent2(y, x float64) float64 { return angleOf(extended{hi: y}, extended{hi: x}) }
func arctangent(f float64) float64     { return arctangent2(f, 1) }
func arcsine(f float64) float64        { return angleOf(extended{hi: f}, otherLeg(f)) }
func arccosine(f float64) float64      { return angleOf(otherLeg(f), extended{hi: f}) }
