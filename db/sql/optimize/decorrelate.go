package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file removes correlation from subqueries and LATERAL joins. Where it can, it pulls the correlated
// predicates up into a join condition. The general case is in domain.go.
//
//	SELECT k, (SELECT count(*) FROM w WHERE y = x) FROM t
//
//	Project k, COALESCE(count, 0)
//	  Join left (k, count) keys: x = y
//	    Scan t (k, x)
//	    Aggregate count(*) group by: y
//	      Scan w (y)

// dependentJoin joins each left row with what right yields for it, and leaves no correlation
// between them. It tries to hoist right's operators, then to lift its correlated predicates into
// the condition, and otherwise evaluates right over a domain. The guard is as in scope.resolve.
func (p *planner) dependentJoin(kind plan.JoinKind, left, right *node, conjuncts []*expr.Expr, guard *expr.Expr) *node {
	outer := right.free.intersect(left.columns)
	guarded := guard != nil && right.canFail()
	if !guarded {
		if outer.empty() {
			return newJoin(kind, left, right, conjuncts)
		}
		if kind == plan.Inner || kind == plan.Left && len(conjuncts) == 0 && right.hasOneRow() {
			if hoisted := p.hoist(left, right); hoisted != nil {
				return newFilter(hoisted, conjuncts...)
			}
		}
		if lifted, predicates, ok := p.lift(right, outer); ok {
			return newJoin(kind, left, lifted, slices.Concat(predicates, conjuncts))
		}
	}
	d := p.newDomain(&left, right, guard)
	right, bound := d.push(right)
	return newJoin(kind, left, right, slices.Concat(d.matches(d.values, bound), conjuncts))
}

// hoist moves the top operator of a correlated right input above an inner join, or returns nil.
func (p *planner) hoist(left, right *node) *node {
	switch {
	case right.op == opValues && right.hasOneRow():
		return newProject(left, right.defines, right.rows[0])
	case right.op == opFilter || right.op == opProject || right.op == opProjectSet:
		if right.input().isUnit() {
			return right.over(left)
		}
		return right.over(p.dependentJoin(plan.Inner, left, right.input(), nil, nil))
	case right.isGlobalAggregate():
		s := &scope{planner: p, input: left}
		results := s.aggregate(right.input(), right.calls, nil)
		return newProject(s.input, right.defines, results)
	default:
		return nil
	}
}

// aggregate joins each input row with the calls' results over root, and returns those results.
func (s *scope) aggregate(root *node, calls []plan.WindowCall, guard *expr.Expr) []*expr.Expr {
	results := s.resultColumns(calls)
	global := newAggregate(root, nil, calls, results)
	outer := root.free.intersect(s.input.columns)
	if guard == nil || !root.canFail() {
		if outer.empty() {
			s.input = newJoin(plan.Inner, s.input, global, nil)
			return mapped(results, s.ref)
		}
		if grouped, predicates, ok := s.liftThroughKeys(global, outer); ok {
			s.input = newJoin(plan.Left, s.input, grouped, predicates)
			return s.orEmptyValues(calls, results)
		}
	}
	d := s.newDomain(&s.input, root, guard)
	root, bound := d.push(root)
	s.input = newJoin(plan.Left, s.input, newAggregate(root, bound, calls, results), d.matches(d.values, bound))
	return s.orEmptyValues(calls, results)
}

func (p *planner) resultColumns(calls []plan.WindowCall) []column {
	return mapped(calls, func(c plan.WindowCall) column { return p.newColumn(c.Name, c.Type) })
}

// orEmptyValues reads aggregates across a left join, where a missing group stands for no rows: count becomes
// COALESCE(count, 0). That is safe because an aggregate that has a value over no rows is never NULL otherwise.
func (p *planner) orEmptyValues(calls []plan.WindowCall, results []column) []*expr.Expr {
	values := mapped(results, p.ref)
	for i, c := range calls {
		if empty := agg.EmptyValue(c.Name, c.Type); !empty.Null {
			values[i] = coalesce(values[i], expr.Const(empty, c.Type))
		}
	}
	return values
}

// lift takes the predicates that read outer columns out of n. It fails if the columns are read in
// another way, or if an expression that can fail would see the rows that the predicates removed.
func (p *planner) lift(n *node, outer set) (lifted *node, predicates []*expr.Expr, ok bool) {
	switch {
	case !n.free.overlaps(outer):
		return n, nil, true
	case n.op == opFilter || n.op == opJoin && n.kind == plan.Inner:
		return p.liftConjuncts(n, outer)
	case n.op == opTopN || n.op == opWindow || n.op == opAggregate && !n.isGlobalAggregate():
		return p.liftThroughKeys(n, outer)
	case n.op == opProject || n.op == opJoin && n.kind != plan.Full && !n.inputs[1].free.overlaps(outer):
		if n.reads().overlaps(outer) || !every(n.exprs, movable) {
			return nil, nil, false
		}
		lifted, predicates, ok = p.lift(n.input(), outer)
		if ok {
			lifted = n.over(append([]*node{lifted}, n.inputs[1:]...)...)
		}
		return lifted, predicates, ok
	default:
		return nil, nil, false
	}
}

func (p *planner) liftConjuncts(n *node, outer set) (*node, []*expr.Expr, bool) {
	changed := *n
	changed.inputs = nil
	var predicates []*expr.Expr
	for _, input := range n.inputs {
		lifted, below, ok := p.lift(input, outer)
		if !ok {
			return nil, nil, false
		}
		changed.inputs = append(changed.inputs, lifted)
		predicates = append(predicates, below...)
	}
	own, kept := partition(n.exprs, func(e *expr.Expr) bool { return columnsOf(e).overlaps(outer) || !movable(e) })
	changed.exprs = kept
	return build(changed), append(predicates, own...), true
}

// liftThroughKeys lifts equalities past an aggregate, window or top-N by making their inner sides
// further keys: the rows that one outer row sees are then whole groups.
func (p *planner) liftThroughKeys(n *node, outer set) (*node, []*expr.Expr, bool) {
	input, predicates, ok := p.lift(n.input(), outer)
	if !ok {
		return nil, nil, false
	}
	changed := *n
	for i, predicate := range predicates {
		if !columnsOf(predicate).overlaps(input.columns) && movable(predicate) {
			continue
		}
		eq, ok := asEquality(predicate, outer, input.columns)
		if !ok || !movable(eq.right) {
			return nil, nil, false
		}
		key := p.compute(&input, eq.right)
		changed.keys = append(slices.Clip(changed.keys), key)
		predicates[i] = call(predicate.Name, eq.left, p.ref(key))
	}
	return changed.over(input), predicates, true
}
