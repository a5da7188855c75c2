package expr

import (
	"fmt"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// An array of several dimensions is an array of arrays, and every dimension starts at 1.
// Its lengths are those of its first elements.

func init() {
	defineResolver("array", resolveArrayConstructor)
	define("array() text[]", datums(constructArray), total)
	define("array(anyelement...) anyarray", datums(constructArray), total, seesNulls)

	defineResolver("subscript", resolveSubscript)
	define("subscript(anyarray, int4) anyelement", fn2(arrayElement), total)
	defineResolver("slice", func(args []*Expr) (*Expr, error) { return resolveIndexing("slice", args) })
	define("slice(anyarray, int4, int4) anyarray", fn3(arraySlice), total)

	define("array_length(anyarray, int4) int4", fn2(arrayLength), total)
	define("array_length(anyarray) int4", pure1(func(a []byte) int64 { return int64(types.MemberCount(a)) }), total)
	define("array_upper(anyarray, int4) int4", fn2(arrayUpper), total)
	define("array_lower(anyarray, int4) int4", fn2(arrayLower), total)
	define("array_ndims(anyarray) int4", fn1(arrayDimensionCount), total)
	define("array_dims(anyarray) text", fn1(arrayDimensions), total)
	define("cardinality(anyarray) int4", fn1(arrayCardinality), total)

	defineResolver("unnest", resolveToBaseType("unnest"))
	defineSet("unnest(anyarray) anyelement", func(c *call, args []types.Datum) (cursor, error) { return eachOf(c.leaves(0, args[0].Bytes)), nil })
	defineSet("_pg_expandarray(anyarray) (x anyelement, n int4)", expandArray)
	defineSet("generate_subscripts(anyarray, int4) int4", generateSubscripts)
	defineSet("generate_subscripts(anyarray, int4, bool) int4", generateSubscripts)
}

// elements returns the elements of an array that has argument i's type.
func (c *call) elements(i int, array []byte) []types.Datum {
	return types.ArrayValues(*c.argType(i).Elem, types.Datum{Bytes: array})
}

// leaves returns the innermost elements of an array that has argument i's type.
func (c *call) leaves(i int, array []byte) []types.Datum {
	return types.AppendLeaves(make([]types.Datum, 0, types.MemberCount(array)), c.argType(i), array)
}

// constructArray returns the values as an array of the call's result type.
func constructArray(c *call, values []types.Datum) ([]byte, error) {
	if len(values) > types.MaxArrayLength {
		return nil, types.ErrArrayTooLong
	}
	return types.AppendMembers(c.buffer(), c.expr.Type, values), nil
}

func resolveArrayConstructor(args []*Expr) (*Expr, error) {
	elements, elem, err := unify("ARRAY", args)
	if err != nil {
		return nil, err
	}
	return newCall("array", types.ArrayOf(elem), elements...), nil
}

// resolveToBaseType gives a call the type of its array's innermost elements.
func resolveToBaseType(name string) resolver {
	return func(args []*Expr) (*Expr, error) {
		e, err := resolveOverload(name, args)
		if err != nil {
			return nil, err
		}
		base, _ := e.Type.Base()
		return newCall(name, base, e.Args...), nil
	}
}

func resolveSubscript(args []*Expr) (*Expr, error) {
	if len(args) == 2 && args[0].Type.Kind == types.KindJsonb {
		return subscriptJSON(args[0], args[1])
	}
	return resolveIndexing("subscript", args)
}

func resolveIndexing(name string, args []*Expr) (*Expr, error) {
	converted, err := mapExprs(args, func(i int, arg *Expr) (*Expr, error) {
		switch {
		case i == 0 && arg.Type.Kind != types.KindArray:
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", arg.Type)
		case i == 0:
			return arg, nil
		case !CanCast(arg.Type, types.Int32, Assignment):
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "array subscript must have type integer")
		}
		return Cast(arg, types.Int32, Assignment)
	})
	if err != nil {
		return nil, err
	}
	return resolveOverload(name, converted)
}

// lowerBound returns the first subscript of the first argument. Only the catalogs' vectors start at 0.
func (c *call) lowerBound() int64 {
	if c.argType(0).IsVector() {
		return 0
	}
	return 1
}

func arrayElement(c *call, array []byte, index int64) (types.Datum, error) {
	return types.Member(c.argType(0), array, int(index-c.lowerBound())), nil
}

func arraySlice(c *call, array []byte, first, last int64) ([]byte, error) {
	values, shift := c.elements(0, array), 1-c.lowerBound()
	first, last = first+shift, last+shift
	last = max(min(last, int64(len(values))), 0)
	return constructArray(c, values[min(max(first-1, 0), last):last])
}

func arrayLength(c *call, array []byte, dimension int64) (int64, error) {
	if count := types.MemberCount(array); dimension == 1 && count > 0 {
		return int64(count), nil
	}
	lengths := types.ArrayLengths(c.argType(0), array)
	if dimension < 1 || dimension > int64(len(lengths)) {
		return 0, errNull
	}
	return int64(lengths[dimension-1]), nil
}

func arrayLower(c *call, array []byte, dimension int64) (int64, error) {
	_, err := arrayLength(c, array, dimension)
	return c.lowerBound(), err
}

func arrayUpper(c *call, array []byte, dimension int64) (int64, error) {
	length, err := arrayLength(c, array, dimension)
	return c.lowerBound() + length - 1, err
}

func arrayDimensionCount(c *call, array []byte) (int64, error) {
	if types.MemberCount(array) == 0 {
		return 0, errNull
	}
	_, dimensions := c.argType(0).Base()
	return int64(dimensions), nil
}

func arrayDimensions(c *call, array []byte) ([]byte, error) {
	if types.MemberCount(array) == 0 {
		return nil, errNull
	}
	text := c.buffer()
	for _, length := range types.ArrayLengths(c.argType(0), array) {
		text = fmt.Appendf(text, "[1:%d]", length)
	}
	return text, nil
}

func arrayCardinality(c *call, array []byte) (int64, error) {
	if c.argType(0).Elem.Kind != types.KindArray {
		return int64(types.MemberCount(array)), nil
	}
	return int64(len(c.leaves(0, array))), nil
}

func expandArray(c *call, args []types.Datum) (cursor, error) {
	next, position := eachOf(c.elements(0, args[0].Bytes)), int64(0)
	return func(out []*types.Vector) bool {
		if !next(out) {
			return false
		}
		position++
		out[1].Ints = append(out[1].Ints, position)
		return true
	}, nil
}

func generateSubscripts(c *call, args []types.Datum) (cursor, error) {
	length, _ := arrayLength(c, args[0].Bytes, args[1].Int) // a missing dimension has none
	return eachOf(tabulate(int(length), func(i int) types.Datum {
		if len(args) > 2 && args[2].Int != 0 {
			return types.IntDatum(c.lowerBound() + length - 1 - int64(i))
		}
		return types.IntDatum(c.lowerBound() + int64(i))
	})), nil
}
