package fuzz

import "slices"

// column is a value that an expression can refer to.
type column struct {
	sql *node
	typ sqlType
	// loose says that a correct system may show any of several equal values here. The key of a group that
	// holds 2.5 and 2.50 may be either.
	loose bool
	// local says that a subquery cannot refer to it.
	local bool
}

// exact returns the column in a form that is the same for all equal values, such as trim_scale(x).
func (c column) exact() *node {
	if c.loose {
		return sql(oneSpelling[c.typ], c.sql)
	}
	return c.sql
}

// loosened marks the columns as loose if their types have several spellings of one value.
func loosened(columns []column) []column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].loose = columns[i].typ.hasSpellings()
	}
	return columns
}

// scope is the columns of a query and of those around it.
type scope struct{ columns, outer []column }

// enclosing returns what a subquery sees.
func (s scope) enclosing() []column {
	return slices.DeleteFunc(slices.Concat(s.columns, s.outer), func(c column) bool { return c.local })
}

func ofType(columns []column, ts ...sqlType) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !slices.Contains(ts, c.typ) })
}

// exprGen draws scalar expressions and conditions over the columns of a scope.
type exprGen struct {
	dice       *dice
	budget     *readBudget
	values     *valueGen
	subqueries *subqueryGen
}

func (g *exprGen) columnOf(t sqlType, s scope) (column, bool) {
	candidates := ofType(s.columns, t)
	if outer := ofType(s.outer, t); len(outer) > 0 && g.dice.chance(25) {
		candidates = outer
	}
	if len(candidates) == 0 {
		return column{}, false
	}
	return pick(g.dice, candidates...), true
}

// expression draws an expression whose value is the same in any correct system, down to its spelling.
func (g *exprGen) expression(t sqlType, s scope, depth int) *node {
	c, found := g.columnOf(t, s)
	switch {
	case found && (depth <= 0 && g.dice.chance(80) || depth > 0 && g.dice.chance(35)):
		return c.exact()
	case depth <= 0:
		return g.values.value(t, 8)
	case g.budget.reads > 0 && g.dice.chance(10):
		return g.subqueries.scalar(t, s, depth-1).or(null(t), g.values.literal(t))
	}
	return g.call(t, s, depth)
}

func (g *exprGen) call(t sqlType, s scope, depth int) *node {
	call, alike := g.values.expand(g.values.template(scalarTemplates, t, s), t, s, func(t sqlType) *node {
		return g.expression(t, s, depth-1)
	})
	return call.or(append(alike, null(t), g.values.literal(t))...)
}

// item draws an entry of a select list. That may be a loose column, unlike an expression.
func (g *exprGen) item(t sqlType, s scope, depth int) column {
	if c, found := g.columnOf(t, s); found && g.dice.chance(65) {
		return c
	}
	return column{sql: g.expression(t, s, depth), typ: t}
}

// key draws something to group, partition or sort by. It reads a column and has no subquery.
func (g *exprGen) key(s scope) column {
	c := pick(g.dice, s.columns...)
	switch {
	case g.dice.chance(75):
		return c
	case g.dice.chance(50):
		return column{sql: sql("(%s %s %s)", c.sql, g.values.constant("compare"), g.values.literal(c.typ)), typ: boolean, local: true}
	case c.typ == int4:
		return column{sql: sql("(%s % 2)", c.sql), typ: int4, local: true}
	}
	return column{sql: sql("coalesce(%s, %s)", c.exact(), g.values.literal(c.typ)), typ: c.typ, local: true}
}

func (g *exprGen) condition(s scope, depth int) *node {
	var drawn *node
	switch n := g.dice.below(100); {
	case n < 20 && depth > 0:
		a, b := g.condition(s, depth-1), g.condition(s, depth-1)
		return sql(pick(g.dice, "(%s AND %s)", "(%s OR %s)", "(%s OR %s)", "(%s AND NOT %s)"), a, b).or(a, b)
	case n < 45 && g.budget.reads > 0:
		drawn = g.subqueries.test(s, depth-1)
	case n < 75 && len(s.columns) > 0:
		c := pick(g.dice, s.columns...)
		drawn = sql("(%s %s %s)", c.sql, g.values.constant("compare"), g.expression(g.values.kin(c.typ), s, 0))
	case n < 79 && len(s.columns) > 0:
		c := pick(g.dice, s.columns...)
		drawn = sql("(%s BETWEEN %s AND %s)", c.sql, g.values.literal(g.values.kin(c.typ)), g.expression(g.values.kin(c.typ), s, 0))
	case n < 84 && len(s.columns) > 0:
		c := pick(g.dice, s.columns...)
		operator := g.dice.word("IN", "NOT IN")
		drawn = sql("(%s %s (%s, %s, %s))", c.sql, operator, g.values.literal(c.typ), g.values.literal(c.typ), g.values.value(c.typ, 15))
	default:
		return g.call(boolean, s, max(depth, 1))
	}
	return drawn.or(word("true"))
}

// link draws a comparison between a column of one side and a column of the other, for a join or a correlation.
func (g *exprGen) link(left, right []column, operators ...string) *node {
	for _, a := range shuffled(g.dice, left) {
		if others := ofType(right, a.typ, g.values.kin(a.typ), g.values.kin(a.typ)); len(others) > 0 {
			return sql("%s %s %s", a.sql, g.dice.word(operators...), pick(g.dice, others...).sql)
		}
	}
	return word("true")
}

var linkOperators = []string{"=", "=", "=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM"}

// compoundLink draws one of the conditions for which the planner rewrites a join or a correlation: an OR or an
// IN list across the sides, or an inequality beside an equality.
func (g *exprGen) compoundLink(left, right []column) *node {
	link := func(operators ...string) *node { return g.link(left, right, operators...) }
	oneSided := func() *node { return g.condition(scope{columns: pick(g.dice, left, right)}, 0) }
	switch g.dice.below(6) {
	case 0:
		return sql("(%s OR %s)", link("="), link(linkOperators...))
	case 1:
		return sql("(%s AND %s OR %s OR %s)", link("="), oneSided(), link("="), oneSided())
	case 2:
		a := pick(g.dice, left...)
		if others := ofType(right, a.typ); len(others) > 0 {
			return sql("%s IN (%s, %s)", a.sql, pick(g.dice, others...).sql, pick(g.dice, others...).sql)
		}
	case 3:
		return sql("(%s) IS NOT FALSE", link(linkOperators...))
	}
	return list(" AND ", optional(link("=")), optional(link("<", "<=", ">", ">=", "<>", "IS DISTINCT FROM")),
		g.dice.sometimes(20, oneSided)).or(word("true"))
}

func (g *exprGen) items(want []sqlType, s scope, depth int) []column {
	items := make([]column, len(want))
	for i, t := range want {
		items[i] = g.item(t, s, min(depth+1, 2))
	}
	return items
}

func (g *exprGen) setCall(t sqlType, s scope) *node {
	call, _ := g.values.expand(g.values.template(setTemplates, t, s), t, s, func(t sqlType) *node {
		return g.expression(t, s, 0)
	})
	return call
}
