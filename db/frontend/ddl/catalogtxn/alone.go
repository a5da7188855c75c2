package catalogtxn

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// NotAloneError refuses a statement that cannot be part of a larger transaction. It wraps a 25001.
type NotAloneError struct{ cause *sqlerr.Error }

func (e *NotAloneError) Error() string { return e.cause.Error() }

func (e *NotAloneError) Unwrap() error { return e.cause }

// RequireAlone fails unless the statement is the whole of its transaction. It is for a statement that
// cannot wait for a COMMIT, or that could fail after one.
func (tx *Txn) RequireAlone(what string) error {
	if !tx.Options.InTransaction {
		return nil
	}
	return &NotAloneError{sqlerr.New(sqlerr.ActiveTransaction, "%s cannot run inside a transaction block", what)}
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
