package json

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
)

// Subscripts of jsonb: j[key] in an expression, and SET j[key] = value.

func defineAssignment() {
	expr.Define("jsonb_assign(jsonb, jsonb, bool, text...) jsonb", expr.LiftDatums(assignInJSON), expr.SeesNulls)
	expr.DefineResolver("jsonb_assign_subscripts", resolveAssignment)
}

// Subscript resolves j[key], which is a path of one step.
func Subscript(j, key *expr.Expr) (*expr.Expr, error) {
	step, err := pathStep(key)
	if err != nil {
		return nil, err
	}
	return expr.Call("jsonb_extract_path", j, step)
}

func pathStep(key *expr.Expr) (*expr.Expr, error) {
	if !key.Type.IsInteger() && !expr.CanCast(key.Type, types.Text, expr.Implicit) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "subscript type %s is not supported", key.Type).
			WithHint("jsonb subscript must be coercible to either integer or text.")
	}
	return expr.Cast(key, types.Text, expr.Explicit)
}

// resolveAssignment takes the old value, the value to put in it, and the subscripts.
func resolveAssignment(args []*expr.Expr) (*expr.Expr, error) {
	if len(args) < 3 {
		return nil, nil
	}
	path, err := expr.MapExprs(args[2:], func(_ int, key *expr.Expr) (*expr.Expr, error) { return pathStep(key) })
	if err != nil {
		return nil, err
	}
	startsAsArray := expr.Const(types.BoolDatum(args[2].Type.IsInteger()), types.Bool)
	return expr.Call("jsonb_assign", append([]*expr.Expr{args[0], args[1], startsAsArray}, path...)...)
}

// assignInJSON takes the old value, the value to put in it, whether a NULL old value is an empty array and not
// an empty object, and the path.
func assignInJSON(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	old, value, path := jsonb.Value(args[0].Bytes), jsonb.Value(args[1].Bytes), args[3:]
	if slices.ContainsFunc(path, func(step types.Datum) bool { return step.Null }) {
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "jsonb subscript in assignment must not be null")
	}
	if args[0].Null {
		old = emptyContainer(args[2].Int != 0)
	}
	if args[1].Null {
		value = jsonNull
	}
	assigned, err := assignAt(c, old, path, 0, value)
	if err != nil {
		return nil, err
	}
	return assigned, assigned.CheckLimits()
}

func emptyContainer(array bool) jsonb.Value {
	if array {
		return jsonb.AppendContainer(nil, jsonb.Array, nil)
	}
	return jsonb.AppendContainer(nil, jsonb.Object, nil)
}

// assignAt returns j, which is nil if it is missing, with a value at path[step:]. It makes the containers that
// the path lacks, and pads an array with nulls.
func assignAt(c *expr.CallSite, j jsonb.Value, path []types.Datum, step int, value jsonb.Value) (jsonb.Value, error) {
	if step == len(path) {
		return value, nil
	}
	created := j == nil
	if created {
		_, isIndex := jsonIndex(path[step].Bytes)
		j = emptyContainer(isIndex)
	}
	if j.IsScalar() {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "cannot replace existing key").
			WithDetail("The path assumes key is a composite object, but it is a scalar value.")
	}
	items := unpack(c, nil, j)
	at, err := locateJSONItem(j.Kind(), items, path, step)
	switch {
	case err != nil:
		return nil, err
	case at < 0 && (created || j.Kind() == jsonb.Object):
		at = len(items)
	case at < 0:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "path element at position %d is out of range: %s", step+1, path[step].Bytes)
	case at >= len(items) && at > types.MaxArrayLength:
		return nil, types.ErrArrayTooLong
	}
	c.Scratch(expr.ValueScratchBytes * at)
	for len(items) < at {
		items = append(items, jsonb.Item{Value: jsonNull})
	}
	if at == len(items) {
		items = append(items, jsonb.Item{Key: path[step].Bytes})
	}
	items[at].Value, err = assignAt(c, items[at].Value, path, step+1, value)
	if err != nil {
		return nil, err
	}
	assigned := jsonb.AppendContainer(nil, j.Kind(), items)
	return assigned, assigned.CheckLimits()
}
