package jsonpath

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/decimal"
	"github.com/freshet-db/freshet/db/types/jsonb"
	"github.com/freshet-db/freshet/db/types/regex"
)

// The SQL/JSON errors, which a predicate or a silent call turns into an unknown result.
const (
	invalidDatetime   sqlerr.Code = "22031"
	invalidSubscript  sqlerr.Code = "22033"
	nonNumericItem    sqlerr.Code = "22036"
	singletonRequired sqlerr.Code = "22038"
	arrayNotFound     sqlerr.Code = "22039"
	memberNotFound    sqlerr.Code = "2203A"
	numberNotFound    sqlerr.Code = "2203B"
	objectNotFound    sqlerr.Code = "2203C"
)

const lastLevel = math.MaxInt32

var jsonNull = jsonb.Value{byte(jsonb.Null)}

func jsonInteger(n int) jsonb.Value {
	return jsonb.AppendNumber(nil, decimal.FromInt(int64(n)))
}

// step appends what an accessor, filter or method makes of one item.
type step func(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error)

func appendJSONValues(out []jsonb.Value, container jsonb.Value) []jsonb.Value {
	for _, value := range container.Items() {
		out = append(out, value)
	}
	return out
}

func memberStep(key []byte) step {
	return func(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
		if value := item.Field(key); value != nil {
			return append(out, value), nil
		}
		return out, s.misfit(memberNotFound, "JSON value does not contain the key that the jsonpath names")
	}
}

func everyMemberStep(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
	if item.Kind() != jsonb.Object {
		return out, s.misfit(objectNotFound, "jsonpath wildcard member accessor can only be applied to an object")
	}
	return appendJSONValues(out, item), nil
}

// elementsStep takes the given ranges of an array, or all of it if there are none. A range of one index
// has no second bound.
func elementsStep(ranges [][2]sequence) step {
	return func(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
		elements := []jsonb.Value{item}
		if item.Kind() == jsonb.Array {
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
			last := first
			if err == nil && r[1] != nil {
				last, err = r[1].index(s)
			}
			err = cmp.Or(err, s.check(out, 0))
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
	if err != nil || len(items) != 1 || items[0].Kind() != jsonb.Number {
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
	var walk func(s *scope, out []jsonb.Value, item jsonb.Value, level int) []jsonb.Value
	walk = func(s *scope, out []jsonb.Value, item jsonb.Value, level int) []jsonb.Value {
		if level >= first || first == lastLevel && level > 0 && item.IsScalar() {
			out = append(out, item)
			s.Watcher.Scratch(itemBytes * len(out))
		}
		if level < last {
			for _, value := range item.Items() {
				out = walk(s, out, value, level+1)
			}
		}
		return out
	}
	return func(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
		return walk(s, out, item, 0), nil
	}
}

func filterStep(keep predicate) step {
	return func(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
		outer := s.current
		s.current = item
		if keep(s) == True {
			out = append(out, item)
		}
		s.current = outer
		return out, nil
	}
}

func typeMethod(_ *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
	name := item.Kind().String()
	if item.Kind() == datetimeKind {
		name = datetimeOf(item).typeName()
	}
	return append(out, jsonb.AppendString(nil, []byte(name))), nil
}

// keyValueMethod yields an object for each pair of an object. Those of one object share an id, which is 0 for
// the root.
func keyValueMethod(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
	if item.Kind() != jsonb.Object {
		return out, sqlerr.New(objectNotFound, "jsonpath item method .keyvalue() can only be applied to an object")
	}
	if s.objectIDs == nil {
		s.objectIDs = map[*byte]int{&s.root[0]: 0}
	}
	id, seen := s.objectIDs[&item[0]]
	if !seen {
		id = len(s.objectIDs)
		s.objectIDs[&item[0]] = id
	}
	for key, value := range item.Items() {
		pair := jsonb.AppendContainer(nil, jsonb.Object, []jsonb.Item{
			{Key: []byte("id"), Value: jsonInteger(id)},
			{Key: []byte("key"), Value: jsonb.AppendString(nil, key)},
			{Key: []byte("value"), Value: value},
		})
		s.madeBytes += len(pair)
		if s.madeBytes > jsonb.MaxBytes {
			return out, s.abort(sqlerr.New(sqlerr.ProgramLimitExceeded, "jsonpath makes more than %d bytes", jsonb.MaxBytes))
		}
		out = append(out, pair)
	}
	return out, nil
}

func sizeMethod(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
	switch {
	case item.Kind() == jsonb.Array:
		return append(out, jsonInteger(item.Len())), nil
	case s.strict:
		return out, s.misfit(arrayNotFound, "jsonpath item method .size() can only be applied to an array")
	}
	return append(out, jsonInteger(1)), nil
}

func numberMethod(name string) step {
	return func(_ *scope, out []jsonb.Value, item jsonb.Value) (_ []jsonb.Value, err error) {
		var n types.Decimal
		switch {
		case name == "double" && item.Kind() == jsonb.String:
			var d types.Datum
			d, err = types.ParseText(types.Float64, item.Text(), nil)
			n = decimal.FromFloat(d.Float, 64)
		case item.Kind() != jsonb.Number:
			n = decimal.NaN
		case name == "abs":
			n = item.Number().Abs()
		case name == "floor":
			n, err = item.Number().Floor()
		case name == "ceiling":
			n, err = item.Number().Ceil()
		default:
			n = item.Number()
			if f := n.Float64(); math.IsInf(f, 0) || f == 0 && n.Sign() != 0 { // no double holds it
				n = decimal.NaN
			}
		}
		if err != nil || !n.IsFinite() {
			return out, sqlerr.New(nonNumericItem, "jsonpath item method .%s() can only be applied to a numeric value", name)
		}
		return append(out, jsonb.AppendNumber(nil, n)), nil
	}
}

func signStep(sign string) step {
	return func(_ *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
		if item.Kind() != jsonb.Number {
			return out, sqlerr.New(numberNotFound, "operand of unary jsonpath operator %s is not a numeric value", sign)
		}
		if sign == "-" {
			item = jsonb.AppendNumber(nil, item.Number().Neg())
		}
		return append(out, item), nil
	}
}

var operators = map[string]func(a, b types.Decimal) (types.Decimal, error){
	"+": types.Decimal.Add, "-": types.Decimal.Sub, "*": types.Decimal.Mul, "/": types.Decimal.Div, "%": types.Decimal.Mod,
}

func arithmetic(operator string, left, right sequence) sequence {
	left, right = left.unwrapped(), right.unwrapped()
	return func(s *scope) ([]jsonb.Value, error) {
		a, err := left.number(s, singletonRequired, "left operand")
		b, rightErr := right.number(s, singletonRequired, "right operand")
		err = cmp.Or(err, rightErr)
		if err == nil {
			a, err = operators[operator](a, b)
		}
		if err != nil {
			return nil, err
		}
		return []jsonb.Value{jsonb.AppendNumber(nil, a)}, nil
	}
}

// pairTest is a predicate's test of one pair of items.
type pairTest func(s *scope, a, b jsonb.Value) Truth

func compareItems(operator string) pairTest {
	operator = strings.Replace(operator, "!=", "<>", 1)
	// An operator holds if it has the symbol of the actual order: "<=" and "<>" both have "<".
	holds := func(order int) Truth {
		return truthOf(strings.IndexByte(operator, "<=>"[1+cmp.Compare(order, 0)]) >= 0)
	}
	return func(s *scope, a, b jsonb.Value) Truth {
		switch {
		case (a.Kind() == jsonb.Null) != (b.Kind() == jsonb.Null):
			return truthOf(operator == "<>")
		case !a.IsScalar() || a.Kind().String() != b.Kind().String():
			return Unknown
		case a.Kind() != datetimeKind:
			return holds(a.Compare(b))
		}
		if order, ok := s.compareDatetimes(datetimeOf(a), datetimeOf(b)); ok {
			return holds(order)
		}
		return Unknown
	}
}

func likeRegex(re *regex.Regex) pairTest {
	return func(s *scope, subject, _ jsonb.Value) Truth {
		if subject.Kind() != jsonb.String {
			return Unknown
		}
		matched, err := re.Matches(s.Watcher, string(subject.Text()))
		if s.abort(err) != nil {
			return Unknown
		}
		return truthOf(matched)
	}
}

func startsWith(_ *scope, a, b jsonb.Value) Truth {
	if a.Kind() != jsonb.String || b.Kind() != jsonb.String {
		return Unknown
	}
	return truthOf(bytes.HasPrefix(a.Text(), b.Text()))
}
