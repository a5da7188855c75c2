package expr

import (
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// node is a compiled expression. It never changes a vector that it has returned or been given.
type node interface {
	eval(in input) (result, error)
}

func compile(e *Expr) (node, error) {
	switch e.Op {
	case OpColumn:
		if e.Type.HasUserType() { // a decoded chunk's vectors lack the labels of enums
			return relabelNode{columnNode(e.Index), e.Type}, nil
		}
		return columnNode(e.Index), nil
	case OpConst:
		return constantNode{constant(e.Type, *e.Value)}, nil
	case OpParam:
		return parameterNode{e}, nil
	case OpIn:
		return compileIn(e)
	case OpSubquery:
		return nil, sqlerr.Unsupported("a subquery in this place")
	}
	args, err := compileAll(e.Args)
	if err != nil {
		return nil, err
	}
	switch e.Op {
	case OpAnd, OpOr:
		eager := !e.CanFail() && e.Volatility() == Immutable
		return &connectiveNode{terms: args, decisive: types.Bit(e.Op == OpOr), eager: eager}, nil
	case OpCase:
		return &caseNode{result: e.Type, args: args}, nil
	case OpCoalesce:
		return &coalesceNode{result: e.Type, args: args}, nil
	case OpField:
		return newCallNode(e, Lift1(structField), NeverFails, args...), nil
	case OpCast:
		return compileCast(e, args[0])
	case OpCall:
		return compileCall(e, args)
	}
	panic(unknownOp(e))
}

func compileAll(exprs []*Expr) (nodes []node, err error) {
	nodes = make([]node, len(exprs))
	for i, e := range exprs {
		nodes[i], err = compile(e)
		if err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func compileCall(e *Expr, args []node) (node, error) {
	f := e.function()
	if f == nil {
		return nil, UndefinedCall(e.Name, e.Args)
	}
	if f.Kernel == nil {
		return nil, sqlerr.Unsupported("the set-returning function %s in this place", e.Name)
	}
	return newCallNode(e, f.Kernel, f.Traits, args...), nil
}

func compileCast(e *Expr, arg node) (node, error) {
	from := e.Args[0].Type
	c, ok := conversionOf(e)
	if !ok {
		return nil, cannotCast(from, e.Type)
	}
	if c.kernel == nil {
		arg = relabelNode{arg, e.Type}
	} else {
		arg = newCallNode(e, c.kernel, c.traits, arg)
	}
	if needsModifier(from, e.Type) {
		arg = newCallNode(e, Lift1(applyModifier), 0, arg)
	}
	return arg, nil
}

type columnNode int

func (n columnNode) eval(in input) (result, error) {
	v := in.chunk.Columns[n]
	if in.rows != nil {
		v = v.Take(in.rows)
	}
	return result{Operand: varying(v)}, nil
}

type constantNode struct{ value Operand }

func (n constantNode) eval(input) (result, error) { return result{Operand: n.value}, nil }

type parameterNode struct{ expr *Expr }

func (n parameterNode) eval(in input) (result, error) {
	if n.expr.Index >= len(in.ctx.Params) {
		return result{}, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", n.expr.Index+1)
	}
	return result{Operand: constant(n.expr.Type, in.ctx.Params[n.expr.Index])}, nil
}

// relabelNode is a cast that changes no value.
type relabelNode struct {
	arg node
	to  types.Type
}

func (n relabelNode) eval(in input) (result, error) {
	r, err := n.arg.eval(in)
	if err == nil {
		r.Vector = relabel(r.Vector, n.to)
	}
	return r, err
}

// callNode runs a kernel on its evaluated arguments: once, if they are all constant.
type callNode struct {
	site   CallSite
	kernel Kernel
	traits Traits
	args   []node
}

func newCallNode(e *Expr, k Kernel, t Traits, args ...node) *callNode {
	return &callNode{site: CallSite{Expr: e, Args: make([]Operand, len(args))}, kernel: k, traits: t, args: args}
}

func (n *callNode) eval(in input) (result, error) {
	c := &n.site
	defer c.release()
	failed, err := evalArguments(n.args, &in, c.Args)
	if err != nil {
		return result{}, err
	}
	strict := !n.traits.has(SeesNulls)
	nullConstant := func(o Operand) bool { return o.IsConstant() && o.IsNull(0) }
	if len(failed) == in.count || strict && slices.ContainsFunc(c.Args, nullConstant) {
		return result{constant(c.Expr.Type, types.Null), failed}, nil
	}
	varies := slices.ContainsFunc(c.Args, func(o Operand) bool { return !o.IsConstant() })
	once := !varies && len(failed) == 0 && !n.traits.has(Nondeterministic|Waits)
	c.Context, c.Rows = in.ctx, in.count
	if once {
		c.Rows = 1
	}
	c.usage, c.held = in.usage, in.held
	if err := c.admit(in); err != nil {
		return result{}, err
	}
	c.Out = types.NewVector(c.Expr.Type, c.Rows)
	c.Out.Nulls = failedRows(failed)
	if strict {
		for _, arg := range c.Args {
			c.Out.Nulls = addRows(c.Out.Nulls, arg.Nulls)
		}
	}
	c.run(n.kernel)
	if c.aborted != nil {
		return result{}, c.aborted
	}
	if !once {
		return result{varying(c.Out), mergeFailures(failed, c.failed)}, nil
	}
	if len(c.failed) > 0 {
		failed = tabulate(in.count, func(row int) RowError { return RowError{Row: row, Err: c.failed[0].Err} })
	}
	return result{Operand{Vector: c.Out}, failed}, nil
}

// evalArguments evaluates nodes into operands, and returns the rows on which any failed.
func evalArguments(nodes []node, in *input, into []Operand) (failed []RowError, err error) {
	for i, arg := range nodes {
		r, err := arg.eval(*in)
		if err == nil {
			err = in.hold(arg, r.Vector)
		}
		if err != nil {
			return nil, err
		}
		into[i] = r.Operand
		failed = mergeFailures(failed, r.failed)
	}
	return failed, nil
}

// addRows adds the rows of from to a bitmap that the caller owns.
func addRows(to, from types.Bitmap) types.Bitmap {
	shared := min(len(to), len(from))
	for i, word := range from[:shared] {
		to[i] |= word
	}
	return append(to, from[shared:]...)
}

func structField(c *CallSite, encoded []byte) (types.Datum, error) {
	return types.Member(c.ArgType(0), encoded, c.Expr.Index), nil
}
