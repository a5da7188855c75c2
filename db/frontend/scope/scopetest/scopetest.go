// Package scopetest gives tests a scope with no server behind it: a cluster's state is a value in
// memory, whose relations have no rows and whose jobs never run.
package scopetest

import (
	"log/slog"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/types"
)

// Cluster is the state of a new store, and the changes that a test has made to it.
type Cluster struct {
	State *state.State
	env   env.Env
}

// New returns a cluster that has only the default database and root.
func New() *Cluster {
	return &Cluster{State: state.New(), env: env.Real(slog.New(slog.DiscardHandler))}
}

// Alter applies a change to the catalog. Its jobs are backfilling until FinishBackfills.
func (c *Cluster) Alter(change *catalog.Change, jobs ...client.Job) {
	alter := &state.Alter{Change: change}
	for _, job := range jobs {
		alter.Jobs = append(alter.Jobs, state.JobSpec{ID: job.ID, Plan: job.Plan})
	}
	c.State = c.State.Apply(state.Op{Alter: alter})
}

// FinishBackfills marks every job as created.
func (c *Cluster) FinishBackfills() {
	for _, job := range c.State.Jobs() {
		job.Backfill = nil
	}
}

// Caller returns a session of a user in the default database. It has no cluster and no client.
func (c *Cluster) Caller(t testing.TB, user string) *scope.Caller {
	t.Helper()
	values, err := scope.NewSettings(c.State.Catalog, c.State.Catalog.FindUser(user), catalog.DefaultDatabase)
	if err != nil {
		t.Fatal(err)
	}
	options := &scope.Options{ChunkRows: types.ChunkRows}
	options.External.Keys = secret.Fixed(secret.Key{1})
	return &scope.Caller{
		Env: c.env, Options: options, Cancel: new(env.Cancel), Settings: values, Txn: new(txn.Transaction),
		Memory: memory.NewBudget(memory.DefaultBytes),
	}
}

// Snapshot returns the present state as a snapshot, which is never released.
func (c *Cluster) Snapshot() *txn.Snapshot {
	s := &txn.Snapshot{Snapshot: snapshot.Detached(c.env, nil, c.State)}
	return s.Retain()
}

// Scope returns a statement's scope on the present state.
func (c *Cluster) Scope(t testing.TB, caller *scope.Caller) *scope.Scope {
	t.Helper()
	sc, err := scope.New(caller, c.Snapshot(), c.State.Catalog)
	if err != nil {
		t.Fatal(err)
	}
	return sc
}
