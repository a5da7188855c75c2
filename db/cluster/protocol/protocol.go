// Package protocol is the messages between the meta leader and the other roles.
//
// Each role instance keeps one session with the leader. A session dies with its connection, and
// with it go its actors, its unanswered requests and its claim on uncommitted objects.
package protocol

import (
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Meta is the service of a meta node. One that does not lead closes the connection.
const Meta rpc.Service[ToMeta, FromMeta] = "meta"

// Role is what a session does for the cluster.
type Role string

// The roles. All but the Leader have a session with it; a Standby's only shows that it is alive.
const (
	Leader    Role = "leader"
	Frontend  Role = "frontend"
	Compute   Role = "compute"
	Compactor Role = "compactor"
	Standby   Role = "standby"
)

// ReadsState reports whether sessions of the role keep a replica of the state.
func (r Role) ReadsState() bool { return r == Frontend || r == Compute }

// ToMeta is a message to the leader. Exactly one field is set, and the first is a Hello.
type ToMeta struct {
	Hello     *Hello        `cbor:",omitempty"`
	Heartbeat *Heartbeat    `cbor:",omitempty"`
	Request   *Request      `cbor:",omitempty"`
	Progress  *Progress     `cbor:",omitempty"`
	Source    *SourceStatus `cbor:",omitempty"`
	Listed    *Listed       `cbor:",omitempty"`
	StepDone  *StepDone     `cbor:",omitempty"`
	Failed    *Failed       `cbor:",omitempty"`
	TaskDone  *TaskDone     `cbor:",omitempty"`
	Interrupt *Interrupt    `cbor:",omitempty"`
	// Hurry says that a reader waits for this epoch to be cut and committed.
	Hurry state.Epoch `cbor:",omitempty"`
	// Pulse asks for an epoch to be cut, even an empty one.
	Pulse bool `cbor:",omitempty"`
	// Release says that a transient relation is no longer needed.
	Release catalog.ID `cbor:",omitempty"`
}

// FromMeta is a message from the leader. Exactly one field is set, and the first is a Welcome.
type FromMeta struct {
	Welcome      *Welcome      `cbor:",omitempty"`
	Entry        *Entry        `cbor:",omitempty"`
	Reply        *Reply        `cbor:",omitempty"`
	Start        *Start        `cbor:",omitempty"`
	Step         *Step         `cbor:",omitempty"`
	Splits       *Splits       `cbor:",omitempty"`
	Stop         *Run          `cbor:",omitempty"`
	Transfers    *Transfers    `cbor:",omitempty"`
	Task         *Task         `cbor:",omitempty"`
	Interrupt    *Interrupt    `cbor:",omitempty"`
	StartListing *StartListing `cbor:",omitempty"`
	// StopListing ends all the listings of a run. It may come more than once.
	StopListing *Run `cbor:",omitempty"`
	// ReadOnly says that the disk is full, and this session will bring no more entries.
	ReadOnly bool `cbor:",omitempty"`
}

// Hello opens a session.
type Hello struct {
	Role    Role
	Address string
	Process
}

// Welcome accepts a session. State is set for roles that read it.
type Welcome struct {
	Session SessionID
	State   *state.State
	// Marker names an object that the role must find in its own bucket, unless it is empty.
	Marker string
}

// SessionID is never used twice. Its random Salt keeps a disk cache that has served another
// store from knowing this one's objects.
type SessionID struct{ Term, Number, Salt uint64 }

// DataPrefix starts the name of every object that a session uploads.
const DataPrefix = storage.DataPrefix

const objectFormat = DataPrefix + "%x-%x-%x-%x"

// ObjectName returns the name of a session's nth upload.
func (id SessionID) ObjectName(n uint64) string {
	return fmt.Sprintf(objectFormat, id.Term, id.Number, id.Salt, n)
}

// ParseObjectName reverses ObjectName.
func ParseObjectName(name string) (id SessionID, n uint64, ok bool) {
	_, err := fmt.Sscanf(name, objectFormat, &id.Term, &id.Number, &id.Salt, &n)
	return id, n, err == nil && id.ObjectName(n) == name
}

// Entry is a log entry that has become durable.
type Entry struct {
	Index uint64
	Ops   []state.Op
	// Result saves a follower in the leader's process from applying the ops again.
	Result *state.State `cbor:"-"`
}

// Heartbeat tells the leader how the session is doing, and what garbage collection and compaction must spare.
type Heartbeat struct {
	// Held lists the older states that are still being read, and Index is the replica's own.
	Held  []uint64
	Index uint64
	// OldestEpoch is the oldest epoch at which a transaction may yet read.
	OldestEpoch state.Epoch
	// Uploading lists the session's uploads that may yet be committed, as may any from NextUpload on.
	Uploading  []uint64
	NextUpload uint64
	// Transients are the relations of a frontend's running TAILs.
	Transients []catalog.ID `cbor:",omitempty"`

	Usage      Usage
	Actors     []ActorLoad `cbor:",omitempty"`
	Activities []Activity  `cbor:",omitempty"`
}

// Request is a frontend's call. With no other field set it asks only for a Reply, which like
// any other follows every Entry that was acknowledged before the request arrived.
type Request struct {
	ID uint64
	// An Alter comes with a Write: the first rows of its new tables, which join the same log entry.
	Write  *Write       `cbor:",omitempty"`
	Alter  *state.Alter `cbor:",omitempty"`
	RowIDs int64        `cbor:",omitempty"`
	Status bool         `cbor:",omitempty"`
	// Cut asks for an epoch to end at the present.
	Cut bool `cbor:",omitempty"`
}

// Changes reports whether the request asks for a change of the state.
func (r *Request) Changes() bool { return r.Write != nil || r.Alter != nil || r.RowIDs > 0 || r.Cut }

// Write asks to commit a transaction.
type Write struct {
	Writes []state.TableWrite
	// Keys are the keys that it writes. The guarded ones must not have been written after ReadAt.
	Keys   []Keys
	ReadAt state.Epoch
	// Advance, if set, commits with the writes, of which there may be none.
	Advance *state.Advance `cbor:",omitempty"`
}

// Keys is the sorted hashes of some keys of one table.
type Keys struct {
	Table   catalog.ID
	Hashes  []uint64
	Guarded bool
}

// Reply answers a Request once all that it did is durable.
type Reply struct {
	ID    uint64
	Error *sqlerr.Error `cbor:",omitempty"`
	// Stale says that an Alter was planned on a catalog that has since changed.
	Stale      bool    `cbor:",omitempty"`
	FirstRowID int64   `cbor:",omitempty"`
	Status     *Status `cbor:",omitempty"`
}

// Run is one life of a job's actors, from a Start to a failure or a Stop.
type Run struct {
	Job          catalog.ID
	Term, Number uint64
}

// Start tells a compute node to run its share of a job from the last commit in its replica.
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
	// Log says that another job, or a sink writer, reads this one's changes, and Keep that it has a subscriber.
	Log, Keep  bool
	Watermarks []LeafWatermarks `cbor:",omitempty"`
	Sources    []SourceTime     `cbor:",omitempty"`
}

// Changes is one epoch of one relation's change log.
type Changes struct {
	Relation catalog.ID
	Parts    []storage.Blob
}

// Splits gives one actor of a Source node the splits that it reads, when they are new or changed.
// The first such message lists all that it had when the run began, if any.
type Splits struct {
	Run         Run
	Node, Actor int
	Splits      []connector.Split
}

// Progress says that a run has read from a source or a snapshot, and so wants a Step.
type Progress struct {
	Run        Run
	Checkpoint uint64
	// Urgent says that an actor can read no more, for now or until that Step.
	Urgent bool
}

// StepDone is one compute node's uploaded share of a run's oldest unreported Step.
type StepDone struct {
	Run    Run
	Tables []state.TableFlush
	Log    []LogPart
	// Written is what a table's connector has read, which is logged with the commit.
	Written Write `cbor:",omitzero"`
	// Behind says that the backfill is unfinished, and Remaining lists the snapshot's unread part.
	Behind    bool
	Remaining []state.ScanSpan
	// Read is what the backfill has read since the previous Step.
	Read []state.LeafProgress
	// Errors and WakeAt are as in state.Commit.
	Errors int64       `cbor:",omitempty"`
	WakeAt state.Epoch `cbor:",omitempty"`
	// Watermarks are those of the job's relation.
	Watermarks types.Watermarks `cbor:",omitempty"`
	Sources    []SourceReport   `cbor:",omitempty"`
}

// AnyActor marks the further parts of an actor whose changes were too many for one.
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

// Failure describes an error of a run. One that carries a SQLSTATE is taken to last.
func Failure(run Run, err error) *Failed {
	lasting, _ := errors.AsType[*sqlerr.Error](err)
	return &Failed{Run: run, Message: err.Error(), Lasting: lasting}
}

// Task is work for a compactor: a Compaction, a Pack or a Difference.
type Task struct {
	ID         uint64
	Compaction *storage.Compaction `cbor:",omitempty"`
	Pack       *storage.Pack       `cbor:",omitempty"`
	Difference *Difference         `cbor:",omitempty"`
}

// TaskDone is a Task's result, or why there is none.
type TaskDone struct {
	ID         uint64
	Compacted  *storage.Compacted `cbor:",omitempty"`
	Packed     *storage.Packed    `cbor:",omitempty"`
	Difference *WrittenDifference `cbor:",omitempty"`
	Error      string             `cbor:",omitempty"`
}
