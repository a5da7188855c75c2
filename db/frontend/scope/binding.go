package scope

import (
	"slices"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
)

// Binding returns the options to bind a query with. Each relation that it names must be readable.
func (sc *Scope) Binding() bind.Options { return sc.BindingToWrite() }

// BindingToWrite is Binding for a statement that writes to some tables. The statement may name each
// of those once without the right to read it.
func (sc *Scope) BindingToWrite(targets ...*catalog.Relation) bind.Options {
	return bind.Options{
		Catalog:         &guardedCatalog{scope: sc, targets: slices.Clone(targets)},
		Database:        sc.Database.Name,
		FindType:        sc.Names.TypeNamed,
		HasExtension:    sc.Names.HasExtension,
		UniqueIndexes:   sc.Catalog.UniqueIndexes,
		MayRead:         func(id catalog.ID) bool { return id < catalog.FirstUserID || sc.Rights.Has(id, catalog.Select) },
		DefaultConflict: sc.defaultConflict(),
		Zone:            sc.Caller.Settings.Zone,
		Interrupted:     sc.Interrupted,
	}
}

// Interrupted returns why the call in progress should stop, or nil.
func (sc *Scope) Interrupted() error { return sc.Caller.Cancel.Err() }

// OnBehalfOf returns a scope in which to bind a stored view's definition again, on another catalog. It checks no
// privileges, as the view's Needs still hold for it. It sees only the temporary relations beside the view.
func (sc *Scope) OnBehalfOf(view *catalog.Relation, c *catalog.Catalog) *Scope {
	other := &Scope{Caller: sc.Caller, Snapshot: sc.Snapshot, Catalog: c, Database: sc.Database, Rights: access.Of(c, catalog.RootID)}
	other.Names = &resolve.Names{Catalog: c, Database: sc.Database, Rights: other.Rights, System: sc.Names.System}
	for _, schema := range sc.Names.ExplicitPath() {
		if !schema.Temporary {
			other.Names.SearchPath = append(other.Names.SearchPath, schema.Name)
		}
	}
	if view.IsTemporary() {
		other.Names.TemporarySchema = view.Schema
	}
	return other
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
	// targets are the tables being written that have yet to be named.
	targets []*catalog.Relation
}

func (g *guardedCatalog) Relation(schema, name string) (*catalog.Relation, error) {
	r, err := g.scope.Names.Relation(schema, name)
	if r == nil || err != nil {
		return nil, err
	}
	if i := slices.Index(g.targets, r); i >= 0 {
		g.targets = slices.Delete(g.targets, i, i+1)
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
