package json

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
)

func defineJSONEdits() {
	expr.Define("||(jsonb, jsonb) jsonb", expr.Lift2(concatenateJSON))
	expr.Define("-(jsonb, text) jsonb", expr.Lift2(func(c *expr.CallSite, j, key []byte) ([]byte, error) {
		return deleteJSONKeys(c, j, types.Datum{Bytes: key})
	}))
	expr.Define("-(jsonb, text[]) jsonb", expr.Lift2(func(c *expr.CallSite, j, keys []byte) ([]byte, error) {
		return deleteJSONKeys(c, j, leavesOf(c, 1, keys)...)
	}))
	expr.Define("-(jsonb, int4) jsonb", expr.Lift2(deleteJSONElement))
	expr.Define("#-(jsonb, text[]) jsonb", expr.Lift2(func(c *expr.CallSite, j, path []byte) ([]byte, error) {
		return jsonEdit{}.run(c, j, path)
	}))
	for _, flag := range []string{"", ", bool"} {
		expr.Define("jsonb_set(jsonb, text[], jsonb"+flag+") jsonb", expr.LiftDatums(setInJSON))
		expr.Define("jsonb_insert(jsonb, text[], jsonb"+flag+") jsonb", expr.LiftDatums(insertInJSON))
	}
	for _, more := range []string{"", ", bool", ", bool, text"} {
		expr.Define("jsonb_set_lax(jsonb, text[], jsonb"+more+") jsonb", expr.LiftDatums(setInJSONLax), expr.SeesNulls)
	}
	expr.Define("jsonb_cmp(jsonb, jsonb) int4", expr.Pure2(func(a, b []byte) int64 {
		return int64(cmp.Compare(jsonb.Value(a).Compare(b), 0))
	}), expr.NeverFails)
	expr.Define("jsonb_strip_nulls(jsonb) jsonb", expr.Lift1(func(c *expr.CallSite, j []byte) ([]byte, error) {
		return stripJSONNulls(c, c.Buffer(), j), nil
	}), expr.NeverFails)
}

// concatenateJSON merges two objects. Otherwise it joins arrays, where anything else is one element.
func concatenateJSON(c *expr.CallSite, a, b []byte) ([]byte, error) {
	kind := jsonb.Array
	if jsonb.Value(a).Kind() == jsonb.Object && jsonb.Value(b).Kind() == jsonb.Object {
		kind = jsonb.Object
	}
	var items []jsonb.Item
	for _, j := range [...]jsonb.Value{a, b} {
		if j.Kind() == kind {
			items = unpack(c, items, j)
		} else {
			items = append(items, jsonb.Item{Value: j})
		}
	}
	return jsonContainer(c, kind, items)
}

var errEditOfScalar = sqlerr.New(sqlerr.InvalidParameterValue, "cannot change or delete part of a jsonb scalar")

func deleteJSONKeys(c *expr.CallSite, j jsonb.Value, keys ...types.Datum) ([]byte, error) {
	if j.IsScalar() {
		return nil, errEditOfScalar
	}
	return jsonContainer(c, j.Kind(), slices.DeleteFunc(unpack(c, nil, j), func(item jsonb.Item) bool {
		c.Work(4 * len(keys))
		return slices.ContainsFunc(keys, func(key types.Datum) bool {
			if j.Kind() == jsonb.Array {
				return !key.Null && isJSONString(item.Value, key.Bytes)
			}
			return !key.Null && bytes.Equal(item.Key, key.Bytes)
		})
	}))
}

func deleteJSONElement(c *expr.CallSite, j []byte, index int64) ([]byte, error) {
	if err := expectJSON(jsonb.Value(j), jsonb.Array, "delete by index"); err != nil {
		return nil, err
	}
	items := unpack(c, nil, j)
	if index < 0 {
		index += int64(len(items))
	}
	if uint64(index) < uint64(len(items)) {
		items = slices.Delete(items, int(index), int(index)+1)
	}
	return jsonContainer(c, jsonb.Array, items)
}

// jsonEdit changes the value at the end of a path. With no value it deletes.
type jsonEdit struct {
	value                 jsonb.Value
	create, insert, after bool
}

func setInJSON(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	return jsonEdit{value: args[2].Bytes, create: len(args) < 4 || args[3].Int != 0}.run(c, args[0].Bytes, args[1].Bytes)
}

// setInJSONLax is jsonb_set with a fifth argument, which says what to do if the new value is NULL.
func setInJSONLax(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	target, path, value := args[0], args[1], args[2]
	if target.Null || path.Null || len(args) > 3 && args[3].Null {
		return nil, expr.ErrNull
	}
	treatment := types.TextDatum("use_json_null")
	if len(args) > 4 {
		treatment = args[4]
	}
	if !value.Null && !treatment.Null {
		return setInJSON(c, args)
	}
	switch string(treatment.Bytes) {
	case "use_json_null":
		return setInJSON(c, append([]types.Datum{target, path, {Bytes: jsonNull}}, args[3:]...))
	case "delete_key":
		return jsonEdit{}.run(c, target.Bytes, path.Bytes)
	case "return_target":
		return target.Bytes, nil
	case "raise_exception":
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "JSON value must not be null")
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue,
		`null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"`)
}

func insertInJSON(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	edit := jsonEdit{value: args[2].Bytes, create: true, insert: true, after: len(args) > 3 && args[3].Int != 0}
	return edit.run(c, args[0].Bytes, args[1].Bytes)
}

func (e jsonEdit) run(c *expr.CallSite, j jsonb.Value, path []byte) ([]byte, error) {
	if j.IsScalar() {
		return nil, errEditOfScalar
	}
	if j.Len() == 0 && !e.create {
		return j, nil
	}
	edited, err := e.apply(c, j, leavesOf(c, 1, path), 0)
	if err != nil {
		return nil, err
	}
	return edited, edited.CheckLimits()
}

// apply returns j with the edit made at path[step:]. If a step before the last leads nowhere, nothing changes.
func (e jsonEdit) apply(c *expr.CallSite, j jsonb.Value, path []types.Datum, step int) (jsonb.Value, error) {
	if step == len(path) || j.IsScalar() {
		return j, nil
	}
	items := unpack(c, nil, j)
	at, err := locateJSONItem(j.Kind(), items, path, step)
	found := at >= 0 && at < len(items)
	added := jsonb.Item{Key: path[step].Bytes, Value: e.value}
	switch {
	case err != nil:
	case !found && (step < len(path)-1 || !e.create):
		return j, nil
	case !found:
		items = slices.Insert(items, min(max(at, 0), len(items)), added)
	case step < len(path)-1:
		items[at].Value, err = e.apply(c, items[at].Value, path, step+1)
	case e.value == nil:
		items = slices.Delete(items, at, at+1)
	case !e.insert:
		items[at] = added
	case j.Kind() == jsonb.Array:
		items = slices.Insert(items, at+int(types.Bit(e.after)), added)
	default:
		err = sqlerr.New(sqlerr.InvalidParameterValue, "cannot replace existing key").
			WithHint("Try using the function jsonb_set to replace key value.")
	}
	if err != nil {
		return nil, err
	}
	return jsonb.AppendContainer(nil, j.Kind(), items), nil
}

// locateJSONItem returns the position that a step names, which is outside the items if there is none.
func locateJSONItem(kind jsonb.Kind, items []jsonb.Item, path []types.Datum, step int) (int, error) {
	name := path[step].Bytes
	switch index, ok := jsonIndex(name); {
	case path[step].Null:
		return 0, sqlerr.New(sqlerr.NullValueNotAllowed, "path element at position %d is null", step+1)
	case kind == jsonb.Object:
		return slices.IndexFunc(items, func(item jsonb.Item) bool { return bytes.Equal(item.Key, name) }), nil
	case !ok:
		return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "path element at position %d is not an integer: %q", step+1, name)
	case index < 0:
		return index + len(items), nil
	default:
		return index, nil
	}
}

func stripJSONNulls(c *expr.CallSite, dst []byte, j jsonb.Value) jsonb.Value {
	if j.IsScalar() {
		return append(dst, j...)
	}
	c.Scratch(expr.ValueScratchBytes*j.Len() + 2*len(j))
	c.Work(len(j))
	var items []jsonb.Item
	for key, value := range j.Items() {
		if j.Kind() == jsonb.Array || value.Kind() != jsonb.Null {
			items = append(items, jsonb.Item{Key: key, Value: stripJSONNulls(c, nil, value)})
		}
	}
	return jsonb.AppendContainer(dst, j.Kind(), items)
}
