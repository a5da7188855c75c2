package catalogtxn

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// NotAloneError refuses a statement that cannot be part of a larger transaction. It wraps a 25001.
type NotAloneError struct {
	cause *sqlerr.Error
	// AwaitsJob says that the statement needs a job of its own query to have been built, as FLUSH would.
	AwaitsJob bool
}

func (e *NotAloneError) Error() string { return e.cause.Error() }

func (e *NotAloneError) Unwrap() error { return e.cause }

// RequireAlone fails unless the statement is the whole of its transaction. It is for a statement that
// cannot wait for a COMMIT, or that could fail after one.
func (tx *Txn) RequireAlone(what string) error {
	if !tx.Options.InTransaction {
		return nil
	}
	return &NotAloneError{cause: sqlerr.New(sqlerr.ActiveTransaction, "%s cannot run inside a transaction block", what)}
}

// RequireBuilt fails if a relation's backfill starts only at COMMIT. It is for a statement that could
// hold that backfill back, and so keep the COMMIT waiting for ever.
func (tx *Txn) RequireBuilt(r *catalog.Relation) error {
	if !tx.Options.InTransaction || !tx.Scope.Uncommitted(r) || r.Kind == catalog.Table || r.Kind == catalog.Source {
		return nil
	}
	cause := sqlerr.New(sqlerr.ActiveTransaction, "%q is not built until COMMIT, and cannot be paused, limited or moved before", r.Name).
		WithHint("Run this after COMMIT.")
	return &NotAloneError{cause: cause, AwaitsJob: true}
}

// AtCommit runs what a new relation needs done outside the cluster, just before the change is committed.
func (tx *Txn) AtCommit(r *catalog.Relation, effect func() error) error {
	if !tx.Options.InTransaction {
		return effect()
	}
	tx.effects = append(tx.effects, txn.Effect{Relation: r.ID, Run: func() error {
		tx.Options.Unlocked = nil // the statement has ended, and holds no lock
		return effect()
	}})
	return nil
}
