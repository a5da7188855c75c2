package fuzz

import (
	"slices"
	"strings"
)

// aliased gives a new name to something in FROM, whose columns are c1, c2 and so on.
func (g *generator) aliased(entry *node, columns []column) relation {
	alias, names := g.name("r"), make([]string, len(columns))
	columns = slices.Clone(columns)
	for i := range columns {
		names[i] = columnName(i)
		columns[i].sql, columns[i].local = word(alias+"."+names[i]), false
	}
	return relation{sql("%s AS "+alias+" ("+strings.Join(names, ", ")+")", entry), columns}
}

func (g *generator) derived(query relation) relation {
	return g.aliased(sql("(%s)", query.sql), query.columns)
}

func (g *generator) from(outer []column, depth int) relation {
	r := g.entry(outer, depth)
	for g.reads > 0 && g.chance(35) {
		if g.chance(8) {
			r = g.joinUsing(r, outer, depth)
		} else {
			r = g.join(r, outer, depth)
		}
	}
	return r
}

func (g *generator) entry(outer []column, depth int) relation {
	switch n := g.below(100); {
	case len(g.named) > 0 && n < 60:
		g.reads--
		named := pick(g, g.named...)
		return g.aliased(named.sql, named.columns)
	case depth > 0 && g.reads > 0 && n%3 == 0:
		return g.derived(g.query(g.types(), outer, depth-1))
	case n > 96:
		return g.values(outer)
	}
	g.reads--
	t, alias := pick(g, g.tables...), g.name("r")
	return relation{word(t.name + " AS " + alias), t.columnsAs(alias)}
}

func (g *generator) values(outer []column) relation {
	var columns []column
	for _, t := range g.types() {
		columns = append(columns, column{typ: t})
	}
	rows := make([]*node, g.between(1, 3))
	for i := range rows {
		for j, c := range columns {
			columns[j].sql = g.expression(c.typ, scope{outer: outer}, 0)
		}
		rows[i] = optional(sql("(%s)", commas(columns)))
	}
	return g.aliased(sql("(VALUES %s)", list(", ", rows...)), columns)
}

func (g *generator) setCall(t sqlType, s scope) *node {
	call, _ := g.expand(g.template(setTemplates, t, s), t, s, func(t sqlType) *node { return g.expression(t, s, 0) })
	return call
}

// function draws a set-returning call in FROM, which may read what stands to its left.
func (g *generator) function(s scope) relation {
	g.reads--
	t := pick(g, int4, int4, int8, numeric, text, text, texts, jsonb, timestamp)
	call, columns := g.setCall(t, s), []column{{typ: t}}
	switch g.below(8) {
	case 0:
		call, columns = sql("ROWS FROM (%s, %s)", call, g.setCall(int4, s)), append(columns, column{typ: int4})
	case 1:
		call, columns = sql("jsonb_each(jsonb_build_object('k', %s))", g.expression(jsonb, s, 0)), []column{{typ: text}, {typ: jsonb}}
	}
	if g.chance(30) {
		call, columns = sql("%s WITH ORDINALITY", call), append(columns, column{typ: int8})
	}
	return g.aliased(call, columns)
}

var joinKinds = []string{"JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"}

func (g *generator) join(left relation, outer []column, depth int) relation {
	var right relation
	kind, n := pick(g, joinKinds...), g.below(100)
	switch {
	case n < 8:
		right, kind = g.function(scope{left.columns, outer}), pick(g, "JOIN LATERAL", "LEFT JOIN LATERAL")
	case n < 22:
		right, kind = g.derived(g.query(g.types(), slices.Concat(left.columns, outer), depth-1)), pick(g, "JOIN LATERAL", "LEFT JOIN LATERAL")
	case n < 28 && g.reads > 1:
		right = g.join(g.entry(outer, depth-1), outer, depth-1)
		right.sql = sql("(%s)", right.sql)
	default:
		right = g.entry(outer, depth)
	}
	both := slices.Concat(left.columns, right.columns)
	on := word("true")
	if n >= 22 && g.chance(93) || g.chance(25) {
		operators := linkOperators
		if kind == "FULL JOIN" && g.chance(90) { // PostgreSQL takes no other
			operators = []string{"="}
		}
		on = list(" AND ", g.link(left.columns, right.columns, operators...).or(on),
			g.sometimes(15, func() *node { return g.link(left.columns, right.columns, linkOperators...) }),
			g.sometimes(25, func() *node { return g.condition(scope{both, outer}, 1) }))
	}
	return relation{sql("%s "+kind+" %s ON %s", left.sql, right.sql, on).or(left.sql, right.sql), both}
}

// joinUsing joins on a column that both sides call c1.
func (g *generator) joinUsing(left relation, outer []column, depth int) relation {
	kind, key, other := pick(g, joinKinds...), pick(g, left.columns...), pick(g, left.columns...)
	a := g.derived(selectFrom("", []column{key, other}, sql(" FROM %s", left.sql)))
	b := g.derived(g.query([]sqlType{key.typ}, outer, depth-1))
	joined := sql(pick(g, "(%s "+kind+" %s USING (c1))", "(%s NATURAL "+kind+" %s)"), a.sql, b.sql)
	key.loose = key.loose || b.columns[0].loose
	return g.derived(relation{sql("SELECT * FROM %s", joined), []column{key, other}})
}
