package fuzz

// This file draws the conditions that become range joins.

var inequalities = []string{"<", "<=", ">", ">="}

// offsets has, for the types that have arithmetic, what a band may add to a value.
var offsets = map[sqlType][]string{
	int2: {"1", "3"}, int4: {"0", "1", "2", "1.5"}, int8: {"1", "4"}, numeric: {"1", "0.5"}, float8: {"1", "0.5"},
	date:      {"1", "400"},
	timeOfDay: {"INTERVAL '5 hours'"}, interval: {"INTERVAL '1 day'"},
	timestamp: {"INTERVAL '1 hour'", "INTERVAL '1 month'"}, timestamptz: {"INTERVAL '1 hour'", "INTERVAL '1 day'", "INTERVAL '1 month'"},
}

// rangeLink draws a band, an interval or an overlap between the columns of two sides, at times beside an equality.
func (g *exprGen) rangeLink(left, right []column) *node {
	if g.dice.chance(50) {
		left, right = right, left
	}
	for _, a := range shuffled(g.dice, left) {
		if others := ofType(right, a.typ, g.values.kin(a.typ)); len(others) > 0 {
			key := g.dice.sometimes(30, func() *node { return g.link(left, right, "=") })
			return list(" AND ", g.rangeAround(a, ofType(left, a.typ), others), key)
		}
	}
	return word("true")
}

// rangeAround bounds a column by others. Its peers are the columns of its own side and type.
func (g *exprGen) rangeAround(a column, peers, others []column) *node {
	low, high := pick(g.dice, others...), pick(g.dice, others...)
	offset := func() *node { return g.dice.word(offsets[low.typ]...) }
	op := func() *node { return g.dice.word(inequalities...) }
	switch n := g.dice.below(8); {
	case n < 2 && offsets[low.typ] != nil:
		return sql("%s BETWEEN %s - %s AND %s + %s", a.sql, low.sql, offset(), low.sql, offset())
	case n == 2 && offsets[low.typ] != nil && a.typ == low.typ:
		return sql("%s - %s BETWEEN -(%s) AND %s", a.sql, low.sql, offset(), offset())
	case n == 3:
		return sql("%s >= %s AND (%s IS NULL OR %s %s %s)", a.sql, low.sql, high.sql, a.sql, op(), high.sql)
	case n < 6:
		return sql("%s %s %s AND %s %s %s", a.sql, op(), high.sql, low.sql, op(), pick(g.dice, peers...).sql)
	}
	return sql("%s BETWEEN %s AND %s", a.sql, low.sql, high.sql)
}
