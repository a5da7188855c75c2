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

// advanceRebuild makes the switch once the difference is whole.
//
// The switch restarts any backfill that still reads the view's old rows. It waits for those that
// cannot restart: a sink's, which has delivered rows, and a rebuild's, which must keep its epoch.
func (r *replacer) advanceRebuild(s *switchover) {
	head := r.host.Head()
	frontier := head.Frontiers().Of(head.Job(s.View))
	mustFinishFirst := func(job *state.Job) bool {
		relation := head.Catalog.Relation(job.ID)
		return job.Backfill != nil && job.Start <= frontier && (relation.Kind == catalog.Sink || relation.InRebuild())
	}
	if head.Job(s.Difference).Backfill != nil || slices.ContainsFunc(head.Dependants(s.View), mustFinishFirst) {
		return
	}
	if !r.compaction.WritingDifference(s.Difference) {
		r.writeDifference(s, state.Epoch(s.RebuildAt))
	}
}
