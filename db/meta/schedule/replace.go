package schedule

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/storage"
)

const (
	// switchLag is how far behind its view a replacement may be when a switch begins.
	switchLag = state.Epoch(250 * time.Millisecond / time.Microsecond)
	// switchPatience is how long a view waits for its replacement to draw level.
	switchPatience = 2 * time.Second
	// switchRetry is the pause after an attempt that was given up.
	switchRetry = 5 * time.Second
)

// A replacer puts each view's successor in the view's place, once it has caught up.
//
// A replacement has three jobs: the view, its successor with the new query, and their difference,
// which holds the successor's rows less the view's. An attempt to switch goes like this:
//
//  1. Cut an empty epoch with a tick for the view, which keeps the view's frontier short of it.
//  2. Hold the view and the successor back from that epoch.
//  3. Once the difference is level with them, have a compactor write it out.
//  4. Propose a Replace, with what was written as the view's change in that epoch.
//
// Only the tick is durable. If the attempt is given up, or the leader is lost, the view takes an
// empty step and goes on.
//
// The replacer also carries out what package rebuild decides for an outdated job. A rebuild needs
// no attempts: the view does not run, so it already waits at the epoch that its successor backfills at.
type replacer struct {
	env         env.Env
	host        term.Host
	admission   Admission
	compaction  Compaction
	runs        *runs
	switchovers []*switchover
	// followed is the catalog that switchovers matches.
	followed *catalog.Catalog
}

// A switchover is the attempts to finish one replacement.
type switchover struct {
	catalog.Replacement
	// epoch is that of the present attempt, and 0 between attempts.
	epoch state.Epoch
	// giveUpAt is set once the view has reached that epoch and waits.
	giveUpAt time.Duration
	retryAt  time.Duration
}

func (r *replacer) drive(busy []*state.Job) {
	for _, job := range busy {
		if job.Outdated {
			r.renew(job.ID)
		}
	}
	r.followCatalog()
	for _, s := range r.switchovers {
		if s.IsRebuild() {
			r.advanceRebuild(s)
			continue
		}
		if s.epoch == 0 && r.host.Due(s.retryAt) && r.readyToSwitch(s) {
			r.begin(s)
		}
		if s.epoch != 0 {
			r.advance(s)
		}
	}
}

// followCatalog keeps one switchover for each replacement in the head state.
func (r *replacer) followCatalog() {
	head := r.host.Head()
	if r.followed == head.Catalog {
		return
	}
	r.followed = head.Catalog
	r.switchovers = slices.DeleteFunc(r.switchovers, func(s *switchover) bool { return head.Job(s.Difference) == nil })
	for _, relation := range head.Catalog.Relations {
		known := func(s *switchover) bool { return s.Difference == relation.ID }
		if relation.IsDifference() && !slices.ContainsFunc(r.switchovers, known) {
			r.switchovers = append(r.switchovers, &switchover{Replacement: *relation.Replacement})
		}
	}
}

// readyToSwitch reports whether the replacement has caught up, and no backfill reads the view's old rows.
func (r *replacer) readyToSwitch(s *switchover) bool {
	head := r.host.Head()
	if head.Catalog.Relation(s.View).Job.Paused || len(r.host.Sessions().WithRole(protocol.Compactor)) == 0 {
		return false
	}
	if slices.ContainsFunc(head.Dependants(s.View), func(job *state.Job) bool { return job.Backfill != nil }) {
		return false
	}
	if loaded := head.ProgressOf(s.Successor); loaded != nil && !loaded.Current() {
		return false // it is a mirror
	}
	frontiers := head.Frontiers()
	return frontiers.Of(head.Job(s.Difference))+switchLag >= frontiers.Of(head.Job(s.View))
}

func (r *replacer) begin(s *switchover) {
	r.admission.Cut() // so that the next epoch has no writes
	s.epoch = term.OpenEpoch(r.host.Head(), r.env.Now())
	r.host.Propose(state.Op{Cut: &state.Cut{Epoch: s.epoch, Ticks: []catalog.ID{s.View}}})
}

func (r *replacer) advance(s *switchover) {
	if r.compaction.WritingDifference(s.Difference) {
		return
	}
	head := r.host.Head()
	frontiers := head.Frontiers()
	view, difference := head.Job(s.View), head.Job(s.Difference)
	if s.giveUpAt == 0 && frontiers.Of(view) == s.epoch-1 {
		s.giveUpAt = r.host.Now() + switchPatience
	}
	switch {
	case s.giveUpAt != 0 && r.host.Due(s.giveUpAt):
		r.env.Probe("meta.switch_given_up")
		*s = switchover{Replacement: s.Replacement, retryAt: r.host.Now() + switchRetry}
		r.host.Due(s.retryAt) // try again then
	case frontiers.Of(difference) == s.epoch-1:
		r.writeDifference(s, s.epoch)
	}
}

// writeDifference has a compactor write the view's change in an epoch, and then finishes the switch.
func (r *replacer) writeDifference(s *switchover, epoch state.Epoch) {
	head := r.host.Head()
	task := &protocol.Difference{
		Relation: head.Catalog.Relation(s.Difference),
		Tree:     head.Tree(s.Difference, state.RelationTable),
		Epoch:    epoch,
		Keep:     head.Job(s.View).History != nil,
	}
	r.compaction.WriteDifference(task, func(written *protocol.WrittenDifference) { r.finish(s, epoch, written) })
}

// finish takes the written difference. The runs that it outdates are stopped before any compute
// node sees the new state.
func (r *replacer) finish(s *switchover, epoch state.Epoch, written *protocol.WrittenDifference) {
	r.compaction.DiscardMerges(s.View)
	for _, dependant := range r.host.Head().Dependants(s.View) {
		if dependant.Backfill != nil {
			r.compaction.DiscardMerges(dependant.ID) // a rebuild restarts it
		}
	}
	r.host.Propose(state.Op{Replace: &state.Replace{Replacement: s.Replacement, Epoch: epoch, Log: written.Parts, History: written.History}})
	switch {
	case s.IsRebuild():
		r.env.Probe("meta.view_rebuilt")
		r.host.Record(protocol.JobReplaced, s.View, "%q has been rebuilt", nameOf(r.host, s.View))
	case r.host.Head().Catalog.Relation(s.View).Mirror != nil:
		r.env.Probe("meta.mirror_replaced")
		r.host.Record(protocol.JobReplaced, s.View, "%q has switched to its new types or key", nameOf(r.host, s.View))
	default:
		r.env.Probe("meta.view_replaced")
		r.host.Record(protocol.JobReplaced, s.View, "%q has switched to its new query", nameOf(r.host, s.View))
	}
	r.runs.stopOutdated()
}

// lastAllowedEpoch returns the newest epoch to which a job may be stepped while it is held for a switch.
func (r *replacer) lastAllowedEpoch(job catalog.ID) state.Epoch {
	last := storage.MaxEpoch
	for _, s := range r.switchovers {
		if s.IsRebuild() && job == s.Successor {
			last = min(last, state.Epoch(s.RebuildAt))
		}
		if s.epoch != 0 && (job == s.View || job == s.Successor) {
			last = min(last, s.epoch-1)
		}
	}
	return last
}
