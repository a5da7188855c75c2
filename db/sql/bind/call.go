package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/pgtree"
	"github.com/freshet-db/freshet/db/sql/refusal"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// call resolves a built-in function or operator.
func (b *binder) call(location int32, name string, args ...*expr.Expr) *expr.Expr {
	e, err := expr.Call(name, args...)
	refusal.Check(err, location)
	b.inferParams(args, e)
	if len(args) == 2 && isRow(args[0]) && isRow(args[1]) { // comparing rows repeats their fields
		b.reuse(e)
	}
	return e
}

// aggregateClause names a clause of the call that only an aggregate may have, such as DISTINCT or FILTER, or
// returns "".
func aggregateClause(n *pg.FuncCall) string {
	switch {
	case n.AggDistinct:
		return "DISTINCT"
	case n.AggWithinGroup:
		return "WITHIN GROUP"
	case len(n.AggOrder) > 0:
		return "ORDER BY"
	case n.AggFilter != nil:
		return "FILTER"
	case n.AggStar:
		return "*"
	case n.Over != nil:
		return "OVER"
	}
	return ""
}

func isSystemSchema(schema string) bool {
	return slices.Contains([]string{"", "pg_catalog", "information_schema", "rw_catalog", "freshet"}, schema)
}

func (b *binder) functionCall(s *scope, n *pg.FuncCall) *expr.Expr {
	schema, name := b.splitName(pgtree.Strings(n.Funcname), n.Location)
	switch builtin := isSystemSchema(schema); {
	case name == parse.StarExcept || name == parse.IgnoreNulls:
		panic(refusal.At(n.Location, sqlerr.SyntaxError, "%s is not allowed here", strings.ToUpper(name)))
	case name == "proctime":
		panic(refusal.Unsupported(n.Location, "%s()", name))
	case schema == parse.AsAggregate:
		return b.asAggregate(s, name, n)
	case builtin && name == "array_transform" && len(n.Args) == 2 && n.Args[1].GetNamedArgExpr() != nil && aggregateClause(n) == "":
		return b.transformArray(s, n.Args[0], n.Args[1].GetNamedArgExpr())
	case builtin && n.AggWithinGroup && slices.Contains([]string{"rank", "dense_rank", "percent_rank", "cume_dist"}, name):
		panic(refusal.Unsupported(n.Location, "the hypothetical-set aggregate %s", name))
	case builtin && name == "approx_count_distinct":
		return b.approximateCount(s, n)
	case builtin && n.Over != nil:
		return b.windowValue(s, n)
	case builtin && agg.Is(name):
		return b.aggregateValue(s, n)
	}
	e := b.plainCall(s, n)
	if what := aggregateClause(n); what != "" {
		panic(refusal.At(n.Location, sqlerr.WrongObjectType, "%s specified, but %s is not an aggregate function", what, name))
	}
	if isSetCall(e) {
		return b.setValue(s, e, n.Location)
	}
	return e
}

// asAggregate binds AGGREGATE:f(x), which is f(array_agg(x)).
func (b *binder) asAggregate(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	collected := &pg.FuncCall{
		Funcname: []*pg.Node{pg.MakeStrNode("array_agg")}, Args: n.Args, Location: n.Location,
		AggOrder: n.AggOrder, AggFilter: n.AggFilter, AggDistinct: n.AggDistinct, Over: n.Over,
	}
	args := []*pg.Node{{Node: &pg.Node_FuncCall{FuncCall: collected}}}
	return b.expression(s, pg.MakeFuncCallNode([]*pg.Node{pg.MakeStrNode(name)}, args, n.Location))
}

// plainCall binds a call of a built-in function or of one written in SQL. The latter wins only if
// its types match exactly or no built-in one fits.
func (b *binder) plainCall(s *scope, n *pg.FuncCall) (e *expr.Expr) {
	schema, name := b.splitName(pgtree.Strings(n.Funcname), n.Location)
	args := b.arguments(s, n)
	function, exact := b.chooseFunction(schema, name, args, n.Location)
	builtin := b.reachesBuiltin(schema, name)
	if exact || function != nil && !builtin {
		return b.inline(s, function, args, n.Location)
	}
	if !builtin && schema == "" {
		refusal.Check(sqlerr.From(expr.UndefinedCall(name, args)).WithHint("It is in the extension %q.", catalog.ExtensionWith(name)), n.Location)
	}
	if !builtin {
		return b.call(n.Location, schema+"."+name, args...)
	}
	switch err := refusal.Catch(func() { e = b.call(n.Location, name, args...) }); {
	case err == nil:
		return e
	case err.Code != sqlerr.UndefinedFunction:
		panic(refusal.Refusal{Err: err})
	case function != nil:
		return b.inline(s, function, args, n.Location)
	default:
		if _, _, isWindow, _ := agg.ResolveWindow(name, args); isWindow {
			panic(refusal.At(n.Location, sqlerr.WrongObjectType, "window function %s requires an OVER clause", name))
		}
		panic(refusal.Refusal{Err: err})
	}
}

// reachesBuiltin reports whether a name could be that of a built-in function. An extension's are in its schema.
func (b *binder) reachesBuiltin(schema, name string) bool {
	extension := catalog.ExtensionWith(name)
	if extension == "" || name == catalog.RandomUUID && isSystemSchema(schema) {
		return isSystemSchema(schema)
	}
	return b.HasExtension != nil && b.HasExtension(schema, extension)
}

// arguments binds a call's arguments, in the order of the function's parameters.
func (b *binder) arguments(s *scope, n *pg.FuncCall) []*expr.Expr {
	if slices.ContainsFunc(n.Args, func(arg *pg.Node) bool { return arg.GetNamedArgExpr() != nil }) {
		return b.namedArguments(s, n)
	}
	if !n.FuncVariadic {
		return b.expressions(s, n.Args)
	}
	last := len(n.Args) - 1
	return append(b.expressions(s, n.Args[:last]), variadicElements(b.expression(s, n.Args[last]), pgtree.Locate(n.Args[last]))...)
}

// variadicElements returns the innermost elements of a VARIADIC argument.
func variadicElements(array *expr.Expr, location int32) []*expr.Expr {
	if array.Type.Kind != types.KindArray {
		panic(refusal.At(location, sqlerr.DatatypeMismatch, "VARIADIC argument must be an array"))
	}
	if array.Op == expr.OpCall && array.Name == "array" {
		if array.Type.Elem.Kind != types.KindArray {
			return array.Args
		}
		return slices.Concat(mapped(array.Args, func(row *expr.Expr) []*expr.Expr { return variadicElements(row, location) })...)
	}
	array = expr.Fold(array)
	if array.Op != expr.OpConst || array.Value.Null {
		panic(refusal.Unsupported(location, "VARIADIC with an array of unknown length"))
	}
	elem, _ := array.Type.Base()
	return mapped(types.AppendLeaves(nil, array.Type, array.Value.Bytes), func(d types.Datum) *expr.Expr { return expr.Const(d, elem) })
}

// intervalParts are the parameters of make_interval, which all default to zero.
var intervalParts = []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}

func (b *binder) namedArguments(s *scope, n *pg.FuncCall) []*expr.Expr {
	schema, name := b.splitName(pgtree.Strings(n.Funcname), n.Location)
	var parameters []string
	omitted := func(int) *expr.Expr { return integer(0) }
	for _, f := range b.Catalog.Functions(schema, name) {
		missing := len(f.ArgNames) - len(n.Args)
		lastArgName := n.Args[len(n.Args)-1].GetNamedArgExpr().GetName()
		if missing >= 0 && missing <= len(f.Defaults) && slices.Contains(f.ArgNames, lastArgName) {
			parameters = f.ArgNames
			omitted = func(position int) *expr.Expr { return parameterDefault(f, position) }
		}
	}
	if name == "make_interval" {
		parameters = intervalParts
	}
	if names, defaults := jsonParameters(name); names != nil && parameters == nil {
		parameters = names
		omitted = func(position int) *expr.Expr { return defaults[position] }
	}
	if len(parameters) < len(n.Args) {
		panic(refusal.Unsupported(n.Location, "calling %s with these named arguments", name))
	}
	args := make([]*expr.Expr, len(parameters))
	for position, arg := range n.Args {
		if named := arg.GetNamedArgExpr(); named != nil {
			position = slices.Index(parameters, named.Name)
			arg = named.Arg
			if position < 0 {
				panic(refusal.At(named.Location, sqlerr.UndefinedFunction, "function %s has no parameter named %q", name, named.Name))
			}
		} else if position > 0 && n.Args[position-1].GetNamedArgExpr() != nil {
			panic(refusal.At(pgtree.Locate(arg), sqlerr.SyntaxError, "positional argument cannot follow named argument"))
		}
		if args[position] != nil {
			panic(refusal.At(pgtree.Locate(arg), sqlerr.SyntaxError, "argument name %q used more than once", parameters[position]))
		}
		args[position] = b.expression(s, arg)
	}
	for i := range args {
		if args[i] == nil {
			args[i] = omitted(i)
		}
		if args[i] == nil {
			panic(refusal.At(n.Location, sqlerr.UndefinedFunction, "function %s needs a value for its parameter %q", name, parameters[i]))
		}
	}
	return args
}
