package bind

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/types"
)

// TableAction returns the ON CONFLICT clause that does what a table does with a taken key. It returns nil if
// the table stores every inserted row as it is.
//
// A table applies its action only after the write has been acknowledged. An INSERT that must know what it
// stored, for RETURNING, applies the action itself by this clause.
func TableAction(table *catalog.Relation) *OnConflict {
	clause := &OnConflict{Arbiters: []*catalog.Relation{table}}
	merges := table.Conflict.Action == catalog.UpdateIfNotNull
	switch {
	case table.Conflict.Action == catalog.Ignore:
		return clause
	case !merges && len(table.Conflict.VersionColumns) == 0:
		return nil
	}
	var existing, proposed []*expr.Expr
	for i, c := range table.Columns {
		existing = append(existing, expr.Column(i, c.Type))
		proposed = append(proposed, expr.Column(len(table.Columns)+i, c.Type))
	}
	clause.Where = supersedes(table.Conflict.VersionColumns, proposed, existing)
	clause.Update = slices.Clone(proposed)
	if merges {
		for i := range clause.Update {
			clause.Update[i] = coalesce(proposed[i], existing[i])
		}
		for _, i := range table.Regenerated() {
			clause.Update[i] = substitute(table.Columns[i].Generated, clause.Update)
		}
	}
	return clause
}

// supersedes returns the condition that a proposed row is at least as new as the existing one, or nil if there
// are no version columns. A NULL version never wins.
func supersedes(versions []int, proposed, existing []*expr.Expr) *expr.Expr {
	if len(versions) == 0 {
		return nil
	}
	test := func(name string, args ...*expr.Expr) *expr.Expr {
		e, err := expr.Call(name, args...)
		invariant.Check(err == nil, "bind: a version column cannot be compared")
		return e
	}
	wins := expr.Const(types.BoolDatum(true), types.Bool)
	for _, i := range slices.Backward(versions) {
		first := expr.And(test("is null", existing[i]), test("is not null", proposed[i]))
		wins = expr.Or(first, test(">", proposed[i], existing[i]), expr.And(test("=", proposed[i], existing[i]), wins))
	}
	return wins
}
