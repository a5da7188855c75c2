package bind

import (
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func isRow(e *expr.Expr) bool { return e.Op == expr.OpCall && e.Name == "row" }

func (b *binder) namedRow(members []target, location int32) *expr.Expr {
	row := *b.call(location, "row", targetValues(members)...)
	row.Type = types.StructOf(mapped(members, func(t target) types.Field { return types.Field{Name: t.name, Type: t.value.Type} })...)
	return &row
}

func (b *binder) field(e *expr.Expr, index int) *expr.Expr {
	if isRow(e) {
		return b.typed(e.Args[index])
	}
	return &expr.Expr{Op: expr.OpField, Type: e.Type.Fields[index].Type, Index: index, Args: []*expr.Expr{e}}
}

// fields returns every field of a struct.
func (b *binder) fields(e *expr.Expr, location int32) []target {
	if e.Type.Kind != types.KindStruct {
		panic(errorAt(location, sqlerr.WrongObjectType, "type %s is not composite", e.Type))
	}
	targets := make([]target, len(e.Type.Fields))
	for i, f := range e.Type.Fields {
		targets[i] = target{f.Name, b.reuse(b.field(e, i))}
	}
	return targets
}

func (b *binder) namedField(e *expr.Expr, name string, location int32) *expr.Expr {
	if e.Type.Kind != types.KindStruct {
		panic(errorAt(location, sqlerr.WrongObjectType, "column notation .%s applied to type %s, which is not a composite type", name, e.Type))
	}
	index := slices.IndexFunc(e.Type.Fields, func(f types.Field) bool { return f.Name == name })
	if index < 0 {
		panic(errorAt(location, sqlerr.UndefinedColumn, "column %q not found in data type %s", name, e.Type))
	}
	return b.field(e, index)
}

// indirect binds an expression followed by field names and subscripts.
func (b *binder) indirect(s *scope, base *pg.Node, steps []*pg.Node) *expr.Expr {
	if len(steps) > maxNesting-b.nesting {
		panic(errorAt(locate(base), sqlerr.StatementTooComplex, "statement is nested too deeply"))
	}
	e := b.expression(s, base)
	location := locate(base)
	for len(steps) > 0 {
		if run := leadingSlices(steps); len(run) > 0 {
			e = b.slice(s, e, run, location)
			steps = steps[len(run):]
			continue
		}
		switch n := steps[0].Node.(type) {
		case *pg.Node_String_:
			e = b.namedField(e, n.String_.Sval, location)
		case *pg.Node_AIndices:
			e = b.subscript(s, e, n.AIndices, location)
		case *pg.Node_AStar:
			e = b.namedRow(b.fields(e, location), location) // outside a select list or row, (x).* is the whole row
		default:
			invariant.Failf("bind: unknown indirection %T", n)
		}
		steps = steps[1:]
	}
	return e
}

// leadingSlices returns the subscripts that come first in steps, if any of them is a slice.
func leadingSlices(steps []*pg.Node) (run []*pg.A_Indices) {
	for len(run) < len(steps) && steps[len(run)].GetAIndices() != nil {
		run = append(run, steps[len(run)].GetAIndices())
	}
	if !slices.ContainsFunc(run, (*pg.A_Indices).GetIsSlice) {
		return nil
	}
	return run
}

func (b *binder) subscript(s *scope, e *expr.Expr, n *pg.A_Indices, location int32) *expr.Expr {
	if e.Type.Kind == types.KindJsonb {
		return b.call(location, "subscript", e, b.expression(s, n.Uidx))
	}
	if e.Type.Alias == types.Name.Alias { // a name is an array of "char" that starts at 0
		position := b.require(b.expression(s, n.Uidx), types.Int32, "an array subscript", locate(n.Uidx))
		letter := b.call(location, "substr", e, b.call(location, "+", position, integer(1)), integer(1))
		return when(b.call(location, ">=", position, integer(0)), b.cast(letter, types.Char, expr.Explicit, location))
	}
	checkSubscriptable(e.Type, location)
	return b.call(location, "subscript", e, b.arrayBound(s, n.Uidx, 0))
}

// slice binds a slice, which has a subscript for each of the leading dimensions. Among them [n] means [1:n].
func (b *binder) slice(s *scope, e *expr.Expr, dimensions []*pg.A_Indices, location int32) *expr.Expr {
	checkSubscriptable(e.Type, location)
	if len(dimensions) > maxArrayDimensions {
		panic(errorAt(location, sqlerr.ProgramLimitExceeded, "number of array dimensions (%d) exceeds the maximum allowed (%d)", len(dimensions), maxArrayDimensions))
	}
	args := []*expr.Expr{e}
	for _, n := range dimensions {
		args = append(args, b.arrayBound(s, n.Lidx, 1), b.arrayBound(s, n.Uidx, math.MaxInt32))
	}
	return b.call(location, "slice", args...)
}

func checkSubscriptable(t types.Type, location int32) {
	if t.Kind != types.KindArray {
		panic(errorAt(location, sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", t))
	}
}

func (b *binder) arrayBound(s *scope, n *pg.Node, omitted int64) *expr.Expr {
	if n == nil {
		return integer(omitted)
	}
	return b.require(b.expression(s, n), types.Int32, "an array subscript", locate(n))
}

func (b *binder) array(s *scope, n *pg.A_ArrayExpr) *expr.Expr {
	if len(n.Elements) == 0 {
		panic(errorAt(n.Location, sqlerr.IndeterminateDatatype, "cannot determine type of empty array").
			hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."))
	}
	return b.call(n.Location, "array", b.unify("ARRAY", n.Location, b.expressions(s, n.Elements))...)
}

// arrayOf binds an array constructor whose type is known.
func (b *binder) arrayOf(s *scope, n *pg.A_ArrayExpr, t types.Type, how expr.Coercion) *expr.Expr {
	if len(n.Elements) == 0 {
		return expr.Const(types.ArrayDatum(*t.Elem, nil), t)
	}
	elements := mapped(n.Elements, func(element *pg.Node) *expr.Expr { return b.expressionForCast(s, element, *t.Elem, how) })
	for _, e := range elements {
		t = withDimensions(t, 1+dimensionsOf(e.Type))
	}
	for i, e := range elements {
		if how == expr.Assignment {
			elements[i] = b.require(e, *t.Elem, "ARRAY", locate(n.Elements[i]))
		} else {
			elements[i] = b.cast(e, *t.Elem, how, locate(n.Elements[i]))
		}
	}
	return b.call(n.Location, "array", elements...)
}

func dimensionsOf(t types.Type) int {
	_, dimensions := t.Base()
	return dimensions
}

// withDimensions gives an array type at least so many dimensions, since PostgreSQL's int[] has any number of
// them. It leaves another type as it is.
func withDimensions(t types.Type, dimensions int) types.Type {
	if t.Kind != types.KindArray || t.IsVector() {
		return t
	}
	for range dimensions - dimensionsOf(t) {
		t = types.ArrayOf(t)
	}
	return t
}

// writtenDimensions returns the dimensions that an array constructor or the text of an array shows, or 0.
func writtenDimensions(n *pg.Node) int {
	array := n.GetAArrayExpr()
	switch {
	case array == nil:
		text := n.GetAConst().GetSval().GetSval()
		opening := text[:len(text)-len(strings.TrimLeft(text, "{ \t\r\n"))]
		return min(strings.Count(opening, "{"), maxArrayDimensions)
	case len(array.Elements) == 0 || array.Elements[0].GetAArrayExpr() == nil:
		return 1
	}
	return 1 + writtenDimensions(array.Elements[0])
}
