package builtin

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func mustCompile(t testing.TB, e *expr.Expr) *expr.Program {
	t.Helper()
	p, err := expr.Compile(e)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func mustResolve(t testing.TB, sql string) *expr.Expr {
	t.Helper()
	e, err := resolveSQL(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return e
}

// overColumns resolves SQL in which $1, $2 ... stand for columns.
func overColumns(t testing.TB, sql string) *expr.Expr {
	return mustResolve(t, sql).Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpParam {
			return expr.Column(e.Index, e.Type)
		}
		return e
	})
}

func integerChunk(t types.Type, values ...int64) *types.Chunk {
	return &types.Chunk{Rows: len(values), Columns: []*types.Vector{{Type: t, Ints: values}}}
}

func TestResolvedForms(t *testing.T) {
	for _, c := range []struct {
		sql, text  string
		volatility expr.Volatility
		canFail    bool
	}{
		{"$1::int2 = 5", "c0 = 5", expr.Immutable, false},
		{"$1::int2 = 50000", "c0::integer = 50000", expr.Immutable, false},
		{"$1::varchar = 'a'", "c0 = 'a'", expr.Immutable, false},
		{"$1::int8 % 123 = -1", "(c0 % 123) = (-1)", expr.Immutable, false},
		{"$1::int8 / -1", "c0 / (-1)", expr.Immutable, true},
		{"$1::int8 * 0.908", "c0::numeric * 0.908", expr.Immutable, true},
		{"$1 like 'a%'", "c0 ~~ 'a%'", expr.Immutable, false},
		{"$1 like $2", "c0 ~~ c1", expr.Immutable, true},
		{"$1::int = any('{1,2}')", "c0 IN (1, 2)", expr.Immutable, false},
		{"$1::int <> all($2)", "c0 <> ALL (c1)", expr.Immutable, false},
		{"($1::int, $2::int) <= (1, 2)", "(c0 < 1) OR ((c0 = 1) AND (c1 <= 2))", expr.Immutable, false},
		{"'2020-01-01 00:00+00'::timestamptz", "'2020-01-01 00:00:00+00'::timestamp with time zone", expr.Immutable, false},
		{"'2020-01-01'::timestamptz", "'2020-01-01'::timestamp with time zone", expr.Zoned, true},
		{"concat($1::timestamptz)", "concat(c0)", expr.Zoned, false},
		{"pg_sleep(1) is null", "pg_sleep(1) IS NULL", expr.Zoned, true},
		{"'t'::regclass::text", "regclassout(regclassin('t'))", expr.Stable, true},
		{"$1::regclass || '.'", "regclassout(c0) || '.'", expr.Stable, true},
		{"random()", "random()", expr.Volatile, true},
	} {
		e := expr.Fold(overColumns(t, c.sql))
		if text := describeExpr(e); text != c.text || e.Volatility() != c.volatility || e.CanFail() != c.canFail {
			t.Errorf("%s: got %s, volatility %d, can fail %t", c.sql, text, e.Volatility(), e.CanFail())
		}
		if again := expr.Fold(overColumns(t, c.sql)); !e.Equal(again) || e.Equal(expr.Column(9, e.Type)) {
			t.Errorf("%s: Equal is wrong", c.sql)
		}
	}
}

func TestProgramIsReusedWithOtherParameters(t *testing.T) {
	p := mustCompile(t, mustResolve(t, "'abc' ~ $1"))
	for _, pattern := range []string{"^a", "^b", "c$"} {
		v, err := p.EvalAll(&expr.Context{Params: []types.Datum{types.TextDatum(pattern)}}, &types.Chunk{Rows: 2})
		if want := types.Bit(pattern != "^b"); err != nil || !slices.Equal(v.Ints, []int64{want, want}) {
			t.Errorf("%s: got %v, %v", pattern, v, err)
		}
	}
}

func TestAssignmentRefusesLongText(t *testing.T) {
	short, err := types.Named("varchar", []int32{2})
	if err != nil {
		t.Fatal(err)
	}
	for text, fits := range map[string]bool{"ab": true, "ab  ": true, "abc": false} {
		e, err := expr.Cast(expr.Const(types.TextDatum(text), types.Unknown), short, expr.Assignment)
		if err != nil {
			t.Fatal(err)
		}
		d, err := expr.Evaluate(nil, e)
		if fits && string(d.Bytes) != "ab" || !fits && !sqlerr.Is(err, sqlerr.StringDataRightTruncation) {
			t.Errorf("%q: got %q, %v", text, d.Bytes, err)
		}
	}
}

func TestInIgnoresPadding(t *testing.T) {
	e := &expr.Expr{Op: expr.OpIn, Type: types.Bool, Args: []*expr.Expr{mustResolve(t, "'a'::char(3)"), mustResolve(t, "'a'::bpchar")}}
	if d, err := expr.Evaluate(nil, e); err != nil || d.Int != 1 {
		t.Errorf("got %v, %v", d, err)
	}
}

func TestSleepRunsPerRowAndStopsOnCancel(t *testing.T) {
	cancelled := errors.New("cancelled")
	var slept []time.Duration
	ctx := &expr.Context{Sleep: func(d time.Duration) error {
		slept = append(slept, d)
		if len(slept) == 3 {
			return cancelled
		}
		return nil
	}}
	_, _, err := mustCompile(t, mustResolve(t, "pg_sleep(0.5)")).Eval(ctx, &types.Chunk{Rows: 9})
	if !errors.Is(err, cancelled) || !slices.Equal(slept, slices.Repeat([]time.Duration{time.Second / 2}, 3)) {
		t.Errorf("slept %v, then %v", slept, err)
	}
}

func TestSessionFunctionsAskTheSession(t *testing.T) {
	e := mustResolve(t, "has_table_privilege('root', 5, 'select')")
	d, err := expr.Evaluate(&expr.Context{Session: func(call *expr.Expr, args []types.Datum) (types.Datum, error) {
		return types.BoolDatum(call.Name == "has_table_privilege" && args[1].Int == 5), nil
	}}, e)
	if err != nil || d.Int != 1 {
		t.Errorf("got %v, %v", d, err)
	}
	if _, err := expr.Evaluate(nil, e); !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
		t.Errorf("with no session got %v", err)
	}
}

func TestLargeResultsAreRefused(t *testing.T) {
	_, failed, err := mustCompile(t, overColumns(t, "repeat('ab', $1)")).Eval(nil, integerChunk(types.Int32, 1, math.MaxInt32))
	if err != nil || len(failed) != 1 || failed[0].Row != 1 || failed[0].Err.Code != sqlerr.ProgramLimitExceeded {
		t.Errorf("one large value: got %v, %v", failed, err)
	}
	_, _, err = mustCompile(t, mustResolve(t, "repeat('a', 1000000)")).Eval(nil, &types.Chunk{Rows: 2048})
	if !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
		t.Errorf("many values: got %v", err)
	}
}

func TestSetsRunInStep(t *testing.T) {
	p, err := expr.CompileSets([]*expr.Expr{overColumns(t, "generate_series(1, $1)"), overColumns(t, "generate_series(1, 2, $1 / 2)")})
	if err != nil {
		t.Fatal(err)
	}
	var counts [3]int
	failed, err := p.Expand(nil, integerChunk(types.Int32, 3, 1, 5000), func(rows []int32, columns []*types.Vector) error {
		for i, row := range rows {
			counts[row]++
			n := int64(counts[row])
			secondEnded := counts[row] > 2 || counts[row] > 1 && row == 2
			if len(rows) > types.ChunkRows || columns[0].Ints[i] != n || columns[1].IsNull(i) != secondEnded || columns[2].Ints[i] != n {
				t.Fatalf("wrong result %d of row %d", n, row)
			}
		}
		return nil
	})
	if err != nil || counts != [3]int{3, 0, 5000} || len(failed) != 1 || failed[0].Row != 1 {
		t.Errorf("got %v rows, %v, %v", counts, failed, err)
	}
}

// awkwardValues are the text forms of the values at the edges of each kind.
var awkwardValues = map[types.Kind][]string{
	types.KindBool:    {"t"},
	types.KindInt16:   {"0", "-1", "-32768", "32767"},
	types.KindInt32:   {"0", "1", "-1", "-2147483648", "2147483647"},
	types.KindInt64:   {"0", "1", "-1", "-9223372036854775808", "9223372036854775807"},
	types.KindFloat32: {"0", "-1.5", "3e38", "nan", "inf"},
	types.KindFloat64: {"0", "0.5", "-1", "5e-324", "1.7e308", "nan", "-inf"},
	types.KindNumeric: {"0", "1", "-2.5", "1e-40", "1e400", "1.0000000000000000000001", "nan", "inf", "-inf"},
	types.KindText:    {"", "é", `\`, "%_[(", "%*1$", "(a|)*", "g", "hex"},
	types.KindBytea:   {"", `\x00ff`, `\x5c`},
}

// TestNoOverloadPanics calls every function of simple types on mixtures of awkward values.
func TestNoOverloadPanics(t *testing.T) {
	for _, o := range expr.Functions() {
		if o.Kernel == nil || slices.ContainsFunc(o.Params, func(p expr.Parameter) bool { return awkwardValues[p.Kind] == nil }) {
			continue
		}
		args := tabulate(len(o.Params), func(i int) *expr.Expr { return expr.Column(i, o.Params[i].Type) })
		c := awkwardRows(t, typesOf(args))
		e := expr.NewCall(o.Name, o.ResultType(types.Text), args...)
		v, failed, err := mustCompile(t, e).Eval(nil, c)
		if err != nil || v.Len() != c.Rows || len(failed) > 0 && !e.CanFail() ||
			slices.ContainsFunc(failed, func(f expr.RowError) bool { return strings.HasPrefix(string(f.Err.Code), "XX") }) {
			t.Errorf("%s: %d failed rows, %v", describeExpr(e), len(failed), err)
		}
	}
}

// awkwardRows returns every combination of awkward values, or an even sample if there are many.
func awkwardRows(t *testing.T, columns []types.Type) *types.Chunk {
	c := types.NewChunk(columns, 0)
	combinations := 1
	for _, column := range columns {
		combinations *= len(awkwardValues[column.Kind])
	}
	for n := 0; n < combinations; n += 1 + combinations/1000*7 {
		rest := n
		c.AppendRow(types.Insert, tabulate(len(columns), func(i int) types.Datum {
			values := awkwardValues[columns[i].Kind]
			d, err := types.ParseText(types.Type{Kind: columns[i].Kind}, []byte(values[rest%len(values)]), time.UTC)
			if err != nil {
				t.Fatal(err)
			}
			rest /= len(values)
			return d
		}))
	}
	return c
}

func BenchmarkEval(b *testing.B) {
	c := integerChunk(types.Int64, tabulate(types.ChunkRows, func(i int) int64 { return int64(i) * 7919 % 100003 })...)
	c.Columns = append(c.Columns, types.Repeat(types.Text, types.TextDatum("https://example.com/a/b/item.htm?query=1"), c.Rows))
	for _, sql := range []string{"$1::int8 < 10000", "$1::int8 + 1", "$1::int8 % 123 = 0", "$1::int8 * 0.908", "$2 like '%item%'", "split_part($2, '/', 4)", "lower($2)"} {
		b.Run(sql, func(b *testing.B) {
			p := mustCompile(b, overColumns(b, sql))
			for b.Loop() {
				if _, err := p.EvalAll(nil, c); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.Rows), "ns/row")
		})
	}
}

func describeExpr(e *expr.Expr) string {
	return e.Format(func(i int) string { return fmt.Sprint("c", i) })
}

func typesOf(exprs []*expr.Expr) []types.Type {
	return tabulate(len(exprs), func(i int) types.Type { return exprs[i].Type })
}

func TestIsFunction(t *testing.T) {
	for _, c := range []struct {
		name string
		want bool
	}{{"lower", true}, {"+", true}, {"unnest", true}, {"trim", false}, {"sum", false}, {"nothing", false}} {
		if got := expr.IsFunction(c.name); got != c.want {
			t.Errorf("IsFunction(%q) = %t", c.name, got)
		}
	}
}
