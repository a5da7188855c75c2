package meta

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const (
	// transientLease is how long a TAIL's relation outlives the last heartbeat that claimed it.
	transientLease = 30 * time.Second
	// leaseCheckInterval is how often those leases are looked over.
	leaseCheckInterval = 2 * time.Second
)

// compactHistory plans a merge of a job's history, which drops what no subscriber needs. Whole
// quarters of the retention go together, so that a change is rewritten only a few times.
func (l *leader) compactHistory(job *state.Job, present state.Epoch) {
	if job.History == nil {
		return
	}
	tree, kept, floor := job.Tree(state.HistoryTable), l.head.Retention(job), job.History.Floor
	if cutoff := max(present-present%(kept/4), kept) - kept; cutoff > floor+1 && tree.PlanExpiry(present, cutoff) != nil {
		// A cursor that has read every change is never below the floor.
		if raised := min(cutoff-1, job.Epoch); raised > floor {
			l.env.Probe("meta.history_forgotten")
			l.propose(state.Op{Forget: &state.Forget{Job: job.ID, Floor: raised}})
			floor = raised
		}
	}
	merge := tree.PlanExpiry(present, floor+1)
	if merge == nil {
		merge = tree.PlanCompaction(present)
	}
	if merge != nil {
		l.assign(target{job: job.ID, table: state.HistoryTable}, protocol.Task{Compaction: merge})
	}
}

// transients is what the leader knows of the relations that serve a TAIL.
type transients struct {
	claimedAt map[catalog.ID]time.Duration
	checkedAt time.Duration
}

// dropAbandonedTransients drops those whose frontend has gone without releasing them.
func (l *leader) dropAbandonedTransients() {
	t := &l.transients
	if l.now < t.checkedAt+leaseCheckInterval {
		return
	}
	claimedAt, frontends := map[catalog.ID]time.Duration{}, l.sessions.withRole(protocol.Frontend)
	for _, r := range l.head.Catalog.Relations {
		if !r.IsTransient() {
			continue
		}
		at, known := t.claimedAt[r.ID]
		if !known || slices.ContainsFunc(frontends, func(s *session) bool { return slices.Contains(s.beat.Transients, r.ID) }) {
			at = l.now
		}
		claimedAt[r.ID] = at
		if l.now > at+transientLease {
			l.env.Probe("meta.transient_abandoned")
			l.dropTransient(r.ID)
		}
	}
	t.claimedAt, t.checkedAt = claimedAt, l.now
}

func (l *leader) dropTransient(id catalog.ID) {
	if r := l.head.Catalog.Relation(id); r != nil && r.IsTransient() {
		l.alter(nil, &state.Alter{Change: &catalog.Change{Base: l.head.Catalog.Version, Drop: []catalog.ID{id}}})
	}
}
