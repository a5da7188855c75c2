package sim

import (
	"cmp"
	"slices"
)

// A shape is a query over the relations $a and $b, and the same query written plainly in Go.
type shape struct {
	sql  string
	eval func(a, b bag) bag
	// multiplies says that the result can be much larger than the inputs.
	multiplies bool
}

const joined = "SELECT coalesce(a.id, b.id) AS id, coalesce(a.k, b.k) AS k, a.v + b.v AS v FROM $a a "

var shapes = []shape{
	{sql: "SELECT id, v AS k, k + 1 AS v FROM $a WHERE v > 0", eval: filterAndProject},
	{sql: "SELECT * FROM $a UNION ALL SELECT * FROM $b", eval: func(a, b bag) bag { return slices.Concat(a, b) }},
	{sql: "SELECT DISTINCT 0::bigint AS id, k, v FROM $a", eval: distinct},
	{sql: joined + "JOIN $b b ON a.k = b.k", eval: join(sameKey, false, false), multiplies: true},
	{sql: joined + "LEFT JOIN $b b ON a.k = b.k", eval: join(sameKey, true, false), multiplies: true},
	{sql: joined + "RIGHT JOIN $b b ON a.k = b.k AND a.v < b.v", eval: join(sameKeyAndLess, false, true), multiplies: true},
	{sql: joined + "FULL JOIN $b b ON a.k = b.k AND a.v < b.v", eval: join(sameKeyAndLess, true, true), multiplies: true},
	{sql: "SELECT * FROM $a a WHERE k IN (SELECT k FROM $b)", eval: exists(sameKey, true)},
	{sql: "SELECT * FROM $a a WHERE NOT EXISTS (SELECT FROM $b b WHERE a.k = b.k AND a.v < b.v)", eval: exists(sameKeyAndLess, false)},
	{sql: "SELECT * FROM $a WHERE v >= (SELECT max(k) FROM $b)", eval: atLeastTheLargestKey},
	{sql: "SELECT count(*) AS id, k, sum(v)::bigint AS v FROM $a GROUP BY k", eval: perKey(countAndSum)},
	{sql: "SELECT min(v) AS id, k, max(v) AS v FROM $a GROUP BY k", eval: perKey(extremes)},
	{sql: "SELECT count(DISTINCT v) AS id, k, count(*) FILTER (WHERE v > 0) AS v FROM $a GROUP BY k", eval: perKey(counts)},
	{sql: "SELECT count(*) AS id, max(k) AS k, sum(v)::bigint AS v FROM $a", eval: totals},
	{
		sql: "WITH timed AS (SELECT k, to_timestamp(v) AS at FROM $a) SELECT extract(epoch FROM window_start)::bigint AS id, k, count(*) AS v " +
			"FROM HOP(timed, at, INTERVAL '2 seconds', INTERVAL '4 seconds') GROUP BY window_start, k",
		eval: perKey(hopCounts),
	},
	{sql: "SELECT * FROM $a ORDER BY v, k, id LIMIT 4 OFFSET 1", eval: func(a, _ bag) bag { return a.sorted()[min(len(a), 1):min(len(a), 5)] }},
	{
		sql:  "SELECT id, k, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v, id) AS n FROM $a) ranked WHERE n <= 2",
		eval: perKey(func(group bag) bag { return group.sorted()[:min(len(group), 2)] }),
	},
}

func positive(r row) bool { return r.v != null && r.v > 0 }

func sameKey(a, b row) bool { return a.k != null && a.k == b.k }

func sameKeyAndLess(a, b row) bool { return sameKey(a, b) && b.v != null && a.v < b.v }

func hopCounts(group bag) (out bag) {
	for _, r := range group.where(func(r row) bool { return r.v != null }) {
		for _, start := range []value{r.v &^ 1, r.v&^1 - 2} {
			if i := slices.IndexFunc(out, func(window row) bool { return window.id == start }); i >= 0 {
				out[i].v++
			} else {
				out = append(out, row{start, r.k, 1})
			}
		}
	}
	return out
}

func filterAndProject(a, _ bag) (out bag) {
	for _, r := range a.where(positive) {
		out = append(out, row{r.id, r.v, plus(r.k, 1)})
	}
	return out
}

func distinct(a, _ bag) (out bag) {
	for _, r := range a {
		out = append(out, row{0, r.k, r.v})
	}
	return slices.Compact(out.sorted())
}

func join(on func(a, b row) bool, keepLeft, keepRight bool) func(a, b bag) bag {
	return func(a, b bag) (out bag) {
		var unmatched bag
		for _, left := range a {
			matches := b.where(func(right row) bool { return on(left, right) })
			for _, right := range matches {
				id := left.id
				if id == null {
					id = right.id
				}
				out = append(out, row{id, left.k, plus(left.v, right.v)})
			}
			if keepLeft && len(matches) == 0 {
				unmatched = append(unmatched, left)
			}
		}
		if keepRight {
			unmatched = append(unmatched, exists(func(right, left row) bool { return on(left, right) }, false)(b, a)...)
		}
		for _, r := range unmatched {
			out = append(out, row{r.id, r.k, null})
		}
		return out
	}
}

func exists(on func(a, b row) bool, wanted bool) func(a, b bag) bag {
	return func(a, b bag) bag {
		return a.where(func(left row) bool {
			return slices.ContainsFunc(b, func(right row) bool { return on(left, right) }) == wanted
		})
	}
}

func atLeastTheLargestKey(a, b bag) bag {
	largest := summarize(b, func(r row) value { return r.k }).largest
	return a.where(func(r row) bool { return r.v != null && r.v >= largest })
}

func perKey(eval func(group bag) bag) func(a, b bag) bag {
	return func(a, _ bag) (out bag) {
		a = slices.SortedFunc(slices.Values(a), func(x, y row) int { return cmp.Compare(x.k, y.k) })
		for len(a) > 0 {
			group := a.where(func(r row) bool { return r.k == a[0].k })
			out, a = append(out, eval(group)...), a[len(group):]
		}
		return out
	}
}

// summary holds the aggregates of one column.
type summary struct{ smallest, largest, sum, distinct value }

func summarize(rows bag, column func(row) value) summary {
	var values []value
	var sum value
	for _, r := range rows {
		if v := column(r); v != null {
			values, sum = append(values, v), sum+v
		}
	}
	if len(values) == 0 {
		return summary{null, null, null, 0}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	return summary{values[0], values[len(values)-1], sum, value(len(values))}
}

func summarizeV(rows bag) summary { return summarize(rows, func(r row) value { return r.v }) }

func countAndSum(group bag) bag { return bag{{value(len(group)), group[0].k, summarizeV(group).sum}} }

func extremes(group bag) bag {
	s := summarizeV(group)
	return bag{{s.smallest, group[0].k, s.largest}}
}

func counts(group bag) bag {
	return bag{{summarizeV(group).distinct, group[0].k, value(len(group.where(positive)))}}
}

func totals(a, _ bag) bag {
	return bag{{value(len(a)), summarize(a, func(r row) value { return r.k }).largest, summarizeV(a).sum}}
}
