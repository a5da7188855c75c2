package rangejoin

import (
	"slices"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// A side is one input of a join.
type side struct {
	columns []types.Type
	// The side's columns are firstColumn onwards in the numbering across both inputs.
	firstColumn int
	// A NULL in one of strictKeys matches nothing.
	keys, strictKeys []int
	// stored lists the columns that are kept, and slots gives each column's place among them.
	stored, slots []int
	// These decode the stored columns that the condition reads, and those that the output has.
	testDecoder, outputDecoder *opstate.RowDecoder

	// alone is 1 if a row is in the output by itself while it has a match, -1 if while it has none, and else 0.
	alone int64
	shape *shape
	// shift is nil unless a row that replaces another may meet just some of its partners.
	shift *shift

	rows   *multiset.Sets
	expiry *opstate.Expiry
	// sweptAt is the expiry's time when its rows were last dropped from memory.
	sweptAt int64

	// waiting has the changes that are yet to be applied.
	waiting                   []*types.Chunk
	waitingRows, waitingBytes int
}

// shownAlone has side.alone for the left and the right input of each kind of join.
var shownAlone = [...][2]int64{
	plan.Inner: {0, 0},
	plan.Left:  {-1, 0},
	plan.Right: {0, -1},
	plan.Full:  {-1, -1},
	plan.Semi:  {1, 0},
	plan.Anti:  {-1, 0},
}

func (j *Join) newSide(input int) (_ *side, err error) {
	n := j.Node
	s := &side{
		columns: n.Inputs[input].Types, firstColumn: input * len(n.Inputs[0].Types),
		alone: shownAlone[n.Join.Kind][input], expiry: j.Expiries[input], sweptAt: types.NoWatermark,
	}
	for _, key := range n.Join.Keys {
		column := [2]int{key.Left, key.Right}[input]
		s.keys = append(s.keys, column)
		if !key.NullSafe {
			s.strictKeys = append(s.strictKeys, column)
		}
	}
	s.shape, err = newShape(n, input)
	if err != nil {
		return nil, err
	}

	s.slots = make([]int, len(s.columns))
	var options multiset.Options
	if s.expiry != nil {
		time := s.expiry.Column()
		s.keep([]int{s.firstColumn + time}) // so the time is the first stored column
		options = multiset.Options{Expiry: s.expiry, RowTime: opstate.NewTimeColumn(s.columns[time:], 0).Of}
	}
	if s.shape.point == nil {
		options.Summarizer = lowestEnd{}
	}
	s.rows = multiset.New(j.Host, j.cache, opstate.NewBacking(j.Host.Table(n.ID, input), s.expiry), options)
	testSlots := s.keep(j.tested)
	outputSlots := s.keep(n.Join.Output)
	storedTypes := dense.Pick(s.columns, s.stored)
	s.testDecoder = opstate.NewRowDecoder(storedTypes, testSlots)
	s.outputDecoder = opstate.NewRowDecoder(storedTypes, outputSlots)
	s.shift, err = newShift(n, input)
	return s, err
}

// local turns a column numbered across both inputs into one of this side, if it is.
func (s *side) local(column int) (int, bool) {
	column -= s.firstColumn
	return column, column >= 0 && column < len(s.columns)
}

// keep adds those of the given columns that are this side's to the stored ones, and returns their slots.
func (s *side) keep(columns []int) (slots []int) {
	for _, column := range columns {
		if own, ok := s.local(column); ok {
			s.slots[own] = dense.Include(&s.stored, own)
			dense.Include(&slots, s.slots[own])
		}
	}
	return slots
}

// decode turns stored rows back into a chunk of the input. The columns that are not stored are NULL.
func (s *side) decode(rows [][]byte) (*types.Chunk, error) {
	stored, err := opstate.NewFullDecoder(dense.Pick(s.columns, s.stored)).Decode(rows)
	if err != nil {
		return nil, err
	}
	c := &types.Chunk{Rows: len(rows), Columns: make([]*types.Vector, len(s.columns))}
	for column, t := range s.columns {
		if slices.Contains(s.stored, column) {
			c.Columns[column] = stored[s.slots[column]]
		} else {
			c.Columns[column] = types.Repeat(t, types.Null, len(rows))
		}
	}
	return c, nil
}

// takeWaiting returns the changes that wait as one chunk, or nil if there are none.
func (s *side) takeWaiting() *types.Chunk {
	waiting := s.waiting
	all := types.NewChunk(s.columns, 0)
	s.waiting, s.waitingRows, s.waitingBytes = nil, 0, 0
	switch len(waiting) {
	case 0:
		return nil
	case 1:
		return waiting[0]
	}
	for _, c := range waiting {
		rows := dense.Sequence[int32](c.Rows)
		for i, column := range all.Columns {
			column.AppendRows(c.Columns[i], rows)
		}
		for row := range c.Rows {
			all.EndRow(c.Op(row))
		}
	}
	return all
}

// dropExpired follows a flush. The matches that the dropped rows gave stay counted.
func (s *side) dropExpired() {
	if s.expiry != nil && s.expiry.NeededFrom() > s.sweptAt {
		s.sweptAt = s.expiry.NeededFrom()
		s.rows.DropExpired()
	}
}
