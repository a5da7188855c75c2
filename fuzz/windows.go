package fuzz

import "fmt"

// rangeOffsets lists the distances that a RANGE frame can take over each type.
var rangeOffsets = map[sqlType][]string{
	int2: {"0", "1", "2"}, int4: {"0", "1", "2", "2147483647"}, int8: {"0", "1", "9223372036854775807"},
	numeric: {"0", "1", "1.5"}, float4: {"0", "1.5"}, float8: {"0", "1", "1.5"},
	date: {"'1 day'", "'1 mon'"}, timestamp: {"'12 hours'", "'1 mon'"}, timestamptz: {"'1 day'", "'1 mon'"},
	timeOfDay: {"'1 hour'", "'13 hours'"}, interval: {"'1 hour'", "'1 day'"},
}

// windowGen draws queries with window functions.
type windowGen struct {
	dice       *dice
	budget     *readBudget
	values     *valueGen
	exprs      *exprGen
	aggregates *aggregateGen
	from       *fromGen
	queries    *queryGen
}

// windowed draws a query with window functions. Those that tell peers apart share the window w, which
// sorts by every column, so that only rows that are alike can change places.
func (g *windowGen) windowed(want []sqlType, outer []column, depth int) relation {
	input := g.from.derived(g.queries.query(append([]sqlType{int4, g.values.typeIn(scope{})}, want[:min(len(want), 2)]...), outer, depth-1))
	s := scope{columns: loosened(input.columns)}
	var order []*node
	for _, c := range shuffled(g.dice, s.columns) {
		order = append(order, sql("%s%s", c.sql, g.values.direction()))
	}
	total := sql(" WINDOW w AS (%sORDER BY %s)", g.partition(s), list(", ", order...))

	restore := g.budget.suspend()
	defer restore()
	if g.dice.chance(25) {
		return g.ranked(want, input, total)
	}
	items := make([]column, len(want))
	for i, t := range want {
		items[i] = g.exprs.item(t, s, 0)
		if i == len(want)-1 || g.dice.chance(50) {
			items[i] = g.windowCall(t, s)
		}
	}
	return selectFrom("", items, sql(" FROM %s%s", input.sql, total))
}

// ranked keeps the first rows of each partition, which is planned as a top-N.
func (g *windowGen) ranked(want []sqlType, input relation, total *node) relation {
	s := scope{columns: loosened(input.columns)}
	rank := word("row_number() OVER w")
	if g.dice.chance(50) {
		rank = g.overPeers(g.dice.word("rank", "dense_rank"), s)
	}
	numbered := g.from.derived(selectFrom("", append(s.columns, column{sql: rank, typ: int8}), sql(" FROM %s%s", input.sql, total)))
	bound := g.dice.word("= 1", "<= 2", "< 4", "= 2", "BETWEEN 2 AND 3")
	limit := sql(" FROM %s WHERE %s %s", numbered.sql, numbered.columns[len(s.columns)].sql, bound)
	return selectFrom("", g.exprs.items(want, scope{columns: numbered.columns}, 0), limit)
}

func (g *windowGen) partition(s scope) *node {
	return g.dice.sometimes(60, func() *node { return sql("PARTITION BY %s ", g.exprs.key(s).sql) })
}

func (g *windowGen) windowCall(t sqlType, s scope) column {
	var call *node

	switch n := g.dice.below(100); {
	case t == int8 && n < 20:
		call = g.overPeers(g.dice.word("rank", "dense_rank"), s)
	case t == int8 && n < 35:
		call = word("row_number() OVER w")
	case t == float8 && n < 25:
		call = g.overPeers(g.dice.word("percent_rank", "cume_dist"), s)
	case t == int4 && n < 15:
		call = sql("ntile(%s) OVER w", g.values.constant("count"))
	case (t == ints || t == texts) && n < 40:
		call = sql("array_agg(%s) OVER (w%s)", g.aggregates.operand(map[sqlType]sqlType{ints: int4, texts: text}[t], s), g.rowsFrame())
	case aggregateTemplates[t] != nil && n < 70:
		c := g.aggregates.unordered(t, s, false)
		c.sql = sql("%s OVER (%s)", c.sql, g.anyWindow(s))
		return c
	case g.dice.chance(50):
		offset := sql(", %s", g.values.constant("small"))
		offsetAndDefault := sql(", %s, %s", g.values.constant("count"), g.aggregates.operand(t, s))
		extra := pick(g.dice, word(""), offset, offsetAndDefault)
		call = sql("%s(%s%s) OVER w", g.dice.word("lag", "lead"), g.aggregates.operand(t, s), optional(extra))
	default:
		function := pick(g.dice, "first_value(%s)", "last_value(%s)", "nth_value(%s, 2)")
		call = sql(function+" OVER (w%s)", g.aggregates.operand(t, s), g.rowsFrame())
	}
	return column{sql: call, typ: t}
}

// anyWindow draws a window for a function that the order of peers cannot affect.
func (g *windowGen) anyWindow(s scope) *node {
	key := g.exprs.key(s)
	sorted := sql("%sORDER BY %s%s", g.partition(s), key.sql, g.values.direction())
	switch n := g.dice.below(100); {
	case n < 15:
		return g.partition(s)
	case n < 30:
		return sorted
	case n < 60:
		return sql("w%s", g.rowsFrame())
	case n < 85 && rangeOffsets[key.typ] != nil:
		return sql("%s%s", sorted, g.frame("RANGE", rangeOffsets[key.typ]))
	}
	return sql("%s%s", sorted, g.frame("GROUPS", []string{"0", "1", "2"}))
}

func (g *windowGen) rowsFrame() *node { return g.frame("ROWS", []string{"0", "1", "1", "2", "3"}) }

func (g *windowGen) frame(unit string, offsets []string) *node {
	bound := func(i int) string {
		preceding := pick(g.dice, offsets...) + " PRECEDING"
		following := pick(g.dice, offsets...) + " FOLLOWING"
		return []string{"UNBOUNDED PRECEDING", preceding, "CURRENT ROW", following, "UNBOUNDED FOLLOWING"}[i]
	}
	const currentRow = 2
	start := g.dice.between(0, 3)
	end := g.dice.between(max(start, 1), 4)
	exclusions := []string{" EXCLUDE CURRENT ROW", " EXCLUDE GROUP"}
	// Elsewhere, PostgreSQL's last_value and its kin skip rows that are in the frame.
	if start <= currentRow && end >= currentRow || unit != "ROWS" {
		exclusions = append(exclusions, " EXCLUDE TIES")
	}
	frame := word(fmt.Sprintf(" %s BETWEEN %s AND %s", unit, bound(start), bound(end)))
	return optional(sql("%s%s", frame, g.dice.sometimes(25, func() *node { return g.dice.word(exclusions...) })))
}

// overPeers calls a function that gives all peers one value, so its window needs no total order.
func (g *windowGen) overPeers(function *node, s scope) *node {
	return sql("%s() OVER (%sORDER BY %s%s)", function, g.partition(s), g.exprs.key(s).sql, g.values.direction())
}
