package agg

import (
	"math"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// writeOrdered keeps the direct arguments once, then each value that is not NULL.
func writeOrdered(c *collection, args []*types.Vector, row int) bool {
	last := len(args) - 1
	if args[last].IsNull(row) {
		return false
	}
	if c.rows > 0 {
		args = args[last:]
	}
	return writeValues(c, args, row)
}

func newMode(s Spec) Accumulator {
	t := s.OrderBy[0]
	return &collector{name: s.Name, write: writeOrdered, finish: func(c collection) (types.Datum, error) {
		r := stateReader{data: c.data}
		var best, current types.Datum
		longest, run := 0, 0
		for range c.rows {
			if value := r.datum(t); run == 0 || types.Compare(t, value, current) != 0 {
				current = value
				run = 0
			}
			run++
			if run > longest {
				best = current
				longest = run
			}
		}
		return best, nil
	}}
}

// SortedValues is the WITHIN GROUP input of one group, in order and without NULLs.
type SortedValues interface {
	Len() int
	Datum(i int) types.Datum
}

// A Percentile is Accumulator.Result for a caller that keeps the input sorted itself. It takes the first direct
// argument and at least one value, and reads at most two values for each fraction.
type Percentile func(fractions types.Datum, sorted SortedValues, into *types.Vector) *sqlerr.Error

// NewPercentile returns nil unless the aggregate is a percentile.
func NewPercentile(s Spec) Percentile {
	p := functions[s.Name].percentile
	if p == nil {
		return nil
	}
	return func(fractions types.Datum, sorted SortedValues, into *types.Vector) *sqlerr.Error {
		value, err := p.at(sorted, fractions, s.Args[0], s.Result)
		return appendResult(into, value, err)
	}
}

// A percentile finds the value a fraction of the way through sorted values.
type percentile func(sorted SortedValues, of types.Type, fraction float64) (types.Datum, error)

func (p percentile) function(signature signature) function {
	return function{signature: signature, build: p.build, orderedSet: true, percentile: p}
}

func (p percentile) build(s Spec) Accumulator {
	return &collector{name: s.Name, write: writeOrdered, finish: func(c collection) (types.Datum, error) {
		r := stateReader{data: c.data}
		fractions := r.datum(s.Args[0])
		sorted := types.NewVector(s.OrderBy[0], c.rows)
		for _, unused := range s.Args[1:] {
			r.datum(unused)
		}
		for range c.rows {
			sorted.Append(r.datum(sorted.Type))
		}
		return p.at(sorted, fractions, s.Args[0], s.Result)
	}}
}

// at takes one fraction, or an array of them.
func (p percentile) at(sorted SortedValues, fraction types.Datum, of, result types.Type) (_ types.Datum, err error) {
	switch {
	case fraction.Null:
		return types.Null, nil
	case of.Kind == types.KindArray:
		values := types.ArrayValues(*of.Elem, fraction)
		for i := range values {
			values[i], err = p.at(sorted, values[i], *of.Elem, *result.Elem)
			if err != nil {
				return types.Null, err
			}
		}
		return types.Datum{Bytes: types.AppendMembersLike(nil, result, values, fraction.Bytes)}, nil
	case fraction.Float >= 0 && fraction.Float <= 1:
		return p(sorted, result, fraction.Float)
	}
	return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", fraction.Float)
}

func discrete(sorted SortedValues, _ types.Type, fraction float64) (types.Datum, error) {
	return sorted.Datum(max(int(math.Ceil(fraction*float64(sorted.Len())))-1, 0)), nil
}

func continuous(sorted SortedValues, of types.Type, fraction float64) (types.Datum, error) {
	whole, part := math.Modf(fraction * float64(sorted.Len()-1))
	low := sorted.Datum(int(whole))
	if part == 0 {
		return low, nil
	}
	high := sorted.Datum(int(whole) + 1)
	if of.Layout() == types.LayoutFloat {
		// The conversion keeps the product from being fused, so every machine gives one answer.
		return types.Datum{Float: low.Float + float64(part*(high.Float-low.Float))}, nil
	}
	span, err := high.Span.Sub(low.Span)
	if err == nil {
		span, err = span.Mul(part)
	}
	if err == nil {
		span, err = span.Add(low.Span)
	}
	return types.Datum{Span: span}, err
}
