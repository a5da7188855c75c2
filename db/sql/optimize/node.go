package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file defines the tree that the logical passes rewrite.

// maxOperators bounds a plan, which decorrelation can grow exponentially.
const maxOperators = 20000

type operator uint8

const (
	opScan operator = iota
	opValues
	opFilter
	opProject
	opProjectSet
	opJoin
	opAggregate
	opWindow
	opTopN
	opUnion
	opRecursive
	opWorkTable
	opTemporalJoin
	// opSessions becomes plan.Sessions. It uses keys and order, and keeps its gap in limit.
	opSessions
)

// node is a logical operator, as in package logical but with one shape for all, no subqueries
// and no right joins. It is immutable once built, so trees may share nodes. A column id is unique
// among the columns visible at one node; a union hides the ids of its inputs.
type node struct {
	op     operator
	inputs []*node
	// defines lists the columns that the node introduces. A top-N defines its rank, if it is read.
	defines []column
	// exprs holds the conjuncts of a filter or join, or what a project or project set computes.
	exprs []*expr.Expr
	rows  [][]*expr.Expr
	// positions gives the place in relation of each column that a scan defines.
	relation  *catalog.Relation
	positions []int
	kind      plan.JoinKind
	// keys is GROUP BY or PARTITION BY.
	keys          []column
	order         []types.SortKey
	calls         []plan.WindowCall
	limit, offset *expr.Expr
	withTies      bool
	// latest marks a top-1 that becomes plan.Latest.
	latest bool
	// barrier marks a union that guards the rows which a view hides.
	barrier bool
	// settled becomes plan.Aggregate.Settled.
	settled bool
	// from lists the columns that each input of a union or recursion supplies.
	from [][]column
	all  bool
	// table identifies a recursion. It is a dummy column that the work table reads and the recursion supplies,
	// so that a work table counts as correlated with its recursion.
	table column

	// columns is the output, and free what the subtree reads from enclosing queries.
	columns, free set
	size          int
	// estimate is the expected number of rows, or 0 until it is known.
	estimate float64
}

// build returns a finished node, with its columns, free columns and size derived from the other fields.
func build(n node) *node {
	var available set
	n.free, n.size = nil, 1
	for _, input := range n.inputs {
		available = available.union(input.columns)
		n.free = n.free.union(input.free)
		n.size += input.size
	}
	if n.size > maxOperators {
		refuse(sqlerr.New(sqlerr.StatementTooComplex, "the query needs more than %d operators", maxOperators))
	}
	n.free = n.free.union(n.reads().minus(available))
	switch {
	case n.op == opAggregate:
		available = setOf(n.keys...)
	case n.op == opUnion:
		available = nil
	case n.op == opRecursive:
		available = nil
		n.free = n.free.minus(setOf(n.table))
	case n.op == opJoin && (n.kind == plan.Semi || n.kind == plan.Anti):
		available = n.inputs[0].columns
	}
	n.columns = available.with(n.defines...)
	return &n
}

// reads returns the columns that the node itself names, other than those in from.
func (n *node) reads() set {
	if n.op == opWorkTable {
		return setOf(n.table)
	}
	columns := slices.Concat(n.keys, sortColumns(n.order))
	for _, call := range n.calls {
		columns = append(append(columns, call.Args...), sortColumns(call.OrderBy)...)
		if call.Filter != nil {
			columns = append(columns, *call.Filter)
		}
	}
	result := columnsOf(n.exprs...).with(columns...)
	for _, row := range n.rows {
		result = result.union(columnsOf(row...))
	}
	return result
}

func (n *node) input() *node { return n.inputs[0] }

// over returns the same operator over other inputs.
func (n *node) over(inputs ...*node) *node {
	changed := *n
	changed.inputs = inputs
	return build(changed)
}

// computes reports whether an expression anywhere in the subtree passes the test.
func (n *node) computes(test func(*expr.Expr) bool) bool {
	return slices.ContainsFunc(n.exprs, test) ||
		slices.ContainsFunc(n.rows, func(row []*expr.Expr) bool { return slices.ContainsFunc(row, test) }) ||
		slices.ContainsFunc(n.inputs, func(input *node) bool { return input.computes(test) })
}

func (n *node) canFail() bool { return n.computes((*expr.Expr).CanFail) }

func (n *node) isGlobalAggregate() bool { return n.op == opAggregate && len(n.keys) == 0 }

// isUnit reports whether the node is one row of no columns, the input of a SELECT without FROM.
func (n *node) isUnit() bool { return n.op == opValues && len(n.rows) == 1 && len(n.defines) == 0 }

func (n *node) isEmpty() bool { return n.op == opValues && len(n.rows) == 0 }

// hasOneRow reports whether the node always yields exactly one row.
func (n *node) hasOneRow() bool {
	return n.isGlobalAggregate() || n.op == opValues && len(n.rows) == 1 || n.op == opProject && n.input().hasOneRow()
}

// keepsOneRow reports whether the node is a top-N of at most one row for each partition.
func (n *node) keepsOneRow() bool {
	limit, ok := constantInt(n.limit)
	return n.op == opTopN && ok && limit <= 1 && !n.withTies
}

// keepsNoRow reports whether the node is a LIMIT 0, with no OFFSET that could raise an error.
func (n *node) keepsNoRow() bool {
	limit, limited := constantInt(n.limit)
	offset, skips := constantInt(n.offset)
	return n.op == opTopN && limited && limit == 0 && (n.offset == nil || skips && offset >= 0)
}

func newEmpty(columns set) *node { return build(node{op: opValues, defines: columns.list()}) }

func newFilter(input *node, conjuncts ...*expr.Expr) *node {
	if len(conjuncts) == 0 {
		return input
	}
	return build(node{op: opFilter, inputs: []*node{input}, exprs: conjuncts})
}

func newProject(input *node, defines []column, exprs []*expr.Expr) *node {
	if len(defines) == 0 {
		return input
	}
	return build(node{op: opProject, inputs: []*node{input}, defines: defines, exprs: exprs})
}

func newJoin(kind plan.JoinKind, left, right *node, conjuncts []*expr.Expr) *node {
	return build(node{op: opJoin, kind: kind, inputs: []*node{left, right}, exprs: conjuncts})
}

func newAggregate(input *node, keys []column, calls []plan.WindowCall, defines []column) *node {
	return build(node{op: opAggregate, inputs: []*node{input}, keys: unique(keys), calls: calls, defines: defines})
}

func newUnion(inputs []*node, from [][]column, defines []column) *node {
	return build(node{op: opUnion, inputs: inputs, from: from, defines: defines})
}

// compute adds a column for e to *input.
func (p *planner) compute(input **node, e *expr.Expr) column {
	c := p.newColumn(p.describe(e), e.Type)
	*input = newProject(*input, []column{c}, []*expr.Expr{e})
	return c
}

// asColumn returns a column of *input that holds e, adding one if need be.
func (p *planner) asColumn(input **node, e *expr.Expr) column {
	if e.Op == expr.OpColumn && (*input).columns.has(e.Index) {
		return e.Index
	}
	return p.compute(input, e)
}

// describe names a computed column. Names are cut short, since they nest.
func (p *planner) describe(e *expr.Expr) string {
	const longest = 48
	name := []rune(e.Format(func(c int) string { return p.columns[c].Name }))
	if len(name) > longest {
		return string(name[:longest]) + "..."
	}
	return string(name)
}

func aggregateCall(name string, result types.Type, args ...column) plan.WindowCall {
	return plan.WindowCall{AggregateCall: plan.AggregateCall{Name: name, Type: result, Args: args}}
}

// mapCall returns the call with each column replaced.
func mapCall(call plan.WindowCall, f func(int) int) plan.WindowCall {
	call.Args = mapped(call.Args, f)
	call.OrderBy = mapOrder(call.OrderBy, f)
	if call.Filter != nil {
		call.Filter = new(f(*call.Filter))
	}
	return call
}
