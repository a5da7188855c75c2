package expr_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// TestAnswers evaluates each line of testdata/answers as a SQL expression. An answer is its type
// and value, the rows of a set, or a SQLSTATE. They are PostgreSQL's, except under "differs".
func TestAnswers(t *testing.T) {
	datadriven.Walk(t, "testdata/answers", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			name := "UTC"
			d.MaybeScanArgs(t, "zone", &name)
			zone, err := types.LoadZone(name)
			if err != nil {
				t.Fatal(err)
			}
			ctx := &expr.Context{Zone: zone, NowMicros: time.Date(2024, 3, 1, 2, 0, 0, 0, time.UTC).UnixMicro()}
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				out.WriteString(strings.ReplaceAll(answerOf(t, ctx, line), "\n", `\n`) + "\n")
			}
			return out.String()
		})
	})
}

func answerOf(t *testing.T, ctx *expr.Context, text string) string {
	tree, err := pg.Parse("select " + text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var r treeReader
	e := r.expression(tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val)
	var rows []string
	switch {
	case r.err != nil:
	case e.Op == expr.OpCall && expr.ReturnsSet(e.Name):
		rows, r.err = rowsOfSet(ctx, e)
	default:
		var d types.Datum
		d, r.err = expr.Evaluate(ctx, e)
		rows = []string{shownValue(ctx, e.Type, d)}
	}
	switch {
	case r.err != nil:
		return "error " + string(sqlerr.From(r.err).Code)
	case len(rows) == 0:
		return "no rows"
	}
	plain, _ := types.FromOID(e.Type.OID())
	return plain.String() + " " + strings.Join(rows, " ")
}

func shownValue(ctx *expr.Context, t types.Type, d types.Datum) string {
	if d.Null {
		return "NULL"
	}
	return "[" + string(types.AppendText(nil, t, d, ctx.Zone)) + "]"
}

func rowsOfSet(ctx *expr.Context, e *expr.Expr) (rows []string, err error) {
	program, err := expr.CompileSets([]*expr.Expr{e})
	if err != nil {
		return nil, err
	}
	failed, err := program.Expand(ctx, &types.Chunk{Rows: 1}, func(inputs []int32, columns []*types.Vector) error {
		results := &types.Chunk{Rows: len(inputs), Columns: columns[:len(columns)-1]}
		for i := range results.Rows {
			d := results.Columns[0].Datum(i)
			if len(results.Columns) > 1 {
				d = types.StructDatum(e.Type, results.Row(i))
			}
			rows = append(rows, shownValue(ctx, e.Type, d))
		}
		return nil
	})
	if len(failed) > 0 {
		return nil, failed[0].Err
	}
	return rows, err
}

// treeReader turns literals, casts, calls, operators, constructors and subscripts into an Expr.
type treeReader struct{ err error }

func (r *treeReader) keep(e *expr.Expr, err error) *expr.Expr {
	if err == nil {
		return e
	}
	if r.err == nil {
		r.err = err
	}
	return expr.Const(types.Null, types.Unknown)
}

func (r *treeReader) expressions(nodes ...*pg.Node) (all []*expr.Expr) {
	for _, n := range nodes {
		if n != nil {
			all = append(all, r.expression(n))
		}
	}
	return all
}

func lastName(names []*pg.Node) string { return names[len(names)-1].GetString_().Sval }

func (r *treeReader) expression(node *pg.Node) *expr.Expr {
	switch n := node.Node.(type) {
	case *pg.Node_AConst:
		return r.literal(n.AConst)
	case *pg.Node_FuncCall:
		return r.keep(expr.Call(lastName(n.FuncCall.Funcname), r.expressions(n.FuncCall.Args...)...))
	case *pg.Node_AExpr:
		return r.keep(expr.Call(lastName(n.AExpr.Name), r.expressions(n.AExpr.Lexpr, n.AExpr.Rexpr)...))
	case *pg.Node_AArrayExpr:
		return r.keep(expr.Call("array", r.expressions(n.AArrayExpr.Elements...)...))
	case *pg.Node_RowExpr:
		return r.keep(expr.Call("row", r.expressions(n.RowExpr.Args...)...))
	case *pg.Node_TypeCast:
		return r.cast(r.expression(n.TypeCast.Arg), n.TypeCast.TypeName)
	}
	e := r.expression(node.GetAIndirection().Arg)
	for _, step := range node.GetAIndirection().Indirection {
		name, indices := "subscript", step.GetAIndices()
		if indices.IsSlice {
			name = "slice"
		}
		e = r.keep(expr.Call(name, append([]*expr.Expr{e}, r.expressions(indices.Lidx, indices.Uidx)...)...))
	}
	return e
}

func (r *treeReader) literal(c *pg.A_Const) *expr.Expr {
	switch v := c.Val.(type) {
	case *pg.A_Const_Ival:
		return expr.Const(types.IntDatum(int64(v.Ival.Ival)), types.Int32)
	case *pg.A_Const_Boolval:
		return expr.Const(types.BoolDatum(v.Boolval.Boolval), types.Bool)
	case *pg.A_Const_Sval:
		return expr.Const(types.TextDatum(v.Sval.Sval), types.Unknown)
	case *pg.A_Const_Fval:
		if n, err := strconv.ParseInt(v.Fval.Fval, 10, 64); err == nil {
			return expr.Const(types.IntDatum(n), types.Int64)
		}
		return r.keep(expr.Cast(expr.Const(types.TextDatum(v.Fval.Fval), types.Unknown), types.Numeric, expr.Implicit))
	}
	return expr.Const(types.Null, types.Unknown)
}

func (r *treeReader) cast(e *expr.Expr, name *pg.TypeName) *expr.Expr {
	var modifiers []int32
	for _, m := range name.Typmods {
		modifiers = append(modifiers, m.GetAConst().GetIval().GetIval())
	}
	t, err := types.Named(lastName(name.Names), modifiers)
	if err != nil {
		return r.keep(nil, err)
	}
	for range name.ArrayBounds {
		t = types.ArrayOf(t)
	}
	return r.keep(expr.Cast(e, t, expr.Explicit))
}
