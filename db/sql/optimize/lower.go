package optimize

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file lowers the logical tree to physical operators. Columns, which had ids, are now named by their
// position in an operator's input, and projections drop them once they are no longer needed:
//
//	SELECT k FROM t WHERE x > 1 ORDER BY g
//
//	Project k
//	  Sort g
//	    Project k, g
//	      Filter x > 1
//	        Scan t (k, g, x)

// flow is a physical tree under construction, with what is known about its output.
type flow struct {
	node *plan.Node
	// columns gives the column at each position of the output.
	columns []column
	// order is what a batch flow is sorted by.
	order []types.SortKey
	placement
}

func (f flow) position(c column) int {
	i := slices.Index(f.columns, c)
	if i < 0 {
		panic(fmt.Sprintf("optimize: column %d is not among %v", c, f.columns))
	}
	return i
}

func (f flow) positions(columns []column) []int { return mapped(columns, f.position) }

// bind makes e name columns by position.
func (f flow) bind(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpColumn {
			return expr.Column(f.position(e.Index), e.Type)
		}
		return e
	})
}

// emit adds a physical operator with the given output columns above its inputs. Its rows are on the same
// actors as those of its first input.
func (p *planner) emit(n plan.Node, columns []column, inputs ...flow) flow {
	n.Inputs = mapped(inputs, func(f flow) *plan.Node { return f.node })
	f := flow{node: &n}
	if len(inputs) > 0 {
		f.placement = inputs[0].placement
	}
	return p.withOutput(f, columns)
}

// withOutput sets a flow's output columns, and the types and names of its root to match.
func (p *planner) withOutput(f flow, columns []column) flow {
	f.columns = columns
	f.node.Types = mapped(columns, func(c column) types.Type { return p.columns[c].Type })
	f.node.Names = mapped(columns, func(c column) string { return p.columns[c].Name })
	return f
}

// lower returns a flow with at least the needed columns of n.
func (p *planner) lower(n *node, needed set) flow {
	p.checkInterrupt()
	needed = needed.intersect(n.columns)
	if f, ok := p.lowerClocked(n, needed); ok {
		return f
	}
	switch n.op {
	case opScan:
		return p.lowerScan(n, nil)
	case opValues:
		f := p.emit(plan.Node{Values: &plan.Values{Rows: n.rows}}, n.defines)
		f.single = true
		return f
	case opWorkTable:
		return p.emit(plan.Node{WorkTable: &plan.WorkTable{Table: n.table}}, n.defines)
	case opFilter:
		return p.lowerFilter(n, needed)
	case opProject:
		return p.lowerProject(n, needed)
	case opProjectSet:
		input := p.lowerInput(n, 0, needed)
		projectSet := &plan.ProjectSet{Calls: mapped(n.exprs, input.bind)}
		return p.emit(plan.Node{ProjectSet: projectSet}, slices.Concat(input.columns, n.defines), input)
	case opJoin:
		return p.lowerJoin(n, needed)
	case opAggregate, opWindow, opTopN:
		return p.lowerKeyed(n, needed)
	case opTemporalJoin:
		return p.lowerTemporalJoin(n, needed)
	case opSessions:
		return p.lowerSessions(n, needed)
	case opUnion:
		return p.lowerUnion(n)
	case opRecursive:
		return p.emit(plan.Node{Recursive: &plan.Recursive{Table: n.table, All: n.all}}, n.defines, p.lowerBranches(n)...)
	default:
		panic(fmt.Sprintf("optimize: unknown operator %d", n.op))
	}
}

// lowerInput lowers input i of n to exactly the columns that n needs from it.
func (p *planner) lowerInput(n *node, i int, needed set) flow {
	return p.lowerExactly(n.inputs[i], n.needs(i, needed))
}

func (p *planner) lowerExactly(n *node, needed set) flow {
	f := p.lower(n, needed)
	return p.pick(f, filtered(f.columns, needed.has))
}

func (p *planner) lowerScan(n *node, conjuncts []*expr.Expr) flow {
	if p.job != nil {
		p.relations[n.relation.ID] = n.relation
	}
	if n.relation.Kind == catalog.Source {
		return p.lowerSource(n)
	}
	scan := &plan.Scan{Relation: n.relation.ID, Columns: n.positions, First: slices.Contains(p.lookupScans, n)}
	if p.job == nil && len(conjuncts) > 0 {
		scan = p.bestScan(n, conjuncts)
	}
	return p.emit(plan.Node{Scan: scan, AppendOnly: p.job != nil && n.relation.AppendOnly}, n.defines)
}

func (p *planner) lowerFilter(n *node, needed set) flow {
	var input flow
	conjuncts := n.exprs
	if n.input().op == opScan {
		input = p.lowerScan(n.input(), conjuncts)
		conjuncts = residualConjuncts(n.input(), input.node.Scan, conjuncts)
		if len(conjuncts) == 0 {
			return input
		}
	} else {
		input = p.lower(n.input(), n.needs(0, needed))
	}
	f := p.emit(plan.Node{Filter: &plan.Filter{Condition: input.bind(conjunction(conjuncts))}}, input.columns, input)
	f.order = input.order
	return f
}

// conjunction puts the conjuncts that cannot fail first, and drops their repeats.
func conjunction(conjuncts []*expr.Expr) *expr.Expr {
	safe, rest := partition(conjuncts, movable)
	var distinct []*expr.Expr
	for _, e := range safe {
		if !among(distinct)(e) {
			distinct = append(distinct, e)
		}
	}
	return expr.And(append(distinct, rest...)...)
}

func (p *planner) lowerProject(n *node, needed set) flow {
	input := p.lower(n.input(), n.needs(0, needed))
	input.hashed = mapped(input.hashed, func(equal set) set { return equal.with(copiesOf(equal, n)...) })
	passed := filtered(input.columns, needed.has)
	columns := slices.Concat(passed, n.defines)
	exprs := slices.Concat(mapped(passed, p.ref), n.exprs)
	if every(n.exprs, isColumn) {
		return p.withOutput(p.pick(input, mapped(exprs, func(e *expr.Expr) column { return e.Index })), columns)
	}
	return p.project(input, columns, exprs)
}

// project computes the columns from a flow, and absorbs a project below that only picks columns.
func (p *planner) project(input flow, columns []column, exprs []*expr.Expr) flow {
	exprs = mapped(exprs, input.bind)
	f := p.emit(plan.Node{Project: &plan.Project{Exprs: exprs}}, columns, input)
	f.order = input.order
	if below := input.node.Project; below != nil && every(below.Exprs, isColumn) {
		f.node.Inputs, f.node.Project.Exprs = input.node.Inputs, substituteAll(exprs, upTo(len(below.Exprs)), below.Exprs)
	}
	return f
}

// pick narrows or reorders a flow to exactly the given columns. It edits the root if that can choose its own
// output, and otherwise adds a Project.
func (p *planner) pick(f flow, columns []column) flow {
	if slices.Equal(f.columns, columns) {
		return f
	}
	at := f.positions(columns)
	repeats := len(unique(columns)) < len(columns)
	switch n := f.node; {
	case n.Join != nil:
		n.Join.Output = elements(n.Join.Output, at)
	case n.Project != nil && !repeats:
		n.Project.Exprs = elements(n.Project.Exprs, at)
	case n.Scan != nil && !repeats:
		n.Scan.Columns = elements(n.Scan.Columns, at)
	case n.Source != nil && !repeats:
		n.Source.Columns = elements(n.Source.Columns, at)
	default:
		return p.project(f, columns, mapped(columns, p.ref))
	}
	return p.withOutput(f, columns)
}

// sorted orders the needed columns of a batch flow.
func (p *planner) sorted(f flow, needed set, order []types.SortKey) flow {
	if len(order) <= len(f.order) && slices.Equal(order, f.order[:len(order)]) {
		return f
	}
	f = p.pick(f, filtered(f.columns, needed.has))
	return p.emit(plan.Node{Sort: &plan.Sort{OrderBy: mapOrder(order, f.position)}}, f.columns, f)
}

// lowerKeyed lowers an aggregate, window or top-N, each of which needs the rows with equal keys on one actor.
func (p *planner) lowerKeyed(n *node, needed set) flow {
	n, finalAt, behind := p.withFinalityColumn(n)
	input, distribution := p.colocate(p.lowerInput(n, 0, needed), n.keys)
	keys := input.positions(n.keys)
	spread := input.positions(distribution)
	order := mapOrder(n.order, input.position)
	calls := mapped(n.calls, func(c plan.WindowCall) plan.WindowCall { return mapCall(c, input.position) })
	var physical plan.Node
	passed := input.columns
	switch n.op {
	case opAggregate:
		passed = n.keys
		physical.Aggregate = &plan.Aggregate{GroupBy: keys, Distribution: spread, Settled: n.settled,
			Calls: mapped(calls, func(c plan.WindowCall) plan.AggregateCall { return c.AggregateCall })}
	case opWindow:
		physical.Window = &plan.Window{PartitionBy: keys, OrderBy: order, Calls: calls, Distribution: spread}
	case opTopN:
		if n.latest {
			return p.emit(plan.Node{Latest: &plan.Latest{Key: keys, Distribution: spread}}, passed, input)
		}
		physical.TopN = &plan.TopN{PartitionBy: keys, OrderBy: order, Limit: n.limit, Offset: n.offset,
			WithTies: n.withTies, Ranked: len(n.defines) > 0, Distribution: spread}
	default:
		invariant.Failf("optimize: operator %d has no keys", n.op)
	}
	f := p.emit(physical, slices.Concat(passed, n.defines), input)
	if n.op == opTopN && len(keys) == 0 {
		f.order = n.order
	}
	p.setWindowWatermark(f, n, finalAt, behind)
	return p.holdKeyed(f, n, distribution)
}

func (p *planner) lowerBranches(n *node) []flow {
	return mapped(upTo(len(n.inputs)), func(i int) flow {
		return p.pick(p.lower(n.inputs[i], setOf(n.from[i]...)), n.from[i])
	})
}

func (p *planner) lowerUnion(n *node) flow {
	inputs := p.lowerBranches(n)
	if len(inputs) == 1 {
		f := inputs[0]
		f.placement = f.renamed(n.from[0], n.defines)
		f.order = nil
		return p.withOutput(f, n.defines)
	}
	where := p.gatherBranches(inputs)
	f := p.emit(plan.Node{Union: &plan.Union{}}, n.defines, inputs...)
	f.placement = where
	return f
}
