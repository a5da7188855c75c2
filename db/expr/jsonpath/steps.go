package jsonpath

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
	invalidSubscript  sqlerr.Code = "22033"
	nonNumericItem    sqlerr.Code = "22036"
	singletonRequired sqlerr.Code = "22038"
	arrayNotFound     sqlerr.Code = "22039"
	memberNotFound    sqlerr.Code = "2203A"
	numberNotFound    sqlerr.Code = "2203B"
	objectNotFound    sqlerr.Code = "2203C"
)

const lastLevel = math.MaxInt32

var jsonNull = types.JSON{byte(types.JSONNull)}

func jsonInteger(n int) types.JSON {
	return types.AppendJSONNumber(nil, types.DecimalFromInt(int64(n)))
}

// step appends what an accessor, filter or method makes of one item.
type step func(s *scope, out []types.JSON, item types.JSON) ([]types.JSON, error)

func appendJSONValues(out []types.JSON, container types.JSON) []types.JSON {
	for _, value := range container.Items() {
		out = append(out, value)
	}
	return out
}

func memberStep(key []byte) step {
	return func(s *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		if value := item.Field(key); value != nil {
			return append(out, value), nil
		}
		return out, s.misfit(memberNotFound, "JSON value does not contain the key that the jsonpath names")
	}
}

func everyMemberStep(s *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
	if item.Kind() != types.JSONObject {
		return out, s.misfit(objectNotFound, "jsonpath wildcard member accessor can only be applied to an object")
	}
	return appendJSONValues(out, item), nil
}

// elementsStep takes the given ranges of an array, or all of it if there are none.
func elementsStep(ranges [][2]sequence) step {
	return func(s *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		elements := []types.JSON{item}
		if item.Kind() == types.JSONArray {
			elements = appendJSONValues(nil, item)
		} else if s.strict {
			return out, s.misfit(arrayNotFound, "jsonpath array accessor can only be applied to an array")
		}
		if ranges == nil {
			return append(out, elements...), nil
		}
		defer func(outer int) { s.last = outer }(s.last)
		s.last = len(elements) - 1
		for _, r := range ranges {
			first, err := r[0].index(s)
			last, lastErr := r[1].index(s)
			err = cmp.Or(err, lastErr, s.check(out))
			if err == nil && (first < 0 || first > last || last > s.last) {
				err = s.misfit(invalidSubscript, "jsonpath array subscript is out of bounds")
			}
			if err != nil {
				return out, err
			}
			first = max(first, 0)
			last = min(last, s.last)
			if first <= last {
				out = append(out, elements[first:last+1]...)
			}
		}
		return out, nil
	}
}

func (v sequence) number(s *scope, code sqlerr.Code, role string) (types.Decimal, error) {
	items, err := v(s)
	if err != nil || len(items) != 1 || items[0].Kind() != types.JSONNumber {
		return types.Decimal{}, cmp.Or[error](err, sqlerr.New(code, "jsonpath %s is not a single numeric value", role))
	}
	return items[0].Number(), nil
}

func (v sequence) index(s *scope) (int, error) {
	n, err := v.number(s, invalidSubscript, "array subscript")
	if f := n.Float64(); math.Abs(f) <= math.MaxInt32 {
		return int(f), err
	}
	return 0, sqlerr.New(invalidSubscript, "jsonpath array subscript is out of integer range")
}

// descendantsStep is .**, which yields the values at a range of depths. A range that starts at "last" yields
// the scalars at any depth.
func descendantsStep(first, last int) step {
	var walk func(out []types.JSON, item types.JSON, level int) []types.JSON
	walk = func(out []types.JSON, item types.JSON, level int) []types.JSON {
		if level >= first || first == lastLevel && level > 0 && item.IsScalar() {
			out = append(out, item)
		}
		if level < last {
			for _, value := range item.Items() {
				out = walk(out, value, level+1)
			}
		}
		return out
	}
	return func(_ *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		return walk(out, item, 0), nil
	}
}

func filterStep(keep predicate) step {
	return func(s *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		outer := s.current
		s.current = item
		if keep(s) == True {
			out = append(out, item)
		}
		s.current = outer
		return out, nil
	}
}

func typeMethod(_ *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
	return append(out, types.AppendJSONString(nil, []byte(item.Kind().String()))), nil
}

func sizeMethod(s *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
	switch {
	case item.Kind() == types.JSONArray:
		return append(out, jsonInteger(item.Len())), nil
	case s.strict:
		return out, s.misfit(arrayNotFound, "jsonpath item method .size() can only be applied to an array")
	}
	return append(out, jsonInteger(1)), nil
}

func numberMethod(name string) step {
	return func(_ *scope, out []types.JSON, item types.JSON) (_ []types.JSON, err error) {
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
			if f := n.Float64(); math.IsInf(f, 0) || f == 0 && n.Sign() != 0 { // no double holds it
				n = types.DecimalNaN
			}
		}
		if err != nil || !n.IsFinite() {
			return out, sqlerr.New(nonNumericItem, "jsonpath item method .%s() can only be applied to a numeric value", name)
		}
		return append(out, types.AppendJSONNumber(nil, n)), nil
	}
}

func signStep(sign string) step {
	return func(_ *scope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		if item.Kind() != types.JSONNumber {
			return out, sqlerr.New(numberNotFound, "operand of unary jsonpath operator %s is not a numeric value", sign)
		}
		if sign == "-" {
			item = types.AppendJSONNumber(nil, item.Number().Neg())
		}
		return append(out, item), nil
	}
}

var operators = map[string]func(a, b types.Decimal) (types.Decimal, error){
	"+": types.Decimal.Add, "-": types.Decimal.Sub, "*": types.Decimal.Mul, "/": types.Decimal.Div, "%": types.Decimal.Mod,
}

func arithmetic(operator string, left, right sequence) sequence {
	left, right = left.unwrapped(), right.unwrapped()
	return func(s *scope) ([]types.JSON, error) {
		a, err := left.number(s, singletonRequired, "left operand")
		b, rightErr := right.number(s, singletonRequired, "right operand")
		err = cmp.Or(err, rightErr)
		if err == nil {
			a, err = operators[operator](a, b)
		}
		if err != nil {
			return nil, err
		}
		return []types.JSON{types.AppendJSONNumber(nil, a)}, nil
	}
}

// pairTest is a predicate's test of one pair of items.
type pairTest func(a, b types.JSON) Truth

func compareItems(operator string) pairTest {
	operator = strings.Replace(operator, "!=", "<>", 1)
	return func(a, b types.JSON) Truth {
		switch {
		case (a.Kind() == types.JSONNull) != (b.Kind() == types.JSONNull):
			return truthOf(operator == "<>")
		case !a.IsScalar() || a.Kind().String() != b.Kind().String():
			return Unknown
		}
		// An operator holds if it has the symbol of the actual order: "<=" and "<>" both have "<".
		symbol := "<=>"[1+cmp.Compare(a.Compare(b), 0)]
		return truthOf(strings.IndexByte(operator, symbol) >= 0)
	}
}

func startsWith(a, b types.JSON) Truth {
	if a.Kind() != types.JSONString || b.Kind() != types.JSONString {
		return Unknown
	}
	return truthOf(bytes.HasPrefix(a.Text(), b.Text()))
}
