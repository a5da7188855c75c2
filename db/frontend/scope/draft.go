package scope

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

// Drafted returns a committed catalog with the DDL that the open transaction has run, if there is any.
func (caller *Caller) Drafted(committed *catalog.Catalog) (*catalog.Catalog, error) {
	if caller.Txn == nil {
		return committed, nil
	}
	return caller.Txn.Draft.On(committed)
}

// Uncommitted reports whether the transaction has created a relation, which so far has no job and no stored rows.
func (sc *Scope) Uncommitted(r *catalog.Relation) bool {
	committed := sc.Snapshot.Catalog()
	return sc.Catalog != committed && r.Kind != catalog.System && committed.Relation(r.ID) == nil
}

// ScanTable reads columns of a table for DDL to check: the rows of the scope's snapshot, with the transaction's
// writes on top. The table has the columns that it had before the statement.
func (sc *Scope) ScanTable(id catalog.ID, columns []int) (types.Reader, error) {
	if err := sc.Snapshot.Await(sc.Caller.Cancel, []catalog.ID{id}, false); err != nil {
		return nil, err
	}
	table := sc.Catalog.Relation(id)
	writes := &sc.Caller.Txn.Writes
	writes.Follow(sc.Catalog, nil)
	if own := writes.Overlay(id); own != nil {
		return own.Scan(sc.Snapshot, table, columns, nil), nil
	}
	return sc.Snapshot.Scan(table, columns, nil), nil
}
