package catalogtxn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
)

// WithDependants returns some distinct objects, followed by all that they contain and all that needs them.
func WithDependants(sc *scope.Scope, ids []catalog.ID) []catalog.ID {
	all, included := slices.Clone(ids), map[catalog.ID]bool{}
	for _, id := range ids {
		included[id] = true
	}
	visit := func(id, container catalog.ID, needs []catalog.ID) {
		if !included[id] && (included[container] || slices.ContainsFunc(needs, func(id catalog.ID) bool { return included[id] })) {
			all, included[id] = append(all, id), true
		}
	}
	for before := 0; before < len(all); {
		before = len(all)
		for _, schema := range sc.Catalog.Schemas {
			visit(schema.ID, schema.Database, nil)
		}
		for _, secret := range sc.Catalog.Secrets {
			visit(secret.ID, secret.Schema, nil)
		}
		for _, f := range sc.Catalog.Functions {
			visit(f.ID, f.Schema, f.DependsOn)
		}
		for _, r := range sc.Catalog.Relations {
			visit(r.ID, r.Schema, r.DependsOn)
			if r.Replacement != nil {
				visit(r.ID, r.Replacement.View, nil)
			}
		}
	}
	return all
}

// SchemaOf returns the schema that an object is in, or 0.
func SchemaOf(sc *scope.Scope, id catalog.ID) catalog.ID {
	if r := sc.Catalog.Relation(id); r != nil {
		return r.Schema
	}
	if f := sc.Catalog.Function(id); f != nil {
		return f.Schema
	}
	if secret := sc.Catalog.Secret(id); secret != nil {
		return secret.Schema
	}
	return 0
}
