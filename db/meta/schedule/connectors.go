package schedule

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
)

// An assigner gives each sink and CDC source that has work to one compute node. A node that has lost
// one may go on with it for a while. The version of its progress, and the position that a sink
// stores in its target, make that harmless.
type assigner struct {
	host term.Host
	// assigned is what each node has last been told.
	assigned map[*term.Session][]catalog.ID
	// seen and sessions are what the last turn had to go by.
	seen     *state.State
	sessions term.Sessions
}

// upToDate reports whether nothing that bears on the assignments has changed since the last turn.
func (a *assigner) upToDate(durable *state.State) bool {
	if a.seen == nil || a.seen.Catalog != durable.Catalog || !slices.Equal(a.sessions, a.host.Sessions()) {
		return false
	}
	hasTransfer := func(job *state.Job) bool { return durable.ProgressOf(job.ID) != nil }
	return a.seen == durable ||
		slices.Equal(a.seen.Transfers, durable.Transfers) && !slices.ContainsFunc(durable.ChangedSince(a.seen), hasTransfer)
}

func (a *assigner) drive() {
	durable := a.host.Durable()
	if len(durable.Transfers) == 0 && len(a.assigned) == 0 {
		return
	}
	upToDate := a.upToDate(durable)
	a.seen = durable
	if upToDate {
		return
	}
	a.sessions = slices.Clone(a.host.Sessions())
	wanted := map[*term.Session][]catalog.ID{}
	for _, t := range durable.Transfers {
		if workers := a.candidates(t); len(workers) > 0 {
			worker := workers[int(t.ID)%len(workers)]
			wanted[worker] = append(wanted[worker], t.ID)
		}
	}
	for _, s := range a.host.Sessions() {
		if !slices.Equal(a.assigned[s], wanted[s]) {
			s.Conn.Send(protocol.FromMeta{Transfers: &protocol.Transfers{IDs: wanted[s]}})
		}
	}
	a.assigned = wanted
}

// candidates returns the nodes that could run a connector, or none if it should not run.
func (a *assigner) candidates(t *state.ConnectorProgress) term.Sessions {
	durable := a.host.Durable()
	relation := durable.Catalog.Relation(t.ID)
	job := durable.Job(t.ID)
	switch {
	case relation == nil:
		return a.host.Sessions().WithRole(protocol.Compute) // any node can clean up after a dropped source
	case relation.Job.Paused, job != nil && job.Backfill != nil:
		return nil
	case relation.Mirror != nil && t.Position > 0:
		return nil // once a table has its snapshot, its source's reader keeps it current
	default:
		return workersInGroupOf(a.host, relation)
	}
}
