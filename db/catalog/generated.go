package catalog

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/types"
)

// Regenerated returns the generated columns that are computed again once DO UPDATE IF NOT NULL has merged two
// rows. It leaves out those that place the row, by key or by time, and those that depend on more than the row.
func (r *Relation) Regenerated() (columns []int) {
	for i, c := range r.Columns {
		if c.Generated == nil || c.Dropped || r.Stamps(i) || c.Generated.Volatility() != expr.Immutable {
			continue
		}
		if !slices.ContainsFunc(r.Layout.Key, func(key types.SortKey) bool { return key.Column == i }) {
			columns = append(columns, i)
		}
	}
	return columns
}

// Regenerator computes the Regenerated columns of a table's merged rows. One task uses it at a time.
type Regenerator struct {
	table    *Relation
	columns  []int
	programs []*expr.Program
}

// NewRegenerator returns nil if the table has nothing to compute again.
func NewRegenerator(table *Relation) *Regenerator {
	g := &Regenerator{table: table, columns: table.Regenerated()}
	if len(g.columns) == 0 {
		return nil
	}
	for _, i := range g.columns {
		program, err := expr.Compile(table.Columns[i].Generated)
		invariant.Check(err == nil, "catalog: a stored generation expression does not compile")
		g.programs = append(g.programs, program)
	}
	return g
}

// Apply updates a row in place. Its write has been acknowledged, so an expression that fails gives NULL, and a
// NOT NULL column keeps its value rather than take NULL.
func (g *Regenerator) Apply(row []types.Datum) {
	input := types.NewChunk(g.table.Types(), 1)
	input.AppendRow(types.Insert, row)
	for n, i := range g.columns {
		value := types.Null
		if values, err := g.programs[n].EvalAll(&expr.Context{Zone: time.UTC}, input); err == nil {
			value = values.Datum(0)
		}
		if !value.Null || !g.table.Columns[i].NotNull {
			row[i] = value
		}
	}
}
