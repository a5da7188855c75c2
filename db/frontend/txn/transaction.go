// Package txn holds a transaction's data: the snapshots that it reads, and the writes and DDL that it has
// buffered. It shows a table as the transaction sees it, by replaying those writes over the stored rows.
// What outgrows memory goes to scratch files, which end with the transaction.
//
// Nothing here talks to meta but the pinning of a snapshot. Package dml commits the writes, and the
// session keeps the savepoints. A Transaction belongs to one task.
package txn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
)

// Isolation is a transaction's isolation level.
type Isolation uint8

// The levels.
const (
	// Undecided is the level of a transaction that has yet to read a stored relation.
	Undecided Isolation = iota
	// ReadCommitted gives each statement a snapshot of its own, and pins none.
	ReadCommitted
	// RepeatableRead pins the snapshot of the first read.
	RepeatableRead
)

// Transaction is a block from BEGIN, or the implicit transaction of a simple query or of the
// messages up to a Sync.
type Transaction struct {
	// Explicit is set by BEGIN. Failed is set by an error after that.
	Explicit, Failed bool
	// StartMicros is the value of now().
	StartMicros int64
	// ElapsedMicros is how long after that the latest statement of a block began.
	ElapsedMicros int64
	Isolation     Isolation
	Writes        WriteBuffer
	Draft         Draft
	Reads         Reads
	Deferred      Deferred
	ListedKeys    rowlock.Tally

	// snapshots are pinned, oldest first. The first read takes one. DDL adds another, which serves
	// only the statements that the older ones cannot.
	snapshots []*Snapshot
	// basis is the oldest snapshot that a guarded write has read.
	basis *Snapshot
}

// Snapshots returns the snapshots that the transaction has pinned, oldest first.
func (t *Transaction) Snapshots() []*Snapshot { return t.snapshots }

// Basis returns the oldest snapshot that a guarded write has read, or nil. The commit fails if
// another transaction has written the same keys since.
func (t *Transaction) Basis() *Snapshot { return t.basis }

// Pin adds a snapshot to the transaction, and brings the writes up to its catalog. dropped lists
// the objects that the transaction itself has just dropped.
func (t *Transaction) Pin(cancel *env.Cancel, s *Snapshot, dropped []catalog.ID) error {
	if err := s.Pin(cancel); err != nil {
		return err
	}
	t.snapshots = append(t.snapshots, s.Retain())
	t.Writes.Follow(s.Catalog(), dropped)
	return nil
}

// Buffer keeps a statement's writes until the commit. basis is the snapshot that the statement read.
func (t *Transaction) Buffer(writes []client.Write, basis *Snapshot) error {
	if AnyGuarded(writes) {
		t.basis = t.Older(t.basis, basis)
	}
	return t.Writes.Add(writes)
}

// AnyGuarded reports whether some write depends on rows that were read, and so can conflict.
func AnyGuarded(writes []client.Write) bool {
	return slices.ContainsFunc(writes, func(w client.Write) bool { return w.Guarded })
}

// Older returns the one of two snapshots that was pinned first. The first may be nil.
func (t *Transaction) Older(a, b *Snapshot) *Snapshot {
	if a == nil || slices.Index(t.snapshots, b) < slices.Index(t.snapshots, a) {
		return b
	}
	return a
}

// Untouched reports whether the transaction is implicit and has neither read nor written.
func (t *Transaction) Untouched() bool {
	return !t.Explicit && t.Isolation == Undecided && len(t.snapshots) == 0 && t.Writes.Len() == 0 && t.Draft.Empty()
}

// Reset releases the transaction's snapshots and forgets its reads, its writes and its DDL.
func (t *Transaction) Reset() {
	for _, pinned := range t.snapshots {
		pinned.Release()
	}
	t.snapshots = nil
	t.basis = nil
	t.Isolation = Undecided
	t.Writes = WriteBuffer{Space: t.Writes.Space}
	t.ListedKeys = nil
	t.Draft = Draft{}
	t.Reads = Reads{}
	t.Deferred = Deferred{}
}

// AsReadCommitted runs work as if the transaction were READ COMMITTED, whatever snapshots it has pinned.
func (t *Transaction) AsReadCommitted(work func() error) error {
	isolation, snapshots := t.Isolation, t.snapshots
	defer func() { t.Isolation, t.snapshots = isolation, snapshots }()
	t.Isolation, t.snapshots = ReadCommitted, nil
	return work()
}
