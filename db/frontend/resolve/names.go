// Package resolve finds the objects that a statement names, and names objects for messages.
//
// A Names belongs to one statement. It sees one version of the catalog through one search path, and
// does not look inside the schemas that its user may not use. It checks no other privilege.
package resolve

import (
	"slices"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// The system schemas, which every database has.
var (
	PgCatalog         = &catalog.Schema{ID: 11, Name: "pg_catalog"}
	InformationSchema = &catalog.Schema{ID: 13000, Name: "information_schema"}
	RwCatalog         = &catalog.Schema{ID: 13001, Name: "rw_catalog"}
	Freshet           = &catalog.Schema{ID: 13002, Name: "freshet"}

	systemSchemas = []*catalog.Schema{PgCatalog, InformationSchema, RwCatalog, Freshet}
)

// Names resolves names in one database. Its fields must not change once it has been used.
type Names struct {
	Catalog    *catalog.Catalog
	Database   *catalog.Database
	SearchPath []string
	Rights     *access.Rights
	// TemporarySchema is the session's, or 0.
	TemporarySchema catalog.ID
	// System lists the relations of the system schemas, which the catalog does not hold.
	System []*catalog.Relation

	// path caches the result of Path.
	path []*catalog.Schema
}

// IsSystemSchema reports whether a schema is one that users cannot change.
func IsSystemSchema(s *catalog.Schema) bool { return s.ID < catalog.FirstUserID }

// Schemas returns the system's schemas and then the database's.
func (ns *Names) Schemas() []*catalog.Schema {
	all := slices.Clone(systemSchemas)
	for _, s := range ns.Catalog.Schemas {
		if s.Database == ns.Database.ID && !ns.IsOthersTemporary(s.ID) {
			all = append(all, s)
		}
	}
	return all
}

// Schema returns the user or system schema with a name, or nil.
func (ns *Names) Schema(name string) *catalog.Schema {
	if i := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.Name == name }); i >= 0 {
		return systemSchemas[i]
	}
	if name == catalog.OwnTemporarySchema {
		return ns.Catalog.Schema(ns.TemporarySchema)
	}
	if s := ns.Catalog.FindSchema(ns.Database.ID, name); s != nil && (!s.Temporary || s.ID == ns.TemporarySchema) {
		return s
	}
	return nil
}

// SchemaByID returns a user or system schema, or nil.
func (ns *Names) SchemaByID(id catalog.ID) *catalog.Schema {
	if i := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.ID == id }); i >= 0 {
		return systemSchemas[i]
	}
	return ns.Catalog.Schema(id)
}

// ExplicitPath returns the schemas of search_path that exist and that the user may use.
func (ns *Names) ExplicitPath() (schemas []*catalog.Schema) {
	for _, name := range ns.SearchPath {
		if s := ns.onPath(name); s != nil && !slices.Contains(schemas, s) {
			schemas = append(schemas, s)
		}
	}
	return schemas
}

// onPath returns the schema that an entry of search_path means, or nil if there is none that the user may use.
func (ns *Names) onPath(entry string) *catalog.Schema {
	if entry == "$user" {
		entry = ns.Rights.Name
	}
	if s := ns.Schema(entry); s != nil && ns.mayUse(s) {
		return s
	}
	return nil
}

// Path returns the schemas in which names are looked up. Unless search_path places them,
// the temporary schema comes first, then pg_catalog, and rw_catalog last.
func (ns *Names) Path() []*catalog.Schema {
	if ns.path == nil {
		ns.path = ns.ExplicitPath()
		if !slices.Contains(ns.path, PgCatalog) {
			ns.path = slices.Insert(ns.path, 0, PgCatalog)
		}
		if own := ns.Catalog.Schema(ns.TemporarySchema); own != nil && !slices.Contains(ns.path, own) {
			ns.path = slices.Insert(ns.path, 0, own)
		}
		if !slices.Contains(ns.path, RwCatalog) {
			ns.path = append(ns.path, RwCatalog)
		}
	}
	return ns.path
}

// CurrentSchema returns the schema that new objects go in, or nil.
func (ns *Names) CurrentSchema() *catalog.Schema {
	if schemas := ns.ExplicitPath(); len(schemas) > 0 {
		return schemas[0]
	}
	return nil
}

// candidates returns the named schema, or the path if there is no name.
func (ns *Names) candidates(name string) []*catalog.Schema {
	if name == "" {
		return ns.Path()
	}
	if s := ns.Schema(name); s != nil {
		return []*catalog.Schema{s}
	}
	return nil
}

// Relations returns the system relations and then the database's.
func (ns *Names) Relations() []*catalog.Relation {
	all := slices.Clone(ns.System)
	for _, r := range ns.Catalog.Relations {
		if ns.Catalog.Schema(r.Schema).Database == ns.Database.ID && r.Named() && !ns.IsOthersTemporary(r.Schema) {
			all = append(all, r)
		}
	}
	return all
}

// Relation finds a relation, on the search path if schema is empty. It returns nil if there is none.
func (ns *Names) Relation(schema, name string) (*catalog.Relation, error) {
	if schema != "" {
		if s := ns.Schema(schema); s != nil && !ns.mayUse(s) {
			return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for schema %s", parse.QuoteIdent(s.Name))
		}
	}
	return ns.lookUp(schema, name), nil
}

func (ns *Names) lookUp(schema, name string) *catalog.Relation {
	for _, s := range ns.candidates(schema) {
		if !IsSystemSchema(s) {
			if r := ns.Catalog.FindRelation(s.ID, name); r != nil {
				return r
			}
			continue
		}
		matches := func(r *catalog.Relation) bool {
			return r.Schema == s.ID && r.Name == name && r.Named()
		}
		if i := slices.IndexFunc(ns.System, matches); i >= 0 {
			return ns.System[i]
		}
	}
	return nil
}

// RelationByID returns a user or system relation, or nil.
func (ns *Names) RelationByID(id catalog.ID) *catalog.Relation {
	if id >= catalog.FirstUserID {
		return ns.Catalog.Relation(id)
	}
	if i := slices.IndexFunc(ns.System, func(r *catalog.Relation) bool { return r.ID == id }); i >= 0 {
		return ns.System[i]
	}
	return nil
}

// Functions returns the overloads of a function written in SQL, in the order of the search path.
func (ns *Names) Functions(schema, name string) (overloads []*catalog.Function) {
	for _, s := range ns.candidates(schema) {
		for _, f := range ns.Catalog.Functions {
			if f.Schema == s.ID && f.Name == name && ns.mayUse(s) {
				overloads = append(overloads, f)
			}
		}
	}
	return overloads
}

// Visible reports whether a relation's bare name finds it. The relations of rw_catalog count only if
// search_path names that schema, or psql would list them among the user's own.
func (ns *Names) Visible(r *catalog.Relation) bool {
	if r.Schema == RwCatalog.ID && !slices.Contains(ns.SearchPath, RwCatalog.Name) {
		return false
	}
	found := ns.Class("", r.Name)
	return found != nil && found.ID == r.ID
}

// RelationName returns a relation's name as SQL, qualified unless the search path finds it.
func (ns *Names) RelationName(r *catalog.Relation) string {
	if ns.Visible(r) {
		return parse.QuoteIdent(r.Name)
	}
	return parse.QuoteIdent(ns.SchemaByID(r.Schema).Name) + "." + parse.QuoteIdent(r.Name)
}

func (ns *Names) mayUse(s *catalog.Schema) bool { return ns.Rights.Has(s.ID, catalog.Usage) }
