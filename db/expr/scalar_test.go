package expr

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// TestRecordedAnswers checks lines of "expression  =>  answer", whose answers came from PostgreSQL 15.
// Each runs with constant arguments, with the same values in columns, and folded.
func TestRecordedAnswers(t *testing.T) {
	files, err := filepath.Glob("testdata/scalar/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no test files: %v", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			sql, want, _ := strings.Cut(strings.TrimSpace(line), "  =>  ")
			for _, got := range answersOf(sql) {
				if got != want {
					t.Errorf("%s\n got %.300s\nwant %.300s", sql, got, want)
					break
				}
			}
		}
	}
}

func answersOf(sql string) []string {
	e, err := resolveSQL(sql)
	if err != nil {
		return []string{describeAnswer(types.Unknown, nil, err)}
	}
	chunk := &types.Chunk{Rows: 3}
	overColumns := e.Rewrite(func(node *Expr) *Expr {
		if node.Op != OpConst {
			return node
		}
		chunk.Columns = append(chunk.Columns, types.Repeat(node.Type, *node.Value, chunk.Rows))
		return Column(len(chunk.Columns)-1, node.Type)
	})
	return []string{lastRowAnswer(e, chunk), lastRowAnswer(overColumns, chunk), lastRowAnswer(Fold(e), chunk)}
}

func lastRowAnswer(e *Expr, chunk *types.Chunk) string {
	var values []types.Datum
	last := chunk.Rows - 1
	if e.Op == OpCall && ReturnsSet(e.Name) {
		p, err := CompileSets([]*Expr{e})
		if err != nil {
			return err.Error()
		}
		failed, err := p.Expand(nil, chunk, func(rows []int32, columns []*types.Vector) error {
			for i, row := range rows {
				if int(row) == last {
					values = append(values, columns[0].Datum(i))
				}
			}
			return nil
		})
		if len(failed) > 0 {
			err = failed[last].Err
		}
		return describeAnswer(e.Type, values, err)
	}
	p, err := Compile(e)
	if err != nil {
		return err.Error()
	}
	v, err := p.evalAll(nil, chunk)
	if err == nil {
		values = append(values, v.Datum(last))
	} else if !e.CanFail() {
		return "failed though it cannot: " + err.Error()
	}
	return describeAnswer(e.Type, values, err)
}

func describeAnswer(t types.Type, values []types.Datum, err error) string {
	if err != nil {
		return "error " + string(sqlerr.From(err).Code)
	}
	answer := withoutModifier(t).String()
	for _, d := range values {
		if d.Null {
			answer += " NULL"
		} else {
			answer += " <" + strings.ReplaceAll(string(types.AppendText(nil, t, d, time.UTC)), "\n", "¶") + ">"
		}
	}
	return answer
}

// resolveSQL resolves the little of SQL that the tests use. It panics on anything else.
func resolveSQL(sql string) (*Expr, error) {
	tree, err := pg.Parse("SELECT " + sql)
	if err != nil {
		panic(fmt.Sprintf("%s: %v", sql, err))
	}
	return resolveNode(tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val)
}

func lastName(names []*pg.Node) string { return names[len(names)-1].GetString_().Sval }

func resolveNode(n *pg.Node) (*Expr, error) {
	switch n := n.Node.(type) {
	case *pg.Node_AConst:
		return resolveLiteral(n.AConst)
	case *pg.Node_ParamRef:
		return &Expr{Op: OpParam, Index: int(n.ParamRef.Number - 1)}, nil
	case *pg.Node_TypeCast:
		return resolveTypeCast(n.TypeCast)
	case *pg.Node_FuncCall:
		return resolveCall(lastName(n.FuncCall.Funcname), n.FuncCall.Args...)
	case *pg.Node_RowExpr:
		return resolveCall("row", n.RowExpr.Args...)
	case *pg.Node_AArrayExpr:
		return resolveCall("array", n.AArrayExpr.Elements...)
	case *pg.Node_MinMaxExpr:
		return resolveCall(strings.ToLower(strings.TrimPrefix(n.MinMaxExpr.Op.String(), "IS_")), n.MinMaxExpr.Args...)
	case *pg.Node_NullTest:
		return resolveCall(strings.ToLower(strings.ReplaceAll(n.NullTest.Nulltesttype.String(), "_", " ")), n.NullTest.Arg)
	case *pg.Node_BooleanTest:
		return resolveCall(strings.ToLower(strings.ReplaceAll(n.BooleanTest.Booltesttype.String(), "_", " ")), n.BooleanTest.Arg)
	case *pg.Node_AExpr:
		name := lastName(n.AExpr.Name)
		if special, ok := map[pg.A_Expr_Kind]string{
			pg.A_Expr_Kind_AEXPR_OP_ANY: "any " + name, pg.A_Expr_Kind_AEXPR_OP_ALL: "all " + name, pg.A_Expr_Kind_AEXPR_NULLIF: "nullif",
			pg.A_Expr_Kind_AEXPR_DISTINCT: "is distinct from", pg.A_Expr_Kind_AEXPR_NOT_DISTINCT: "is not distinct from",
		}[n.AExpr.Kind]; ok {
			name = special
		}
		if n.AExpr.Lexpr == nil {
			return resolveCall(name, n.AExpr.Rexpr)
		}
		return resolveCall(name, n.AExpr.Lexpr, n.AExpr.Rexpr)
	}
	panic(fmt.Sprintf("the tests cannot resolve %T", n.Node))
}

func resolveCall(name string, nodes ...*pg.Node) (*Expr, error) {
	args, err := mapExprs(make([]*Expr, len(nodes)), func(i int, _ *Expr) (*Expr, error) { return resolveNode(nodes[i]) })
	if err != nil {
		return nil, err
	}
	return Call(name, args...)
}

func resolveLiteral(c *pg.A_Const) (*Expr, error) {
	switch {
	case c.Isnull:
		return Const(types.Null, types.Unknown), nil
	case c.GetIval() != nil:
		return Const(types.IntDatum(int64(c.GetIval().Ival)), types.Int32), nil
	case c.GetBoolval() != nil:
		return Const(types.BoolDatum(c.GetBoolval().Boolval), types.Bool), nil
	case c.GetSval() != nil:
		return Const(types.TextDatum(c.GetSval().Sval), types.Unknown), nil
	}
	if v, err := strconv.ParseInt(c.GetFval().Fval, 10, 64); err == nil {
		return Const(types.IntDatum(v), types.Int64), nil
	}
	return Cast(Const(types.TextDatum(c.GetFval().Fval), types.Unknown), types.Numeric, Explicit)
}

func resolveTypeCast(c *pg.TypeCast) (*Expr, error) {
	arg, err := resolveNode(c.Arg)
	if err != nil {
		return nil, err
	}
	modifiers := c.TypeName.Typmods
	to, err := types.Named(lastName(c.TypeName.Names), tabulate(len(modifiers), func(i int) int32 { return modifiers[i].GetAConst().GetIval().Ival }))
	if err != nil {
		return nil, err
	}
	for range c.TypeName.ArrayBounds {
		to = types.ArrayOf(to)
	}
	return Cast(arg, to, Explicit)
}
