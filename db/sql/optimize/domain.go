package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file is the general way to decorrelate, for subqueries that decorrelate.go cannot simplify. It collects
// the distinct values of the correlated columns, called the domain, evaluates the subquery for all of them at
// once, and joins the result back:
//
//	SELECT k, (SELECT max(z) FROM w WHERE y < x) FROM t
//
//	Join left (k, max) keys: x IS NOT DISTINCT FROM x
//	  Scan t (k, x)
//	  Aggregate max(z) group by: x
//	    RangeJoin inner (z, x) condition: y < x
//	      Scan w (y, z)
//	      Aggregate group by: x                 the domain
//	        Scan t (x)

// domain is the distinct values that a correlated tree reads from the enclosing query. Pushing it into the
// tree gives the tree extra columns, called bound, which say for which values each row was computed.
type domain struct {
	*planner
	// outer lists the correlated columns of the enclosing query.
	outer []column
	// values is the key to join back on: the outer columns, then the text of those that have spellings.
	values []*expr.Expr
	// rows yields each distinct combination of values, in columns.
	rows    *node
	columns []column
	// dependsOn is outer, and the work tables that have gained bound columns.
	dependsOn set
	// guarded says that the domain has only the rows that pass a guard (see scope.resolve). It is then pushed
	// below every expression that can fail, correlated or not, so that none runs when the domain is empty.
	guarded bool
}

// newDomain returns the domain of right's references to *left. The domain is computed from a second copy of
// *left, so *left may be replaced by a form whose copies agree: see ties.go.
func (p *planner) newDomain(left **node, right *node, guard *expr.Expr) *domain {
	outer := right.free.intersect((*left).columns)
	fallible := right.canFail()
	d := &domain{planner: p, outer: outer.list(), dependsOn: outer, guarded: guard != nil && fallible}
	d.values = p.withSpellings(d.outer)
	if len(d.values) == 0 {
		d.values = []*expr.Expr{trueExpr}
	}
	supplied := outer
	if d.guarded {
		supplied = outer.union(columnsOf(guard).intersect((*left).columns))
	}
	*left = p.makeAggregatesDeterministic(*left, supplied, true)
	var source *node
	if isVolatileFor(right, outer) {
		source = d.numberRepeats(left, supplied, guard)
		outer = outer.with(d.values[len(d.values)-1].Index)
	} else {
		source = domainSource(*left, supplied, fallible)
		if source.hasArbitraryTies() {
			*left = p.breakTies(*left, supplied)
			source = domainSource(*left, supplied, fallible)
		}
	}
	if d.guarded {
		source = newFilter(source, guard)
	}
	source = prune(source, outer)
	p.pinIfOrderDependent(source)
	if source.computes(isVolatile) {
		refuse(sqlerr.Unsupported("this form of subquery over rows that depend on a volatile function"))
	}
	d.columns = mapped(d.values, func(e *expr.Expr) column { return p.asColumn(&source, e) })
	d.rows = newAggregate(source, d.columns, nil, nil)
	return d
}

// withSpellings returns the values that tell rows apart by some columns. Equal values such as 2.5 and 2.50 can
// give different results, so their text is among them.
func (p *planner) withSpellings(columns []column) []*expr.Expr {
	values := mapped(columns, p.ref)
	for _, c := range columns {
		if hasSpellings(p.columns[c].Type) {
			values = append(values, must(expr.Cast(p.ref(c), types.Text, expr.Explicit)))
		}
	}
	return values
}

// isVolatileFor reports whether a part of n that depends on the outer columns calls a volatile function.
func isVolatileFor(n *node, outer set) bool {
	if !n.free.overlaps(outer) {
		return false
	}
	own := *n
	own.inputs = nil
	return own.computes(isVolatile) || slices.ContainsFunc(n.inputs, func(input *node) bool { return isVolatileFor(input, outer) })
}

// numberRepeats makes the domain have a row for each row of *left, so that a volatile function is called for
// each. It numbers the rows that have the same values, adds that number to the values, and returns the new *left.
func (d *domain) numberRepeats(left **node, supplied set, guard *expr.Expr) *node {
	if (*left).hasArbitraryTies() {
		*left = d.breakTies(*left, supplied)
	}
	alike := slices.Clone(d.values)
	if d.guarded {
		alike = append(alike, guard)
	}
	keys := mapped(alike, func(e *expr.Expr) column { return d.asColumn(left, e) })
	repeat := d.newColumn("repeat", types.Int64)
	calls := []plan.WindowCall{aggregateCall("row_number", types.Int64)}
	*left = build(node{op: opWindow, inputs: []*node{*left}, keys: keys, calls: calls, defines: []column{repeat}})
	d.values = append(d.values, d.ref(repeat))
	return *left
}

// hasSpellings reports whether equal values of a type can print differently, as 2.5 and 2.50 do.
func hasSpellings(t types.Type) bool {
	switch t.Kind {
	case types.KindNumeric, types.KindFloat32, types.KindFloat64, types.KindInterval, types.KindJsonb:
		return true
	case types.KindArray:
		return hasSpellings(*t.Elem)
	default:
		return slices.ContainsFunc(t.Fields, func(f types.Field) bool { return hasSpellings(f.Type) })
	}
}

// domainSource returns a subtree of n, as cheap as it can find, that yields every combination of values that
// the columns have in n. Unless exact is set, it may yield other combinations too.
func domainSource(n *node, columns set, exact bool) *node {
	if n.op == opJoin && n.kind == plan.Inner && !exact && columns.within(n.inputs[1].columns) {
		return domainSource(n.inputs[1], columns, exact)
	}
	if len(n.inputs) == 0 || !columns.within(n.input().columns) {
		return n
	}
	switch n.op {
	case opProject, opWindow:
		return domainSource(n.input(), columns, exact)
	case opJoin:
		keepsLeft := n.kind == plan.Left || n.kind == plan.Inner && len(n.exprs) == 0 && n.inputs[1].hasOneRow()
		if keepsLeft || !exact && n.kind != plan.Full {
			return domainSource(n.input(), columns, exact)
		}
	case opFilter:
		if !exact {
			input := domainSource(n.input(), columns, exact)
			return newFilter(input, filtered(filtered(n.exprs, movable), readsOnly(input.columns))...)
		}
	case opTopN:
		if !exact {
			return domainSource(n.input(), columns, exact)
		}
	}
	return n
}

// instance returns the domain's rows under new column ids.
func (d *domain) instance() (*node, []column) {
	bound := d.copyColumns(d.columns)
	return newUnion([]*node{d.rows}, [][]column{d.columns}, bound), bound
}

// matches returns the null-safe equalities between values and bound columns.
func (p *planner) matches(values []*expr.Expr, bound []column) []*expr.Expr {
	conjuncts := make([]*expr.Expr, len(bound))
	for i, c := range bound {
		// This is not resolved by name, since SQL gives some types, such as json, no equality.
		conjuncts[i] = &expr.Expr{Op: expr.OpCall, Type: types.Bool, Name: notDistinct, Args: []*expr.Expr{values[i], p.ref(c)}}
	}
	return conjuncts
}

// bind replaces the correlated columns in exprs by the bound ones.
func (d *domain) bind(exprs []*expr.Expr, bound []column) []*expr.Expr {
	return substituteAll(exprs, d.outer, mapped(bound, d.ref))
}

// reaches reports whether the domain must be pushed into n, rather than cross joined with it.
func (d *domain) reaches(n *node) bool {
	return n.free.overlaps(d.dependsOn) || d.guarded && n.canFail()
}

// push returns n evaluated for each row of the domain, and the columns that say for which.
func (d *domain) push(n *node) (*node, []column) {
	if !d.reaches(n) {
		rows, bound := d.instance()
		return newJoin(plan.Inner, n, rows, nil), bound
	}
	switch n.op {
	case opValues:
		return d.pushValues(n)
	case opJoin:
		return d.pushJoin(n)
	case opUnion, opRecursive:
		return d.pushBranches(n)
	case opWorkTable:
		changed := *n
		bound := d.copyColumns(d.columns)
		changed.defines = slices.Concat(n.defines, bound)
		return build(changed), bound
	}
	input, bound := d.push(n.input())
	if n.isGlobalAggregate() {
		// An aggregate without GROUP BY has a row even for the values that no input row has.
		results := d.resultColumns(n.calls)
		rows, all := d.instance()
		joined := newJoin(plan.Left, rows, newAggregate(input, bound, n.calls, results), d.matches(mapped(all, d.ref), bound))
		return newProject(joined, n.defines, d.orEmptyValues(n.calls, results)), all
	}
	changed := *n
	changed.exprs = d.bind(n.exprs, bound)
	if n.op == opAggregate || n.op == opWindow || n.op == opTopN {
		changed.keys = slices.Concat(bound, n.keys)
	}
	return changed.over(input), bound
}

func (d *domain) pushValues(n *node) (*node, []column) {
	var inputs []*node
	var from [][]column
	for _, row := range n.rows {
		rows, bound := d.instance()
		own := d.copyColumns(n.defines)
		inputs = append(inputs, newProject(rows, own, d.bind(row, bound)))
		from = append(from, slices.Concat(own, bound))
	}
	bound := d.copyColumns(d.columns)
	return newUnion(inputs, from, slices.Concat(n.defines, bound)), bound
}

func (d *domain) pushBranches(n *node) (*node, []column) {
	if n.op == opRecursive {
		inner := *d
		inner.dependsOn = d.dependsOn.with(n.table)
		d = &inner
	}
	changed := *n
	changed.inputs, changed.from = nil, nil
	for i, input := range n.inputs {
		pushed, bound := d.push(input)
		changed.from = append(changed.from, slices.Concat(n.from[i], bound))
		changed.inputs = append(changed.inputs, pushed)
	}
	bound := d.copyColumns(d.columns)
	changed.defines = slices.Concat(n.defines, bound)
	return build(changed), bound
}

func (d *domain) pushJoin(n *node) (*node, []column) {
	left, right := n.inputs[0], n.inputs[1]
	if n.kind == plan.Inner && !d.reaches(left) {
		left, right = right, left
	}
	left, bound := d.push(left)
	conjuncts := d.bind(n.exprs, bound)
	if n.kind != plan.Full && !d.reaches(right) {
		return newJoin(n.kind, left, right, conjuncts), bound
	}
	right, rightBound := d.push(right)
	joined := newJoin(n.kind, left, right, slices.Concat(d.matches(mapped(bound, d.ref), rightBound), conjuncts))
	if n.kind != plan.Full {
		return joined, bound
	}
	either := make([]*expr.Expr, len(bound))
	for i := range bound {
		either[i] = coalesce(d.ref(bound[i]), d.ref(rightBound[i]))
	}
	bound = d.copyColumns(bound)
	return newProject(joined, bound, either), bound
}
