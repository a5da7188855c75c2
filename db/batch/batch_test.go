package batch

import (
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func (f *fixture) expectError(what string, root *plan.Node, want sqlerr.Code) {
	f.Helper()
	if _, err := f.run(root); !sqlerr.Is(err, want) {
		f.Errorf("%s: error %v, want %s", what, err, want)
	}
}

// counter starts at 1, and makes each next row from the last.
func (f *fixture) counter(all bool, next *expr.Expr) *plan.Node {
	start := f.node(plan.Node{Values: &plan.Values{Rows: [][]*expr.Expr{{number(1)}}}}, bigints(1))
	previous := f.node(plan.Node{WorkTable: &plan.WorkTable{Table: 1}}, bigints(1))
	return f.node(plan.Node{Recursive: &plan.Recursive{Table: 1, All: all}}, bigints(1), start, f.project(previous, next))
}

func TestRowwiseOperators(t *testing.T) {
	f := newFixture(t)
	union := f.node(plan.Node{Union: &plan.Union{}}, bigints(1), f.table(1, []row{{4}, {null}}), f.table(1, nil), f.table(1, []row{{0}, {2}}))
	positive := f.node(plan.Node{Filter: &plan.Filter{Condition: call(">", column(0), number(0))}}, bigints(1), union)
	quotient := call("/", number(8), column(0))
	f.expect("filtered", f.series(f.project(positive, quotient), 2), []row{{2, 1, 1}, {2, 2, 2}, {4, 1, 1}, {4, 2, 2}})
	f.expectError("unfiltered", f.project(union, quotient), sqlerr.DivisionByZero)
}

func TestRecursionDropsRowsSeenBefore(t *testing.T) {
	f := newFixture(t)
	doubled := call("%", call("*", column(0), number(2)), number(7))
	f.expect("UNION", f.counter(false, doubled), []row{{1}, {2}, {4}})
	f.expect("UNION ALL", f.limit(f.counter(true, doubled), 5), []row{{1}, {2}, {4}, {1}, {2}})
}

func TestLimits(t *testing.T) {
	f := newFixture(t)
	rows := f.randomRows(20_000, 1, 100)
	table := f.table(1, rows)
	f.expectRows("plain", f.limit(table, 1), rows[:1])
	if f.chunksRead != 1 {
		t.Errorf("LIMIT 1 read %d chunks", f.chunksRead)
	}
	f.expect("NULL", f.limit(table, null), rows)
	f.expect("endless set", f.limit(f.series(f.table(1, []row{{7}}), 1<<60), 2), []row{{7, 1, 1}, {7, 2, 2}})
	f.expectError("negative limit", f.limit(table, -1), sqlerr.InvalidRowCountInLimit)
	f.expectError("negative offset", f.node(plan.Node{TopN: &plan.TopN{Offset: number(-1)}}, bigints(1), table), sqlerr.InvalidRowCountInOffset)
}

func TestInputsLargerThanMemory(t *testing.T) {
	f := newFixture(t)
	rows, order := f.randomRows(200_000, 1, 1<<40), []types.SortKey{ascending(0)}
	table, distinct := f.table(1, rows), plan.AggregateCall{Name: "count", Type: types.Int64, Args: []int{0}, Distinct: true}
	for _, c := range []struct {
		name string
		node plan.Node
	}{
		{"sort", plan.Node{Sort: &plan.Sort{OrderBy: order}}},
		{"groups", plan.Node{Aggregate: &plan.Aggregate{GroupBy: []int{0}}}},
		{"distinct", plan.Node{Aggregate: &plan.Aggregate{Calls: []plan.AggregateCall{distinct}}}},
		{"join", plan.Node{Join: &plan.Join{Keys: []plan.JoinKey{{}}, Output: []int{0}}}},
		{"one key", plan.Node{Join: &plan.Join{Kind: plan.Semi, Output: []int{0}}}},
		{"window", plan.Node{Window: &plan.Window{PartitionBy: []int{0}}}},
		{"top-N", plan.Node{TopN: &plan.TopN{OrderBy: order, Limit: number(1 << 30)}}},
	} {
		root := f.node(c.node, bigints(1), table, table)
		f.limitBytes, f.spills = 1<<30, 0
		want := must(f.run(root))
		f.limitBytes = 1 << 20
		f.expectRows(c.name, root, want)
		if f.spills == 0 {
			t.Errorf("%s did not spill", c.name)
		}
	}
	f.spills = 0
	top := f.node(plan.Node{TopN: &plan.TopN{OrderBy: order, Limit: number(3)}}, bigints(1), table)
	f.expectRows("a small top-N", top, sorted(rows, order...)[:3])
	if f.spills > 0 {
		t.Error("a small top-N spilled")
	}
	f.expectError("one window partition", f.node(plan.Node{Window: &plan.Window{OrderBy: order}}, bigints(1), table), sqlerr.OutOfMemory)
	f.expectError("recursion", f.node(plan.Node{Recursive: &plan.Recursive{}}, bigints(1), table, table), sqlerr.OutOfMemory)
}

func TestSortMergesInSeveralPasses(t *testing.T) {
	f := newFixture(t)
	var rows []row
	var parts []*plan.Node
	for range 3 * mergeWidth {
		some := f.randomRows(5, 2, 30)
		rows, parts = append(rows, some...), append(parts, f.table(2, some))
	}
	f.crowdedShare = 1
	union := f.node(plan.Node{Union: &plan.Union{}}, bigints(2), parts...)
	f.expectRows("sort", f.node(plan.Node{Sort: &plan.Sort{OrderBy: []types.SortKey{ascending(0)}}}, bigints(2), union), sorted(rows, ascending(0)))
}

func TestRepeatedWideRowsComeInSmallChunks(t *testing.T) {
	f := newFixture(t)
	const copies = 40
	wide := f.project(f.table(1, []row{{1}}), expr.Const(types.TextDatum(strings.Repeat("x", 2<<20)), types.Text))
	many, text := f.table(1, f.randomRows(copies, 1, 9)), []types.Type{types.Text}
	for i, root := range []*plan.Node{
		f.series(wide, copies),
		f.node(plan.Node{Join: &plan.Join{Output: []int{0}}}, text, wide, many),
		f.node(plan.Node{Join: &plan.Join{Output: []int{1}}}, text, many, wide),
	} {
		rows, largest := 0, 0
		err := f.visit(root, func(chunk *types.Chunk) { rows, largest = rows+chunk.Rows, max(largest, chunk.SizeBytes()) })
		if err != nil || rows != copies || largest > 2*types.ChunkBytes {
			t.Errorf("plan %d: %d rows, a chunk of %d bytes, error %v", i, rows, largest, err)
		}
	}
}

func TestInterruption(t *testing.T) {
	f := newFixture(t)
	cancelWhen := func(due func() bool) {
		f.ctx.Interrupted = func() error {
			if due() {
				return sqlerr.New(sqlerr.QueryCanceled, "canceled")
			}
			return nil
		}
	}
	polls := 0
	cancelWhen(func() bool { polls++; return polls%100 == 0 })
	f.expectError("endless recursion", f.counter(true, column(0)), sqlerr.QueryCanceled)
	f.expectError("endless set", f.series(f.table(1, []row{{1}}), 1<<60), sqlerr.QueryCanceled)

	table := f.table(1, f.randomRows(20_000, 1, 1<<40))
	f.chunksRead = 0
	cancelWhen(func() bool { return f.chunksRead > len(f.tables[table]) })
	sorting := f.node(plan.Node{Sort: &plan.Sort{OrderBy: []types.SortKey{ascending(0)}}}, bigints(1), table)
	if _, err := must(Run(sorting, &f.ctx, f)).(*operator).sort(); !sqlerr.Is(err, sqlerr.QueryCanceled) {
		t.Errorf("a sort that has read its input: error %v", err)
	}
}

func TestAnalyzeCountsRowsAndTime(t *testing.T) {
	f := newFixture(t)
	table := f.table(1, f.randomRows(10, 1, 5))
	root := f.series(table, 3)
	var now time.Duration
	stats := must(Analyze(root, &f.ctx, f, func() time.Duration { now++; return now }))
	if scan, top := stats[table.ID], stats[root.ID]; scan.Rows != 10 || top.Rows != 30 || scan.Time <= 0 || top.Time <= scan.Time {
		t.Errorf("stats = %v", stats)
	}
}
