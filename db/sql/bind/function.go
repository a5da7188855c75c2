package bind

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const maxFunctionArgs = 100

// inlinedCall is a call of a function written in SQL, whose body is being bound in its place.
type inlinedCall struct {
	function *catalog.Function
	args     []*expr.Expr
	used     []bool
}

func (b *binder) argument(call *inlinedCall, index int) *expr.Expr {
	if call.used[index] {
		refuseVolatile(call.args[index], "an argument that a SQL function reads twice", nowhere)
	}
	call.used[index] = true
	return b.again(call.args[index])
}

// chooseFunction returns the function written in SQL that takes most of the arguments unconverted.
func (b *binder) chooseFunction(schema, name string, args []*expr.Expr, location int32) (best *catalog.Function, exact bool) {
	most, tied := -1, false
	for _, f := range b.Catalog.Functions(schema, name) {
		if !slices.EqualFunc(args, f.ArgTypes, func(e *expr.Expr, t types.Type) bool { return expr.CanCast(e.Type, t, expr.Implicit) }) {
			continue
		}
		score := 0
		for i, t := range f.ArgTypes {
			if args[i].Type.SameValues(t) {
				score += maxFunctionArgs
			} else if isUntyped(args[i]) && t.Kind == types.KindText || t.Kind == types.KindFloat64 {
				score++
			}
		}
		if score > most {
			best, most, tied = f, score, false
		} else if score == most && f.Schema == best.Schema {
			tied = true
		}
	}
	if tied {
		panic(errorAt(location, sqlerr.AmbiguousFunction, "function %s is not unique", name).hint("You might need to add explicit type casts."))
	}
	return best, best != nil && most == len(args)*maxFunctionArgs
}

func (b *binder) inline(s *scope, f *catalog.Function, args []*expr.Expr, location int32) (e *expr.Expr) {
	if slices.Contains(b.inlining, f.ID) {
		panic(unsupported(location, "the recursive function %s", f.Name))
	}
	b.dependOn(f.ID)
	for i, t := range f.ArgTypes {
		args[i] = b.cast(args[i], t, expr.Implicit, location)
	}
	b.inlining, b.expanding = append(b.inlining, f.ID), b.expanding+1
	err := attempt(func() { e = b.functionBody(f, args) })
	b.inlining, b.expanding = b.inlining[:len(b.inlining)-1], b.expanding-1
	if err != nil {
		panic(inBodyOf(f, err, location))
	}
	if s.level.clause.noSubqueries && contains(e, expr.OpSubquery) {
		panic(unsupported(location, "a function that runs a query in %s", s.level.clause.name))
	}
	return e
}

// inBodyOf moves an error from a place in a function's body to one in the statement.
func inBodyOf(f *catalog.Function, err *sqlerr.Error, location int32) refusal {
	moved := *err
	if moved.Position = 0; moved.Detail == "" {
		moved.Detail = fmt.Sprintf("The error is in the body of function %s.", f.Name)
	}
	return refusal{moved.At(location)}
}

// functionBody returns the first value of the body's query, as a plain expression if it can.
func (b *binder) functionBody(f *catalog.Function, args []*expr.Expr) *expr.Expr {
	const parsedBytesPerNode = 2
	b.expand(len(f.Body) / parsedBytesPerNode)
	statements, err := parse.Parse(f.Body)
	check(err, nowhere)
	var query *pg.SelectStmt
	if len(statements) == 1 {
		if s, ok := statements[0].(*parse.Postgres); ok {
			query = s.Node.GetSelectStmt()
		}
	}
	if query == nil {
		panic(unsupported(nowhere, "a function whose body is not a single query"))
	}
	r := b.selectStatement(&scope{call: &inlinedCall{f, args, make([]bool, len(args))}}, query)
	if len(r.outputs) > 1 && len(r.outputs) == len(f.Returns.Fields) {
		r.outputs = []*expr.Expr{b.call(nowhere, "row", r.outputs...)}
	}
	if len(r.outputs) != 1 || !assignable(r.outputs[0], f.Returns) {
		panic(refusal{sqlerr.New(sqlerr.InvalidFunctionDefinition, "return type mismatch in function declared to return %s", f.Returns).
			WithDetail("Its query must return one column of that type.")})
	}
	if value := withoutInput(r); value != nil {
		return b.cast(value, f.Returns, expr.Assignment, nowhere)
	}
	b.convert(r, func(_ int, e *expr.Expr) *expr.Expr { return b.cast(e, f.Returns, expr.Assignment, nowhere) })
	r.node = firstOfEach(r.node, nil, r.orderBy)
	return b.scalar(r)
}

// withoutInput returns the value of a query that only computes one expression, or nil.
func withoutInput(r *relation) *expr.Expr {
	output := r.outputs[0]
	if isOneRow(r.node) {
		return output
	}
	project, ok := r.node.(*logical.Project)
	if !ok || !isOneRow(project.Input) {
		return nil
	}
	return output.Rewrite(func(e *expr.Expr) *expr.Expr {
		if i := slices.Index(project.Columns, e.Index); e.Op == expr.OpColumn && i >= 0 {
			return project.Exprs[i]
		}
		return e
	})
}

// Function checks a function and returns it, but for its ID, Schema and Definition.
func Function(o Options, s *pg.CreateFunctionStmt) (*catalog.Function, error) {
	return run(o, func(b *binder) *catalog.Function {
		switch {
		case s.IsProcedure:
			panic(unsupported(nowhere, "CREATE PROCEDURE"))
		case s.ReturnType.GetSetof():
			panic(unsupported(s.ReturnType.Location, "a function that returns a set"))
		case len(s.Parameters) > maxFunctionArgs:
			panic(errorAt(nowhere, sqlerr.ProgramLimitExceeded, "functions cannot have more than %d arguments", maxFunctionArgs))
		}
		f := &catalog.Function{Name: lastName(s.Funcname)}
		for _, n := range s.Parameters {
			addParameter(f, n.GetFunctionParameter())
		}
		if s.ReturnType == nil {
			panic(errorAt(nowhere, sqlerr.InvalidFunctionDefinition, "function result type must be specified"))
		}
		f.Returns = unmodified(storableType(s.ReturnType))
		f.Body = functionText(s.Options, len(f.ArgTypes))
		if err := attempt(func() { b.functionBody(f, mapped(f.ArgTypes, null)) }); err != nil {
			panic(inBodyOf(f, err, nowhere))
		}
		f.DependsOn = b.query.DependsOn
		return f
	})
}

func addParameter(f *catalog.Function, p *pg.FunctionParameter) {
	switch {
	case p.Mode != pg.FunctionParameterMode_FUNC_PARAM_IN && p.Mode != pg.FunctionParameterMode_FUNC_PARAM_DEFAULT:
		panic(unsupported(p.ArgType.Location, "an OUT, INOUT or VARIADIC parameter"))
	case p.Defexpr != nil:
		panic(unsupported(locate(p.Defexpr), "a parameter's default"))
	case p.Name != "" && slices.Contains(f.ArgNames, p.Name):
		panic(errorAt(nowhere, sqlerr.InvalidFunctionDefinition, "parameter name %q used more than once", p.Name))
	}
	f.ArgNames, f.ArgTypes = append(f.ArgNames, p.Name), append(f.ArgTypes, unmodified(storableType(p.ArgType)))
}

// functionText returns the query that a function's options define.
func functionText(options []*pg.Node, arity int) (body string) {
	strict := false
	for _, n := range options {
		switch option := n.GetDefElem(); option.Defname {
		case "as":
			body = lastName(option.Arg.GetList().Items)
		case "language":
			if language := option.Arg.GetString_().GetSval(); !strings.EqualFold(language, "sql") {
				panic(unsupported(option.Location, "a function in the language %s", language))
			}
		case "strict":
			strict = option.Arg.GetBoolean().GetBoolval()
		case "volatility", "parallel", "cost", "leakproof": // an inlined body speaks for itself
		default:
			panic(unsupported(option.Location, "the function option %s", strings.ToUpper(option.Defname)))
		}
	}
	statements, err := parse.Parse(body)
	if err != nil || len(statements) != 1 || !strict || arity == 0 {
		if body == "" {
			panic(errorAt(nowhere, sqlerr.InvalidFunctionDefinition, "no function body specified"))
		}
		return body
	}
	guards := make([]string, arity)
	for i := range guards {
		guards[i] = fmt.Sprintf("$%d IS DISTINCT FROM NULL", i+1)
	}
	return "SELECT * FROM (" + statements[0].Text() + ") WHERE " + strings.Join(guards, " AND ")
}
