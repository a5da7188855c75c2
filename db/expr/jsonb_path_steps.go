package expr

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// The SQL/JSON errors, which a predicate or a silent call turns into an unknown result.
const (
	pathInvalidSubscript  sqlerr.Code = "22033"
	pathNonNumericItem    sqlerr.Code = "22036"
	pathSingletonRequired sqlerr.Code = "22038"
	pathArrayNotFound     sqlerr.Code = "22039"
	pathMemberNotFound    sqlerr.Code = "2203A"
	pathNumberNotFound    sqlerr.Code = "2203B"
	pathObjectNotFound    sqlerr.Code = "2203C"
)

const lastPathLevel = math.MaxInt32

var jsonNull = types.JSON{byte(types.JSONNull)}

func jsonInteger(n int) types.JSON {
	return types.AppendJSONNumber(nil, types.DecimalFromInt(int64(n)))
}

// pathStep appends what an accessor, filter or method makes of one item.
type pathStep func(s *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error)

func appendJSONValues(out []types.JSON, container types.JSON) []types.JSON {
	for _, value := range container.Items() {
		out = append(out, value)
	}
	return out
}

func pathMember(key []byte) pathStep {
	return func(s *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		if value := item.Field(key); value != nil {
			return append(out, value), nil
		}
		return out, s.misfit(pathMemberNotFound, "JSON value does not contain the key that the jsonpath names")
	}
}

func pathEveryMember(s *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
	if item.Kind() != types.JSONObject {
		return out, s.misfit(pathObjectNotFound, "jsonpath wildcard member accessor can only be applied to an object")
	}
	return appendJSONValues(out, item), nil
}

// pathElements takes the given ranges of an array, or all of it if there are none.
func pathElements(ranges [][2]pathValues) pathStep {
	return func(s *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		elements := []types.JSON{item}
		if item.Kind() == types.JSONArray {
			elements = appendJSONValues(nil, item)
		} else if s.strict {
			return out, s.misfit(pathArrayNotFound, "jsonpath array accessor can only be applied to an array")
		}
		if ranges == nil {
			return append(out, elements...), nil
		}
		defer func(outer int) { s.last = outer }(s.last)
		s.last = len(elements) - 1
		for _, r := range ranges {
			first, err := r[0].index(s)
			last, lastErr := r[1].index(s)
			if err = cmp.Or(err, lastErr, s.check(out)); err == nil && (first < 0 || first > last || last > s.last) {
				err = s.misfit(pathInvalidSubscript, "jsonpath array subscript is out of bounds")
			}
			if err != nil {
				return out, err
			}
			first, last = max(first, 0), min(last, s.last)
			if first <= last {
				out = append(out, elements[first:last+1]...)
			}
		}
		return out, nil
	}
}

func (v pathValues) number(s *pathScope, code sqlerr.Code, role string) (types.Decimal, error) {
	items, err := v(s)
	if err != nil || len(items) != 1 || items[0].Kind() != types.JSONNumber {
		return types.Decimal{}, cmp.Or[error](err, sqlerr.New(code, "jsonpath %s is not a single numeric value", role))
	}
	return items[0].Number(), nil
}

func (v pathValues) index(s *pathScope) (int, error) {
	n, err := v.number(s, pathInvalidSubscript, "array subscript")
	if f := n.Float64(); math.Abs(f) <= math.MaxInt32 {
		return int(f), err
	}
	return 0, sqlerr.New(pathInvalidSubscript, "jsonpath array subscript is out of integer range")
}

// pathDescendants takes the values at a range of depths. From "last" it takes the scalars.
func pathDescendants(first, last int) pathStep {
	var walk func(out []types.JSON, item types.JSON, level int) []types.JSON
	walk = func(out []types.JSON, item types.JSON, level int) []types.JSON {
		if level >= first || first == lastPathLevel && level > 0 && item.IsScalar() {
			out = append(out, item)
		}
		if level < last {
			for _, value := range item.Items() {
				out = walk(out, value, level+1)
			}
		}
		return out
	}
	return func(_ *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		return walk(out, item, 0), nil
	}
}

func pathFilter(keep pathPredicate) pathStep {
	return func(s *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		outer := s.current
		s.current = item
		if keep(s) == pathTrue {
			out = append(out, item)
		}
		s.current = outer
		return out, nil
	}
}

func pathTypeName(_ *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
	return append(out, types.AppendJSONString(nil, []byte(item.Kind().String()))), nil
}

func pathSize(s *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
	switch {
	case item.Kind() == types.JSONArray:
		return append(out, jsonInteger(item.Len())), nil
	case s.strict:
		return out, s.misfit(pathArrayNotFound, "jsonpath item method .size() can only be applied to an array")
	}
	return append(out, jsonInteger(1)), nil
}

func pathNumberMethod(name string) pathStep {
	return func(_ *pathScope, out []types.JSON, item types.JSON) (_ []types.JSON, err error) {
		var n types.Decimal
		switch {
		case name == "double" && item.Kind() == types.JSONString:
			var d types.Datum
			d, err = types.ParseText(types.Float64, item.Text(), nil)
			n = types.DecimalFromFloat(d.Float, 64)
		case item.Kind() != types.JSONNumber:
			n = types.DecimalNaN
		case name == "abs":
			n = item.Number().Abs()
		case name == "floor":
			n, err = item.Number().Floor()
		case name == "ceiling":
			n, err = item.Number().Ceil()
		default:
			n = item.Number()
			_, err = jsonNumberAs(n, types.Float64)
		}
		if err != nil || !n.IsFinite() {
			return out, sqlerr.New(pathNonNumericItem, "jsonpath item method .%s() can only be applied to a numeric value", name)
		}
		return append(out, types.AppendJSONNumber(nil, n)), nil
	}
}

func pathSign(sign string) pathStep {
	return func(_ *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		if item.Kind() != types.JSONNumber {
			return out, sqlerr.New(pathNumberNotFound, "operand of unary jsonpath operator %s is not a numeric value", sign)
		}
		if sign == "-" {
			item = types.AppendJSONNumber(nil, item.Number().Neg())
		}
		return append(out, item), nil
	}
}

var pathOperators = map[string]func(a, b types.Decimal) (types.Decimal, error){
	"+": types.Decimal.Add, "-": types.Decimal.Sub, "*": types.Decimal.Mul, "/": types.Decimal.Div, "%": types.Decimal.Mod,
}

func pathArithmetic(operator string, left, right pathValues) pathValues {
	left, right = left.unwrapped(), right.unwrapped()
	return func(s *pathScope) ([]types.JSON, error) {
		a, err := left.number(s, pathSingletonRequired, "left operand")
		b, rightErr := right.number(s, pathSingletonRequired, "right operand")
		if err = cmp.Or(err, rightErr); err == nil {
			a, err = pathOperators[operator](a, b)
		}
		if err != nil {
			return nil, err
		}
		return []types.JSON{types.AppendJSONNumber(nil, a)}, nil
	}
}

// pathTest is a predicate's test of one pair of items.
type pathTest func(a, b types.JSON) pathTruth

func comparePathItems(operator string) pathTest {
	operator = strings.Replace(operator, "!=", "<>", 1)
	return func(a, b types.JSON) pathTruth {
		switch {
		case (a.Kind() == types.JSONNull) != (b.Kind() == types.JSONNull):
			return pathTruthOf(operator == "<>")
		case !a.IsScalar() || a.Kind().String() != b.Kind().String():
			return pathUnknown
		}
		return pathTruthOf(strings.IndexByte(operator, "<=>"[1+cmp.Compare(a.Compare(b), 0)]) >= 0)
	}
}

func pathStartsWith(a, b types.JSON) pathTruth {
	if a.Kind() != types.JSONString || b.Kind() != types.JSONString {
		return pathUnknown
	}
	return pathTruthOf(bytes.HasPrefix(a.Text(), b.Text()))
}
