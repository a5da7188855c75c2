package fuzz

import (
	"slices"
	"strings"
)

// fromGen draws FROM and WHERE clauses.
type fromGen struct {
	dice    *dice
	names   *namer
	budget  *readBudget
	values  *valueGen
	schema  *schemaGen
	exprs   *exprGen
	queries *queryGen

	// named are the WITH queries and upstream views that are in scope.
	named []relation
}

// aliased gives a new name to something in FROM, whose columns are c1, c2 and so on.
func (g *fromGen) aliased(entry *node, columns []column) relation {
	alias := g.names.next("r")
	names := make([]string, len(columns))
	columns = slices.Clone(columns)
	for i := range columns {
		names[i] = columnName(i)
		columns[i].sql = word(alias + "." + names[i])
		columns[i].local = false
	}
	return relation{sql("%s AS "+alias+" ("+strings.Join(names, ", ")+")", entry), columns}
}

func (g *fromGen) derived(query relation) relation {
	return g.aliased(sql("(%s)", query.sql), query.columns)
}

// joined draws one entry of FROM, or several that are joined.
func (g *fromGen) joined(outer []column, depth int) relation {
	r := g.entry(outer, depth)
	for g.budget.reads > 0 && g.dice.chance(35) {
		if g.dice.chance(8) {
			r = g.joinUsing(r, outer, depth)
		} else {
			r = g.join(r, outer, depth)
		}
	}
	return r
}

func (g *fromGen) entry(outer []column, depth int) relation {
	switch n := g.dice.below(100); {
	case len(g.named) > 0 && n < 60:
		g.budget.reads--
		named := pick(g.dice, g.named...)
		return g.aliased(named.sql, named.columns)
	case depth > 0 && g.budget.reads > 0 && n%3 == 0:
		return g.derived(g.queries.query(g.values.types(), outer, depth-1))
	case n > 96:
		return g.valuesList(outer)
	}
	g.budget.reads--
	t := pick(g.dice, g.schema.tables...)
	alias := g.names.next("r")
	return relation{word(t.name + " AS " + alias), t.columnsAs(alias)}
}

func (g *fromGen) valuesList(outer []column) relation {
	var columns []column
	for _, t := range g.values.types() {
		columns = append(columns, column{typ: t})
	}
	rows := make([]*node, g.dice.between(1, 3))
	for i := range rows {
		for j, c := range columns {
			columns[j].sql = g.exprs.expression(c.typ, scope{outer: outer}, 0)
		}
		rows[i] = optional(sql("(%s)", commas(columns)))
	}
	return g.aliased(sql("(VALUES %s)", list(", ", rows...)), columns)
}

// function draws a set-returning call in FROM, which may read what stands to its left.
func (g *fromGen) function(s scope) relation {
	g.budget.reads--
	t := pick(g.dice, int4, int4, int8, numeric, text, text, texts, jsonb, timestamp)
	call := g.exprs.setCall(t, s)
	columns := []column{{typ: t}}
	switch g.dice.below(8) {
	case 0:
		call = sql("ROWS FROM (%s, %s)", call, g.exprs.setCall(int4, s))
		columns = append(columns, column{typ: int4})
	case 1:
		call = sql("jsonb_each(jsonb_build_object('k', %s))", g.exprs.expression(jsonb, s, 0))
		columns = []column{{typ: text}, {typ: jsonb}}
	case 2:
		call = sql("unnest(ARRAY[%s, %s])", g.exprs.expression(pair, s, 0), g.exprs.expression(pair, s, 0))
		columns = []column{{typ: int4}, {typ: text}}
	}
	if g.dice.chance(30) {
		call = sql("%s WITH ORDINALITY", call)
		columns = append(columns, column{typ: int8})
	}
	return g.aliased(call, columns)
}

var joinKinds = []string{"JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"}

func (g *fromGen) join(left relation, outer []column, depth int) relation {
	var right relation
	kind := pick(g.dice, joinKinds...)
	n := g.dice.below(100)
	switch {
	case n < 8:
		right = g.function(scope{left.columns, outer})
		kind = pick(g.dice, "JOIN LATERAL", "LEFT JOIN LATERAL")
	case n < 22:
		right = g.derived(g.queries.query(g.values.types(), slices.Concat(left.columns, outer), depth-1))
		kind = pick(g.dice, "JOIN LATERAL", "LEFT JOIN LATERAL")
	case n < 28 && g.budget.reads > 1:
		right = g.join(g.entry(outer, depth-1), outer, depth-1)
		right.sql = sql("(%s)", right.sql)
	default:
		right = g.entry(outer, depth)
	}
	both := slices.Concat(left.columns, right.columns)
	on := word("true")
	if n >= 22 && g.dice.chance(93) || g.dice.chance(25) {
		operators := linkOperators
		if kind == "FULL JOIN" && g.dice.chance(90) { // PostgreSQL takes no other
			operators = []string{"="}
		}
		on = list(" AND ", g.exprs.link(left.columns, right.columns, operators...).or(on),
			g.dice.sometimes(10, func() *node { return g.exprs.compoundLink(left.columns, right.columns) }),
			g.dice.sometimes(15, func() *node { return g.exprs.link(left.columns, right.columns, linkOperators...) }),
			g.dice.sometimes(25, func() *node { return g.exprs.condition(scope{both, outer}, 1) }))
		if kind != "FULL JOIN" && g.dice.chance(15) {
			on = g.exprs.compoundLink(left.columns, right.columns)
		} else if kind != "FULL JOIN" && g.dice.chance(20) {
			on = g.exprs.rangeLink(left.columns, right.columns).or(on)
		}
	}
	return relation{sql("%s "+kind+" %s ON %s", left.sql, right.sql, on).or(left.sql, right.sql), both}
}

// joinUsing joins on a column that both sides call c1.
func (g *fromGen) joinUsing(left relation, outer []column, depth int) relation {
	kind := pick(g.dice, joinKinds...)
	key := pick(g.dice, left.columns...)
	other := pick(g.dice, left.columns...)
	a := g.derived(selectFrom("", []column{key, other}, sql(" FROM %s", left.sql)))
	b := g.derived(g.queries.query([]sqlType{key.typ}, outer, depth-1))
	joined := sql(pick(g.dice, "(%s "+kind+" %s USING (c1))", "(%s NATURAL "+kind+" %s)"), a.sql, b.sql)
	key.loose = key.loose || b.columns[0].loose
	return g.derived(relation{sql("SELECT * FROM %s", joined), []column{key, other}})
}

// filtered draws FROM and WHERE. Inside another query, they usually refer to its columns.
func (g *fromGen) filtered(outer []column, depth int) (*node, scope) {
	from := g.joined(outer, depth)
	s := scope{from.columns, outer}
	var conditions []*node
	if len(outer) > 0 && g.dice.chance(25) {
		conditions = append(conditions, optional(g.exprs.compoundLink(s.columns, outer)))
	} else if len(outer) > 0 && g.dice.chance(15) {
		conditions = append(conditions, optional(g.exprs.rangeLink(s.columns, outer)))
	} else if len(outer) > 0 && g.dice.chance(55) {
		conditions = append(conditions, optional(g.exprs.link(s.columns, outer, linkOperators...)))
	}
	if g.dice.chance(45) {
		conditions = append(conditions, optional(g.exprs.condition(s, min(depth+1, 2))))
	}
	if len(conditions) == 0 {
		return sql(" FROM %s", from.sql), s
	}
	return sql(" FROM %s%s", from.sql, optional(sql(" WHERE %s", list(" AND ", conditions...)))), s
}

// pushNamed brings a WITH query or an upstream view into scope, and popNamed takes the last one out.
func (g *fromGen) pushNamed(r relation) { g.named = append(g.named, r) }

func (g *fromGen) popNamed() { g.named = g.named[:len(g.named)-1] }
