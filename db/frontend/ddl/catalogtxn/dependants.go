package catalogtxn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
)

// WithDependants returns some distinct objects, followed by all that they contain and all that needs them.
func WithDependants(sc *scope.Scope, ids []catalog.ID) []catalog.ID {
	all := slices.Clone(ids)
	included := map[catalog.ID]bool{}
	for _, id := range ids {
		included[id] = true
	}
	isIncluded := func(id catalog.ID) bool { return included[id] }
	objects := sc.Catalog.Objects()
	for before := 0; before < len(all); {
		before = len(all)
		for _, o := range objects {
			if !included[o.ID] && (included[o.Container] || slices.ContainsFunc(o.DependsOn, isIncluded)) {
				all = append(all, o.ID)
				included[o.ID] = true
			}
		}
	}
	return all
}

// SchemaOf returns the schema that an object is in, or 0.
func SchemaOf(sc *scope.Scope, id catalog.ID) catalog.ID {
	if o, ok := sc.Catalog.Object(id); ok && o.Kind.InSchema {
		return o.Container
	}
	return 0
}
