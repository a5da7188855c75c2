package frontend

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// accessShareMode is the parser's number for LOCK ... IN ACCESS SHARE MODE.
const accessShareMode = 1

// lockTables runs LOCK in the mode that pg_dump uses. That mode only keeps a table from changing under its
// reader, which a snapshot does already. So it makes PostgreSQL's checks, and holds nothing.
func lockTables(caller *scope.Caller, n *pg.LockStmt, lone bool) error {
	switch {
	case lone:
		return sqlerr.New(sqlerr.NoActiveTransaction, "LOCK TABLE can only be used in transaction blocks")
	case n.Mode != accessShareMode:
		return sqlerr.Unsupported("LOCK in a mode other than ACCESS SHARE")
	}
	return caller.InScope(func(sc *scope.Scope) error {
		for _, name := range n.Relations {
			r, err := sc.Names.Find(syntax.NameOf(name.GetRangeVar()))
			if err == nil {
				err = checkMayShare(sc, r)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// checkMayShare requires a table or a view that the user may read or write.
func checkMayShare(sc *scope.Scope, r *catalog.Relation) error {
	if r.Kind != catalog.Table && r.Kind != catalog.View && r.Kind != catalog.System {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot lock relation %q", r.Name)
	}
	writes := []catalog.Privileges{catalog.Insert, catalog.Update, catalog.Delete, catalog.Truncate}
	if slices.ContainsFunc(writes, func(p catalog.Privileges) bool { return sc.Rights.Has(r.ID, p) }) {
		return nil
	}
	return sc.Check(r.ID, catalog.Select)
}
