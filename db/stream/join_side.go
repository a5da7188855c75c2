package stream

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// joinSide is one input of a join.
type joinSide struct {
	join, node *plan.Node
	// The side's columns are firstColumn onwards in the numbering across both inputs.
	firstColumn int
	// A NULL in one of strictKeys matches nothing.
	keys, strictKeys []int
	// stored lists the columns that are kept, and slots gives each column's place among them.
	stored, slots []int

	rows *joinRows
	// bags is set if it is what holds rows.
	bags *bags
	// times is set if rows expire, and sweptAt is the expiry when they were last dropped.
	times   *rowTimes
	sweptAt int64

	alone         aloneRule
	countsMatches bool
	// emitter emits stored rows without a partner.
	emitter                    *rowEmitter
	testDecoder, outputDecoder *rowDecoder
}

// aloneRule says when a row is in the output by itself.
type aloneRule uint8

const (
	never aloneRule = iota
	whenUnmatched
	whenMatched
)

var aloneRules = [...][2]aloneRule{
	plan.Inner: {never, never},
	plan.Left:  {whenUnmatched, never},
	plan.Right: {never, whenUnmatched},
	plan.Full:  {whenUnmatched, whenUnmatched},
	plan.Semi:  {whenMatched, never},
	plan.Anti:  {whenUnmatched, never},
}

func newJoinSide(s site, c *cache, input int, tested []int) *joinSide {
	spec := s.node.Join
	side := &joinSide{join: s.node, node: s.node.Inputs[input], alone: aloneRules[spec.Kind][input]}
	side.firstColumn = input * len(s.node.Inputs[0].Types)
	side.countsMatches = spec.CountsMatches(input)
	for _, key := range spec.Keys {
		column := [2]int{key.Left, key.Right}[input]
		side.keys = append(side.keys, column)
		if !key.NullSafe {
			side.strictKeys = append(side.strictKeys, column)
		}
	}

	side.slots = make([]int, len(side.node.Types))
	expires := s.expiryOf(input)
	if expires != nil {
		side.keep([]int{side.firstColumn + expires.Column})
	}
	testSlots, outputSlots := side.keep(tested), side.keep(spec.Output)
	storedTypes := pick(side.node.Types, side.stored)
	side.times = newRowTimes(expires, storedTypes, 0)
	side.testDecoder, side.outputDecoder = newRowDecoder(storedTypes, testSlots), newRowDecoder(storedTypes, outputSlots)
	side.emitter = &rowEmitter{site: s, decoder: side.outputDecoder, finish: func(decoded []*types.Vector, rows int) []*types.Vector {
		return side.padded(rows, func(column int) *types.Vector { return decoded[side.slots[column]] })
	}}

	switch layout := s.layout(input); layout {
	case plan.JoinRowLog:
		// Rows that expire are swept where they stand, so a key's are always in memory together.
		mayBeLarge := side.times == nil
		side.rows = newJoinRows(s.host, &rowLog{cache: c, table: s.openTable(input), times: side.times}, mayBeLarge)
	case plan.JoinRows, plan.JoinHashedRows:
		hashed := layout == plan.JoinHashedRows
		side.bags = newBags(c, s.openTable(input))
		side.bags.times = side.times
		side.rows = newJoinRows(s.host, joinBags{bags: side.bags, countsMatches: side.countsMatches, hashed: hashed}, hashed)
	case plan.JoinYields, plan.JoinNothing:
		side.rows = newJoinRows(s.host, noRows{}, false)
		side.countsMatches = false
	default:
		panic("stream: a join has the state layout " + layout)
	}
	return side
}

// local turns a column numbered across both inputs into one of this side, if it is.
func (s *joinSide) local(column int) (int, bool) {
	column -= s.firstColumn
	return column, column >= 0 && column < len(s.node.Types)
}

// keep has this side's share of the given columns stored, and returns their slots.
func (s *joinSide) keep(columns []int) (slots []int) {
	for _, column := range columns {
		if own, ok := s.local(column); ok {
			s.slots[own] = include(&s.stored, own)
			include(&slots, s.slots[own])
		}
	}
	return slots
}

// padded builds the join's output from this side's columns, with NULL for the other side's.
func (s *joinSide) padded(rows int, own func(column int) *types.Vector) []*types.Vector {
	columns := make([]*types.Vector, len(s.join.Types))
	for i, column := range s.join.Join.Output {
		if local, ok := s.local(column); ok {
			columns[i] = own(local)
		} else {
			columns[i] = types.Repeat(s.join.Types[i], types.Null, rows)
		}
	}
	return columns
}

// emitAlone shows or hides a stored row that gained its first match (1) or lost its last (-1).
func (s *joinSide) emitAlone(row []byte, copies, gained int64) error {
	if s.alone == whenUnmatched {
		gained = -gained
	}
	return s.emitter.add(row, gained*copies)
}

// emitAllAlone is emitAlone for every row under a key.
func (s *joinSide) emitAllAlone(id int32, gained int64) error {
	if s.rows.count(id) == 0 {
		return nil
	}
	return s.rows.each(id, func(row []byte, copies int64, _ int32) error { return s.emitAlone(row, copies, gained) })
}
