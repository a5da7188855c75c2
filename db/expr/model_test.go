package expr_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	_ "github.com/freshet-db/freshet/db/expr/builtin"
	"github.com/freshet-db/freshet/db/types"
)

// outcome is what the row-at-a-time model gives: a value, NULL, or a failure.
type outcome struct {
	value        int64
	null, failed bool
}

func (o outcome) is(truth int64) bool { return !o.null && o.value == truth }

var (
	nullOutcome   = outcome{null: true}
	failedOutcome = outcome{null: true, failed: true}
)

// model evaluates the expressions of a generator on one row, as the comments on Op define them.
func model(e *expr.Expr, row []types.Datum) outcome {
	args := tabulate(len(e.Args), func(i int) outcome { return model(e.Args[i], row) })
	switch e.Op {
	case expr.OpColumn:
		return outcome{value: row[e.Index].Int, null: row[e.Index].Null}
	case expr.OpConst:
		return outcome{value: e.Value.Int, null: e.Value.Null}
	case expr.OpAnd, expr.OpOr:
		return modelConnective(args, types.Bit(e.Op == expr.OpOr))
	case expr.OpIn:
		return modelConnective(tabulate(len(args)-1, func(i int) outcome {
			return modelCall("=", []outcome{args[0], args[i+1]})
		}), 1)
	case expr.OpCase:
		for ; len(args) > 1; args = args[2:] {
			if args[0].failed {
				return failedOutcome
			} else if args[0].is(1) {
				return args[1]
			}
		}
		return args[0]
	case expr.OpCoalesce:
		if i := slices.IndexFunc(args, func(o outcome) bool { return o != nullOutcome }); i >= 0 {
			return args[i]
		}
		return nullOutcome
	default:
		return modelCall(e.Name, args)
	}
}

func modelConnective(terms []outcome, decisive int64) outcome {
	for _, candidate := range []outcome{{value: decisive}, failedOutcome, nullOutcome} {
		if slices.Contains(terms, candidate) {
			return candidate
		}
	}
	return outcome{value: decisive ^ 1}
}

func modelCall(name string, args []outcome) outcome {
	switch {
	case slices.Contains(args, failedOutcome):
		return failedOutcome
	case name == "is null":
		return outcome{value: types.Bit(args[0].null)}
	case slices.Contains(args, nullOutcome):
		return nullOutcome
	}
	var v int64
	a := args[0].value
	b := args[len(args)-1].value
	switch name {
	case "+":
		v = a + b
	case "*":
		v = a * b
	case "/":
		if b == 0 {
			return failedOutcome
		}
		v = a / b
	case "=":
		v = types.Bit(a == b)
	case "<=":
		v = types.Bit(a <= b)
	case "not":
		v = a ^ 1
	}
	if v != int64(int16(v)) {
		return failedOutcome
	}
	return outcome{value: v}
}

// exprGenerator makes smallint and boolean expressions over three columns, which often fail or are NULL.
type exprGenerator struct{ *rand.Rand }

func (g exprGenerator) value() types.Datum {
	if g.IntN(6) == 0 {
		return types.Null
	}
	return types.IntDatum([]int64{0, 0, 1, -1, 2, 3, 300, -32768}[g.IntN(8)])
}

func several(n, depth int, make func(int) *expr.Expr) []*expr.Expr {
	return tabulate(n, func(int) *expr.Expr { return make(depth - 1) })
}

func (g exprGenerator) number(depth int) *expr.Expr {
	switch choice := g.IntN(8); {
	case choice == 0:
		return expr.Const(g.value(), types.Int16)
	case depth <= 0 || choice == 1:
		return expr.Column(g.IntN(3), types.Int16)
	case choice == 2:
		return &expr.Expr{Op: expr.OpCoalesce, Type: types.Int16, Args: several(1+g.IntN(3), depth, g.number)}
	case choice == 3:
		when, then := several(2, depth, g.truth), several(3, depth, g.number)
		return &expr.Expr{Op: expr.OpCase, Type: types.Int16, Args: []*expr.Expr{when[0], then[0], when[1], then[1], then[2]}}
	default:
		return expr.NewCall([]string{"+", "*", "/"}[g.IntN(3)], types.Int16, several(2, depth, g.number)...)
	}
}

func (g exprGenerator) truth(depth int) *expr.Expr {
	switch choice := g.IntN(8); {
	case depth <= 0 || choice == 0:
		return expr.NewCall([]string{"=", "<="}[g.IntN(2)], types.Bool, several(2, depth, g.number)...)
	case choice == 1:
		return expr.NewCall("is null", types.Bool, g.number(depth-1))
	case choice == 2:
		return expr.NewCall("not", types.Bool, g.truth(depth-1))
	case choice == 3:
		return &expr.Expr{Op: expr.OpIn, Type: types.Bool, Args: several(2+g.IntN(4), depth, g.number)}
	default:
		return &expr.Expr{Op: []expr.Op{expr.OpAnd, expr.OpOr}[g.IntN(2)], Type: types.Bool, Args: several(2+g.IntN(2), depth, g.truth)}
	}
}

func (g exprGenerator) chunk() *types.Chunk {
	c := types.NewChunk([]types.Type{types.Int16, types.Int16, types.Int16}, 0)
	for range []int{0, 1, 5, 70}[g.IntN(4)] {
		c.AppendRow(types.Insert, []types.Datum{g.value(), g.value(), g.value()})
	}
	return c
}

func describeExpr(e *expr.Expr) string {
	return e.Format(func(i int) string { return fmt.Sprint("c", i) })
}

func outcomesOf(t *testing.T, p *expr.Program, c *types.Chunk) []outcome {
	v, failed, err := p.Eval(nil, c)
	if err != nil || v.Len() != c.Rows || !slices.IsSortedFunc(failed, func(a, b expr.RowError) int { return a.Row - b.Row }) {
		t.Fatalf("Eval gave %v, %v, %v", v, failed, err)
	}
	var bad types.Bitmap
	for _, f := range failed {
		bad.Add(f.Row)
	}
	return tabulate(c.Rows, func(i int) outcome { return outcome{v.Datum(i).Int, v.IsNull(i), bad.Has(i)} })
}

func TestEvalAndFoldMatchModel(t *testing.T) {
	g := exprGenerator{rand.New(rand.NewPCG(1, 2))}
	for range 2000 {
		e := []func(int) *expr.Expr{g.number, g.truth}[g.IntN(2)](g.IntN(5))
		p := mustCompile(t, e)
		folded := mustCompile(t, expr.Fold(e))
		for range 2 {
			c := g.chunk()
			got, gotFolded := outcomesOf(t, p, c), outcomesOf(t, folded, c)
			for i := range c.Rows {
				want := model(e, c.Row(i))
				if got[i] != want || want.failed && !e.CanFail() || !want.failed && gotFolded[i] != want {
					t.Fatalf("%s on row %d: got %v, folded %v, want %v", describeExpr(e), i, got[i], gotFolded[i], want)
				}
			}
		}
	}
}

func TestFilterMatchesModel(t *testing.T) {
	g := exprGenerator{rand.New(rand.NewPCG(3, 4))}
	var kept []int32
	for range 2000 {
		e := expr.And(several(1+g.IntN(3), g.IntN(4), g.truth)...)
		c := g.chunk()
		var wantKept, wantFailed []int32
		for i := range c.Rows {
			terms := tabulate(len(expr.Conjuncts(e)), func(j int) outcome { return model(expr.Conjuncts(e)[j], c.Row(i)) })
			switch {
			case slices.Contains(terms, nullOutcome) || slices.Contains(terms, outcome{}):
			case slices.Contains(terms, failedOutcome):
				wantFailed = append(wantFailed, int32(i))
			default:
				wantKept = append(wantKept, int32(i))
			}
		}
		var failed []expr.RowError
		var err error
		kept, failed, err = mustCompile(t, e).Filter(nil, c, kept)
		gotFailed := tabulate(len(failed), func(i int) int32 { return int32(failed[i].Row) })
		if err != nil || !slices.Equal(kept, wantKept) || !slices.Equal(gotFailed, wantFailed) {
			t.Fatalf("%s: kept %v and failed %v (%v), want %v and %v", describeExpr(e), kept, gotFailed, err, wantKept, wantFailed)
		}
	}
}

// tabulate returns f(0), f(1) and so on up to f(n-1).
func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func mustCompile(t testing.TB, e *expr.Expr) *expr.Program {
	t.Helper()
	p, err := expr.Compile(e)
	if err != nil {
		t.Fatal(err)
	}
	return p
}
