package json

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
	"github.com/freshet-db/freshet/db/types/textsize"
)

func defineJSONAccess() {
	expr.Define("->(jsonb, text) jsonb", expr.Lift2(jsonField), expr.NeverFails)
	expr.Define("->>(jsonb, text) text", expr.Lift2(jsonField), expr.NeverFails)
	expr.Define("->(jsonb, int4) jsonb", expr.Lift2(jsonElement), expr.NeverFails)
	expr.Define("->>(jsonb, int4) text", expr.Lift2(jsonElement), expr.NeverFails)
	expr.Define("#>(jsonb, text[]) jsonb", expr.Lift2(jsonAtPathArray), expr.NeverFails)
	expr.Define("#>>(jsonb, text[]) text", expr.Lift2(jsonAtPathArray), expr.NeverFails)
	expr.Define("jsonb_extract_path(jsonb, text...) jsonb", expr.LiftDatums(jsonAtPathArguments), expr.NeverFails)
	expr.Define("jsonb_extract_path_text(jsonb, text...) text", expr.LiftDatums(jsonAtPathArguments), expr.NeverFails)

	expr.Define("@>(jsonb, jsonb) bool", expr.Lift2(func(c *expr.CallSite, whole, part []byte) (bool, error) {
		return jsonContains(c, whole, part), nil
	}), expr.NeverFails)
	expr.Define("<@(jsonb, jsonb) bool", expr.Lift2(func(c *expr.CallSite, part, whole []byte) (bool, error) {
		return jsonContains(c, whole, part), nil
	}), expr.NeverFails)
	expr.Define("?(jsonb, text) bool", expr.Pure2(jsonHasKey), expr.NeverFails)
	expr.Define("?|(jsonb, text[]) bool", expr.Lift2(jsonHasKeys(true)), expr.NeverFails)
	expr.Define("?&(jsonb, text[]) bool", expr.Lift2(jsonHasKeys(false)), expr.NeverFails)
	texts := types.ArrayOf(types.Text)
	defineOperatorFunction("jsonb_contains", "@>", types.Jsonb)
	defineOperatorFunction("jsonb_contained", "<@", types.Jsonb)
	defineOperatorFunction("jsonb_exists", "?", types.Text)
	defineOperatorFunction("jsonb_exists_any", "?|", texts)
	defineOperatorFunction("jsonb_exists_all", "?&", texts)
	defineOperatorFunction("jsonb_object_field", "->", types.Text)
	defineOperatorFunction("jsonb_object_field_text", "->>", types.Text)
	defineOperatorFunction("jsonb_array_element", "->", types.Int32)
	defineOperatorFunction("jsonb_array_element_text", "->>", types.Int32)
	defineOperatorFunction("jsonb_concat", "||", types.Jsonb)
	defineOperatorFunction("jsonb_delete", "-", types.Text, types.Int32, texts)
	defineOperatorFunction("jsonb_delete_path", "#-", texts)

	expr.Define("jsonb_typeof(jsonb) text", expr.Pure1(func(j []byte) string {
		return jsonb.Value(j).Kind().String()
	}), expr.NeverFails)
	expr.Define("jsonb_array_length(jsonb) int4", jsonArrayLength(openBinary))
	expr.Define("jsonb_pretty(jsonb) text", expr.Lift1(func(c *expr.CallSite, j []byte) ([]byte, error) {
		c.ScratchForText(textsize.PrettyJSON, types.Datum{Bytes: j})
		return jsonb.Value(j).AppendPretty(c.Buffer()), nil
	}), expr.NeverFails)

	expr.DefineSet("jsonb_array_elements(jsonb) (value jsonb)", eachJSONItem(openBinary, jsonb.Array))
	expr.DefineSet("jsonb_array_elements_text(jsonb) (value text)", eachJSONItem(openBinary, jsonb.Array))
	expr.DefineSet("jsonb_each(jsonb) (key text, value jsonb)", eachJSONItem(openBinary, jsonb.Object))
	expr.DefineSet("jsonb_each_text(jsonb) (key text, value text)", eachJSONItem(openBinary, jsonb.Object))
	expr.DefineSet("jsonb_object_keys(jsonb) text", eachJSONKey(openBinary))

	for _, name := range []string{"bool", "int2", "int4", "int8", "float4", "float8", "numeric"} {
		cast := castJSONScalar(expr.SignatureType(name))
		expr.DefineCast("jsonb", name, expr.Explicit, expr.Lift1(cast))
		expr.DefineCast("json", name, expr.Explicit, expr.Lift1(func(c *expr.CallSite, text []byte) (types.Datum, error) {
			j, err := types.ParseJSON(nil, text)
			if err != nil {
				return types.Null, err
			}
			return cast(c, j)
		}))
	}
}

// defineOperatorFunction registers the function behind an operator whose left operand is jsonb, and whose right
// one has the first of the types that fits. The operator's other overloads play no part in typing a literal.
func defineOperatorFunction(name, operator string, rightTypes ...types.Type) {
	expr.DefineResolver(name, func(args []*expr.Expr) (*expr.Expr, error) {
		if len(args) != 2 || !expr.CanCast(args[0].Type, types.Jsonb, expr.Implicit) {
			return nil, nil
		}
		fitting := slices.IndexFunc(rightTypes, func(t types.Type) bool { return expr.CanCast(args[1].Type, t, expr.Implicit) })
		if fitting < 0 {
			return nil, nil
		}
		wanted := []types.Type{types.Jsonb, rightTypes[fitting]}
		operands, err := expr.MapExprs(args, func(i int, arg *expr.Expr) (*expr.Expr, error) { return expr.Coerce(arg, wanted[i]) })
		if err != nil {
			return nil, err
		}
		return expr.Call(operator, operands...)
	})
}

func jsonField(c *expr.CallSite, j, key []byte) ([]byte, error) {
	return foundJSON(c, jsonb.Value(j).Field(key))
}

// jsonElement treats a scalar as an array of one element, as PostgreSQL does.
func jsonElement(c *expr.CallSite, j []byte, index int64) ([]byte, error) {
	if jsonb.Value(j).IsScalar() && (index == 0 || index == -1) {
		return foundJSON(c, jsonb.Value(j))
	}
	return foundJSON(c, jsonb.Value(j).Element(int(index)))
}

func jsonIndex(step []byte) (index int, ok bool) {
	n, err := strconv.ParseInt(string(step), 10, 32)
	return int(n), err == nil
}

func jsonAtPath(j jsonb.Value, path []types.Datum) jsonb.Value {
	for _, step := range path {
		if j == nil || step.Null {
			return nil
		}
		if j.Kind() != jsonb.Array {
			j = j.Field(step.Bytes)
		} else if index, ok := jsonIndex(step.Bytes); ok {
			j = j.Element(index)
		} else {
			return nil
		}
	}
	return j
}

func jsonAtPathArray(c *expr.CallSite, j, path []byte) ([]byte, error) {
	var steps [8]types.Datum
	return foundJSON(c, jsonAtPath(j, types.AppendLeaves(steps[:0], c.ArgType(1), path)))
}

func jsonAtPathArguments(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	return foundJSON(c, jsonAtPath(args[0].Bytes, args[1:]))
}

// jsonContains is @>. Only at the top may an array contain a bare scalar.
func jsonContains(c *expr.CallSite, whole, part []byte) bool {
	if jsonb.Value(whole).Kind() == jsonb.Array && jsonb.Value(part).IsScalar() {
		return someElementContains(c, whole, part)
	}
	return jsonIncludes(c, whole, part)
}

func jsonIncludes(c *expr.CallSite, whole, part jsonb.Value) bool {
	if whole == nil || whole.Kind() != part.Kind() {
		return false
	}
	for key, value := range part.Items() {
		c.Work(len(whole))
		if part.Kind() == jsonb.Object && !jsonIncludes(c, whole.Field(key), value) ||
			part.Kind() == jsonb.Array && !someElementContains(c, whole, value) {
			return false
		}
	}
	return !part.IsScalar() || whole.Compare(part) == 0
}

func someElementContains(c *expr.CallSite, array, part jsonb.Value) bool {
	for _, element := range array.Items() {
		if jsonIncludes(c, element, part) {
			return true
		}
	}
	return false
}

func isJSONString(j jsonb.Value, text []byte) bool {
	return j.Kind() == jsonb.String && bytes.Equal(j.Text(), text)
}

// jsonHasKey is ?, which also finds a string in an array or on its own.
func jsonHasKey(value, key []byte) bool {
	j := jsonb.Value(value)
	if j.Kind() == jsonb.Object {
		return j.Field(key) != nil
	}
	for _, element := range j.Items() {
		if isJSONString(element, key) {
			return true
		}
	}
	return isJSONString(j, key)
}

// jsonHasKeys is ?| if anyKey is set, and otherwise ?&.
func jsonHasKeys(anyKey bool) func(*expr.CallSite, []byte, []byte) (bool, error) {
	return func(c *expr.CallSite, j, keys []byte) (bool, error) {
		decides := func(key types.Datum) bool {
			c.Work(len(j))
			return !key.Null && jsonHasKey(j, key.Bytes) == anyKey
		}
		return slices.ContainsFunc(leavesOf(c, 1, keys), decides) == anyKey, nil
	}
}

// castJSONScalar converts a boolean or a number. A JSON null gives NULL.
func castJSONScalar(to types.Type) func(*expr.CallSite, []byte) (types.Datum, error) {
	return func(_ *expr.CallSite, value []byte) (types.Datum, error) {
		switch j := jsonb.Value(value); {
		case j.Kind() == jsonb.Null:
			return types.Null, nil
		case to.Kind == types.KindBool && (j.Kind() == jsonb.True || j.Kind() == jsonb.False):
			return types.BoolDatum(j.Kind() == jsonb.True), nil
		case to.Kind != types.KindBool && j.Kind() == jsonb.Number:
			return jsonNumberAs(j.Number(), to)
		default:
			return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "cannot cast jsonb %s to type %s", j.Kind(), to)
		}
	}
}

func jsonNumberAs(n types.Decimal, to types.Type) (types.Datum, error) {
	switch {
	case to.Kind == types.KindNumeric:
		return types.Datum{Decimal: n}, nil
	case to.IsInteger():
		v, ok := n.Int64()
		if least, greatest := to.IntRange(); !ok || v < least || v > greatest {
			return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", to)
		}
		return types.IntDatum(v), nil
	}
	if f := n.Float64(); to.Kind == types.KindFloat64 && !math.IsInf(f, 0) && cmp.Compare(f, 0) == n.Sign() {
		return types.Datum{Float: f}, nil
	}
	return types.ParseText(to, n.Append(nil), nil)
}
