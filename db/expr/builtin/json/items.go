package json

import (
	"cmp"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
)

// The functions that count or list the items of a json or jsonb value.

func jsonArrayLength[D document[D]](open opener[D]) expr.Kernel {
	return expr.Lift1(func(c *expr.CallSite, argument []byte) (int64, error) {
		j, err := open(argument)
		return int64(j.Len()), cmp.Or(err, expectJSON(j, jsonb.Array, c.Expr.Name))
	})
}

type item[D any] struct {
	key   []byte
	value D
}

// itemsOf returns the items of an argument, which must be of a kind.
func itemsOf[D document[D]](c *expr.CallSite, argument []byte, open opener[D], kind jsonb.Kind) (items []item[D], err error) {
	j, err := open(argument)
	for key, value := range j.Items() {
		if len(items) == cap(items) {
			c.Scratch(expr.ValueScratchBytes * len(items))
		}
		items = append(items, item[D]{key, value})
	}
	return items, cmp.Or(err, expectJSON(j, kind, c.Expr.Name))
}

// eachOf returns a cursor that gives a row for each value. write appends that row.
func eachOf[T any](values []T, write func(out []*types.Vector, value T)) expr.Cursor {
	return func(out []*types.Vector) bool {
		if len(values) == 0 {
			return false
		}
		write(out, values[0])
		values = values[1:]
		return true
	}
}

// eachJSONItem yields an array's elements, or an object's keys and values.
func eachJSONItem[D document[D]](open opener[D], kind jsonb.Kind) expr.Generator {
	return func(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
		items, err := itemsOf(c, args[0].Bytes, open, kind)
		return eachOf(items, func(out []*types.Vector, item item[D]) {
			if kind == jsonb.Object {
				out[0].AppendBytes(item.key)
			}
			values := out[len(out)-1]
			ok := false
			values.Data, ok = appendJSONAs(values.Data, item.value, values.Type.Kind)
			if ok {
				values.EndBytes()
			} else {
				values.AppendNull()
			}
		}), err
	}
}

func eachJSONKey[D document[D]](open opener[D]) expr.Generator {
	return func(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
		items, err := itemsOf(c, args[0].Bytes, open, jsonb.Object)
		return eachOf(items, func(out []*types.Vector, item item[D]) { out[0].AppendBytes(item.key) }), err
	}
}
