package stream

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/joinstate"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// joinSide is one input of a join.
type joinSide struct {
	// join is the join's node, and node the input's.
	join, node *plan.Node
	// The side's columns are firstColumn onwards in the numbering across both inputs.
	firstColumn int
	// A NULL in one of strictKeys matches nothing.
	keys, strictKeys []int
	// stored lists the columns that are kept, and slots gives each column's place among them.
	stored, slots []int

	rows joinstate.Rows

	alone aloneRule
	// countsMatches says that each stored row has its own number of matches.
	countsMatches bool
	// counted is rows, if they are in a layout that can.
	counted joinstate.CountedRows
	// emitter emits stored rows without a partner.
	emitter *rowEmitter
	// These decode the stored columns that the condition reads, and those that the output has.
	testDecoder, outputDecoder *opstate.RowDecoder
}

// aloneRule says when a row is in the output by itself.
type aloneRule uint8

const (
	never aloneRule = iota
	whenUnmatched
	whenMatched
)

// aloneRules has the rule of the left and the right side for each kind of join.
var aloneRules = [...][2]aloneRule{
	plan.Inner: {never, never},
	plan.Left:  {whenUnmatched, never},
	plan.Right: {never, whenUnmatched},
	plan.Full:  {whenUnmatched, whenUnmatched},
	plan.Semi:  {whenMatched, never},
	plan.Anti:  {whenUnmatched, never},
}

// newJoinSide takes the columns, numbered across both inputs, that the condition tests.
func newJoinSide(ctx operatorContext, c *opstate.Cache, input int, tested []int) *joinSide {
	spec := ctx.node.Join
	side := &joinSide{join: ctx.node, node: ctx.node.Inputs[input], alone: aloneRules[spec.Kind][input]}
	side.firstColumn = input * len(ctx.node.Inputs[0].Types)
	side.countsMatches = spec.CountsMatches(input)
	for _, key := range spec.Keys {
		column := [2]int{key.Left, key.Right}[input]
		side.keys = append(side.keys, column)
		if !key.NullSafe {
			side.strictKeys = append(side.strictKeys, column)
		}
	}

	side.slots = make([]int, len(side.node.Types))
	expires := ctx.expiryOf(input)
	if expires != nil {
		side.keep([]int{side.firstColumn + expires.Column()}) // so the time is the first stored column
	}
	testSlots := side.keep(tested)
	outputSlots := side.keep(spec.Output)
	storedTypes := dense.Pick(side.node.Types, side.stored)
	side.testDecoder = opstate.NewRowDecoder(storedTypes, testSlots)
	side.outputDecoder = opstate.NewRowDecoder(storedTypes, outputSlots)
	side.emitter = &rowEmitter{ctx: ctx, decoder: side.outputDecoder, finish: func(decoded []*types.Vector, rows int) []*types.Vector {
		return side.padded(rows, func(column int) *types.Vector { return decoded[side.slots[column]] })
	}}

	open := func() joinstate.Side {
		table := opstate.NewBacking(ctx.host.Table(ctx.node.ID, input), expires)
		return joinstate.Side{Host: ctx.host, Cache: c, Table: table, Columns: storedTypes, Expiry: expires}
	}
	switch layout := ctx.layout(input); layout {
	case plan.JoinRowLog:
		side.rows = joinstate.NewLog(open())
	case plan.JoinRows:
		side.counted = joinstate.NewPaged(open())
		side.rows = side.counted
	case plan.JoinHashedRows:
		side.rows = joinstate.NewHashed(open())
	case plan.JoinYields, plan.JoinNothing:
		side.rows = joinstate.NewForgotten()
		side.countsMatches = false
	default:
		invariant.Failf("stream: a join has the state layout %q", layout)
	}
	return side
}

// local turns a column numbered across both inputs into one of this side, if it is.
func (s *joinSide) local(column int) (int, bool) {
	column -= s.firstColumn
	return column, column >= 0 && column < len(s.node.Types)
}

// keep adds those of the given columns that are this side's to the stored ones, and returns their slots.
func (s *joinSide) keep(columns []int) (slots []int) {
	for _, column := range columns {
		if own, ok := s.local(column); ok {
			s.slots[own] = dense.Include(&s.stored, own)
			dense.Include(&slots, s.slots[own])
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
	if s.rows.Size(id) == 0 {
		return nil
	}
	return s.rows.Each(id, func(row []byte, copies int64, _ *multiset.Cursor) error { return s.emitAlone(row, copies, gained) })
}
