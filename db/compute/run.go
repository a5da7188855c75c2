package compute

import (
	"runtime/debug"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// A run is this node's share of one life of a job.
type run struct {
	*Node
	id      protocol.Run
	session *replica.Session
	stop    *env.Cancel
	// addresses has the node of each actor of each fragment.
	addresses                        [][]string
	backfillThrottle, sourceThrottle throttle
	actors                           []*actor
	// shares carries what each actor wrote in each checkpoint to the uploader.
	shares env.Mailbox[*share]

	// These are as the run began.
	catalog    *catalog.Catalog
	plan       *plan.Job
	relation   *catalog.Relation
	inputs     map[catalog.ID]*catalog.Relation
	checkpoint uint64
	snapshotAt state.Epoch
	backfill   *state.Backfill
}

func newRun(n *Node, session *replica.Session, start *protocol.Start) *run {
	current := n.follower.Current()
	job := current.Job(start.Run.Job)
	r := &run{
		Node: n, id: start.Run, session: session, stop: session.Closed.Child(), addresses: start.Actors,
		catalog: current.Catalog, plan: job.Plan, relation: current.Catalog.Relation(job.ID), inputs: map[catalog.ID]*catalog.Relation{},
		checkpoint: job.Checkpoint, snapshotAt: job.Start, backfill: job.Backfill,
	}
	for number, addresses := range r.addresses {
		for index, address := range addresses {
			if address == n.endpoint.Address() {
				r.actors = append(r.actors, newActor(r, number, index, len(addresses)))
			}
		}
	}
	r.plan.Walk(func(node *plan.Node) {
		if node.Scan != nil {
			r.inputs[node.Scan.Relation] = current.Catalog.Relation(node.Scan.Relation)
		} else if node.Source != nil {
			r.inputs[node.Source.Relation] = current.Catalog.Relation(node.Source.Relation)
		}
	})
	r.backfillThrottle.share = r.shareOf(func(node *plan.Node) bool { return node.Scan != nil || node.Source != nil })
	r.sourceThrottle.share = r.shareOf(func(node *plan.Node) bool { return node.Source != nil })
	return r
}

func (r *run) start() {
	for _, a := range r.actors {
		r.spawn("actor", a.live)
	}
	r.spawn("uploader", r.uploadCheckpoints)
}

// spawn runs one of the run's tasks. Its error, or a broken invariant, ends this run and no other.
func (r *run) spawn(name string, task func() error) {
	r.tasks.Go(r.env, name+" of "+r.relation.Name, func() {
		defer func() {
			if fault := recover(); fault != nil {
				r.env.Log().Error("a job broke an invariant", "job", r.relation.Name, "panic", fault, "stack", string(debug.Stack()))
				r.fail(sqlerr.New(sqlerr.InternalError, "internal error: %v", fault))
			}
		}()
		r.fail(task())
	})
}

// fail tells meta why the run has ended, unless it was told to stop.
func (r *run) fail(err error) {
	if r.stop.Err() == nil {
		r.session.Send(protocol.ToMeta{Failed: protocol.Failure(r.id, err)})
		r.stop.Fire(err)
	}
}

// shareOf returns this node's fraction of the actors that have a leaf of some sort.
func (r *run) shareOf(sort func(*plan.Node) bool) float64 {
	var local, all float64
	for number, fragment := range r.plan.Fragments {
		fragment.Root.Walk(func(node *plan.Node) {
			for _, address := range r.addresses[number] {
				if sort(node) {
					all++
					if address == r.endpoint.Address() {
						local++
					}
				}
			}
		})
	}
	return local / max(all, 1)
}

// actorOf returns the local actor with this index in the fragment that has a leaf.
func (r *run) actorOf(leaf, index int) *actor {
	return r.actors[slices.IndexFunc(r.actors, func(a *actor) bool {
		return a.index == index && slices.ContainsFunc(a.leaves, func(node *plan.Node) bool { return node.ID == leaf })
	})]
}

// hold returns the newest state. While the run has not stopped, that has the job and its inputs.
func (r *run) hold() (*replica.Hold, error) {
	hold := r.follower.Hold()
	if err := r.stop.Err(); err != nil {
		hold.Release()
		return nil, err
	}
	return hold, nil
}
