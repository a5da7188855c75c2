package journal

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/storage"
)

const (
	// linger is how long ops that nobody waits for stay back, to share an entry with the next write.
	linger = 2 * time.Millisecond
	// deferral is the same for ops that nobody is likely to need, where each entry costs money.
	deferral = 2 * time.Second
	// Nothing is deferred for watchedFor after a reader has had to wait, nor once a step has taken longStep,
	// since that may be waiting for its job's last commit.
	watchedFor = time.Second
	longStep   = 250 * time.Millisecond

	// entriesPerRoundTrip is how many entries may start in the time that one takes. A write then waits a sixth
	// of a round trip for its entry, on average. More would cost more requests, and gain little.
	entriesPerRoundTrip = 3
	maxInFlight         = 8
	// An entry waits for the writers that the last one has just answered for a round trip divided by
	// gatheringsPerRoundTrip, or for gathering if that is longer, but never for more than a round trip.
	gatheringsPerRoundTrip = 16
	gathering              = time.Millisecond
)

// A pacer decides when an entry starts. It bears on latency and cost, and never on safety.
//
// On a metered store, ops that only follow from a write are deferred: its epoch's cut, its jobs' commits and
// the compactions. They ride with the next write, unless a reader asks for them first. Losing them in a crash
// loses nothing, since the write is in the log and the steps are taken again.
type pacer struct {
	host    Host
	options Options

	// roundTrip is a moving average of how long an entry takes.
	roundTrip time.Duration
	// lastStart is when the last entry started, and lastAwaitedStart when the last that a writer waited for did.
	lastStart, lastAwaitedStart time.Duration
	// vacated says that an entry has answered writers since then.
	vacated bool

	// pendingSince is when the first op of the next entry was proposed. If needed is set, one that cannot be
	// deferred was proposed at neededSince.
	pendingSince, neededSince time.Duration
	needed                    bool
	// hurried says that a reader waits for whatever is proposed next.
	hurried      bool
	watchedUntil time.Duration
	// No commit of an epoch up to promptThrough is deferred.
	promptThrough state.Epoch

	// Writers tend to come straight back. If the next entry left without them, they would split into two groups that
	// each wait out the other's entry. So until gatherUntil, it waits to have as many as there were: expected.
	expected    int
	gatherUntil time.Duration
}

// proposed notes an op that is about to be applied to the head state.
func (p *pacer) proposed(op state.Op, head *state.State, first bool) {
	now := p.host.Now()
	if first {
		p.pendingSince = now
	}
	if !p.options.Metered {
		return
	}
	deferred := p.mayDefer(op, head) && now >= p.watchedUntil
	if !deferred && !p.needed {
		p.needed = true
		p.neededSince = now
	}
}

func (p *pacer) mayDefer(op state.Op, head *state.State) bool {
	switch {
	case op.Cut != nil:
		return head.Open != 0 || len(op.Cut.Ticks) > 0
	case op.Commit != nil:
		if !onlyFollowsWrites(op.Commit, head) {
			p.promptThrough = max(p.promptThrough, op.Commit.Epoch) // its dependants' commits are needed too
		}
		return op.Commit.Epoch > p.promptThrough
	}
	return op.Compact != nil || op.Forget != nil
}

// onlyFollowsWrites reports whether a commit is small, and of use only to readers who will ask for it. Nobody
// asks for what a source or the clock has changed, and sinks and subscribers take only what is durable.
func onlyFollowsWrites(commit *state.Commit, head *state.State) bool {
	job := head.Job(commit.Job)
	uploaded := slices.ContainsFunc(commit.Tables, func(flush state.TableFlush) bool {
		return slices.ContainsFunc(flush.SSTs, func(sst storage.SST) bool { return sst.Blob.Object != "" })
	})
	ownWork := job.Backfill != nil || job.WakeAt != 0 && job.WakeAt <= commit.Epoch || job.ReadsSource()
	followed := job.History != nil || head.Delivers(job)
	recovered := job.Failure != nil || job.Crashes.Count > 0
	return !uploaded && !ownWork && !followed && !recovered
}

func (p *pacer) hurry() {
	p.hurried = true
	p.watchedUntil = p.host.Now() + watchedFor
}

// allows reports whether an entry may start beside those in flight, with this many waiting for it.
// Entries start at least interval apart in any case.
func (p *pacer) allows(inFlight, waiting int, interval time.Duration) bool {
	if inFlight >= maxInFlight || interval > 0 && !p.host.Due(p.lastStart+interval) {
		return false
	}
	if inFlight > 0 && !p.mayOverlap(inFlight, waiting) {
		return false
	}
	return p.hurried || waiting == 0 || waiting >= p.expected || p.host.Due(p.gatherUntil)
}

func (p *pacer) mayOverlap(inFlight, waiting int) bool {
	spacing := max(p.roundTrip/entriesPerRoundTrip, p.options.OverlapAfter)
	if !p.options.Metered || waiting == 0 {
		return p.host.Due(p.lastStart + spacing)
	}
	// Writers are not held up by an entry that had none. Those who come straight back replace the one that answered them.
	return p.vacated && inFlight < entriesPerRoundTrip || p.host.Due(p.lastAwaitedStart+spacing)
}

// overdue reports whether pending ops have stayed back long enough, though no writer waits for them.
func (p *pacer) overdue() bool {
	if p.hurried || !p.options.Metered {
		return p.hurried || p.host.Due(p.pendingSince+linger)
	}
	steppingSince, stepping := p.host.SteppingSince()
	switch {
	case p.needed && stepping:
		return p.host.Due(p.neededSince + max(2*p.roundTrip, linger)) // more commits are on their way
	case p.needed:
		return p.host.Due(p.neededSince + linger)
	case stepping && p.host.Due(max(steppingSince, p.pendingSince)+longStep):
		return true
	}
	return p.host.Due(p.pendingSince + deferral)
}

func (p *pacer) started(waiting int) {
	p.lastStart = p.host.Now()
	if waiting > 0 {
		p.lastAwaitedStart = p.lastStart
		p.vacated = false
	}
	p.needed = false
	p.hurried = false
}

// measured notes how long an entry took. One that an outage has held up counts for little.
func (p *pacer) measured(took time.Duration) {
	if p.roundTrip == 0 {
		p.roundTrip = took
	}
	p.roundTrip += (min(took, 2*p.roundTrip) - p.roundTrip) / 4
}

// finished notes that entries have become durable. The next waits briefly for the writers that they answered.
func (p *pacer) finished(answered, waiting int) {
	p.vacated = p.vacated || answered > 0
	p.expected = answered + waiting
	p.gatherUntil = p.host.Now() + min(p.roundTrip, max(p.roundTrip/gatheringsPerRoundTrip, gathering))
}
