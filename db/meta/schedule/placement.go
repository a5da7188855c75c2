package schedule

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
)

// A placement is the session of each actor of each fragment of a job. State is keyed by vnode and
// lives in the bucket, so a job moves to another placement by restarting, and copies nothing.
type placement []term.Sessions

// workersFor returns the compute nodes of a job's resource group, in order of joining.
func workersFor(host term.Host, job *state.Job) term.Sessions {
	return workersInGroupOf(host, host.Head().Catalog.Relation(job.ID))
}

func workersInGroupOf(host term.Host, relation *catalog.Relation) term.Sessions {
	group := cmp.Or(relation.Job.ResourceGroup, catalog.DefaultResourceGroup)
	workers := host.Sessions().WithRole(protocol.Compute)
	return slices.DeleteFunc(workers, func(s *term.Session) bool { return s.ResourceGroup != group })
}

// place assigns a job's actors to its workers in proportion to their cores. Jobs start at different
// cores, so that their Single fragments spread too. It returns nil if the job should not or cannot run.
func place(host term.Host, job *state.Job) placement {
	head := host.Head()
	workers := workersFor(host, job)
	if len(workers) == 0 || head.Catalog.Relation(job.ID).Job.Paused {
		return nil
	}
	cores := interleaveCores(workers)
	placed := make(placement, len(job.Plan.Fragments))
	for fragment := range placed {
		for actor := range head.ActorsOf(job, fragment, len(cores)) {
			placed[fragment] = append(placed[fragment], cores[(int(job.ID)+actor)%len(cores)])
		}
	}
	return placed
}

// interleaveCores lists each worker once for each of its cores. With 3 cores on A and 1 on B, that is A B A A.
func interleaveCores(workers term.Sessions) term.Sessions {
	var cores term.Sessions
	for core := 0; ; core++ {
		before := len(cores)
		for _, worker := range workers {
			if core < max(worker.Cores, 1) {
				cores = append(cores, worker)
			}
		}
		if len(cores) == before {
			return cores
		}
	}
}

func (p placement) equal(other placement) bool { return slices.EqualFunc(p, other, slices.Equal) }

// workers returns each session once.
func (p placement) workers() term.Sessions {
	var workers term.Sessions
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
