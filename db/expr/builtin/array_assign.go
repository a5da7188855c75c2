package builtin

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// UPDATE assigns to part of an array by these functions. Each takes the array, the new elements as an array of
// the same type, and then subscripts: one for each dimension, or for a slice the first and the last.

// toTheEnd is the last subscript of a slice that names none.
const toTheEnd = math.MaxInt32

var (
	errNullSubscript  = sqlerr.New(sqlerr.NullValueNotAllowed, "array subscript in assignment must not be null")
	errSubscriptCount = sqlerr.New(sqlerr.ArraySubscriptError, "wrong number of array subscripts")
	errLowerBound     = sqlerr.Unsupported("an array whose lower bound is not 1")
)

func defineArrayAssignment() {
	expr.Define("assign_element(anyarray, anyarray, int4...) anyarray", expr.LiftDatums(assignElement), expr.SeesNulls)
	expr.Define("assign_slice(anyarray, anyarray, int4...) anyarray", expr.LiftDatums(assignSlice), expr.SeesNulls)
}

// A span is the subscripts from first to last in one dimension.
type span struct{ first, last int }

func assignElement(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	var spans []span
	for _, subscript := range args[2:] {
		spans = append(spans, span{int(subscript.Int), int(subscript.Int)})
	}
	return assignSpans(c, args, spans, false)
}

func assignSlice(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	var spans []span
	for bounds := range slices.Chunk(args[2:], 2) {
		spans = append(spans, span{int(bounds[0].Int), int(bounds[len(bounds)-1].Int)})
	}
	return assignSpans(c, args, spans, true)
}

func assignSpans(c *expr.CallSite, args []types.Datum, spans []span, isSlice bool) ([]byte, error) {
	switch {
	case slices.ContainsFunc(args[2:], func(d types.Datum) bool { return d.Null }):
		return nil, errNullSubscript
	case args[1].Null && args[0].Null:
		return constructArray(c, nil)
	case args[1].Null:
		return args[0].Bytes, nil
	}
	reserveMatrices(c, args)
	source, err := types.MatrixOf(c.ArgType(1), args[1].Bytes)
	var m types.Matrix
	if err == nil && !args[0].Null {
		m, err = types.MatrixOf(c.ArgType(0), args[0].Bytes)
	}
	if err != nil {
		return nil, err
	}
	for i, length := range m.Lengths {
		if isSlice && i >= len(spans) {
			spans = append(spans, span{1, length})
		} else if isSlice && spans[i].last == toTheEnd {
			spans[i].last = length
		}
	}
	m, err = makeRoom(m, spans, isSlice)
	if err != nil {
		return nil, err
	}
	positions := positionsIn(m.Lengths, spans)
	if len(source.Elements) < len(positions) {
		return nil, sqlerr.New(sqlerr.ArraySubscriptError, "source array too small")
	}
	for i, position := range positions {
		m.Elements[position] = source.Elements[i]
	}
	return m.Encode(c.Expr.Type)
}

// makeRoom returns an array that has all the spans. Only an empty array, or one of one dimension, can grow.
func makeRoom(m types.Matrix, spans []span, isSlice bool) (types.Matrix, error) {
	empty := len(m.Lengths) == 0
	if len(spans) == 0 || !empty && len(spans) != len(m.Lengths) {
		return m, errSubscriptCount
	}
	grown := types.Matrix{Elements: m.Elements}
	size := 1
	for i, s := range spans {
		length := s.last
		if !empty {
			length = max(length, m.Lengths[i])
		}
		switch {
		case empty && isSlice && s.last == toTheEnd:
			return m, sqlerr.New(sqlerr.ArraySubscriptError, "array slice subscript must provide both boundaries")
		case s.first > s.last:
			return m, sqlerr.New(sqlerr.ArraySubscriptError, "upper bound cannot be less than lower bound")
		case len(m.Lengths) > 1 && (s.first < 1 || s.last > m.Lengths[i]):
			return m, sqlerr.New(sqlerr.ArraySubscriptError, "array subscript out of range")
		case s.first < 1 || empty && s.first > 1:
			return m, errLowerBound
		case length > types.MaxArrayLength/size:
			return m, types.ErrArrayTooLong
		}
		grown.Lengths = append(grown.Lengths, length)
		size *= length
	}
	grown.Elements = append(grown.Elements, slices.Repeat([]types.Datum{types.Null}, size-len(m.Elements))...)
	return grown, nil
}

// positionsIn returns where the elements within some spans are among those of an array, row by row.
func positionsIn(lengths []int, spans []span) []int {
	positions := []int{0}
	for i, s := range spans {
		var within []int
		for _, row := range positions {
			for subscript := s.first; subscript <= s.last; subscript++ {
				within = append(within, row*lengths[i]+subscript-1)
			}
		}
		positions = within
	}
	return positions
}
