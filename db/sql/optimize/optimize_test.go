package optimize_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// TestPlans runs the files in testdata. Their commands take a query as input:
//
//	table name=T [key=(a,b)] [append-only]    declares a table with the query's columns and rows
//	source name=S                             declares a source with the query's columns
//	index name=I on=T key=(a)                 declares an index; the query picks columns of T
//	query [params=(1,2)]                      shows the batch plan, then its rows
//	rows                                      shows the rows alone
//	view, sink                                show the job
func TestPlans(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		f := newFixture()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			lines, err := f.command(d)
			if err != nil {
				lines = append(lines, fmt.Sprintf("error %s: %v", sqlerr.From(err).Code, err))
			}
			return strings.Join(lines, "\n")
		})
	})
}

func (f *fixture) command(d *datadriven.TestData) ([]string, error) {
	args := map[string][]string{}
	for _, arg := range d.CmdArgs {
		args[arg.Key] = arg.Vals
	}
	switch d.Cmd {
	case "table":
		return nil, f.add(&catalog.Relation{Name: args["name"][0], AppendOnly: d.HasArg("append-only")}, args["key"], d.Input)
	case "source":
		return nil, f.add(&catalog.Relation{Name: args["name"][0], Kind: catalog.Source, AppendOnly: true, Connector: &catalog.Connector{}}, nil, d.Input)
	case "index":
		return f.addIndex(args["name"][0], args["on"][0], args["key"], d.Input)
	case "view", "sink":
		return f.explainJob(d.Cmd, d.Input)
	}
	f.context.Params = nil
	for _, text := range args["params"] {
		value, err := strconv.ParseInt(text, 10, 64)
		f.context.Params = append(f.context.Params, types.Datum{Int: value, Null: err != nil})
	}
	root, err := f.plan(d.Input)
	if err != nil {
		return nil, err
	}
	var lines []string
	if d.Cmd == "query" {
		lines = plan.Explain(root, f.RelationByID, nil)
	}
	rows, err := f.run(root)
	if err != nil {
		return lines, err
	}
	results := formatRows(root.Types, rows)
	if !d.HasArg("ordered") {
		slices.Sort(results)
	}
	return append(lines, strings.TrimSpace("=> "+strings.Join(results, " "))), nil
}

func (f *fixture) addIndex(name, table string, key []string, sql string) ([]string, error) {
	on, _ := f.Relation("", table)
	index := &catalog.Relation{Name: name, Kind: catalog.Index, Index: &catalog.IndexOn{Relation: on.ID}}
	if err := f.add(index, key, sql); err != nil {
		return nil, err
	}
	for _, column := range index.Columns {
		position := slices.IndexFunc(on.Columns, func(c catalog.Column) bool { return c.Name == column.Name })
		index.Index.Columns = append(index.Index.Columns, expr.Column(position, column.Type))
	}
	job, err := optimize.Index(index, on, "UTC")
	if err != nil {
		return nil, err
	}
	return plan.ExplainJob(job, f.RelationByID), nil
}

func (f *fixture) explainJob(kind, sql string) ([]string, error) {
	bound, err := f.bind(sql)
	if err != nil {
		return nil, err
	}
	planJob := optimize.MaterializedView
	if kind == "sink" {
		planJob = optimize.Sink
	}
	view, err := planJob(bound.Query, f, "UTC")
	if err != nil {
		return nil, err
	}
	return plan.ExplainJob(view.Job, f.RelationByID), nil
}

func TestWideJoinHasNoCrossProduct(t *testing.T) {
	const tables = 64
	f := newFixture()
	var from, where []string
	for i := range tables {
		if err := f.add(&catalog.Relation{Name: fmt.Sprint("t", i)}, []string{"a"}, "SELECT a, a % 10 + 1 AS b FROM generate_series(1, 10) a"); err != nil {
			t.Fatal(err)
		}
		from = append(from, fmt.Sprint("t", i*27%tables))
		where = append(where, fmt.Sprintf("t%d.b = t%d.a", i, i+1))
	}
	where[tables-1] = "t7.a = 3"
	root, err := f.plan("SELECT t0.a FROM " + strings.Join(from, ", ") + " WHERE " + strings.Join(where, " AND "))
	if err != nil {
		t.Fatal(err)
	}
	root.Walk(func(n *plan.Node) {
		if n.Join != nil && len(n.Join.Keys) == 0 {
			t.Errorf("node %d is a cross product", n.ID)
		}
	})
	if rows, err := f.run(root); err != nil || len(rows) != 1 || rows[0][0].Int != 6 {
		t.Error(rows, err)
	}
}

func TestExponentialPlanIsRefused(t *testing.T) {
	sql := "SELECT a FROM generate_series(1, 3) a"
	for range 30 {
		sql = "SELECT (SELECT sum(b / a) FROM generate_series(1, 3) b) AS a FROM (" + sql + ") s"
	}
	if _, err := newFixture().plan(sql); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
		t.Errorf("got %v", err)
	}
}
