package client

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// cancelGrace is how long a cancelled change still waits to learn its outcome.
const cancelGrace = 2 * time.Second

var errUnanswered = errors.New("the meta leader did not answer")

// A link is one session and its unanswered requests. It implements replica.Handler and replica.Frontend.
type link struct {
	session *replica.Session
	cluster *Cluster
	// readOnly is set once the leader has said that the state will not change.
	readOnly env.Latch

	mu     sync.Mutex
	nextID uint64
	calls  map[uint64]*call // nil once the session has ended
}

// A call is one request. Its done, unless nil, is called before its answer is set.
type call struct {
	answer env.Promise[*protocol.Reply] // nil if the session ended first
	done   func()
}

func (c *call) settle(reply *protocol.Reply) {
	if c.done != nil {
		c.done()
	}
	c.answer.Set(reply)
}

// send makes a request. The answer is nil if the session ends first.
func (l *link) send(request protocol.Request, done func()) *env.Promise[*protocol.Reply] {
	c := &call{done: done}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calls == nil {
		c.settle(nil)
		return &c.answer
	}
	l.nextID++
	request.ID = l.nextID
	l.calls[request.ID] = c
	l.session.Send(protocol.ToMeta{Request: &request})
	return &c.answer
}

// Handle implements replica.Handler.
func (l *link) Handle(message protocol.FromMeta) {
	if message.ReadOnly {
		l.readOnly.Set(struct{}{})
	}
	if message.Interrupt != nil {
		l.cluster.ownSessions().Interrupt(*message.Interrupt)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if reply := message.Reply; reply != nil && l.calls[reply.ID] != nil {
		l.calls[reply.ID].settle(reply)
		delete(l.calls, reply.ID)
	}
}

// End implements replica.Handler. It leaves each open call without an answer.
func (l *link) End() {
	c := l.cluster
	c.mu.Lock()
	if current, _ := c.link.Get(); current == l {
		c.link = new(env.Promise[*link])
	}
	c.mu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(l.calls)) {
		l.calls[id].settle(nil)
	}
	l.calls = nil
}

// change makes a request that must not be repeated, and calls done once it has been answered or the
// session has ended. If the token fires, it waits a little longer to learn the outcome.
func (l *link) change(cancel *env.Cancel, request protocol.Request, done func()) (*protocol.Reply, error) {
	e := l.cluster.env
	answer := l.send(request, done)
	cause := errUnanswered
	if err := env.Await(e, cancel, answer); err != nil {
		cause = err
		env.WaitAny(e, cancelGrace, answer)
	}
	reply, _ := answer.Get()
	switch {
	case reply == nil:
		return nil, sqlerr.New(sqlerr.StatementCompletionUnknown, "the statement may or may not have taken effect: %v", cause).
			WithDetail("It has taken effect whole, or not at all.").
			WithHint("Check before running it again.")
	case reply.Error != nil:
		return nil, reply.Error
	}
	return reply, nil
}
