package distributed

import (
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

// arrivalTimeout is how long a reader may wait for its query to arrive at this node.
const arrivalTimeout = 10 * time.Second

// Options size a compute node's part in batch queries.
type Options struct {
	Memory    *memory.Pool
	ChunkRows int
}

// A server runs tasks on a compute node.
type server struct {
	env      env.Env
	endpoint *rpc.Endpoint
	store    *storage.Store
	options  Options

	mu      sync.Mutex
	outputs map[outputID]*output
	// arrived is set, and replaced, whenever a query arrives.
	arrived *env.Latch
}

// Serve makes an endpoint run frontends' stages until it is closed.
func Serve(e env.Env, endpoint *rpc.Endpoint, store *storage.Store, options Options) {
	s := &server{
		env: e, endpoint: endpoint, store: store, options: options,
		outputs: map[outputID]*output{}, arrived: new(env.Latch),
	}
	queryService.Handle(endpoint, s.runQuery)
	outputService.Handle(endpoint, s.attachReader)
}

// runQuery runs this node's tasks of one query, and keeps their outputs until the frontend hangs up.
func (s *server) runQuery(conn *rpc.Conn[struct{}, *query]) {
	defer conn.Close()
	q, err := conn.Receive()
	if err != nil {
		return
	}
	s.env.Probe("query.distributed")
	var tasks []*task
	for stage := range q.Stages {
		for index, address := range q.Tasks {
			if address == s.endpoint.Address() {
				tasks = append(tasks, newTask(s, q, stage, index, conn.Closed))
			}
		}
	}
	s.register(tasks, true)
	defer s.register(tasks, false)
	var running env.Group
	for _, t := range tasks {
		// The tasks of one stage divide the memory.
		t.memoryBytes = s.options.Memory.MaxBytes() * int64(len(q.Stages)) / int64(len(tasks))
		running.Go(s.env, "query task", t.run)
	}
	running.Wait(s.env)
	env.WaitAny(s.env, env.Forever, conn.Closed)
}

// register lets readers find the tasks' outputs, or with present false forgets them.
func (s *server) register(tasks []*task, present bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range tasks {
		for to, out := range t.outputs {
			id := outputID{Query: t.query.ID, Stage: t.stage, From: t.index, To: to}
			if present {
				s.outputs[id] = out
			} else {
				delete(s.outputs, id)
			}
		}
	}
	s.arrived.Set(struct{}{})
	s.arrived = new(env.Latch)
}

// attachReader hands a link to the task that writes it, and closes it when the query ends.
func (s *server) attachReader(conn *rpc.Conn[frame, *outputID]) {
	defer conn.Close()
	id, err := conn.Receive()
	if err != nil || id == nil {
		return
	}
	for deadline := s.env.Monotonic() + arrivalTimeout; ; {
		s.mu.Lock()
		out, arrived := s.outputs[*id], s.arrived
		s.mu.Unlock()
		if out != nil {
			out.reader.Set(conn)
			env.WaitAny(s.env, env.Forever, conn.Closed, out.stop)
			return
		}
		if env.WaitAny(s.env, max(deadline-s.env.Monotonic(), 0), arrived, conn.Closed) != 0 {
			return
		}
	}
}
