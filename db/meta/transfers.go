package meta

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// dealTransfers gives each transfer that has work to one compute node. A node that has lost one
// may go on for a while: its versions, and the position in a sink's target, make that harmless.
func (l *leader) dealTransfers() {
	dealt := map[*session][]catalog.ID{}
	for _, t := range l.durable.Transfers {
		if workers := l.couriersFor(t); len(workers) > 0 {
			worker := workers[int(t.ID)%len(workers)]
			dealt[worker] = append(dealt[worker], t.ID)
		}
	}
	for _, s := range l.sessions.all {
		if !slices.Equal(s.transfers, dealt[s]) {
			s.transfers = dealt[s]
			s.conn.Send(protocol.FromMeta{Transfers: &protocol.Transfers{IDs: s.transfers}})
		}
	}
}

func (l *leader) couriersFor(t *state.Transfer) []*session {
	r, job := l.durable.Catalog.Relation(t.ID), l.durable.Job(t.ID)
	workers := l.sessions.withRole(protocol.Compute)
	switch {
	case r == nil:
		return workers
	case r.Job.Paused, job != nil && job.Backfill != nil, r.Mirror != nil && t.Position > 0:
		return nil // a mirror that has its snapshot is carried on by its source's courier
	}
	group := cmp.Or(r.Job.ResourceGroup, catalog.DefaultResourceGroup)
	return slices.DeleteFunc(workers, func(s *session) bool { return s.ResourceGroup != group })
}

// checkAdvance refuses to move transfers that have changed since their courier saw them.
func (l *leader) checkAdvance(advance *state.Advance) *sqlerr.Error {
	if advance == nil {
		return nil
	}
	for _, t := range advance.Transfers {
		if current := l.head.Transfer(t.ID); current == nil || current.Version != t.Version {
			l.env.Probe("meta.courier_fenced")
			return protocol.ErrSuperseded
		}
	}
	return nil
}

func (l *leader) advance(advance *state.Advance) {
	for _, t := range advance.Transfers {
		if t.Failure != nil && l.head.Transfer(t.ID).Failure == nil && t.Remains == nil {
			l.record(protocol.JobFailed, t.ID, "%q is not moving, and will try again: %s", l.nameOf(t.ID), t.Failure.Message)
		}
	}
	l.propose(state.Op{Advance: advance})
}
