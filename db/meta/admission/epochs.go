package admission

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
)

const (
	// unwatchedLength is the least that an epoch lasts if only tables and indexes change in it. Lookups by key do
	// not wait for those, and a step costs much the same for one row as for a hundred.
	unwatchedLength = 20 * time.Millisecond
	// wantedFor is how long epochs stay short after someone has waited for one.
	wantedFor = 100 * time.Millisecond
)

// Runs is what the running jobs ask of epochs.
type Runs interface {
	Running(job catalog.ID) bool
	// Busy returns jobs of the head state, among them all that have work to do.
	Busy(head *state.State) []*state.Job
	// WantTicks returns the jobs that need an epoch in which to commit what their sources have read.
	WantTicks() []catalog.ID
	// NextWake returns the first moment past the newest epoch at which the clock changes a job's result, or 0.
	NextWake() state.Epoch
}

// Cut ends an epoch now.
func (g *Gate) Cut() { g.epochs.cut(nil) }

// CutIfDue ends an epoch if it is time to. Call it only when the cut can go straight into the log,
// so that all the writes of one entry share an epoch.
func (g *Gate) CutIfDue(runs Runs) { g.epochs.cutIfDue(runs) }

// Await says that someone waits for an epoch, which is then cut as soon as it can be.
func (g *Gate) Await(epoch state.Epoch) {
	g.epochs.awaited = max(g.epochs.awaited, epoch)
	g.epochs.wantedUntil = g.host.Now() + wantedFor
}

// Pulse asks for an epoch to be cut soon, even an empty one.
func (g *Gate) Pulse() { g.epochs.pulse = true }

// epochs decides when an epoch ends. That is at once while a reader waits, or while views keep up.
// The further jobs are behind, the later it is, so that they have fewer and larger steps to take.
type epochs struct {
	env  env.Env
	host term.Host

	lastCut time.Duration
	// awaited is the newest epoch that someone has waited for.
	awaited state.Epoch
	// Until wantedUntil, someone is likely to wait for an epoch again.
	wantedUntil time.Duration
	// pulse says that a cut has been asked for, even of an empty epoch.
	pulse bool
}

func (e *epochs) open() state.Epoch { return term.OpenEpoch(e.host.Head(), e.env.Now()) }

func (e *epochs) cut(ticks []catalog.ID) {
	e.host.Propose(state.Op{Cut: &state.Cut{Epoch: e.open(), Ticks: ticks}})
	e.lastCut = e.host.Now()
	e.pulse = false
}

func (e *epochs) cutIfDue(runs Runs) {
	ticks := runs.WantTicks()
	if len(ticks) > 0 || e.pulse || e.dueForClock(runs.NextWake()) || e.dueForWrites(runs) {
		e.cut(ticks)
	}
}

// dueForClock reports whether a job's wake-up time has come. The clock alone cuts at most one
// epoch in a barrier interval.
func (e *epochs) dueForClock(wakeAt state.Epoch) bool {
	if wakeAt == 0 {
		return false
	}
	wait := time.Duration(int64(wakeAt)-e.env.Now().UnixMicro()) * time.Microsecond
	return e.host.Due(max(e.host.Now()+wait, e.lastCut+term.BarrierInterval(e.host.Head())))
}

// dueForWrites reports whether there is an open epoch that is awaited or has lasted long enough.
func (e *epochs) dueForWrites(runs Runs) bool {
	head := e.host.Head()
	if head.Open == 0 || e.awaited >= head.Open {
		return head.Open != 0
	}
	watched := func(job *state.Job) bool { return job.LastWrite == head.Open && isWatched(head, job) }
	busy := runs.Busy(head)
	length := epochLength(head, busy, runs)
	if length < unwatchedLength && e.host.Now() >= e.wantedUntil && !slices.ContainsFunc(busy, watched) {
		length = min(unwatchedLength, term.BarrierInterval(head))
	}
	return e.host.Due(e.lastCut + length)
}

// isWatched reports whether a job's changes go to a view, a sink or a subscriber, if only by way of an index.
func isWatched(head *state.State, job *state.Job) bool {
	return job.History != nil || slices.ContainsFunc(head.Dependants(job.ID), func(dependant *state.Job) bool {
		return head.Catalog.Relation(dependant.ID).Kind != catalog.Index || isWatched(head, dependant)
	})
}

// epochLength is half of how far the slowest job is behind, up to a quarter of the barrier interval.
// Only a running table can stretch it to the whole interval, since all else follows the tables.
// A backfill or a paused view must not make the other views stale.
func epochLength(head *state.State, busy []*state.Job, runs Runs) time.Duration {
	interval := term.BarrierInterval(head)
	length := min(head.Lag(busy)/2, interval/4)
	for _, job := range busy {
		if len(job.Writes) > 0 && job.Writes[0].Epoch < head.Epoch && runs.Running(job.ID) {
			behind := time.Duration(head.Epoch-job.Writes[0].Epoch) * time.Microsecond
			length = max(length, behind/2)
		}
	}
	return min(length, interval)
}
