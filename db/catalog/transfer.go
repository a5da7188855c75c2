package catalog

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// Delivery says what a sink sends. A blackhole sink has none.
type Delivery struct {
	// Key lists the columns by which the target replaces and deletes rows. With none it only appends.
	Key           []int `cbor:"Key,omitempty"`
	IgnoreDeletes bool  `cbor:"IgnoreDeletes,omitempty"`
	// SkipSnapshot leaves out what the input held when the sink was created.
	SkipSnapshot bool `cbor:"SkipSnapshot,omitempty"`
	// Table is the target of a sink INTO one, and Columns the place there of each of the sink's columns.
	Table   ID    `cbor:"Table,omitempty"`
	Columns []int `cbor:"Columns,omitempty"`
	// StrayRows says what becomes of the rows that an outside target had before the sink, and that its query lacks.
	StrayRows StrayRows `cbor:"StrayRows,omitempty"`
}

// StrayRows is what a new sink does about rows of its target that are not its own.
type StrayRows uint8

// The choices. With RefuseStrayRows, the sink fails if there are any.
const (
	KeepStrayRows   StrayRows = 0
	RefuseStrayRows StrayRows = 1
	DeleteStrayRows StrayRows = 2
)

// Known implements codec.Enum.
func (s StrayRows) Known() bool { return s <= DeleteStrayRows }

// Mirror ties a table to the upstream table that it follows.
type Mirror struct {
	Source ID     `cbor:"Source"`
	Schema string `cbor:"Schema"`
	Table  string `cbor:"Table"`
	// UpstreamID is the number by which the upstream's changes referred to the table when it was created.
	UpstreamID uint32 `cbor:"OID"`
	// Origins goes with the table's columns. Read it through OriginsOf.
	Origins []Origin `cbor:"Origins,omitempty"`
	// Columns is all that a table with no Origins has stored of them: the upstream name of each column that it
	// was created with, or "" for one that does not come from there.
	Columns []string `cbor:"Columns"`
	// OriginTable is the upstream table that the IDs of the Origins belong to, and LastColumn the highest ID
	// that has been seen in it.
	OriginTable uint32 `cbor:"OriginTable,omitempty"`
	LastColumn  uint32 `cbor:"LastColumn,omitempty"`
	// Star says that the table was declared with *, and so takes whatever columns the upstream one has.
	Star bool `cbor:"Star,omitempty"`
	// CommitTime is the column, if any, that takes the time of the upstream commit.
	CommitTime   *int `cbor:"CommitTime,omitempty"`
	SkipSnapshot bool `cbor:"SkipSnapshot,omitempty"`
	// Generation is raised by a catalog change after which the table needs a new snapshot.
	Generation uint64 `cbor:"Generation,omitempty"`
	// Clauses is what follows the columns in the table's definition.
	Clauses string `cbor:"Clauses"`
}

// Webhook lets a table take rows over HTTP.
type Webhook struct {
	// Batched bodies hold a JSON value on each line.
	Batched bool `cbor:"Batched,omitempty"`
	// WholeBody says that the first column takes each value as it is.
	WholeBody bool `cbor:"WholeBody,omitempty"`
	// Check, if set, must be true of a request. It reads the headers, the body and the Secret.
	Check  *expr.Expr `cbor:"Check,omitempty"`
	Secret ID         `cbor:"Secret,omitempty"`
	// SealedCheck is the encrypted Check, in its place, when the expression has a key written in it.
	SealedCheck []byte `cbor:"SealedCheck,omitempty"`
	// Clauses is what follows the columns in the table's definition.
	Clauses string `cbor:"Clauses"`
	// EncodeOptions are those of its WITH list that say how values are written, and Revision gives their defaults.
	EncodeOptions map[string]string `cbor:"EncodeOptions,omitempty"`
	Revision      Revision          `cbor:"Revision,omitempty"`
}

// IsCDCSource reports whether r is a source that tables mirror, and that nothing reads directly.
// Any other source has columns or a format, while a CDC source is never stored with either.
func (r *Relation) IsCDCSource() bool {
	return r.Kind == Source && r.Connector != nil && r.Connector.Format == "" && len(r.Columns) == 0
}

// HasTransfer reports whether a sink writer or a CDC reader works for r.
func (r *Relation) HasTransfer() bool { return r.Delivery != nil || r.Mirror != nil || r.IsCDCSource() }

// Excerpt returns a catalog that has only a relation and the secrets that it uses.
func (c *Catalog) Excerpt(r *Relation) *Catalog {
	secrets := slices.DeleteFunc(slices.Clone(c.Secrets), func(s *Secret) bool { return !slices.Contains(r.DependsOn, s.ID) })
	return &Catalog{Relations: []*Relation{r}, Secrets: secrets}
}

// Identity is the relation's name in external systems, such as that of a replication slot. It differs
// from that of any other relation, in this store or another, and survives a rename.
func (r *Relation) Identity() string { return fmt.Sprintf("freshet_%d_%d", r.ID, r.CreatedMicros) }

// Widen returns whole rows of r that have these changes in some of the columns, and are otherwise NULL.
func (r *Relation) Widen(columns []int, changes *types.Chunk) *types.Chunk {
	rows := &types.Chunk{Rows: changes.Rows, Ops: changes.Ops, Columns: make([]*types.Vector, len(r.Columns))}
	for i, column := range r.Columns {
		if at := slices.Index(columns, i); at >= 0 {
			rows.Columns[i] = changes.Columns[at]
		} else {
			rows.Columns[i] = types.Repeat(column.Type, types.Null, rows.Rows)
		}
	}
	return rows
}

// SinksInto returns the sinks that write to a table.
func (c *Catalog) SinksInto(table ID) (sinks []*Relation) {
	for _, r := range maybeAttached(c, table) {
		if r.Delivery != nil && r.Delivery.Table == table {
			sinks = append(sinks, r)
		}
	}
	return sinks
}
