package batch

import (
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

func valuesOf(rows []row, column int) (values []int64) {
	for _, r := range rows {
		if r[column] != null {
			values = append(values, r[column])
		}
	}
	slices.Sort(values)
	return values
}

// summarise computes the calls of TestAggregatesAgainstModel for one group.
func summarise(rows []row) row {
	small := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r[2] >= 5 })
	out := row{int64(len(rows)), int64(len(slices.Compact(valuesOf(small, 1)))), null, null}
	if values := valuesOf(rows, 1); len(values) > 0 {
		out[2] = values[len(values)-1]
	}
	if len(rows) > 0 {
		out[3] = sorted(rows, descending(2))[0][1]
	}
	return out
}

func TestAggregatesAgainstModel(t *testing.T) {
	f := newFixture(t)
	calls := []plan.AggregateCall{
		{Name: "count", Type: types.Int64},
		{Name: "count", Type: types.Int64, Args: []int{1}, Distinct: true, Filter: new(3)},
		{Name: "max", Type: types.Int64, Args: []int{1}},
		{Name: "first_value", Type: types.Int64, Args: []int{1}, OrderBy: []types.SortKey{descending(2)}},
	}
	for _, size := range []struct{ rows, below int }{{0, 1}, {30, 4}, {6000, 12}, {6000, 9000}} {
		rows := f.randomRows(size.rows, 3, int64(size.below))
		input := f.project(f.table(3, rows), column(0), column(1), column(2), call("<", column(2), number(5)))
		f.expect("one group", f.node(plan.Node{Aggregate: &plan.Aggregate{Calls: calls}}, bigints(4), input), []row{summarise(rows)})

		groups, want := map[int64][]row{}, []row(nil)
		for _, r := range rows {
			groups[r[0]] = append(groups[r[0]], r)
			if len(groups[r[0]]) == 1 {
				want = append(want, row{r[0]})
			}
		}
		for i, key := range want {
			want[i] = append(key, summarise(groups[key[0]])...)
		}
		f.expect("groups", f.node(plan.Node{Aggregate: &plan.Aggregate{GroupBy: []int{0}, Calls: calls}}, bigints(5), input), want)
	}
}

func TestOrderOfAggregateInputs(t *testing.T) {
	f := newFixture(t)
	input, array := f.table(1, []row{{3}, {null}, {1}, {3}, {2}}), types.ArrayOf(types.Int64)
	for _, c := range []struct {
		call plan.AggregateCall
		want string
	}{
		{plan.AggregateCall{Name: "array_agg", Type: array, Args: []int{0}}, "{3,NULL,1,3,2}"},
		{plan.AggregateCall{Name: "array_agg", Type: array, Args: []int{0}, Distinct: true}, "{1,2,3,NULL}"},
		{plan.AggregateCall{Name: "array_agg", Type: array, Args: []int{0}, Distinct: true, OrderBy: []types.SortKey{descending(0)}}, "{NULL,3,2,1}"},
		{plan.AggregateCall{Name: "mode", Type: types.Int64, OrderBy: []types.SortKey{ascending(0)}}, "3"},
	} {
		var got string
		root := f.node(plan.Node{Aggregate: &plan.Aggregate{Calls: []plan.AggregateCall{c.call}}}, []types.Type{c.call.Type}, input)
		err := f.visit(root, func(chunk *types.Chunk) { got = string(types.AppendText(nil, c.call.Type, chunk.Row(0)[0], nil)) })
		if got != c.want || err != nil {
			t.Errorf("%+v = %s, %v; want %s", c.call, got, err, c.want)
		}
	}
}
