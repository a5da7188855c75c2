package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/columnlist"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/pgtree"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/refusal"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// aggregateCall is a call of an aggregate or a window function. Its result is in the column with the given id.
type aggregateCall struct {
	id       logical.ColumnID
	name     string
	result   types.Type
	args     []*expr.Expr
	distinct bool
	filter   *expr.Expr
	orderBy  []sortKey
}

func (c *aggregateCall) inputs() []*expr.Expr {
	inputs := slices.Concat(c.args, keyValues(c.orderBy))
	if c.filter != nil {
		inputs = append(inputs, c.filter)
	}
	return inputs
}

func (c *aggregateCall) equal(o *aggregateCall) bool {
	return c.name == o.name && c.distinct == o.distinct && Same(c.filter, o.filter) &&
		slices.EqualFunc(c.args, o.args, Same) && sameKeys(c.orderBy, o.orderBy)
}

// lower returns the call over columns of a projection. An argument is evaluated only on the rows
// that the filter keeps.
func (c *aggregateCall) lower(p *projection) plan.AggregateCall {
	call := plan.AggregateCall{Name: c.name, Type: c.result, Distinct: c.distinct}
	guarded := func(e *expr.Expr) *expr.Expr {
		if c.filter == nil || !e.CanFail() || !contains(e, expr.OpColumn) {
			return e
		}
		return when(p.binder.reuse(c.filter), e)
	}
	keys := slices.Clone(c.orderBy)
	editKeys(keys, guarded)
	call.Args, call.OrderBy = p.columns(mapped(c.args, guarded)), p.keys(keys)
	if c.filter != nil {
		call.Filter = new(p.column(pgtree.Anonymous, c.filter))
	}
	return call
}

// resolveAggregate binds an aggregate's arguments and clauses, and picks its overload.
func (b *binder) resolveAggregate(s *scope, n *pg.FuncCall, args []*expr.Expr) *aggregateCall {
	c := &aggregateCall{name: pgtree.LastName(n.Funcname), distinct: n.AggDistinct, orderBy: b.sortKeys(s, n.AggOrder)}
	if c.name == "count" && len(args) == 0 && !n.AggStar {
		panic(refusal.At(n.Location, sqlerr.WrongObjectType, "count(*) must be used to call a parameterless aggregate function"))
	}
	if n.AggFilter != nil {
		c.filter = b.condition(s, n.AggFilter, "FILTER")
	}
	if c.distinct {
		requireDistinguishable(args, n.Location)
	}
	var within []*expr.Expr
	if n.AggWithinGroup {
		within = keyValues(c.orderBy)
	}
	var err error
	c.args, within, c.result, err = agg.Resolve(c.name, args, within)
	refusal.Check(err, n.Location)
	b.inferParams(args, c.args...)
	c.args = mapped(c.args, b.typed)
	for i, e := range within {
		c.orderBy[i].value = e
	}
	for i, key := range c.orderBy {
		if !c.distinct {
			break
		}
		arg := max(indexOf(args, key.value), indexOf(c.args, key.value))
		if arg < 0 {
			panic(refusal.At(key.location, sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"))
		}
		c.orderBy[i].value = c.args[arg]
	}
	return c
}

// aggregateValue registers an aggregate call, and returns a reference to its result. The call belongs to the
// innermost query whose columns it reads, which may be an enclosing one.
func (b *binder) aggregateValue(s *scope, n *pg.FuncCall) *expr.Expr {
	return b.aggregateOf(s, n, b.arguments(s, n))
}

// aggregateOf is aggregateValue with the arguments already bound.
func (b *binder) aggregateOf(s *scope, n *pg.FuncCall, args []*expr.Expr) *expr.Expr {
	c := b.resolveAggregate(s, n, args)
	inputs := c.inputs()
	l := b.owningLevel(s, inputs)
	switch {
	case !l.clause.aggregates:
		panic(refusal.At(n.Location, sqlerr.GroupingError, "aggregate functions are not allowed in %s", l.clause.name))
	case b.uses(origin{l, fromAggregate}, inputs...):
		panic(refusal.At(n.Location, sqlerr.GroupingError, "aggregate function calls cannot be nested"))
	case b.uses(origin{s.level, fromWindow}, inputs...):
		panic(refusal.At(n.Location, sqlerr.GroupingError, "aggregate function calls cannot contain window function calls"))
	case b.uses(origin{s.level, fromSet}, inputs...):
		panic(refusal.At(n.Location, sqlerr.FeatureNotSupported, "aggregate function calls cannot contain set-returning function calls"))
	}
	if i := slices.IndexFunc(l.aggregates, c.equal); i >= 0 {
		return b.read(l.aggregates[i].id)
	}
	c.id = b.ownColumn(l, fromAggregate, c.name, c.result)
	l.aggregates = append(l.aggregates, c)
	columnlist.CheckLength(len(l.aggregates), "the aggregates of a query")
	return b.read(c.id)
}

// owningLevel returns the innermost query level whose columns the expressions read, or else the scope's own.
func (b *binder) owningLevel(s *scope, exprs []*expr.Expr) *level {
	read := map[*level]bool{}
	for _, root := range exprs {
		b.visit(root, func(e *expr.Expr) {
			if e.Op == expr.OpColumn {
				read[b.origins[e.Index].level] = true
			}
		})
	}
	for outer := s; outer != nil; outer = outer.parent {
		if outer.level != nil && read[outer.level] {
			return outer.level
		}
	}
	return s.level
}

// followsOrder reports whether an aggregate follows the order of a sorted subquery.
func followsOrder(name string) bool {
	return name == "array_agg" || name == "string_agg" || agg.IsJSON(name)
}

// aggregate groups the input and applies HAVING. Afterwards q reads only what that yields.
func (b *binder) aggregate(s *scope, input logical.Node, q *selection, inputOrder []types.SortKey) logical.Node {
	l, g := s.level, &q.grouping
	b.addDependentKeys(s, q)
	input = b.addProjectSets(l, input, b.setsIn(l, g.keys...))

	p := projection{binder: b, level: l}
	node := &logical.Aggregate{}
	for _, c := range l.aggregates {
		call := c.lower(&p)
		if len(call.OrderBy) == 0 && !call.Distinct && followsOrder(call.Name) {
			call.OrderBy = slices.Clone(inputOrder)
		}
		node.Calls = append(node.Calls, call)
		node.Columns = append(node.Columns, c.id)
	}
	keys := p.columns(g.keys)
	node.Input = p.over(input)
	var result logical.Node = node
	set := bigint(0)
	if len(g.sets) > 1 {
		result, keys, set = b.aggregateBySets(l, node, keys, g.sets)
	} else {
		node.GroupBy = distinctIDs(keys)
	}
	result = b.addGroupingColumns(l, result, g, set)

	regroup := (&regrouper{binder: b, scope: s, keys: g.keys, ids: keys}).rewrite
	editAfterGrouping(l, q, regroup)
	return filter(result, q.having)
}

// editAfterGrouping replaces every expression that is evaluated on groups.
func editAfterGrouping(l *level, q *selection, f func(*expr.Expr) *expr.Expr) {
	edited := map[*expr.Expr]*expr.Expr{} // an expression that clauses share stays shared
	once := func(e *expr.Expr) *expr.Expr {
		if edited[e] == nil {
			edited[e] = f(e)
		}
		return edited[e]
	}
	q.edit(once)
	if q.having != nil {
		q.having = once(q.having)
	}
	for _, w := range l.windows {
		w.edit(once)
	}
	for _, c := range l.sets {
		if !c.inPlan {
			c.call = once(c.call)
		}
	}
}

// addDependentKeys allows SELECT k, x FROM t GROUP BY k where k is the primary key. It adds to the grouping
// keys the columns in use of each table whose whole primary key is among them.
func (b *binder) addDependentKeys(s *scope, q *selection) {
	g := &q.grouping
	isGrouped := func(key []logical.ColumnID) bool {
		return len(key) > 0 && !slices.ContainsFunc(key, func(id logical.ColumnID) bool { return !g.inEverySet(b.read(id)) })
	}
	for _, r := range s.ranges {
		if len(r.key) == 0 || !isGrouped(r.key) && !isGrouped(r.addedKey) {
			continue
		}
		editAfterGrouping(s.level, q, func(root *expr.Expr) *expr.Expr {
			b.visit(root, func(e *expr.Expr) {
				if e.Op == expr.OpColumn && slices.ContainsFunc(r.columns, func(c column) bool { return c.id == e.Index }) && indexOf(g.keys, e) < 0 {
					g.addToEverySet(e)
				}
			})
			return root
		})
	}
}

// regrouper rewrites expressions over a level's input into ones over its groups.
type regrouper struct {
	*binder
	scope      *scope
	keys       []*expr.Expr
	ids        []logical.ColumnID
	inSubquery bool
}

func (r *regrouper) rewrite(e *expr.Expr) *expr.Expr {
	if i := indexOfOwn(r.keys, e); i >= 0 && (e.Op != expr.OpConst || e == r.keys[i]) {
		return r.read(r.ids[i])
	}
	switch {
	case e.Op == expr.OpColumn && r.origins[e.Index] == origin{r.scope.level, fromInput}:
		if i := indexOf(r.keys, r.read(e.Index)); i >= 0 {
			return expr.Column(r.ids[i], e.Type)
		}
		if i := slices.IndexFunc(r.mergedColumns, func(c mergedColumn) bool { return c.id == e.Index }); i >= 0 {
			return r.rewrite(r.mergedColumns[i].value)
		}
		panic(r.ungrouped(e))
	case e.Op == expr.OpColumn && slices.ContainsFunc(r.scope.level.sets, func(c *setCall) bool { return c.inPlan && slices.Contains(c.columns, e.Index) }):
		panic(r.ungrouped(e))
	case e.Op == expr.OpSubquery:
		inner := *r
		inner.inSubquery = true
		r.query.Subqueries[e.Index].EditExprs(inner.rewrite)
	}
	if len(e.Args) == 0 {
		return e
	}
	rewritten := *e
	rewritten.Args = mapped(e.Args, r.rewrite)
	return &rewritten
}

func (r *regrouper) ungrouped(e *expr.Expr) refusal.Refusal {
	name, location := r.query.Columns[e.Index].Name, nowhere
	for _, whole := range slices.Backward(r.scope.ranges) {
		if i := slices.IndexFunc(whole.columns, func(c column) bool { return c.id == e.Index }); i >= 0 && whole.name != "" {
			name = whole.name + "." + whole.columns[i].name
		}
	}
	for _, m := range r.scope.level.mentions {
		if m.reference == e {
			location = m.location
		}
	}
	if r.inSubquery {
		return refusal.At(location, sqlerr.GroupingError, "subquery uses ungrouped column %q from outer query", name)
	}
	return refusal.At(location, sqlerr.GroupingError, "column %q must appear in the GROUP BY clause or be used in an aggregate function", name)
}
