package state

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Op is one change of the state. A log entry is a list of them, so this is a stored format.
// Exactly one field is set.
type Op struct {
	Lead        *Leader      `cbor:",omitempty"`
	Alter       *Alter       `cbor:",omitempty"`
	Transaction *Transaction `cbor:",omitempty"`
	Cut         *Cut         `cbor:",omitempty"`
	Commit      *Commit      `cbor:",omitempty"`
	Fail        *Fail        `cbor:",omitempty"`
	Blame       *Blame       `cbor:",omitempty"`
	Compact     *Compact     `cbor:",omitempty"`
	Replace     *Replace     `cbor:",omitempty"`
	Forget      *Forget      `cbor:",omitempty"`
	Advance     *Advance     `cbor:",omitempty"`
	// TakeRowIDs sets that many row ids aside for a frontend.
	TakeRowIDs int64 `cbor:",omitempty"`
}

// Alter changes the catalog. Jobs start from the newest epoch, and end with their relation.
type Alter struct {
	Change *catalog.Change
	Jobs   []JobSpec `cbor:",omitempty"`
}

// JobSpec starts a job, or gives an existing table a new plan.
type JobSpec struct {
	ID   catalog.ID
	Plan *plan.Job
}

// Transaction adds writes to the open epoch, which it opens if there is none.
type Transaction struct {
	Epoch  Epoch
	Writes []TableWrite
}

// TableWrite is a transaction's changes to one table, encoded under that version of its columns.
type TableWrite struct {
	Table   catalog.ID
	Version uint32
	Rows    storage.Blob
}

// Cut ends an epoch, which is the open one if there is one.
type Cut struct {
	Epoch Epoch
	// Ticks are the jobs that commit their sources' progress in this epoch.
	Ticks []catalog.ID `cbor:",omitempty"`
}

// Commit is a job's next checkpoint.
type Commit struct {
	Job    catalog.ID
	Epoch  Epoch
	Tables []TableFlush `cbor:",omitempty"`
	// Log has a part per actor of the last fragment, unless nothing changed or nobody reads it.
	Log []storage.Blob `cbor:",omitempty"`
	// Backfill is what is left of the backfill, or nil once there is none.
	Backfill *Backfill `cbor:",omitempty"`
	// Errors is the change in the job's, and WakeAt its new value.
	Errors  int64 `cbor:",omitempty"`
	WakeAt  Epoch `cbor:",omitempty"`
	Loading bool  `cbor:",omitempty"`
	// Watermarks are those of the job's relation.
	Watermarks types.Watermarks  `cbor:",omitempty"`
	Sources    []SourceWatermark `cbor:",omitempty"`
}

// TableFlush is what one checkpoint wrote to one table.
type TableFlush struct {
	Table      TableID
	SSTs       []storage.SST
	NeededFrom *int64 `cbor:",omitempty"`
}

// Fail records why a job stopped.
type Fail struct {
	Job   catalog.ID
	Error *sqlerr.Error
}

// Compact rewrites part of a job's table, or with Packed its change log.
type Compact struct {
	Job       catalog.ID
	Table     TableID
	Compacted *storage.Compacted `cbor:",omitempty"`
	Packed    *storage.Packed    `cbor:",omitempty"`
}
