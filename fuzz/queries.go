package fuzz

import (
	"fmt"
	"slices"
)

// relation is a query, or an entry of FROM. Only in an entry of FROM can the SQL of the columns be used to
// refer to them.
type relation struct {
	sql     *node
	columns []column
}

func columnName(i int) string { return fmt.Sprint("c", i+1) }

func commas(columns []column) *node {
	parts := make([]*node, len(columns))
	for i, c := range columns {
		parts[i] = c.sql
	}
	return list(", ", parts...)
}

func selectFrom(modifier string, items []column, rest *node) relation {
	entries := make([]*node, len(items))
	for i, item := range items {
		entries[i] = sql("%s AS "+columnName(i), item.sql.or(null(item.typ)))
	}
	return relation{sql("SELECT "+modifier+"%s%s", list(", ", entries...), rest), items}
}

// queryGen draws whole queries, choosing among the shapes that the other parts offer.
type queryGen struct {
	dice       *dice
	names      *namer
	budget     *readBudget
	values     *valueGen
	exprs      *exprGen
	aggregates *aggregateGen
	windows    *windowGen
	from       *fromGen

	// drawn lists the queries drawn for the current Query so far. Shrinking tries each in its place.
	drawn []relation
}

// query draws a query with columns of the wanted types. Its rows, as a multiset, leave no choice.
func (g *queryGen) query(want []sqlType, outer []column, depth int) (r relation) {
	switch n := g.dice.below(100); {
	case n < 22:
		r = g.aggregates.groupedBy(pick(g.dice, 0, 1, 1, 1, 2, 2, 3), want, outer, depth)
	case n < 34 && depth > 0:
		r = g.windows.windowed(want, outer, depth)
	case n < 44 && g.budget.reads > 1:
		r = g.combined(want, outer, depth)
	case n < 49 && g.budget.reads > 1 && depth > 0:
		r = g.with(want, outer, depth)
	case n < 54:
		from, s := g.from.filtered(outer, depth)
		r = selectFrom("DISTINCT ", loosened(g.exprs.items(want, s, depth)), from)
	case n < 58:
		from, s := g.from.filtered(outer, depth)
		items := loosened(g.exprs.items(want, s, depth))
		r = selectFrom("DISTINCT ON (1) ", items, sql("%s ORDER BY %s", from, g.order(positions(len(want)))))
	case n < 60 && depth > 0:
		r = g.expandedAfterDistinct(want, outer, depth)
	default:
		r = g.plain(want, outer, depth)
	}
	if g.dice.chance(14) {
		r = g.limited(r)
	}
	g.drawn = append(g.drawn, r)
	return r
}

// plain draws a SELECT with no grouping, windows or LIMIT.
func (g *queryGen) plain(want []sqlType, outer []column, depth int) relation {
	from, s := g.from.filtered(outer, depth)
	items := g.exprs.items(want, s, depth)
	for i, t := range want {
		if setTemplates[t] != nil && g.dice.chance(4) {
			items[i] = column{sql: g.exprs.setCall(t, s), typ: t}
		}
	}
	return selectFrom("", items, from)
}

// expandedAfterDistinct draws a DISTINCT ON with set-returning functions, which run on the rows that it keeps.
// It sorts by every column of its input, so that there is no choice of those rows.
func (g *queryGen) expandedAfterDistinct(want []sqlType, outer []column, depth int) relation {
	input := g.from.derived(g.query(g.values.types(), outer, depth-1))
	s := scope{columns: loosened(input.columns), outer: outer}
	items := g.exprs.items(want, s, 0)
	for i, t := range want {
		if setTemplates[t] != nil && g.dice.chance(60) {
			items[i] = column{sql: g.exprs.setCall(t, s), typ: t}
		}
	}
	var keys []*node
	for _, c := range input.columns {
		keys = append(keys, sql("%s%s", c.sql, g.values.direction()))
	}
	rest := sql(" FROM %s ORDER BY %s", input.sql, list(", ", keys...))
	return selectFrom("DISTINCT ON ("+input.columns[0].sql.String()+") ", items, rest)
}

// combined draws a UNION, INTERSECT or EXCEPT.
func (g *queryGen) combined(want []sqlType, outer []column, depth int) relation {
	g.budget.reads-- // kept for the second half
	a := g.query(want, outer, depth-1)
	g.budget.reads++
	others := slices.Clone(want)
	for i, t := range want {
		if narrower[t] != nil && g.dice.chance(20) {
			others[i] = pick(g.dice, narrower[t]...)
		}
	}
	b := g.query(others, outer, depth-1)
	operator := pick(g.dice, "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
	columns := loosened(a.columns)
	for i := range columns {
		if operator == "UNION ALL" {
			columns[i].loose = a.columns[i].loose || b.columns[i].loose
		}
	}
	return relation{sql("(%s) "+operator+" (%s)", a.sql, b.sql).or(a.sql, b.sql), columns}
}

func (g *queryGen) with(want []sqlType, outer []column, depth int) relation {
	name := g.names.next("w")
	shared := g.query(g.values.types(), outer, depth-1)
	g.from.pushNamed(relation{word(name), shared.columns})
	body := g.plain(want, outer, depth-1)
	g.from.popNamed()
	whole := sql("WITH "+name+" AS %s(%s) %s", g.dice.word("", "", "MATERIALIZED "), shared.sql, body.sql)
	return relation{whole.or(body.sql), body.columns}
}

// recursive walks from a query's rows through another's for a few steps. No view can hold it.
func (g *queryGen) recursive() relation {
	t := pick(g.dice, int4, text)
	start := g.from.derived(g.query([]sqlType{t}, nil, 0))
	edges := g.from.derived(g.query([]sqlType{t, t}, nil, 0))
	walk := sql("WITH RECURSIVE walk (c1, c2) AS (SELECT %s, 0 FROM %s %s "+
		"SELECT %s, walk.c2 + 1 FROM walk JOIN %s ON walk.c1 = %s WHERE walk.c2 < 2) SELECT * FROM walk",
		start.columns[0].sql, start.sql, g.dice.word("UNION", "UNION ALL"), edges.columns[1].sql, edges.sql, edges.columns[0].sql)
	return relation{walk, []column{{typ: t}, {typ: int4}}}
}

// tied draws a query that takes some rows in an order with ties, so that the choice of rows is open. It then
// asks what no choice affects: whether two readers of that WITH query, who need different columns, see the
// same rows.
func (g *queryGen) tied() relation {
	rows := g.from.derived(g.query([]sqlType{int4, g.values.typeIn(scope{}), g.values.typeIn(scope{})}, nil, 0)).sql
	cut := pick(g.dice,
		sql("SELECT * FROM %s ORDER BY c1 % 2 LIMIT %s", rows, g.values.constant("count")),
		sql("SELECT DISTINCT ON (c1 % 2) * FROM %s", rows),
		sql("SELECT * FROM (SELECT *, row_number() OVER (ORDER BY c1 % 2) AS n FROM %s) AS r WHERE n % 2 = 1", rows))
	question := g.dice.word(
		"SELECT count(*) AS c1 FROM (SELECT c3 FROM cut EXCEPT ALL (SELECT c3 FROM cut ORDER BY c2 LIMIT 10000)) AS r",
		"SELECT count(c2) * 0 + count(*) FILTER (WHERE (SELECT count(*) FROM (VALUES ('')) AS v (x) "+
			"WHERE x <= lpad('', length(c3::text)) OR c3 IS NULL) = 0) AS c1 FROM cut")
	return relation{sql("WITH cut AS (%s) %s", cut, question), []column{{typ: int8}}}
}

func positions(n int) (all []int) {
	for i := range n {
		all = append(all, i+1)
	}
	return all
}

func (g *queryGen) order(positions []int) *node {
	var keys []*node
	for _, position := range positions {
		keys = append(keys, sql(fmt.Sprint(position, "%s"), g.values.direction()))
	}
	return list(", ", keys...)
}

// sorted orders a query by all its columns and cuts it.
func (g *queryGen) sorted(r relation, cut *node) relation {
	order := g.order(shuffled(g.dice, positions(len(r.columns))))
	return relation{sql("%s ORDER BY %s%s", r.sql, order, cut), loosened(r.columns)}
}

func (g *queryGen) limited(whole relation) relation {
	r := relation{sql("SELECT * FROM %s", g.from.derived(whole).sql), slices.Clone(whole.columns)}
	if g.dice.chance(25) {
		r.sql = sql("%s ORDER BY %s FETCH FIRST %s ROWS WITH TIES", r.sql, g.order(positions(1)), g.values.constant("count"))
	} else {
		cut := g.dice.word(" LIMIT 1", " LIMIT 2", " LIMIT 3", " LIMIT 5", " LIMIT 2 OFFSET 1", " LIMIT 1 OFFSET 2", " OFFSET 2", " LIMIT 0")
		r = g.sorted(r, cut)
	}
	r.sql = r.sql.or(whole.sql)
	return r
}

// comparable gives loose intervals one spelling, in SQL. Loose numbers need nothing here, since Agree
// normalizes their text.
func (g *queryGen) comparable(r relation) relation {
	if !slices.ContainsFunc(ofType(r.columns, interval), func(c column) bool { return c.loose }) {
		return r
	}
	rows := g.from.derived(r)
	for i, c := range rows.columns {
		if c.typ == interval {
			rows.columns[i] = column{sql: c.exact(), typ: interval}
		}
	}
	return selectFrom("", rows.columns, sql(" FROM %s", rows.sql))
}
