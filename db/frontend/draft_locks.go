package frontend

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/scope"
)

// DDL in a transaction keeps other writers out of the tables that it alters, drops or checks, as in PostgreSQL.
// A migration of a busy table could otherwise never commit. The locks only spare it a conflict: what
// keeps it right is still the check at COMMIT, since connectors and sinks take no locks.

// tableLocks returns the locks that a change needs on committed tables.
func tableLocks(sc *scope.Scope, change *catalog.Change) (wanted []protocol.Wanted) {
	want := func(id catalog.ID, mode protocol.LockMode) {
		if table := sc.Snapshot.Catalog().Relation(id); table != nil && table.Kind == catalog.Table {
			wanted = append(wanted, protocol.WantTable(id, mode))
		}
	}
	for _, id := range change.Drop {
		want(id, protocol.AccessExclusive)
	}
	for _, r := range change.Relations {
		if old := sc.Catalog.Relation(r.ID); old != nil && r.AlteredSince(old) {
			want(r.ID, protocol.AccessExclusive)
		}
	}
	for _, index := range newUniqueIndexes(sc.Catalog, change) {
		want(index.Index.Relation, protocol.Share)
	}
	if change.Seen != nil {
		want(change.Seen.Table, protocol.Share)
	}
	return wanted
}

// notAmong returns the table locks that are wanted and not held.
func notAmong(wanted, held []protocol.Wanted) []protocol.Wanted {
	return slices.DeleteFunc(wanted, func(w protocol.Wanted) bool {
		return slices.ContainsFunc(held, func(h protocol.Wanted) bool { return h.Space == w.Space && h.Mode == w.Mode })
	})
}
