// Package admission decides which changes enter the log, and in which epoch: table writes, catalog
// changes and connectors' progress. It also grants the locks by which writers take turns.
//
// A change is checked against the head state, and then proposed whole or refused whole. Either
// answer waits until all that has been proposed is durable. A write waits its turn while its table
// has too much logged and not yet applied, and is refused while the disk is nearly full.
package admission

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/meta/locks"
	"github.com/freshet-db/freshet/db/meta/term"
)

// Host is the leader, as admission sees it.
type Host interface {
	term.Host
	// WhenDurable calls then once all that has been proposed is in the log, or ReadOnly has become true.
	WhenDurable(then func())
	// ReadOnly reports whether the disk has been too full for the log, so that nothing can change.
	ReadOnly() bool
	// CatalogChanged is told of each catalog change and truncation as soon as it is in the head state.
	CatalogChanged()
}

// Limits bound what is admitted.
type Limits struct {
	// BacklogBytes is how much a table may have logged and not applied before its writers wait.
	BacklogBytes int64
	// RoomBytes returns how much more the store may take. It is negative once the disk is nearly full.
	RoomBytes func() int64
}

// Gate admits one term's changes. It belongs to the task that runs the leader's loop.
type Gate struct {
	env    env.Env
	host   Host
	limits Limits

	epochs     epochs
	recentKeys recentKeys
	locks      locks.Table
	undurable  undurable
	transients transientLeases
	// writtenAlone has the last epoch in which each table was written under a lock that kept other writers out.
	// A statement that read before then runs again, as if it had waited for that lock before it began.
	writtenAlone map[catalog.ID]state.Epoch
	redefined    redefinitions
	// waiting holds the writes that have yet to be admitted, oldest first.
	waiting []waitingWrite
	// creators maps each unfinished job to the session that waits for it.
	creators map[catalog.ID]*term.Session
	// shortOfSpace says that the disk was nearly full when it was last looked at.
	shortOfSpace bool
}

// New returns the gate of a new term.
func New(e env.Env, host Host, limits Limits) *Gate {
	return &Gate{
		env: e, host: host, limits: limits, epochs: epochs{env: e, host: host},
		writtenAlone: map[catalog.ID]state.Epoch{}, creators: map[catalog.ID]*term.Session{},
	}
}

// BeginTerm proposes what a new leader owes to the last one's work.
func (g *Gate) BeginTerm() {
	g.redefined.inherited = g.host.Head().Catalog.Version
	g.Cut()
	// The keys that earlier leaders admitted are unknown, so any of them may conflict.
	g.recentKeys.forgottenThrough = g.host.Head().Epoch
	// The sessions that waited for these jobs ended with the last term.
	g.dropUnfinished(func(*state.Job) bool { return true })
}

// Handle takes a request that Changes something.
func (g *Gate) Handle(from *term.Session, request *protocol.Request) {
	reply := protocol.Reply{ID: request.ID}
	switch {
	case g.host.ReadOnly():
		reply.Error = protocol.ErrStoreFull
	case request.Alter != nil:
		reply = g.admitAlter(from, request)
	case request.Write != nil:
		g.waiting = append(g.waiting, waitingWrite{from, request})
		return
	case request.RowIDs > 0:
		reply.FirstRowID = g.host.Head().NextRowID
		g.host.Propose(state.Op{TakeRowIDs: request.RowIDs})
	case request.Cut:
		g.Cut()
	default:
		invariant.Failf("admission: request %d changes nothing", request.ID)
	}
	g.reply(from, reply)
}

// Drive admits the writes that can go ahead, and drops abandoned transient relations. It is
// called in each turn of the loop.
func (g *Gate) Drive() {
	g.undurable.forgetThrough(g.host.Durable().Position())
	g.waiting = slices.DeleteFunc(g.waiting, g.tryWrite)
	for _, id := range g.transients.expired(g.host) {
		g.env.Probe("meta.transient_abandoned")
		g.DropTransient(id)
	}
}

// SessionLeft forgets a session's locks and waiting writes, and drops the jobs whose creation it waited for.
func (g *Gate) SessionLeft(s *term.Session) {
	g.locks.SessionLeft(s)
	g.waiting = slices.DeleteFunc(g.waiting, func(w waitingWrite) bool { return w.from == s })
	if !g.host.ReadOnly() {
		g.dropUnfinished(func(job *state.Job) bool { return g.creators[job.ID] == s })
	}
}

// RefuseWaiting answers the waiting writes, once the leader has turned read-only.
func (g *Gate) RefuseWaiting() {
	for _, w := range g.waiting {
		g.reply(w.from, protocol.Reply{ID: w.request.ID, Error: protocol.ErrStoreFull})
	}
	g.waiting = nil
	g.undurable = undurable{}
}

// reply answers once all that is proposed is durable. A refusal waits too, so that a retry sees
// the change that caused it. If the disk is too full for the entry, the request has had no effect.
func (g *Gate) reply(to *term.Session, reply protocol.Reply) {
	g.host.WhenDurable(func() {
		if g.host.ReadOnly() {
			reply = protocol.Reply{ID: reply.ID, Error: protocol.ErrStoreFull}
		}
		to.Reply(reply)
	})
}
