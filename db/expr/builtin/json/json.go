// Package json defines the built-in functions, operators and casts of json, jsonb and jsonpath.
// Their answers are tested in package builtin.
//
// The files whose names start with text are json's, whose values are text. Most others are jsonb's.
package json

import (
	"iter"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
	"github.com/freshet-db/freshet/db/types/rawjson"
)

// Define registers them with package expr. Package builtin calls it, once.
func Define() {
	defineJSONAccess()
	defineJSONBuilders()
	defineJSONConstructors()
	defineJSONEdits()
	defineJSONPaths()
	defineAssignment()
	definePopulators()
	defineTextAccess()
	defineTextBuilders()
	defineFormerMeanings()
	refuseComparingElements()
}

// defineFormerMeanings keeps the first release's plans running. There, each json function was its jsonb twin.
func defineFormerMeanings() {
	for name := range strings.FieldsSeq(`to_json json_extract_path json_extract_path_text json_typeof json_array_length
		json_array_elements json_array_elements_text json_each json_each_text json_object_keys json_build_array
		json_build_object json_object json_populate_record json_populate_recordset json_strip_nulls`) {
		expr.DefineFormerMeaning(name, strings.Replace(name, "json", "jsonb", 1))
	}
	expr.DefineFormerMeaning("row_to_json", "to_jsonb")
	expr.DefineFormerMeaning("array_to_json", "to_jsonb")
}

// refuseComparingElements keeps arrays of json from the functions that compare elements.
func refuseComparingElements() {
	for name := range strings.FieldsSeq(`@> <@ && array_position array_positions array_remove array_replace
		array_sort array_distinct array_min array_max`) {
		expr.DefineResolver(name, func(args []*expr.Expr) (*expr.Expr, error) {
			for _, arg := range args {
				if arg.Type.Kind == types.KindArray && !arg.Type.Comparable() {
					return nil, expr.Incomparable(*arg.Type.Elem, "equality")
				}
			}
			return nil, nil
		})
	}
}

// document is what the values of json and jsonb have in common.
type document[D any] interface {
	jsonb.Value | rawjson.Value
	Kind() jsonb.Kind
	Len() int
	Items() iter.Seq2[[]byte, D]
	Field(key []byte) D
	Element(i int) D
	Text() []byte
	AppendText(dst []byte) []byte
}

// opener returns the value in an argument's bytes.
type opener[D document[D]] func(argument []byte) (D, error)

func openBinary(argument []byte) (jsonb.Value, error) { return argument, nil }

// openText is for a function that leaves strings as they are written.
func openText(argument []byte) (rawjson.Value, error) { return rawjson.Of(argument), nil }

// openDecoded is for a function that reads keys or strings.
func openDecoded(argument []byte) (rawjson.Value, error) {
	v := rawjson.Of(argument)
	return v, v.CheckEscapes()
}

// expectJSON refuses a value of another kind.
func expectJSON[D document[D]](j D, kind jsonb.Kind, function string) error {
	if j.Kind() == kind {
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "cannot call %s on a %s %s", function, typeOf[D](), j.Kind()).
		WithHint("The value must be an %s.", kind)
}

// typeOf returns the SQL type of a document.
func typeOf[D document[D]]() types.Type {
	if _, isText := any(D(nil)).(rawjson.Value); isText {
		return types.Json
	}
	return types.Jsonb
}

// appendJSONAs appends j as it is, or as text: a string's contents, and nothing for a JSON null.
// It reports false where the result is NULL.
func appendJSONAs[D document[D]](dst []byte, j D, kind types.Kind) ([]byte, bool) {
	switch {
	case j == nil || kind != types.KindText:
		return append(dst, j...), j != nil
	case j.Kind() == jsonb.String:
		return append(dst, j.Text()...), true
	case j.Kind() == jsonb.Null:
		return dst, false
	}
	return j.AppendText(dst), true
}

// foundJSON returns j, which is nil if nothing was found, in the call's result type.
func foundJSON[D document[D]](c *expr.CallSite, j D) ([]byte, error) {
	if result, ok := appendJSONAs(c.Buffer(), j, c.Expr.Type.Kind); ok {
		return result, nil
	}
	return nil, expr.ErrNull
}

// leavesOf returns the innermost elements of an array, of any dimensions, that has the type of argument i.
func leavesOf(c *expr.CallSite, i int, array []byte) []types.Datum {
	return c.Leaves(c.ArgType(i), array)
}

// unpack appends the items of an array or object, once it has reserved room for them and for a copy of the value.
func unpack(c *expr.CallSite, items []jsonb.Item, j jsonb.Value) []jsonb.Item {
	c.Scratch(expr.ValueScratchBytes*(len(items)+j.Len()) + 2*len(j))
	c.Work(len(j))
	return j.AppendItems(slices.Grow(items, j.Len()))
}
