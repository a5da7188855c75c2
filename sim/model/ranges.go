package model

import "slices"

// These shapes run as range joins.
var rangeShapes = []Shape{
	{SQL: joinPrefix + "FULL JOIN $b b ON a.v BETWEEN b.v - 1 AND b.v + 1 AND a.k = b.k", Eval: join(nearby, true, true), Multiplies: true},
	{SQL: "SELECT * FROM $a a WHERE EXISTS (SELECT FROM $b b WHERE a.v BETWEEN b.k AND b.v)", Eval: exists(within, true)},
	{SQL: "SELECT id, k, (v > (SELECT count(*) - 4 FROM $b b WHERE b.k = a.k))::int::bigint AS v FROM $a a", Eval: aboveTheCount},
	{SQL: "SELECT a.id, a.k, b.v FROM $a a ASOF LEFT JOIN $b b ON a.k = b.k AND a.v >= b.v", Eval: latestBefore},
}

func nearby(a, b Row) bool {
	return sameKey(a, b) && a.V != Null && b.V != Null && b.V-1 <= a.V && a.V <= b.V+1
}

func within(a, b Row) bool {
	return !slices.Contains([]Value{a.V, b.K, b.V}, Null) && b.K <= a.V && a.V <= b.V
}

func aboveTheCount(a, b Multiset) (out Multiset) {
	for _, r := range a {
		var above Value
		switch count := len(b.Where(func(other Row) bool { return sameKey(r, other) })); {
		case r.V == Null:
			above = Null
		case r.V > Value(count)-4:
			above = 1
		}
		out = append(out, Row{r.ID, r.K, above})
	}
	return out
}

func latestBefore(a, b Multiset) (out Multiset) {
	for _, r := range a {
		earlier := b.Where(func(other Row) bool { return sameKey(r, other) && r.V != Null && other.V <= r.V })
		out = append(out, Row{r.ID, r.K, summarizeV(earlier).largest})
	}
	return out
}
