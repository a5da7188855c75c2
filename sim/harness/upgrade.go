package harness

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/storage"
)

// An Aging makes one job look as if an earlier release had built it. It may edit the copies that
// it is given, and reports whether it has.
type Aging func(relation *catalog.Relation, job *plan.Job) bool

// AgeLayouts lowers the version of every layout that a rebuild can replace, and reports whether there was one.
func AgeLayouts(job *plan.Job) (aged bool) {
	job.Walk(func(n *plan.Node) {
		for i, layout := range n.State {
			if layout.Name != plan.RelationRows && layout.Name != plan.SourceOffsets {
				n.State[i].Version--
				aged = true
			}
		}
	})
	return aged
}

// Upgrade kills every process and starts the cluster again, as if on a later release. There is only
// one build, so in between it logs older versions for the stored plans.
func (c *Cluster) Upgrade(age Aging) error {
	c.world.Announce("the cluster is upgraded")
	for _, m := range c.Machines {
		c.Kill(m, 0)
	}
	defer c.StartAll()
	log := storage.OpenCommitLog(c.world.Bucket.Objects, c.world.Rand.Uint64)
	current, _, err := state.Load(log)
	if err != nil {
		return err
	}
	alter := &state.Alter{Change: &catalog.Change{Base: current.Catalog.Version}}
	for _, job := range current.Jobs() {
		// The state has just been decoded, so nobody shares what age edits.
		if relation := current.Catalog.Relation(job.ID); age(relation, job.Plan) {
			alter.Change.Relations = append(alter.Change.Relations, relation)
			alter.Jobs = append(alter.Jobs, state.JobSpec{ID: job.ID, Plan: job.Plan})
		}
	}
	// The leader resigns, as in an orderly stop, so that no job is charged with a crash.
	resigned := current.Leader
	resigned.Resigned = true
	return log.Append(codec.Encode([]state.Op{{Alter: alter}, {Lead: &resigned}}))
}
