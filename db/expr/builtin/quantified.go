package builtin

// x op ANY (array) and x op ALL (array), as the calls "any op" and "all op".

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func defineQuantified() {
	for _, operator := range slices.Concat(comparisonNames, strings.Fields("~~ ~~* !~~ !~~* ~ ~* !~ !~* ^@ @> <@ ?")) {
		t := expr.SeesNulls
		if slices.Contains(comparisonNames, operator) {
			t |= expr.NeverFails
		}
		for _, quantifier := range []string{"any", "all"} {
			q := quantified{name: quantifier + " " + operator, operator: operator, decisive: types.Bit(quantifier == "any")}
			expr.Define(q.name+"(any, any) bool", q.kernel, t)
			expr.DefineResolver(q.name, q.resolve)
		}
	}
}

// quantified is one operator under ANY or ALL.
type quantified struct {
	name, operator string
	// decisive is the result for one element that settles the whole.
	decisive int64
}

func (q quantified) resolve(args []*expr.Expr) (*expr.Expr, error) {
	if len(args) != 2 {
		return nil, nil
	}
	value, array := args[0], args[1]
	if array.Type.Kind != types.KindArray && array.Type.Kind != types.KindUnknown {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	elem, dimensions := array.Type.Base()
	sample := expr.Column(0, elem)
	if elem.Kind == types.KindUnknown {
		sample = &expr.Expr{Op: expr.OpParam, Type: elem}
	}
	test, err := expr.Call(q.operator, value, sample)
	if err != nil {
		return nil, err
	}
	if test.Type.Kind != types.KindBool {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
	}
	arrayType := test.Args[1].Type
	for range max(dimensions, 1) {
		arrayType = types.ArrayOf(arrayType)
	}
	array, err = expr.Cast(array, arrayType, expr.Implicit)
	if err != nil {
		return nil, err
	}
	if items := listedElements(array); q.name == "any =" && len(items) > 0 && dimensions <= 1 {
		return &expr.Expr{Op: expr.OpIn, Type: types.Bool, Args: append([]*expr.Expr{test.Args[0]}, items...)}, nil
	}
	return expr.NewCall(q.name, types.Bool, test.Args[0], array), nil
}

// listedElements returns the elements of an array constant or constructor.
func listedElements(array *expr.Expr) []*expr.Expr {
	if array.IsCall("array") {
		return array.Args
	}
	if array.Op != expr.OpConst {
		return nil
	}
	values := types.ArrayValues(*array.Type.Elem, *array.Value)
	return tabulate(len(values), func(i int) *expr.Expr { return expr.Const(values[i], *array.Type.Elem) })
}

// kernel tests each row's value, as a constant, against a vector of its array's elements.
func (q quantified) kernel(c *expr.CallSite) {
	value, array := c.Args[0], c.Args[1]
	elem, _ := array.Type.Base()
	test, err := expr.Compile(expr.NewCall(q.operator, types.Bool, &expr.Expr{Op: expr.OpParam, Type: value.Type}, expr.Column(0, elem)))
	if c.Abort(err) != nil {
		return
	}
	ctx := *c.Context
	ctx.Params = make([]types.Datum, 1)
	var elements *types.Chunk
	expr.EachRow(c, func(row int) (int64, error) {
		if array.NullAt(row) {
			return 0, expr.ErrNull
		}
		if elements == nil || !array.IsConstant() {
			elements = types.NewChunk([]types.Type{elem}, 0)
			appendLeaves(elements, array.Type, array.DatumAt(row))
		}
		ctx.Params[0] = value.DatumAt(row)
		truths, err := test.EvalAll(&ctx, elements)
		if err != nil {
			return 0, err
		}
		return q.summarize(truths)
	})
}

// appendLeaves adds the innermost elements of an array as rows of one column.
func appendLeaves(to *types.Chunk, t types.Type, d types.Datum) {
	for _, member := range types.Members(t, d.Bytes) {
		if t.IsNested() {
			appendLeaves(to, *t.Elem, member)
		} else {
			to.Columns[0].Append(member)
			to.Rows++
		}
	}
}

// summarize combines the results for all elements: the decisive value if any has it, or else NULL if any is
// NULL.
func (q quantified) summarize(truths *types.Vector) (int64, error) {
	var unknown error
	for i, truth := range truths.Ints {
		if truths.IsNull(i) {
			unknown = expr.ErrNull
		} else if truth == q.decisive {
			return truth, nil
		}
	}
	return q.decisive ^ 1, unknown
}
