package client

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// PendingBatch is what one log entry commits for a sink writer or a CDC reader: the next progress of
// some transfers, with the writes and the rejected rows that go with it.
type PendingBatch struct {
	Progress   []state.ConnectorProgress
	Writes     []Write
	Rejections []Rejection
	Stages     []Stage
	// Spool, unless nil, has writes that come before the others.
	Spool *Spool
}

// Stage is a state.Stage whose rows, if it has any, have yet to be uploaded.
type Stage struct {
	Job   catalog.ID
	Table state.TableID
	Clear bool
	Rows  *storage.Batch
}

// Rejection is a rejected row under a key that no other has.
type Rejection struct {
	Key []byte
	state.RejectedRow
}

// Advance makes a batch durable, all or nothing. It fails with 40001 if the progress of one of its
// transfers, or the definition of one of its tables, has changed.
func (c *Cluster) Advance(cancel *env.Cancel, batch PendingBatch) error {
	connected := c.connected
	if batch.Spool != nil {
		connected = batch.Spool.connected
	}
	_, err := c.commit(cancel, connected, batch, func(*protocol.Write) {})
	return err
}

// advanceOf returns the op for a batch's progress, or nil if it has none, and adds its staged and rejected rows to an upload.
func (c *Cluster) advanceOf(upload *storage.Upload, batch PendingBatch) (advance *state.Advance, err error) {
	if batch.Progress != nil {
		advance = &state.Advance{Transfers: batch.Progress}
	}
	for _, stage := range batch.Stages {
		ssts, err := upload.AddBatch(stage.Rows, c.follower.Replica.Current().Epoch)
		if err != nil {
			return nil, err
		}
		advance.Stages = append(advance.Stages, state.Stage{Job: stage.Job, Table: stage.Table, Clear: stage.Clear, SSTs: ssts})
	}
	if batch.Rejections != nil {
		invariant.Check(advance != nil, "client: a batch has rejected rows but no progress")
		var rows storage.Batch
		for _, rejection := range batch.Rejections {
			rows.Put(rejection.Key, codec.Encode(rejection.RejectedRow))
		}
		advance.Rejected, err = upload.AddBatch(&rows, c.follower.Replica.Current().Epoch)
	}
	return advance, err
}

// AwaitReady waits until a relation's transfer is ready and needs no snapshot, and otherwise returns what
// stops it. A snapshot that has copied rows is waited for through an outage, since it will be resumed.
func (c *Cluster) AwaitReady(cancel *env.Cancel, r *catalog.Relation) (failure *sqlerr.Error, err error) {
	hold, err := c.AwaitState(cancel, func(s *state.State) (state.Epoch, error) {
		t := s.ProgressOf(r.ID)
		switch {
		case t == nil || t.Cleanup != nil:
			return 0, sqlerr.New(sqlerr.QueryCanceled, "the creation was interrupted, and %q is gone", r.Name)
		case t.Current():
			return 0, nil
		}
		failure = t.Failure
		if failure == nil && r.Mirror != nil {
			failure = s.ProgressOf(r.Mirror.Source).Failure
		}
		if failure != nil && failure.Code == sqlerr.ConnectionFailure && t.Snapshot != nil && t.Snapshot.From > 0 {
			failure = nil
		}
		if failure != nil {
			return 0, nil
		}
		return s.Epoch, nil
	})
	hold.Release()
	return failure, err
}

// RowIDVector returns n row ids that nobody else will get.
func (c *Cluster) RowIDVector(cancel *env.Cancel, n int) (*types.Vector, error) {
	first, err := c.RowIDs(cancel, n)
	ids := types.NewVector(types.Int64, n)
	for i := range int64(n) {
		ids.Ints = append(ids.Ints, first+i)
	}
	return ids, err
}

// sinksInto returns the sinks that write to any of these jobs.
func sinksInto(s *state.State, jobs []*state.Job) (sinks []catalog.ID) {
	for _, t := range s.Transfers {
		if r := s.Catalog.Relation(t.ID); r != nil && r.Delivery != nil &&
			slices.ContainsFunc(jobs, func(job *state.Job) bool { return job.ID == r.Delivery.Table }) {
			sinks = append(sinks, t.ID)
		}
	}
	return sinks
}

// FedBySinks reports whether a sink writes to a table upstream of some relations.
func FedBySinks(s *state.State, relations []catalog.ID) bool {
	return len(s.Transfers) > 0 && len(sinksInto(s, s.Upstream(relations))) > 0
}

// AwaitSinks waits until every write that a state has upstream of some relations has come through
// the sinks into tables on its way, and returns a state that has what they wrote. A sink that is
// stuck is not waited for. Only the result's metadata may be read.
func (c *Cluster) AwaitSinks(cancel *env.Cancel, s *state.State, relations []catalog.ID) (_ *state.State, err error) {
	if len(s.Transfers) == 0 {
		return s, nil
	}
	for _, sink := range sinksInto(s, s.Upstream(relations)) {
		s, err = c.AwaitSinks(cancel, s, []catalog.ID{sink})
		if err != nil {
			return nil, err
		}
		var lastWrite state.Epoch
		for _, job := range s.Upstream([]catalog.ID{sink}) {
			lastWrite = max(lastWrite, job.LastWrite)
			if job.Backfill == nil {
				lastWrite = max(lastWrite, job.Start) // a view that is replaced changes at its new start
			}
		}
		hold, err := c.AwaitState(cancel, func(current *state.State) (state.Epoch, error) {
			if isBehind(current, sink, lastWrite) {
				return lastWrite, nil
			}
			return 0, nil
		})
		if err != nil {
			return nil, err
		}
		s = hold.State
		hold.Release()
	}
	return s, nil
}

// isBehind reports whether a sink that is moving has yet to deliver some of an epoch.
func isBehind(s *state.State, sink catalog.ID, epoch state.Epoch) bool {
	job := s.Job(sink)
	t := s.ProgressOf(sink)
	if job == nil || !t.Ready || t.Failure != nil || FailureUpstream(s, []catalog.ID{sink}) != nil {
		return false
	}
	next, pending := job.Log.Next(state.Epoch(t.Position))
	return pending && next <= epoch || s.Frontiers().Of(job) < epoch
}
