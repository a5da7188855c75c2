package catalog

import "slices"

// ForeignKey is a FOREIGN KEY constraint. The table that has it is the child, and the one that it references is the parent.
type ForeignKey struct {
	// ID is taken from those of objects, though a foreign key is only a part of its table.
	ID   ID     `cbor:"ID"`
	Name string `cbor:"Name"`
	// Columns and ParentColumns are positions, paired in the order in which they were written.
	Columns       []int `cbor:"Columns"`
	Parent        ID    `cbor:"Parent"`
	ParentColumns []int `cbor:"ParentColumns"`
	// ParentIndex is the unique index on those columns, or 0 if they are the key that the parent is stored by.
	ParentIndex ID `cbor:"ParentIndex,omitempty"`
	// MatchFull refuses a key of which only a part is NULL. Otherwise a key with any NULL references nothing.
	MatchFull bool              `cbor:"MatchFull,omitempty"`
	OnDelete  ReferentialAction `cbor:"OnDelete,omitempty"`
	OnUpdate  ReferentialAction `cbor:"OnUpdate,omitempty"`
	// SetOnDelete lists the Columns that ON DELETE SET NULL or SET DEFAULT assigns. Nil is all of them.
	SetOnDelete []int    `cbor:"SetOnDelete,omitempty"`
	Deferral    Deferral `cbor:"Deferral,omitempty"`
	// NotValid says that rows from before the constraint may break it.
	NotValid bool `cbor:"NotValid,omitempty"`
}

// ReferentialAction is what becomes of a child's rows when their parent loses its key. The numbers are stored.
type ReferentialAction uint8

// The actions. NoAction and Restrict both refuse the change, but only NoAction can be deferred, or be
// satisfied by another row that has taken the key.
const (
	NoAction   ReferentialAction = 0
	Restrict   ReferentialAction = 1
	Cascade    ReferentialAction = 2
	SetNull    ReferentialAction = 3
	SetDefault ReferentialAction = 4
)

// Known implements codec.Enum.
func (a ReferentialAction) Known() bool { return a <= SetDefault }

// SQL returns the action's keywords.
func (a ReferentialAction) SQL() string {
	return [...]string{"NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"}[a]
}

// Writes reports whether the action changes the child's rows.
func (a ReferentialAction) Writes() bool { return a != NoAction && a != Restrict }

// Deferral says whether a constraint's checks can wait for COMMIT. The numbers are stored.
type Deferral uint8

// The choices. SET CONSTRAINTS switches between the last two.
const (
	NotDeferrable      Deferral = 0
	InitiallyImmediate Deferral = 1
	InitiallyDeferred  Deferral = 2
)

// Known implements codec.Enum.
func (d Deferral) Known() bool { return d <= InitiallyDeferred }

// Clause returns what follows a constraint's definition, after a space.
func (d Deferral) Clause() string {
	return [...]string{"", " DEFERRABLE", " DEFERRABLE INITIALLY DEFERRED"}[d]
}

// Reference is a foreign key with both its tables, which may be the same.
type Reference struct {
	ForeignKey
	From, To *Relation
}

// FindForeignKey returns the position in ForeignKeys of the one with a name, or -1.
func (r *Relation) FindForeignKey(name string) int {
	return slices.IndexFunc(r.ForeignKeys, func(key ForeignKey) bool { return key.Name == name })
}

// ReferencesFrom returns a table's foreign keys.
func (c *Catalog) ReferencesFrom(child *Relation) (references []Reference) {
	for _, key := range child.ForeignKeys {
		references = append(references, Reference{key, child, c.Relation(key.Parent)})
	}
	return references
}

// ReferencesTo returns the foreign keys whose parent is a table, oldest first.
func (c *Catalog) ReferencesTo(parent *Relation) (references []Reference) {
	if parent.ReferencedAt == 0 {
		return nil
	}
	for _, child := range maybeAttached(c, parent.ID) {
		for _, key := range child.ForeignKeys {
			if key.Parent == parent.ID {
				references = append(references, Reference{key, child, parent})
			}
		}
	}
	slices.SortFunc(references, func(a, b Reference) int { return int(a.ID) - int(b.ID) })
	return references
}

// InForeignKey reports whether a table is the child or the parent of any foreign key.
func (c *Catalog) InForeignKey(table *Relation) bool {
	return len(table.ForeignKeys) > 0 || c.ReferencesTo(table) != nil
}

// GainedForeignKey reports whether a table has become the child or the parent of a foreign key since an earlier version.
func (r *Relation) GainedForeignKey(old *Relation) bool {
	return r.ReferencedAt > old.Version || slices.ContainsFunc(r.ForeignKeys, func(key ForeignKey) bool {
		return !slices.ContainsFunc(old.ForeignKeys, func(known ForeignKey) bool { return known.ID == key.ID })
	})
}
