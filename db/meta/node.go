// Package meta decides: it writes the commit log, cuts epochs, steps each job through them, and
// has the store compacted and collected.
//
// Winning the log's next place is both election and fencing. The leader acknowledges a change
// once its entry is durable, and answers reads only within a lease that its successor waits out.
// It keeps nothing outside the log, so any meta node can take over at any moment.
//
// This package elects the leader, keeps its sessions and wires its parts together:
//
//	term       the event loop, and what the parts share
//	journal    writes the log and keeps the lease
//	admission  checks writes and catalog changes, and cuts epochs
//	schedule   runs jobs and commits their steps
//	upkeep     has the store compacted and collected
package meta

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/journal"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

// ErrDeposed ends a meta node that other processes cannot reach, once one of them has taken over.
var ErrDeposed = errors.New("another process has taken over the store")

// ErrClusterRuns ends a meta node that other processes cannot reach, if a cluster already has the store.
var ErrClusterRuns = errors.New("a cluster is running on the store: stop it, or join it with freshet frontend or freshet compute")

// Options describe the store, and have the sizes that tests and the simulator shrink.
type Options struct {
	// SnapshotEntries is how many log entries may follow a snapshot before the next.
	SnapshotEntries int
	// BacklogBytes is how much a table may have logged and not applied before its writers wait.
	BacklogBytes int64
	// OverlapAfter is how long a log entry is in flight, at least, before another may start beside it.
	OverlapAfter time.Duration
	// Metered says that each request to the store costs money and takes long, as on an object store.
	Metered bool
}

// Node is a meta node, leading or standing by.
type Node struct {
	env      env.Env
	endpoint *rpc.Endpoint
	bucket   storage.Bucket
	options  Options
	identity replica.Identity
	// leader is set while this node leads.
	leader atomic.Pointer[leader]
	// published is the leader's durable state, for other tasks to read.
	published  atomic.Pointer[state.State]
	standingBy atomic.Bool
	lease      journal.Lease
	// lastTerm is the last term that this node led.
	lastTerm uint64
}

// New returns a node that turns sessions away until Run makes it the leader.
func New(e env.Env, endpoint *rpc.Endpoint, bucket storage.Bucket, identity replica.Identity, options Options) *Node {
	n := &Node{env: e, endpoint: endpoint, bucket: bucket, identity: identity, options: options}
	protocol.Meta.Handle(endpoint, func(conn *followerConn) {
		defer conn.Close()
		if l := n.leader.Load(); l != nil {
			l.serve(conn)
		}
	})
	unversionedMeta.HandleUnversioned(endpoint, n.holdOffUnversioned)
	return n
}

// Leading returns the durable state if this node leads, and otherwise nil.
func (n *Node) Leading() *state.State { return n.published.Load() }

// Confirms reports that a state has everything that any leader acknowledged before the call. It
// saves a frontend in the leader's own process from asking.
func (n *Node) Confirms(known *state.State) bool {
	leased := n.lease.Held(n.env)
	durable := n.published.Load()
	return leased && durable != nil && known.Index >= durable.Index
}

// StandingBy reports whether this node is watching a live leader.
func (n *Node) StandingBy() bool { return n.standingBy.Load() }

// Run stands by and leads in turn until the token fires. An error means that it cannot go on.
func (n *Node) Run(stop *env.Cancel) error {
	var damage storage.DamageWatch
	for failures := 0; stop.Err() == nil; {
		l, err := n.campaign(stop)
		if err == nil {
			failures = 0
			err = n.lead(stop, l)
			if errors.Is(err, storage.ErrFenced) && n.endpoint.Address() == "" {
				return ErrDeposed
			}
		}
		if errors.Is(err, storage.ErrNewerFormat) || errors.Is(err, ErrClusterRuns) || damage.Lasts(err) {
			return err
		}
		if stop.Err() == nil {
			n.env.Log().Warn("not leading", "error", err)
			failures++
			_ = env.Pause(n.env, stop, env.Backoff(n.env, failures)) // the loop checks for a stop
		}
	}
	return nil
}

// lead serves one term.
func (n *Node) lead(stop *env.Cancel, l *leader) error {
	n.leader.Store(l)
	n.published.Store(l.journal.Durable())
	err := l.run(stop)
	n.leader.Store(nil)
	n.published.Store(nil)
	return err
}
