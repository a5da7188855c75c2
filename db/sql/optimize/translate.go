package optimize

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file is the first pass, from the binder's tree to the planner's nodes. It folds constants, and calls on
// setop.go, subquery.go, semijoin.go and sessions.go, so that later passes meet no subquery, correlation,
// right join, INTERSECT, EXCEPT or session frame.
//
//	SELECT k, x + (1 + 2) FROM t
//
//	Project k, x + 3
//	  Scan t (k, x)

// translate turns a bound tree into nodes, bottom up. Each column gets a new id where it is
// defined, so a subquery that is used twice becomes two independent trees.
func (p *planner) translate(from logical.Node) *node {
	p.checkInterrupt()
	p.checkMaintainable(from)
	switch n := from.(type) {
	case *logical.Scan:
		return p.latestOfEachKey(build(node{op: opScan, relation: n.Relation, defines: p.define(n.Columns), positions: upTo(len(n.Columns))}))
	case *logical.Values:
		return build(node{op: opValues, rows: mapped(n.Rows, p.translateExprs), defines: p.define(n.Columns)})
	case *logical.Filter:
		input := p.translate(n.Input)
		return p.filter(input, p.translateCondition(n.Condition))
	case *logical.Project:
		return p.guard(n, p.translateProject(p.readIngestedColumns(n)))
	case *logical.ProjectSet:
		input := p.translate(n.Input)
		calls := mapped(n.Calls, func(e *expr.Expr) *expr.Expr { return withArgs(e, p.translateExprs(e.Args)) })
		return build(node{op: opProjectSet, inputs: []*node{input}, exprs: calls, defines: p.define(n.Columns)})
	case *logical.Join:
		left := p.translate(n.Left)
		right := p.translate(n.Right)
		if n.Temporal && p.job != nil {
			return p.temporalJoin(n.Kind, left, right, p.translateCondition(n.Condition))
		}
		return p.join(n.Kind, left, right, p.translateCondition(n.Condition))
	case *logical.Aggregate:
		calls := mapped(n.Calls, func(c plan.AggregateCall) plan.WindowCall { return plan.WindowCall{AggregateCall: c} })
		return p.translateKeyed(node{op: opAggregate, keys: n.GroupBy, calls: calls, defines: n.Columns}, n.Input)
	case *logical.Window:
		window := node{op: opWindow, keys: n.PartitionBy, order: n.OrderBy, calls: n.Calls, defines: n.Columns}
		return p.splitSessions(p.translateKeyed(window, n.Input))
	case *logical.TopN:
		return p.translateKeyed(node{op: opTopN, keys: n.PartitionBy, order: n.OrderBy, withTies: n.WithTies,
			limit: p.translateConstant(n.Limit), offset: p.translateConstant(n.Offset)}, n.Input)
	case *logical.SetOp:
		return p.translateSetOp(n)
	case *logical.Recursive:
		table := p.newColumn("work table", types.Bool)
		p.workTables[n.ID] = table
		inputs, from := p.translateBranches([]logical.Node{n.Seed, n.Step}, [][]column{n.SeedColumns, n.StepColumns})
		return build(node{op: opRecursive, inputs: inputs, from: from, table: table, all: n.All, defines: p.define(n.Columns)})
	case *logical.WorkTable:
		return build(node{op: opWorkTable, table: p.workTables[n.ID], defines: p.define(n.Columns)})
	default:
		panic(fmt.Sprintf("optimize: unknown node %T", from))
	}
}

func upTo(n int) []int {
	positions := make([]int, n)
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// define gives each of the query's column ids a new column of the planner.
func (p *planner) define(ids []logical.ColumnID) []column {
	return mapped(ids, func(id logical.ColumnID) column {
		p.renamed[id] = p.newColumn(p.query.Columns[id].Name, p.query.Columns[id].Type)
		return p.renamed[id]
	})
}

// local returns the column of *input for one of the query's ids. If the id belongs to an enclosing query, it
// adds a projection to *input that copies the value.
func (p *planner) local(input **node, id logical.ColumnID) column {
	return p.asColumn(input, p.ref(p.renamed[id]))
}

func (p *planner) localColumns(input **node, ids []logical.ColumnID) []column {
	return mapped(ids, func(id logical.ColumnID) column { return p.local(input, id) })
}

func (p *planner) localOrder(input **node, order []types.SortKey) []types.SortKey {
	return mapOrder(order, func(id logical.ColumnID) column { return p.local(input, id) })
}

// translateProject defines no column for a plain copy of another, or for a repeated expression.
func (p *planner) translateProject(n *logical.Project) *node {
	s := &scope{planner: p, input: p.translate(n.Input)}
	if n.Repeated {
		wanted := columnsOf(p.translateExprs(n.Exprs)...)
		s.input = p.breakTies(s.input, wanted)
		s.input = p.makeAggregatesDeterministic(s.input, wanted, false)
		p.pinIfOrderDependent(prune(s.input, wanted))
	}
	var defines []column
	var exprs []*expr.Expr
	translated := p.translateExprs(n.Exprs)
	s.expectSubqueries(translated...)
	for i, e := range translated {
		id := n.Columns[i]
		e = s.resolve(e, nil)
		if e.Op == expr.OpColumn && s.input.columns.has(e.Index) && p.columns[e.Index].Type.Equal(p.query.Columns[id].Type) {
			p.renamed[id] = e.Index
		} else if earlier := slices.IndexFunc(exprs, e.Equal); earlier >= 0 && len(e.Args) > 0 && !isVolatile(e) {
			p.renamed[id] = defines[earlier]
		} else {
			defines = append(defines, p.define(n.Columns[i:i+1])...)
			exprs = append(exprs, e)
			if c := &p.columns[p.renamed[id]]; c.Name == "?column?" {
				c.Name = p.describe(e)
			}
		}
	}
	return newProject(s.input, defines, exprs)
}

// translateKeyed finishes an aggregate, window or top-N whose fields still hold the query's ids.
func (p *planner) translateKeyed(n node, from logical.Node) *node {
	input := p.translate(from)
	n.keys = unique(p.localColumns(&input, n.keys))
	n.order = p.localOrder(&input, n.order)
	n.calls = mapped(n.calls, func(c plan.WindowCall) plan.WindowCall {
		c.Frame.Start.Offset = p.translateConstant(c.Frame.Start.Offset)
		c.Frame.End.Offset = p.translateConstant(c.Frame.End.Offset)
		return mapCall(c, func(id logical.ColumnID) column { return p.local(&input, id) })
	})
	n.defines = p.define(n.defines)
	n.inputs = []*node{input}
	return build(n)
}

func (p *planner) translateBranches(branches []logical.Node, ids [][]logical.ColumnID) (inputs []*node, from [][]column) {
	for i, branch := range branches {
		input := p.translate(branch)
		from = append(from, p.localColumns(&input, ids[i]))
		inputs = append(inputs, input)
	}
	return inputs, from
}

func (p *planner) translateCondition(e *expr.Expr) []*expr.Expr {
	if e == nil {
		return nil
	}
	return normalize(p.translateExprs([]*expr.Expr{e}))
}

// translateConstant translates an optional expression that reads no column. A job evaluates it now.
func (p *planner) translateConstant(e *expr.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	p.checkRepeatable(e)
	e = p.translateExprs([]*expr.Expr{e})[0]
	if p.job == nil || isConstant(e) {
		return e
	}
	return p.evaluate(e)
}

// translateExprs renames columns and folds constants. An OpSubquery then indexes p.subqueries.
func (p *planner) translateExprs(exprs []*expr.Expr) []*expr.Expr {
	var translated map[int]int
	return mapped(exprs, func(e *expr.Expr) *expr.Expr {
		if isConstant(e) {
			return e
		}
		p.checkInterrupt()
		return expr.Fold(p.checkAndParameterize(e)).Rewrite(func(e *expr.Expr) *expr.Expr {
			switch e.Op {
			case expr.OpColumn:
				return expr.Column(p.renamed[e.Index], e.Type)
			case expr.OpSubquery:
				if translated == nil {
					translated = map[int]int{}
				}
				if _, ok := translated[e.Index]; !ok {
					translated[e.Index] = p.translateSubquery(p.query.Subqueries[e.Index])
				}
				return &expr.Expr{Op: expr.OpSubquery, Type: e.Type, Index: translated[e.Index]}
			default:
				return e
			}
		})
	})
}
