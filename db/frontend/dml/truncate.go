package dml

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/frontend/foreignkey"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

// Truncate empties some tables, which the transaction has locked.
func (wr *Writer) Truncate(n *pg.TruncateStmt, lone bool) error {
	var emptied []client.Write
	rest := &pg.TruncateStmt{}
	err := wr.caller.InLatestScope(func(sc *scope.Scope) error {
		for _, name := range n.Relations {
			table, err := checkTruncation(sc, name.GetRangeVar())
			if err != nil {
				return err
			}
			if staysUnwritten(sc, table) {
				emptied = append(emptied, truncationOf(sc.Catalog, table))
			} else {
				rest.Relations = append(rest.Relations, name)
			}
		}
		return nil
	})
	if err == nil {
		err = wr.caller.Txn.Buffer(emptied, nil)
	}
	if err != nil || rest.Relations == nil {
		return err
	}
	return wr.deleteNow(rest, lone && emptied == nil)
}

// deletionOf returns the DELETE that does what TRUNCATE does to one table.
func deletionOf(table *pg.RangeVar) *query.Statement {
	deletion := &pg.Node{Node: &pg.Node_DeleteStmt{DeleteStmt: &pg.DeleteStmt{Relation: table}}}
	return &query.Statement{Parsed: &parse.Postgres{Node: deletion}, Truncates: true}
}

// checkTruncation returns a table, or why its rows may not be deleted.
func checkTruncation(sc *scope.Scope, name *pg.RangeVar) (*catalog.Relation, error) {
	table, err := sc.Names.FindAs(parse.Table, syntax.NameOf(name))
	if err == nil {
		_, err = query.PlanStatement(sc, deletionOf(name))
	}
	if err != nil {
		return nil, err
	}
	return table, sc.Caller.CheckMayChange(table, "DELETE")
}

// staysUnwritten reports whether the rows that a locked table will have at the commit are those that it has stored now.
// Connectors, webhooks and sinks wait for no lock.
func staysUnwritten(sc *scope.Scope, table *catalog.Relation) bool {
	fed := table.Connector != nil || table.Webhook != nil || client.FedBySinks(sc.Snapshot.State(), []catalog.ID{table.ID})
	return !fed && !sc.Caller.Txn.Writes.IsRewritten(table.ID)
}

// truncationOf returns the write that empties a table. Its children are emptied too, so no foreign key is checked.
func truncationOf(c *catalog.Catalog, table *catalog.Relation) client.Write {
	w := client.Write{Table: table, Truncates: true, Claims: emptyClaims(c, table)}
	for _, ref := range c.ReferencesTo(table) {
		w.Marks = append(w.Marks, foreignkey.AllLost(ref))
	}
	return w
}

// deleteNow deletes the rows that some tables have at present.
func (wr *Writer) deleteNow(n *pg.TruncateStmt, lone bool) error {
	if len(wr.caller.Txn.Snapshots()) == 0 {
		return wr.deleteAll(n, lone)
	}
	// The transaction's snapshot lacks the rows that have come since, and has those that have gone.
	if err := wr.caller.Txn.AsReadCommitted(func() error { return wr.deleteAll(n, lone) }); err != nil {
		return err
	}
	return wr.caller.InScope(func(sc *scope.Scope) error {
		for _, name := range n.Relations {
			table, err := sc.Names.FindAs(parse.Table, syntax.NameOf(name.GetRangeVar()))
			if err != nil {
				return err
			}
			if err := hidePinnedRows(sc, table); err != nil {
				return err
			}
		}
		return nil
	})
}

// hidePinnedRows deletes the rows that a truncated table still has in the transaction's snapshots. Others have
// deleted them already, so no constraint is concerned.
func hidePinnedRows(sc *scope.Scope, table *catalog.Relation) error {
	t := sc.Caller.Txn
	for _, pinned := range t.Snapshots() {
		if then := pinned.Catalog().Relation(table.ID); then == nil || then.Version != sc.Snapshot.Catalog().Relation(table.ID).Version {
			continue // the table is not read from this one
		}
		if err := pinned.Await(sc.Caller.Cancel, []catalog.ID{table.ID}, false); err != nil {
			return err
		}
		write := client.Write{Table: table, Claims: emptyClaims(sc.Catalog, table)}
		rows := cmp.Or(t.Writes.Overlay(table.ID), txn.NewOverlay(nil, table)).Scan(pinned, table, txn.AllColumns(table), nil)
		var deletions spill.List
		err := result.ForEach(rows, func(c *types.Chunk) error {
			return cmp.Or(deletions.Add(sc.Space(), withOp(c, types.Delete)), sc.Caller.Cancel.Err())
		})
		write.Spilled, write.Chunks, write.Unlisted = deletions.Blocks, deletions.Chunks, deletions.Spilled()
		if err == nil && write.HasRows() {
			err = t.Buffer([]client.Write{write}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteAll deletes the rows that the statement sees.
func (wr *Writer) deleteAll(n *pg.TruncateStmt, lone bool) error {
	return wr.write(lone, func(sc *scope.Scope) (all effect, err error) {
		// The tables are read one after another, so the epoch must already cover them all.
		if err := sc.Snapshot.Pin(wr.caller.Cancel); err != nil {
			return effect{}, err
		}
		for _, table := range n.Relations {
			e, _, err := runOnce(sc, deletionOf(table.GetRangeVar()), nil, lone)
			if err != nil {
				return effect{}, err
			}
			all.add(e)
			all.basis = wr.caller.Txn.Older(all.basis, e.basis)
		}
		for _, changes := range sc.RowChanges {
			changes.Truncated = true
		}
		return all, nil
	})
}
