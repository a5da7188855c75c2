package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/sqljson"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// anonymous is the name of an output column that has no better one.
const anonymous = "?column?"

// target is an output column.
type target struct {
	name  string
	value *expr.Expr
}

func targetValues(targets []target) []*expr.Expr {
	return mapped(targets, func(t target) *expr.Expr { return t.value })
}

func (b *binder) targets(s *scope, list []*pg.Node) (targets []target) {
	for _, n := range list {
		item := n.GetResTarget()
		if expanded, ok := b.expandStar(s, item.Val); ok {
			targets = append(targets, expanded...)
		} else {
			targets = append(targets, b.target(s, item))
		}
		checkLength(len(targets), "target lists")
	}
	return targets
}

func (b *binder) target(s *scope, item *pg.ResTarget) target {
	t := target{item.Name, b.expression(s, item.Val)}
	if t.name == "" {
		t.name, _ = outputName(item.Val)
	}
	return t
}

// expressionList binds the members of a row or of VALUES, where a star stands for several.
func (b *binder) expressionList(s *scope, list []*pg.Node) []*expr.Expr {
	exprs := make([]*expr.Expr, 0, len(list))
	for _, n := range list {
		if expanded, ok := b.expandStar(s, n); ok {
			exprs = append(exprs, targetValues(expanded)...)
		} else {
			exprs = append(exprs, b.expression(s, n))
		}
		checkLength(len(exprs), "rows")
	}
	return exprs
}

func (b *binder) columnTargets(columns []column, location int32) []target {
	return mapped(columns, func(c column) target { return target{c.name, b.mention(c.id, location)} })
}

// markerCall returns n if it is a call of the given name, or nil. The parser passes RisingWave's syntax on as
// calls with special names, such as parse.StarExcept.
func markerCall(n *pg.Node, name string) *pg.FuncCall {
	if call := n.GetFuncCall(); len(call.GetFuncname()) == 1 && call.Funcname[0].GetString_().Sval == name {
		return call
	}
	return nil
}

func isStar(n *pg.Node) bool {
	return endsInStar(n.GetColumnRef().GetFields()) || endsInStar(n.GetAIndirection().GetIndirection())
}

// expandStar binds *, t.*, (x).* and * EXCEPT.
func (b *binder) expandStar(s *scope, n *pg.Node) ([]target, bool) {
	if call := markerCall(n, parse.StarExcept); call != nil {
		targets := b.allColumns(s, call.Location)
		for _, arg := range call.Args {
			excluded := b.expression(s, arg)
			if excluded.Op != expr.OpColumn {
				panic(errorAt(locate(arg), sqlerr.SyntaxError, "EXCEPT takes only column names"))
			}
			targets = slices.DeleteFunc(targets, func(t target) bool { return same(t.value, excluded) })
		}
		return targets, true
	}
	if !isStar(n) {
		return nil, false
	}
	if indirection := n.GetAIndirection(); indirection != nil {
		steps := indirection.Indirection
		return b.fields(b.indirect(s, indirection.Arg, steps[:len(steps)-1]), locate(n)), true
	}
	ref := n.GetColumnRef()
	qualifier := stringsOf(ref.Fields[:len(ref.Fields)-1])
	if len(qualifier) == 0 {
		return b.allColumns(s, ref.Location), true
	}
	r := b.findRange(s, qualifier, ref.Location)
	if r == nil {
		panic(missingRange(s, qualifier, ref.Location))
	}
	return b.columnTargets(r.visible(), ref.Location), true
}

func (b *binder) allColumns(s *scope, location int32) (targets []target) {
	if len(s.ranges) == 0 {
		panic(errorAt(location, sqlerr.SyntaxError, "SELECT * with no tables specified is not valid"))
	}
	for _, r := range s.ranges {
		if !r.qualifiedOnly {
			targets = append(targets, b.columnTargets(r.visible(), location)...)
		}
	}
	return targets
}

// outputName returns PostgreSQL's column name for an expression. A strong name survives a cast: x::int is
// named x, but 1::int is named int4.
func outputName(node *pg.Node) (name string, strong bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		if name := lastName(n.ColumnRef.Fields); name != "" {
			return name, true
		}
	case *pg.Node_AIndirection:
		if name := lastName(n.AIndirection.Indirection); name != "" {
			return name, true
		}
		return outputName(n.AIndirection.Arg)
	case *pg.Node_FuncCall:
		return lastName(n.FuncCall.Funcname), true
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_TypeCast:
		if name, strong := outputName(n.TypeCast.Arg); strong {
			return name, true
		}
		return lastName(n.TypeCast.TypeName.Names), false
	case *pg.Node_CollateClause:
		return outputName(n.CollateClause.Arg)
	case *pg.Node_SubLink:
		return subqueryName(n.SubLink)
	case *pg.Node_CaseExpr:
		if name, strong := outputName(n.CaseExpr.Defresult); strong {
			return name, true
		}
		return "case", false
	case *pg.Node_GroupingFunc:
		return "grouping", true
	case *pg.Node_AArrayExpr:
		return "array", true
	case *pg.Node_RowExpr:
		return "row", true
	case *pg.Node_CoalesceExpr:
		return "coalesce", true
	case *pg.Node_MinMaxExpr:
		return extremeName(n.MinMaxExpr), true
	case *pg.Node_SqlvalueFunction:
		return valueFunctionName(n.SqlvalueFunction), true
	}
	if name := sqljson.Name(node); name != "" {
		return name, true
	}
	return anonymous, false
}

func subqueryName(n *pg.SubLink) (name string, strong bool) {
	switch n.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		query := n.Subselect.GetSelectStmt()
		for query.Larg != nil {
			query = query.Larg
		}
		if len(query.TargetList) == 0 {
			return "column1", true
		}
		first := query.TargetList[0].GetResTarget()
		name = first.Name
		if name == "" {
			name, _ = outputName(first.Val)
		}
		return name, true
	}
	return anonymous, false
}

func lastName(nodes []*pg.Node) string {
	for _, n := range slices.Backward(nodes) {
		if s := n.GetString_(); s != nil {
			return s.Sval
		}
	}
	return ""
}

// locate returns the offset at which an expression starts.
func locate(node *pg.Node) int32 {
	leftmost := func(own int32, operand *pg.Node) int32 {
		if start := locate(operand); start >= 0 && (start < own || own < 0) {
			return start
		}
		return own
	}
	switch n := node.GetNode().(type) {
	case nil:
		return nowhere
	case *pg.Node_AConst:
		return n.AConst.Location
	case *pg.Node_ColumnRef:
		return n.ColumnRef.Location
	case *pg.Node_AExpr:
		return leftmost(n.AExpr.Location, n.AExpr.Lexpr)
	case *pg.Node_BoolExpr:
		return leftmost(n.BoolExpr.Location, n.BoolExpr.Args[0])
	case *pg.Node_TypeCast:
		return leftmost(n.TypeCast.Location, n.TypeCast.Arg)
	case *pg.Node_NullTest:
		return locate(n.NullTest.Arg)
	case *pg.Node_AIndirection:
		return locate(n.AIndirection.Arg)
	}
	m := node.ProtoReflect()
	inner := m.Get(m.WhichOneof(m.Descriptor().Oneofs().Get(0))).Message().Interface()
	if located, ok := inner.(interface{ GetLocation() int32 }); ok {
		return located.GetLocation()
	}
	return nowhere
}
