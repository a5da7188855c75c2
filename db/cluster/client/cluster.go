// Package client is a frontend's handle on the cluster: the session with the meta leader, over
// which it makes durable writes and catalog changes and waits for states. Package snapshot reads the data.
//
// Waits last through the loss of a meta leader. A change that was sent to one and not answered
// fails with SQLSTATE 40003, and has happened whole or not at all.
package client

import (
	"sync"
	"sync/atomic"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

// Cluster is a process's handle on the cluster. It is safe for concurrent use.
type Cluster struct {
	env       env.Env
	follower  *replica.Follower
	store     *storage.Store
	chunkRows int
	// confirms is set where this process may be the leader. See meta.Node.Confirms.
	confirms func(*state.State) bool

	mu sync.Mutex
	// link is fulfilled while there is a session, and replaced by an empty promise when that ends.
	link       *env.Promise[*link]
	sessions   Sessions
	transients []catalog.ID

	// lockOwners counts the Locks that have been made.
	lockOwners atomic.Uint64

	// rowIDs is the unused part of the block that this process has reserved.
	rowIDs struct {
		mu        env.Mutex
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
	l := &link{cluster: c, session: session, calls: map[uint64]*call{}}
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
	if current := c.follower.Replica.Current(); current != nil {
		return current.Catalog
	}
	return &catalog.Catalog{}
}

// connected waits for a session that has not yet been seen to close.
func (c *Cluster) connected(cancel *env.Cancel) (*link, error) {
	for {
		c.mu.Lock()
		promise := c.link
		if l, ok := promise.Get(); ok && l.session.Closed.Err() != nil {
			c.link = new(env.Promise[*link])
			promise = c.link
		}
		c.mu.Unlock()
		if l, err := promise.Wait(c.env, cancel); err != nil || l.session.Closed.Err() == nil {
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
		}
		if err != nil || reply != nil {
			return reply, err
		}
		// The session ended first.
	}
}

// tell sends a message if there is a session.
func (c *Cluster) tell(message protocol.ToMeta) {
	c.mu.Lock()
	l, ok := c.link.Get()
	c.mu.Unlock()
	if ok {
		l.session.Send(message)
	}
}
