package agg

import (
	"math/big"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/decimal"
)

// decimalSum is an exact sum of numerics that can lose terms. The result must have the largest scale among the
// terms that are left: 1.50 + 2 is 3.50, but is 2 again once 1.50 is deleted. So there is a subtotal for each
// scale.
//
// Nearly always, all terms are small and have one scale. usual sums those without allocating, and rare holds
// the rest.
type decimalSum struct {
	usual intSum
	scale int
	rare  *rareDecimals
}

type rareDecimals struct {
	nonFinite
	// subtotals are sorted by scale.
	subtotals []subtotal
}

type subtotal struct {
	scale int
	count int64
	total *big.Int
}

func (s *decimalSum) add(d types.Decimal, weight int64) {
	coefficient, scale, small := d.Small()
	if s.rare == nil && s.usual == (intSum{}) {
		s.scale = scale
	}
	if small && scale == s.scale {
		s.usual.add(coefficient, weight)
		return
	}
	if d.IsFinite() {
		s.addExact(d.Coefficient().MathBigInt(), scale, weight)
	} else {
		s.changeRare(func(r *rareDecimals) { r.add(d.IsNaN(), d.Sign() < 0, weight) })
	}
}

// addExact adds coefficient × 10^-scale, which need not fit a numeric.
func (s *decimalSum) addExact(coefficient *big.Int, scale int, weight int64) {
	coefficient.Mul(coefficient, big.NewInt(weight))
	s.changeRare(func(r *rareDecimals) { r.addSubtotal(subtotal{scale, weight, coefficient}) })
}

func (s *decimalSum) changeRare(change func(*rareDecimals)) {
	if s.rare == nil {
		s.rare = &rareDecimals{}
	}
	change(s.rare)
	if len(s.rare.subtotals) == 0 && s.rare.nonFinite == (nonFinite{}) {
		s.rare = nil
	}
}

func (r *rareDecimals) addSubtotal(part subtotal) {
	i, found := slices.BinarySearchFunc(r.subtotals, part.scale, func(s subtotal, scale int) int { return s.scale - scale })
	if !found {
		r.subtotals = slices.Insert(r.subtotals, i, subtotal{scale: part.scale, total: new(big.Int)})
	}
	s := &r.subtotals[i]
	s.total.Add(s.total, part.total)
	s.count += part.count
	if s.count == 0 && s.total.Sign() == 0 {
		r.subtotals = slices.Delete(r.subtotals, i, i+1)
	}
}

func (s decimalSum) count() int64 {
	count := s.usual.count
	if s.rare != nil {
		count += s.rare.count()
		for _, part := range s.rare.subtotals {
			count += part.count
		}
	}
	return count
}

func (s decimalSum) total() (total types.Decimal, err error) {
	if s.usual.count != 0 {
		total, err = s.usual.total.decimal(s.scale)
	}
	switch {
	case s.rare == nil || err != nil:
		return total, err
	case s.rare.isNaN():
		return decimal.NaN, nil
	case s.rare.positive > 0:
		return decimal.Infinity, nil
	case s.rare.negative > 0:
		return decimal.NegativeInfinity, nil
	}
	for _, part := range s.rare.subtotals {
		term, err := decimalOf(part.total, part.scale)
		if err == nil {
			total, err = total.Add(term)
		}
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// exactTotal returns the sum of the finite values as coefficient × 10^-scale, however large or fine it is.
func (s decimalSum) exactTotal() (coefficient *big.Int, scale int) {
	coefficient = new(big.Int)
	if s.usual.count != 0 {
		coefficient, scale = s.usual.total.big(), s.scale
	}
	if s.rare == nil {
		return coefficient, scale
	}
	for _, part := range s.rare.subtotals {
		finer := max(scale, part.scale)
		coefficient.Mul(coefficient, tenTo(finer-scale))
		coefficient.Add(coefficient, new(big.Int).Mul(part.total, tenTo(finer-part.scale)))
		scale = finer
	}
	return coefficient, scale
}

func tenTo(power int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(power)), nil)
}

func (s decimalSum) heapBytes() int {
	if s.rare == nil {
		return 0
	}
	size := 48
	for _, part := range s.rare.subtotals {
		size += 56 + part.total.BitLen()/8
	}
	return size
}

func (s decimalSum) appendTo(dst []byte) []byte {
	dst = appendInts(s.usual.appendTo(dst), int64(s.scale))
	if s.rare == nil {
		return appendInts(dst, 0)
	}
	dst = appendInts(dst, 1)
	dst = s.rare.appendTo(dst)
	dst = appendInts(dst, int64(len(s.rare.subtotals)))
	for _, part := range s.rare.subtotals {
		dst = appendBig(appendInts(dst, int64(part.scale), part.count), part.total)
	}
	return dst
}

func (r *stateReader) decimalSum() decimalSum {
	s := decimalSum{usual: r.intSum(), scale: int(r.int())}
	if r.int() != 0 {
		s.rare = &rareDecimals{nonFinite: r.nonFinite()}
		for range r.length() {
			s.rare.subtotals = append(s.rare.subtotals, subtotal{int(r.int()), r.int(), r.big()})
		}
	}
	return s
}

type decimalSums struct {
	heapTable[decimalSum]
	invertible
	mean bool
}

func (a *decimalSums) Update(args []*types.Vector, rows, groups []int32, ops []types.Op) {
	values, nulls := args[0].Decimals, args[0].Nulls
	for k, row := range rows {
		if nulls.Has(int(row)) {
			continue
		}
		s := &a.states[groups[k]]
		if coefficient, scale, small := values[row].Small(); small && scale == s.scale {
			s.usual.add(coefficient, weight(ops, row))
			continue
		}
		a.heap -= s.heapBytes()
		s.add(values[row], weight(ops, row))
		a.heap += s.heapBytes()
	}
}

func (a *decimalSums) Result(group int32, into *types.Vector) *sqlerr.Error {
	s := a.states[group]
	if s.count() == 0 {
		return appendResult(into, types.Null, nil)
	}
	total, err := s.total()
	return appendTotal(into, total, err, a.mean, s.count())
}

func (a *decimalSums) AppendState(dst []byte, group int32) []byte {
	return a.states[group].appendTo(dst)
}

func (a *decimalSums) LoadState(src []byte, group int32) ([]byte, error) {
	r := stateReader{data: src}
	a.set(group, r.decimalSum())
	return r.finish()
}
