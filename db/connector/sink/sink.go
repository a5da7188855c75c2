// Package sink is the contract between a sink's courier and its target, and the Kafka target's
// formats. It reaches nothing itself.
package sink

import "github.com/freshet-db/freshet/db/types"

// Target takes a sink's changes in transactions, each of which stores a position with its data.
// One task uses it, and closes it after any error.
type Target interface {
	// Resume bars every Target that has resumed the same sink before from committing, and then
	// returns the last position committed, or 0.
	Resume() (position uint64, err error)
	Begin(position uint64) error
	// Write takes changes in order. An UpdateInsert comes right after its UpdateDelete, and has its key.
	Write(changes *types.Chunk) error
	Commit() error
	// HidesSteps reports whether readers see only where a transaction ends up.
	HidesSteps() bool
	Close()
}
