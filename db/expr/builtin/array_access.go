package builtin

import (
	"fmt"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/builtin/json"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Every dimension of an array starts at 1. The lengths of one with uneven rows are those of its first rows.

func defineArrayAccess() {
	expr.DefineResolver("array", resolveArrayConstructor)
	expr.Define("array() text[]", expr.LiftDatums(constructArray), expr.NeverFails)
	expr.Define("array(anyelement...) anyarray", expr.LiftDatums(constructArray), expr.NeverFails, expr.SeesNulls)

	expr.DefineResolver("subscript", resolveSubscript)
	expr.Define("subscript(anyarray, int4) anyelement", expr.Lift2(arrayElement))
	expr.Define("subscript(anyarray, int4, int4...) anyelement", expr.LiftDatums(matrixElement))
	expr.DefineSafeWhen("subscript", givesElement)
	expr.DefineResolver("slice", func(args []*expr.Expr) (*expr.Expr, error) { return resolveIndexing("slice", args) })
	expr.Define("slice(anyarray, int4, int4) anyarray", expr.Lift3(arraySlice), expr.NeverFails)
	expr.Define("slice(anyarray, int4, int4, int4...) anyarray", expr.LiftDatums(sliceDimensions), expr.NeverFails)

	expr.Define("array_length(anyarray, int4) int4", expr.Lift2(arrayLength), expr.NeverFails)
	expr.Define("array_length(anyarray) int4", expr.Lift1(arrayRowCount), expr.NeverFails)
	expr.Define("array_upper(anyarray, int4) int4", expr.Lift2(arrayUpper), expr.NeverFails)
	expr.Define("array_lower(anyarray, int4) int4", expr.Lift2(arrayLower), expr.NeverFails)
	expr.Define("array_ndims(anyarray) int4", expr.Lift1(arrayDimensionCount), expr.NeverFails)
	expr.Define("array_dims(anyarray) text", expr.Lift1(arrayDimensions), expr.NeverFails)
	expr.Define("cardinality(anyarray) int4", expr.Lift1(arrayCardinality), expr.NeverFails)

	expr.DefineResolver("unnest", resolveToBaseType("unnest"))
	expr.DefineSet("unnest(anyarray) anyelement", func(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
		return unnest(c, args[0]), nil
	})
	expr.DefineSet("_pg_expandarray(anyarray) (x anyelement, n int4)", expandArray)
	expr.DefineSet("generate_subscripts(anyarray, int4) int4", generateSubscripts)
	expr.DefineSet("generate_subscripts(anyarray, int4, bool) int4", generateSubscripts)
}

// unnest unpacks an array into a vector, which takes far less room than single values.
func unnest(c *expr.CallSite, array types.Datum) expr.Cursor {
	const slotBytes = 24
	count := expr.CountLeaves(c.ArgType(0), array.Bytes)
	c.Scratch(slotBytes*count + len(array.Bytes))
	elements := types.NewChunk([]types.Type{c.Expr.Type}, count)
	appendLeaves(elements, c.ArgType(0), array)
	row := 0
	return func(out []*types.Vector) bool {
		if row == elements.Rows {
			return false
		}
		out[0].AppendFrom(elements.Columns[0], row)
		row++
		return true
	}
}

// elementsOf returns the elements of an array that has the type of argument i.
func elementsOf(c *expr.CallSite, i int, array []byte) []types.Datum {
	c.Scratch(expr.ValueScratchBytes * types.MemberCount(array))
	return types.ArrayValues(*c.ArgType(i).Elem, types.Datum{Bytes: array})
}

// leavesOf returns the innermost elements of an array, of any dimensions, that has the type of argument i.
func leavesOf(c *expr.CallSite, i int, array []byte) []types.Datum {
	return c.Leaves(c.ArgType(i), array)
}

// constructArray returns the values as an array of the call's result type.
func constructArray(c *expr.CallSite, values []types.Datum) ([]byte, error) {
	if len(values) > types.MaxArrayLength {
		return nil, types.ErrArrayTooLong
	}
	return types.AppendMembers(c.Buffer(), c.Expr.Type, values), nil
}

func resolveArrayConstructor(args []*expr.Expr) (*expr.Expr, error) {
	elements, elem, err := expr.Unify("ARRAY", args)
	if err != nil {
		return nil, err
	}
	return expr.NewCall("array", types.ArrayOf(elem), elements...), nil
}

// resolveToBaseType gives a call the type of its array's innermost elements.
func resolveToBaseType(name string) expr.Resolver {
	return func(args []*expr.Expr) (*expr.Expr, error) {
		e, err := expr.ResolveOverload(name, args)
		if err != nil {
			return nil, err
		}
		base, _ := e.Args[0].Type.Base()
		return expr.NewCall(name, base.WithoutModifier(), e.Args...), nil
	}
}

func resolveSubscript(args []*expr.Expr) (*expr.Expr, error) {
	if len(args) == 2 && args[0].Type.IsJSON() {
		return json.Subscript(args[0], args[1])
	}
	e, err := resolveIndexing("subscript", args)
	if err != nil || len(args) == 2 {
		return e, err
	}
	return expr.NewCall(e.Name, e.Args[0].Type.WithDimensions(0).WithoutModifier(), e.Args...), nil
}

func resolveIndexing(name string, args []*expr.Expr) (*expr.Expr, error) {
	converted, err := expr.MapExprs(args, func(i int, arg *expr.Expr) (*expr.Expr, error) {
		switch {
		case i == 0 && arg.Type.Kind != types.KindArray:
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", arg.Type)
		case i == 0:
			return arg, nil
		case !expr.CanCast(arg.Type, types.Int32, expr.Assignment):
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "array subscript must have type integer")
		}
		return expr.Cast(arg, types.Int32, expr.Assignment)
	})
	if err != nil {
		return nil, err
	}
	return expr.ResolveOverload(name, converted)
}

// lowerBoundOf returns the first subscript of the array in the first argument. Only int2vector and oidvector
// start at 0.
func lowerBoundOf(c *expr.CallSite) int64 {
	if c.ArgType(0).IsVector() {
		return 0
	}
	return 1
}

func arrayElement(c *expr.CallSite, array []byte, index int64) (types.Datum, error) {
	if types.HasShape(array) { // it needs more subscripts
		return types.Null, nil
	}
	return memberResult(c, types.Member(c.ArgType(0), array, int(index-lowerBoundOf(c))))
}

func arraySlice(c *expr.CallSite, array []byte, first, last int64) ([]byte, error) {
	if types.HasShape(array) {
		return sliceDimensions(c, []types.Datum{{Bytes: array}, types.IntDatum(first), types.IntDatum(last)})
	}
	shift := 1 - lowerBoundOf(c)
	return constructArray(c, between(elementsOf(c, 0, array), first+shift, last+shift))
}

// sliceDimensions takes an array, and then the first and last subscripts of each leading dimension.
func sliceDimensions(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	t := c.ArgType(0)
	reserveMatrices(c, args)
	if types.HasShapeWithin(t, args[0].Bytes) {
		if m, err := types.MatrixOf(t, args[0].Bytes); err == nil {
			return sliceMatrix(m, args[1:]).Encode(t)
		}
	}
	sliced := sliceWithin(t, args[0], args[1:])
	if len(types.AppendLeaves(nil, t, sliced.Bytes)) == 0 {
		return constructArray(c, nil)
	}
	return sliced.Bytes, nil
}

func sliceWithin(t types.Type, array types.Datum, bounds []types.Datum) types.Datum {
	if array.Null || len(bounds) < 2 {
		return array
	}
	if len(bounds) > 2 && !t.IsNested() { // there are more subscripts than dimensions
		return types.ArrayDatum(*t.Elem, nil)
	}
	values := between(types.ArrayValues(*t.Elem, array), bounds[0].Int, bounds[1].Int)
	for i, value := range values {
		values[i] = sliceWithin(*t.Elem, value, bounds[2:])
	}
	return types.ArrayDatum(*t.Elem, values)
}

func arrayLength(c *expr.CallSite, array []byte, dimension int64) (int64, error) {
	if count := types.MemberCount(array); dimension == 1 && count > 0 && !types.HasShape(array) {
		return int64(count), nil
	}
	lengths := types.ArrayLengths(c.ArgType(0), array)
	if dimension < 1 || dimension > int64(len(lengths)) {
		return 0, expr.ErrNull
	}
	return int64(lengths[dimension-1]), nil
}

// arrayRowCount is the length of the first dimension, or 0.
func arrayRowCount(c *expr.CallSite, array []byte) (int64, error) {
	length, _ := arrayLength(c, array, 1)
	return length, nil
}

func arrayLower(c *expr.CallSite, array []byte, dimension int64) (int64, error) {
	_, err := arrayLength(c, array, dimension)
	return lowerBoundOf(c), err
}

func arrayUpper(c *expr.CallSite, array []byte, dimension int64) (int64, error) {
	length, err := arrayLength(c, array, dimension)
	return lowerBoundOf(c) + length - 1, err
}

func arrayDimensionCount(c *expr.CallSite, array []byte) (int64, error) {
	if types.MemberCount(array) == 0 {
		return 0, expr.ErrNull
	}
	if types.HasShapeWithin(c.ArgType(0), array) {
		return int64(len(types.ArrayLengths(c.ArgType(0), array))), nil
	}
	_, dimensions := c.ArgType(0).Base()
	return int64(dimensions), nil
}

func arrayDimensions(c *expr.CallSite, array []byte) ([]byte, error) {
	if types.MemberCount(array) == 0 {
		return nil, expr.ErrNull
	}
	text := c.Buffer()
	for _, length := range types.ArrayLengths(c.ArgType(0), array) {
		text = fmt.Appendf(text, "[1:%d]", length)
	}
	return text, nil
}

func arrayCardinality(c *expr.CallSite, array []byte) (int64, error) {
	if !c.ArgType(0).IsNested() {
		return int64(types.MemberCount(array)), nil
	}
	return int64(len(leavesOf(c, 0, array))), nil
}

func expandArray(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
	next := eachOf(elementsOf(c, 0, args[0].Bytes))
	position := int64(0)
	return func(out []*types.Vector) bool {
		if !next(out) {
			return false
		}
		position++
		out[1].Ints = append(out[1].Ints, position)
		return true
	}, nil
}

func generateSubscripts(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
	length, _ := arrayLength(c, args[0].Bytes, args[1].Int) // a missing dimension has none
	return eachOf(tabulate(int(length), func(i int) types.Datum {
		if len(args) > 2 && args[2].Int != 0 {
			return types.IntDatum(lowerBoundOf(c) + length - 1 - int64(i))
		}
		return types.IntDatum(lowerBoundOf(c) + int64(i))
	})), nil
}
