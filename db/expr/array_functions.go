package expr

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	for _, name := range []string{"||", "array_cat"} {
		define(name+"(anyarray, anyarray) anyarray", datums(concatenateArrays), seesNulls)
	}
	define("||(anyarray, anyelement) anyarray", datums(concatenateArrays), seesNulls)
	define("||(anyelement, anyarray) anyarray", datums(concatenateArrays), seesNulls)
	defineResolver("array_cat", resolveCatOfUnequalDimensions)
	define("array_append(anyarray, anyelement) anyarray", fn2(appendToArray), seesNulls)
	define("array_prepend(anyelement, anyarray) anyarray", fn2(prependToArray), seesNulls)

	define("@>(anyarray, anyarray) bool", fn2(arrayContains), total)
	define("<@(anyarray, anyarray) bool", fn2(func(c *call, a, b []byte) (bool, error) { return arrayContains(c, b, a) }), total)
	define("&&(anyarray, anyarray) bool", fn2(arraysOverlap), total)
	for _, name := range []string{"array_overlaps", "array_is_overlap", "array_is_intersect"} {
		defineAlias(name, "&&")
	}
	defineAlias("array_contains", "@>")
	defineAlias("array_contained", "<@")

	define("array_position(anyarray, anyelement) int4", datums(arrayPosition), total, seesNulls)
	define("array_position(anyarray, anyelement, int4) int4", datums(arrayPosition), seesNulls)
	define("array_positions(anyarray, anyelement) int4[]", datums(ofPresentArray(arrayPositions)), total, seesNulls)
	define("array_remove(anyarray, anyelement) anyarray", datums(ofPresentArray(arrayRemove)), total, seesNulls)
	define("array_replace(anyarray, anyelement, anyelement) anyarray", datums(ofPresentArray(arrayReplace)), total, seesNulls)
	define("trim_array(anyarray, int4) anyarray", datums(ofPresentArray(trimArray)))
	define("array_reverse(anyarray) anyarray", datums(ofPresentArray(arrayReverse)), total)
	define("array_sort(anyarray) anyarray", datums(ofPresentArray(arraySort)), total)
	define("array_sort(anyarray, bool) anyarray", datums(ofPresentArray(arraySort)), total)
	define("array_sort(anyarray, bool, bool) anyarray", datums(ofPresentArray(arraySort)), total)
	define("array_distinct(anyarray) anyarray", datums(ofPresentArray(arrayDistinct)), total)
	define("array_fill(anyelement, int4[]) anyarray", fn2(arrayFill), seesNulls)
	define("array_min(anyarray) anyelement", fn1(arrayExtreme(-1)), total)
	define("array_max(anyarray) anyelement", fn1(arrayExtreme(1)), total)
	defineResolver("array_sum", resolveArraySum)
	for _, name := range []string{"int8", "float4", "float8", "numeric", "interval"} {
		define("array_sum("+name+"[]) "+name, fn1(arraySum))
	}

	for _, name := range []string{"array_to_string", "array_join"} {
		define(name+"(anyarray, text) text", datums(arrayToString), total, zoned)
		define(name+"(anyarray, text, text) text", datums(arrayToString), total, zoned, seesNulls)
	}
	for _, parameters := range []string{"(text, text)", "(text, text, text)"} {
		define("string_to_array"+parameters+" text[]", datums(stringToArray), seesNulls)
		defineSet("string_to_table"+parameters+" text", stringToTable, seesNulls)
	}
}

func resolveCatOfUnequalDimensions(args []*Expr) (*Expr, error) {
	if len(args) == 2 && args[0].Type.Kind == types.KindArray && args[1].Type.Kind == types.KindArray {
		return resolveOverload("||", args)
	}
	return nil, nil
}

// concatenateArrays takes each argument as elements or as one element. A NULL array adds nothing.
func concatenateArrays(c *call, args []types.Datum) ([]byte, error) {
	var values []types.Datum
	present := false
	for i, arg := range args {
		switch t := c.argType(i); {
		case arg.Null && t.Kind == types.KindArray:
			continue
		case t.SameValues(c.expr.Type):
			values = append(values, c.elements(i, arg.Bytes)...)
		default:
			values = append(values, arg)
		}
		present = true
	}
	if !present {
		return nil, errNull
	}
	return constructArray(c, values)
}

func appendToArray(c *call, array, element types.Datum) ([]byte, error) {
	return constructArray(c, append(c.elements(0, array.Bytes), element))
}

func prependToArray(c *call, element, array types.Datum) ([]byte, error) {
	return constructArray(c, slices.Insert(c.elements(1, array.Bytes), 0, element))
}

// leafFinder returns a test of whether a value, which NULL never is, is among an array's innermost elements.
func leafFinder(c *call, array []byte) func(types.Datum) bool {
	base, _ := c.argType(0).Base()
	compare := func(a, b types.Datum) int { return types.Compare(base, a, b) }
	values := slices.DeleteFunc(c.leaves(0, array), func(d types.Datum) bool { return d.Null })
	slices.SortFunc(values, compare)
	return func(d types.Datum) bool {
		if d.Null {
			return false
		}
		_, found := slices.BinarySearchFunc(values, d, compare)
		return found
	}
}

func arrayContains(c *call, whole, part []byte) (bool, error) {
	has := leafFinder(c, whole)
	return !slices.ContainsFunc(c.leaves(0, part), func(d types.Datum) bool { return !has(d) }), nil
}

func arraysOverlap(c *call, a, b []byte) (bool, error) {
	return slices.ContainsFunc(c.leaves(0, b), leafFinder(c, a)), nil
}

// sameElement compares elements of the first argument, with NULL equal to NULL.
func (c *call) sameElement(a, b types.Datum) bool {
	return a.Null == b.Null && (a.Null || types.Compare(*c.argType(0).Elem, a, b) == 0)
}

func arrayPosition(c *call, args []types.Datum) (int64, error) {
	start := types.IntDatum(1)
	if len(args) > 2 {
		start = args[2]
	}
	if start.Null && !args[0].Null {
		return 0, sqlerr.New(sqlerr.NullValueNotAllowed, "initial position must not be null")
	}
	for i, d := range types.Members(c.argType(0), args[0].Bytes) {
		if int64(i+1) >= start.Int && c.sameElement(d, args[1]) {
			return int64(i + 1), nil
		}
	}
	return 0, errNull
}

// ofPresentArray lifts a function from the first argument's elements, and the other arguments,
// to the result's elements. A NULL array gives NULL.
func ofPresentArray(f func(c *call, values, args []types.Datum) ([]types.Datum, error)) func(*call, []types.Datum) ([]byte, error) {
	return func(c *call, args []types.Datum) ([]byte, error) {
		if args[0].Null {
			return nil, errNull
		}
		values, err := f(c, c.elements(0, args[0].Bytes), args[1:])
		if err != nil {
			return nil, err
		}
		return constructArray(c, values)
	}
}

func arrayPositions(c *call, values, args []types.Datum) (positions []types.Datum, _ error) {
	for i, d := range values {
		if c.sameElement(d, args[0]) {
			positions = append(positions, types.IntDatum(int64(i+1)))
		}
	}
	return positions, nil
}

func arrayRemove(c *call, values, args []types.Datum) ([]types.Datum, error) {
	return slices.DeleteFunc(values, func(d types.Datum) bool { return c.sameElement(d, args[0]) }), nil
}

func arrayReplace(c *call, values, args []types.Datum) ([]types.Datum, error) {
	var added int64
	for i, d := range values {
		if c.sameElement(d, args[0]) {
			values[i], added = args[1], added+int64(len(args[1].Bytes))
		}
	}
	return values, c.reserve(added)
}

func trimArray(_ *call, values, args []types.Datum) ([]types.Datum, error) {
	if uint64(args[0].Int) > uint64(len(values)) {
		return nil, sqlerr.New(sqlerr.ArraySubscriptError, "number of elements to trim must be between 0 and %d", len(values))
	}
	return values[:len(values)-int(args[0].Int)], nil
}

func arrayReverse(_ *call, values, _ []types.Datum) ([]types.Datum, error) {
	slices.Reverse(values)
	return values, nil
}

// arraySort takes whether to descend, and then whether NULLs come first.
func arraySort(c *call, values, args []types.Datum) ([]types.Datum, error) {
	var order types.Order
	if len(args) > 0 {
		order = types.Order{Descending: args[0].Int != 0, NullsFirst: args[len(args)-1].Int != 0}
	}
	v := types.NewVector(*c.argType(0).Elem, len(values))
	for _, d := range values {
		v.Append(d)
	}
	rows := tabulate(len(values), func(i int) int { return i })
	slices.SortStableFunc(rows, func(i, j int) int { return types.CompareRows(v, i, v, j, order) })
	return tabulate(len(rows), func(i int) types.Datum { return values[rows[i]] }), nil
}

func arrayDistinct(c *call, values, _ []types.Datum) ([]types.Datum, error) {
	seen := map[string]bool{}
	var distinct []types.Datum
	var key []byte
	for _, d := range values {
		key = types.AppendDatumKey(key[:0], *c.argType(0).Elem, d, types.Order{})
		if !seen[string(key)] {
			seen[string(key)], distinct = true, append(distinct, d)
		}
	}
	return distinct, nil
}

func arrayFill(c *call, element, dimensions types.Datum) ([]byte, error) {
	lengths := c.elements(1, dimensions.Bytes)
	switch {
	case dimensions.Null || len(lengths) == 1 && lengths[0].Null:
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "dimension values cannot be null")
	case len(lengths) == 0:
		return constructArray(c, nil)
	case len(lengths) > 1:
		return nil, sqlerr.Unsupported("array_fill with several dimensions").WithHint("Nest the calls, one for each dimension.")
	case uint64(lengths[0].Int) > types.MaxArrayLength:
		return nil, types.ErrArrayTooLong
	}
	encoded := types.AppendDatum(nil, c.argType(0), element)
	if err := c.reserve(lengths[0].Int * int64(len(encoded))); err != nil {
		return nil, err
	}
	array := types.AppendMemberCount(c.buffer(), int(lengths[0].Int))
	for range lengths[0].Int {
		array = append(array, encoded...)
	}
	return array, nil
}

func arrayExtreme(direction int) func(*call, []byte) (types.Datum, error) {
	return func(c *call, array []byte) (types.Datum, error) {
		best := types.Null
		for _, d := range types.Members(c.argType(0), array) {
			if !d.Null && (best.Null || types.Compare(c.expr.Type, d, best)*direction > 0) {
				best = d
			}
		}
		return best, nil
	}
}

// resolveArraySum widens integers as sum does, so that the total cannot overflow.
func resolveArraySum(args []*Expr) (*Expr, error) {
	if len(args) != 1 || args[0].Type.Kind != types.KindArray || !isInteger(*args[0].Type.Elem) {
		return nil, nil
	}
	sum := types.Int64
	if args[0].Type.Elem.Kind == types.KindInt64 {
		sum = types.Numeric
	}
	widened, err := Cast(args[0], types.ArrayOf(sum), Implicit)
	if err != nil {
		return nil, err
	}
	return newCall("array_sum", sum, widened), nil
}

func arraySum(c *call, array []byte) (sum types.Datum, err error) {
	sum.Null = true
	for _, d := range types.Members(c.argType(0), array) {
		sum.Null = sum.Null && d.Null
		switch c.expr.Type.Kind {
		case types.KindNumeric:
			sum.Decimal, err = sum.Decimal.Add(d.Decimal)
		case types.KindInterval:
			sum.Span, err = sum.Span.Add(d.Span)
		case types.KindFloat32:
			sum.Float = float64(float32(sum.Float + d.Float))
		default:
			sum.Int, sum.Float = sum.Int+d.Int, sum.Float+d.Float
		}
		if err != nil {
			break
		}
	}
	return sum, err
}

func arrayToString(c *call, args []types.Datum) ([]byte, error) {
	if args[0].Null || args[1].Null {
		return nil, errNull
	}
	base, _ := c.argType(0).Base()
	showNulls := len(args) > 2 && !args[2].Null
	text, separator := c.buffer(), []byte(nil)
	for _, d := range c.leaves(0, args[0].Bytes) {
		switch {
		case !d.Null:
			text = types.AppendText(append(text, separator...), base, d, c.ctx.Zone)
		case showNulls:
			text = append(append(text, separator...), args[2].Bytes...)
		default:
			continue
		}
		separator = args[1].Bytes
		if len(text) > maxVectorBytes {
			return nil, c.abort(errTooLarge)
		}
	}
	return text, nil
}

// splitString cuts text at a delimiter, or into characters if that is NULL. A piece that equals
// the third argument becomes NULL.
func splitString(args []types.Datum) ([]types.Datum, error) {
	text, delimiter := asString(args[0].Bytes), asString(args[1].Bytes)
	pieces := []string{text}
	switch {
	case text == "":
		return nil, nil
	case delimiter != "" || args[1].Null:
		if strings.Count(text, delimiter) > types.MaxArrayLength {
			return nil, types.ErrArrayTooLong
		}
		pieces = strings.Split(text, delimiter)
	}
	return tabulate(len(pieces), func(i int) types.Datum {
		if len(args) > 2 && !args[2].Null && pieces[i] == asString(args[2].Bytes) {
			return types.Null
		}
		return types.TextDatum(pieces[i])
	}), nil
}

func stringToArray(c *call, args []types.Datum) ([]byte, error) {
	if args[0].Null {
		return nil, errNull
	}
	pieces, err := splitString(args)
	if err != nil {
		return nil, err
	}
	return constructArray(c, pieces)
}

func stringToTable(_ *call, args []types.Datum) (cursor, error) {
	pieces, err := splitString(args)
	return eachOf(pieces), err
}
