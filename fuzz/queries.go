package fuzz

import (
	"fmt"
	"slices"
)

// relation is a query, or an entry of FROM. Only the second has SQL for its columns.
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

// query draws a query with columns of the wanted types. Its rows, as a bag, leave no choice.
func (g *generator) query(want []sqlType, outer []column, depth int) (r relation) {
	switch n := g.below(100); {
	case n < 22:
		r = g.groupedBy(pick(g, 0, 1, 1, 1, 2, 2, 3), want, outer, depth)
	case n < 34 && depth > 0:
		r = g.windowed(want, outer, depth)
	case n < 44 && g.reads > 1:
		r = g.combined(want, outer, depth)
	case n < 49 && g.reads > 1 && depth > 0:
		r = g.with(want, outer, depth)
	case n < 54:
		from, s := g.filtered(outer, depth)
		r = selectFrom("DISTINCT ", loosened(g.items(want, s, depth)), from)
	case n < 58:
		from, s := g.filtered(outer, depth)
		r = selectFrom("DISTINCT ON (1) ", loosened(g.items(want, s, depth)), sql("%s ORDER BY %s", from, g.order(positions(len(want)))))
	default:
		r = g.plain(want, outer, depth)
	}
	if g.chance(14) {
		r = g.limited(r)
	}
	g.inner = append(g.inner, r)
	return r
}

func (g *generator) items(want []sqlType, s scope, depth int) []column {
	items := make([]column, len(want))
	for i, t := range want {
		items[i] = g.item(t, s, min(depth+1, 2))
	}
	return items
}

func (g *generator) plain(want []sqlType, outer []column, depth int) relation {
	from, s := g.filtered(outer, depth)
	items := g.items(want, s, depth)
	for i, t := range want {
		if setTemplates[t] != nil && g.chance(4) {
			items[i] = column{sql: g.setCall(t, s), typ: t}
		}
	}
	return selectFrom("", items, from)
}

// filtered draws FROM and WHERE. Inside another query they are usually tied to it.
func (g *generator) filtered(outer []column, depth int) (*node, scope) {
	from := g.from(outer, depth)
	s := scope{from.columns, outer}
	var conditions []*node
	if len(outer) > 0 && g.chance(65) {
		conditions = append(conditions, optional(g.link(s.columns, outer, linkOperators...)))
	}
	if g.chance(45) {
		conditions = append(conditions, optional(g.condition(s, min(depth+1, 2))))
	}
	if len(conditions) == 0 {
		return sql(" FROM %s", from.sql), s
	}
	return sql(" FROM %s%s", from.sql, optional(sql(" WHERE %s", list(" AND ", conditions...)))), s
}

func (g *generator) combined(want []sqlType, outer []column, depth int) relation {
	g.reads-- // kept for the second half
	a := g.query(want, outer, depth-1)
	g.reads++
	others := slices.Clone(want)
	for i, t := range want {
		if narrower[t] != nil && g.chance(20) {
			others[i] = pick(g, narrower[t]...)
		}
	}
	b := g.query(others, outer, depth-1)
	operator := pick(g, "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
	columns := loosened(a.columns)
	for i := range columns {
		if operator == "UNION ALL" {
			columns[i].loose = a.columns[i].loose || b.columns[i].loose
		}
	}
	return relation{sql("(%s) "+operator+" (%s)", a.sql, b.sql).or(a.sql, b.sql), columns}
}

func (g *generator) with(want []sqlType, outer []column, depth int) relation {
	name, shared := g.name("w"), g.query(g.types(), outer, depth-1)
	g.named = append(g.named, relation{word(name), shared.columns})
	body := g.plain(want, outer, depth-1)
	g.named = g.named[:len(g.named)-1]
	whole := sql("WITH "+name+" AS %s(%s) %s", g.word("", "", "MATERIALIZED "), shared.sql, body.sql)
	return relation{whole.or(body.sql), body.columns}
}

// recursive walks from a query's rows through another's for a few steps. No view can hold it.
func (g *generator) recursive() relation {
	t := pick(g, int4, text)
	start, edges := g.derived(g.query([]sqlType{t}, nil, 0)), g.derived(g.query([]sqlType{t, t}, nil, 0))
	walk := sql("WITH RECURSIVE walk (c1, c2) AS (SELECT %s, 0 FROM %s %s SELECT %s, walk.c2 + 1 FROM walk JOIN %s ON walk.c1 = %s WHERE walk.c2 < 2) SELECT * FROM walk",
		start.columns[0].sql, start.sql, g.word("UNION", "UNION ALL"), edges.columns[1].sql, edges.sql, edges.columns[0].sql)
	return relation{walk, []column{{typ: t}, {typ: int4}}}
}

// tied cuts a query's rows in an order that leaves a choice, and asks what no choice affects: whether
// two readers, who want different columns, see the same rows.
func (g *generator) tied() relation {
	rows := g.derived(g.query([]sqlType{int4, g.typeIn(scope{}), g.typeIn(scope{})}, nil, 0)).sql
	cut := pick(g,
		sql("SELECT * FROM %s ORDER BY c1 % 2 LIMIT %s", rows, g.constant("count")),
		sql("SELECT DISTINCT ON (c1 % 2) * FROM %s", rows),
		sql("SELECT * FROM (SELECT *, row_number() OVER (ORDER BY c1 % 2) AS n FROM %s) AS r WHERE n % 2 = 1", rows))
	question := g.word(
		"SELECT count(*) AS c1 FROM (SELECT c3 FROM cut EXCEPT ALL (SELECT c3 FROM cut ORDER BY c2 LIMIT 10000)) AS r",
		"SELECT count(c2) * 0 + count(*) FILTER (WHERE (SELECT count(*) FROM (VALUES ('')) AS v (x) WHERE x <= lpad('', length(c3::text)) OR c3 IS NULL) = 0) AS c1 FROM cut")
	return relation{sql("WITH cut AS (%s) %s", cut, question), []column{{typ: int8}}}
}

func (g *generator) types() []sqlType {
	ts := make([]sqlType, g.between(1, 4))
	for i := range ts {
		ts[i] = g.typeIn(scope{})
		if g.chance(12) {
			ts[i] = pick(g, int8, int8, numeric, boolean)
		}
	}
	return ts
}

func positions(n int) (all []int) {
	for i := range n {
		all = append(all, i+1)
	}
	return all
}

func (g *generator) order(positions []int) *node {
	var keys []*node
	for _, position := range positions {
		keys = append(keys, sql(fmt.Sprint(position, "%s"), g.direction()))
	}
	return list(", ", keys...)
}

// sorted orders a query by all its columns and cuts it.
func (g *generator) sorted(r relation, cut *node) relation {
	order := g.order(shuffled(g, positions(len(r.columns))))
	return relation{sql("%s ORDER BY %s%s", r.sql, order, cut), loosened(r.columns)}
}

func (g *generator) limited(whole relation) relation {
	r := relation{sql("SELECT * FROM %s", g.derived(whole).sql), slices.Clone(whole.columns)}
	if g.chance(25) {
		r.sql = sql("%s ORDER BY %s FETCH FIRST %s ROWS WITH TIES", r.sql, g.order(positions(1)), g.constant("count"))
	} else {
		r = g.sorted(r, g.word(" LIMIT 1", " LIMIT 2", " LIMIT 3", " LIMIT 5", " LIMIT 2 OFFSET 1", " LIMIT 1 OFFSET 2", " OFFSET 2", " LIMIT 0"))
	}
	r.sql = r.sql.or(whole.sql)
	return r
}
