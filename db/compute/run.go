package compute

import (
	"runtime/debug"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/compute/ingest"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// A run is this node's part of one life of a job, from a Start to a failure or a Stop.
type run struct {
	node    *Node
	env     env.Env
	id      protocol.Run
	session *replica.Session
	stop    *env.Cancel
	// from is the commit that the run began from, and relation the job's relation as it was then.
	from     ingest.Origin
	relation *catalog.Relation
	// addresses has the node of each actor of each fragment, and actors those that are on this one.
	addresses [][]string
	actors    []*actor
	// finished carries each actor's checkpoints to the uploader.
	finished env.Mailbox[*actorCheckpoint]
}

func newRun(n *Node, session *replica.Session, start *protocol.Start) *run {
	from := ingest.OriginOf(n.follower.Replica.Current(), start.Run.Job)
	r := &run{
		node: n, env: n.env, id: start.Run, session: session, stop: session.Closed.Child(),
		from: from, relation: from.Catalog.Relation(start.Run.Job), addresses: start.Actors,
	}
	invariant.Check(len(r.addresses) == len(from.Plan.Fragments), "compute: meta placed the actors of another plan")
	shared := &ingest.Run{
		ID: r.id, Env: n.env, Store: n.store, Stop: r.stop, Tasks: &n.tasks, From: from,
		Send: session.Send, OpenSource: r.openSource,
		ChunkRows: n.options.ChunkRows, CheckpointBytes: n.options.CheckpointBytes,
		Throttles: ingest.NewThrottles(from.Plan, r.addresses, n.endpoint.Address()),
	}
	for fragment, addresses := range r.addresses {
		for index, address := range addresses {
			if address == n.endpoint.Address() {
				place := ingest.Place{Fragment: fragment, Index: index, Count: len(addresses)}
				r.actors = append(r.actors, newActor(r, shared, place))
			}
		}
	}
	return r
}

func (r *run) openSource(relation *catalog.Relation) (ingest.Source, error) {
	source, err := r.node.options.External.OpenSource(r.env, r.stop, r.from.Catalog, relation)
	if err != nil {
		return nil, err
	}
	return source, nil
}

func (r *run) start() {
	for _, a := range r.actors {
		r.spawn("actor", a.live)
	}
	r.spawn("uploader", r.uploadCheckpoints)
}

// spawn runs one of the run's tasks. Its error, or a broken invariant, ends this run and no other.
func (r *run) spawn(name string, task func() error) {
	r.node.tasks.Go(r.env, name+" of "+r.relation.Name, func() {
		defer func() {
			if fault := recover(); fault != nil {
				r.env.Log().Error("a job broke an invariant", "job", r.relation.Name, "panic", fault, "stack", string(debug.Stack()))
				r.fail(sqlerr.New(sqlerr.InternalError, "internal error: %v", fault))
			}
		}()
		if err := task(); err != nil {
			r.fail(err)
		}
	})
}

// fail ends the run and tells meta why, unless it has already ended.
func (r *run) fail(err error) {
	if r.stop.Err() == nil {
		r.session.Send(protocol.ToMeta{Failed: protocol.Failure(r.id, err)})
		r.stop.Fire(err)
	}
}

// actorOf returns the local actor with this index in the fragment that has a leaf.
func (r *run) actorOf(leaf, index int) *actor {
	isLeaf := func(node *plan.Node) bool { return node.ID == leaf }
	found := slices.IndexFunc(r.actors, func(a *actor) bool {
		return a.place.Index == index && slices.ContainsFunc(a.leaves, isLeaf)
	})
	invariant.Check(found >= 0, "compute: a message is for an actor on another node")
	return r.actors[found]
}

// holdState returns the newest state, or an error if the run has ended. Meta stops a run before it
// drops the job or an input, so the state has them.
func (r *run) holdState() (*replica.Hold, error) {
	hold := r.node.follower.Replica.Hold()
	if err := r.stop.Err(); err != nil {
		hold.Release()
		return nil, err
	}
	return hold, nil
}
