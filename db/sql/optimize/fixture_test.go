package optimize_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// fixture is a database in memory: a catalog for the binder and planner, and inputs for batch.
type fixture struct {
	relations []*catalog.Relation
	rows      [][][]types.Datum
	context   expr.Context
}

func newFixture() *fixture { return &fixture{context: expr.Context{Zone: time.UTC}} }

func (f *fixture) Relation(_, name string) (*catalog.Relation, error) {
	if i := slices.IndexFunc(f.relations, func(r *catalog.Relation) bool { return r.Name == name }); i >= 0 {
		return f.relations[i], nil
	}
	return nil, nil
}

func (f *fixture) RelationByID(id catalog.ID) *catalog.Relation { return f.relations[id] }

func (f *fixture) Functions(_, _ string) []*catalog.Function { return nil }

func (f *fixture) Indexes(on catalog.ID) []*catalog.Relation {
	return (&catalog.Catalog{Relations: f.relations}).Indexes(on)
}

func (f *fixture) EstimateRows(id catalog.ID) float64 { return float64(100 * len(f.rows[id])) }

// add declares a relation with the columns and rows of a query. The key's columns are not null.
func (f *fixture) add(r *catalog.Relation, key []string, sql string) error {
	root, err := f.plan(sql)
	if err != nil {
		return err
	}
	rows, err := f.run(root)
	for i, name := range root.Names {
		r.Columns = append(r.Columns, catalog.Column{Name: name, Type: root.Types[i], NotNull: slices.Contains(key, name)})
	}
	for _, name := range key {
		r.Layout.Key = append(r.Layout.Key, types.SortKey{Column: slices.Index(root.Names, name)})
	}
	r.ID, r.Layout.Distribution, r.Layout.Unique = catalog.ID(len(f.relations)), len(key), len(key) > 0 && r.Index == nil
	f.relations, f.rows = append(f.relations, r), append(f.rows, rows)
	return err
}

func (f *fixture) bind(sql string) (*bind.Bound, error) {
	statements, err := parse.Parse(sql)
	if err != nil {
		return nil, err
	}
	return bind.Statement(bind.Options{Catalog: f, AllowParams: true}, statements[0].(*parse.Postgres).Node)
}

func (f *fixture) plan(sql string) (*plan.Node, error) {
	bound, err := f.bind(sql)
	if err != nil {
		return nil, err
	}
	return optimize.Batch(bound.Query, f)
}

func (f *fixture) run(root *plan.Node) (rows [][]types.Datum, err error) {
	reader, err := batch.Run(root, &f.context, f)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for {
		c, err := reader.Next()
		if c == nil {
			return rows, err
		}
		for i := range c.Rows {
			rows = append(rows, c.Row(i))
		}
	}
}

func (f *fixture) Env() env.Env { return env.Real(nil) }
func (f *fixture) Memory() (int64, *memory.Pool) {
	return 1 << 30, memory.NewBudget(memory.DefaultBytes).Queries
}

// Scan yields a row once for each range that holds it, so overlapping ranges show in results.
func (f *fixture) Scan(n *plan.Node) (types.Reader, error) {
	r := f.relations[n.Scan.Relation]
	c := types.NewChunk(r.Types(), 0)
	ranges := n.Scan.Ranges
	if ranges == nil {
		ranges = []plan.KeyRange{{}}
	}
	for _, keyRange := range ranges {
		for _, row := range f.rows[r.ID] {
			if f.holds(r, keyRange, row) {
				c.AppendRow(types.Insert, row)
			}
		}
	}
	return &oneChunk{c.Project(n.Scan.Columns)}, nil
}

func (f *fixture) holds(r *catalog.Relation, keyRange plan.KeyRange, row []types.Datum) bool {
	compares := func(at int, bound *expr.Expr, sign int, orEqual bool) bool {
		if bound == nil {
			return true
		}
		column := r.Layout.Key[at].Column
		value, err := expr.Evaluate(&f.context, bound)
		if err != nil || !bound.Type.SameValues(r.Columns[column].Type) {
			panic(fmt.Sprint("bad range bound: ", bound.Type, err))
		}
		if value.Null || row[column].Null {
			return false
		}
		order := types.Compare(bound.Type, row[column], value)
		return order*sign > 0 || order == 0 && orEqual
	}
	for i, value := range keyRange.Prefix {
		if plan.IsKeyList(value) {
			return true // as a scan may
		}
		if !compares(i, value, 0, true) {
			return false
		}
	}
	next := len(keyRange.Prefix)
	return compares(next, keyRange.Lower, 1, keyRange.LowerIncluded) && compares(next, keyRange.Upper, -1, keyRange.UpperIncluded)
}

type oneChunk struct{ chunk *types.Chunk }

func (r *oneChunk) Next() (c *types.Chunk, err error) {
	c, r.chunk = r.chunk, nil
	if c == nil || c.Rows == 0 {
		return nil, nil
	}
	return c, nil
}

func (r *oneChunk) Close() {}

func formatRows(columns []types.Type, rows [][]types.Datum) (lines []string) {
	for _, row := range rows {
		texts := slices.Repeat([]string{"NULL"}, len(row))
		for i, value := range row {
			if !value.Null {
				texts[i] = string(types.AppendText(nil, columns[i], value, nil))
			}
		}
		lines = append(lines, "("+strings.Join(texts, ", ")+")")
	}
	return lines
}
