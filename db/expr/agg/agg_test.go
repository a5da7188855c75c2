package agg

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func named(names ...string) (columns []types.Type) {
	for _, name := range names {
		elem, isArray := strings.CutSuffix(name, "s")
		t := must(types.Named(elem, nil))
		if isArray {
			t = types.ArrayOf(t)
		}
		columns = append(columns, t)
	}
	return columns
}

func parseRow(columns []types.Type, line string) (row []types.Datum) {
	for i, text := range strings.Split(line, "|") {
		row = append(row, types.Null)
		if text != "NULL" {
			row[i] = must(types.ParseText(columns[i], []byte(text), nil))
		}
	}
	return row
}

// resolve returns an aggregate over columns, and the expressions that feed it.
func resolve(name string, columns []types.Type) (s Spec, inputs []*expr.Expr, err error) {
	for i, t := range columns {
		inputs = append(inputs, expr.Column(i, t))
	}
	direct := len(inputs)
	if IsOrderedSet(name) {
		direct--
	}
	args, within, result, err := Resolve(name, inputs[:direct], inputs[direct:])
	s = Spec{Name: name, Result: result}
	for _, arg := range args {
		s.Args = append(s.Args, arg.Type)
	}
	for _, key := range within {
		s.OrderBy = append(s.OrderBy, key.Type)
	}
	return s, append(args, within...), err
}

func resultText(a Accumulator, s Spec, group int32) string {
	v := types.NewVector(s.Result, 1)
	err := a.Result(group, v)
	switch {
	case v.Len() != 1 || err != nil && !v.IsNull(0):
		panic("Result must append one value, which is NULL on failure")
	case err != nil:
		return "error " + string(err.Code)
	case v.IsNull(0):
		return "NULL"
	}
	return string(types.AppendText(nil, s.Result, v.Datum(0), nil))
}

// reloaded returns a new accumulator with the stored state of one group.
func reloaded(a Accumulator, s Spec, group int32) Accumulator {
	fresh := must(New(s))
	fresh.Grow(int(group) + 1)
	if rest := must(fresh.LoadState(append(a.AppendState(nil, group), '!'), group)); string(rest) != "!" {
		panic("LoadState must read exactly what AppendState wrote")
	}
	return fresh
}

// aggregateRows stores and reloads the state after every row.
func aggregateRows(name string, columns []types.Type, rows *types.Chunk) string {
	s, inputs, err := resolve(name, columns)
	if err != nil {
		return "error " + string(sqlerr.From(err).Code)
	}
	args := make([]*types.Vector, len(inputs))
	for i, input := range inputs {
		args[i], _, err = must(expr.Compile(input)).Eval(nil, rows)
		if err != nil {
			panic(err)
		}
	}
	a := must(New(s))
	a.Grow(2)
	for row := range int32(rows.Rows) {
		a.Update(args, []int32{row}, []int32{1}, nil)
		a = reloaded(a, s, 1)
	}
	text := resultText(a, s, 1)
	a.Reset(1)
	if resultText(a, s, 1) != resultText(a, s, 0) {
		panic("Reset must empty the group")
	}
	if strings.HasPrefix(text, "error") {
		return text
	}
	return fmt.Sprintf("%s (%s)", text, s.Result)
}

func TestAnswers(t *testing.T) {
	datadriven.RunTest(t, "testdata/answers", func(t *testing.T, d *datadriven.TestData) string {
		var names, typeNames []string
		d.ScanArgs(t, "calls", &names)
		d.ScanArgs(t, "types", &typeNames)
		columns := named(typeNames...)
		rows := types.NewChunk(columns, 0)
		for line := range strings.Lines(d.Input) {
			rows.AppendRow(types.Insert, parseRow(columns, strings.TrimSuffix(line, "\n")))
		}
		var out strings.Builder
		for _, name := range names {
			fmt.Fprintf(&out, "%s: %s\n", name, aggregateRows(name, columns, rows))
		}
		return out.String()
	})
}

func TestPicksBeyondPostgreSQL15(t *testing.T) {
	columns := named("text")
	rows := types.NewChunk(columns, 0)
	for _, line := range []string{"NULL", "b", "a", "c"} {
		rows.AppendRow(types.Insert, parseRow(columns, line))
	}
	for _, c := range [][2]string{{"any_value", "b (text)"}, {"first_value", "NULL (text)"}, {"last_value", "c (text)"}} {
		if got := aggregateRows(c[0], columns, rows); got != c[1] {
			t.Errorf("%s = %s, want %s", c[0], got, c[1])
		}
	}
}

func TestRefusals(t *testing.T) {
	number := expr.Column(0, types.Int32)
	literal := expr.Const(types.TextDatum("1"), types.Unknown)
	type list = []*expr.Expr
	for _, c := range []struct {
		name         string
		args, within list
		want         sqlerr.Code
	}{
		{"sum", list{literal}, nil, sqlerr.AmbiguousFunction},
		{"sum", nil, nil, sqlerr.UndefinedFunction},
		{"count", list{number, number}, nil, sqlerr.UndefinedFunction},
		{"sum", nil, list{number}, sqlerr.WrongObjectType},
		{"percentile_disc", list{number, number}, nil, sqlerr.WrongObjectType},
		{"percentile_disc", nil, list{number, number}, sqlerr.UndefinedFunction},
		{"xmlagg", list{number}, nil, sqlerr.FeatureNotSupported},
	} {
		if _, _, _, err := Resolve(c.name, c.args, c.within); !sqlerr.Is(err, c.want) {
			t.Errorf("%s with %d and %d arguments: %v, want %s", c.name, len(c.args), len(c.within), err, c.want)
		}
	}
}
