package courier

import (
	"cmp"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	// Changes are committed once the stream pauses for lull, or the oldest has waited for linger.
	lull   = 2 * time.Millisecond
	linger = 100 * time.Millisecond
	// pollInterval is how soon a quiet stream notices a change in the cluster.
	pollInterval    = 200 * time.Millisecond
	confirmInterval = time.Second
	// idleInterval is how often the slot moves past what concerns none of the tables.
	idleInterval        = 3 * time.Second
	auditInterval       = 10 * time.Second
	handoverAttempts    = 8
	maxTransactionBytes = 1 << 30
	// cleanUpPatience is how long the slot of a dropped source is tried for.
	cleanUpPatience = state.Epoch(7 * 24 * time.Hour / time.Microsecond)
)

// A replication is one attempt at applying a slot's stream to the mirrors that have their snapshots.
//
// Each mirror takes the transactions that follow its own position. One that has just been loaded
// is ahead of the source or behind it; it is ready once the stream has brought them level. From
// then on they move together, whole transactions at a time.
type replication struct {
	*courier
	session     postgres.Session
	publication string
	stream      postgres.Stream
	mirrors     []*mirror
	checked     *state.State

	// begin is set inside a transaction. The stream is complete through end.
	begin *postgres.Event
	end   uint64
	// asOfMicros is when the last pending transaction committed, or 0.
	asOfMicros int64

	pendingSince, committedAt, confirmedAt, auditedAt time.Duration
}

func (c *courier) connect() (postgres.Source, postgres.Session, error) {
	source, err := postgres.ReadSource(c.env.Files(), c.source, c.connector)
	if err != nil {
		return source, nil, err
	}
	session, err := c.outside.Postgres(c.env, c.stop, source.Connection)
	return source, session, err
}

func (c *courier) replicate() error {
	source, session, err := c.connect()
	if err != nil {
		return err
	}
	defer session.Close()
	slot, err := c.ownSlot(session, source)
	if err != nil {
		return err
	}
	now := c.env.Monotonic()
	r := &replication{courier: c, session: session, publication: source.Publication.Name, end: c.transfer.Position, committedAt: now, auditedAt: now}
	current := c.follower.Current()
	for _, t := range loaded(current.Mirrors(c.id)) {
		m := c.newMirror(current.Catalog.Relation(t.ID), *t, session)
		defer m.forgetStored()
		r.mirrors, r.end = append(r.mirrors, m), min(r.end, t.Position)
	}
	if slot.Confirmed > r.end {
		return errSlotLost(source.Slot, "has been moved past changes that were never read")
	}
	r.stream, err = session.Stream(source.Slot, source.Publication.Name, r.end)
	if sqlerr.Is(err, sqlerr.ObjectInUse) && c.failures < handoverAttempts {
		return protocol.ErrSuperseded // the server has yet to notice that the last stream is closed
	} else if err != nil {
		return err
	}
	defer r.stream.Close()
	for err == nil {
		err = r.step()
	}
	return err
}

func loaded(mirrors []*state.Transfer) []*state.Transfer {
	return slices.DeleteFunc(mirrors, func(t *state.Transfer) bool { return t.Position == 0 })
}

// ownSlot returns the source's slot. It makes one only for a new source, since a second would leave a gap.
func (c *courier) ownSlot(session postgres.Session, source postgres.Source) (*postgres.Slot, error) {
	slot, err := session.Slot(source.Slot)
	switch {
	case err != nil:
		return nil, err
	case c.transfer.Ready && slot == nil:
		return nil, errSlotLost(source.Slot, "no longer exists")
	case c.transfer.Ready:
		return slot, nil
	}
	// Decoding fails at any change that is older than its publication.
	if err = session.Publish(source.Publication, nil); err == nil && slot == nil {
		if err = session.CreateSlot(source.Slot); err == nil {
			slot, err = session.Slot(source.Slot)
		}
	}
	if err != nil {
		return nil, err
	}
	if slot == nil || slot.Confirmed == 0 {
		return nil, errOutdated // a courier before this one is still making it
	}
	next := c.transfer
	next.Position, next.Ready, next.Failure, next.AsOfMicros = slot.Confirmed, true, nil, c.env.Now().UnixMicro()
	return slot, c.advance(client.Carried{}, next)
}

func errSlotLost(slot, fate string) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the replication slot %q %s", slot, fate).
		WithHint("Drop the source and its tables, and create them again.")
}

func (r *replication) step() error {
	if err := r.checkMirrors(); err != nil {
		return err
	}
	timeout := pollInterval
	if r.begin == nil && r.pendingBytes() > 0 {
		timeout = lull
	}
	event, err := r.stream.Next(timeout)
	if event != nil {
		err = r.take(event)
	}
	if err == nil && r.begin == nil && r.due(event == nil) {
		err = r.commit()
	}
	if now := r.env.Monotonic(); err == nil && r.begin == nil && now >= r.auditedAt+auditInterval {
		r.auditedAt, err = now, r.audit()
	}
	if now := r.env.Monotonic(); err == nil && (r.confirmedAt == 0 || now >= r.confirmedAt+confirmInterval) {
		r.confirmedAt, err = now, r.stream.Confirm(r.durable())
	}
	return err
}

// audit marks for good the tables that have left the publication, of which the stream says nothing.
func (r *replication) audit() error {
	published, err := r.session.Published(r.publication)
	for _, m := range r.mirrors {
		if err == nil && m.transfer.Failure == nil && !slices.Contains(published, m.table.Mirror.OID) {
			m.transfer.Failure = sqlerr.New(sqlerr.UndefinedTable, "upstream table %q has been dropped, or has left publication %q", m.upstreamName(), r.publication).
				WithHint("Create %q again.", m.table.Name)
			err = r.commit()
		}
	}
	return err
}

// checkMirrors ends the attempt once a table has been loaded, altered or dropped.
func (r *replication) checkMirrors() error {
	current := r.follower.Current()
	if current == r.checked {
		return r.stop.Err()
	}
	r.checked = current
	if err := r.check(current); err != nil {
		return err
	}
	if !slices.EqualFunc(loaded(current.Mirrors(r.id)), r.mirrors, func(t *state.Transfer, m *mirror) bool {
		return t.ID == m.table.ID && current.Catalog.Relation(t.ID).Version == m.table.Version
	}) {
		return errOutdated
	}
	return nil
}

func (r *replication) take(event *postgres.Event) error {
	switch event.Kind {
	case postgres.Begin:
		r.begin = new(*event)
		if r.pendingBytes() == 0 {
			r.pendingSince = r.env.Monotonic()
		}
	case postgres.Commit:
		r.asOfMicros = r.begin.AtMicros
		r.begin, r.end = nil, max(r.end, event.Position)
	case postgres.Progress:
		r.end = max(r.end, event.Position)
	default:
		for _, m := range r.mirrors {
			if m.table.Mirror.OID != event.Table || r.begin.Position < m.transfer.Position {
				continue
			}
			if err := m.apply(event, r.begin); err != nil {
				return err
			}
		}
		if r.pendingBytes() > maxTransactionBytes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "an upstream transaction changes more than 1 GiB of rows").
				WithHint("Create the tables that it changes again, which takes new snapshots of them.")
		}
	}
	return nil
}

func (r *replication) pendingBytes() (bytes int64) {
	for _, m := range r.mirrors {
		bytes += m.bytes
	}
	return bytes
}

// due reports whether to commit, between transactions.
func (r *replication) due(quiet bool) bool {
	now := r.env.Monotonic()
	if bytes := r.pendingBytes(); bytes > 0 {
		return quiet || bytes >= r.limit() || now >= r.pendingSince+linger
	}
	if slices.ContainsFunc(r.mirrors, func(m *mirror) bool { return !m.transfer.Ready && r.level(m) }) {
		return true
	}
	return (r.end > r.transfer.Position || r.transfer.Failure != nil || r.transfer.LagMicros > 0) && now >= r.committedAt+idleInterval
}

func (r *replication) level(m *mirror) bool {
	return r.end >= max(m.transfer.Position, r.transfer.Position)
}

func (r *replication) commit() error {
	var carried client.Carried
	next := r.transfer
	now := r.env.Now().UnixMicro()
	next.Position, next.Failure, next.Rows = max(next.Position, r.end), nil, 0
	next.AsOfMicros, r.asOfMicros = cmp.Or(r.asOfMicros, now), 0
	next.LagMicros = now - next.AsOfMicros
	for _, m := range r.mirrors {
		m.forgetStored()
		if err := m.take(&carried); err != nil {
			return err
		}
		m.transfer.Ready = m.transfer.Ready || r.level(m)
		m.transfer.Position = max(m.transfer.Position, r.end)
		carried.Transfers, next.Rows = append(carried.Transfers, m.transfer), next.Rows+m.transfer.Rows
		m.transfer.Version++
	}
	r.committedAt = r.env.Monotonic()
	if r.env.Fault("courier.fail_before_commit") {
		return errOutdated
	}
	return r.advance(carried, next)
}

// durable returns the position that no table needs anything before. It is 0 while one is loading.
func (r *replication) durable() uint64 {
	position := r.transfer.Position
	for _, t := range r.follower.Current().Mirrors(r.id) {
		position = min(position, t.Position)
	}
	return position
}

// cleanUp drops the slot of a source that has been dropped.
func (c *courier) cleanUp() error {
	remains := c.transfer.Remains
	err := c.dropSlot()
	if err != nil && state.Epoch(c.env.Now().UnixMicro()) < remains.Since+cleanUpPatience {
		return err
	}
	if err != nil {
		c.env.Log().Warn("giving up on the replication slot of a dropped source", "source", c.relation.Name, "error", err)
	}
	next := c.transfer
	next.Finished = true
	return c.advance(client.Carried{}, next)
}

func (c *courier) dropSlot() (err error) {
	c.connector, err = c.reveal(c.transfer.Remains.Catalog)
	if err != nil {
		return err
	}
	source, session, err := c.connect()
	if err != nil {
		return err
	}
	defer session.Close()
	slot, err := session.Slot(source.Slot)
	if err != nil || slot == nil {
		return err
	}
	return session.DropSlot(source.Slot)
}
