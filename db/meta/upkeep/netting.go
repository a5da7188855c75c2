package upkeep

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/storage"
)

// The changes that only stalled jobs have yet to take are netted, as package state describes. Their sum is the
// difference between the relation's rows at two epochs, so a compactor finds it in one pass over the relation's tree.

// minNettedBytes is the size of changes that are never worth netting.
const minNettedBytes = 4 << 20

// planNetting hands out the netting of a job's change log, if that has outgrown its rows.
func (c *Compaction) planNetting(job *state.Job, reads readEpochs) {
	if len(reads.spared) == 0 || job.Log.Len() < 2 || c.hasTask(target{job: job.ID, log: true}) {
		return
	}
	head := c.host.Head()
	relation := head.Catalog.Relation(job.ID)
	// Appended rows are their own sum, and rows that expire leave the tree with no change in the log.
	if relation.AppendOnly || relation.Forgets() || relation.Kind == catalog.Sink {
		return
	}
	// A netting stays between two neighbouring epochs at which somebody reads.
	bounds := append(reads.sparedIn(job, state.RelationTable), reads.horizon)
	for i, before := range bounds[:len(bounds)-1] {
		after := bounds[i+1]
		epochs, worthwhile := c.nettable(job, before, after)
		if !worthwhile || !c.untouched(job, epochs) || needsEachChange(head, job.ID, epochs.To) {
			continue
		}
		sum := &protocol.Sum{Relation: relation, Tree: job.Tree(state.RelationTable), Before: before, After: after}
		// The tree is the task's target, so that no merge takes its objects away.
		if assigned := c.assign(target{job: job.ID, table: state.RelationTable}, protocol.Task{Sum: sum}); assigned != nil {
			assigned.nets = &epochs
		}
		return
	}
}

// nettable returns the epochs of a job's changes between two others, and whether netting them is possible and worth its cost.
// It is once the changes since the last netting are as large as what it reads, and as what the last one wrote.
func (c *Compaction) nettable(job *state.Job, before, after state.Epoch) (epochs storage.EpochSpan, worthwhile bool) {
	tree := job.Tree(state.RelationTable)
	if before < job.Start || tree.ReadableSince(before) > before || tree.ReadableSince(after) > after {
		return epochs, false
	}
	// The log has only the changes that some dependant has yet to take.
	if !slices.ContainsFunc(c.host.Head().Dependants(job.ID), func(dependant *state.Job) bool { return dependant.Epoch <= before }) {
		return epochs, false
	}
	changes := job.Log.Between(before, after)
	if len(changes) < 2 {
		return epochs, false
	}
	epochs = storage.EpochSpan{From: changes[0].Epoch, To: changes[len(changes)-1].Epoch}
	var nettedThrough state.Epoch
	for _, span := range job.Netted {
		if span.Contains(before) || span.Contains(after) {
			return epochs, false
		}
		if before < span.From && span.To <= after {
			epochs = storage.EpochSpan{From: min(epochs.From, span.From), To: max(epochs.To, span.To)}
			nettedThrough = max(nettedThrough, span.To)
		}
	}
	var netted, fresh int64
	for _, change := range changes {
		if change.Epoch <= nettedThrough {
			netted += change.SizeBytes()
		} else {
			fresh += change.SizeBytes()
		}
	}
	return epochs, fresh >= max(tree.SizeBytes(), netted, minNettedBytes) || fresh > 0 && c.env.Fault("compaction.net_early")
}

// untouched reports whether some dependant has yet to take a job's changes of these epochs, and none can have begun to.
func (c *Compaction) untouched(job *state.Job, epochs storage.EpochSpan) bool {
	head := c.host.Head()
	frontiers := head.Frontiers()
	awaited := false
	for _, dependant := range head.Dependants(job.ID) {
		if dependant.Epoch >= epochs.To {
			continue
		}
		_, running := c.sweeps[dependant.ID]
		_, last, _ := head.NextStep(dependant, dependant.Epoch)
		mayHaveStep := running && dependant.Backfill == nil && frontiers.OfInputs(dependant) >= max(epochs.From, last)
		if dependant.Epoch >= epochs.From || mayHaveStep {
			return false
		}
		awaited = true
	}
	return awaited
}

// needsEachChange reports whether a job that would give another result for a sum of changes is downstream
// of a relation, and has yet to come through an epoch.
func needsEachChange(head *state.State, id catalog.ID, through state.Epoch) bool {
	frontiers := head.Frontiers()
	downstream := []catalog.ID{id}
	for i := 0; i < len(downstream); i++ {
		for _, job := range head.Dependants(downstream[i]) {
			if max(frontiers.Of(job), job.Start) >= through || slices.Contains(downstream, job.ID) {
				continue
			}
			if followsEachChange(head, job) {
				return true
			}
			downstream = append(downstream, job.ID)
		}
	}
	return false
}

// followsEachChange reports whether a job depends on more than where its inputs end up. A sink or a subscriber passes
// each change on, a temporal join looks up rows as they were at each, and a replacement takes over at an epoch of its own.
func followsEachChange(head *state.State, job *state.Job) bool {
	relation := head.Catalog.Relation(job.ID)
	follows := relation.Kind == catalog.Sink || job.History != nil || relation.Replacement != nil || job.Outdated
	job.Plan.Walk(func(node *plan.Node) { follows = follows || node.Join != nil && node.Join.Temporal })
	return follows
}

// commitNetting swaps in a sum, unless a dependant has moved meanwhile.
func (c *Compaction) commitNetting(job *state.Job, epochs storage.EpochSpan, sum []storage.Blob) {
	if c.untouched(job, epochs) && !needsEachChange(c.host.Head(), job.ID, epochs.To) {
		c.env.Probe("meta.changes_netted")
		c.host.Propose(state.Op{Net: &state.Net{Job: job.ID, Epochs: epochs, Log: sum}})
	}
}

// isNetting reports whether a compactor is netting a job's changes.
func (c *Compaction) isNetting(job catalog.ID) bool {
	return slices.ContainsFunc(c.tasks, func(t *task) bool { return t.target.job == job && t.nets != nil })
}
