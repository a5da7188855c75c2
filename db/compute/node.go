// Package compute runs jobs' actors, as the meta leader directs.
//
// An actor is one task that pushes chunks through one fragment's operators, for a range of vnodes.
// It reads sources and snapshots of its own accord, and table writes and change logs when a step
// names them. At each step it flushes its operators and passes a barrier on; the node uploads what
// its actors wrote, and meta commits it. Nothing here is durable: a run that fails is abandoned,
// and the next starts from the last commit.
package compute

import (
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

// startTimeout is how long a link from another node waits for its run to start here.
const startTimeout = 10 * time.Second

// Options size a compute node.
type Options struct {
	// StateBytes is the memory that operators may keep cached, all jobs together.
	StateBytes int64
	// CheckpointBytes is how much one actor reads from sources and snapshots between checkpoints.
	CheckpointBytes int
	ChunkRows       int
	Outside         registry.Outside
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
	n := &Node{
		env: e, endpoint: endpoint, follower: follower, store: store, options: options,
		memory: budget{limit: options.StateBytes}, runs: map[protocol.Run]*run{}, started: new(env.Latch),
	}
	exchangeService.Handle(endpoint, n.acceptLink)
	return n
}

// Run follows the meta leader until the token fires, and waits for the actors to stop.
// The guest shares each session, and takes the messages that are not for actors.
func (n *Node) Run(stop *env.Cancel, guest func(*replica.Session) replica.Handler) {
	n.follower.Run(stop, func(session *replica.Session) replica.Handler { return &directions{n, session, guest(session)} })
	n.tasks.Wait(n.env)
}

// StateBytes returns the memory that operators held at their last checkpoints.
func (n *Node) StateBytes() int64 { return n.memory.used.Load() }

// directions carries out one session's messages.
type directions struct {
	*Node
	session *replica.Session
	guest   replica.Handler
}

func (d *directions) Handle(message protocol.FromMeta) {
	switch {
	case message.Start != nil:
		r := newRun(d.Node, d.session, message.Start)
		d.mu.Lock()
		d.runs[r.id] = r
		d.started.Set(struct{}{})
		d.started = new(env.Latch)
		d.mu.Unlock()
		r.start()
	case message.Step != nil:
		r, _ := d.find(message.Step.Run)
		for _, a := range r.actors {
			a.steps.Put(message.Step)
		}
	case message.Splits != nil:
		// Splits come from a task of their own, so they may trail a Stop.
		if r, _ := d.find(message.Splits.Run); r != nil {
			r.actorOf(message.Splits.Node, message.Splits.Actor).splits.Put(message.Splits)
		}
	case message.Stop != nil:
		d.mu.Lock()
		defer d.mu.Unlock()
		d.runs[*message.Stop].stop.Fire(rpc.ErrClosed)
		delete(d.runs, *message.Stop)
	default:
		d.guest.Handle(message)
	}
}

// End forgets the runs, which have stopped with the session.
func (d *directions) End() {
	d.guest.End()
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.runs)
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
	r.actorOf(first.Open.Node, first.Open.To).arrivals.Put(&input{node: first.Open.Node, conn: conn})
	env.WaitAny(n.env, env.Forever, conn.Closed, r.stop)
}
