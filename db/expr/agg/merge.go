package agg

import (
	"math/big"

	"github.com/freshet-db/freshet/db/types"
)

// A Merger is an Accumulator whose groups have a bounded size and can be added to one another. So the
// result over a long run of rows can be had from the states of its parts.
type Merger interface {
	Accumulator
	// Merge adds one group's rows to another, as if they came after its own. A group that has been merged into
	// takes no deletes.
	Merge(into, from int32)
}

func (c *counter) Merge(into, from int32) { c.states[into] += c.states[from] }

func (c *bitCounter) Merge(into, from int32) {
	sums := c.state(into)
	for i, count := range c.state(from) {
		sums[i] += count
	}
}

func (a *wordExtremes) Merge(into, from int32) {
	if other := a.states[from]; other.set {
		a.states[into].offer(other.rank)
	}
}

func (a *picker) Merge(into, from int32) {
	held, next := &a.states[into], &a.states[from]
	if next.set && (!held.set || a.replaces != nil && a.replaces(next.value, held.value)) {
		a.keep(into, next.value)
	}
}

func (s *intSum) merge(other intSum) {
	s.total = s.total.add(other.total)
	s.count += other.count
}

func (a *intSums) Merge(into, from int32) { a.states[into].merge(a.states[from]) }

func (a *spanSums) Merge(into, from int32) {
	s, other := &a.states[into], a.states[from]
	s.micros.merge(other.micros)
	s.months += other.months
	s.days += other.days
}

func (n *nonFinite) merge(other nonFinite) {
	n.nans += other.nans
	n.positive += other.positive
	n.negative += other.negative
}

func (s *decimalSum) merge(other decimalSum) {
	switch {
	case other.usual.count == 0:
	case s.usual.count == 0 || s.scale == other.scale:
		s.scale = other.scale
		s.usual.merge(other.usual)
	default:
		s.changeRare(func(r *rareDecimals) {
			r.addSubtotal(subtotal{other.scale, other.usual.count, other.usual.total.big()})
		})
	}
	if other.rare != nil {
		s.changeRare(func(r *rareDecimals) {
			r.merge(other.rare.nonFinite)
			for _, part := range other.rare.subtotals {
				r.addSubtotal(part)
			}
		})
	}
}

func (a *decimalSums) Merge(into, from int32) {
	s := &a.states[into]
	a.heap -= s.heapBytes()
	s.merge(a.states[from])
	a.heap += s.heapBytes()
}

func (a *decimalSpreads) Merge(into, from int32) {
	m, other := &a.states[into], a.states[from]
	a.heap -= m.heapBytes()
	m.values.merge(other.values)
	m.squares.merge(other.squares)
	m.unsquared += other.unsquared
	a.heap += m.heapBytes()
}

func (d *dyadic) merge(other dyadic) {
	if other.wide == nil && other.narrow.bitLen() < narrowBits {
		d.add(other.narrow, other.exponent)
		return
	}
	d.wide = d.integer()
	d.narrow = int128{}
	d.addWide(new(big.Int).Set(other.integer()), other.exponent)
}

func (s *floatSum) merge(other floatSum) {
	s.finite.merge(other.finite)
	s.count += other.count
	if other.rare != nil {
		if s.rare == nil {
			s.rare = &rareFloats{}
		}
		s.rare.merge(other.rare.nonFinite)
		s.rare.negativeZeros += other.rare.negativeZeros
	}
}

func (a *floatSums) Merge(into, from int32) {
	s := &a.states[into]
	a.heap -= s.heapBytes()
	s.merge(a.states[from])
	a.heap += s.heapBytes()
}

func (a *regression) Merge(into, from int32) {
	m, other := &a.states[into], a.states[from]
	a.heap -= m.heapBytes()
	m.x.merge(other.x)
	m.y.merge(other.y)
	m.xx.merge(other.xx)
	m.yy.merge(other.yy)
	m.xy.merge(other.xy)
	a.heap += m.heapBytes()
}

// MergeState is Merge from a stored state, which it first loads into a spare group.
func MergeState(m Merger, into, spare int32, state []byte) error {
	_, err := m.LoadState(state, spare)
	if err == nil {
		m.Merge(into, spare)
	}
	return err
}

// AddCopies adds copies of one row to a group, in time that grows with their logarithm. It overwrites two spare groups.
func AddCopies(m Merger, into int32, spare [2]int32, args []*types.Vector, row int32, copies int64) {
	power, twin := spare[0], spare[1]
	m.Reset(power)
	m.Update(args, []int32{row}, []int32{power}, nil)
	for ; copies > 0; copies >>= 1 {
		if copies&1 == 1 {
			m.Merge(into, power)
		}
		m.Reset(twin)
		m.Merge(twin, power)
		m.Merge(power, twin)
	}
}
