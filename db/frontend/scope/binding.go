package scope

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
)

// Binding returns the options to bind a query with. Each relation that it names must be readable.
func (sc *Scope) Binding() bind.Options { return sc.BindingToWrite(nil) }

// BindingToWrite is Binding for a statement that writes to a table. The statement may name that
// table once without the right to read it.
func (sc *Scope) BindingToWrite(target *catalog.Relation) bind.Options {
	return bind.Options{
		Catalog:         &guardedCatalog{scope: sc, target: target},
		Database:        sc.Database.Name,
		HasExtension:    sc.Names.HasExtension,
		UniqueIndexes:   sc.Catalog.UniqueIndexes,
		DefaultConflict: sc.defaultConflict(),
	}
}

func (sc *Scope) defaultConflict() catalog.ConflictAction {
	if sc.Caller.Settings.Get(settings.DefaultConflictAction) == "overwrite" {
		return catalog.Overwrite
	}
	return catalog.Refuse
}

// guardedCatalog is the catalog as the binder sees it: to name a relation is to read it.
type guardedCatalog struct {
	scope *Scope
	// target is the table being written, until it has been named.
	target *catalog.Relation
}

func (g *guardedCatalog) Relation(schema, name string) (*catalog.Relation, error) {
	r, err := g.scope.Names.Relation(schema, name)
	switch {
	case r == nil || err != nil:
		return nil, err
	case r == g.target:
		g.target = nil
		return r, nil
	}
	return r, g.scope.RequireRead(r)
}

func (g *guardedCatalog) RelationByID(id catalog.ID) *catalog.Relation {
	return g.scope.Names.RelationByID(id)
}

func (g *guardedCatalog) Functions(schema, name string) []*catalog.Function {
	return g.scope.Names.Functions(schema, name)
}
