// Package compute runs jobs' actors, as the meta leader directs.
//
// An actor is one task that pushes chunks through one fragment's operators, for a range of vnodes.
// Its rows come from other actors, over exchanges, and from outside the job, through package ingest.
//
// Meta ends each checkpoint by sending a step to every actor. An actor takes in the changes that
// the step names, waits for a barrier on each of its exchange links, flushes its operators and sends
// barriers on. Once all of a node's actors have done so, the node uploads what they wrote and
// reports it. Meta commits the checkpoint when every node has reported, and the actors do not wait
// for that: they keep in memory whatever they have written and cannot yet read back. If one
// checkpoint has too much for that, an overflow uploads it in parts, and a deferral puts its rows in order.
//
// Nothing here is durable. An error or a broken invariant ends one run, and meta starts another from
// the last commit.
package compute

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

// startTimeout is how long a link from another node waits for its run to start here.
const startTimeout = 10 * time.Second

// Options size a compute node.
type Options struct {
	// Memory is the process's budget. With none, the node has one of the default size to itself.
	Memory *memory.Budget
	// StateBytes is the most that operators may keep cached, all jobs together, if Memory has room.
	StateBytes int64
	// UnflushedBytes is the memory for what they have changed or held back since a flush, all jobs together.
	UnflushedBytes int64
	// CheckpointBytes is how much one actor reads from sources and snapshots between checkpoints.
	CheckpointBytes int
	// ChunkRows is the number of rows at which a chunk is ended.
	ChunkRows int
	External  registry.ExternalClients
}

// Node is a compute node.
type Node struct {
	env      env.Env
	endpoint *rpc.Endpoint
	follower *replica.Follower
	store    *storage.Store
	options  Options
	memory   budget
	tasks    env.Group

	mu   sync.Mutex
	runs map[protocol.Run]*run
	// started is set, and replaced, whenever a run starts.
	started *env.Latch
}

// New returns a node that does nothing until Run.
func New(e env.Env, endpoint *rpc.Endpoint, follower *replica.Follower, store *storage.Store, options Options) *Node {
	options.Memory = cmp.Or(options.Memory, memory.NewBudget(memory.DefaultBytes))
	n := &Node{
		env: e, endpoint: endpoint, follower: follower, store: store, options: options,
		memory: budget{process: options.Memory, maxBytes: options.StateBytes, unflushedBytes: options.UnflushedBytes}, runs: map[protocol.Run]*run{}, started: new(env.Latch),
	}
	exchangeService.Handle(endpoint, n.acceptLink)
	return n
}

// Run follows the meta leader until the token fires, and waits for the actors to stop.
// The guest shares each session, and takes the messages that are not for actors.
func (n *Node) Run(stop *env.Cancel, guest func(*replica.Session) replica.Handler) {
	n.follower.Run(stop, func(session *replica.Session) replica.Handler {
		return &sessionHandler{node: n, session: session, guest: guest(session)}
	})
	n.tasks.Wait(n.env)
}

// StateBytes returns the memory that operators held at their last checkpoints.
func (n *Node) StateBytes() int64 { return n.options.Memory.StateBytes() }

// add makes a run known to links and to meta's messages.
func (n *Node) add(r *run) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.runs[r.id] = r
	n.started.Set(struct{}{})
	n.started = new(env.Latch)
}

// stop ends a run and forgets it.
func (n *Node) stop(id protocol.Run) {
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.runs[id]
	invariant.Check(r != nil, "compute: meta stopped a run that it had not started")
	r.stop.Fire(rpc.ErrClosed)
	delete(n.runs, id)
}

// forgetRuns follows the end of a session, which has stopped them all.
func (n *Node) forgetRuns() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.runs)
}

// sortedRuns returns the runs, oldest first.
func (n *Node) sortedRuns() []*run {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.SortedFunc(maps.Values(n.runs), func(a, b *run) int { return cmp.Compare(a.id.Number, b.id.Number) })
}

// find returns a run, or nil and a latch that is set when another starts.
func (n *Node) find(id protocol.Run) (*run, *env.Latch) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.runs[id], n.started
}

// acceptLink hands a link to the actor that it is for, and closes it when the run stops.
func (n *Node) acceptLink(conn *rpc.Conn[credit, frame]) {
	defer conn.Close()
	first, err := conn.Receive()
	if err != nil || first.Open == nil {
		return
	}
	r, started := n.find(first.Open.Run)
	for ; r == nil; r, started = n.find(first.Open.Run) {
		if env.WaitAny(n.env, startTimeout, started, conn.Closed) != 0 {
			return
		}
	}
	reader := r.actorOf(first.Open.Node, first.Open.To)
	reader.inputs.arrivals.Put(&inputLink{leaf: first.Open.Node, conn: conn})
	env.WaitAny(n.env, env.Forever, conn.Closed, r.stop)
}
