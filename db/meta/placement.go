package meta

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// A placement is the session of each actor of each fragment of a job. State is keyed by vnode and
// lives in the bucket, so a job moves to another placement by restarting, and copies nothing.
type placement [][]*session

// workersFor returns the compute nodes of a job's resource group, in order of joining.
func (l *leader) workersFor(job *state.Job) []*session {
	group := cmp.Or(l.head.Catalog.Relation(job.ID).Job.ResourceGroup, catalog.DefaultResourceGroup)
	return slices.DeleteFunc(l.sessions.withRole(protocol.Compute), func(s *session) bool { return s.ResourceGroup != group })
}

// place deals a job's actors out to its workers in proportion to their cores. Jobs start the deal
// at different workers, so that their Single fragments spread too. It returns nil if the job
// should not or cannot run.
func (l *leader) place(job *state.Job) placement {
	workers := l.workersFor(job)
	if len(workers) == 0 || l.head.Catalog.Relation(job.ID).Job.Paused {
		return nil
	}
	var cores []*session
	for core, more := 0, true; more; core++ {
		more = false
		for _, worker := range workers {
			if core < max(worker.Cores, 1) {
				cores, more = append(cores, worker), true
			}
		}
	}
	placed := make(placement, len(job.Plan.Fragments))
	for fragment := range placed {
		for actor := range l.head.ActorsOf(job, fragment, len(cores)) {
			placed[fragment] = append(placed[fragment], cores[(int(job.ID)+actor)%len(cores)])
		}
	}
	return placed
}

func (p placement) equal(other placement) bool { return slices.EqualFunc(p, other, slices.Equal) }

// workers returns each session once.
func (p placement) workers() (workers []*session) {
	for _, worker := range slices.Concat(p...) {
		if !slices.Contains(workers, worker) {
			workers = append(workers, worker)
		}
	}
	return workers
}

func (p placement) addresses() [][]string {
	addresses := make([][]string, len(p))
	for fragment, actors := range p {
		for _, worker := range actors {
			addresses[fragment] = append(addresses[fragment], worker.Address)
		}
	}
	return addresses
}
