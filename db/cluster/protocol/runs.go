package protocol

import (
	"errors"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Run is one life of a job's actors, from a Start to a failure or a Stop.
type Run struct {
	Job          catalog.ID
	Term, Number uint64
}

// Start tells a compute node to run its actors of a job from the last commit in its replica.
type Start struct {
	Run Run
	// Actors has the address of each actor of each fragment.
	Actors [][]string
}

// Step is a barrier: it tells a run's actors to take in an epoch's changes and checkpoint.
type Step struct {
	Run   Run
	Epoch state.Epoch
	// Writes are a table's writes of the epoch, and Changes those of any other job's inputs.
	Writes  []storage.Blob `cbor:",omitempty"`
	Changes []Changes      `cbor:",omitempty"`
	// Reached has the table's watermark after each of the last so many Writes. It lacks only those of an earlier release.
	Reached []int64 `cbor:",omitempty"`
	// Log asks for the job's changes, since another job or a sink writer reads them.
	Log bool
	// Keep asks for them in its history too, since it has a subscriber.
	Keep       bool
	Watermarks []LeafWatermarks `cbor:",omitempty"`
	Sources    []SourceTime     `cbor:",omitempty"`
}

// Changes is the part of one relation's change log that a step takes in.
type Changes struct {
	Relation catalog.ID
	Parts    []storage.Blob
	// InOrder says that the parts are of several epochs, so that one may retract a row of an earlier one.
	InOrder bool `cbor:",omitempty"`
}

// Splits gives one actor of a Source node the splits that it reads, when they are new or changed.
// The first such message lists all that it had when the run began, if any.
type Splits struct {
	Run         Run
	Node, Actor int
	Splits      []connector.Split
	// InOrder says that they are files, all of which this actor reads, in their order.
	InOrder bool `cbor:",omitempty"`
}

// Progress says that a run has read from a source or a snapshot, and so wants a Step.
type Progress struct {
	Run        Run
	Checkpoint uint64
	// Urgent says that an actor cannot go on until the step, as when it has read all that it can hold.
	Urgent bool
	// WasBehind says that the checkpoint before left the backfill unfinished, so this one belongs to it too.
	WasBehind bool `cbor:",omitempty"`
	// Drained says that an actor has read all that there is for now, so waiting would only save a commit.
	Drained bool `cbor:",omitempty"`
}

// StepDone is what one compute node has uploaded for the oldest Step of a run that it has yet to report.
type StepDone struct {
	Run Run
	// Early has the runs that were uploaded ahead of Tables, oldest first. Unlike those, they may share keys.
	Early  []state.TableFlush `cbor:",omitempty"`
	Tables []state.TableFlush
	Log    []LogPart
	// Written is what a table's connector has read, which is logged with the commit.
	Written Write `cbor:",omitzero"`
	// Behind says that the backfill is unfinished, and Remaining lists the snapshot's unread part.
	Behind    bool
	Remaining []state.ScanSpan
	// Read is what the backfill has read since the previous Step.
	Read []state.LeafProgress
	// Messages counts those read from sources since then.
	Messages state.Tally `cbor:",omitzero"`
	// Errors and WakeAt are as in state.Commit.
	Errors int64       `cbor:",omitempty"`
	WakeAt state.Epoch `cbor:",omitempty"`
	// Watermarks are those of the job's relation.
	Watermarks types.Watermarks `cbor:",omitempty"`
	Sources    []SourceReport   `cbor:",omitempty"`
}

// AnyActor is the Actor of each LogPart but the first, when an actor's changes are too many for one.
const AnyActor = -1

// LogPart is one actor's changes to the job's relation.
type LogPart struct {
	Actor int
	Rows  storage.Blob
}

// Failed says that a run cannot go on.
type Failed struct {
	Run     Run
	Message string
	// Lasting is set if trying again is unlikely to help.
	Lasting *sqlerr.Error `cbor:",omitempty"`
}

// Failure describes an error of a run. One that carries a SQLSTATE counts as Lasting.
func Failure(run Run, err error) *Failed {
	lasting, _ := errors.AsType[*sqlerr.Error](err)
	return &Failed{Run: run, Message: err.Error(), Lasting: lasting}
}
