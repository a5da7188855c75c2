// Package catalog describes the objects that users declare, and the settings they can change.
// Objects are immutable: a change makes a new object and a new Catalog.
package catalog

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// ID names an object for as long as the store exists, and is its OID. A job has its relation's id.
type ID uint32

// Database is a namespace of schemas.
type Database struct {
	ID      ID
	Name    string
	Comment string `cbor:",omitempty"`
}

// Schema is a namespace of relations and functions.
type Schema struct {
	ID       ID
	Database ID
	Name     string
	Comment  string `cbor:",omitempty"`
}

// Kind is the sort of a relation. The numbers are stored.
type Kind uint8

// The kinds. A System relation is computed when read, and is never stored.
const (
	Table Kind = iota
	Source
	View
	MaterializedView
	Index
	Sink
	Subscription
	System
)

// Relation is anything with columns.
type Relation struct {
	ID      ID
	Schema  ID
	Name    string
	Kind    Kind
	Columns []Column
	// Definition is the CREATE statement as written.
	Definition string
	Comment    string `cbor:",omitempty"`
	// CreatedMicros is when it was declared, and CreatedVersion the product's version then.
	CreatedMicros  int64  `cbor:",omitempty"`
	CreatedVersion string `cbor:",omitempty"`
	// DependsOn lists the relations and functions that cannot be dropped before this one.
	DependsOn []ID `cbor:",omitempty"`
	// Needs lists the privileges that its owner must keep for it to be read.
	Needs []Need `cbor:",omitempty"`
	// Version rises when a table's columns change, or a materialized view is replaced.
	Version uint32 `cbor:",omitempty"`
	// AppendOnly relations never retract a row.
	AppendOnly bool `cbor:",omitempty"`
	// Layout is set for tables, materialized views and indexes.
	Layout Layout
	// Conflict is a table's handling of a duplicate key.
	Conflict Conflict
	// Query is a plain view's bound query, as encoded by package logical.
	Query []byte `cbor:",omitempty"`
	// Index is set for indexes.
	Index  *IndexOn `cbor:",omitempty"`
	Replay *Replay  `cbor:",omitempty"`
	// Connector is set for sources, sinks and the tables that read one.
	Connector *Connector `cbor:",omitempty"`
	Watermark *Watermark `cbor:",omitempty"`
	// Delivery is set for sinks but blackholes, Mirror for tables that CDC fills, and Webhook for those that HTTP does.
	Delivery *Delivery `cbor:",omitempty"`
	Mirror   *Mirror   `cbor:",omitempty"`
	Webhook  *Webhook  `cbor:",omitempty"`
	// Watermarked lists the columns of a materialized view that have a watermark.
	Watermarked []int `cbor:",omitempty"`
	// RetentionSeconds, unless 0, is how long a table and its indexes keep a row.
	RetentionSeconds int64      `cbor:",omitempty"`
	Job              JobOptions `cbor:",omitzero"`
	// Feed is set for subscriptions, and for the view behind a TAIL.
	Feed *Feed `cbor:",omitempty"`
	// Replacement is set for the hidden views that replace another.
	Replacement *Replacement `cbor:",omitempty"`
	// NullOnError lets a view be read while its expressions fail, showing NULL for them.
	NullOnError bool `cbor:",omitempty"`
}

// Column is one column of a relation. Positions never change: a dropped column keeps its place.
type Column struct {
	Name    string
	Type    types.Type
	Hidden  bool   `cbor:",omitempty"`
	Dropped bool   `cbor:",omitempty"`
	NotNull bool   `cbor:",omitempty"`
	Comment string `cbor:",omitempty"`
	// Default reads no column. Generated reads the relation's other columns by position.
	Default   *expr.Expr `cbor:",omitempty"`
	Generated *expr.Expr `cbor:",omitempty"`
	// Missing is the value in rows written before the column was added; nil is NULL.
	Missing *types.Datum `cbor:",omitempty"`
}

// RowIDColumn is the hidden bigint key of a table declared without one.
const RowIDColumn = "_row_id"

// Layout says how a relation's rows are keyed in storage.
type Layout struct {
	Key []types.SortKey `cbor:",omitempty"`
	// Distribution is the number of leading key columns whose hash picks the vnode.
	// With none, a Unique relation lives in vnode 0 and any other is spread over all of them.
	Distribution int `cbor:",omitempty"`
	// Unique relations have at most one row per key.
	Unique bool `cbor:",omitempty"`
}

// ConflictAction is what an insert does to a row with the same key. The numbers are stored.
type ConflictAction uint8

// The actions. NoConflict is for tables keyed by row id, whose inserts cannot collide.
const (
	Overwrite ConflictAction = iota
	Ignore
	UpdateIfNotNull
	NoConflict
)

// Conflict is a table's ON CONFLICT clause.
type Conflict struct {
	Action         ConflictAction `cbor:",omitempty"`
	VersionColumns []int          `cbor:",omitempty"`
}

// Overwrites reports whether an insert can change a row that is there.
func (c Conflict) Overwrites() bool { return c.Action == Overwrite || c.Action == UpdateIfNotNull }

// IndexOn ties an index to the relation that it covers.
type IndexOn struct {
	Relation ID
	// Columns gives each index column as an expression over that relation's columns.
	Columns []*expr.Expr
	// DeclaredKeys is the number of leading Layout.Key columns that the user wrote.
	DeclaredKeys int
	// Unique says that no two rows have the same declared keys, unless one of those is NULL.
	Unique bool `cbor:",omitempty"`
}

// Watermark is a WATERMARK FOR clause.
type Watermark struct {
	Column int
	Expr   *expr.Expr
	// TTL tables lose the rows that are behind the watermark.
	TTL bool `cbor:",omitempty"`
}

// Function is a function written in SQL, which the binder inlines.
type Function struct {
	ID       ID
	Schema   ID
	Name     string
	ArgNames []string
	ArgTypes []types.Type
	// Defaults belong to the last parameters.
	Defaults   []*expr.Expr `cbor:",omitempty"`
	Returns    types.Type
	ReturnsSet bool `cbor:",omitempty"`
	Body       string
	Definition string
	DependsOn  []ID `cbor:",omitempty"`
}

// Types returns the types of all columns, hidden and dropped ones included.
func (r *Relation) Types() []types.Type {
	all := make([]types.Type, len(r.Columns))
	for i, column := range r.Columns {
		all[i] = column.Type
	}
	return all
}
