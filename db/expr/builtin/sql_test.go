package builtin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// resolveSQL resolves the little of SQL that the tests use. It panics on anything else.
func resolveSQL(sql string) (*expr.Expr, error) {
	tree, err := pg.Parse("SELECT " + sql)
	if err != nil {
		panic(fmt.Sprintf("%s: %v", sql, err))
	}
	return resolveNode(tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val)
}

func lastName(names []*pg.Node) string { return names[len(names)-1].GetString_().Sval }

func resolveNode(n *pg.Node) (*expr.Expr, error) {
	switch n := n.Node.(type) {
	case *pg.Node_AConst:
		return resolveLiteral(n.AConst)
	case *pg.Node_ParamRef:
		return &expr.Expr{Op: expr.OpParam, Index: int(n.ParamRef.Number - 1)}, nil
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
	case *pg.Node_AIndirection:
		return resolveSubscripts(n.AIndirection.Arg, n.AIndirection.Indirection)
	case *pg.Node_AExpr:
		name := lastName(n.AExpr.Name)
		if special, ok := map[pg.A_Expr_Kind]string{
			pg.A_Expr_Kind_AEXPR_OP_ANY: "any " + name, pg.A_Expr_Kind_AEXPR_OP_ALL: "all " + name, pg.A_Expr_Kind_AEXPR_NULLIF: "nullif",
			pg.A_Expr_Kind_AEXPR_DISTINCT: "is distinct from", pg.A_Expr_Kind_AEXPR_NOT_DISTINCT: "is not distinct from",
		}[n.AExpr.Kind]; ok {
			name = special
		}
		return resolveCall(name, n.AExpr.Lexpr, n.AExpr.Rexpr)
	}
	panic(fmt.Sprintf("the tests cannot resolve %T", n.Node))
}

func resolveCall(name string, nodes ...*pg.Node) (*expr.Expr, error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *pg.Node) bool { return n == nil })
	args, err := expr.MapExprs(make([]*expr.Expr, len(nodes)), func(i int, _ *expr.Expr) (*expr.Expr, error) {
		return resolveNode(nodes[i])
	})
	if err != nil {
		return nil, err
	}
	return expr.Call(name, args...)
}

func resolveSubscripts(array *pg.Node, steps []*pg.Node) (*expr.Expr, error) {
	last := steps[len(steps)-1].GetAIndices()
	if len(steps) > 1 {
		array = &pg.Node{Node: &pg.Node_AIndirection{AIndirection: &pg.A_Indirection{Arg: array, Indirection: steps[:len(steps)-1]}}}
	}
	if last.IsSlice {
		return resolveCall("slice", array, last.Lidx, last.Uidx)
	}
	return resolveCall("subscript", array, last.Uidx)
}

func resolveLiteral(c *pg.A_Const) (*expr.Expr, error) {
	switch {
	case c.Isnull:
		return expr.Const(types.Null, types.Unknown), nil
	case c.GetIval() != nil:
		return expr.Const(types.IntDatum(int64(c.GetIval().Ival)), types.Int32), nil
	case c.GetBoolval() != nil:
		return expr.Const(types.BoolDatum(c.GetBoolval().Boolval), types.Bool), nil
	case c.GetSval() != nil:
		return expr.Const(types.TextDatum(c.GetSval().Sval), types.Unknown), nil
	}
	if v, err := strconv.ParseInt(c.GetFval().Fval, 10, 64); err == nil {
		return expr.Const(types.IntDatum(v), types.Int64), nil
	}
	return expr.Cast(expr.Const(types.TextDatum(c.GetFval().Fval), types.Unknown), types.Numeric, expr.Explicit)
}

func resolveTypeCast(c *pg.TypeCast) (*expr.Expr, error) {
	arg, err := resolveNode(c.Arg)
	if err != nil {
		return nil, err
	}
	modifiers := c.TypeName.Typmods
	to, err := types.Named(lastName(c.TypeName.Names), tabulate(len(modifiers), func(i int) int32 {
		return modifiers[i].GetAConst().GetIval().GetIval()
	}))
	if err != nil {
		return nil, err
	}
	for range c.TypeName.ArrayBounds {
		to = types.ArrayOf(to)
	}
	return expr.Cast(arg, to, expr.Explicit)
}
