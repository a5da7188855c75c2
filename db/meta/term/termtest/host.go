// Package termtest is a stand-in for the meta leader, on which one of its parts can be tested alone.
// Nothing happens by itself: the test moves the clocks, lands what is proposed and runs what is in
// the background. All that the part does goes into a trace of text lines.
package termtest

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
)

// Host implements the Host interface of each part.
type Host struct {
	// Clock is the monotonic time, and Wall the time in microseconds that epochs follow.
	// While Wall is 0, epochs count up from 1.
	Clock time.Duration
	Wall  state.Epoch
	// Full is what ReadOnly returns.
	Full bool
	// Stepping is when a step that is under way began.
	Stepping time.Duration

	t             testing.TB
	describer     statetest.Describer
	trace         []string
	head, durable *state.State
	awaiting      []func()
	background    []func() func()
	done          env.Cancel
	sessions      term.Sessions
	joined        uint64
}

// New returns a host that leads term 1 of an empty store.
func New(t testing.TB) *Host {
	first := state.New().Apply(state.Op{Lead: &state.Leader{Term: 1}}).AsEntry(1)
	return &Host{t: t, head: first, durable: first}
}

// Notef adds a line to the trace.
func (h *Host) Notef(format string, args ...any) {
	h.trace = append(h.trace, fmt.Sprintf(format, args...))
}

// Expect fails the test unless these are the lines since the last call.
func (h *Host) Expect(want ...string) {
	h.t.Helper()
	if !slices.Equal(h.trace, want) {
		h.t.Fatalf("got:\n\t%s\nwant:\n\t%s", strings.Join(h.trace, "\n\t"), strings.Join(want, "\n\t"))
	}
	h.trace = nil
}

// Skip forgets the lines so far.
func (h *Host) Skip() { h.trace = nil }

// Given makes ops durable, and leaves them out of the trace.
func (h *Host) Given(ops ...state.Op) {
	before := len(h.trace)
	for _, op := range ops {
		h.Propose(op)
	}
	h.trace = h.trace[:before]
	h.Land()
}

// Land makes all that has been proposed durable, as one entry. If the host is Full, it is lost instead.
func (h *Host) Land() {
	if h.Full {
		h.head = h.durable
	} else {
		h.durable = h.head.AsEntry(h.durable.Index + 1)
	}
	awaiting := h.awaiting
	h.awaiting = nil
	for _, then := range awaiting {
		then()
	}
}

// RunBackground runs the oldest work that was left to the background, and reports whether there was any.
func (h *Host) RunBackground() bool { return h.RunBackgroundAt(0) }

// RunBackgroundAt is like RunBackground, but leaves the i oldest pieces of work for later.
func (h *Host) RunBackgroundAt(i int) bool {
	if len(h.background) <= i {
		return false
	}
	work := h.background[i]
	h.background = slices.Delete(h.background, i, i+1)
	work()()
	return true
}

// Join adds a session of another process, whose address is its name.
func (h *Host) Join(name string, role protocol.Role) *term.Session {
	h.joined++
	s := &term.Session{
		ID:        protocol.SessionID{Term: h.head.Leader.Term, Number: h.joined},
		Conn:      conn{h, name},
		Joined:    h.Clock,
		Heartbeat: &protocol.Heartbeat{},
	}
	s.Role, s.Address = role, name
	s.ResourceGroup = catalog.DefaultResourceGroup
	s.StartedMicros = int64(h.joined)
	h.sessions = append(h.sessions, s)
	return s
}

// Leave removes a session.
func (h *Host) Leave(s *term.Session) {
	h.sessions = slices.DeleteFunc(h.sessions, func(other *term.Session) bool { return other == s })
}

// Propose checks and applies an op.
func (h *Host) Propose(op state.Op) {
	op.Check(h.head)
	h.head = h.head.Apply(op)
	h.Notef("%s", h.describer.Op(op))
}

// Record traces only the kind of the event.
func (h *Host) Record(kind protocol.EventKind, _ catalog.ID, _ string, _ ...any) {
	h.Notef("event %s", kind)
}

// WhenDurable calls then at the next Land.
func (h *Host) WhenDurable(then func()) { h.awaiting = append(h.awaiting, then) }

// Background keeps the work for RunBackground.
func (h *Host) Background(_ string, work func() func()) { h.background = append(h.background, work) }

// Appended traces the entry.
func (h *Host) Appended(entry *protocol.Entry) {
	var ops []string
	for _, op := range entry.Ops {
		ops = append(ops, h.describer.Op(op))
	}
	h.Notef("entry %d: %s", entry.Index, strings.Join(ops, "; "))
}

func (h *Host) Head() *state.State            { return h.head }
func (h *Host) InFlight() []*state.State      { return nil }
func (h *Host) Durable() *state.State         { return h.durable }
func (h *Host) Hurry()                        {}
func (h *Host) Metered() bool                 { return false }
func (h *Host) ReadOnly() bool                { return h.Full }
func (h *Host) Now() time.Duration            { return h.Clock }
func (h *Host) Due(moment time.Duration) bool { return moment <= h.Clock }
func (h *Host) Done() *env.Cancel             { return &h.done }
func (h *Host) Sessions() term.Sessions       { return h.sessions }
func (h *Host) CatalogChanged()               { h.Notef("catalog changed") }
func (h *Host) TurnedReadOnly()               { h.Notef("turned read-only") }

// SteppingSince returns Stepping, unless that is 0.
func (h *Host) SteppingSince() (time.Duration, bool) { return h.Stepping, h.Stepping != 0 }

// Env returns an environment on the host's clocks.
func (h *Host) Env() env.Env { return clocks{Env: env.Real(slog.New(slog.DiscardHandler)), host: h} }

type clocks struct {
	env.Env
	host *Host
}

func (c clocks) Now() time.Time           { return time.UnixMicro(int64(c.host.Wall)) }
func (c clocks) Monotonic() time.Duration { return c.host.Clock }

type conn struct {
	host *Host
	name string
}

func (c conn) Send(m protocol.FromMeta) {
	c.host.Notef("%s <- %s", c.name, c.host.describer.Message(m))
}
func (c conn) Close()    { c.host.Notef("%s is closed", c.name) }
func (conn) Local() bool { return false }
func (conn) Err() error  { return nil }
