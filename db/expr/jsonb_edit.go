package expr

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	define("||(jsonb, jsonb) jsonb", fn2(concatenateJSON))
	define("-(jsonb, text) jsonb", fn2(func(c *call, j, key []byte) ([]byte, error) { return deleteJSONKeys(c, j, types.Datum{Bytes: key}) }))
	define("-(jsonb, text[]) jsonb", fn2(func(c *call, j, keys []byte) ([]byte, error) { return deleteJSONKeys(c, j, c.elements(1, keys)...) }))
	define("-(jsonb, int4) jsonb", fn2(deleteJSONElement))
	define("#-(jsonb, text[]) jsonb", fn2(func(c *call, j, path []byte) ([]byte, error) { return jsonEdit{}.run(c, j, path) }))
	for _, flag := range []string{"", ", bool"} {
		define("jsonb_set(jsonb, text[], jsonb"+flag+") jsonb", datums(setInJSON))
		define("jsonb_insert(jsonb, text[], jsonb"+flag+") jsonb", datums(insertInJSON))
	}
	defineJSON("jsonb_strip_nulls(jsonb) jsonb", fn1(func(c *call, j []byte) ([]byte, error) { return stripJSONNulls(c.buffer(), j), nil }), total)
}

// concatenateJSON merges two objects. Otherwise it joins arrays, where anything else is one element.
func concatenateJSON(c *call, a, b []byte) ([]byte, error) {
	kind := types.JSONArray
	if types.JSON(a).Kind() == types.JSONObject && types.JSON(b).Kind() == types.JSONObject {
		kind = types.JSONObject
	}
	var items []types.JSONItem
	for _, j := range [...]types.JSON{a, b} {
		if j.Kind() == kind {
			items = j.AppendItems(items)
		} else {
			items = append(items, types.JSONItem{Value: j})
		}
	}
	return c.jsonContainer(kind, items)
}

var errEditOfScalar = sqlerr.New(sqlerr.InvalidParameterValue, "cannot change or delete part of a jsonb scalar")

func deleteJSONKeys(c *call, j types.JSON, keys ...types.Datum) ([]byte, error) {
	if j.IsScalar() {
		return nil, errEditOfScalar
	}
	return c.jsonContainer(j.Kind(), slices.DeleteFunc(j.AppendItems(nil), func(item types.JSONItem) bool {
		return slices.ContainsFunc(keys, func(key types.Datum) bool {
			if j.Kind() == types.JSONArray {
				return !key.Null && isJSONString(item.Value, key.Bytes)
			}
			return !key.Null && bytes.Equal(item.Key, key.Bytes)
		})
	}))
}

func deleteJSONElement(c *call, j []byte, index int64) ([]byte, error) {
	if err := expectJSON(j, types.JSONArray, "delete by index"); err != nil {
		return nil, err
	}
	items := types.JSON(j).AppendItems(nil)
	if index < 0 {
		index += int64(len(items))
	}
	if uint64(index) < uint64(len(items)) {
		items = slices.Delete(items, int(index), int(index)+1)
	}
	return c.jsonContainer(types.JSONArray, items)
}

// jsonEdit changes the value at the end of a path. With no value it deletes.
type jsonEdit struct {
	value                 types.JSON
	create, insert, after bool
}

func setInJSON(c *call, args []types.Datum) ([]byte, error) {
	return jsonEdit{value: args[2].Bytes, create: len(args) < 4 || args[3].Int != 0}.run(c, args[0].Bytes, args[1].Bytes)
}

func insertInJSON(c *call, args []types.Datum) ([]byte, error) {
	edit := jsonEdit{value: args[2].Bytes, create: true, insert: true, after: len(args) > 3 && args[3].Int != 0}
	return edit.run(c, args[0].Bytes, args[1].Bytes)
}

func (e jsonEdit) run(c *call, j types.JSON, path []byte) ([]byte, error) {
	if j.IsScalar() {
		return nil, errEditOfScalar
	}
	if j.Len() == 0 && !e.create {
		return j, nil
	}
	edited, err := e.apply(j, c.elements(1, path), 0)
	if err != nil {
		return nil, err
	}
	return edited, edited.CheckLimits()
}

// apply follows the path from a step. If a step before the last leads nowhere, nothing changes.
func (e jsonEdit) apply(j types.JSON, path []types.Datum, step int) (types.JSON, error) {
	if step == len(path) || j.IsScalar() {
		return j, nil
	}
	items := j.AppendItems(nil)
	at, err := locateJSONItem(j.Kind(), items, path, step)
	found, added := at >= 0 && at < len(items), types.JSONItem{Key: path[step].Bytes, Value: e.value}
	switch {
	case err != nil:
	case !found && (step < len(path)-1 || !e.create):
		return j, nil
	case !found:
		items = slices.Insert(items, min(max(at, 0), len(items)), added)
	case step < len(path)-1:
		items[at].Value, err = e.apply(items[at].Value, path, step+1)
	case e.value == nil:
		items = slices.Delete(items, at, at+1)
	case !e.insert:
		items[at] = added
	case j.Kind() == types.JSONArray:
		items = slices.Insert(items, at+int(bit(e.after)), added)
	default:
		err = sqlerr.New(sqlerr.InvalidParameterValue, "cannot replace existing key").WithHint("Try using the function jsonb_set to replace key value.")
	}
	if err != nil {
		return nil, err
	}
	return types.AppendJSONContainer(nil, j.Kind(), items), nil
}

// locateJSONItem returns the position that a step names, which is outside the items if there is none.
func locateJSONItem(kind types.JSONKind, items []types.JSONItem, path []types.Datum, step int) (int, error) {
	name := path[step].Bytes
	switch index, ok := jsonIndex(name); {
	case path[step].Null:
		return 0, sqlerr.New(sqlerr.NullValueNotAllowed, "path element at position %d is null", step+1)
	case kind == types.JSONObject:
		return slices.IndexFunc(items, func(item types.JSONItem) bool { return bytes.Equal(item.Key, name) }), nil
	case !ok:
		return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "path element at position %d is not an integer: %q", step+1, name)
	case index < 0:
		return index + len(items), nil
	default:
		return index, nil
	}
}

func stripJSONNulls(dst []byte, j types.JSON) types.JSON {
	if j.IsScalar() {
		return append(dst, j...)
	}
	var items []types.JSONItem
	for key, value := range j.Items() {
		if j.Kind() == types.JSONArray || value.Kind() != types.JSONNull {
			items = append(items, types.JSONItem{Key: key, Value: stripJSONNulls(nil, value)})
		}
	}
	return types.AppendJSONContainer(dst, j.Kind(), items)
}
