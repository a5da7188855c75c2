package window

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(t types.Type, text string) types.Datum {
	if text == "NULL" {
		return types.Null
	}
	return must(types.ParseText(t, []byte(text), nil))
}

// fixture is a partition with a sort key k and an integer v.
type fixture struct {
	rows       *types.Chunk
	order      types.Order
	offsetType types.Type
}

func newFixture(t *testing.T, d *datadriven.TestData) fixture {
	var key, offset string
	d.ScanArgs(t, "key", &key)
	d.ScanArgs(t, "offset", &offset)
	columns := []types.Type{must(types.Named(key, nil)), types.Int32}
	f := fixture{types.NewChunk(columns, 0), types.Order{Descending: d.HasArg("desc"), NullsFirst: d.HasArg("nulls-first")}, must(types.Named(offset, nil))}
	for line := range strings.SplitSeq(d.Input, "\n") {
		k, v, _ := strings.Cut(line, "|")
		f.rows.AppendRow(types.Insert, []types.Datum{parse(columns[0], k), parse(columns[1], v)})
	}
	return f
}

func (f fixture) bound(unit plan.FrameUnit, text string) plan.FrameBound {
	kinds := []string{"unbounded preceding", " preceding", "current row", " following", "unbounded following"}
	if i := slices.Index(kinds, text); i >= 0 {
		return plan.FrameBound{Kind: plan.BoundKind(i)}
	}
	at := strings.LastIndex(text, " ")
	t := types.Int64
	if unit == plan.Range {
		t = f.offsetType
	}
	return plan.FrameBound{Kind: plan.BoundKind(slices.Index(kinds, text[at:])), Offset: expr.Const(parse(t, text[:at]), t)}
}

// call reads "name arguments[|unit|start|end|exclusion]", and adds constant arguments to rows.
func (f fixture) call(line string, rows *types.Chunk) (c plan.WindowCall) {
	parts := strings.Split(line, "|")
	words := strings.Fields(parts[0])
	c.Name = words[0]
	c.Frame.End.Kind = plan.CurrentRow
	var args []*expr.Expr
	for _, word := range words[1:] {
		switch word {
		case "ignore-nulls":
			c.IgnoreNulls = true
		case "filter-odd":
			odd := types.NewVector(types.Bool, 0)
			for row := range rows.Rows {
				odd.Append(types.Datum{Int: rows.Columns[1].Ints[row] & 1, Null: rows.Columns[1].IsNull(row)})
			}
			c.Filter = new(len(rows.Columns))
			rows.Columns = append(rows.Columns, odd)
		case "v":
			c.Args = append(c.Args, 1)
			args = append(args, expr.Column(1, types.Int32))
		default:
			c.Args = append(c.Args, len(rows.Columns))
			args = append(args, expr.Column(len(rows.Columns), types.Int32))
			rows.Columns = append(rows.Columns, types.Repeat(types.Int32, parse(types.Int32, word), rows.Rows))
		}
	}
	var isWindow bool
	_, c.Type, isWindow, _ = agg.ResolveWindow(c.Name, args)
	if !isWindow {
		_, _, c.Type, _ = agg.Resolve(c.Name, args, nil)
	}
	if len(parts) > 1 {
		c.Frame.Unit = plan.FrameUnit(slices.Index([]string{"range", "rows", "groups"}, parts[1]))
		c.Frame.Start = f.bound(c.Frame.Unit, parts[2])
		c.Frame.End = f.bound(c.Frame.Unit, parts[3])
		c.Frame.Exclude = plan.FrameExclusion(slices.Index([]string{"no others", "current row", "group", "ties"}, parts[4]))
	}
	return c
}

// evaluate runs a call on the partition twice, as no state may carry over from one to the next.
func (f fixture) evaluate(t *testing.T, line string) string {
	rows := f.rows.Project([]int{0, 1})
	c := f.call(line, rows)
	var input []types.Type
	for _, column := range rows.Columns {
		input = append(input, column.Type)
	}
	e, err := New(&expr.Context{}, &plan.Window{OrderBy: []types.SortKey{{Order: f.order}}, Calls: []plan.WindowCall{c}}, input)
	results := types.NewVector(c.Type, 0)
	for i := 0; i < 2 && err == nil; i++ {
		err = e.Append(rows, []*types.Vector{results})
	}
	if err != nil {
		return "error " + string(sqlerr.From(err).Code)
	}
	texts := slices.Repeat([]string{"-"}, results.Len())
	for row := range texts {
		if !results.IsNull(row) {
			texts[row] = string(types.AppendText(nil, c.Type, results.Datum(row), nil))
		}
	}
	if !slices.Equal(texts[:rows.Rows], texts[rows.Rows:]) {
		t.Errorf("%s differs on a second partition: %v", line, texts)
	}
	return strings.Join(texts[:rows.Rows], " ")
}

func TestAnswers(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var f fixture
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "partition" {
				f = newFixture(t, d)
				return ""
			}
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				fmt.Fprintln(&out, f.evaluate(t, line))
			}
			return out.String()
		})
	})
}
