package admission

import "github.com/freshet-db/freshet/db/catalog"

// redefinitions remembers when each table, or a sequence of it, was last changed under a lock that kept writers out.
// A statement that was planned before then may have the wrong table, columns or sequence values.
type redefinitions struct {
	// versions has the catalog's version after each table's change.
	versions map[catalog.ID]uint64
	// inherited is the version at the start of the term. Any table may have been changed up to then.
	inherited uint64
}

func (r *redefinitions) note(table catalog.ID, version uint64) {
	if r.versions == nil {
		r.versions = map[catalog.ID]uint64{}
	}
	r.versions[table] = version
}

// since reports whether a table may have been changed after a version of the catalog. 0 does not ask.
func (r *redefinitions) since(version uint64, table catalog.ID) bool {
	return version != 0 && version < max(r.versions[table], r.inherited)
}
