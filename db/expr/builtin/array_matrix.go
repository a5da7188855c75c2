package builtin

// What the array functions do with a value whose dimensions are not those of its type. See types.Matrix.

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var (
	errRowOfOneDimension = sqlerr.Unsupported("taking a row of an array that has fewer dimensions than its type").
				WithHint("Cast the array to a type with one pair of brackets, as in (a::integer[])[1].")
	errNotOneDimension    = sqlerr.New(sqlerr.DataException, "argument must be empty or one-dimensional array")
	errIncompatibleArrays = sqlerr.New(sqlerr.ArraySubscriptError, "cannot concatenate incompatible arrays")
	errSearchInMatrix     = sqlerr.Unsupported("searching for elements in multidimensional arrays")
	errRemovalFromMatrix  = sqlerr.Unsupported("removing elements from multidimensional arrays")
)

// givesElement reports whether a call that picks a member of an array gives an element, and not a row.
func givesElement(call *expr.Expr) bool { return call.Type.Kind != types.KindArray }

// memberResult returns a member of the array in the first argument as the call's result.
func memberResult(c *expr.CallSite, member types.Datum) (types.Datum, error) {
	if c.Expr.Type.Kind == types.KindArray && types.IsLoneElement(member.Bytes) {
		return types.Null, errRowOfOneDimension
	}
	return member, nil
}

// matrixElement takes an array, and a subscript for each dimension. With more or fewer it gives NULL.
func matrixElement(c *expr.CallSite, args []types.Datum) (types.Datum, error) {
	t, d := types.Unfold(c.ArgType(0), args[0])
	hasRows := true
	for _, subscript := range args[1:] {
		if !hasRows || d.Null {
			return types.Null, nil
		}
		t, d = types.Unfold(*t.Elem, types.Member(t, d.Bytes, int(subscript.Int-1)))
		hasRows = t.Kind == types.KindArray && !t.IsVector()
	}
	if hasRows {
		return types.Null, nil
	}
	return d, nil
}

// between returns the items from one subscript to another, as far as there are any.
func between[T any](items []T, first, last int64) []T {
	last = max(min(last, int64(len(items))), 0)
	return items[min(max(first-1, 0), last):last]
}

// sliceMatrix takes the first and last subscripts of each leading dimension.
func sliceMatrix(m types.Matrix, bounds []types.Datum) types.Matrix {
	if len(bounds) < 2 {
		return m
	}
	rows := between(m.Rows(), bounds[0].Int, bounds[1].Int)
	for i, row := range rows {
		rows[i] = sliceMatrix(row, bounds[2:])
	}
	sliced, _ := types.Stack(rows) // rows that were alike are still alike
	return sliced
}

func hasShapedArgument(c *expr.CallSite, args []types.Datum) bool {
	for i, arg := range args {
		if c.ArgType(i).Kind == types.KindArray && types.HasShapeWithin(c.ArgType(i), arg.Bytes) {
			return true
		}
	}
	return false
}

// reserveMatrices reserves room to unpack all of a call's arrays, and to copy their elements once.
func reserveMatrices(c *expr.CallSite, args []types.Datum) {
	elements := 0
	for i, arg := range args {
		if c.ArgType(i).Kind == types.KindArray {
			elements += expr.CountLeaves(c.ArgType(i), arg.Bytes)
		}
	}
	c.Scratch(2 * expr.ValueScratchBytes * elements)
}

// joinShaped joins two arrays along their first dimension. If one has a dimension fewer, it is a row.
func joinShaped(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	reserveMatrices(c, args)
	var parts []types.Matrix
	dimensions := 0
	for i, arg := range args {
		if !c.Expr.Type.IsNested() && !c.ArgType(i).SameValues(c.Expr.Type) {
			return nil, errNotOneDimension
		}
		m, err := types.MatrixOf(c.ArgType(i), arg.Bytes)
		if err != nil {
			return nil, errIncompatibleArrays
		}
		parts = append(parts, m)
		dimensions = max(dimensions, len(m.Lengths))
	}
	var rows []types.Matrix
	for _, m := range parts {
		if len(m.Lengths) == dimensions {
			rows = append(rows, m.Rows()...)
		} else if len(m.Elements) > 0 {
			rows = append(rows, m)
		}
	}
	joined, err := types.Stack(rows)
	if err != nil {
		return nil, errIncompatibleArrays
	}
	return joined.Encode(c.Expr.Type)
}

// arrayFill takes an element, the length of each dimension, and perhaps their lower bounds.
func arrayFill(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	lengths, err := filledLengths(c, args[1:])
	if err != nil {
		return nil, err
	}
	count := int64(1)
	for _, length := range lengths {
		count = min(count*int64(length), types.MaxArrayLength+1)
	}
	switch {
	case count > types.MaxArrayLength:
		return nil, types.ErrArrayTooLong
	case count == 0 || len(lengths) == 0:
		return constructArray(c, nil)
	}
	element := types.AppendDatum(nil, c.ArgType(0), args[0])
	if err := c.Reserve(count * int64(len(element))); err != nil {
		return nil, err
	}
	if len(lengths) > 1 && c.Expr.Type.IsNested() {
		return nil, sqlerr.Unsupported("array_fill of an array in several dimensions").WithHint("Nest the calls, one for each dimension.")
	}
	array := slices.Grow(types.AppendMatrixStart(c.Buffer(), lengths), int(count)*len(element))
	for range count {
		array = append(array, element...)
	}
	return array, nil
}

// filledLengths checks the arguments of array_fill that follow the element.
func filledLengths(c *expr.CallSite, args []types.Datum) (lengths []int, _ error) {
	lists := tabulate(len(args), func(i int) []types.Datum { return elementsOf(c, i+1, args[i].Bytes) })
	for i, list := range lists {
		switch {
		case args[i].Null || slices.ContainsFunc(list, func(d types.Datum) bool { return d.Null }):
			return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "dimension values cannot be null")
		case types.HasShape(args[i].Bytes) || len(list) != len(lists[0]):
			return nil, sqlerr.New(sqlerr.ArraySubscriptError, "wrong number of array subscripts")
		case len(list) > types.MaxArrayDimensions:
			return nil, types.ErrTooManyDimensions
		}
	}
	for i, length := range lists[0] {
		switch {
		case length.Int < 0:
			return nil, types.ErrArrayTooLong
		case len(lists) > 1 && lists[1][i].Int != 1:
			return nil, types.ErrLowerBound
		}
		lengths = append(lengths, int(length.Int))
	}
	return lengths, nil
}
