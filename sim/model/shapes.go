package model

import (
	"cmp"
	"slices"
)

// A Shape is a query over the relations $a and $b, and the same query written plainly in Go.
type Shape struct {
	SQL  string
	Eval func(a, b Multiset) Multiset
	// Multiplies says that the result can be much larger than the inputs.
	Multiplies bool
}

const joinPrefix = "SELECT coalesce(a.id, b.id) AS id, coalesce(a.k, b.k) AS k, a.v + b.v AS v FROM $a a "

// Shapes lists the queries that random views are drawn from. Seeds draw by position.
var Shapes = append([]Shape{
	{SQL: "SELECT id, v AS k, k + 1 AS v FROM $a WHERE v > 0", Eval: filterAndProject},
	{SQL: "SELECT * FROM $a UNION ALL SELECT * FROM $b", Eval: func(a, b Multiset) Multiset { return slices.Concat(a, b) }},
	{SQL: "SELECT DISTINCT 0::bigint AS id, k, v FROM $a", Eval: distinct},
	{SQL: joinPrefix + "JOIN $b b ON a.k = b.k", Eval: join(sameKey, false, false), Multiplies: true},
	{SQL: joinPrefix + "LEFT JOIN $b b ON a.k = b.k", Eval: join(sameKey, true, false), Multiplies: true},
	{
		SQL:        joinPrefix + "RIGHT JOIN $b b ON a.k = b.k AND a.v < b.v",
		Eval:       join(sameKeyAndLess, false, true),
		Multiplies: true,
	},
	{
		SQL:        joinPrefix + "FULL JOIN $b b ON a.k = b.k AND a.v < b.v",
		Eval:       join(sameKeyAndLess, true, true),
		Multiplies: true,
	},
	{SQL: "SELECT * FROM $a a WHERE k IN (SELECT k FROM $b)", Eval: exists(sameKey, true)},
	{
		SQL:  "SELECT * FROM $a a WHERE NOT EXISTS (SELECT FROM $b b WHERE a.k = b.k AND a.v < b.v)",
		Eval: exists(sameKeyAndLess, false),
	},
	{SQL: "SELECT * FROM $a WHERE v >= (SELECT max(k) FROM $b)", Eval: atLeastTheLargestKey},
	{SQL: "SELECT count(*) AS id, k, sum(v)::bigint AS v FROM $a GROUP BY k", Eval: PerKey(CountAndSum)},
	{SQL: "SELECT min(v) AS id, k, max(v) AS v FROM $a GROUP BY k", Eval: PerKey(extremes)},
	{SQL: "SELECT count(DISTINCT v) AS id, k, count(*) FILTER (WHERE v > 0) AS v FROM $a GROUP BY k", Eval: PerKey(counts)},
	{
		SQL:  "SELECT id, k, count(*) OVER (PARTITION BY id) AS v FROM (SELECT count(*) AS id, k FROM $a GROUP BY k) sizes",
		Eval: groupsOfEqualSize,
	},
	{SQL: "SELECT count(*) AS id, max(k) AS k, sum(v)::bigint AS v FROM $a", Eval: totals},
	{
		SQL: "WITH timed AS (SELECT k, to_timestamp(v) AS at FROM $a) " +
			"SELECT extract(epoch FROM window_start)::bigint AS id, k, count(*) AS v " +
			"FROM HOP(timed, at, INTERVAL '2 seconds', INTERVAL '4 seconds') GROUP BY window_start, k",
		Eval: PerKey(hopCounts),
	},
	{
		SQL:  "SELECT * FROM $a ORDER BY v, k, id LIMIT 4 OFFSET 1",
		Eval: func(a, _ Multiset) Multiset { return a.Sorted()[min(len(a), 1):min(len(a), 5)] },
	},
	{
		SQL:  "SELECT id, k, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v, id) AS n FROM $a) ranked WHERE n <= 2",
		Eval: PerKey(func(group Multiset) Multiset { return group.Sorted()[:min(len(group), 2)] }),
	},
	{SQL: joinPrefix + "FULL JOIN $b b ON a.k IN (b.k, b.v)", Eval: join(keyIsEither, true, true), Multiplies: true},
	{SQL: "SELECT * FROM $a WHERE (k, v) NOT IN (SELECT k, v FROM $b WHERE v > 0)", Eval: exists(mayEqualPositive, false)},
	{
		SQL:  "SELECT * FROM $a a WHERE EXISTS (SELECT FROM $b b WHERE a.k = b.k AND a.v <> b.v)",
		Eval: exists(func(a, b Row) bool { return sameKeyAndLess(a, b) || sameKeyAndLess(b, a) }, true),
	},
	{
		// No key or order helps with this condition, so each row counts its matches.
		SQL:  "SELECT * FROM $a a WHERE NOT EXISTS (SELECT FROM $b b WHERE a.v + b.k = 8)",
		Eval: exists(func(a, b Row) bool { return Plus(a.V, b.K) == 8 }, false),
	},
}, rangeShapes...)

func positive(r Row) bool { return r.V != Null && r.V > 0 }

func sameKey(a, b Row) bool { return a.K != Null && a.K == b.K }

func sameKeyAndLess(a, b Row) bool { return sameKey(a, b) && b.V != Null && a.V < b.V }

func keyIsEither(a, b Row) bool { return a.K != Null && (a.K == b.K || a.K == b.V) }

// mayEqualPositive is true unless b is not positive, or is known to differ from a in k or v.
func mayEqualPositive(a, b Row) bool {
	mayEqual := func(x, y Value) bool { return x == y || x == Null || y == Null }
	return positive(b) && mayEqual(a.K, b.K) && mayEqual(a.V, b.V)
}

// hopCounts counts rows in windows of 4 that start at every even time. The time is v, so a row with v = 5 is
// in the windows that start at 4 and at 2.
func hopCounts(group Multiset) (out Multiset) {
	for _, r := range group.Where(func(r Row) bool { return r.V != Null }) {
		for _, start := range []Value{r.V &^ 1, r.V&^1 - 2} {
			if i := slices.IndexFunc(out, func(window Row) bool { return window.ID == start }); i >= 0 {
				out[i].V++
			} else {
				out = append(out, Row{start, r.K, 1})
			}
		}
	}
	return out
}

func filterAndProject(a, _ Multiset) (out Multiset) {
	for _, r := range a.Where(positive) {
		out = append(out, Row{r.ID, r.V, Plus(r.K, 1)})
	}
	return out
}

func distinct(a, _ Multiset) (out Multiset) {
	for _, r := range a {
		out = append(out, Row{0, r.K, r.V})
	}
	return slices.Compact(out.Sorted())
}

// join is an inner join, made outer on the sides whose unmatched rows it keeps.
func join(on func(a, b Row) bool, keepLeft, keepRight bool) func(a, b Multiset) Multiset {
	return func(a, b Multiset) (out Multiset) {
		var unmatched Multiset
		for _, left := range a {
			matches := b.Where(func(right Row) bool { return on(left, right) })
			for _, right := range matches {
				id := left.ID
				if id == Null {
					id = right.ID
				}
				out = append(out, Row{id, left.K, Plus(left.V, right.V)})
			}
			if keepLeft && len(matches) == 0 {
				unmatched = append(unmatched, left)
			}
		}
		if keepRight {
			unmatched = append(unmatched, exists(func(right, left Row) bool { return on(left, right) }, false)(b, a)...)
		}
		for _, r := range unmatched {
			out = append(out, Row{r.ID, r.K, Null})
		}
		return out
	}
}

// exists is a semi join if a match is wanted, and an anti join if not.
func exists(on func(a, b Row) bool, wanted bool) func(a, b Multiset) Multiset {
	return func(a, b Multiset) Multiset {
		return a.Where(func(left Row) bool {
			return slices.ContainsFunc(b, func(right Row) bool { return on(left, right) }) == wanted
		})
	}
}

func atLeastTheLargestKey(a, b Multiset) Multiset {
	largest := summarize(b, func(r Row) Value { return r.K }).largest
	return a.Where(func(r Row) bool { return r.V != Null && r.V >= largest })
}

// PerKey applies a function to each group of $a's rows that share a k.
func PerKey(eval func(group Multiset) Multiset) func(a, b Multiset) Multiset {
	return func(a, _ Multiset) (out Multiset) {
		a = slices.SortedFunc(slices.Values(a), func(x, y Row) int { return cmp.Compare(x.K, y.K) })
		for len(a) > 0 {
			group := a.Where(func(r Row) bool { return r.K == a[0].K })
			out = append(out, eval(group)...)
			a = a[len(group):]
		}
		return out
	}
}

// summary holds the aggregates of one column.
type summary struct{ smallest, largest, sum, distinct Value }

func summarize(rows Multiset, column func(Row) Value) summary {
	var values []Value
	var sum Value
	for _, r := range rows {
		if v := column(r); v != Null {
			values = append(values, v)
			sum += v
		}
	}
	if len(values) == 0 {
		return summary{Null, Null, Null, 0}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	return summary{values[0], values[len(values)-1], sum, Value(len(values))}
}

func summarizeV(rows Multiset) summary { return summarize(rows, func(r Row) Value { return r.V }) }

// CountAndSum gives one group's count(*), k and sum(v).
func CountAndSum(group Multiset) Multiset {
	return Multiset{{Value(len(group)), group[0].K, summarizeV(group).sum}}
}

// groupsOfEqualSize has one row for each k, which moves to another partition whenever its group grows.
func groupsOfEqualSize(a, _ Multiset) (out Multiset) {
	sizes := PerKey(CountAndSum)(a, nil)
	for _, r := range sizes {
		equals := sizes.Where(func(other Row) bool { return other.ID == r.ID })
		out = append(out, Row{r.ID, r.K, Value(len(equals))})
	}
	return out
}

func extremes(group Multiset) Multiset {
	s := summarizeV(group)
	return Multiset{{s.smallest, group[0].K, s.largest}}
}

func counts(group Multiset) Multiset {
	return Multiset{{summarizeV(group).distinct, group[0].K, Value(len(group.Where(positive)))}}
}

func totals(a, _ Multiset) Multiset {
	return Multiset{{Value(len(a)), summarize(a, func(r Row) Value { return r.K }).largest, summarizeV(a).sum}}
}
