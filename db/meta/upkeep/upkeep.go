// Package upkeep keeps the store small and quick to read. Compaction plans merges and hands them to
// the compactors, and the Collector deletes the objects that nothing needs any more.
//
// Neither keeps anything durable: a task or a sweep that is lost is planned again. Both belong to
// the task that runs the leader's loop.
package upkeep

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/storage"
)

// Host is the leader, as upkeep sees it.
type Host interface {
	term.Host
	// InFlight returns the states of the log entries that are being appended.
	InFlight() []*state.State
	// Background and Done are those of term.Loop.
	Background(name string, work func() (then func()))
	Done() *env.Cancel
}

// Runs is what upkeep needs to know of the running jobs.
type Runs interface {
	Running(job catalog.ID) bool
	// ReportedBlobs visits what has been uploaded for steps that have yet to be committed.
	ReportedBlobs(visit func(storage.Blob))
}
