package catalog

import "slices"

// The objects of a new store. Lower ids belong to system objects, as in PostgreSQL.
const (
	DefaultDatabase    = "dev"
	DefaultSchema      = "public"
	FirstUserID     ID = 16384
)

// Catalog is one version of every object. Each list is sorted by id.
type Catalog struct {
	Version    uint64       `cbor:"Version"`
	NextID     ID           `cbor:"NextID"`
	Databases  []*Database  `cbor:"Databases"`
	Schemas    []*Schema    `cbor:"Schemas"`
	Relations  []*Relation  `cbor:"Relations"`
	Functions  []*Function  `cbor:"Functions"`
	Users      []*User      `cbor:"Users"`
	Access     []*Access    `cbor:"Access,omitempty"`
	Secrets    []*Secret    `cbor:"Secrets,omitempty"`
	Extensions []*Extension `cbor:"Extensions,omitempty"`
	Types      []*Type      `cbor:"Types,omitempty"`
	// Settings holds the values given by ALTER SYSTEM.
	Settings map[string]string `cbor:"Settings,omitempty"`

	lookups *lookups
}

// Change turns catalog version Base into the next. Objects replace those with the same id;
// new ones take their ids from Base's NextID upwards, or have reserved them.
type Change struct {
	Base       uint64       `cbor:"Base"`
	Databases  []*Database  `cbor:"Databases,omitempty"`
	Schemas    []*Schema    `cbor:"Schemas,omitempty"`
	Relations  []*Relation  `cbor:"Relations,omitempty"`
	Functions  []*Function  `cbor:"Functions,omitempty"`
	Secrets    []*Secret    `cbor:"Secrets,omitempty"`
	Users      []*User      `cbor:"Users,omitempty"`
	Access     []*Access    `cbor:"Access,omitempty"`
	Extensions []*Extension `cbor:"Extensions,omitempty"`
	Types      []*Type      `cbor:"Types,omitempty"`
	Drop       []ID         `cbor:"Drop,omitempty"`
	// Settings, unless nil, replaces the system settings.
	Settings map[string]string `cbor:"Settings"`
	// Seen is set if the change depends on the rows that a table holds. If the table has
	// been written since, the change is refused as stale, just as for an old Base.
	Seen *LastWrite `cbor:"Seen,omitempty"`
	// AlsoSeen has any further such tables.
	AlsoSeen []LastWrite `cbor:"AlsoSeen,omitempty"`
	// ReserveBelow sets aside the free ids below it, for the objects that an open transaction has created.
	ReserveBelow ID `cbor:"ReserveBelow,omitempty"`
}

// LastWrite is the epoch in which a table was last written to.
type LastWrite struct {
	Table ID     `cbor:"Table"`
	Epoch uint64 `cbor:"Epoch"`
}

// AllSeen returns Seen and AlsoSeen together.
func (c *Change) AllSeen() []LastWrite {
	if c.Seen == nil {
		return nil
	}
	return append([]LastWrite{*c.Seen}, c.AlsoSeen...)
}

// New returns the catalog of a new store.
func New() *Catalog {
	return (&Catalog{}).Apply(&Change{
		Databases: []*Database{{ID: FirstUserID, Name: DefaultDatabase}},
		Schemas:   []*Schema{{ID: FirstUserID + 1, Database: FirstUserID, Name: DefaultSchema}},
		Users:     []*User{rootUser()},
		Access:    []*Access{PublicSchemaAccess(FirstUserID+1, RootID)},
	})
}

// Apply returns the catalog after the change.
func (c *Catalog) Apply(change *Change) *Catalog {
	next := *c
	next.Version++
	next.NextID = max(next.NextID, change.ReserveBelow)
	for _, kind := range objectKinds {
		kind.list.apply(&next, change)
	}
	next.NextID = max(next.NextID, change.afterConstraints(), change.afterTypes())
	next.Access = merge(c.Access, change.Access, change.Drop, &next.NextID)
	if change.Settings != nil {
		next.Settings = change.Settings
	}
	next.lookups = lookupsAfter(c, &next, change)
	return &next
}

// Database returns the database with this id, or nil.
func (c *Catalog) Database(id ID) *Database { return byID(c.Databases, id) }

// Schema returns the schema with this id, or nil.
func (c *Catalog) Schema(id ID) *Schema { return byID(c.Schemas, id) }

// Relation returns the relation with this id, or nil.
func (c *Catalog) Relation(id ID) *Relation { return byID(c.Relations, id) }

// Function returns the function with this id, or nil.
func (c *Catalog) Function(id ID) *Function { return byID(c.Functions, id) }

// FindDatabase returns the database with this name, or nil.
func (c *Catalog) FindDatabase(name string) *Database {
	return first(c.Databases, func(d *Database) bool { return d.Name == name })
}

// FindSchema returns a database's schema with this name, or nil.
func (c *Catalog) FindSchema(database ID, name string) *Schema {
	return first(c.Schemas, func(s *Schema) bool { return s.Database == database && s.Name == name })
}

// FindRelation returns a schema's relation with this name, or nil.
func (c *Catalog) FindRelation(schema ID, name string) *Relation {
	return first(maybeNamed(c, schema, name), func(r *Relation) bool { return r.Schema == schema && r.Name == name && r.Named() })
}

// Indexes returns the indexes on a relation.
func (c *Catalog) Indexes(on ID) []*Relation {
	var indexes []*Relation
	for _, r := range maybeAttached(c, on) {
		if r.Index != nil && r.Index.Relation == on {
			indexes = append(indexes, r)
		}
	}
	return indexes
}

// UniqueIndexes returns the indexes that a table's writers must uphold.
func (c *Catalog) UniqueIndexes(on ID) []*Relation {
	return slices.DeleteFunc(c.Indexes(on), func(index *Relation) bool { return !index.Index.Unique })
}
