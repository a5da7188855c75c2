package expr

// x op ANY (array) and x op ALL (array), as the calls "any op" and "all op".

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	for _, operator := range slices.Concat(comparisonNames, strings.Fields("~~ ~~* !~~ !~~* ~ ~* !~ !~* ^@ @> <@ ?")) {
		t := seesNulls
		if slices.Contains(comparisonNames, operator) {
			t |= total
		}
		for _, quantifier := range []string{"any", "all"} {
			q := quantified{name: quantifier + " " + operator, operator: operator, decisive: bit(quantifier == "any")}
			define(q.name+"(any, any) bool", q.kernel, t)
			defineResolver(q.name, q.resolve)
		}
	}
}

type quantified struct {
	name, operator string
	// decisive is the result for one element that settles the whole.
	decisive int64
}

func (q quantified) resolve(args []*Expr) (*Expr, error) {
	if len(args) != 2 {
		return nil, nil
	}
	value, array := args[0], args[1]
	if array.Type.Kind != types.KindArray && array.Type.Kind != types.KindUnknown {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	elem, dimensions := array.Type.Base()
	sample := Column(0, elem)
	if elem.Kind == types.KindUnknown {
		sample = &Expr{Op: OpParam, Type: elem}
	}
	test, err := Call(q.operator, value, sample)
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
	array, err = Cast(array, arrayType, Implicit)
	if err != nil {
		return nil, err
	}
	if items := listedElements(array); q.name == "any =" && len(items) > 0 && dimensions <= 1 {
		return &Expr{Op: OpIn, Type: types.Bool, Args: append([]*Expr{test.Args[0]}, items...)}, nil
	}
	return newCall(q.name, types.Bool, test.Args[0], array), nil
}

// listedElements returns the elements of an array constant or constructor.
func listedElements(array *Expr) []*Expr {
	if array.isCall("array") {
		return array.Args
	}
	if array.Op != OpConst {
		return nil
	}
	values := types.ArrayValues(*array.Type.Elem, *array.Value)
	return tabulate(len(values), func(i int) *Expr { return Const(values[i], *array.Type.Elem) })
}

// kernel tests each row's value, as a constant, against a vector of its array's elements.
func (q quantified) kernel(c *call) {
	value, array := c.args[0], c.args[1]
	elem, _ := array.Type.Base()
	test, err := Compile(newCall(q.operator, types.Bool, &Expr{Op: OpParam, Type: value.Type}, Column(0, elem)))
	if c.abort(err) != nil {
		return
	}
	ctx := *c.ctx
	ctx.Params = make([]types.Datum, 1)
	var elements *types.Chunk
	eachRow(c, func(row int) (int64, error) {
		if array.nullAt(row) {
			return 0, errNull
		}
		if elements == nil || !array.isConstant() {
			elements = types.NewChunk([]types.Type{elem}, 0)
			appendLeaves(elements, array.Type, array.datum(row))
		}
		ctx.Params[0] = value.datum(row)
		truths, err := test.evalAll(&ctx, elements)
		if err != nil {
			return 0, err
		}
		return q.summarize(truths)
	})
}

// appendLeaves adds the innermost elements of an array as rows of one column.
func appendLeaves(to *types.Chunk, t types.Type, d types.Datum) {
	if t.Kind != types.KindArray {
		to.AppendRow(types.Insert, []types.Datum{d})
		return
	}
	for _, member := range types.ArrayValues(*t.Elem, d) {
		appendLeaves(to, *t.Elem, member)
	}
}

func (q quantified) summarize(truths *types.Vector) (int64, error) {
	var unknown error
	for i, truth := range truths.Ints {
		if truths.IsNull(i) {
			unknown = errNull
		} else if truth == q.decisive {
			return truth, nil
		}
	}
	return q.decisive ^ 1, unknown
}
