// Package state is what the commit log adds up to: the catalog, and each job's committed data and
// outstanding work. Only Load does I/O. The meta leader applies each Op as it proposes it, and every
// other node applies the same ones once they are durable.
//
// A State and all that it points to are immutable. Appends share their arrays with older states,
// so only the newest state of a lineage may be applied to.
package state

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

// Epoch is a point in the database's history, in microseconds from 1970-01-01 UTC.
type Epoch = storage.Epoch

// State is the whole cluster as of one log entry.
type State struct {
	// Index is the number of the last log entry that is wholly applied.
	Index  uint64 `cbor:"Index"`
	Leader Leader `cbor:"Leader"`
	// Epoch is the newest epoch that has been cut.
	Epoch Epoch `cbor:"Epoch"`
	// Open, unless 0, is the later epoch that table writes are joining.
	Open Epoch `cbor:"Open"`
	// OpenTransactions counts those that have joined it. It is not stored, since a new leader ends the epoch first.
	OpenTransactions int              `cbor:"-"`
	NextRowID        int64            `cbor:"NextRowID"`
	NextFragment     int              `cbor:"NextFragment"`
	Catalog          *catalog.Catalog `cbor:"Catalog"`
	// FoldedJobs may be out of date, and is exported only to be stored. Call Job or Jobs, and see jobs.go.
	FoldedJobs []*Job `cbor:"Jobs"`
	// Transfers has the progress of each sink, CDC source and CDC table, sorted by id.
	Transfers []*ConnectorProgress `cbor:"Transfers,omitempty"`
	// Sequences is sorted by id. A sequence with no mark is at its origin.
	Sequences []SequenceMark `cbor:"Sequences,omitempty"`
	// Rejected holds the source rows that any job could not take.
	Rejected *storage.Tree `cbor:"Rejected"`

	// edited has the jobs that have changed since FoldedJobs was made, sorted by id.
	edited []*Job
	// graph is nil in a state that has just been decoded.
	graph *graph
}

// Leader is the meta node that writes the log.
type Leader struct {
	// Term is the number of its first log entry.
	Term uint64 `cbor:"Term"`
	// Address is empty for a process that runs every role and listens for no other.
	Address string `cbor:"Address"`
	// Resigned leaders answer no more reads, so a successor need not wait out their lease.
	Resigned bool `cbor:"Resigned"`
}

// Job is a table, materialized view, index or sink, as far as it has committed.
type Job struct {
	ID   catalog.ID `cbor:"ID"`
	Plan *plan.Job  `cbor:"Plan"`
	// Outdated says that this release has changed a layout or a function of Plan, so the job must not
	// run: see package rebuild. It is worked out again each time that the state is loaded.
	Outdated bool `cbor:"Outdated,omitempty"`
	// FirstFragment is the id that users know the plan's first fragment by. The rest follow it.
	FirstFragment int `cbor:"FirstFragment"`
	// Inputs are the jobs whose change logs this one reads.
	Inputs []catalog.ID `cbor:"Inputs"`
	// Start is the epoch of the snapshot that the job began from.
	Start Epoch `cbor:"Start"`
	// Epoch is that of its last commit.
	Epoch Epoch `cbor:"Epoch"`
	// Checkpoint counts the job's commits.
	Checkpoint uint64 `cbor:"Checkpoint"`
	// Backfill is set until the job has taken in what its inputs held at Start.
	Backfill *Backfill `cbor:"Backfill"`
	// RereadAt, unless 0, is the checkpoint at which the backfill began again: see Reread.
	RereadAt uint64 `cbor:"RereadAt,omitempty"`
	// Loading is set until a table has logged what its connector held when it was made.
	Loading bool `cbor:"Loading,omitempty"`
	// FirstMessages counts those that the job read from sources until Backfill and Loading ended.
	FirstMessages Tally `cbor:"FirstMessages,omitzero"`
	// Tables is sorted by id.
	Tables []Table `cbor:"Tables"`
	// TruncatedAt, unless 0, is the epoch in which the relation's tree was last swapped for an empty one.
	// Former has those of the old trees that may still be read, oldest first.
	TruncatedAt Epoch        `cbor:"TruncatedAt,omitempty"`
	Former      []FormerRows `cbor:"Former,omitempty"`
	// Log holds the relation's changes that some dependant has yet to commit, or a sink to deliver.
	Log *storage.ChangeLog `cbor:"Log"`
	// Netted goes with Log: it has the epochs at which that does not tell the relation's rows. See netted.go.
	Netted []storage.EpochSpan `cbor:"Netted,omitempty"`
	// Watermarks goes with Log: it has the relation's watermarks from the oldest dependant's epoch on.
	Watermarks []WatermarksSince `cbor:"Watermarks,omitempty"`
	// Sources has the watermark of each Source node that has one.
	Sources []SourceWatermark `cbor:"Sources,omitempty"`
	// Writes are a table's logged writes that it has not yet applied, and WriteBytes is their size.
	Writes     []Write `cbor:"Writes"`
	WriteBytes int64   `cbor:"WriteBytes"`
	// LastWrite is the epoch of a table's newest write, applied or not.
	LastWrite Epoch `cbor:"LastWrite"`
	// Ticks are the epochs at which the job is to commit what it has read from its sources.
	Ticks []Epoch `cbor:"Ticks"`
	// Clock is what now() was in the last step.
	Clock Epoch `cbor:"Clock"`
	// WakeAt, unless 0, is when the clock next changes the result.
	WakeAt Epoch `cbor:"WakeAt"`
	// History is set while the relation has a subscriber.
	History *History `cbor:"History,omitempty"`
	// Errors counts the rows that now fail the job's expressions, and Failing lists when any have.
	Errors  int64             `cbor:"Errors,omitempty"`
	Failing []FailureInterval `cbor:"Failing,omitempty"`
	// Failure is why the job last stopped, if trying again is unlikely to help. A commit clears it.
	Failure *sqlerr.Error `cbor:"Failure"`
	Crashes Crashes       `cbor:"Crashes,omitzero"`
}

// Backfill is the progress of a job's initial snapshot.
type Backfill struct {
	Remaining []ScanSpan `cbor:"Remaining"`
	// Progress has an entry for each Scan and Source node, from the job's first commit on.
	// An Exchange has one once it defers rows: Total counts those, and Done the ones that it has resumed.
	Progress []LeafProgress `cbor:"Progress"`
}

// LeafProgress is how many rows a leaf has read in a backfill.
type LeafProgress struct {
	Node int   `cbor:"Node"`
	Done int64 `cbor:"Done"`
	// Total is an estimate of a Scan's snapshot, and 0 for a Source.
	Total int64 `cbor:"Total,omitempty"`
}

// ScanSpan is a part of an input's snapshot that a Scan node has yet to read. A Source node
// has one with no Span until it has caught up.
type ScanSpan struct {
	Node int           `cbor:"Node"`
	Span rowstore.Span `cbor:"Span"`
}

// Table is one state table of a job.
type Table struct {
	ID   TableID       `cbor:"ID"`
	Tree *storage.Tree `cbor:"Tree"`
	// NeededFrom is set for a timed tree, whose entries with earlier times may be dropped.
	NeededFrom *int64 `cbor:"NeededFrom,omitempty"`
}

// TableID names a state table within its job.
type TableID uint64

// The tables that belong to no plan node.
const (
	// RelationTable holds the job's rows.
	RelationTable TableID = 0
	// ErrorTable counts the rows that fail the job's expressions.
	ErrorTable TableID = 1
	// RejectedTable stands for State.Rejected, which all jobs share.
	RejectedTable TableID = 2
	// HistoryTable keeps the relation's changes for its subscribers.
	HistoryTable TableID = 3
	// SnapshotTable holds the rows of a mirror's snapshot while it is copied, and StagedTable the changes that
	// wait to be written to the mirror all at once. CDC writes these two, and not the job.
	SnapshotTable TableID = 4
	StagedTable   TableID = 5
)

// NodeTable returns the id of a plan node's nth table.
func NodeTable(node, n int) TableID { return TableID(node)<<32 | TableID(n) }

// deferredRows is the number of the table in which an Exchange keeps the rows that a backfill has deferred.
const deferredRows = 1 << 31

// DeferredTable returns the id of that table.
func DeferredTable(exchange int) TableID { return NodeTable(exchange, deferredRows) }

// Node returns the plan node that has the table, or 0 if it is the job's own.
func (id TableID) Node() int { return int(id >> 32) }

// Write is one transaction's changes to one table, as encoded chunks of whole rows.
type Write struct {
	Epoch Epoch        `cbor:"Epoch"`
	Rows  storage.Blob `cbor:"Rows"`
	// Watermark, unless nil, is how far this write and the unapplied ones before it move the table's.
	Watermark *int64 `cbor:"Watermark,omitempty"`
}

// New returns the state of a new store.
func New() *State { return &State{Catalog: catalog.New(), NextRowID: 1, NextFragment: 1} }

// Unwritten reports whether a table is still there, and has had no write since one that was seen.
func (s *State) Unwritten(seen catalog.LastWrite) bool {
	job := s.Job(seen.Table)
	return job != nil && job.LastWrite == Epoch(seen.Epoch)
}

// Upstream returns the existing jobs among ids and all that they read, directly or not.
func (s *State) Upstream(ids []catalog.ID) []*Job {
	var found []*Job
	for pending := slices.Clone(ids); len(pending) > 0; pending = pending[1:] {
		if job := s.Job(pending[0]); job != nil && !slices.Contains(found, job) {
			found = append(found, job)
			pending = append(pending, job.Inputs...)
		}
	}
	return found
}

// Tree returns a job's state table, which may be RejectedTable. An absent one is empty.
func (s *State) Tree(job catalog.ID, table TableID) *storage.Tree {
	if table == RejectedTable {
		return s.Rejected
	}
	if j := s.Job(job); j != nil {
		return j.Tree(table)
	}
	return nil
}

// Tree returns one of the job's own state tables. An absent one is empty.
func (j *Job) Tree(table TableID) *storage.Tree {
	if i, ok := j.search(table); ok {
		return j.Tables[i].Tree
	}
	return nil
}

func (j *Job) search(table TableID) (int, bool) {
	return slices.BinarySearchFunc(j.Tables, table, func(t Table, id TableID) int { return cmp.Compare(t.ID, id) })
}

// Blobs visits everything stored that the state refers to.
func (s *State) Blobs(visit func(storage.Blob)) {
	s.Rejected.Blobs(visit)
	for _, job := range s.Jobs() {
		job.Log.Blobs(visit)
		for _, table := range job.Tables {
			table.Tree.Blobs(visit)
		}
		for _, former := range job.Former {
			former.Tree.Blobs(visit)
		}
		for _, write := range job.Writes {
			visit(write.Rows)
		}
	}
}

// BackfillProgress returns how far each Scan and Source node of a backfilling job has read.
func (s *State) BackfillProgress(job *Job) []LeafProgress {
	progress := job.Backfill.Progress
	if progress == nil {
		job.Plan.Walk(func(node *plan.Node) {
			if node.Scan != nil {
				progress = append(progress, LeafProgress{Node: node.ID, Total: s.Tree(node.Scan.Relation, RelationTable).Entries()})
			} else if node.Source != nil {
				progress = append(progress, LeafProgress{Node: node.ID})
			}
		})
	}
	return progress
}
