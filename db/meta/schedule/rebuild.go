package schedule

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/rebuild"
	"github.com/freshet-db/freshet/db/meta/term"
)

// renew takes the next step towards running an outdated job again.
func (r *replacer) renew(id catalog.ID) {
	job := r.host.Head().Job(id)
	if job == nil {
		return // it was part of a replacement that has just been cancelled
	}
	action := rebuild.Next(r.host.Head(), job)
	if action.Tick {
		epoch := term.OpenEpoch(r.host.Head(), r.env.Now())
		r.host.Propose(state.Op{Cut: &state.Cut{Epoch: epoch, Ticks: []catalog.ID{id}}})
	}
	if action.Fail != nil {
		r.host.Propose(state.Op{Fail: action.Fail})
	}
	if action.Alter != nil {
		r.admission.Alter(action.Alter)
	}
	if action.Event != "" {
		r.host.Record(protocol.JobOutdated, id, "%s", action.Event)
	}
}

// advanceRebuild makes the switch once the difference is whole, and no backfill still reads the view's old rows.
func (r *replacer) advanceRebuild(s *switchover) {
	head := r.host.Head()
	frontier := head.Frontiers().Of(head.Job(s.View))
	readsOldRows := func(job *state.Job) bool { return job.Backfill != nil && job.Start <= frontier }
	if head.Job(s.Difference).Backfill != nil || slices.ContainsFunc(head.Dependants(s.View), readsOldRows) {
		return
	}
	if !r.compaction.WritingDifference(s.Difference) {
		r.writeDifference(s, state.Epoch(s.RebuildAt))
	}
}
