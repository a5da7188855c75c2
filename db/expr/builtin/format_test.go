package builtin

import (
	"bytes"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// A row may reuse its neighbour's text only if it would have had the same.
func TestToCharOfColumnEqualsEachRowAlone(t *testing.T) {
	zone, err := types.LoadZone("America/St_Johns")
	if err != nil {
		t.Fatal(err)
	}
	ctx := &expr.Context{Zone: zone}
	c := types.NewChunk([]types.Type{types.Timestamptz}, 0)
	for i := range int64(400) {
		d := types.IntDatum(types.DateOf(2024, 11, 2)*types.MicrosPerDay + i*(11*types.MicrosPerMinute+499))
		c.AppendRow(types.Insert, []types.Datum{d})
		c.AppendRow(types.Insert, []types.Datum{[...]types.Datum{d, types.Null, {Int: types.Infinity}, {Int: d.Int + 600}}[i%4]})
	}
	for _, format := range []string{"YYYY-MM-DD", "DD OF", "Dy AM", "HH24", "HH:MI", "MS"} {
		call := func(arg *expr.Expr) *expr.Expr {
			return expr.NewCall("to_char", types.Text, arg, expr.Const(types.TextDatum(format), types.Text))
		}
		program, err := expr.Compile(call(expr.Column(0, types.Timestamptz)))
		if err != nil {
			t.Fatal(err)
		}
		got, failed, err := program.Eval(ctx, c)
		if err != nil || len(failed) > 0 {
			t.Fatal(failed, err)
		}
		for row := range c.Rows {
			want, err := expr.Evaluate(ctx, call(expr.Const(c.Columns[0].Datum(row), types.Timestamptz)))
			if d := got.Datum(row); err != nil || d.Null != want.Null || !bytes.Equal(d.Bytes, want.Bytes) {
				t.Fatalf("%s, row %d: got %q, want %q (%v)", format, row, d.Bytes, want.Bytes, err)
			}
		}
	}
}
