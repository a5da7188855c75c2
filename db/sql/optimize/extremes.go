package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file rewrites a semi or anti join that has keys and one inequality. Some y is above x exactly when the
// greatest is, so a left row is compared with one value, which most changes of the right input leave alone:
//
//	SELECT k FROM t WHERE EXISTS (SELECT FROM w WHERE z = g AND y > x)
//
//	RangeJoin inner (k) keys: g = z condition: x < max
//	  Scan t (k, g, x)
//	  Aggregate max(y) group by: z

// againstExtremes returns the rewritten join, or nil if n is not of that kind or is better as it is.
func (s *joinSplitter) againstExtremes(n *node) *node {
	keys, rest := partition(n.exprs, func(e *expr.Expr) bool { return n.isKey(e) && movable(e) })
	if !n.isSemiOrAnti() || len(rest) != 1 || matchesOnce(n, 0) && matchesOnce(n, 1) {
		return nil
	}
	c, ok := n.asCrossComparison(rest[0])
	if !ok || c.op == "=" || !c.right.Type.Comparable() || s.job != nil && n.keepsStreamProperties(c) {
		return nil
	}
	groups := rightGroups{s.planner, asKeys(keys, n.inputs[0].columns, n.inputs[1].columns)}
	var rows *node
	switch {
	case c.op != "<>":
		rows = groups.compare(n, c)
	case movable(rest[0]):
		rows = groups.differ(n, c)
	}
	if rows == nil {
		return nil
	}
	// The right input's columns must be as hidden as they were.
	columns := n.columns.list()
	return newUnion([]*node{rows}, [][]column{columns}, columns)
}

// rightGroups groups the right input of a join by its keys.
type rightGroups struct {
	*planner
	keys []equality
}

// aggregate returns the calls' results over a value for each group, and the conjuncts that join them to the left input.
func (g rightGroups) aggregate(right *node, value *expr.Expr, names ...string) (groups *node, results, on []*expr.Expr) {
	var groupBy []column
	for _, key := range g.keys {
		groupBy = append(groupBy, g.compute(&right, key.right))
		name := map[bool]string{false: "=", true: notDistinct}[key.nullSafe]
		on = append(on, expr.NewCall(name, types.Bool, key.left, g.ref(groupBy[len(groupBy)-1])))
	}
	argument := g.asColumn(&right, value)
	calls := mapped(names, func(name string) plan.WindowCall { return aggregateCall(name, value.Type, argument) })
	defines := g.resultColumns(calls)
	return newAggregate(right, groupBy, calls, defines), mapped(defines, g.ref), on
}

// compare handles <, <=, > and >=. It returns nil if that would compute for every right row what can fail.
func (g rightGroups) compare(n *node, c crossComparison) *node {
	value := c.right
	if value.CanFail() {
		if g.job == nil || !value.Equal(g.monotoneLowerBound(value)) {
			return nil
		}
		value = g.ref(columnsOf(value).list()[0]) // the greatest y + 1 is that of the greatest y
	}
	right, extreme := n.inputs[1], value
	on, _ := partition(n.exprs, n.isKey)
	if !matchesOnce(n, 1) || !isColumn(value) {
		var results []*expr.Expr
		right, results, on = g.aggregate(right, value, map[byte]string{'<': "max", '>': "min"}[c.op[0]])
		extreme = results[0]
	}
	bound := extreme
	if value != c.right {
		bound = substitute(c.right, []column{value.Index}, []*expr.Expr{extreme})
	}
	test := call(c.op, c.left, bound)
	if c.left.CanFail() {
		test = expr.And(call("is not null", extreme), test)
	}
	left := n.inputs[0]
	switch {
	case n.kind == plan.Semi:
		return newJoin(plan.Inner, left, right, append(on, expr.Conjuncts(test)...))
	case right.hasOneRow() && len(on) == 0:
		return newJoin(plan.Inner, left, right, []*expr.Expr{call("is not true", test)})
	default:
		return newFilter(newJoin(plan.Left, left, right, on), call("is not true", test))
	}
}

// differ handles <>. Some y differs from x if there is any y, unless x is the only value that they have.
// Both are lookups by key, which change only when a group has its first value or its second.
func (g rightGroups) differ(n *node, c crossComparison) *node {
	right := newFilter(g.repeatable(n.inputs[1]), call("is not null", c.right))
	groups, hasValue, on := g.aggregate(right, trueExpr, "bool_or")
	rows := newJoin(plan.Left, n.inputs[0], groups, on)
	groups, bounds, on := g.aggregate(right, c.right, "min", "max")
	uniform := newFilter(groups, call("=", bounds...))
	rows = newJoin(plan.Left, rows, uniform, append(on, call("=", c.left, bounds[0])))
	differs := expr.And(call("is not null", hasValue[0]), call("is not null", c.left), call("is null", bounds[0]))
	if n.kind == plan.Anti {
		differs = call("not", differs)
	}
	return newFilter(rows, differs)
}

// keepsStreamProperties reports whether a job's join may have a property that an aggregate would take from it:
// that it never retracts a row, or that the comparison lets watermarks through and expires its state.
func (n *node) keepsStreamProperties(c crossComparison) bool {
	if n.kind == plan.Semi && n.mayOnlyAppend() {
		return true
	}
	return c.op != "<>" && n.inputs[0].mayHaveWatermark(columnsOf(c.left)) && n.inputs[1].mayHaveWatermark(columnsOf(c.right))
}

// mayOnlyAppend is true of every tree that deriveChangeKinds finds append-only, and of a few more.
func (n *node) mayOnlyAppend() bool {
	switch {
	case n.op == opScan:
		return n.relation.AppendOnly || n.relation.Kind == catalog.Source
	case n.op == opSessions:
		return true
	case n.op == opTemporalJoin:
		return n.input().mayOnlyAppend()
	case n.op == opTopN, len(n.calls) > 0, n.op == opJoin && n.kind != plan.Inner && n.kind != plan.Semi:
		return false
	}
	return every(n.inputs, (*node).mayOnlyAppend)
}

// mayHaveWatermark reports whether one of the columns is computed from one that has a watermark.
func (n *node) mayHaveWatermark(columns set) bool {
	for i, c := range n.defines {
		switch {
		case !columns.has(c):
		case n.op == opScan && n.relation.HasWatermark(n.positions[i]):
			return true
		case n.op == opProject:
			columns = columns.union(columnsOf(n.exprs[i]))
		case n.op == opUnion:
			columns = columns.with(mapped(n.from, func(from []column) column { return from[i] })...)
		case n.op != opAggregate:
			columns = columns.union(n.reads())
		}
	}
	return slices.ContainsFunc(n.inputs, func(input *node) bool { return input.mayHaveWatermark(columns) })
}
