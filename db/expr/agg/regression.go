package agg

import (
	"math"
	"math/big"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// moments are the exact sums of x and y, and of their products. An aggregate of one argument uses only x.
type moments struct {
	x, y       floatSum
	xx, yy, xy dyadic
}

func (m moments) heapBytes() int {
	return m.x.heapBytes() + m.y.heapBytes() + m.xx.heapBytes() + m.yy.heapBytes() + m.xy.heapBytes()
}

func (d *dyadic) addProduct(a, b float64, weight int64) {
	if isFinite(a) && isFinite(b) {
		aMantissa, aExponent := decompose(a)
		bMantissa, bExponent := decompose(b)
		d.add(product(aMantissa*weight, bMantissa), aExponent+bExponent)
	}
}

// deviations are what the statistics are computed from. xy is the sum of (x - meanX)(y - meanY), and xx and yy
// are alike.
type deviations struct {
	n, meanX, meanY float64
	xx, yy, xy      float64
	overflowed      bool
}

func (m moments) deviations() deviations {
	d := deviations{n: float64(m.x.count), meanX: m.x.mean(), meanY: m.y.mean()}
	// Σ(a - mean a)(b - mean b) = Σab - Σa Σb / n, which is exact until the last step.
	about := func(products dyadic, a, b floatSum) float64 {
		_, aSpecial := a.special()
		if _, bSpecial := b.special(); aSpecial || bSpecial {
			return math.NaN()
		}
		shift := a.finite.rat()
		shift.Mul(shift, b.finite.rat())
		shift.Quo(shift, big.NewRat(m.x.count, 1))
		f, _ := shift.Sub(products.rat(), shift).Float64()
		d.overflowed = d.overflowed || !isFinite(f)
		return f
	}
	d.xx = about(m.xx, m.x, m.x)
	d.yy = about(m.yy, m.y, m.y)
	d.xy = about(m.xy, m.x, m.y)
	return d
}

// A statistic is computed over at least one row. Its result is NULL if it is not defined.
type statistic func(d deviations) (value float64, defined bool)

func (s statistic) build(Spec) Accumulator { return &regression{statistic: s} }

func (s spread) ofFloats(d deviations) (float64, bool) {
	freedom := d.n - float64(s.lost)
	if s.root {
		return math.Sqrt(d.xx / freedom), freedom > 0
	}
	return d.xx / freedom, freedom > 0
}

func populationCovariance(d deviations) (float64, bool) { return d.xy / d.n, true }
func sampleCovariance(d deviations) (float64, bool)     { return d.xy / (d.n - 1), d.n > 1 }
func meanOfX(d deviations) (float64, bool)              { return d.meanX, true }
func meanOfY(d deviations) (float64, bool)              { return d.meanY, true }
func squaresOfX(d deviations) (float64, bool)           { return d.xx, true }
func squaresOfY(d deviations) (float64, bool)           { return d.yy, true }
func productsOfXY(d deviations) (float64, bool)         { return d.xy, true }
func slope(d deviations) (float64, bool)                { return d.xy / d.xx, d.xx != 0 }

func intercept(d deviations) (float64, bool) { return d.meanY - d.meanX*d.xy/d.xx, d.xx != 0 }

func correlation(d deviations) (float64, bool) {
	return d.xy / math.Sqrt(d.xx*d.yy), d.xx != 0 && d.yy != 0
}

func determination(d deviations) (float64, bool) {
	if d.yy == 0 {
		return 1, d.xx != 0
	}
	return d.xy * d.xy / (d.xx * d.yy), d.xx != 0
}

// regression computes a statistic of doubles.
type regression struct {
	heapTable[moments]
	invertible
	statistic statistic
}

func (a *regression) Update(args []*types.Vector, rows, groups []int32, ops []types.Op) {
	for k, row := range rows {
		if anyNull(args, row) {
			continue
		}
		m := &a.states[groups[k]]
		w := weight(ops, row)
		x := args[len(args)-1].Floats[row]
		a.heap -= m.heapBytes()
		m.x.add(x, w)
		m.xx.addProduct(x, x, w)
		if len(args) == 2 {
			y := args[0].Floats[row]
			m.y.add(y, w)
			m.yy.addProduct(y, y, w)
			m.xy.addProduct(x, y, w)
		}
		a.heap += m.heapBytes()
	}
}

func (a *regression) Result(group int32, into *types.Vector) *sqlerr.Error {
	if a.states[group].x.count == 0 {
		return appendResult(into, types.Null, nil)
	}
	d := a.states[group].deviations()
	if d.overflowed {
		return appendResult(into, types.Null, errFloatOverflow)
	}
	value, defined := a.statistic(d)
	return appendResult(into, types.Datum{Float: value, Null: !defined}, nil)
}

func (a *regression) AppendState(dst []byte, group int32) []byte {
	m := a.states[group]
	dst = m.x.appendTo(dst)
	dst = m.y.appendTo(dst)
	dst = m.xx.appendTo(dst)
	dst = m.yy.appendTo(dst)
	return m.xy.appendTo(dst)
}

func (a *regression) LoadState(src []byte, group int32) ([]byte, error) {
	r := stateReader{data: src}
	a.set(group, moments{r.floatSum(), r.floatSum(), r.dyadic(), r.dyadic(), r.dyadic()})
	return r.finish()
}
