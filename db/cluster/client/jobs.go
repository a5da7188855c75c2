package client

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// ErrCatalogChanged says to plan a catalog change again, on a new snapshot.
var ErrCatalogChanged = errors.New("the catalog has changed")

// Job starts a relation's job, or gives an existing table a new plan.
type Job struct {
	ID   catalog.ID
	Plan *plan.Job
	// Rows are a new table's first rows, which commit with it.
	Rows []Write
	// ResetWatermark is as in state.JobSpec.
	ResetWatermark bool
}

// Alteration is a catalog change with all that commits in the same log entry.
type Alteration struct {
	Change *catalog.Change
	Jobs   []Job
	// Writes are made on the changed catalog, and ReadAt is as for Commit.
	Writes []Write
	ReadAt state.Position
	// Rewrites come before the Writes. Their tables are among the Jobs and the Unwritten.
	Rewrites []Rewrite
	// Unwritten lists the tables whose rows the change relies on.
	Unwritten []catalog.LastWrite
	// Read lists more such tables, which were read within an epoch.
	Read []protocol.TableRead
	// Checked lists the new unique indexes that the Writes are known to fit, though they may have no Claims in them.
	Checked []catalog.ID
	// Holder, unless nil, is a session whose locks must still be held.
	Holder *Locks
}

// ReserveIDs sets aside the ids from a catalog's next one up to below, unless the catalog has changed.
func (c *Cluster) ReserveIDs(cancel *env.Cancel, on *catalog.Catalog, below catalog.ID) error {
	err := c.Alter(cancel, &catalog.Change{Base: on.Version, ReserveBelow: below}, nil)
	if sqlerr.Is(err, sqlerr.StatementCompletionUnknown) {
		return cmp.Or(cancel.Err(), ErrCatalogChanged) // ids that nobody uses do no harm
	}
	return err
}

// Alter makes a catalog change durable. Dropping a relation drops its job and its data.
// A foreground job is dropped if this frontend's session ends before its backfill does.
func (c *Cluster) Alter(cancel *env.Cancel, change *catalog.Change, jobs []Job) error {
	return c.CommitAlteration(cancel, Alteration{Change: change, Jobs: jobs})
}

// CommitAlteration is Alter and Commit in one: all of it becomes durable, or none.
func (c *Cluster) CommitAlteration(cancel *env.Cancel, a Alteration) error {
	connected := c.connected
	if a.Holder != nil {
		connected = a.Holder.connected
	}
	l, err := connected(cancel)
	if err != nil {
		return err
	}
	request := protocol.Request{Alter: &state.Alter{Change: a.Change}, Unwritten: a.Unwritten, Read: a.Read}
	rows := slices.Clip(a.Writes)
	for _, job := range a.Jobs {
		request.Alter.Jobs = append(request.Alter.Jobs, state.JobSpec{ID: job.ID, Plan: job.Plan, ResetWatermark: job.ResetWatermark})
		rows = append(rows, job.Rows...)
	}
	u := l.newUploader(cancel)
	for _, rewrite := range a.Rewrites {
		if err == nil {
			err = u.addRewrite(rewrite, request.Alter.Jobs)
		}
	}
	if err == nil {
		request.Write, err = u.finish(PendingBatch{Writes: rows})
	}
	if errors.Is(err, errSessionEnded) {
		err = ErrCatalogChanged
	}
	if err != nil || l.session.Closed.Err() != nil || c.env.Fault("ddl.plan_again") {
		u.release()
		return cmp.Or(err, ErrCatalogChanged)
	}
	request.Write.ReadAt = a.ReadAt
	for _, index := range a.Checked {
		request.Write.Keys = append(request.Write.Keys, protocol.Keys{Table: index})
	}
	reply, err := l.change(cancel, request, u.release)
	if err == nil && reply.Stale {
		return ErrCatalogChanged
	}
	return err
}

// AwaitCreated waits until a new job has taken in what its inputs held when it was created, and
// if it is a successor, until it has taken its view's place.
func (c *Cluster) AwaitCreated(cancel *env.Cancel, r *catalog.Relation) error {
	if c.env.Fault("ddl.stall_before_wait") {
		env.WaitAny(c.env, time.Second, cancel)
	}
	hold, err := c.AwaitState(cancel, func(s *state.State) (state.Epoch, error) {
		switch job := s.Job(r.ID); {
		case job == nil && r.Replacement != nil && s.Catalog.Succeeded(*r.Replacement):
			return 0, nil
		case job == nil:
			return 0, sqlerr.New(sqlerr.QueryCanceled, "the creation was interrupted, and %q is gone", r.Name).
				WithDetail("It was cancelled or dropped, or the cluster changed its meta leader, before the backfill ended.")
		case !s.Unfinished(job) && !job.Loading:
			return 0, nil
		case job.Failure != nil:
			return 0, job.Failure
		case r.Replacement != nil && s.Job(r.Replacement.Difference).Failure != nil:
			return 0, s.Job(r.Replacement.Difference).Failure
		default:
			return job.Start, FailureUpstream(s, job.Inputs)
		}
	})
	hold.Release()
	return err
}
