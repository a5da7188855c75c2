package json

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
	"github.com/freshet-db/freshet/db/types/rawjson"
)

func defineTextAccess() {
	for _, result := range []struct{ arrow, suffix, typeName string }{{">", "", "json"}, {">>", "_text", "text"}} {
		for _, name := range []string{"-" + result.arrow, "json_object_field" + result.suffix} {
			expr.Define(name+"(json, text) "+result.typeName, expr.Lift2(textField))
		}
		for _, name := range []string{"-" + result.arrow, "json_array_element" + result.suffix} {
			expr.Define(name+"(json, int4) "+result.typeName, expr.Lift2(textElement))
		}
		expr.Define("#"+result.arrow+"(json, text[]) "+result.typeName, expr.Lift2(textAtPathArray))
		expr.Define("json_extract_path"+result.suffix+"(json, text...) "+result.typeName, expr.LiftDatums(textAtPathArguments))
	}
	expr.Define("json_typeof(json) text", expr.Pure1(func(j []byte) string { return rawjson.Of(j).Kind().String() }), expr.NeverFails)
	expr.Define("json_array_length(json) int4", jsonArrayLength(openText))
	expr.Define("json_strip_nulls(json) json", expr.Lift1(func(c *expr.CallSite, argument []byte) ([]byte, error) {
		j, err := openDecoded(argument)
		return appendWithoutNulls(c, c.Buffer(), j), err
	}))

	expr.DefineSet("json_array_elements(json) (value json)", eachJSONItem(openText, jsonb.Array))
	expr.DefineSet("json_array_elements_text(json) (value text)", eachJSONItem(openDecoded, jsonb.Array))
	expr.DefineSet("json_each(json) (key text, value json)", eachJSONItem(openDecoded, jsonb.Object))
	expr.DefineSet("json_each_text(json) (key text, value text)", eachJSONItem(openDecoded, jsonb.Object))
	expr.DefineSet("json_object_keys(json) text", eachJSONKey(openDecoded))

	expr.Define("is json(text, text) bool", expr.Pure2(isJSONText), expr.NeverFails)
	expr.Define("is_json(text, text, bool) bool", expr.Lift3(isJSON), expr.NeverFails)

	// PostgreSQL makes these casts only in assignments. Programs for the first release count on more.
	expr.DefineCast("json", "jsonb", expr.Implicit, expr.Lift1(func(c *expr.CallSite, j []byte) ([]byte, error) {
		return types.ParseJSON(c.Buffer(), j)
	}))
	expr.DefineCast("jsonb", "json", expr.Implicit, expr.WriteText, expr.NeverFails)
	expr.DefineResolver("||", resolveTextConcatenation)
}

// resolveTextConcatenation joins a json value and a literal that is not JSON as text, as in '[' || j || ']'.
// With one that is JSON, both become jsonb, as in the first release.
func resolveTextConcatenation(args []*expr.Expr) (*expr.Expr, error) {
	at := slices.IndexFunc(args, func(e *expr.Expr) bool { return e.Op == expr.OpConst && e.Type.Kind == types.KindUnknown })
	if len(args) != 2 || at < 0 || args[1-at].Type.Kind != types.KindJson || rawjson.Check(args[at].Value.Bytes) == nil {
		return nil, nil
	}
	args = slices.Clone(args)
	args[at] = expr.Const(*args[at].Value, types.Text)
	return expr.ResolveOverload("||", args)
}

func textField(c *expr.CallSite, argument, key []byte) ([]byte, error) {
	j, err := openDecoded(argument)
	if err != nil {
		return nil, err
	}
	return foundJSON(c, j.Field(key))
}

func textElement(c *expr.CallSite, argument []byte, index int64) ([]byte, error) {
	j, err := openDecoded(argument)
	if err != nil {
		return nil, err
	}
	return foundJSON(c, j.Element(int(index)))
}

func textAtPathArray(c *expr.CallSite, argument, path []byte) ([]byte, error) {
	return extractText(c, argument, leavesOf(c, 1, path))
}

func textAtPathArguments(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	return extractText(c, args[0].Bytes, args[1:])
}

func extractText(c *expr.CallSite, argument []byte, path []types.Datum) ([]byte, error) {
	j, err := openDecoded(argument)
	if err != nil {
		return nil, err
	}
	return foundJSON(c, textAtPath(c, j, path))
}

// textAtPath returns the last value that a path leads to, or nil. Under a duplicate key, it tries each value.
func textAtPath(c *expr.CallSite, j rawjson.Value, path []types.Datum) (found rawjson.Value) {
	if j == nil || len(path) == 0 {
		return j
	}
	c.Work(len(j))
	if path[0].Null {
		return nil
	}
	if j.Kind() == jsonb.Array {
		if index, ok := jsonIndex(bytes.TrimLeft(path[0].Bytes, " \t\r\n")); ok {
			return textAtPath(c, j.Element(index), path[1:])
		}
		return nil
	}
	for key, value := range j.Items() {
		if !bytes.Equal(key, path[0].Bytes) {
			continue
		}
		if inner := textAtPath(c, value, path[1:]); inner != nil {
			found = inner
		}
	}
	return found
}

// appendWithoutNulls writes j with no spaces, and without the pairs whose value is null.
func appendWithoutNulls(c *expr.CallSite, dst []byte, j rawjson.Value) []byte {
	if j.Kind() == jsonb.String {
		return jsonb.AppendQuoted(dst, j.Text())
	}
	if j.IsScalar() {
		return append(dst, j...)
	}
	c.Work(len(j))
	dst = append(dst, j[0])
	separator := ""
	for key, value := range j.Items() {
		if j.Kind() == jsonb.Object && value.Kind() == jsonb.Null {
			continue
		}
		dst = append(dst, separator...)
		if j.Kind() == jsonb.Object {
			dst = append(jsonb.AppendQuoted(dst, key), ':')
		}
		dst = appendWithoutNulls(c, dst, value)
		separator = ","
	}
	return append(dst, j[len(j)-1])
}

// isJSON is IS JSON, where the form is "value", "scalar", "object" or "array".
func isJSON(_ *expr.CallSite, text []byte, form string, uniqueKeys bool) (bool, error) {
	if rawjson.Check(text) != nil {
		return false, nil
	}
	j := rawjson.Of(text)
	return hasForm(j.Kind(), form) && (!uniqueKeys || j.CheckEscapes() == nil && j.HasUniqueKeys()), nil
}

// isJSONText is IS JSON in the first release's plans, which asks whether the text can be jsonb.
func isJSONText(text []byte, form string) bool {
	j, err := types.ParseJSON(nil, text)
	return err == nil && hasForm(j.Kind(), form)
}

func hasForm(kind jsonb.Kind, form string) bool {
	return form == "value" || form == kind.String() || form == "scalar" && kind != jsonb.Array && kind != jsonb.Object
}
