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
	Lead         *Leader       `cbor:"Lead,omitempty"`
	Alter        *Alter        `cbor:"Alter,omitempty"`
	Transaction  *Transaction  `cbor:"Transaction,omitempty"`
	Cut          *Cut          `cbor:"Cut,omitempty"`
	Commit       *Commit       `cbor:"Commit,omitempty"`
	Fail         *Fail         `cbor:"Fail,omitempty"`
	SetCrashes   *SetCrashes   `cbor:"Blame,omitempty"`
	Compact      *Compact      `cbor:"Compact,omitempty"`
	Replace      *Replace      `cbor:"Replace,omitempty"`
	Forget       *Forget       `cbor:"Forget,omitempty"`
	Advance      *Advance      `cbor:"Advance,omitempty"`
	Reread       *Reread       `cbor:"Reread,omitempty"`
	Net          *Net          `cbor:"Net,omitempty"`
	MarkSequence *SequenceMark `cbor:"MarkSequence,omitempty"`
	DropFormer   *DropFormer   `cbor:"DropFormer,omitempty"`
	// TakeRowIDs reserves that many row ids for a frontend.
	TakeRowIDs int64 `cbor:"TakeRowIDs,omitempty"`
}

// Alter changes the catalog. Jobs start from the newest epoch, and end with their relation.
type Alter struct {
	Change *catalog.Change `cbor:"Change"`
	Jobs   []JobSpec       `cbor:"Jobs,omitempty"`
}

// JobSpec starts a job, or gives an existing one a new plan.
type JobSpec struct {
	ID   catalog.ID `cbor:"ID"`
	Plan *plan.Job  `cbor:"Plan"`
	// Restart makes a job that is backfilling drop its state, and read its snapshot from the beginning.
	Restart bool `cbor:"Restart,omitempty"`
	// ResetWatermark takes a table's watermark back to the start of time.
	ResetWatermark bool `cbor:"ResetWatermark,omitempty"`
	// Rewrite is set for a table whose rows take a new shape.
	Rewrite *Rewrite `cbor:"Rewrite,omitempty"`
}

// Transaction adds writes to the open epoch. If none is open, it opens Epoch.
type Transaction struct {
	Epoch  Epoch        `cbor:"Epoch"`
	Writes []TableWrite `cbor:"Writes"`
}

// TableWrite is a transaction's changes to one table, encoded under that version of its columns.
type TableWrite struct {
	Table   catalog.ID   `cbor:"Table"`
	Version uint32       `cbor:"Version"`
	Rows    storage.Blob `cbor:"Rows"`
	// Truncates empties the table and its indexes. Such a write has no rows, and is the table's first in its epoch.
	Truncates bool `cbor:"Truncates,omitempty"`
	// Watermark is how far the write moves the table's. It is nil unless writes move that.
	Watermark *int64 `cbor:"Watermark,omitempty"`
}

// Cut ends an epoch: the open one, or with none open a new and empty one.
type Cut struct {
	Epoch Epoch `cbor:"Epoch"`
	// Ticks are the jobs that commit their sources' progress in this epoch.
	Ticks []catalog.ID `cbor:"Ticks,omitempty"`
}

// Commit is a job's next checkpoint.
type Commit struct {
	Job   catalog.ID `cbor:"Job"`
	Epoch Epoch      `cbor:"Epoch"`
	// Tables may name a table several times. A later flush then lies on top of an earlier one.
	Tables []TableFlush `cbor:"Tables,omitempty"`
	// Log has a part per actor of the last fragment, unless nothing changed or nobody reads it.
	Log []storage.Blob `cbor:"Log,omitempty"`
	// Backfill is what is left of the backfill, or nil once there is none.
	Backfill *Backfill `cbor:"Backfill,omitempty"`
	// FirstMessages is added to the job's.
	FirstMessages Tally `cbor:"FirstMessages,omitzero"`
	// Errors is added to the job's Errors. WakeAt and Loading replace the job's.
	Errors  int64 `cbor:"Errors,omitempty"`
	WakeAt  Epoch `cbor:"WakeAt,omitempty"`
	Loading bool  `cbor:"Loading,omitempty"`
	// Watermarks are those of the job's relation.
	Watermarks types.Watermarks  `cbor:"Watermarks,omitempty"`
	Sources    []SourceWatermark `cbor:"Sources,omitempty"`
}

// TableFlush is what one checkpoint wrote to one table.
type TableFlush struct {
	Table      TableID       `cbor:"Table"`
	SSTs       []storage.SST `cbor:"SSTs"`
	NeededFrom *int64        `cbor:"NeededFrom,omitempty"`
}

// Fail records why a job stopped.
type Fail struct {
	Job   catalog.ID    `cbor:"Job"`
	Error *sqlerr.Error `cbor:"Error"`
}

// Compact swaps in the result of a compactor's task: Compacted for part of a job's table, or Packed
// for part of its change log.
type Compact struct {
	Job       catalog.ID         `cbor:"Job"`
	Table     TableID            `cbor:"Table"`
	Compacted *storage.Compacted `cbor:"Compacted,omitempty"`
	Packed    *storage.Packed    `cbor:"Packed,omitempty"`
}
