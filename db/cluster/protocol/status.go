package protocol

import (
	"time"

	"github.com/freshet-db/freshet/db/catalog"
)

// Process describes the process that a role runs in.
type Process struct {
	// Listen is the address that users know it by: a frontend's is its SQL port.
	Listen, Version string
	ResourceGroup   string
	// Cores is how many actors of each adaptive fragment a compute node wants.
	Cores         int
	MemoryBytes   int64
	StartedMicros int64
}

// Usage is what a process has lately used of its machine.
type Usage struct {
	// CPU is 1 for one busy core.
	CPU         float64
	MemoryBytes int64
}

// ActorLoad is what one actor did over its last few heartbeats.
type ActorLoad struct {
	Run             Run
	Fragment, Actor int
	Load
}

// Load is the rates of an actor.
type Load struct {
	// RowsIn and RowsOut are per second.
	RowsIn, RowsOut float64
	// RowsRead is the part of RowsIn that came from outside the job, and LeafRows the same by leaf.
	RowsRead float64
	LeafRows map[int]float64 `cbor:",omitempty"`
	// Busy is the share of the time spent working, and Blocked that spent waiting for room downstream.
	Busy, Blocked float64
	MemoryBytes   int64
}

// Status is what the leader knows that is not in the log. A new leader starts it afresh.
type Status struct {
	// AtMicros is the leader's time, and Asker is the ID of the node that asked.
	AtMicros int64
	Asker    int
	Nodes    []NodeStatus
	// Jobs is sorted by id.
	Jobs []JobStatus
	// Events is oldest first.
	Events []Event
}

// NodeStatus is one role of one process.
type NodeStatus struct {
	// ID is the number of its session, or 0 for the leader.
	ID   int
	Role Role
	// Address is where the other roles reach it.
	Address string
	Process
	// The tag keeps its MemoryBytes apart from the Process's on the wire.
	Usage      `cbor:"Usage"`
	Activities []Activity `cbor:",omitempty"`
}

// JobStatus is how a job is doing.
type JobStatus struct {
	Sources []SourceStatus `cbor:",omitempty"`
	ID      catalog.ID
	// FirstFragment tells the job's plans apart, since a replaced view has a new one.
	FirstFragment int
	// Actors has each actor of each fragment, while the job runs.
	Actors [][]ActorStatus
	// Waiting says why the job does not run. It completes "waiting for".
	Waiting string
	// Lag is the age of the oldest change that the job has yet to commit.
	Lag time.Duration
	// CheckpointTook is how long its last step took, which ended at CheckpointMicros.
	CheckpointTook   time.Duration
	CheckpointMicros int64
	LastError        *Event
}

// WaitingForInputs is the Waiting of a backfill whose snapshot is not yet complete.
const WaitingForInputs = "its inputs to catch up"

// ActorStatus is where an actor runs and what it does.
type ActorStatus struct {
	Node int
	Load
}

// Event is something that an operator may want to know of.
type Event struct {
	ID       int64
	AtMicros int64
	Kind     EventKind
	Job      catalog.ID
	Message  string
	// Role and Listen name the node that joined or was lost.
	Role   Role
	Listen string
}

// EventKind is the sort of an Event.
type EventKind string

// The kinds.
const (
	LeaderElected EventKind = "LEADER_ELECTED"
	NodeJoined    EventKind = "NODE_JOINED"
	NodeLost      EventKind = "NODE_LOST"
	JobCreated    EventKind = "JOB_CREATED"
	JobMoved      EventKind = "JOB_RESCHEDULED"
	JobReplaced   EventKind = "JOB_REPLACED"
	JobOutdated   EventKind = "JOB_OUTDATED"
	JobFailed     EventKind = "JOB_FAILED"
	StoreFailed   EventKind = "STORE_FAILED"
)
