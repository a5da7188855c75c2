package scope

import (
	"errors"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/advisory"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var (
	errLockTimeout      = sqlerr.New(sqlerr.LockNotAvailable, "canceling statement due to lock timeout")
	errConcurrentUpdate = sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
				WithHint("Run the transaction again.")
)

// Isolation returns the transaction's level: the one that its first read fixed, or else the one that is set.
func (caller *Caller) Isolation() txn.Isolation {
	switch {
	case caller.Txn.Isolation != txn.Undecided:
		return caller.Txn.Isolation
	case caller.Settings.Get(settings.TransactionIsolation) == "repeatable read":
		return txn.RepeatableRead
	}
	return txn.ReadCommitted
}

// Lock asks the leader for locks, and waits for no longer than lock_timeout.
func (caller *Caller) Lock(lock protocol.Lock) (*protocol.Reply, error) {
	if limit := caller.Settings.LockTimeout; limit > 0 {
		restore := caller.Limit(caller.Cancel, limit, errLockTimeout)
		defer restore()
	}
	return caller.Locks.Acquire(caller.Cancel, lock)
}

// InLockingScope is InScope for a statement that takes row locks through its scope. It runs the statement
// again when a row turns out to have changed, unless the transaction is bound to its snapshot.
func (caller *Caller) InLockingScope(lone bool, work func(*Scope) error) error {
	locks := rowlock.New(caller.Locks, caller)
	locks.Listed, locks.MaxListed = &caller.Txn.ListedKeys, caller.Options.MaxListedKeys()
	for {
		plannedBefore := locks.PlannedOn
		err := caller.inRecentScope(func(sc *Scope) error {
			// The snapshot may have come from a leader that knows nothing of the session's locks.
			if err := caller.Locks.Err(); err != nil {
				return err
			}
			locks.PlannedOn = sc.Snapshot.Catalog().Version
			locks.Pinned = !lone && caller.Isolation() == txn.RepeatableRead
			locks.Restart()
			sc.RowLocks = locks
			return work(sc)
		})
		// A default is computed before its table is locked, so DDL may have dropped its column and sequence meanwhile.
		if errors.Is(err, protocol.ErrSequenceDropped) && locks.PlannedOn != plannedBefore {
			err = rowlock.ErrStale
		}
		switch {
		case errors.Is(err, rowlock.ErrSkipped):
			caller.Env.Probe("frontend: a statement skips locked rows")
			continue
		case !errors.Is(err, rowlock.ErrStale):
			return err
		case locks.Pinned && len(caller.Txn.Snapshots()) > 0:
			return errConcurrentUpdate
		}
		caller.Env.Probe("frontend: a statement looks again under its locks")
	}
}

// call evaluates a function that depends on the session or the catalog.
func (sc *Scope) call(call *expr.Expr, args []types.Datum) (types.Datum, error) {
	if advisory.IsFunction(call.Name) {
		return sc.Caller.Advisory.Call(call.Name, sc.Database.ID, args)
	}
	return sc.System.Call(call, args)
}
