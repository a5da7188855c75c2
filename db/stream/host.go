// Package stream holds the incremental operators, a file each.
//
// Operators work on in-memory tables and write what is dirty when they are flushed, which ends a
// checkpoint. They know nothing of tasks, epochs or the network: a Host gives them their state.
package stream

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// Host is what one actor's operators get from the node that runs them.
type Host interface {
	// Table opens state table number n of a plan node. The job's relation is Table(0, 0).
	Table(node, n int) Table
	// Relation is the job's relation. Only a Materialize asks for it.
	Relation() *catalog.Relation
	// Owns reports whether this actor owns a vnode. It writes keys of no other.
	Owns(vnode types.VNode) bool
	// Checkpoint numbers the checkpoint being built. It is positive, stays the same until that
	// checkpoint's Flush has returned, and is above that of every earlier checkpoint of the job
	// that commits, so it can make keys unique.
	Checkpoint() uint64
	// Committed is the newest checkpoint whose writes Table reads can see.
	Committed() uint64
	Eval() *expr.Context
	// ChunkRows is the number of rows at which to end an output chunk.
	ChunkRows() int
	// ReportError records rows that fail an expression, or no longer do.
	ReportError(row types.ErrorRow)
	// Reject keeps a source's row that failed an expression.
	Reject(payload, reason string)
	// Overflow is only for a Materialize.
	Overflow() Overflow
}

// Overflow is where a view puts one checkpoint's changes if they do not fit in memory.
type Overflow interface {
	// LimitBytes is the memory that they may take.
	LimitBytes() int
	// Write sets a chunk aside until the end of the checkpoint, and Read brings it back.
	Write(c *types.Chunk) (block int, err error)
	Read(block int) (*types.Chunk, error)
	// AwaitCommits and Upload are for Flush. AwaitCommits returns once every earlier checkpoint has committed.
	AwaitCommits() error
	// Upload frees the memory of the rows written and emitted so far. No key among them may be
	// written again in this checkpoint.
	Upload() error
}

// Table is an ordered map whose keys start with a vnode byte. Reads see committed checkpoints
// only, so an operator keeps in memory whatever it wrote after Host.Committed.
type Table interface {
	// Empty reports that no committed checkpoint has left anything in the table.
	Empty() bool
	// Get returns a key's value, which the caller may keep.
	Get(key []byte) (value []byte, found bool, err error)
	// Scan visits the keys from lower up to but excluding upper, in order, until visit returns
	// false. A nil upper is no bound. The arguments of visit are valid only during the call.
	Scan(lower, upper []byte, visit func(key, value []byte) bool) error
	// Put and Delete copy their arguments into the checkpoint being built. The last write
	// to a key wins.
	Put(key, value []byte)
	Delete(key []byte)
	// Expire says that every value starts with a storage.AppendTime, and that those with earlier
	// times than neededFrom may vanish once this checkpoint has committed.
	Expire(neededFrom int64)
	// NeededFrom returns the greatest committed argument of Expire, or types.NoWatermark.
	NeededFrom() int64
}
