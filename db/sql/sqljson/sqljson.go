// Package sqljson rewrites the SQL/JSON constructors as calls of ordinary functions.
//
// They are JSON_OBJECT, JSON_ARRAY, JSON_OBJECTAGG and JSON_ARRAYAGG. The rewriting is of syntax alone, and
// leaves the arguments, with any constructors in them, for the binder. An aggregate becomes jsonb_agg over an
// object or array for each row, which are then joined. So it works wherever jsonb_agg does.
package sqljson

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// Name returns the column name that a constructor has in a select list, or "" for any other node.
func Name(node *pg.Node) string {
	switch node.GetNode().(type) {
	case *pg.Node_JsonObjectConstructor:
		return "json_object"
	case *pg.Node_JsonArrayConstructor, *pg.Node_JsonArrayQueryConstructor:
		return "json_array"
	case *pg.Node_JsonObjectAgg:
		return "json_objectagg"
	case *pg.Node_JsonArrayAgg:
		return "json_arrayagg"
	}
	return ""
}

// Rewrite returns the expression that a constructor stands for, or nil for any other node. Of JSON_ARRAY(query)
// it takes the first column, so the caller must check that there is just one.
func Rewrite(node *pg.Node) (*pg.Node, error) {
	switch n := node.GetNode().(type) {
	case *pg.Node_JsonObjectConstructor:
		c := n.JsonObjectConstructor
		args := []*pg.Node{boolean(c.AbsentOnNull), boolean(c.Unique)}
		for _, member := range c.Exprs {
			args = append(args, member.GetJsonKeyValue().Key, value(member.GetJsonKeyValue().Value))
		}
		return returning(call("jsonb_construct_object", c.Location, args...), c.Output)
	case *pg.Node_JsonArrayConstructor:
		c := n.JsonArrayConstructor
		args := []*pg.Node{boolean(c.AbsentOnNull)}
		for _, element := range c.Exprs {
			args = append(args, value(element.GetJsonValueExpr()))
		}
		return returning(call("jsonb_construct_array", c.Location, args...), c.Output)
	case *pg.Node_JsonObjectAgg:
		c := n.JsonObjectAgg
		if c.AbsentOnNull && c.Unique {
			return nil, sqlerr.Unsupported("JSON_OBJECTAGG with both ABSENT ON NULL and WITH UNIQUE KEYS")
		}
		part := call("jsonb_construct_object", c.Constructor.Location, boolean(c.AbsentOnNull), boolean(false), c.Arg.Key, value(c.Arg.Value))
		return aggregate(c.Constructor, part, c.Unique)
	case *pg.Node_JsonArrayAgg:
		c := n.JsonArrayAgg
		return aggregate(c.Constructor, call("jsonb_construct_array", c.Constructor.Location, boolean(c.AbsentOnNull), value(c.Arg)), false)
	case *pg.Node_JsonArrayQueryConstructor:
		return arrayOfQuery(n.JsonArrayQueryConstructor)
	}
	return nil, nil
}

// aggregate joins the parts that the rows give.
func aggregate(c *pg.JsonAggConstructor, part *pg.Node, unique bool) (*pg.Node, error) {
	parts := call("jsonb_agg", c.Location, part)
	parts.GetFuncCall().AggOrder = c.AggOrder
	parts.GetFuncCall().AggFilter = c.AggFilter
	parts.GetFuncCall().Over = c.Over
	return returning(call("jsonb_construct_union", c.Location, parts, boolean(unique)), c.Output)
}

// arrayOfQuery returns (SELECT JSON_ARRAYAGG(a) FROM (query) q (a)).
func arrayOfQuery(c *pg.JsonArrayQueryConstructor) (*pg.Node, error) {
	column := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode("a")}, c.Location)
	part := call("jsonb_construct_array", c.Location, boolean(c.AbsentOnNull), value(&pg.JsonValueExpr{RawExpr: column, Format: c.Format}))
	array, err := aggregate(&pg.JsonAggConstructor{Output: c.Output, Location: c.Location}, part, false)
	if err != nil {
		return nil, err
	}
	rows := &pg.RangeSubselect{Subquery: c.Query, Alias: &pg.Alias{Aliasname: "*json_array*", Colnames: []*pg.Node{pg.MakeStrNode("a")}}}
	query := &pg.SelectStmt{
		TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(array, c.Location)},
		FromClause: []*pg.Node{{Node: &pg.Node_RangeSubselect{RangeSubselect: rows}}},
	}
	link := &pg.SubLink{SubLinkType: pg.SubLinkType_EXPR_SUBLINK, Subselect: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}, Location: c.Location}
	return &pg.Node{Node: &pg.Node_SubLink{SubLink: link}}, nil
}

// value returns an element or a member's value. Under FORMAT JSON it is text to be parsed.
func value(v *pg.JsonValueExpr) *pg.Node {
	if v.Format.GetFormatType() != pg.JsonFormatType_JS_FORMAT_JSON {
		return v.RawExpr
	}
	return cast(v.RawExpr, builtinType("jsonb"))
}

// returning converts a result to the type after RETURNING, or else to json.
func returning(result *pg.Node, output *pg.JsonOutput) (*pg.Node, error) {
	if output == nil {
		return cast(result, builtinType("json")), nil
	}
	names := output.TypeName.Names
	switch name := names[len(names)-1].GetString_().GetSval(); name {
	case "json", "jsonb", "text", "varchar", "bpchar":
		return cast(result, output.TypeName), nil
	default:
		return nil, sqlerr.Unsupported("a JSON constructor that returns type %s", name).At(output.TypeName.Location)
	}
}

func builtinName(name string) []*pg.Node {
	return []*pg.Node{pg.MakeStrNode("pg_catalog"), pg.MakeStrNode(name)}
}

func builtinType(name string) *pg.TypeName {
	return &pg.TypeName{Names: builtinName(name), Location: -1}
}

func call(name string, location int32, args ...*pg.Node) *pg.Node {
	return pg.MakeFuncCallNode(builtinName(name), args, location)
}

func cast(arg *pg.Node, to *pg.TypeName) *pg.Node {
	return &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: arg, TypeName: to, Location: to.Location}}}
}

func boolean(v bool) *pg.Node {
	return &pg.Node{Node: &pg.Node_AConst{AConst: &pg.A_Const{Val: &pg.A_Const_Boolval{Boolval: &pg.Boolean{Boolval: v}}, Location: -1}}}
}
