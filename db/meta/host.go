package meta

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
)

// host is the leader as its parts see it. It implements the Host interface of each of them.
type host struct{ l *leader }

func (h host) Head() *state.State       { return h.l.journal.Head() }
func (h host) InFlight() []*state.State { return h.l.journal.InFlight() }
func (h host) Durable() *state.State    { return h.l.journal.Durable() }
func (h host) ReadOnly() bool           { return h.l.journal.ReadOnly() }
func (h host) Propose(op state.Op)      { h.l.journal.Propose(op) }
func (h host) WhenDurable(then func())  { h.l.journal.WhenDurable(then) }
func (h host) WhenLeading(then func())  { h.l.journal.WhenLeading(then) }

func (h host) Now() time.Duration                         { return h.l.loop.Now() }
func (h host) Due(moment time.Duration) bool              { return h.l.loop.Due(moment) }
func (h host) Done() *env.Cancel                          { return h.l.loop.Done() }
func (h host) Background(name string, work func() func()) { h.l.loop.Background(name, work) }

func (h host) Metered() bool { return h.l.node.options.Metered }
func (h host) Hurry()        { h.l.journal.Hurry() }

func (h host) SteppingSince() (time.Duration, bool) { return h.l.scheduler.SteppingSince() }

func (h host) Sessions() term.Sessions { return h.l.sessions }

func (h host) Record(kind protocol.EventKind, job catalog.ID, format string, args ...any) {
	h.l.events.record(protocol.Event{Kind: kind, Job: job, Message: fmt.Sprintf(format, args...)})
}

func (h host) CatalogChanged() {
	h.l.counters.CatalogChanged()
	h.l.scheduler.CatalogChanged()
}

// Appended passes a durable entry on to the replicas.
func (h host) Appended(entry *protocol.Entry) {
	h.l.node.published.Store(entry.Result)
	for _, s := range h.l.sessions {
		if s.Role.ReadsState() {
			s.Conn.Send(protocol.FromMeta{Entry: entry})
		}
	}
}

// TurnedReadOnly stops all work, and tells the frontends not to wait for any.
func (h host) TurnedReadOnly() {
	h.Record(protocol.StoreFailed, 0, "the store's disk is full, so nothing can change until space is freed")
	h.l.scheduler.StopAll()
	h.l.gate.RefuseWaiting()
	h.l.sessions.WithRole(protocol.Frontend).Send(protocol.FromMeta{ReadOnly: true})
}
