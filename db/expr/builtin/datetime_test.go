package builtin

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// structuredValues are the text forms of awkward values, by type name.
var structuredValues = map[string][]string{
	"date":                        {"2024-02-29", "4714-11-24 BC", "5874897-12-31", "infinity", "-infinity"},
	"time without time zone":      {"00:00", "24:00"},
	"timestamp without time zone": {"1969-12-31 23:59:59.9", "4714-11-24 BC", "294246-12-31 23:59", "infinity", "-infinity"},
	"timestamp with time zone":    {"2024-03-10 07:00", "4714-11-24 BC", "294246-12-31 23:59", "infinity", "-infinity"},
	"interval":                    {"0", "1 us", "-1 day", "2147483647 mons 2147483647 days", "-2147483648 mons", "-2562047788:00:54.775808"},
	"jsonb":                       {"null", `"a"`, "1e400", "[]", "{}", `[1,[2],{"a":null}]`, `{"a":{"0":[1]}}`},
	"text[]":                      {"{}", "{NULL}", "{a,0}", "{-9}", "{a,0,0,0}"},
	"text": {"", "a", "1", "week", "epoch", "millennium", "Asia/Tokyo", "Y,YYY IW J RM Day TZH TZ FMDDth FF1", "FXHH12 SSSS W CC", `FM"`,
		"S9V99RNth", ".PR", "9.9EEEE", "$.**[last to 0]", "strict $.a ? (@ > $x)", "$[*", "-$.size() / 0", `$ ? (@ like_regex "(")`},
}

// Every function of a date, time, interval or jsonb gives a value or a proper error on awkward arguments.
func TestStructuredArgumentsNeverPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zone, err := types.LoadZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	valuesOf := func(p expr.Parameter) []string {

		if values, ok := structuredValues[p.String()]; ok {
			return values
		}
		return awkwardValues[p.Kind]
	}
	for _, o := range expr.Functions() {
		name := o.Name
		simple := !slices.ContainsFunc(o.Params, func(p expr.Parameter) bool { return awkwardValues[p.Kind] == nil })
		if simple && !strings.HasPrefix(name, "to_") || o.Kernel == nil || o.Traits&(expr.Waits|expr.ReadsStatement) != 0 ||
			slices.ContainsFunc(o.Params, func(p expr.Parameter) bool { return valuesOf(p) == nil }) {
			continue
		}
		args := tabulate(len(o.Params), func(i int) *expr.Expr { return expr.Column(i, o.Params[i].Type) })
		c := types.NewChunk(typesOf(args), 0)
		e := expr.NewCall(name, o.ResultType(types.Text), args...)
		for range 400 {
			c.AppendRow(types.Insert, tabulate(len(args), func(i int) types.Datum {
				values := valuesOf(o.Params[i])
				d, err := types.ParseText(args[i].Type, []byte(values[random.IntN(len(values))]), nil)
				if err != nil {
					t.Fatal(err)
				}
				return d
			}))
		}
		v, failed, err := mustCompile(t, e).Eval(&expr.Context{Zone: zone}, c)
		if err != nil || v.Len() != c.Rows || len(failed) > 0 && !e.CanFail() ||
			slices.ContainsFunc(failed, func(f expr.RowError) bool { return strings.HasPrefix(string(f.Err.Code), "XX") }) {
			t.Errorf("%s: %d failed rows, %v", describeExpr(e), len(failed), err)
		}
	}
}
