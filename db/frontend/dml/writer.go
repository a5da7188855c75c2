// Package dml runs INSERT, UPDATE, DELETE, TRUNCATE and the writing half of COPY, and commits writes.
//
// A statement's query gives whole rows. A mutation turns those into changes to the table, and checks
// them against NOT NULL, the primary key and the unique indexes. Foreign keys are upheld in further steps,
// and deferred constraints at the commit. A statement that fails commits nothing.
//
// Rows, and the sets of keys by which they are checked, spill to the transaction's scratch files as they grow.
//
// Inside a transaction a statement locks the rows that it changes, and the changes are buffered. A lone
// statement, which is the whole of its transaction, commits at once. It takes locks only if someone is
// in its way, and retries its own conflicts.
package dml

import (
	"cmp"
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Writer runs the writes of one session.
type Writer struct{ caller *scope.Caller }

// NewWriter returns a session's writer.
func NewWriter(caller *scope.Caller) *Writer { return &Writer{caller: caller} }

// computeWrites works out what a statement would do. Along with a unique violation, it may return what was refused.
type computeWrites func(*scope.Scope) (effect, error)

// write buffers a statement's writes or, if it is alone in its transaction, commits them.
func (wr *Writer) write(lone bool, compute computeWrites) error {
	if lone {
		return wr.writeAlone(compute)
	}
	ran, err := wr.lockAndBuffer(compute)
	if err != nil {
		return err
	}
	return wr.enforce(ran)
}

// lockAndBuffer adds writes to the transaction, and returns the scope of the run that made them.
func (wr *Writer) lockAndBuffer(compute computeWrites) (ran *scope.Scope, err error) {
	err = wr.caller.InLockingScope(false, func(sc *scope.Scope) error {
		ran = sc
		e, err := compute(sc)
		if err != nil {
			return e.awaitKeyHolders(sc, err)
		}
		return wr.buffer(sc, e)
	})
	return ran, err
}

// buffer takes the locks of a run, and then adds its writes to the transaction.
func (wr *Writer) buffer(sc *scope.Scope, e effect) error {
	if err := e.lock(sc, wr.caller.Isolation() == txn.ReadCommitted); err != nil {
		return err
	}
	for _, check := range sc.PutOff {
		if err := wr.caller.Txn.Deferred.Add(sc.Space(), check); err != nil {
			return err
		}
	}
	return wr.caller.Txn.Buffer(e.writes, e.basis)
}

// finishAlone upholds the constraints for a lone statement whose writes have been buffered, and commits.
func (wr *Writer) finishAlone(ran *scope.Scope) error {
	if err := wr.enforce(ran); err != nil {
		return err
	}
	if err := wr.CheckDeferred(); err != nil {
		return err
	}
	return wr.CommitBuffered()
}

// maxLargeAttempts ends the retries of a write whose keys are unlisted. It conflicts with any write to its table
// during its commit, and a connector, which takes no locks, may make one every time.
const maxLargeAttempts = 3

func isUnlisted(w client.Write) bool { return w.Unlisted }

// writeAlone runs a statement until it commits without a conflict.
func (wr *Writer) writeAlone(compute computeWrites) error {
	caller := wr.caller
	var writes []client.Write
	// contended says that another writer has been in the way, so that the statement now locks first.
	contended := false
	// unfinished is the scope of a run whose constraints take further steps.
	var unfinished *scope.Scope
	attempt := func(sc *scope.Scope) error {
		unfinished, writes = nil, nil
		e, err := compute(sc)
		if err != nil {
			return e.awaitKeyHolders(sc, err)
		}
		if sc.RowChanges != nil || sc.PutOff != nil {
			unfinished = sc
			caller.Txn.Isolation = txn.ReadCommitted
			return wr.buffer(sc, e)
		}
		e.writes = slices.DeleteFunc(slices.Clone(e.writes), func(w client.Write) bool { return !txn.OutlastsCommit(w) })
		writes = e.writes
		if !contended && !sc.RowLocks.HasClauses() && e.commitShowsLocks() {
			if err := caller.Cancel.Err(); err != nil {
				return err
			}
			err := caller.Locks.TryCommit(caller.Cancel, readAt(e.basis), writes, sc.RowLocks.PlannedOn)
			if !errors.Is(err, client.ErrLockedOut) {
				return err
			}
			contended = true
		}
		if err := e.lock(sc, false); err != nil {
			return err
		}
		return wr.commitWrites(e.basis, writes)
	}
	for conflicts := 1; ; conflicts++ {
		mark := caller.Locks.Mark()
		err := caller.InLockingScope(true, attempt)
		if unfinished != nil {
			if err == nil {
				err = wr.finishAlone(unfinished)
			}
			caller.Txn.Reset()
		}
		caller.Locks.ReleaseFrom(mark)
		caller.Txn.ListedKeys = nil
		if err == nil {
			wr.flushImplicitly(writes)
			return nil
		}
		if !sqlerr.Is(err, sqlerr.SerializationFailure) {
			return err
		}
		caller.Locks.ForgetAdmitted()
		if caller.Locks.Err() != nil || conflicts >= maxLargeAttempts && slices.ContainsFunc(writes, isUnlisted) {
			return err
		}
		caller.Env.Probe("frontend: a lone statement retries")
		contended = true
		if err := caller.BackOff(conflicts); err != nil {
			return err
		}
	}
}

// commitWrites commits writes whose locks are held.
func (wr *Writer) commitWrites(basis *txn.Snapshot, writes []client.Write) error {
	switch {
	case len(writes) == 0:
		return cmp.Or(wr.caller.Locks.Err(), wr.caller.Locks.AwaitAdmitted(wr.caller.Cancel))
	case wr.caller.Cancel.Err() != nil:
		return wr.caller.Cancel.Err()
	}
	return wr.caller.Locks.Commit(wr.caller.Cancel, readAt(basis), writes)
}

// flushImplicitly waits for views to show committed writes, if the session asks for that.
// The writes stand whatever becomes of the wait, so a failure is only a warning.
func (wr *Writer) flushImplicitly(writes []client.Write) {
	if len(writes) == 0 || !wr.caller.Settings.Is(settings.ImplicitFlush) {
		return
	}
	var tables []catalog.ID
	for _, w := range writes {
		if !slices.Contains(tables, w.Table.ID) {
			tables = append(tables, w.Table.ID)
		}
	}
	if err := wr.caller.Flush(tables); err != nil {
		wr.caller.Warn(sqlerr.New(sqlerr.Warning, "stopped waiting for views: %v", err).
			WithDetail("The write has committed, but some views may not show it yet."))
	}
}

// CommitBuffered commits the writes that the transaction has buffered. The caller then ends or resets the
// transaction.
func (wr *Writer) CommitBuffered() error {
	if err := wr.caller.Txn.Writes.Err(); err != nil {
		return err
	}
	writes := wr.caller.Txn.Writes.Merged()
	for attempt := 1; ; attempt++ {
		settled, err := wr.settleTruncations(writes, client.Alteration{})
		if err == nil {
			err = wr.commitWrites(wr.caller.Txn.Basis(), settled)
		}
		if err == nil {
			break
		}
		if !errors.Is(err, client.ErrCatalogChanged) {
			return err
		}
		if err := wr.caller.BackOff(attempt); err != nil {
			return err
		}
	}
	wr.warnOfOvertaken(wr.caller.Txn.Writes.Timed())
	wr.flushImplicitly(writes)
	return nil
}

// CommitWith is CommitBuffered for a transaction that has run DDL.
func (wr *Writer) CommitWith(a client.Alteration) (err error) {
	t := wr.caller.Txn
	if err := cmp.Or(t.Writes.Err(), wr.caller.Cancel.Err()); err != nil {
		return err
	}
	a.Holder = wr.caller.Locks
	a.Writes, err = wr.settleTruncations(t.Writes.Merged(), a)
	if err != nil {
		return err
	}
	if basis := t.Basis(); basis != nil {
		a.ReadAt = basis.ReadAt()
	}
	return wr.caller.Cluster.CommitAlteration(wr.caller.Cancel, a)
}

// FlushCommitted waits for views to show what CommitWith has written, if the session asks for that.
func (wr *Writer) FlushCommitted() {
	if wr.caller.Settings.Is(settings.ImplicitFlush) {
		wr.flushImplicitly(wr.caller.Txn.Writes.Merged())
	}
}
