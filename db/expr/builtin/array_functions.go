package builtin

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/textsize"
)

func defineArrayFunctions() {
	for _, name := range []string{"||", "array_cat"} {
		expr.Define(name+"(anyarray, anyarray) anyarray", expr.LiftDatums(concatenateArrays), expr.SeesNulls)
	}
	expr.Define("||(anyarray, anyelement) anyarray", expr.LiftDatums(concatenateArrays), expr.SeesNulls)
	expr.Define("||(anyelement, anyarray) anyarray", expr.LiftDatums(concatenateArrays), expr.SeesNulls)
	expr.DefineRevision("||", addsRow)
	expr.DefineResolver("array_cat", resolveCatOfUnequalDimensions)
	expr.Define("array_append(anyarray, anyelement) anyarray", expr.Lift2(appendToArray), expr.SeesNulls)
	expr.Define("array_prepend(anyelement, anyarray) anyarray", expr.Lift2(prependToArray), expr.SeesNulls)

	expr.Define("@>(anyarray, anyarray) bool", expr.Lift2(arrayContains), expr.NeverFails)
	expr.Define("<@(anyarray, anyarray) bool", expr.Lift2(func(c *expr.CallSite, a, b []byte) (bool, error) {
		return arrayContains(c, b, a)
	}), expr.NeverFails)
	expr.Define("&&(anyarray, anyarray) bool", expr.Lift2(arraysOverlap), expr.NeverFails)
	for _, name := range []string{"array_overlaps", "array_is_overlap", "array_is_intersect"} {
		expr.DefineAlias(name, "&&")
	}
	expr.DefineAlias("array_contains", "@>")
	expr.DefineAlias("array_contained", "<@")

	expr.Define("array_position(anyarray, anyelement) int4", expr.LiftDatums(arrayPosition), expr.SeesNulls)
	expr.Define("array_position(anyarray, anyelement, int4) int4", expr.LiftDatums(arrayPosition), expr.SeesNulls)
	expr.Define("array_positions(anyarray, anyelement) int4[]", liftList(arrayPositions, errSearchInMatrix), expr.SeesNulls)
	expr.Define("array_remove(anyarray, anyelement) anyarray", liftList(arrayRemove, errRemovalFromMatrix), expr.SeesNulls)
	expr.Define("array_replace(anyarray, anyelement, anyelement) anyarray", expr.LiftDatums(arrayReplace), expr.NeverFails, expr.SeesNulls)
	expr.Define("trim_array(anyarray, int4) anyarray", liftRows(trimArray))
	expr.Define("array_reverse(anyarray) anyarray", liftRows(arrayReverse), expr.NeverFails)
	expr.Define("array_sort(anyarray) anyarray", liftRows(arraySort), expr.NeverFails)
	expr.Define("array_sort(anyarray, bool) anyarray", liftRows(arraySort), expr.NeverFails)
	expr.Define("array_sort(anyarray, bool, bool) anyarray", liftRows(arraySort), expr.NeverFails)
	expr.Define("array_distinct(anyarray) anyarray", liftRows(arrayDistinct), expr.NeverFails)
	expr.Define("array_fill(anyelement, int4[]) anyarray", expr.LiftDatums(arrayFill), expr.SeesNulls)
	expr.Define("array_fill(anyelement, int4[], int4[]) anyarray", expr.LiftDatums(arrayFill), expr.SeesNulls)
	expr.Define("array_min(anyarray) anyelement", expr.Lift1(arrayExtreme(-1)))
	expr.Define("array_max(anyarray) anyelement", expr.Lift1(arrayExtreme(1)))
	for _, name := range []string{"array_min", "array_max"} {
		expr.DefineSafeWhen(name, givesElement)
	}
	expr.DefineResolver("array_sum", resolveArraySum)
	for _, name := range []string{"int8", "float4", "float8", "numeric", "interval"} {
		expr.Define("array_sum("+name+"[]) "+name, expr.Lift1(arraySum))
	}

	for _, name := range []string{"array_to_string", "array_join"} {
		expr.Define(name+"(anyarray, text) text", expr.LiftDatums(arrayToString), expr.NeverFails, expr.ReadsZone)
		expr.Define(name+"(anyarray, text, text) text", expr.LiftDatums(arrayToString), expr.NeverFails, expr.ReadsZone, expr.SeesNulls)
	}
	for _, parameters := range []string{"(text, text)", "(text, text, text)"} {
		expr.Define("string_to_array"+parameters+" text[]", expr.LiftDatums(stringToArray), expr.SeesNulls)
		expr.DefineSet("string_to_table"+parameters+" text", stringToTable, expr.SeesNulls)
	}
}

// resolveCatOfUnequalDimensions lets array_cat add a row to a two-dimensional array, as || does.
func resolveCatOfUnequalDimensions(args []*expr.Expr) (*expr.Expr, error) {
	if len(args) == 2 && args[0].Type.Kind == types.KindArray && args[1].Type.Kind == types.KindArray {
		return expr.ResolveOverload("||", args)
	}
	return nil, nil
}

// addsRow reports whether a concatenation is of an array of arrays and a row.
func addsRow(call *expr.Expr) bool {
	return call.Type.IsNested() && !call.Args[0].Type.SameValues(call.Args[1].Type)
}

// concatenateArrays takes each argument as elements or as one element. A NULL or empty array adds nothing,
// except that an empty row is added by a call from before the revision.
func concatenateArrays(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	if hasShapedArgument(c, args) {
		return joinShaped(c, args)
	}
	reserveMatrices(c, args)
	var values []types.Datum
	present := false
	for i, arg := range args {
		switch t := c.ArgType(i); {
		case arg.Null && t.Kind == types.KindArray:
			continue
		case t.SameValues(c.Expr.Type):
			values = append(values, elementsOf(c, i, arg.Bytes)...)
		case !c.IsRevised() || types.MemberCount(arg.Bytes) > 0:
			values = append(values, arg)
		}
		present = true
	}
	if !present {
		return nil, expr.ErrNull
	}
	return constructArray(c, values)
}

func appendToArray(c *expr.CallSite, array, element types.Datum) ([]byte, error) {
	if args := []types.Datum{array, element}; hasShapedArgument(c, args) {
		return joinShaped(c, args)
	}
	return constructArray(c, append(elementsOf(c, 0, array.Bytes), element))
}

func prependToArray(c *expr.CallSite, element, array types.Datum) ([]byte, error) {
	if args := []types.Datum{element, array}; hasShapedArgument(c, args) {
		return joinShaped(c, args)
	}
	return constructArray(c, slices.Insert(elementsOf(c, 1, array.Bytes), 0, element))
}

const stepsPerComparison = 16

// leafFinder returns a test of whether a value is among an array's innermost elements. NULL is never found.
func leafFinder(c *expr.CallSite, array []byte) func(types.Datum) bool {
	base, _ := c.ArgType(0).Base()
	compare := func(a, b types.Datum) int {
		c.Work(stepsPerComparison + len(a.Bytes))
		return types.Compare(base, a, b)
	}
	values := slices.DeleteFunc(leavesOf(c, 0, array), func(d types.Datum) bool { return d.Null })
	slices.SortFunc(values, compare)
	return func(d types.Datum) bool {
		if d.Null {
			return false
		}
		_, found := slices.BinarySearchFunc(values, d, compare)
		return found
	}
}

func arrayContains(c *expr.CallSite, whole, part []byte) (bool, error) {
	has := leafFinder(c, whole)
	return !slices.ContainsFunc(leavesOf(c, 0, part), func(d types.Datum) bool { return !has(d) }), nil
}

func arraysOverlap(c *expr.CallSite, a, b []byte) (bool, error) {
	return slices.ContainsFunc(leavesOf(c, 0, b), leafFinder(c, a)), nil
}

// sameElement compares values of type t, with NULL equal to NULL.
func sameElement(t types.Type, a, b types.Datum) bool {
	return a.Null == b.Null && (a.Null || types.Compare(t, a, b) == 0)
}

func arrayPosition(c *expr.CallSite, args []types.Datum) (int64, error) {
	if types.HasShape(args[0].Bytes) {
		return 0, errSearchInMatrix
	}
	start := types.IntDatum(1)
	if len(args) > 2 {
		start = args[2]
	}
	if start.Null && !args[0].Null {
		return 0, sqlerr.New(sqlerr.NullValueNotAllowed, "initial position must not be null")
	}
	for i, d := range types.Members(c.ArgType(0), args[0].Bytes) {
		if int64(i+1) >= start.Int && sameElement(*c.ArgType(0).Elem, d, args[1]) {
			return int64(i + 1), nil
		}
	}
	return 0, expr.ErrNull
}

// memberMap maps the members of an array, which have type t, to those of the result. It gets the call's
// remaining arguments in args.
type memberMap func(c *expr.CallSite, t types.Type, values, args []types.Datum) ([]types.Datum, error)

// liftList makes a kernel that gives NULL for a NULL array, and the refusal for a matrix.
func liftList(f memberMap, refusal error) expr.Kernel {
	return expr.LiftDatums(func(c *expr.CallSite, args []types.Datum) ([]byte, error) {
		switch {
		case args[0].Null:
			return nil, expr.ErrNull
		case types.HasShape(args[0].Bytes):
			return nil, refusal
		}
		values, err := f(c, *c.ArgType(0).Elem, elementsOf(c, 0, args[0].Bytes), args[1:])
		if err != nil {
			return nil, err
		}
		return constructArray(c, values)
	})
}

// liftRows makes a kernel that gives f the rows of a matrix, and the members of any other array.
func liftRows(f memberMap) expr.Kernel {
	return expr.LiftDatums(func(c *expr.CallSite, args []types.Datum) ([]byte, error) {
		reserveMatrices(c, args)
		t, array := c.ArgType(0), args[0]
		isMatrix := types.HasShape(array.Bytes) && !types.IsLoneElement(array.Bytes)
		if isMatrix {
			t, array = types.Unfold(t, array)
		}
		values, err := f(c, *t.Elem, types.ArrayValues(*t.Elem, array), args[1:])
		switch {
		case err != nil:
			return nil, err
		case isMatrix:
			return types.Reshape(t, c.Expr.Type, types.AppendMembers(nil, t, values))
		}
		return constructArray(c, values)
	})
}

func arrayPositions(_ *expr.CallSite, t types.Type, values, args []types.Datum) (positions []types.Datum, _ error) {
	for i, d := range values {
		if sameElement(t, d, args[0]) {
			positions = append(positions, types.IntDatum(int64(i+1)))
		}
	}
	return positions, nil
}

func arrayRemove(_ *expr.CallSite, t types.Type, values, args []types.Datum) ([]types.Datum, error) {
	return slices.DeleteFunc(values, func(d types.Datum) bool { return sameElement(t, d, args[0]) }), nil
}

func arrayReplace(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	array, old, replacement := args[0], args[1], args[2]
	if array.Null {
		return nil, expr.ErrNull
	}
	values := elementsOf(c, 0, array.Bytes)
	var added int64
	for i, d := range values {
		if sameElement(*c.ArgType(0).Elem, d, old) {
			values[i] = replacement
			added += int64(len(replacement.Bytes))
		}
	}
	if err := c.Reserve(added); err != nil {
		return nil, err
	}
	return types.AppendMembersLike(c.Buffer(), c.Expr.Type, values, array.Bytes), nil
}

func trimArray(_ *expr.CallSite, _ types.Type, values, args []types.Datum) ([]types.Datum, error) {
	if uint64(args[0].Int) > uint64(len(values)) {
		return nil, sqlerr.New(sqlerr.ArraySubscriptError, "number of elements to trim must be between 0 and %d", len(values))
	}
	return values[:len(values)-int(args[0].Int)], nil
}

func arrayReverse(_ *expr.CallSite, _ types.Type, values, _ []types.Datum) ([]types.Datum, error) {
	slices.Reverse(values)
	return values, nil
}

// arraySort takes up to two flags: whether to descend, and whether NULLs come first, which by default they do
// when descending.
func arraySort(c *expr.CallSite, t types.Type, values, args []types.Datum) ([]types.Datum, error) {
	var order types.Order
	if len(args) > 0 {
		order = types.Order{Descending: args[0].Int != 0, NullsFirst: args[len(args)-1].Int != 0}
	}
	v := types.NewVector(t, len(values))
	for _, d := range values {
		v.Append(d)
	}
	rows := tabulate(len(values), func(i int) int { return i })
	slices.SortStableFunc(rows, func(i, j int) int {
		c.Work(stepsPerComparison + len(values[i].Bytes))
		return types.CompareRows(v, i, v, j, order)
	})
	return tabulate(len(rows), func(i int) types.Datum { return values[rows[i]] }), nil
}

func arrayDistinct(c *expr.CallSite, t types.Type, values, _ []types.Datum) ([]types.Datum, error) {
	seen := map[string]bool{}
	var distinct []types.Datum
	var key []byte
	for _, d := range values {
		key = types.AppendDatumKey(key[:0], t, d, types.Order{})
		c.Work(4*stepsPerComparison + len(key))
		if !seen[string(key)] {
			seen[string(key)] = true
			distinct = append(distinct, d)
		}
	}
	return distinct, nil
}

func arrayExtreme(direction int) func(*expr.CallSite, []byte) (types.Datum, error) {
	return func(c *expr.CallSite, array []byte) (types.Datum, error) {
		best := types.Null
		for _, d := range types.Members(c.ArgType(0), array) {
			if !d.Null && (best.Null || types.Compare(c.Expr.Type, d, best)*direction > 0) {
				best = d
			}
		}
		return memberResult(c, best)
	}
}

// resolveArraySum widens integers as sum does, so that the total cannot overflow.
func resolveArraySum(args []*expr.Expr) (*expr.Expr, error) {
	if len(args) != 1 || args[0].Type.Kind != types.KindArray || !args[0].Type.Elem.IsInteger() {
		return nil, nil
	}
	sum := types.Int64
	if args[0].Type.Elem.Kind == types.KindInt64 {
		sum = types.Numeric
	}
	widened, err := expr.Cast(args[0], types.ArrayOf(sum), expr.Implicit)
	if err != nil {
		return nil, err
	}
	return expr.NewCall("array_sum", sum, widened), nil
}

func arraySum(c *expr.CallSite, array []byte) (sum types.Datum, err error) {
	sum.Null = true
	for _, d := range types.Members(c.ArgType(0), array) {
		sum.Null = sum.Null && d.Null
		switch c.Expr.Type.Kind {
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

func arrayToString(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	if args[0].Null || args[1].Null {
		return nil, expr.ErrNull
	}
	base, _ := c.ArgType(0).Base()
	showNulls := len(args) > 2 && !args[2].Null
	text := c.Buffer()
	var separator []byte
	for _, d := range leavesOf(c, 0, args[0].Bytes) {
		switch {
		case !d.Null:
			c.Scratch(2 * (len(text) + textsize.Of(textsize.Plain, base, d)))
			text = types.AppendText(append(text, separator...), base, d, c.Context.Zone)
		case showNulls:
			text = append(append(text, separator...), args[2].Bytes...)
		default:
			continue
		}
		separator = args[1].Bytes
		c.Work(stepsPerComparison + len(separator))
		c.Scratch(2 * len(text))
		if len(text) > expr.MaxVectorBytes {
			return nil, c.Abort(expr.ErrTooLarge)
		}
	}
	return text, nil
}

// splitString cuts text at a delimiter, or into characters if that is NULL. A piece that equals
// the third argument becomes NULL.
func splitString(c *expr.CallSite, args []types.Datum) ([]types.Datum, error) {
	text, delimiter := asString(args[0].Bytes), asString(args[1].Bytes)
	pieces := []string{text}
	switch {
	case text == "":
		return nil, nil
	case delimiter != "" || args[1].Null:
		count := strings.Count(text, delimiter)
		if count > types.MaxArrayLength {
			return nil, types.ErrArrayTooLong
		}
		c.Scratch(expr.ValueScratchBytes*count + 2*len(text))
		pieces = strings.Split(text, delimiter)
	}
	return tabulate(len(pieces), func(i int) types.Datum {
		if len(args) > 2 && !args[2].Null && pieces[i] == asString(args[2].Bytes) {
			return types.Null
		}
		return types.TextDatum(pieces[i])
	}), nil
}

func stringToArray(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	if args[0].Null {
		return nil, expr.ErrNull
	}
	pieces, err := splitString(c, args)
	if err != nil {
		return nil, err
	}
	return constructArray(c, pieces)
}

func stringToTable(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
	pieces, err := splitString(c, args)
	return eachOf(pieces), err
}
