package optimize

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file rewrites INTERSECT, EXCEPT and UNION as UNION ALL and an aggregate. For the first two, each row is
// marked with the input that it came from, and the marks are counted:
//
//	SELECT g FROM t EXCEPT SELECT g FROM u
//
//	Filter right_copies = 0
//	  Aggregate count(in_right) group by: g
//	    Union
//	      Project g, NULL
//	        Scan t (g)
//	      Project g, true
//	        Scan u (g)

// translateSetOp reduces every set operator to UNION ALL and an aggregate.
func (p *planner) translateSetOp(n *logical.SetOp) *node {
	inputs, from := p.translateBranches(n.Inputs, n.From)
	columns := p.define(n.Columns)
	if n.Kind == logical.Union {
		if n.All {
			return newUnion(inputs, from, columns)
		}
		return p.groupBy(newUnion(inputs, from, columns), columns, nil, nil)
	}
	counted, left, right := p.countCopies(inputs, from, columns)
	zero := bigint(0)
	switch {
	case n.Kind == logical.Intersect && n.All:
		return p.repeat(counted, call("least", left, right))
	case n.Kind == logical.Intersect:
		return newFilter(counted, call(">", left, zero), call(">", right, zero))
	case n.Kind == logical.Except && n.All:
		return p.repeat(counted, call("-", left, right))
	case n.Kind == logical.Except:
		return newFilter(counted, call("=", right, zero))
	default:
		panic(fmt.Sprintf("optimize: unknown set operator %d", n.Kind))
	}
}

// groupBy is an aggregate that has no row for an empty input, even without keys.
func (p *planner) groupBy(input *node, keys []column, calls []plan.WindowCall, defines []column) *node {
	if len(keys) == 0 {
		keys = []column{p.compute(&input, trueExpr)}
	}
	return newAggregate(input, keys, calls, defines)
}

// countCopies yields each distinct row with the number of its copies in either input.
func (p *planner) countCopies(inputs []*node, from [][]column, columns []column) (counted *node, left, right *expr.Expr) {
	marks := []column{p.newColumn("in_left", types.Bool), p.newColumn("in_right", types.Bool)}
	counts := []column{p.newColumn("left_copies", types.Int64), p.newColumn("right_copies", types.Int64)}
	for i := range inputs {
		values := []*expr.Expr{null(types.Bool), null(types.Bool)}
		values[i] = trueExpr
		own := p.copyColumns(marks)
		inputs[i], from[i] = newProject(inputs[i], own, values), slices.Concat(from[i], own)
	}
	calls := mapped(marks, func(mark column) plan.WindowCall { return aggregateCall("count", types.Int64, mark) })
	both := newUnion(inputs, from, slices.Concat(columns, marks))
	return p.groupBy(both, columns, calls, counts), p.ref(counts[0]), p.ref(counts[1])
}

// repeat yields each row the given number of times, or not at all if that is not positive.
func (p *planner) repeat(input *node, times *expr.Expr) *node {
	return build(node{
		op: opProjectSet, inputs: []*node{input},
		exprs:   []*expr.Expr{call("generate_series", bigint(1), times)},
		defines: []column{p.newColumn("copy", types.Int64), p.newColumn("ordinality", types.Int64)},
	})
}
