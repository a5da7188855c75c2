package expr

import (
	"cmp"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	defineJSON("to_jsonb(any) jsonb", fn1(convertToJSON), zoned)
	define("row_to_json(record) json", fn1(convertToJSON), zoned)
	define("array_to_json(anyarray) json", fn1(convertToJSON), zoned)
	for _, parameters := range []string{"()", "(any...)"} {
		defineJSON("jsonb_build_array"+parameters+" jsonb", datums(buildJSONArray), zoned, seesNulls)
		defineJSON("jsonb_build_object"+parameters+" jsonb", datums(buildJSONObject), zoned, seesNulls)
	}
	defineJSON("jsonb_object(text[]) jsonb", datums(jsonObjectOfTexts))
	defineJSON("jsonb_object(text[], text[]) jsonb", datums(jsonObjectOfTexts))
	defineJSON("jsonb_populate_record(record, jsonb) record", fn2(populateRecord), zoned, seesNulls)
	defineJSONSet("jsonb_populate_recordset(record, jsonb) record", populateRecords, zoned, seesNulls)
	for _, name := range []string{"jsonb_populate_record", "json_populate_record", "jsonb_populate_recordset", "json_populate_recordset"} {
		defineResolver(name, resolveToFirstType(name))
	}
	for _, name := range []string{"jsonb_object", "json_object"} {
		defineResolver(name, resolveObjectOfPairs(name))
		define(name+"(text[][]) "+name[:len(name)-len("_object")], datums(jsonObjectOfTexts))
	}
}

// resolveToFirstType gives a call the type of its first argument.
func resolveToFirstType(name string) resolver {
	return func(args []*Expr) (*Expr, error) {
		e, err := resolveOverload(name, args)
		if err != nil {
			return nil, err
		}
		return newCall(name, e.Args[0].Type, e.Args...), nil
	}
}

// resolveObjectOfPairs types a lone literal as a flat array or, failing that, as an array of pairs.
func resolveObjectOfPairs(name string) resolver {
	return func(args []*Expr) (*Expr, error) {
		if len(args) != 1 || args[0].Type.Kind != types.KindUnknown {
			return nil, nil
		}
		texts, err := Cast(args[0], types.ArrayOf(types.Text), Implicit)
		if err != nil {
			texts, err = Cast(args[0], types.ArrayOf(types.ArrayOf(types.Text)), Implicit)
		}
		if err != nil {
			return nil, err
		}
		return resolveOverload(name, []*Expr{texts})
	}
}

// jsonContainer returns an array or object as the call's result.
func (c *call) jsonContainer(kind types.JSONKind, items []types.JSONItem) ([]byte, error) {
	j := types.AppendJSONContainer(c.buffer(), kind, items)
	return j, j.CheckLimits()
}

func convertToJSON(c *call, d types.Datum) ([]byte, error) {
	j := types.ToJSON(c.buffer(), c.argType(0), d, c.ctx.Zone)
	return j, j.CheckLimits()
}

func buildJSONArray(c *call, args []types.Datum) ([]byte, error) {
	return c.jsonContainer(types.JSONArray, tabulate(len(args), func(i int) types.JSONItem {
		return types.JSONItem{Value: types.ToJSON(nil, c.argType(i), args[i], c.ctx.Zone)}
	}))
}

func buildJSONObject(c *call, args []types.Datum) ([]byte, error) {
	if len(args)%2 != 0 {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "argument list must have even number of elements").
			WithHint("The arguments of %s() must consist of alternating keys and values.", c.expr.Name)
	}
	items := make([]types.JSONItem, 0, len(args)/2)
	for i := 0; i < len(args); i += 2 {
		key := types.ToJSON(nil, c.argType(i), args[i], c.ctx.Zone)
		switch {
		case args[i].Null:
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "argument %d: key must not be null", i+1)
		case !key.IsScalar() || c.argType(i).Kind == types.KindJsonb:
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "key value must be scalar, not array, composite, or json")
		}
		text, _ := appendJSONAs(nil, key, types.KindText)
		items = append(items, types.JSONItem{Key: text, Value: types.ToJSON(nil, c.argType(i+1), args[i+1], c.ctx.Zone)})
	}
	return c.jsonContainer(types.JSONObject, items)
}

// jsonObjectOfTexts takes keys and values alternating in one array, or apart in two.
func jsonObjectOfTexts(c *call, args []types.Datum) ([]byte, error) {
	keys, values := c.leaves(0, args[0].Bytes), []types.Datum(nil)
	all := keys
	if len(args) == 1 {
		keys = tabulate((len(all)+1)/2, func(i int) types.Datum { return all[2*i] })
		values = tabulate(len(all)/2, func(i int) types.Datum { return all[2*i+1] })
	} else {
		values = c.leaves(1, args[1].Bytes)
	}
	if len(keys) != len(values) {
		return nil, sqlerr.New(sqlerr.ArraySubscriptError, "%s needs as many values as keys", c.expr.Name)
	}
	items := make([]types.JSONItem, len(keys))
	for i, key := range keys {
		if key.Null {
			return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "null value not allowed for object key")
		}
		items[i] = types.JSONItem{Key: key.Bytes, Value: types.ToJSON(nil, types.Text, values[i], nil)}
	}
	return c.jsonContainer(types.JSONObject, items)
}

func populateRecord(c *call, base, j types.Datum) (types.Datum, error) {
	if j.Null {
		return base, nil
	}
	return c.structFromJSON(c.expr.Type, base, j.Bytes)
}

func populateRecords(c *call, args []types.Datum) (cursor, error) {
	if args[1].Null {
		return nil, nil
	}
	var records []types.Datum
	for _, element := range types.JSON(args[1].Bytes).Items() {
		record, err := c.structFromJSON(c.expr.Type, args[0], element)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	t := c.expr.Type
	return func(out []*types.Vector) bool {
		if len(records) == 0 {
			return false
		}
		for i, field := range types.Members(t, records[0].Bytes) {
			out[i].Append(field)
		}
		records = records[1:]
		return true
	}, expectJSON(args[1].Bytes, types.JSONArray, c.expr.Name)
}

// structFromJSON fills the fields that the object names, and takes the others from base.
func (c *call) structFromJSON(t types.Type, base types.Datum, j types.JSON) (_ types.Datum, err error) {
	fields := make([]types.Datum, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = types.Member(t, base.Bytes, i)
		if value := j.Field([]byte(field.Name)); value != nil && err == nil {
			fields[i], err = c.valueFromJSON(field.Type, fields[i], value)
		}
	}
	if err = cmp.Or(err, expectJSON(j, types.JSONObject, c.expr.Name)); err != nil {
		return types.Null, err
	}
	return types.StructDatum(t, fields), nil
}

func (c *call) valueFromJSON(t types.Type, base types.Datum, j types.JSON) (types.Datum, error) {
	switch {
	case j.Kind() == types.JSONNull:
		return types.Null, nil
	case t.Kind == types.KindJsonb:
		return types.Datum{Bytes: j}, nil
	case t.Kind == types.KindStruct && j.Kind() != types.JSONString:
		return c.structFromJSON(t, base, j)
	case t.Kind == types.KindArray && j.Kind() == types.JSONArray:
		var elements []types.Datum
		for _, item := range j.Items() {
			element, err := c.valueFromJSON(*t.Elem, types.Null, item)
			if err != nil {
				return types.Null, err
			}
			elements = append(elements, element)
		}
		return types.ArrayDatum(*t.Elem, elements), nil
	}
	text, _ := appendJSONAs(nil, j, types.KindText)
	return types.ParseText(t, text, c.ctx.Zone)
}
