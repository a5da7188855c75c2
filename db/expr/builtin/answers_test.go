package builtin

import (
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/expr"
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
			ctx := &expr.Context{Zone: zone, NowMicros: time.Date(2024, 3, 1, 2, 0, 0, 0, time.UTC).UnixMicro()}
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				out.WriteString(strings.ReplaceAll(answerOf(t, ctx, line), "\n", `\n`) + "\n")
			}
			return out.String()
		})
	})
}

// answerOf also checks that the answer is the same when folded, and when the constants come in columns.
func answerOf(t *testing.T, ctx *expr.Context, sql string) string {
	e, err := resolveSQL(sql)
	if err != nil {
		return "error " + string(sqlerr.From(err).Code)
	}
	chunk := &types.Chunk{Rows: 3}
	overColumns := e.Rewrite(func(node *expr.Expr) *expr.Expr {
		if node.Op != expr.OpConst {
			return node
		}
		chunk.Columns = append(chunk.Columns, types.Repeat(node.Type, *node.Value, chunk.Rows))
		return expr.Column(len(chunk.Columns)-1, node.Type)
	})
	answer := lastRowAnswer(t, ctx, e, chunk)
	for _, variant := range []*expr.Expr{expr.Fold(e), overColumns} {
		if other := lastRowAnswer(t, ctx, variant, chunk); other != answer {
			t.Errorf("%s gives %s, but as %s gives %s", sql, answer, describeExpr(variant), other)
		}
	}
	return answer
}

func lastRowAnswer(t *testing.T, ctx *expr.Context, e *expr.Expr, chunk *types.Chunk) string {
	values, err := lastRowValues(ctx, e, chunk)
	if err != nil {
		if !e.CanFail() {
			t.Errorf("%s is said not to fail, but gives %v", describeExpr(e), err)
		}
		return "error " + string(sqlerr.From(err).Code)
	}
	if len(values) == 0 {
		return "no rows"
	}
	plain, _ := types.FromOID(e.Type.OID())
	answer := plain.String()
	for _, d := range values {
		if d.Null {
			answer += " NULL"
		} else {
			answer += " [" + string(types.AppendText(nil, e.Type, d, ctx.Zone)) + "]"
		}
	}
	return answer
}

func lastRowValues(ctx *expr.Context, e *expr.Expr, chunk *types.Chunk) ([]types.Datum, error) {
	if e.Op == expr.OpCall && expr.ReturnsSet(e.Name) {
		return lastRowSet(ctx, e, chunk)
	}
	p, err := expr.Compile(e)
	if err != nil {
		return nil, err
	}
	v, err := p.EvalAll(ctx, chunk)
	if err != nil {
		return nil, err
	}
	return []types.Datum{v.Datum(chunk.Rows - 1)}, nil
}

func lastRowSet(ctx *expr.Context, e *expr.Expr, chunk *types.Chunk) (values []types.Datum, err error) {
	p, err := expr.CompileSets([]*expr.Expr{e})
	if err != nil {
		return nil, err
	}
	failed, err := p.Expand(ctx, chunk, func(rows []int32, columns []*types.Vector) error {
		results := &types.Chunk{Rows: len(rows), Columns: columns[:len(columns)-1]}
		for i, row := range rows {
			d := results.Columns[0].Datum(i)
			if len(results.Columns) > 1 {
				d = types.StructDatum(e.Type, results.Row(i))
			}
			if int(row) == chunk.Rows-1 {
				values = append(values, d)
			}
		}
		return nil
	})
	if len(failed) > 0 {
		return nil, failed[0].Err
	}
	return values, err
}
