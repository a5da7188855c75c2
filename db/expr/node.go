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
		return &connectiveNode{terms: args, decisive: bit(e.Op == OpOr), eager: !e.CanFail() && e.Volatility() == Immutable}, nil
	case OpCase:
		return &caseNode{result: e.Type, args: args}, nil
	case OpCoalesce:
		return &coalesceNode{result: e.Type, args: args}, nil
	case OpField:
		return newCallNode(e, fn1(structField), total, args...), nil
	case OpCast:
		return compileCast(e, args[0])
	default:
		return compileCall(e, args)
	}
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
	o := e.overload()
	if o == nil {
		return nil, undefinedCall(e.Name, e.Args)
	}
	if o.kernel == nil {
		return nil, sqlerr.Unsupported("the set-returning function %s in this place", e.Name)
	}
	return newCallNode(e, o.kernel, o.traits, args...), nil
}

func compileCast(e *Expr, arg node) (node, error) {
	from := e.Args[0].Type
	c, ok := findConversion(from, e.Type)
	if !ok {
		return nil, cannotCast(from, e.Type)
	}
	if c.kernel == nil {
		arg = relabelNode{arg, e.Type}
	} else {
		arg = newCallNode(e, c.kernel, c.traits, arg)
	}
	if needsModifier(from, e.Type) {
		arg = newCallNode(e, fn1(applyModifier), 0, arg)
	}
	return arg, nil
}

type columnNode int

func (n columnNode) eval(in input) (result, error) {
	v := in.chunk.Columns[n]
	if in.rows != nil {
		v = v.Take(in.rows)
	}
	return result{operand: varying(v)}, nil
}

type constantNode struct{ value operand }

func (n constantNode) eval(input) (result, error) { return result{operand: n.value}, nil }

type parameterNode struct{ expr *Expr }

func (n parameterNode) eval(in input) (result, error) {
	if n.expr.Index >= len(in.ctx.Params) {
		return result{}, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", n.expr.Index+1)
	}
	return result{operand: constant(n.expr.Type, in.ctx.Params[n.expr.Index])}, nil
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
	call   call
	kernel kernel
	traits traits
	args   []node
}

func newCallNode(e *Expr, k kernel, t traits, args ...node) *callNode {
	return &callNode{call: call{expr: e, args: make([]operand, len(args))}, kernel: k, traits: t, args: args}
}

func (n *callNode) eval(in input) (result, error) {
	c := &n.call
	defer c.release()
	failed, err := evalArguments(n.args, in, c.args)
	if err != nil {
		return result{}, err
	}
	strict := !n.traits.has(seesNulls)
	nullConstant := func(o operand) bool { return o.isConstant() && o.IsNull(0) }
	if len(failed) == in.count || strict && slices.ContainsFunc(c.args, nullConstant) {
		return result{constant(c.expr.Type, types.Null), failed}, nil
	}
	once := !n.traits.has(volatile|waits) && len(failed) == 0 && !slices.ContainsFunc(c.args, func(o operand) bool { return !o.isConstant() })
	c.ctx, c.rows = in.ctx, in.count
	if once {
		c.rows = 1
	}
	c.out = types.NewVector(c.expr.Type, c.rows)
	c.out.Nulls = failedRows(failed)
	if strict {
		for _, arg := range c.args {
			c.out.Nulls = addRows(c.out.Nulls, arg.Nulls)
		}
	}
	n.kernel(c)
	if c.aborted != nil {
		return result{}, c.aborted
	}
	if !once {
		return result{varying(c.out), mergeFailures(failed, c.failed)}, nil
	}
	if len(c.failed) > 0 {
		failed = tabulate(in.count, func(row int) RowError { return RowError{Row: row, Err: c.failed[0].Err} })
	}
	return result{operand{Vector: c.out}, failed}, nil
}

// release lets go of the batch.
func (c *call) release() {
	clear(c.args)
	c.ctx, c.out, c.failed, c.aborted = nil, nil, nil, nil
}

// evalArguments evaluates nodes into operands, and returns the rows on which any failed.
func evalArguments(nodes []node, in input, into []operand) (failed []RowError, err error) {
	for i, arg := range nodes {
		r, err := arg.eval(in)
		if err == nil {
			err = in.held.hold(arg, r.Vector)
		}
		if err != nil {
			return nil, err
		}
		into[i], failed = r.operand, mergeFailures(failed, r.failed)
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

// ints gives c.out a zero in every row, for a kernel that writes by index.
func (c *call) ints() []int64 {
	c.out.Ints = c.out.Ints[:c.rows]
	return c.out.Ints
}

// floats is ints for a floating-point result.
func (c *call) floats() []float64 {
	c.out.Floats = c.out.Floats[:c.rows]
	return c.out.Floats
}
