package system

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Session is the connection on whose behalf a statement runs.
type Session interface {
	Setting(c *catalog.Catalog, name string) (string, error)
	Set(name, value string, local bool) error
	ProcessID() uint32
	// User is the session's user, whatever role it has set.
	User() catalog.ID
	ProductVersion() string
	// Started is when the frontend started.
	Started() time.Time
	// Activities lists the frontend's sessions.
	Activities() []protocol.Activity
	// Interrupt reaches a session of any frontend. It reports whether there is one.
	Interrupt(protocol.Interrupt) (bool, error)
	ClusterStatus() (*protocol.Status, error)
	// ViewErrors returns the failures of each job. One that has stalled shows what it last committed.
	ViewErrors(jobs []catalog.ID) ([][]types.ErrorRow, error)
}

// Context is one statement's view of its database. It implements the binder's Catalog.
type Context struct {
	Catalog    *catalog.Catalog
	Snapshot   *snapshot.Snapshot
	Database   *catalog.Database
	SearchPath []string
	Session    Session
	// Rights may come from a later catalog.
	Rights *access.Rights

	path    []*catalog.Schema
	monitor *monitor
}

// IsSystemSchema reports whether a schema is one that users cannot change.
func IsSystemSchema(s *catalog.Schema) bool { return s.ID < catalog.FirstUserID }

// Schemas returns the system's schemas and then the database's.
func (c *Context) Schemas() []*catalog.Schema {
	all := slices.Clone(systemSchemas)
	for _, s := range c.Catalog.Schemas {
		if s.Database == c.Database.ID {
			all = append(all, s)
		}
	}
	return all
}

// Schema returns the user or system schema with a name, or nil.
func (c *Context) Schema(name string) *catalog.Schema {
	if i := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.Name == name }); i >= 0 {
		return systemSchemas[i]
	}
	return c.Catalog.FindSchema(c.Database.ID, name)
}

// SchemaByID returns a user or system schema, or nil.
func (c *Context) SchemaByID(id catalog.ID) *catalog.Schema {
	if i := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.ID == id }); i >= 0 {
		return systemSchemas[i]
	}
	return c.Catalog.Schema(id)
}

// written returns the schemas of search_path that exist and that the user may use.
func (c *Context) written() (schemas []*catalog.Schema) {
	for _, name := range c.SearchPath {
		if name == "$user" {
			name = c.Rights.Name
		}
		if s := c.Schema(name); s != nil && !slices.Contains(schemas, s) && c.mayUse(s) {
			schemas = append(schemas, s)
		}
	}
	return schemas
}

// Path returns the schemas in which names are looked up. Unless search_path places them,
// pg_catalog comes first and rw_catalog last.
func (c *Context) Path() []*catalog.Schema {
	if c.path == nil {
		c.path = c.written()
		if !slices.Contains(c.path, pgCatalog) {
			c.path = slices.Insert(c.path, 0, pgCatalog)
		}
		if !slices.Contains(c.path, rwCatalog) {
			c.path = append(c.path, rwCatalog)
		}
	}
	return c.path
}

// CurrentSchema returns the schema that new objects go in, or nil.
func (c *Context) CurrentSchema() *catalog.Schema {
	if schemas := c.written(); len(schemas) > 0 {
		return schemas[0]
	}
	return nil
}

// candidates returns the named schema, or the path if there is no name.
func (c *Context) candidates(name string) []*catalog.Schema {
	if name == "" {
		return c.Path()
	}
	if s := c.Schema(name); s != nil {
		return []*catalog.Schema{s}
	}
	return nil
}

// Relations returns the system relations and then the database's.
func (c *Context) Relations() []*catalog.Relation {
	all := slices.Clone(relations)
	for _, r := range c.Catalog.Relations {
		if c.Catalog.Schema(r.Schema).Database == c.Database.ID && r.Named() {
			all = append(all, r)
		}
	}
	return all
}

// Relation finds a relation, on the search path if schema is empty. It returns nil if there is none.
func (c *Context) Relation(schema, name string) (*catalog.Relation, error) {
	if schema != "" {
		if s := c.Schema(schema); s != nil && !c.mayUse(s) {
			return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for schema %s", parse.QuoteIdent(s.Name))
		}
	}
	return c.lookUp(schema, name), nil
}

func (c *Context) lookUp(schema, name string) *catalog.Relation {
	for _, s := range c.candidates(schema) {
		among := c.Catalog.Relations
		if IsSystemSchema(s) {
			among = relations
		}
		if i := slices.IndexFunc(among, func(r *catalog.Relation) bool { return r.Schema == s.ID && r.Name == name && r.Named() }); i >= 0 {
			return among[i]
		}
	}
	return nil
}

// RelationByID returns a user or system relation, or nil.
func (c *Context) RelationByID(id catalog.ID) *catalog.Relation {
	if id >= catalog.FirstUserID {
		return c.Catalog.Relation(id)
	}
	if i := slices.IndexFunc(relations, func(r *catalog.Relation) bool { return r.ID == id }); i >= 0 {
		return relations[i]
	}
	return nil
}

// Functions returns the overloads of a function written in SQL, in the order of the search path.
func (c *Context) Functions(schema, name string) (overloads []*catalog.Function) {
	for _, s := range c.candidates(schema) {
		for _, f := range c.Catalog.Functions {
			if f.Schema == s.ID && f.Name == name && c.mayUse(s) {
				overloads = append(overloads, f)
			}
		}
	}
	return overloads
}

// visible leaves out rw_catalog unless search_path names it, or psql would list it among the user's own.
func (c *Context) visible(r *catalog.Relation) bool {
	if r.Schema == rwCatalog.ID && !slices.Contains(c.SearchPath, rwCatalog.Name) {
		return false
	}
	found := c.lookUpClass("", r.Name)
	return found != nil && found.ID == r.ID
}

// RelationName returns a relation's name as SQL, qualified unless the search path finds it.
func (c *Context) RelationName(r *catalog.Relation) string {
	if c.visible(r) {
		return parse.QuoteIdent(r.Name)
	}
	return parse.QuoteIdent(c.SchemaByID(r.Schema).Name) + "." + parse.QuoteIdent(r.Name)
}
