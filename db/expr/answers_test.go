package expr

import (
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// TestAnswers evaluates each line of testdata/answers as a SQL expression, in a zone and at a fixed
// time. An answer is its type and value, the rows of a set, or a SQLSTATE.
// They are PostgreSQL's, except under "differs".
func TestAnswers(t *testing.T) {
	datadriven.Walk(t, "testdata/answers", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			name := "UTC"
			d.MaybeScanArgs(t, "zone", &name)
			zone, err := types.LoadZone(name)
			if err != nil {
				t.Fatal(err)
			}
			ctx := &Context{Zone: zone, NowMicros: time.Date(2024, 3, 1, 2, 0, 0, 0, time.UTC).UnixMicro()}
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				out.WriteString(strings.ReplaceAll(answerInContext(ctx, line), "\n", `\n`) + "\n")
			}
			return out.String()
		})
	})
}

func answerInContext(ctx *Context, text string) string {
	e, err := resolveSQL(text)
	var rows []string
	switch {
	case err != nil:
	case e.Op == OpCall && ReturnsSet(e.Name):
		rows, err = rowsOfSet(ctx, e)
	default:
		var d types.Datum
		d, err = Evaluate(ctx, e)
		rows = []string{shownValue(ctx, e.Type, d)}
	}
	switch {
	case err != nil:
		return "error " + string(sqlerr.From(err).Code)
	case len(rows) == 0:
		return "no rows"
	}
	plain, _ := types.FromOID(e.Type.OID())
	return plain.String() + " " + strings.Join(rows, " ")
}

func shownValue(ctx *Context, t types.Type, d types.Datum) string {
	if d.Null {
		return "NULL"
	}
	return "[" + string(types.AppendText(nil, t, d, ctx.Zone)) + "]"
}

func rowsOfSet(ctx *Context, e *Expr) (rows []string, err error) {
	program, err := CompileSets([]*Expr{e})
	if err != nil {
		return nil, err
	}
	failed, err := program.Expand(ctx, &types.Chunk{Rows: 1}, func(inputs []int32, columns []*types.Vector) error {
		results := &types.Chunk{Rows: len(inputs), Columns: columns[:len(columns)-1]}
		for i := range results.Rows {
			d := results.Columns[0].Datum(i)
			if len(results.Columns) > 1 {
				d = types.StructDatum(e.Type, results.Row(i))
			}
			rows = append(rows, shownValue(ctx, e.Type, d))
		}
		return nil
	})
	if len(failed) > 0 {
		return nil, failed[0].Err
	}
	return rows, err
}
