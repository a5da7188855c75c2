// Package transfer runs the tasks that move committed rows between the cluster and what lies outside
// its dataflow: the sink writers of package deliver, and the CDC readers of package cdc. It gives
// both their retries and their fencing.
//
// A transfer is the work for one sink, CDC source or table that mirrors one. Meta assigns each to one
// compute node, whose Manager makes attempts at it until told to stop. An attempt keeps nothing. All
// that it has done is in the transfer's state.ConnectorProgress, so the next attempt starts from there.
//
// Two nodes can work at one transfer for a while, since one that has lost it may not know yet. That is
// harmless. Progress has a version, and is committed, in one log entry with any rows, only if that
// version is still the one that the attempt last saw. So neither can repeat or lose a change.
package transfer

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

// Work makes one attempt at a transfer. It returns nil once the transfer has nothing left to do, and
// otherwise runs until it fails.
type Work func(a *Attempt) error

// Options configure a Manager.
type Options struct {
	// Sink is the work for a sink, and CDC that for a CDC source or one of its tables.
	Sink, CDC Work
	External  registry.ExternalClients
	// ChunkRows is about the most rows that a chunk should have.
	ChunkRows int
	// CDCBatchBytes caps the batches of CDC, which holds several at once for each source.
	CDCBatchBytes int64
	// Metered says that each commit costs money, as on an object store.
	Metered bool
}

// Manager runs the transfers that meta assigns to one compute node.
type Manager struct {
	env     env.Env
	replica *replica.Replica
	cluster *client.Cluster
	store   *storage.Store
	options Options
	workers env.Group
}

// NewManager returns a manager that shares the compute node's session with meta.
func NewManager(e env.Env, follower *replica.Follower, store *storage.Store, options Options) *Manager {
	return &Manager{
		env:     e,
		replica: &follower.Replica,
		cluster: client.New(e, follower, store, options.ChunkRows, nil),
		store:   store,
		options: options,
	}
}

// Begin returns the manager's part in a session with meta. Its workers stop when the session ends.
func (m *Manager) Begin(s *replica.Session) replica.Handler {
	return &session{manager: m, replies: m.cluster.Begin(s), closed: s.Closed, running: map[catalog.ID]*env.Cancel{}}
}

// Wait returns once the workers of the sessions that have ended have stopped.
func (m *Manager) Wait() { m.workers.Wait(m.env) }

// A session runs the transfers that one meta leader assigns.
type session struct {
	manager *Manager
	// replies takes meta's answers to the workers' requests.
	replies replica.Handler
	closed  *env.Cancel
	// running has the token that stops each worker.
	running map[catalog.ID]*env.Cancel
}

func (s *session) Handle(message protocol.FromMeta) {
	if message.Transfers != nil {
		s.assign(message.Transfers.IDs)
	} else {
		s.replies.Handle(message)
	}
}

func (s *session) End() { s.replies.End() }

// assign starts and stops workers, so that exactly these transfers have one.
func (s *session) assign(ids []catalog.ID) {
	for _, id := range slices.Sorted(maps.Keys(s.running)) {
		if !slices.Contains(ids, id) {
			s.running[id].Fire(rpc.ErrClosed)
			delete(s.running, id)
		}
	}
	m := s.manager
	for _, id := range ids {
		if s.running[id] == nil {
			w := &worker{manager: m, id: id, stop: s.closed.Child()}
			s.running[id] = w.stop
			m.workers.Go(m.env, "transfer", w.run)
		}
	}
}
