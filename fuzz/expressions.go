package fuzz

import "slices"

// column is a value that an expression can refer to.
type column struct {
	sql *node
	typ sqlType
	// loose says that any of several equal values may stand here, as one does for its group.
	loose bool
	// local says that a subquery cannot refer to it.
	local bool
}

// exact returns the column in a form that shows nothing of which equal value was chosen.
func (c column) exact() *node {
	if c.loose {
		return sql(oneSpelling[c.typ], c.sql)
	}
	return c.sql
}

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

func (g *generator) typeIn(s scope) sqlType {
	switch {
	case len(s.columns) > 0 && g.chance(80):
		return pick(g, s.columns...).typ
	case g.chance(75):
		return pick(g, g.palette...)
	}
	return pick(g, allTypes...)
}

func (g *generator) typeAmong(ts []sqlType, s scope) sqlType {
	if present := ofType(s.columns, ts...); len(present) > 0 && g.chance(80) {
		return pick(g, present...).typ
	}
	return pick(g, ts...)
}

func (g *generator) columnOf(t sqlType, s scope) (column, bool) {
	candidates := ofType(s.columns, t)
	if outer := ofType(s.outer, t); len(outer) > 0 && g.chance(25) {
		candidates = outer
	}
	if len(candidates) == 0 {
		return column{}, false
	}
	return pick(g, candidates...), true
}

// expression draws one whose value is the same in any correct system, down to its spelling.
func (g *generator) expression(t sqlType, s scope, depth int) *node {
	c, found := g.columnOf(t, s)
	switch {
	case found && (depth <= 0 && g.chance(80) || depth > 0 && g.chance(35)):
		return c.exact()
	case depth <= 0:
		return g.value(t, 8)
	case g.reads > 0 && g.chance(10):
		return g.scalarSubquery(t, s, depth-1).or(null(t), g.literal(t))
	}
	return g.call(t, s, depth)
}

func (g *generator) call(t sqlType, s scope, depth int) *node {
	call, alike := g.expand(g.template(scalarTemplates, t, s), t, s, func(t sqlType) *node { return g.expression(t, s, depth-1) })
	return call.or(append(alike, null(t), g.literal(t))...)
}

// item draws an entry of a select list, where a loose column can pass as it is.
func (g *generator) item(t sqlType, s scope, depth int) column {
	if c, found := g.columnOf(t, s); found && g.chance(65) {
		return c
	}
	return column{sql: g.expression(t, s, depth), typ: t}
}

// key draws something to group, partition or sort by. It reads a column and has no subquery.
func (g *generator) key(s scope) column {
	c := pick(g, s.columns...)
	switch {
	case g.chance(75):
		return c
	case g.chance(50):
		return column{sql: sql("(%s %s %s)", c.sql, g.constant("compare"), g.literal(c.typ)), typ: boolean, local: true}
	case c.typ == int4:
		return column{sql: sql("(%s % 2)", c.sql), typ: int4, local: true}
	}
	return column{sql: sql("coalesce(%s, %s)", c.exact(), g.literal(c.typ)), typ: c.typ, local: true}
}

func (g *generator) condition(s scope, depth int) *node {
	var drawn *node
	switch n := g.below(100); {
	case n < 20 && depth > 0:
		a, b := g.condition(s, depth-1), g.condition(s, depth-1)
		return sql(pick(g, "(%s AND %s)", "(%s OR %s)", "(%s OR %s)", "(%s AND NOT %s)"), a, b).or(a, b)
	case n < 45 && g.reads > 0:
		drawn = g.subqueryTest(s, depth-1)
	case n < 75 && len(s.columns) > 0:
		c := pick(g, s.columns...)
		drawn = sql("(%s %s %s)", c.sql, g.constant("compare"), g.expression(g.kin(c.typ), s, 0))
	case n < 79 && len(s.columns) > 0:
		c := pick(g, s.columns...)
		drawn = sql("(%s BETWEEN %s AND %s)", c.sql, g.literal(g.kin(c.typ)), g.expression(g.kin(c.typ), s, 0))
	case n < 84 && len(s.columns) > 0:
		c := pick(g, s.columns...)
		drawn = sql("(%s %s (%s, %s, %s))", c.sql, g.word("IN", "NOT IN"), g.literal(c.typ), g.literal(c.typ), g.value(c.typ, 15))
	default:
		return g.call(boolean, s, max(depth, 1))
	}
	return drawn.or(word("true"))
}

// link compares a column of one side with a column of the other.
func (g *generator) link(left, right []column, operators ...string) *node {
	for _, a := range shuffled(g, left) {
		if others := ofType(right, a.typ, g.kin(a.typ), g.kin(a.typ)); len(others) > 0 {
			return sql("%s %s %s", a.sql, g.word(operators...), pick(g, others...).sql)
		}
	}
	return word("true")
}

var linkOperators = []string{"=", "=", "=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM"}

func (g *generator) subqueryTest(s scope, depth int) *node {
	t, outer := g.typeIn(s), s.enclosing()
	switch g.below(6) {
	case 0, 1:
		return sql("(%sEXISTS (%s))", g.word("", "NOT "), g.query([]sqlType{t}, outer, depth).sql)
	case 2:
		return sql("(%s %s (%s))", g.expression(g.kin(t), s, 0), g.word("IN", "NOT IN"), g.query([]sqlType{t}, outer, depth).sql)
	case 3:
		return sql("(%s %s %s (%s))", g.expression(t, s, 0), g.constant("compare"), g.word("ANY", "ALL"), g.query([]sqlType{t}, outer, depth).sql)
	case 4:
		u := g.typeIn(s)
		return sql("((%s, %s) %s (%s))", g.expression(t, s, 0), g.expression(u, s, 0), g.word("IN", "NOT IN"), g.query([]sqlType{t, u}, outer, depth).sql)
	}
	return sql("(%s %s %s)", g.expression(t, s, 0), g.constant("compare"), g.scalarSubquery(t, s, depth))
}

func (g *generator) scalarSubquery(t sqlType, s scope, depth int) *node {
	outer := s.enclosing()
	if element, isArray := map[sqlType]sqlType{ints: int4, texts: text}[t]; isArray && g.chance(50) {
		return sql("ARRAY(SELECT * FROM %s ORDER BY 1%s)", g.derived(g.query([]sqlType{element}, outer, depth)).sql, g.direction())
	}
	var result relation
	switch n := g.below(10); {
	case t == boolean && n < 5:
		return g.subqueryTest(s, depth)
	case n < 4:
		from, inner := g.filtered(outer, depth)
		result = selectFrom("", []column{g.aggregate(t, inner)}, from)
	case n < 6:
		result = g.groupedBy(0, []sqlType{t}, outer, depth)
	case n < 9:
		result = g.sorted(g.plain([]sqlType{t}, outer, depth), word(" LIMIT 1"))
	default:
		result = g.plain([]sqlType{t}, outer, depth)
	}
	return column{sql: sql("(%s)", result.sql), typ: t, loose: result.columns[0].loose}.exact()
}

func (g *generator) direction() *node {
	return g.word("", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}
