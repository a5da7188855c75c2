package cdc

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/transfer"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// Pending changes are committed once the stream has been silent for quietTime, or the oldest has waited for maxDelay.
	quietTime = 2 * time.Millisecond
	maxDelay  = 100 * time.Millisecond
	// meteredRest is the least time between two commits of small batches, where each costs money.
	meteredRest = 500 * time.Millisecond
	// pollInterval is how soon a reader whose stream is silent notices a change in the cluster.
	pollInterval    = 100 * time.Millisecond
	confirmInterval = time.Second
	// idleInterval is how often the position moves past transactions that concern no mirror.
	idleInterval = 3 * time.Second
	// auditInterval is how often the upstream is asked for the changes that its log does not carry.
	auditInterval = 800 * time.Millisecond
	// handoverRetries is how often the upstream may say that the last stream is still open before that is reported.
	handoverRetries = 8
)

// A reader is one attempt at applying a source's stream to the mirrors that have a position.
//
// A mirror that has just been loaded is ahead of the source or behind it. The stream starts at the
// least of all positions, and each mirror skips the transactions that it already has:
//
//	transaction at     10     11     12
//	source, at 10      take   take   take
//	mirror, at 12      skip   skip   take     shows its snapshot once the stream is complete through 12
type reader struct {
	attempt  *transfer.Attempt
	upstream connector.Upstream
	stream   connector.ChangeStream
	// mirrors is replaced, and not changed, when one is set aside.
	mirrors []*mirror
	// checked is the last state that checkState has seen.
	checked    *state.State
	batchBytes int64
	tidied     bool

	// transaction is the Begin of the one that is being read, or nil between transactions.
	transaction *connector.Event
	// through is the position that the stream is complete through.
	through uint64
	// newestSnapshot is the greatest position of the snapshots that are under way.
	newestSnapshot uint64
	// lastCommitMicros is when the last pending transaction committed upstream, or 0 if none is pending.
	lastCommitMicros int64
	// heard says that the stream has sent something, and spilled that changes have been staged since the last commit.
	heard, spilled bool

	// These are readings of the monotonic clock.
	startedAt, pendingSince, committedAt, confirmAt, auditAt time.Duration
}

func replicate(a *transfer.Attempt) error {
	upstream, err := a.OpenUpstream()
	if err != nil {
		return err
	}
	defer upstream.Close()
	if a.Progress().Position == 0 {
		if err := retain(a, upstream); err != nil {
			return err
		}
	}
	now := a.Env.Monotonic()
	r := &reader{
		attempt: a, upstream: upstream, through: a.Progress().Position, batchBytes: a.BatchBytes(),
		startedAt: now, pendingSince: now, committedAt: now,
	}
	err = r.run()
	if connector.IsLogLost(err) {
		return startOver(a, err)
	}
	return err
}

func (r *reader) run() (err error) {
	a := r.attempt
	current := a.Replica.Current()
	for _, progress := range loadedMirrors(current, a.Relation().ID) {
		m := newMirror(a, r.upstream, current.Catalog.Relation(progress.ID), *progress)
		defer m.stored.release()
		if err := r.takeOver(m, current); err != nil {
			return err
		}
	}
	r.stream, err = r.upstream.Stream(r.through, connector.Lineage(a.Progress().Lineage))
	if sqlerr.Is(err, sqlerr.ObjectInUse) && a.Retries() < handoverRetries {
		return errBusy // the upstream has yet to notice that the last stream is closed
	}
	if err != nil {
		return err
	}
	defer r.stream.Close()
	if a.Store.IsRemote() {
		r.stream = &lookahead{ChangeStream: r.stream, reader: r}
	}
	for {
		if err := r.step(); err != nil {
			return err
		}
	}
}

// loadedMirrors returns the progress of each of a source's mirrors that has a position.
func loadedMirrors(s *state.State, source catalog.ID) []*state.ConnectorProgress {
	return slices.DeleteFunc(s.Mirrors(source), func(p *state.ConnectorProgress) bool { return p.Position == 0 })
}

// takeOver adds a mirror as its loader or the last reader has left it.
func (r *reader) takeOver(m *mirror, current *state.State) error {
	staged := !current.Tree(m.table.ID, state.StagedTable).Empty()
	if m.awaitsSwitch() {
		m.staging.hasRows = staged
	} else if staged {
		m.staging.discard() // it is part of a transaction, which will be read again
	}
	if snapshot := m.progress.Snapshot; snapshot != nil && snapshot.Level > max(snapshot.From, m.progress.Position) {
		if !m.layout.replayable() {
			return r.setAside(m, "its snapshot was interrupted")
		}
		m.mixedUntil = snapshot.Level
	}
	r.mirrors = append(r.mirrors, m)
	r.through = min(r.through, m.progress.Position)
	return nil
}

// awaitsSwitch reports whether the mirror has staged a snapshot, which its later changes must join.
func (m *mirror) awaitsSwitch() bool {
	return m.progress.Snapshot != nil && !m.progress.Snapshot.Direct
}

// step takes one event, if any comes in time, and then does whatever is due.
func (r *reader) step() error {
	if err := r.checkState(); err != nil {
		return err
	}
	if err := r.auditIfDue(); err != nil {
		return err
	}
	if err := r.confirmIfDue(); err != nil {
		return err
	}
	timeout := pollInterval
	if r.transaction == nil && r.hasChanges() {
		timeout = min(max(r.restLeft(), quietTime), pollInterval)
	}
	event, err := r.stream.Next(timeout)
	if err != nil {
		return err
	}
	if event != nil {
		r.heard = true
		if err := r.take(event); err != nil {
			return err
		}
	}
	if r.transaction != nil {
		return nil
	}
	if r.commitIsDue(event == nil) {
		if err := r.commit(); err != nil {
			return err
		}
	}
	if r.hasChanges() {
		return nil
	}
	return r.renewUnfingerprinted()
}

// checkState ends the attempt once it is fenced, or a mirror has been loaded, altered or dropped.
func (r *reader) checkState() error {
	a := r.attempt
	current := a.Replica.Current()
	if current == r.checked {
		return a.Stop.Err()
	}
	if err := a.Check(current); err != nil {
		return err
	}
	if r.checked != nil && hasLostMirror(r.checked, current, a.Relation().ID) {
		r.tidied = false // the drop of one that has no position does not end the attempt
	}
	r.checked = current
	unchanged := func(p *state.ConnectorProgress, m *mirror) bool {
		return p.ID == m.table.ID && p.Version == m.progress.Version && current.Catalog.Relation(p.ID).Version == m.table.Version
	}
	if !slices.EqualFunc(loadedMirrors(current, a.Relation().ID), r.mirrors, unchanged) {
		return transfer.ErrOutdated
	}
	for _, p := range current.Mirrors(a.Relation().ID) {
		if p.Snapshot != nil {
			r.newestSnapshot = max(r.newestSnapshot, p.Snapshot.Level)
		}
	}
	return r.releaseStalled(current)
}

func hasLostMirror(before, after *state.State, source catalog.ID) bool {
	dropped := func(p *state.ConnectorProgress) bool { return after.ProgressOf(p.ID) == nil }
	return before.Catalog.Version != after.Catalog.Version && slices.ContainsFunc(before.Mirrors(source), dropped)
}

func (r *reader) auditIfDue() error {
	a := r.attempt
	if a.Env.Monotonic() < r.auditAt {
		return nil
	}
	if !r.tidied {
		err := tidy(a, r.upstream)
		if err != nil && !connector.IsBusy(err) {
			return err
		}
		r.tidied = err == nil
	}
	err := r.audit()
	r.auditAt = a.Env.Monotonic() + auditInterval
	return err
}

// confirmIfDue lets the upstream forget its log before the least position that anything committed still needs.
func (r *reader) confirmIfDue() error {
	a := r.attempt
	now := a.Env.Monotonic()
	if now < r.confirmAt {
		return a.Stop.Err()
	}
	r.confirmAt = now + confirmInterval
	position := a.Progress().Position
	for _, progress := range a.Replica.Current().Mirrors(a.Relation().ID) {
		if from, needed := logNeededBy(progress); needed {
			position = min(position, from)
		}
	}
	return r.stream.Confirm(position)
}

func (r *reader) take(event *connector.Event) error {
	outside := event.Kind == connector.Begin || event.Kind == connector.Progress
	invariant.Check(outside == (r.transaction == nil), "cdc: the stream's events do not form whole transactions")
	switch event.Kind {
	case connector.Begin:
		r.transaction = new(*event)
		if !r.hasChanges() {
			r.pendingSince = r.attempt.Env.Monotonic()
		}
	case connector.Commit:
		r.lastCommitMicros = r.transaction.AtMicros
		r.transaction = nil
		r.through = max(r.through, event.Position)
	case connector.Progress:
		r.through = max(r.through, event.Position)
	case connector.Insert, connector.Update, connector.Delete, connector.Truncate:
		return r.takeChange(event)
	default:
		invariant.Failf("cdc: an event is of the unknown kind %d", event.Kind)
	}
	return nil
}

func (r *reader) takeChange(event *connector.Event) error {
	from := origin{position: r.transaction.Position, committedAt: types.IntDatum(r.transaction.AtMicros)}
	for _, m := range r.mirrors {
		if m.upstreamID() != event.Table || from.position < m.progress.Position {
			continue
		}
		if err := r.contain(m, r.give(m, event, from)); err != nil {
			return err
		}
	}
	return r.spillIfFull()
}

// give passes a change to one mirror.
func (r *reader) give(m *mirror, event *connector.Event, from origin) error {
	m.pending.position = from.position
	switch {
	case m.onlyMarksRow(from):
		return m.takeFromSnapshot(event, from)
	case event.Kind == connector.Truncate:
		// No audit must set the mirror aside while its rows are being deleted.
		if err := r.auditNewShapes(); err != nil || !slices.Contains(r.mirrors, m) {
			return err
		}
		return m.truncate(r.spillIfFull)
	case event.Shape != m.shape:
		m.shape = event.Shape
		m.unaudited = append(m.unaudited, event.Shape)
	}
	return m.apply(event, from)
}
