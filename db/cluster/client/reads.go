package client

import (
	"cmp"
	"fmt"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// HoldLatest holds a state that has everything acknowledged before the call. Release it.
func (c *Cluster) HoldLatest(cancel *env.Cancel) (*replica.Hold, error) {
	if c.confirms != nil {
		if _, err := c.connected(cancel); err != nil {
			return nil, err
		}
		hold := c.follower.Replica.Hold()
		if c.confirms(hold.State) {
			return hold, nil
		}
		hold.Release()
	}
	// The reply to an empty request follows every entry that was acknowledged before it.
	if _, err := c.ask(cancel, protocol.Request{}); err != nil {
		return nil, err
	}
	return c.follower.Replica.Hold(), nil
}

// Hold holds the newest state that this process has heard of, which may be behind. Release it.
func (c *Cluster) Hold() *replica.Hold { return c.follower.Replica.Hold() }

// Current is like Hold, but only the result's metadata may be read.
func (c *Cluster) Current() *state.State { return c.follower.Replica.Current() }

// AwaitState holds the first state for which pending returns 0. For any other state, pending returns
// the epoch that it waits for, which the leader is asked to hurry. Release the result.
func (c *Cluster) AwaitState(cancel *env.Cancel, pending func(*state.State) (state.Epoch, error)) (*replica.Hold, error) {
	for {
		hold := c.follower.Replica.Hold()
		epoch, err := pending(hold.State)
		if epoch == 0 && err == nil {
			return hold, nil
		}
		hold.Release()
		if err != nil {
			return nil, err
		}
		l, err := c.connected(cancel)
		if err != nil {
			return nil, err
		}
		l.session.Send(protocol.ToMeta{Hurry: epoch})
		const cancelled, readOnly = 2, 3 // their positions below
		switch env.WaitAny(c.env, env.Forever, hold.Changed, l.session.Closed, cancel, &l.readOnly) {
		case cancelled:
			return nil, cancel.Err()
		case readOnly:
			return nil, protocol.ErrStoreFull.WithDetail("This needs a change that cannot be committed until then. SET visibility_mode = checkpoint reads without it.")
		}
	}
}

// FailureUpstream returns an error if one of these jobs, or one that they read, is paused or has
// stopped. Waiting for them is then pointless.
func FailureUpstream(s *state.State, ids []catalog.ID) error {
	for _, job := range s.Upstream(ids) {
		relation := s.Catalog.Relation(job.ID)
		name := relation.Name
		if job.Crashes.Quarantined() {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%q is set aside after crashing: %s", name, job.Failure.Message).
				WithHint("Resume or drop it, or SET visibility_mode = checkpoint to read what it last committed.")
		}
		if failure := outdatedFailure(s, job); failure != nil {
			stopped := *failure
			stopped.Message = fmt.Sprintf("%q has stopped: %s", name, failure.Message)
			return &stopped
		}
		if relation.Job.Paused {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%q is paused, and so is behind its inputs", name).
				WithHint("Resume it, or SET visibility_mode = checkpoint to read what it last committed.")
		}
		if job.Failure != nil {
			return sqlerr.New(job.Failure.Code, "%q has stopped: %s", name, job.Failure.Message).
				WithHint("It restarts by itself once the cause is gone. SET visibility_mode = checkpoint to read what it last committed.")
		}
	}
	return nil
}

// outdatedFailure returns why an outdated job is not being rebuilt, or why its rebuild is failing, or nil.
func outdatedFailure(s *state.State, job *state.Job) *sqlerr.Error {
	if !job.Outdated {
		return nil
	}
	if replacement := s.Catalog.ReplacementOf(job.ID); replacement != nil {
		return cmp.Or(s.Job(replacement.Successor).Failure, s.Job(replacement.Difference).Failure)
	}
	return job.Failure
}

// CutEpoch ends an epoch at the present, and waits until that is durable.
func (c *Cluster) CutEpoch(cancel *env.Cancel) error {
	_, err := c.ask(cancel, protocol.Request{Cut: true})
	return err
}

// Pulse asks for an epoch to be cut, and does not wait.
func (c *Cluster) Pulse() { c.tell(protocol.ToMeta{Pulse: true}) }
