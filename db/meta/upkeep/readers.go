package upkeep

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
)

// stallAge is how far behind a job that takes no steps must be before it counts as stalled.
const stallAge = state.Epoch(time.Second / time.Microsecond)

// readEpochs is the epochs at which a relation may yet be read.
type readEpochs struct {
	// horizon is the oldest of the readers that move on. They may read at any epoch from there.
	horizon state.Epoch
	// spared has the epochs of those that stay where they are: long transactions, backfills and stalled jobs.
	spared []state.Epoch
}

// and returns the epochs that are in either.
func (r readEpochs) and(other readEpochs) readEpochs {
	r.horizon = min(r.horizon, other.horizon)
	if len(other.spared) > 0 {
		r.spared = slices.Concat(r.spared, other.spared)
		slices.Sort(r.spared)
		r.spared = slices.Compact(r.spared)
	}
	return r
}

// sparedIn returns the spared epochs that matter to a job's table. One that the table has lost already
// gives way to the first that it has, from which the job's changes can still be netted.
func (r readEpochs) sparedIn(job *state.Job, table state.TableID) []state.Epoch {
	var spared []state.Epoch
	for _, epoch := range r.spared {
		spared = append(spared, epoch, max(epoch, job.Start))
	}
	for i, epoch := range spared {
		spared[i] = max(epoch, job.Tree(table).ReadableSince(epoch))
	}
	slices.Sort(spared)
	return slices.DeleteFunc(slices.Compact(spared), func(epoch state.Epoch) bool { return epoch >= r.horizon })
}

// findReadEpochs returns when each relation may yet be read: by a transaction, by a backfill, or beside
// a dependant that is behind. The jobs come after their inputs, and the answer holds for one whose dependants are all among them.
func findReadEpochs(head *state.State, jobs []*state.Job, sessions term.Sessions, runs Runs) map[catalog.ID]readEpochs {
	transactions := readEpochs{horizon: head.Epoch}
	for _, frontend := range sessions.WithRole(protocol.Frontend) {
		transactions = transactions.and(readEpochs{horizon: frontend.Heartbeat.OldestEpoch, spared: frontend.Heartbeat.OldSnapshots})
	}
	frontiers := head.Frontiers()
	reads := make(map[catalog.ID]readEpochs, len(jobs))
	stalled := map[catalog.ID]bool{}
	for _, job := range jobs {
		at := max(frontiers.Of(job), job.Start)
		own := readEpochs{horizon: at}
		if at+stallAge < head.Epoch {
			heldUp := slices.ContainsFunc(job.Inputs, func(input catalog.ID) bool { return stalled[input] })
			stalled[job.ID] = job.Backfill != nil || !runs.Running(job.ID) || heldUp && awaitsInputs(head, frontiers, job)
		}
		if stalled[job.ID] && !mayNeedNextEpoch(head, job) {
			own = readEpochs{horizon: head.Epoch, spared: []state.Epoch{at}}
		}
		reads[job.ID] = transactions.and(own)
	}
	for _, job := range slices.Backward(jobs) {
		for _, input := range job.Inputs {
			reads[input] = reads[input].and(reads[job.ID])
		}
	}
	return reads
}

// awaitsInputs reports whether a job has no step to take until its inputs move on.
func awaitsInputs(head *state.State, frontiers state.Frontiers, job *state.Job) bool {
	_, last, due := head.NextStep(job, job.Epoch)
	return !due || last > frontiers.OfInputs(job)
}

// mayNeedNextEpoch reports whether a job's inputs must stay readable past the epoch at which it has stalled.
// A rebuild reads them at a later one: the very next, if it may not skip any change.
func mayNeedNextEpoch(head *state.State, job *state.Job) bool {
	isOutdated := func(other *state.Job) bool { return other.Outdated }
	if slices.ContainsFunc(head.Upstream([]catalog.ID{job.ID}), isOutdated) {
		return true
	}
	rebuildable := job.Backfill == nil && head.Catalog.Relation(job.ID).Kind != catalog.Sink
	return rebuildable && (followsEachChange(head, job) || needsEachChange(head, job.ID, head.Epoch))
}
