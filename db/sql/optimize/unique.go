package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/sql/logical"
)

// UniqueBy reports whether the given output columns of a job's query are known to be a unique key.
func UniqueBy(q *logical.Query, c Catalog, zone string, columns []int) (unique bool, err error) {
	defer catchRefusal(&err)
	root, f := newJobPlanner(q, c, zone).lowerJob()
	given := setOf(elements(f.columns, columns)...)
	return slices.ContainsFunc(uniqueKeys(root), func(key set) bool { return key.within(given) }), nil
}
