package meta_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// A cluster is real meta nodes in a simulated world. A test plays every other role, message by message.
type cluster struct {
	t         *testing.T
	world     *world.World
	env       env.Env
	describer statetest.Describer
	metas     map[string]*metaProcess
	// roles is in order of joining.
	roles []*role

	// log follows the commit log, and state is what that adds up to.
	log   *storage.CommitLog
	state *state.State
	// objects has the name of each object that a role has uploaded, by its name in the test.
	objects map[string]string
	// happened has a line for each entry and each deletion since it was last taken.
	happened []string
}

type metaProcess struct {
	process *world.Node
	stop    env.Cancel
	ended   env.Promise[error]
}

// A role is one session that the test holds.
type role struct {
	name    string
	conn    *replica.Conn
	id      protocol.SessionID
	uploads uint64
	asked   uint64
	// runs has the newest run of each job, and steps the epochs that the role has yet to report.
	runs  map[catalog.ID]protocol.Run
	steps map[catalog.ID][]state.Epoch
	// closed says that the end of the session has been shown.
	closed bool
}

// inCluster runs a test in a world where nothing fails unless the test makes it, and all is quick.
func inCluster(t *testing.T, test func(*cluster)) {
	w := world.New(1, world.Options{})
	w.Network.Latency, w.Bucket.Latency = time.Microsecond, time.Microsecond
	c := &cluster{
		t: t, world: w, describer: statetest.Describer{Ordinals: true},
		metas: map[string]*metaProcess{}, objects: map[string]string{},
		log: storage.OpenCommitLog(w.Bucket.Objects, w.Rand.Uint64), state: state.New(),
	}
	w.Bucket.Created = func(string) { c.followLog() }
	w.Bucket.Deleted = func(name string) {
		for alias, object := range c.objects {
			if object == name {
				c.happened = append(c.happened, "deleted "+alias)
			}
		}
	}
	c.must(w.Run(func(main *world.Node) error {
		c.env = main
		test(c)
		return nil
	}))
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v\n%s", err, strings.Join(c.world.Timeline(), "\n"))
	}
}

func (c *cluster) followLog() {
	entries, err := c.log.Tail()
	c.must(err)
	for _, entry := range entries {
		ops, err := codec.Decode[[]state.Op](entry)
		c.must(err)
		c.state = c.state.Apply(ops...).AsEntry(c.state.Index + 1)
		var described []string
		for _, op := range ops {
			described = append(described, c.describer.Op(op))
		}
		c.happened = append(c.happened, fmt.Sprintf("log %d: %s", c.state.Index, strings.Join(described, "; ")))
	}
}

func addressOf(machine string) string { return machine + ":1" }

func (c *cluster) startMeta(name string) *metaProcess {
	process := c.world.NewNode(name)
	return c.startMetaOn(process, process, addressOf(name))
}

// startMetaOn starts a meta node whose endpoint has its own environment and address.
func (c *cluster) startMetaOn(process *world.Node, network env.Env, address string) *metaProcess {
	m := &metaProcess{process: process}
	c.metas[process.Name()] = m
	process.Go("meta", func() {
		endpoint, err := rpc.NewEndpoint(network, address)
		c.must(err)
		identity := replica.Identity{Usage: func() protocol.Usage { return protocol.Usage{} }}
		node := meta.New(process, endpoint, process.Bucket(), identity, meta.Options{SnapshotEntries: 1000, BacklogBytes: 1000, OverlapAfter: 25 * time.Millisecond})
		m.ended.Set(node.Run(&m.stop))
		endpoint.Close()
	})
	return m
}

// join opens a session with a meta node.
func (c *cluster) join(name string, as protocol.Role, leader string) error {
	endpoint, err := rpc.NewEndpoint(c.env, "")
	c.must(err)
	hello := protocol.Hello{Role: as, Address: name, Process: protocol.Process{ResourceGroup: catalog.DefaultResourceGroup}}
	conn, welcome, err := replica.Greet(c.env, new(env.Cancel), endpoint, addressOf(leader), hello)
	if err == nil {
		c.roles = append(c.roles, &role{
			name: name, conn: conn, id: welcome.Session,
			runs: map[catalog.ID]protocol.Run{}, steps: map[catalog.ID][]state.Epoch{},
		})
	}
	return err
}

func (c *cluster) role(name string) *role {
	for _, r := range slices.Backward(c.roles) {
		if r.name == name {
			return r
		}
	}
	c.t.Fatalf("%s has not joined", name)
	return nil
}

// pass lets time go by. It returns what reached the bucket meanwhile, and then what each role heard.
func (c *cluster) pass(d time.Duration) []string {
	c.env.Sleep(d)
	lines := c.happened
	c.happened = nil
	for _, r := range c.roles {
		for _, message := range r.conn.Inbox.Drain() {
			r.note(message)
			if message.Entry == nil || !strings.HasPrefix(r.name, "compute") {
				lines = append(lines, r.name+" <- "+c.describer.Message(message))
			}
		}
		if r.conn.Err() != nil && !r.closed {
			r.closed = true
			lines = append(lines, r.name+" has lost its session")
		}
	}
	return lines
}

func (r *role) note(message protocol.FromMeta) {
	if start := message.Start; start != nil {
		r.runs[start.Run.Job] = start.Run
		delete(r.steps, start.Run.Job)
	}
	if step := message.Step; step != nil {
		r.steps[step.Run.Job] = append(r.steps[step.Run.Job], step.Epoch)
	}
}

func (r *role) ask(request protocol.Request) {
	r.asked++
	request.ID = r.asked
	r.conn.Send(protocol.ToMeta{Request: &request})
}
