package fuzz

// subqueryGen draws the expressions that hold a query.
type subqueryGen struct {
	dice       *dice
	values     *valueGen
	exprs      *exprGen
	aggregates *aggregateGen
	from       *fromGen
	queries    *queryGen
}

// test draws a condition with a subquery: EXISTS, IN, ANY, ALL or a comparison.
func (g *subqueryGen) test(s scope, depth int) *node {
	t := g.values.typeIn(s)
	value := func(t sqlType) *node { return g.exprs.expression(t, s, 0) }
	subquery := func(columns ...sqlType) *node { return g.queries.query(columns, s.enclosing(), depth).sql }
	switch g.dice.below(6) {
	case 0, 1:
		return sql("(%sEXISTS (%s))", g.dice.word("", "NOT "), subquery(t))
	case 2:
		return sql("(%s %s (%s))", value(g.values.kin(t)), g.dice.word("IN", "NOT IN"), subquery(t))
	case 3:
		return sql("(%s %s %s (%s))", value(t), g.values.constant("compare"), g.dice.word("ANY", "ALL"), subquery(t))
	case 4:
		u := g.values.typeIn(s)
		return sql("((%s, %s) %s (%s))", value(t), value(u), g.dice.word("IN", "NOT IN"), subquery(t, u))
	}
	return sql("(%s %s %s)", value(t), g.values.constant("compare"), g.scalar(t, s, depth))
}

func (g *subqueryGen) scalar(t sqlType, s scope, depth int) *node {
	outer := s.enclosing()
	if element, isArray := map[sqlType]sqlType{ints: int4, texts: text}[t]; isArray && g.dice.chance(50) {
		elements := g.from.derived(g.queries.query([]sqlType{element}, outer, depth))
		return sql("ARRAY(SELECT * FROM %s ORDER BY 1%s)", elements.sql, g.values.direction())
	}
	var result relation
	switch n := g.dice.below(10); {
	case t == boolean && n < 5:
		return g.test(s, depth)
	case n < 4:
		from, inner := g.from.filtered(outer, depth)
		result = selectFrom("", []column{g.aggregates.aggregate(t, inner)}, from)
	case n < 6:
		result = g.aggregates.groupedBy(0, []sqlType{t}, outer, depth)
	case n < 9:
		result = g.queries.sorted(g.queries.plain([]sqlType{t}, outer, depth), word(" LIMIT 1"))
	default:
		result = g.queries.plain([]sqlType{t}, outer, depth)
	}
	return column{sql: sql("(%s)", result.sql), typ: t, loose: result.columns[0].loose}.exact()
}
