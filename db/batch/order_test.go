package batch

import (
	"fmt"
	"slices"
	"sort"
	"testing"

	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

func TestSortIsStable(t *testing.T) {
	f := newFixture(t)
	for _, below := range []int64{1, 7, 1 << 40} {
		rows, keys := f.randomRows(5000, 3, below), []types.SortKey{descending(1), ascending(0)}
		f.expect("sort", f.node(plan.Node{Sort: &plan.Sort{OrderBy: keys}}, bigints(3), f.table(3, rows)), sorted(rows, keys...))
	}
}

func topRows(spec *plan.TopN, rows []row, offset, limit int) (out []row) {
	var partitionKeys []types.SortKey
	for _, c := range spec.PartitionBy {
		partitionKeys = append(partitionKeys, ascending(c))
	}
	keys := slices.Concat(partitionKeys, spec.OrderBy)
	rows = sorted(rows, keys...)
	firstLike := func(r row, keys []types.SortKey) int {
		return sort.Search(len(rows), func(i int) bool { return byKeys(keys...)(rows[i], r) >= 0 })
	}
	for i, r := range rows {
		start := firstLike(r, partitionKeys)
		rank := i - start + 1
		if spec.WithTies {
			rank = firstLike(r, keys) - start + 1
		}
		if spec.Ranked {
			r = append(slices.Clip(r), int64(rank))
		}
		if limit > 0 && i-start >= offset && rank <= offset+limit {
			out = append(out, r)
		}
	}
	return out
}

func TestTopNAgainstSorting(t *testing.T) {
	f := newFixture(t)
	for round := range 80 {
		rows := f.randomRows([]int{0, 40, 7000, 7000}[round%4], 3, []int64{3, 500}[f.random.IntN(2)])
		offset, limit := []int{0, 0, 2, 2500}[f.random.IntN(4)], []int{0, 1, 1, 5, 3000}[f.random.IntN(5)]
		spec := &plan.TopN{
			PartitionBy: []int{0}[:f.random.IntN(2)], OrderBy: []types.SortKey{descending(1), ascending(2)}[:f.random.IntN(3)],
			Offset: number(int64(offset)), Limit: number(int64(limit)), WithTies: f.random.IntN(2) == 0, Ranked: f.random.IntN(2) == 0,
		}
		output := bigints(3)
		if spec.Ranked {
			output = bigints(4)
		}
		f.expect(fmt.Sprintf("round %d", round), f.node(plan.Node{TopN: spec}, output, f.table(3, rows)), topRows(spec, rows, offset, limit))
	}
}

func TestWindowNumbersEachPartition(t *testing.T) {
	f := newFixture(t)
	rows, order := f.randomRows(5000, 2, 20), []types.SortKey{descending(1)}
	rowNumber := plan.WindowCall{AggregateCall: plan.AggregateCall{Name: "row_number", Type: types.Int64}}
	spec := &plan.Window{PartitionBy: []int{0}, OrderBy: order, Calls: []plan.WindowCall{rowNumber}}
	want := topRows(&plan.TopN{PartitionBy: []int{0}, OrderBy: order, Ranked: true}, rows, 0, len(rows))
	f.expect("row_number", f.node(plan.Node{Window: spec}, bigints(3), f.table(2, rows)), want)
}

func TestSortSpillsWhenOtherQueriesFillThePool(t *testing.T) {
	f := newFixture(t)
	f.pool = memory.NewBudget(16 << 20).Queries
	neighbour := f.pool.Open()
	root := f.node(plan.Node{Sort: &plan.Sort{OrderBy: []types.SortKey{ascending(0)}}}, bigints(2), f.table(2, f.randomRows(20000, 2, 1000)))
	for _, others := range []int64{0, f.pool.MaxBytes()} {
		neighbour.Count(others)
		rows, err := f.run(root)
		if err != nil || len(rows) != 20000 || (f.spills > 0) != (others > 0) || f.pool.UsedBytes() != others {
			t.Errorf("beside %d bytes: %d rows, error %v, %d spills, and %d bytes left", others, len(rows), err, f.spills, f.pool.UsedBytes())
		}
	}
}
