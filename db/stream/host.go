// Package stream holds the incremental operators, a file each.
//
// An operator turns changes to its inputs into changes to its output, so that the sum of all that
// it has emitted is its result over the sum of all that it was given. A change is a whole row that
// is inserted or retracted. There is no hidden key: a retraction carries the values that were inserted.
//
// Operators work on in-memory state, built from package opstate, and write what is dirty when they
// are flushed, which ends a checkpoint. They know nothing of tasks, epochs or the network: a Host
// gives them their state tables.
//
// Each operator's comment gives its rule, its stored layout and an example, which a test runs.
// In a layout, "key  ->  value" lists the fields of an entry, with fixed sizes in bytes. Where
// a watermark expires the state, each value also starts with its time: see opstate.Backing.
//
// In an example each line is one checkpoint: the changes that come in, then "=>" and those that
// go out. +(lamp, 10) inserts a row, and -(lamp, 10) retracts it.
package stream

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// Host is what one actor's operators get from the node that runs them.
type Host interface {
	// Table opens state table number n of a plan node. The job's relation is Table(0, 0).
	Table(node, n int) opstate.Table
	// Relation is the job's relation. Only a Materialize asks for it.
	Relation() *catalog.Relation
	// Owns reports whether this actor owns a vnode. It writes keys of no other.
	Owns(vnode types.VNode) bool
	// Checkpoint numbers the checkpoint being built. It is positive, stays the same until that
	// checkpoint's Flush has returned, and is above that of every earlier checkpoint of the job
	// that commits, so it can make keys unique. An operator sees finer numbers: see stage.
	Checkpoint() uint64
	// Committed is the newest checkpoint whose writes Table reads can see.
	Committed() uint64
	// Eval is the context in which to evaluate expressions.
	Eval() *expr.Context
	// ChunkRows is the number of rows at which to end an output chunk.
	ChunkRows() int
	// Probe tells the simulator that a rare path was taken.
	Probe(name string)
	// ReportError records rows that fail an expression, or no longer do.
	ReportError(row types.ErrorRow)
	// Reject keeps a source's row that failed an expression.
	Reject(payload, reason string)
	// Overflow takes the changes that do not fit in memory.
	Overflow() Overflow
}

// Overflow is where one checkpoint's changes go if they do not fit in memory.
type Overflow interface {
	// Fits reports whether a plan node may hold so much that is not flushed.
	Fits(node int, bytes int64) bool
	// Blocks sets chunks aside until the end of the checkpoint.
	spill.Blocks
	// Upload frees the memory of what has been written to a plan node's tables, and for node 0 of the
	// relation's changes. Afterwards reads show those writes, and every earlier checkpoint.
	Upload(node int) error
	// Excess takes the size of the pipeline's state, and returns how much of it should be evicted.
	Excess(stateBytes int64) int64
}
