package upkeep

import (
	"maps"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/storage"
)

const (
	// The trees of jobs that have changed are looked over this often, and all trees that often.
	busyPlanInterval = 50 * time.Millisecond
	idlePlanInterval = 2 * time.Second
	// deferredRuns is how many runs a backfill's deferred rows have before they are merged.
	deferredRuns = 48
	// rejectedExpiryStep makes rejected rows expire together, so that their tree is not rewritten for each.
	rejectedExpiryStep = state.Epoch(time.Hour / time.Microsecond)
)

// Compaction plans merges, and hands out at most one task at a time for each tree or change log.
type Compaction struct {
	env  env.Env
	host term.Host

	tasks  []*task
	issued uint64
	// plannedAt and plannedOn are the time and the head state of the last round of planning.
	plannedAt time.Duration
	plannedOn *state.State
	// plannedAllAt is the time of the last round that looked at every job.
	plannedAllAt time.Duration
	// unserved has the jobs for which no compactor had room in the last round.
	unserved []catalog.ID
	// sweeps has an entry for each running job.
	sweeps map[catalog.ID]sweeps
}

// NewCompaction returns the planner of a new term.
func NewCompaction(e env.Env, host term.Host) *Compaction {
	return &Compaction{env: e, host: host, sweeps: map[catalog.ID]sweeps{}}
}

// Drive plans a round of tasks if one is due. It is called in each turn of the loop.
func (c *Compaction) Drive(runs Runs) {
	head := c.host.Head()
	var jobs []*state.Job
	switch {
	case c.plannedOn == nil || c.host.Due(c.plannedAllAt+idlePlanInterval):
		jobs = head.Jobs()
		c.plannedAllAt = c.host.Now()
		c.host.Due(c.plannedAllAt + idlePlanInterval) // plan again by then
		maps.DeleteFunc(c.sweeps, func(job catalog.ID, _ sweeps) bool { return !runs.Running(job) })
	case c.plannedOn != head && c.host.Due(c.plannedAt+busyPlanInterval):
		jobs = c.changedOrUnserved(head)
	default:
		return
	}
	c.plannedAt = c.host.Now()
	c.plannedOn = head
	c.unserved = nil
	around := head.Around(jobs)
	for _, job := range around {
		if !runs.Running(job.ID) {
			delete(c.sweeps, job.ID)
		}
	}

	// In a quiet cluster the present is past the newest epoch, which shows that trees are at rest.
	present := term.OpenEpoch(head, c.env.Now())
	reads := findReadEpochs(head, around, c.host.Sessions(), runs)
	for _, job := range jobs {
		c.compactJob(job, reads[job.ID], present)
	}
	c.compactRejectedRows(present)
}

func (c *Compaction) changedOrUnserved(head *state.State) []*state.Job {
	jobs := head.ChangedSince(c.plannedOn)
	for _, id := range slices.Compact(c.unserved) {
		if job := head.Job(id); job != nil && job == c.plannedOn.Job(id) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (c *Compaction) compactJob(job *state.Job, reads readEpochs, present state.Epoch) {
	c.planNetting(job, reads)
	c.dropUnreadFormer(job, reads)
	if job.History != nil {
		c.compactHistory(job, present)
	}
	for _, table := range job.Tables {
		if table.ID == state.HistoryTable {
			continue
		}
		kept := readEpochs{horizon: present} // operators read only their newest state
		if table.ID == state.RelationTable || table.ID == state.ErrorTable {
			if reads.horizon < c.host.Head().Epoch {
				kept.horizon = reads.horizon
			}
			kept.spared = reads.sparedIn(job, table.ID)
		}
		if job.Backfill != nil && table.ID == state.DeferredTable(table.ID.Node()) {
			// Its rows are read once and deleted, so merging them early, or reclaiming some, would be wasted work.
			if table.Tree.Runs() < deferredRuns {
				continue
			}
			kept.horizon = 0
		}
		c.compactTable(job, table, kept, present)
	}
	if pack := job.Log.PlanPack(); pack != nil && !c.isNetting(job.ID) {
		c.assign(target{job: job.ID, log: true}, protocol.Task{Pack: pack})
	}
}

// dropUnreadFormer lets go of the rows that a job had before a truncation, once nobody may read them.
func (c *Compaction) dropUnreadFormer(job *state.Job, reads readEpochs) {
	for _, former := range job.Former {
		readsIt := func(epoch state.Epoch) bool { return former.Tree.Floor() <= epoch && epoch < former.Until }
		if reads.horizon >= former.Until && !slices.ContainsFunc(reads.spared, readsIt) {
			c.env.Probe("meta.former_rows_dropped")
			c.host.Propose(state.Op{DropFormer: &state.DropFormer{Job: job.ID, Until: former.Until}})
		}
	}
}

// compactTable plans a merge of a job's table, which also drops what has expired. It keeps the
// versions that are visible at the epochs of its reads.
func (c *Compaction) compactTable(job *state.Job, table state.Table, reads readEpochs, present state.Epoch) {
	horizon := reads.horizon
	var merge *storage.Compaction
	forWrites := true
	retention := c.host.Head().Catalog.Relation(job.ID).RetentionSeconds
	swept, running := c.sweeps[job.ID]
	timed := running && table.NeededFrom != nil
	if retention > 0 && table.ID == state.RelationTable {
		kept := state.Epoch(retention) * state.Epoch(time.Second/time.Microsecond)
		merge = table.Tree.PlanExpiry(horizon, expiryCutoff(present, kept))
	} else if timed {
		merge, forWrites = swept.plan(job, table, horizon)
	}
	if merge == nil {
		merge = table.Tree.PlanCompaction(horizon, reads.spared...)
	}
	if merge == nil {
		return
	}
	merge.NeededFrom = table.NeededFrom
	merge.Spared = reads.spared
	assigned := c.assign(target{job: job.ID, table: table.ID}, protocol.Task{Compaction: merge})
	if assigned != nil && timed && len(merge.Inputs) == len(table.Tree.Stack) {
		swept[table.ID] = sweep{neededFrom: *table.NeededFrom, forWrites: forWrites}
	}
}

// compactHistory plans a merge of a job's history, which drops what no subscriber needs.
func (c *Compaction) compactHistory(job *state.Job, present state.Epoch) {
	tree := job.Tree(state.HistoryTable)
	floor := job.History.Floor
	cutoff := expiryCutoff(present, c.host.Head().Retention(job))
	if cutoff > floor+1 && tree.PlanExpiry(present, cutoff) != nil {
		// The floor stops at the job's last commit, so a cursor that has read every change is never below it.
		if raised := min(cutoff-1, job.Epoch); raised > floor {
			c.env.Probe("meta.history_forgotten")
			c.host.Propose(state.Op{Forget: &state.Forget{Job: job.ID, Floor: raised}})
			floor = raised
		}
	}
	c.expireOrMerge(target{job: job.ID, table: state.HistoryTable}, tree, present, floor+1)
}

func (c *Compaction) compactRejectedRows(present state.Epoch) {
	cutoff := state.RejectedSince(present - present%rejectedExpiryStep)
	c.expireOrMerge(target{table: state.RejectedTable}, c.host.Head().Rejected, present, cutoff)
}

// expireOrMerge plans to drop a tree's entries from before the cutoff or, if it has none, an ordinary merge.
func (c *Compaction) expireOrMerge(to target, tree *storage.Tree, present, cutoff state.Epoch) {
	merge := tree.PlanExpiry(present, cutoff)
	if merge == nil {
		merge = tree.PlanCompaction(present)
	}
	if merge != nil {
		c.assign(to, protocol.Task{Compaction: merge})
	}
}

// expiryCutoff returns the epoch before which entries have outlived a retention. It moves in
// quarters of the retention, so that an entry is rewritten only a few times in its life.
func expiryCutoff(present, retention state.Epoch) state.Epoch {
	rounded := present - present%(retention/4)
	return max(rounded, retention) - retention
}
