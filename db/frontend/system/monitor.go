package system

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// A monitor joins the durable state with what the meta leader knows of the moment.
type monitor struct {
	*protocol.Status
	state *state.State
	// reader is the statement that asked, whose user decides what may be shown.
	reader *Context
	jobs   []*jobView
}

// A jobView is all that is known of one job.
type jobView struct {
	*state.Job
	monitor  *monitor
	relation *catalog.Relation
	status   protocol.JobStatus
}

// monitored asks the leader once for each statement.
func (c *Context) monitored() (*monitor, error) {
	if c.monitor != nil {
		return c.monitor, nil
	}
	status, err := c.Session.ClusterStatus()
	if err != nil {
		return nil, err
	}
	m := &monitor{Status: status, state: c.Snapshot.State(), reader: c}
	for _, job := range m.state.Jobs {
		j := &jobView{Job: job, monitor: m, relation: m.state.Catalog.Relation(job.ID)}
		i, known := slices.BinarySearchFunc(status.Jobs, job.ID, func(s protocol.JobStatus, id catalog.ID) int {
			return cmp.Compare(s.ID, id)
		})
		if known && status.Jobs[i].FirstFragment == job.FirstFragment {
			j.status = status.Jobs[i]
		}
		m.jobs = append(m.jobs, j)
	}
	c.monitor = m
	return m, nil
}

// fromMonitor and perJob make the rows function of a relation.
func fromMonitor(rows func(*monitor, emitter)) func(*Context, emitter) error {
	return func(c *Context, emit emitter) error {
		m, err := c.monitored()
		if err == nil {
			rows(m, emit)
		}
		return err
	}
}

func perJob(rows func(*jobView, emitter)) func(*Context, emitter) error {
	return fromMonitor(func(m *monitor, emit emitter) {
		for _, j := range m.jobs {
			rows(j, emit)
		}
	})
}

func (m *monitor) job(id catalog.ID) *jobView {
	byID := func(j *jobView, id catalog.ID) int {
		return cmp.Compare(j.ID, id)
	}
	if i, ok := slices.BinarySearchFunc(m.jobs, id, byID); ok {
		return m.jobs[i]
	}
	return nil
}

func (m *monitor) schemaOf(r *catalog.Relation) *catalog.Schema {
	return m.state.Catalog.Schema(r.Schema)
}

func (m *monitor) qualified(r *catalog.Relation) string { return m.schemaOf(r).Name + "." + r.Name }

func (j *jobView) options() *catalog.JobOptions { return &j.relation.Job }

func (j *jobView) group() string {
	return cmp.Or(j.options().ResourceGroup, catalog.DefaultResourceGroup)
}

func (j *jobView) condition() string {
	switch {
	case j.options().Paused:
		return "paused"
	case j.Failure != nil:
		return "failed"
	case j.status.Actors == nil:
		return "waiting"
	case j.Backfill != nil:
		return "backfilling"
	}
	return "running"
}

// waitingFor says what holds a job up, if anything.
func (j *jobView) waitingFor() string {
	m := j.monitor
	if j.options().Paused || j.status.Waiting != "" && j.status.Waiting != protocol.WaitingForInputs {
		return j.status.Waiting
	}
	for _, upstream := range m.state.Upstream(j.Inputs) {
		if input := m.job(upstream.ID); input.condition() != "running" && (input.status.Lag > 0 || j.status.Actors == nil) {
			return fmt.Sprintf("%q, which is %s", input.relation.Name, input.condition())
		}
	}
	for _, in := range j.inputs() {
		reading := j.Backfill == nil || slices.ContainsFunc(in.leaves, j.Backfill.Reads)
		if limit := j.limitOn(in.relation); reading && limit != nil && *limit == 0 {
			return "its rate limit to be raised"
		}
	}
	return j.status.Waiting
}

// limitOn returns the rate limit under which the job now reads an input.
func (j *jobView) limitOn(input *catalog.Relation) *int {
	if j.isSource(input) {
		return j.options().SourceLimit(&input.Job, j.Backfill != nil)
	}
	if j.Backfill == nil {
		return nil
	}
	return j.options().BackfillRate
}

// isSource reports whether the job reads an input through its connector.
func (j *jobView) isSource(input *catalog.Relation) bool {
	return input.Kind == catalog.Source || input.ID == j.ID
}

// actors returns those of a fragment, or none while the job does not run.
func (j *jobView) actors(fragment int) []protocol.ActorStatus {
	if fragment < len(j.status.Actors) {
		return j.status.Actors[fragment]
	}
	return nil
}

// plannedActors returns how many actors a fragment has, or will have as soon as the job has moved.
func (j *jobView) plannedActors(fragment int) int {
	cores := 0
	for _, node := range j.monitor.Nodes {
		if node.Role == protocol.Compute && node.ResourceGroup == j.group() {
			cores += max(node.Cores, 1)
		}
	}
	return j.monitor.state.ActorsOf(j.Job, fragment, cores)
}

func (j *jobView) fragmentLimit(fragment int) int {
	if j.Plan.Fragments[fragment].Single {
		return 1
	}
	return j.options().Limit()
}

func (j *jobView) upstreamFragments(fragment int) (ids []int) {
	j.Plan.Fragments[fragment].Root.Walk(func(node *plan.Node) {
		if node.Exchange != nil && !slices.Contains(ids, j.FirstFragment+node.Exchange.Fragment) {
			ids = append(ids, j.FirstFragment+node.Exchange.Fragment)
		}
	})
	return ids
}

// ownerOf returns the fragment that writes a state table, and the table's name.
func (j *jobView) ownerOf(table state.TableID) (fragment int, name string) {
	fragment = len(j.Plan.Fragments) - 1
	name = "rows"
	switch table {
	case state.ErrorTable:
		name = "errors"
	case state.HistoryTable:
		name = "history"
	}
	for number, f := range j.Plan.Fragments {
		f.Root.Walk(func(node *plan.Node) {
			// A table's id is its node's in the high 32 bits, and its number within the node in the low 32.
			if n := table - state.NodeTable(node.ID, 0); n == table&(1<<32-1) {
				fragment = number
				name = fmt.Sprintf("%s %d.%d", node.Operator(), node.ID, n)
			}
		})
	}
	return fragment, name
}

// stateBytes returns the stored size of each fragment's tables, and their sum.
func (j *jobView) stateBytes() (byFragment []int64, total int64) {
	byFragment = make([]int64, len(j.Plan.Fragments))
	for _, table := range j.Tables {
		fragment, _ := j.ownerOf(table.ID)
		size := table.Tree.SizeBytes()
		byFragment[fragment] += size
		total += size
	}
	return byFragment, total
}

// combined adds up actors' rates and memory, and takes the largest of their shares of time.
func combined(actors []protocol.ActorStatus) (sum protocol.Load) {
	for _, a := range actors {
		sum.RowsIn = sum.RowsIn + a.RowsIn
		sum.RowsOut = sum.RowsOut + a.RowsOut
		sum.MemoryBytes = sum.MemoryBytes + a.MemoryBytes
		sum.Busy = max(sum.Busy, a.Busy)
		sum.Blocked = max(sum.Blocked, a.Blocked)
	}
	return sum
}

// A jobInput is a relation or source that a job reads, through one leaf or more.
type jobInput struct {
	relation          *catalog.Relation
	leaves, fragments []int
	rate, blocked     float64
}

func (j *jobView) inputs() (inputs []*jobInput) {
	for number, fragment := range j.Plan.Fragments {
		fragment.Root.Walk(func(node *plan.Node) {
			id, reads := node.Reads()
			if !reads {
				return
			}
			i := slices.IndexFunc(inputs, func(in *jobInput) bool { return in.relation.ID == id })
			if i < 0 {
				i = len(inputs)
				inputs = append(inputs, &jobInput{relation: j.monitor.state.Catalog.Relation(id)})
			}
			in := inputs[i]
			in.leaves = append(in.leaves, node.ID)
			in.fragments = append(in.fragments, number)
			for _, a := range j.actors(number) {
				in.rate = in.rate + a.LeafRows[node.ID]
				in.blocked = max(in.blocked, a.Blocked)
			}
		})
	}
	return inputs
}
