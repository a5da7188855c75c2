package connector

import (
	"time"

	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// CDCDefinition describes a connector whose source stands for another database. Nothing reads such
// a source directly: each table that is created FROM it mirrors one upstream table.
type CDCDefinition struct {
	// Product is what messages call the upstream database.
	Product string
	Options option.Table
	// FixedOptions are those that stored positions refer to. ALTER cannot change them.
	FixedOptions []string
	// FormatPosition writes a position as the upstream database's own tools do.
	FormatPosition func(position uint64) string
	// Open checks the options, and connects.
	Open func(c Config) (Upstream, error)
}

// Upstream is one source's connection to a database that logs its changes. One task uses it, and
// closes it after any error.
//
// A position is a place in that log. It is never 0, and grows with the order of commits. Each
// transaction has a position, and data is "complete through" position p if it has the effects of
// exactly the transactions whose positions are less than p.
//
// A source's life is CheckNew, then Retain, then Stream on each new connection, and at last Release.
// Meanwhile each of its tables goes through Describe, Follow and Snapshot.
type Upstream interface {
	// CheckNew fails unless the server and the user allow a new source to read the log.
	CheckNew() error
	// CheckAltered fails if the options of a source that exists now lead to another database's log.
	CheckAltered() error

	// Retain has the server keep its log for this source, if it can be asked to, and returns the
	// position from which Stream can read. It may be repeated. It returns 0 if an earlier call is
	// still at work there.
	Retain() (position uint64, err error)
	// Stream sends the transactions that are missing from what is complete through a position. It
	// must fail, and never skip, if the server no longer has them all. It fails with
	// sqlerr.ObjectInUse while the server believes that the source's last stream is still open.
	Stream(from uint64) (ChangeStream, error)
	// Release undoes Retain, after the source has been dropped. It may be repeated.
	Release() error

	// DefaultSchema returns the schema of the tables that are named without one.
	DefaultSchema() string
	// Describe fails if there is no such table.
	Describe(name TableName) (*UpstreamTable, error)
	// Follow sees to it that streams have all of a table's changes from now on.
	Follow(table TableName) error
	// Unfollowed returns, for each table, the reason why streams no longer have its changes, or nil.
	// A stream itself says nothing when a table is dropped.
	Unfollowed(tables []TableIdentity) (reasons []*sqlerr.Error, err error)
	// Snapshot visits some columns of each row of a table as it is now, and returns the position that
	// those rows are complete through. With no columns it visits nothing. A row is valid during its visit.
	Snapshot(table *UpstreamTable, columns []string, visit func(row []Value) error) (position uint64, err error)
	// Fetch returns the present value of a column in the row with a key, if there is such a row.
	// It is called only for values that a stream sent as Unchanged.
	Fetch(table TableName, column string, keyColumns []string, key []Value) (value Value, found bool, err error)

	Close()
}

// TableName names a table of another database.
type TableName struct{ Schema, Name string }

func (n TableName) String() string { return n.Schema + "." + n.Name }

// TableIdentity is an upstream table's name, and the number by which events refer to it. The number
// is stored, so it must be the same on every connection.
type TableIdentity struct {
	TableName
	ID uint32
}

// UpstreamTable describes a table of another database.
type UpstreamTable struct {
	TableIdentity
	Columns []UpstreamColumn
	// Key names the columns of the primary key.
	Key         []string
	Partitioned bool
	// Unfit is the reason why the table cannot be mirrored, or nil.
	Unfit error
}

// UpstreamColumn is a column of another database.
type UpstreamColumn struct {
	Name string
	// Type is the type here that holds its values.
	Type types.Type
	// Generated says that the server computes the column and does not log its values, so it cannot be mirrored.
	Generated bool
}

// ChangeStream sends committed transactions, whole and in the order of their positions.
type ChangeStream interface {
	// Next returns nil if nothing has come within the timeout. The event is valid until the next call.
	Next(timeout time.Duration) (*Event, error)
	// Confirm lets the server forget the transactions before a position, unless that is 0. It is
	// called regularly, and also asks for a Progress event.
	Confirm(position uint64) error
	Close()
}

// EventKind is the sort of an Event.
type EventKind uint8

// The kinds. Changes come between a Begin and its Commit, and a Progress only outside them.
const (
	Begin EventKind = iota
	Insert
	Update
	Delete
	Truncate
	Commit
	// Progress says that the log has moved on without any change to the tables that are followed.
	Progress
)

// Event is one message of a ChangeStream.
type Event struct {
	Kind EventKind
	// Position is that of the transaction, for a Begin. For a Commit or a Progress, it is the
	// position that the stream is now complete through.
	Position uint64
	// AtMicros is when a Begin's transaction committed.
	AtMicros int64
	// Table is the ID of the table that changes, and Columns names the values of Old and New.
	Table   uint32
	Columns []string
	// Old has at least the key. An Update that does not change the key may have none.
	Old, New []Value
}

// Value is a column's value.
type Value struct {
	// Text is what types.ParseText reads, or nil for NULL.
	Text []byte
	// Unchanged says that an update left the value as it was, and that the server has not sent it.
	Unchanged bool
}
