package state

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// PolicyOf returns the policy that now governs a fragment of a job. Inherited says that this is the
// policy of the whole job, and not one set for the fragment or for a source that it reads.
func (s *State) PolicyOf(job *Job, fragment int) (policy catalog.Policy, inherited bool) {
	options := &s.Catalog.Relation(job.ID).Job
	if job.Backfill != nil && options.BackfillParallelism != nil {
		return *options.BackfillParallelism, true
	}
	if override, ok := options.FragmentParallelism[fragment]; ok {
		return override, false
	}
	policy, inherited = options.Parallelism, true
	job.Plan.Fragments[fragment].Root.Walk(func(node *plan.Node) {
		if node.Source != nil && node.Source.Relation != job.ID {
			policy = s.Catalog.Relation(node.Source.Relation).Job.Parallelism
			inherited = false
		}
	})
	return policy, inherited
}

// ActorsOf returns how many actors a fragment of a job should have, given its resource group's cores.
func (s *State) ActorsOf(job *Job, fragment, cores int) int {
	if job.Plan.Fragments[fragment].Single {
		return 1
	}
	policy, _ := s.PolicyOf(job, fragment)
	return min(policy.Actors(cores), s.Catalog.Relation(job.ID).Job.Limit())
}
