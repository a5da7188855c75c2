package rangejoin

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// This file turns operands into byte strings that compare as they do. A value is its key encoding, which never
// starts with 00 or ff. A side's sort key is one of these:
//
//	points:     value, or ff 00 if it is NULL, or ff 01 if it fails
//	intervals:  high end | low end | length of the low end (4)
//
// An end that bounds nothing is open: 00 if it is low, and ff if it is high. Each page of intervals has the
// lowest of their low ends as its summary.

var (
	nullValue   = []byte{0xff, 0}
	failedValue = []byte{0xff, 1}
	openLow     = []byte{0}
	openHigh    = []byte{0xff}
)

func isValue(encoded []byte) bool { return encoded[0] != 0xff }

func isNull(encoded []byte) bool { return bytes.Equal(encoded, nullValue) }

// above returns a string that is just above a value, and above all sort keys that start with it.
func above(value []byte) []byte { return append(slices.Clip(value), 0xff) }

// encode evaluates an operand for each row of a chunk.
func encode(ctx *expr.Context, operand *expr.Program, c *types.Chunk) (*types.Vector, error) {
	values, failed, err := operand.Eval(ctx, c)
	if err != nil {
		return nil, err
	}
	encoded := types.NewVector(types.Bytea, c.Rows)
	for row := range c.Rows {
		switch {
		case len(failed) > 0 && failed[0].Row == row:
			failed = failed[1:]
			encoded.AppendBytes(failedValue)
		case values.IsNull(row):
			encoded.AppendBytes(nullValue)
		default:
			encoded.Data = types.AppendKey(encoded.Data, values, row, types.Order{})
			encoded.EndBytes()
		}
	}
	return encoded, nil
}

// A reach is the rows of the other side that a change looks for: those whose high end is at least from, and whose
// low end is below to.
type reach struct{ from, to []byte }

// A shape says which interval each row of a side stands for.
type shape struct {
	low, high end
	// point is set if the rows are points. It is then also the operand of each end that has one.
	point *expr.Program
	// hasStrays says that a point may be NULL or fail, and yet have a match or an error.
	hasStrays bool
}

// An end has a nil bound if it is always open.
type end struct {
	bound   *plan.Comparison
	operand *expr.Program
}

func newShape(n *plan.Node, input int) (_ *shape, err error) {
	r := n.Join.Range
	s := &shape{}
	s.low.bound, s.high.bound = r.Ends(input)
	if point := r.Point(input); point != nil {
		rejectsNull := slices.ContainsFunc(r.Bounds, func(bound plan.Comparison) bool { return !bound.NullPasses })
		s.hasStrays = point.CanFail() || !rejectsNull
		s.point, err = expr.Compile(n.OverInput(point))
		return s, err
	}
	for _, e := range []*end{&s.low, &s.high} {
		if e.bound != nil && err == nil {
			e.operand, err = expr.Compile(n.OverInput(e.bound.Operand(input)))
		}
	}
	return s, err
}

// intervals has the encoded operands of a chunk's rows. An end without one has a nil vector.
type intervals struct {
	shape     *shape
	low, high *types.Vector
}

func (s *shape) intervalsOf(ctx *expr.Context, c *types.Chunk) (all intervals, err error) {
	all.shape = s
	if s.point != nil {
		all.low, err = encode(ctx, s.point, c)
		all.high = all.low
		return all, err
	}
	if s.low.operand != nil {
		all.low, err = encode(ctx, s.low.operand, c)
	}
	if s.high.operand != nil && err == nil {
		all.high, err = encode(ctx, s.high.operand, c)
	}
	return all, err
}

// canMatch reports false for a row with a NULL that no bound lets pass.
func (in intervals) canMatch(row int) bool {
	return !in.shape.low.rejects(in.low, row) && !in.shape.high.rejects(in.high, row)
}

func (e end) rejects(values *types.Vector, row int) bool {
	return e.bound != nil && !e.bound.NullPasses && isNull(values.Bytes(row))
}

// at returns a row's end, and whether that is its operand and not open.
func (e end) at(values *types.Vector, row int, open []byte) (_ []byte, closed bool) {
	if e.bound == nil || !isValue(values.Bytes(row)) {
		return open, false
	}
	return values.Bytes(row), true
}

// reachOf returns the rows that overlap a row.
func (in intervals) reachOf(row int) reach {
	from, closed := in.shape.low.at(in.low, row, openLow)
	if closed && in.shape.low.bound.IsStrict() {
		from = above(from)
	}
	to, closed := in.shape.high.at(in.high, row, openHigh)
	if closed && !in.shape.high.bound.IsStrict() {
		to = above(to)
	}
	return reach{from, to}
}

// sortKeys returns the sort key of each row.
func (in intervals) sortKeys(rows int) *types.Vector {
	if in.shape.point != nil {
		return in.low
	}
	keys := types.NewVector(types.Bytea, rows)
	for row := range rows {
		low, _ := in.shape.low.at(in.low, row, openLow)
		high, _ := in.shape.high.at(in.high, row, openHigh)
		keys.Data = binary.BigEndian.AppendUint32(append(append(keys.Data, high...), low...), uint32(len(low)))
		keys.EndBytes()
	}
	return keys
}

// lowEndOf takes the sort key of an interval. One that is malformed counts as open, so that its row is read.
func lowEndOf(sortKey []byte) []byte {
	if _, low, ok := cutLast(sortKey); ok {
		return low
	}
	return openLow
}

// cutLast splits a key that ends with a field and that field's length (4).
func cutLast(key []byte) (front, last []byte, ok bool) {
	end := len(key) - 4
	if end < 0 {
		return nil, nil, false
	}
	start := end - int(binary.BigEndian.Uint32(key[end:]))
	if start < 0 {
		return nil, nil, false
	}
	return key[:start], key[start:end], true
}

// lowestEnd is the multiset.Summarizer of intervals.
type lowestEnd struct{}

func (lowestEnd) OfRows(rows []multiset.Entry) ([]byte, error) {
	lowest := slices.MinFunc(rows, func(a, b multiset.Entry) int { return bytes.Compare(lowEndOf(a.SortKey), lowEndOf(b.SortKey)) })
	return lowEndOf(lowest.SortKey), nil
}

func (lowestEnd) Merge(summaries [][]byte) ([]byte, error) {
	return slices.MinFunc(summaries, bytes.Compare), nil
}
