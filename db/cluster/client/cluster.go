// Package client is a frontend's handle on the cluster: the session with the meta leader, over
// which it makes durable writes and catalog changes and waits for states. Package snapshot reads the data.
//
// Waits last through the loss of a meta leader. A change that was sent to one and not answered
// fails with SQLSTATE 40003, and has happened whole or not at all.
package client

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

// cancelGrace is how long a cancelled change still waits to learn its outcome.
const cancelGrace = 2 * time.Second

var errUnanswered = errors.New("the meta leader did not answer")

// Cluster is safe for concurrent use.
type Cluster struct {
	env       env.Env
	follower  *replica.Follower
	store     *storage.Store
	chunkRows int
	// confirms is set where this process may be the leader. See meta.Node.Confirms.
	confirms func(*state.State) bool

	mu sync.Mutex
	// link is set while there is a session, and replaced when that ends.
	link       *env.Promise[*link]
	sessions   Sessions
	transients []catalog.ID

	rowIDs struct {
		env.Mutex
		next, end int64
	}
}

// New returns a handle that works once Run is running. Scans yield chunks of chunkRows rows.
func New(e env.Env, follower *replica.Follower, store *storage.Store, chunkRows int, confirms func(*state.State) bool) *Cluster {
	return &Cluster{env: e, follower: follower, store: store, chunkRows: chunkRows, confirms: confirms, link: new(env.Promise[*link])}
}

// Run keeps a session with the meta leader until the token fires.
func (c *Cluster) Run(stop *env.Cancel) { c.follower.Run(stop, c.Begin) }

// Begin returns the handle's part in a session, for a role that runs the follower itself.
func (c *Cluster) Begin(session *replica.Session) replica.Handler {
	l := &link{cluster: c, Session: session, calls: map[uint64]*call{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link.Set(l)
	return l
}

// Env returns the process's environment.
func (c *Cluster) Env() env.Env { return c.env }

// Store returns the process's view of the bucket.
func (c *Cluster) Store() *storage.Store { return c.store }

// ChunkRows returns the most rows that a scan should put in a chunk.
func (c *Cluster) ChunkRows() int { return c.chunkRows }

// Endpoint returns the endpoint from which the process reaches other roles.
func (c *Cluster) Endpoint() *rpc.Endpoint { return c.follower.Endpoint() }

// Catalog returns the newest catalog that this frontend has heard of.
func (c *Cluster) Catalog() *catalog.Catalog {
	if current := c.follower.Current(); current != nil {
		return current.Catalog
	}
	return &catalog.Catalog{}
}

// connected waits for a session that has not yet been seen to close.
func (c *Cluster) connected(cancel *env.Cancel) (*link, error) {
	for {
		c.mu.Lock()
		promise := c.link
		if l, ok := promise.Get(); ok && l.Closed.Err() != nil {
			c.link = new(env.Promise[*link])
			promise = c.link
		}
		c.mu.Unlock()
		if l, err := promise.Wait(c.env, cancel); err != nil || l.Closed.Err() == nil {
			return l, err
		}
	}
}

// ask makes a request that is safe to repeat, until it is answered.
func (c *Cluster) ask(cancel *env.Cancel, request protocol.Request) (*protocol.Reply, error) {
	for {
		l, err := c.connected(cancel)
		if err != nil {
			return nil, err
		}
		reply, err := l.send(request, nil).Wait(c.env, cancel)
		if reply != nil && reply.Error != nil {
			return nil, reply.Error
		} else if err != nil || reply != nil {
			return reply, err
		}
	}
}

// tell sends a message if there is a session.
func (c *Cluster) tell(message protocol.ToMeta) {
	c.mu.Lock()
	l, ok := c.link.Get()
	c.mu.Unlock()
	if ok {
		l.Send(message)
	}
}

// change makes a request that must not be repeated, and calls done once it is settled.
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

// A link is one session and its unanswered requests.
type link struct {
	*replica.Session
	cluster *Cluster
	// readOnly is set once the leader has said that the state will not change.
	readOnly env.Latch

	mu     sync.Mutex
	nextID uint64
	calls  map[uint64]*call // nil once the session has ended
}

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
	l.Send(protocol.ToMeta{Request: &request})
	return &c.answer
}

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
