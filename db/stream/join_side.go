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

	rows joinRows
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

// joinRows holds one side's rows for each entry of the join's cache.
type joinRows interface {
	grow()
	load(id int32) error
	// store returns the row's node, if it has one.
	store(id int32, row []byte, weight int64) int32
	// count and each see only the rows in memory, which after load is all.
	count(id int32) int64
	each(id int32, visit func(row []byte, copies int64, node int32) error) error
	flush(id int32)
	follow(kept []int32, shrunk bool)
	dropExpired()
	memoryBytes() int64
}

func newJoinSide(s site, c *cache, input int, tested []int) *joinSide {
	spec := s.node.Join
	side := &joinSide{join: s.node, node: s.node.Inputs[input], alone: aloneRules[spec.Kind][input]}
	side.firstColumn = input * len(s.node.Inputs[0].Types)
	side.countsMatches = side.alone != never && spec.Condition != nil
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

	// With no columns to keep, a bag is just a count.
	if side.node.AppendOnly && !side.countsMatches && len(side.stored) > 0 {
		side.rows = &rowLog{cache: c, table: s.openTable(input), times: side.times}
	} else {
		side.bags = newBags(c, s.openTable(input))
		side.bags.times = side.times
		side.rows = joinBags{bags: side.bags, countsMatches: side.countsMatches}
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

// joinBags keeps a side's rows in bags with no sort key.
type joinBags struct {
	*bags
	countsMatches bool
}

func (b joinBags) store(id int32, row []byte, weight int64) int32 { return b.add(id, nil, row, weight) }

func (b joinBags) count(id int32) int64 { return b.size(id, current) }

func (b joinBags) each(id int32, visit func(row []byte, copies int64, node int32) error) error {
	return b.eachIn(b.roots[id], visit)
}

func (b joinBags) eachIn(n int32, visit func(row []byte, copies int64, node int32) error) error {
	for ; b.nodes[n].total[current] > 0; n = b.nodes[n].right {
		node := &b.nodes[n]
		// The visitor may change the matches of any node, and flush must find it.
		node.touched = node.touched || b.countsMatches
		if err := b.eachIn(node.left, visit); err != nil {
			return err
		}
		if node.copies[current] > 0 {
			if err := visit(b.row(n), node.copies[current], n); err != nil {
				return err
			}
		}
	}
	return nil
}
