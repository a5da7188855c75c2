// Package postgres is what the PostgreSQL sink and CDC source ask of a server, and their options.
// A real server is reached through package live, and the simulator has a model of one.
//
// A position is a place in the server's write-ahead log. Whatever is complete through a position
// has the transactions whose commit records start before it, and no others.
package postgres

import (
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/sink"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

// Connect opens a session, whose calls end when the token fires.
type Connect func(e env.Env, cancel *env.Cancel, c Connection) (Session, error)

// Connection is how to reach a database. SSLMode has libpq's spelling.
type Connection struct {
	Host                     string
	Port                     int
	User, Password, Database string
	SSLMode                  string
	// RootCertificate is PEM. Without it, the system's roots are trusted.
	RootCertificate []byte
}

// Session belongs to one task, which closes it after any error.
type Session interface {
	// Describe fails if there is no such table.
	Describe(name TableName) (*Table, error)
	// Target checks that a table can take a sink's changes. Closing the result closes the session.
	Target(d Destination) (sink.Target, error)

	// CheckReplication fails unless the server and the user allow logical replication.
	CheckReplication() error
	// Publish sees to it that a publication has every change of a table or, with none, that it exists.
	Publish(p Publication, table *TableName) error
	// Published returns the OIDs of a publication's tables.
	Published(publication string) ([]uint32, error)
	// Slot returns nil if there is none.
	Slot(name string) (*Slot, error)
	CreateSlot(name string) error
	DropSlot(name string) error
	// Snapshot visits some columns of a table as it is at a position of the present, which it
	// returns. With no columns it reads nothing.
	Snapshot(table *Table, columns []string, visit func(row []Value) error) (position uint64, err error)
	// Fetch returns the present value of a column in the row with a key, if there is such a row.
	Fetch(table TableName, column string, keyColumns []string, key []Value) (value Value, found bool, err error)
	// Stream sends the transactions that are missing from what is complete through a position.
	Stream(slot, publication string, from uint64) (Stream, error)
	Close()
}

// TableName names a table of the server.
type TableName struct{ Schema, Name string }

func (n TableName) String() string { return n.Schema + "." + n.Name }

// Table describes a table of the server.
type Table struct {
	TableName
	OID     uint32
	Columns []Column
	// Key is the primary key. Identified says that replication sends it with updates and deletes.
	Key                     []string
	Identified, Partitioned bool
}

// Column is a column of the server, with the type here that holds its values.
type Column struct {
	Name      string
	Type      types.Type
	Generated bool
}

// Destination is the table that a sink writes.
type Destination struct {
	Table TableName
	// Sink names the sink's row of ProgressTable.
	Sink    string
	Columns []catalog.Column
	// Key is nil for a sink that only appends.
	Key           []int
	StatementRows int
}

// ProgressTable is where a schema's sinks store their positions.
const ProgressTable = "freshet_sink_progress"

// Publication is a set of tables whose changes a slot sends. Only a Managed one is created or added to.
type Publication struct {
	Name    string
	Managed bool
}

// Slot is a replication slot, which keeps what follows its Confirmed position.
type Slot struct {
	Confirmed uint64
	Active    bool
}

// Stream is the changes that a slot sends.
type Stream interface {
	// Next returns nil if nothing has come within the timeout. The event is valid until the next call.
	Next(timeout time.Duration) (*Event, error)
	// Confirm lets the server forget what comes before a position, unless that is 0, and asks for a Progress.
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
	Progress
)

// Event is one message of a Stream.
type Event struct {
	Kind EventKind
	// Position is, for a Begin, where the transaction's commit record starts. After a Commit or a
	// Progress, the stream is complete through it.
	Position uint64
	// AtMicros is when a Begin's transaction committed.
	AtMicros int64
	// Table is the OID of the table that changes, and Columns names the values of Old and New.
	Table   uint32
	Columns []string
	// Old has at least the key. An Update that does not change the key may have none.
	Old, New []Value
}

// Value is a column's value as text, which is nil for NULL. An update leaves out a large value that is Unchanged.
type Value struct {
	Text      []byte
	Unchanged bool
}
