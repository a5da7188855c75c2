package agg

import (
	"math"
	"math/big"
	"math/bits"
)

// dyadic is an exact sum of doubles or of their products, held as an integer × 2^exponent. Being exact, it
// does not depend on the order of the terms, and a term can be subtracted again without a trace.
//
// The integer is in narrow while it has fewer than narrowBits bits, and in wide otherwise, as for 1e300 +
// 1e-300.
type dyadic struct {
	narrow   int128
	wide     *big.Int
	exponent int
}

// narrowBits leaves room to add two such numbers.
const narrowBits = 126

// decompose returns a finite f as mantissa × 2^exponent, with an odd or zero mantissa.
func decompose(f float64) (mantissa int64, exponent int) {
	const fractionBits, leastExponent = 52, -1074
	raw := math.Float64bits(f)
	mantissa = int64(raw & (1<<fractionBits - 1))
	exponent = leastExponent
	if biased := int(raw >> fractionBits & 0x7ff); biased != 0 {
		mantissa = mantissa | 1<<fractionBits
		exponent = leastExponent + biased - 1
	}
	zeros := bits.TrailingZeros64(uint64(mantissa))
	mantissa >>= zeros
	if f < 0 {
		mantissa = -mantissa
	}
	return mantissa, exponent + zeros
}

// add adds term × 2^exponent.
func (d *dyadic) add(term int128, exponent int) {
	switch gap := exponent - d.exponent; {
	case term.isZero():
	case d.wide != nil:
		d.addWide(term.big(), exponent)
	case d.narrow.isZero():
		d.narrow = term
		d.exponent = exponent
	case gap >= 0 && max(term.bitLen()+gap, d.narrow.bitLen()) < narrowBits:
		d.narrow = d.narrow.add(term.shiftLeft(gap))
	case gap < 0 && d.narrow.bitLen()-gap < narrowBits:
		d.narrow = d.narrow.shiftLeft(-gap).add(term)
		d.exponent = exponent
	default:
		d.wide = d.narrow.big()
		d.narrow = int128{}
		d.addWide(term.big(), exponent)
	}
}

// addWide overwrites the term.
func (d *dyadic) addWide(term *big.Int, exponent int) {
	least := min(exponent, d.exponent)
	term.Lsh(term, uint(exponent-least))
	d.wide.Lsh(d.wide, uint(d.exponent-least))
	d.wide.Add(d.wide, term)
	zeros := d.wide.TrailingZeroBits()
	d.wide.Rsh(d.wide, zeros)
	d.exponent = least + int(zeros)
	if d.wide.BitLen() < narrowBits {
		d.narrow = narrow(d.wide)
		d.wide = nil
	}
}

func (d dyadic) integer() *big.Int {
	if d.wide != nil {
		return d.wide
	}
	return d.narrow.big()
}

func (d dyadic) bigFloat() *big.Float {
	f := new(big.Float).SetInt(d.integer())
	return f.SetMantExp(f, d.exponent)
}

func (d dyadic) rat() *big.Rat {
	if d.exponent >= 0 {
		return new(big.Rat).SetInt(new(big.Int).Lsh(d.integer(), uint(d.exponent)))
	}
	return new(big.Rat).SetFrac(d.integer(), new(big.Int).Lsh(big.NewInt(1), uint(-d.exponent)))
}

// float64 rounds a sum of doubles to the nearest double. Ldexp cannot round it a second time, because a sum of
// doubles that is subnormal is exact.
func (d dyadic) float64() float64 {
	if d.wide == nil {
		return math.Ldexp(d.narrow.float64(), d.exponent)
	}
	f, _ := d.bigFloat().Float64()
	return f
}

func (d dyadic) heapBytes() int {
	if d.wide == nil {
		return 0
	}
	return 32 + d.wide.BitLen()/8
}

func (d dyadic) appendTo(dst []byte) []byte {
	if d.wide == nil {
		return d.narrow.appendTo(appendInts(dst, int64(d.exponent), 0))
	}
	return appendBig(appendInts(dst, int64(d.exponent), 1), d.wide)
}

func (r *stateReader) dyadic() dyadic {
	d := dyadic{exponent: int(r.int())}
	if r.int() == 0 {
		d.narrow = r.int128()
	} else {
		d.wide = r.big()
	}
	return d
}
