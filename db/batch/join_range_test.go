package batch

import (
	"fmt"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/rangeplan"
	"github.com/freshet-db/freshet/db/types"
)

// rangeJoinOf joins two tables of three columns, and yields the left one's.
func (f *fixture) rangeJoinOf(kind plan.JoinKind, condition *expr.Expr, left, right []row) *plan.Node {
	j := &plan.Join{Kind: kind, Condition: condition, Output: []int{0, 1, 2}}
	if kind <= plan.Full {
		j.Output = append(j.Output, 3, 4, 5)
	}
	return f.node(plan.Node{Join: j}, bigints(len(j.Output)), f.table(3, left), f.table(3, right))
}

func TestSortingChangesNoJoin(t *testing.T) {
	f := newFixture(t)
	for i, condition := range []*expr.Expr{
		expr.And(call(">=", column(0), column(3)), call("<", column(0), column(4))),
		expr.And(call("<", column(0), column(4)), call("<=", column(3), column(1)), call("<>", column(2), column(5))),
		expr.And(call(">", column(0), column(3)), call("is not true", call(">=", column(0), column(4)))),
		call("<=", call("abs", call("-", column(0), column(3))), number(2)),
	} {
		left, right := f.randomRows(70, 3, 30), f.randomRows(70, 3, 30)
		for kind := plan.Inner; kind <= plan.Anti; kind++ {
			root := f.rangeJoinOf(kind, condition, left, right)
			want := must(f.run(root))
			rangeplan.ForBatch(root)
			if len(root.Join.Range.Bounds) != 2 {
				t.Fatalf("condition %d has the bounds %v", i, root.Join.Range.Bounds)
			}
			f.expect(fmt.Sprintf("condition %d, kind %d", i, kind), root, want)
		}
	}
}

// A query looks for a cancellation after each chunk of pairs, which counts them.
func TestRangeJoinTriesFewPairs(t *testing.T) {
	const rows = 10000
	var table []row
	for i := range int64(rows) {
		table = append(table, row{i, i + 1, 0})
	}
	withLongInterval := append(slices.Clip(table), row{0, rows, 0})
	between := expr.And(call(">=", column(0), column(3)), call("<=", column(0), column(4)))
	for kind, condition := range map[plan.JoinKind]*expr.Expr{plan.Full: between, plan.Semi: call(">", column(0), column(3))} {
		f := newFixture(t)
		chunks := 0
		f.ctx.Interrupted = func() error {
			chunks++
			return nil
		}
		root := f.rangeJoinOf(kind, condition, table, withLongInterval)
		rangeplan.ForBatch(root)
		if got := must(f.run(root)); len(got) < rows-1 || chunks > 50*rows/types.ChunkRows {
			t.Errorf("kind %d: %d rows took %d chunks", kind, len(got), chunks)
		}
	}
}
