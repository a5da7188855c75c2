// Package scope is what one statement runs in: a snapshot, the catalog that came with it, and the
// user's settings and privileges.
//
// A session owns one Caller, and opens a Scope from it for each piece of work. Planning, DML, DDL
// and feeds see the session only through these two. Both belong to the session's task.
//
// Privileges are enforced at three gates. Each refuses what it has no rule for, unless the user is a
// superuser. The session sees every statement, Scope.Binding every name that a query uses, and
// package catalogtxn every change of the catalog. Package system guards its own relations.
package scope

import (
	"time"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/sequence"
	"github.com/freshet-db/freshet/db/frontend/system"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Scope is the catalog as one statement sees it, and the snapshot that it came from.
type Scope struct {
	Caller   *Caller
	Snapshot *txn.Snapshot
	Catalog  *catalog.Catalog
	Database *catalog.Database
	// Rights are the current user's. They may come from a later catalog.
	Rights *access.Rights
	Names  *resolve.Names
	// System computes the system relations, and the functions that depend on the session.
	System system.Context
	// Needs lists the privileges that the statement has used through Require.
	Needs []catalog.Need
	// RowLocks is nil outside InLockingScope.
	RowLocks *rowlock.Statement
	// RowChanges is what the statement's writes leave for foreign keys to act on, and PutOff the checks that they defer.
	RowChanges []*txn.RowChanges
	PutOff     []txn.Check
}

// New returns a scope that takes its objects from a snapshot, and the right to use them from a
// catalog. Both get the transaction's own DDL on top. The snapshot must stay retained while the scope is in use.
func New(caller *Caller, from *txn.Snapshot, rights *catalog.Catalog) (*Scope, error) {
	objects, err := caller.Drafted(from.Catalog())
	if err != nil {
		return nil, err
	}
	rights, err = caller.Drafted(rights)
	if err != nil {
		return nil, err
	}
	values := caller.Settings
	if err := values.Who.Check(rights); err != nil {
		return nil, err
	}
	database := objects.Database(values.Database)
	if database == nil {
		return nil, resolve.ErrNoDatabase(values.Get(settings.CurrentDatabase)).
			WithDetail("It was dropped after this session connected.")
	}
	if caller.hasLostTemporaries(from.Catalog()) {
		return nil, ErrTemporariesLost
	}
	sc := &Scope{
		Caller:   caller,
		Snapshot: from,
		Catalog:  objects,
		Database: database,
		Rights:   access.Of(rights, values.Who.Current()),
	}
	sc.System = system.NewContext(from.Snapshot, objects, database, values.searchPath, sc.Rights, caller.System)
	sc.Names = &sc.System.Names
	sc.Names.TemporarySchema = caller.TemporarySchema
	sc.System.Sequences = sequence.Calls{Session: &caller.Sequences, Host: caller, Names: sc.Names}
	return sc, nil
}

// Pin adds the scope's snapshot to those of the transaction. dropped lists the objects that the
// transaction has just dropped.
func (sc *Scope) Pin(dropped []catalog.ID) error {
	return sc.Caller.Txn.Pin(sc.Caller.Cancel, sc.Snapshot, dropped)
}

// Space returns where the statement keeps what may not fit in memory.
func (sc *Scope) Space() *spill.Space { return sc.Caller.Txn.Writes.Space }

// Evaluation returns the context of a statement's expressions. A cursor's context outlives the
// statement, so it asks the caller for the cancellation token each time.
func (sc *Scope) Evaluation(params []types.Datum) *expr.Context {
	caller := sc.Caller
	return &expr.Context{
		Zone:          caller.Settings.Zone,
		NowMicros:     caller.Txn.StartMicros,
		ElapsedMicros: caller.Txn.ElapsedMicros,
		Params:        params,
		Random:        caller.Env.Random,
		NextValues:    sc.System.Sequences.Next,
		Session:       sc.call,
		Sleep:         func(d time.Duration) error { return env.Pause(caller.Env, caller.Cancel, d) },
		Memory:        caller.Memory.Queries,
		Interrupted:   func() error { return caller.Cancel.Err() },
	}
}

// CheckCreated refuses a relation that is still backfilling.
func (sc *Scope) CheckCreated(r *catalog.Relation) error {
	if sc.Snapshot.Creating(r.ID) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s %q is still being created", resolve.KindName(r), r.Name).
			WithHint("Wait for its backfill to end, or drop it.")
	}
	return nil
}

// EstimateRows guesses the size of a stored or system relation.
func (sc *Scope) EstimateRows(id catalog.ID) float64 {
	if id < catalog.FirstUserID {
		return system.EstimateRows(sc.Catalog, id)
	}
	return sc.Snapshot.EstimateRows(id)
}
