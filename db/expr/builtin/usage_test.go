package builtin

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Each of these is one call on one row, and would take from seconds to days.
func TestLongCallsStopOnCancel(t *testing.T) {
	errStop := errors.New("stop")
	numbers := `('[' || repeat('1,', 50000) || '2]')::jsonb`
	for _, sql := range []string{
		`repeat('a', 1000000) ~ '(a|aa)*(a{1,200})*b'`,
		`regexp_match(repeat('a', 1000000), '(a|aa)*(a{1,200})*b')`,
		`repeat('a', 1000000) ~ '(a)(?=a)\1(a|aa)*b'`,
		`regexp_count(repeat('a', 100000), 'a|a.*b')`,
		`like(repeat('a', 1000000), '%' || repeat('a_', 10000) || 'b%')`,
		`ltrim(repeat('a', 1000000), repeat('b', 1000000) || 'a')`,
		`jsonb_path_exists(to_jsonb(repeat('a', 1000000)), '$ ? (@ like_regex "(a|aa)*(a{1,200})*b")')`,
		`jsonb_path_exists(` + numbers + `, '$[*] ? (@ > $[*])')`,
		numbers + ` @> ('[' || repeat('2,', 50000) || '2]')::jsonb`,
		numbers + ` ?| array_fill('x'::text, array[50000])`,
		numbers + ` - array_fill('x'::text, array[50000])`,
		`(repeat('[', 900) || repeat('1,', 500000) || '1' || repeat(']', 900))::json #> array_fill('0'::text, array[899])`,
		`1.001 ^ 200000000`,
	} {
		checks := 0
		ctx := &expr.Context{Interrupted: func() error {
			checks++
			if checks > 8 { // more than it takes to build the arguments
				return errStop
			}
			return nil
		}}
		_, failed, err := mustCompile(t, mustResolve(t, sql)).Eval(ctx, &types.Chunk{Rows: 1})
		if !errors.Is(err, errStop) {
			t.Errorf("%s: got %v and %v", sql, failed, err)
		}
	}
}

func TestSlowConstantIsNotFolded(t *testing.T) {
	if e := expr.Fold(mustResolve(t, "'"+strings.Repeat("a", 500_000)+"' ~ '(a|aa)*(a{1,200})*b'")); e.Op == expr.OpConst {
		t.Error("it was folded")
	}
}

func TestLargeValuesEndTheEvaluationBeforeTheyAreBuilt(t *testing.T) {
	const budgetBytes = 16 << 20
	// Under the race detector, growing a slice allocates it twice.
	const mostAllocated = 2 * budgetBytes
	pool := memory.NewBudget(budgetBytes).Queries
	for _, sql := range []string{
		`repeat('x', 200000000)`,
		`lpad('', 200000000, 'xy')`,
		`replace(repeat('x', 10000), 'x', repeat('y', 20000))`,
		`regexp_replace(repeat('x', 10000), '.*', repeat('\&', 20000))`,
		`array_fill(repeat('x', 1000), array[200000])`,
		`array_fill(1, array[1000000]) || 1`,
		`string_to_array(repeat('x', 2000000), null)`,
		`('[' || repeat('1,', 1000000) || '1]')::jsonb`,
		`array_fill(1e100000, array[2000])::text`,
		strings.Repeat("row(", 28) + `'"'::text` + strings.Repeat(")", 28) + "::text",
		`array[repeat('1,', 500000)]::jsonb[]`, // the cast of an element is an evaluation of its own
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, failed, err := mustCompile(t, mustResolve(t, sql)).Eval(&expr.Context{Memory: pool}, &types.Chunk{Rows: 1})
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !sqlerr.Is(err, sqlerr.OutOfMemory) || allocated > mostAllocated || pool.UsedBytes() != 0 {
			t.Errorf("%.60s: got %v and %v after %d bytes, of which %d are still counted", sql, failed, err, allocated, pool.UsedBytes())
		}
	}
}

func TestWideValuesAreComputedInPieces(t *testing.T) {
	const rows = 100
	ctx := &expr.Context{Memory: memory.NewBudget(4 << 20).Queries}
	widths := make([]int64, rows)
	for row := range widths {
		widths[row] = int64(50_000 + row)
	}
	chunk := integerChunk(types.Int32, widths...)
	// It fails on row 77.
	const sql = "repeat('x', $1::int4 + 0 / ($1::int4 - 50077))"
	failsOnlyThere := func(failed []expr.RowError) bool { return len(failed) == 1 && failed[0].Row == 77 }

	lengths, failed, err := mustCompile(t, overColumns(t, "length("+sql+")")).Eval(ctx, chunk)
	if err != nil || !failsOnlyThere(failed) || !lengths.IsNull(77) || !slices.Equal(lengths.Ints[78:], widths[78:]) {
		t.Errorf("Eval: %v, %v", failed, err)
	}
	kept, failed, err := mustCompile(t, overColumns(t, "length("+sql+") > 50096")).Filter(ctx, chunk, nil)
	if err != nil || !failsOnlyThere(failed) || !slices.Equal(kept, []int32{97, 98, 99}) {
		t.Errorf("Filter: %v, %v, %v", kept, failed, err)
	}

	chunk.Ops = slices.Repeat([]types.Op{types.UpdateDelete, types.UpdateInsert}, rows/2)
	projection, err := expr.CompileProjection([]*expr.Expr{overColumns(t, "repeat('x', $1::int4)")})
	for first := 0; first < rows && err == nil; {
		var piece expr.Piece
		piece, err = projection.Next(ctx, chunk, first)
		if err == nil && (piece.Input.Rows != 2 || len(piece.Columns[0].Bytes(0)) != int(widths[first])) {
			t.Fatalf("the piece at %d has %d rows", first, piece.Input.Rows)
		}
		first += 2
	}
	if err != nil {
		t.Error(err)
	}
}
