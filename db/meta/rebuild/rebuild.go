// Package rebuild decides what becomes of a job whose stored plan is outdated: this release lays
// out its state differently, or one of its functions gives other results. It only returns ops.
//
// An outdated job never runs, since it could misread its state or retract a row that it never
// emitted. A view or an index is rebuilt in the way that a view is replaced, but without catching up:
//
//  1. The view's contents are final through some epoch, and its inputs keep all that came after.
//  2. A hidden successor, with the same plan in today's layouts, backfills at the next epoch.
//  3. A second hidden job computes the successor's rows less the view's.
//  4. That difference is committed as the view's change in the epoch, and the view takes over the
//     successor's state. It then works through its inputs' logs like any job that has been behind.
//
// So dependants see every epoch in order, and get only the rows that differ.
package rebuild

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/difference"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Action is the next thing to do about an outdated job. The zero Action is to wait.
type Action struct {
	// Tick asks for a new epoch in which the job has work, so that there is one to rebuild it at.
	Tick bool
	// Fail and Alter are the ops to propose, in this order.
	Fail  *state.Fail
	Alter *state.Alter
	// Event tells an operator what is being done, and why.
	Event string
}

// Next returns what to do now about an outdated job of the leader's newest state.
func Next(s *state.State, job *state.Job) Action {
	o := outdated{state: s, job: job, relation: s.Catalog.Relation(job.ID), changes: planversion.Compare(job.Plan)}
	replacement := o.relation.Replacement
	if replacement == nil {
		replacement = s.Catalog.ReplacementOf(job.ID)
	}
	switch {
	case replacement != nil && replacement.IsRebuild() && replacement.View == job.ID:
		return Action{}
	case replacement != nil:
		return o.cancel(replacement)
	case o.relation.Kind == catalog.Table && len(o.changes.Layouts) == 0:
		return o.adopt() // a table retracts the rows that it stored, and computes nothing again
	case o.relation.Kind == catalog.Table || o.relation.Kind == catalog.Sink:
		return o.adoptOrStop("It has no query whose result could be compared with what it has stored or delivered.", "Drop it, and create it again.")
	case job.Backfill != nil:
		return o.restart()
	case o.readersForbidRetractions():
		return o.adoptOrStop("Other jobs count on its never changing old rows.", "Drop the jobs that read it. It can then be rebuilt.")
	}
	loss := ""
	if o.relation.Kind != catalog.Index { // an index holds only what its table does
		loss = difference.MayLoseRows(s.Catalog, job.Plan)
	}
	switch {
	case loss != "" && !o.changes.AffectsState:
		return o.adopt()
	case o.relation.Job.Paused:
		return Action{}
	case loss != "" && !o.hasFailedWith(o.question(loss)):
		return o.ask(loss)
	}
	return o.begin()
}

// outdated is one such job in one state.
type outdated struct {
	state    *state.State
	job      *state.Job
	relation *catalog.Relation
	changes  planversion.Changes
}

func (o outdated) alter(change catalog.Change, jobs ...state.JobSpec) *state.Alter {
	change.Base = o.state.Catalog.Version
	return &state.Alter{Change: &change, Jobs: jobs}
}

func (o outdated) event(what string) string {
	return fmt.Sprintf("%q %s, since this release has changed %s", o.relation.Name, what, o.changes)
}

// cancel drops a replacement that involves an outdated job. The view is as it was.
func (o outdated) cancel(replacement *catalog.Replacement) Action {
	return Action{
		Alter: o.alter(catalog.Change{Drop: []catalog.ID{replacement.Successor, replacement.Difference}}),
		Event: fmt.Sprintf("the replacement of %q is cancelled, since this release has changed %s",
			o.state.Catalog.Relation(replacement.View).Name, o.changes),
	}
}

// adopt lets a job go on from its state. The rows that it has keep their values.
func (o outdated) adopt() Action {
	spec := state.JobSpec{ID: o.job.ID, Plan: planversion.WithCurrentFunctions(o.job.Plan)}
	return Action{Alter: o.alter(catalog.Change{}, spec), Event: o.event("computes new rows differently")}
}

// restart begins a backfill again. Nobody has read the job yet.
func (o outdated) restart() Action {
	spec := state.JobSpec{ID: o.job.ID, Plan: planversion.Renewed(o.job.Plan), Restart: true}
	return Action{Alter: o.alter(catalog.Change{}, spec), Event: o.event("begins its backfill again")}
}

func (o outdated) failure() *sqlerr.Error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this release has changed %s, which it was built with", o.changes)
}

func (o outdated) hasFailedWith(failure *sqlerr.Error) bool {
	return o.job.Failure != nil && *o.job.Failure == *failure
}

// adoptOrStop is for a job that cannot be rebuilt. One that stops keeps what it last committed.
func (o outdated) adoptOrStop(why, remedy string) Action {
	if !o.changes.AffectsState {
		return o.adopt()
	}
	failure := o.failure().WithDetail("%s", why).WithHint("%s", remedy)
	if o.hasFailedWith(failure) {
		return Action{}
	}
	return Action{Fail: &state.Fail{Job: o.job.ID, Error: failure}, Event: o.event("has stopped")}
}

func (o outdated) question(loss string) *sqlerr.Error {
	return o.failure().WithDetail("A rebuild may lose rows, because %s.", loss).WithHint("Resume it to rebuild it all the same.")
}

// ask pauses the job with a failure that says what a rebuild may lose. A job that has this failure
// and is not paused has been resumed, which is the user's answer.
func (o outdated) ask(loss string) Action {
	paused := *o.relation
	paused.Job.Paused = true
	return Action{
		Fail:  &state.Fail{Job: o.job.ID, Error: o.question(loss)},
		Alter: o.alter(catalog.Change{Relations: []*catalog.Relation{&paused}}),
		Event: o.event("is paused until you allow its rebuild"),
	}
}

// readersForbidRetractions reports whether a dependant's plan rests on a promise that a difference may break.
func (o outdated) readersForbidRetractions() bool {
	return slices.ContainsFunc(o.state.Dependants(o.job.ID), func(reader *state.Job) bool {
		return o.relation.AppendOnly || o.state.CountsOnWatermark(reader, o.job.ID)
	})
}

// begin creates the successor and the difference, once the epoch to rebuild at is known.
func (o outdated) begin() Action {
	if _, due := o.state.NextDue(o.job, o.job.Epoch); !due {
		return Action{Tick: true}
	}
	frontiers := o.state.Frontiers()
	epoch := o.state.FirstReadable(o.job, frontiers.Of(o.job)+1)
	if frontiers.OfInputs(o.job) < epoch {
		return Action{}
	}
	successor := o.successor(epoch)
	differenceView, differencePlan := difference.Of(o.relation, successor)
	action := Action{
		Alter: o.alter(catalog.Change{Relations: []*catalog.Relation{successor, differenceView}},
			state.JobSpec{ID: successor.ID, Plan: planversion.Renewed(o.job.Plan)},
			state.JobSpec{ID: differenceView.ID, Plan: differencePlan}),
		Event: o.event("is being rebuilt"),
	}
	if o.job.Failure != nil {
		action.Fail = &state.Fail{Job: o.job.ID} // readers now wait for the rebuild
	}
	return action
}

func (o outdated) successor(epoch state.Epoch) *catalog.Relation {
	successor := *o.relation
	successor.ID = o.state.Catalog.NextID
	successor.Name += " (rebuild)"
	successor.Kind = catalog.MaterializedView
	successor.Index, successor.Feed = nil, nil
	successor.Replacement = &catalog.Replacement{
		View:       o.job.ID,
		Successor:  successor.ID,
		Difference: successor.ID + 1,
		Keyed:      o.relation.Layout.Unique,
		RebuildAt:  uint64(epoch),
	}
	// Readers wait for it, so it is not held to the pace at which the view was first built.
	successor.Job.BackfillRate = nil
	successor.Job.BackfillParallelism = nil
	successor.Job.Background = true
	return &successor
}
