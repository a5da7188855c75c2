package ddl

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/constraint"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/ddl/sqltext"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// setConflict changes what a table does with a key that is taken.
func setConflict(tx *catalogtxn.Txn, table *catalog.Relation, action parse.SetConflict) error {
	before := tx.Scope.Catalog.Relation(table.ID)
	if table.Mirror != nil {
		return sqlerr.Unsupported("a conflict action on a table that CDC fills")
	}
	if err := bind.SetConflict(table, action.Action); err != nil {
		return err
	}
	if table.Conflict.Overwrites() && !before.Conflict.Overwrites() && tx.Scope.Catalog.SinksInto(table.ID) != nil {
		return sqlerr.Unsupported("letting the sinks that already write to a table overwrite its rows").
			WithHint("That takes the UPDATE privilege. Drop them, and create them again afterwards.")
	}
	// The writes that have been accepted must be applied under the action that they were made for.
	if asApplied(before.Conflict.Action) != asApplied(table.Conflict.Action) {
		if err := freezeRows(tx, table); err != nil {
			return err
		}
	}
	table.Version++
	table.Definition = sqltext.OfTable(table)
	tx.StartJob(table, optimize.Table(table))
	return checkStoredRows(tx, before, table)
}

// asApplied returns what a table's job does with the inserts that reach it.
func asApplied(action catalog.ConflictAction) catalog.ConflictAction {
	if action == catalog.Refuse {
		return catalog.Overwrite
	}
	return action
}

// freezeRows waits until a table has applied all its writes, and has the commit fail if it gets another.
func freezeRows(tx *catalogtxn.Txn, table *catalog.Relation) error {
	tx.RequireUnwritten(table.ID)
	return tx.Scope.Snapshot.Await(tx.Scope.Caller.Cancel, []catalog.ID{table.ID}, false)
}

// checkStoredRows fails if a row breaks a constraint that the table has gained.
func checkStoredRows(tx *catalogtxn.Txn, before, table *catalog.Relation) error {
	sc := tx.Scope
	if !constraint.Tightened(before, table) {
		return nil
	}
	if table.Connector != nil {
		return sqlerr.Unsupported("adding a constraint to a table that has a connector")
	}
	if err := freezeRows(tx, table); err != nil {
		return err
	}
	checker := constraint.NewChecker(table)
	return result.ForEach(sc.Snapshot.Scan(before, txn.AllColumns(before), nil), func(rows *types.Chunk) error {
		if err := sc.Caller.Cancel.Err(); err != nil {
			return err
		}
		return checker.CheckExisting(sc.Evaluation(nil), rows)
	})
}
