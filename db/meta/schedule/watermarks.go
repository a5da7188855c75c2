package schedule

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// eventTime is what a run's steps say of watermarks, which move only at steps. A source's watermark
// is computed from what its actors report with one step, and is sent to them with a later one.
type eventTime struct {
	// scans and sources are the plan's leaves that have watermarks.
	scans, sources []*plan.Node
	// toSend has an element for each of sources.
	toSend []protocol.SourceTime
	// closing says that the backfill's closing step has been asked for.
	closing bool
}

func newEventTime(head *state.State, job *state.Job) eventTime {
	var t eventTime
	job.Plan.Walk(func(node *plan.Node) {
		switch {
		case node.Scan != nil && len(node.Watermarks) > 0:
			t.scans = append(t.scans, node)
		case node.Source != nil && head.Catalog.Relation(node.Source.Relation).Watermark != nil:
			t.sources = append(t.sources, node)
			committed := job.SourceWatermark(node.ID)
			t.toSend = append(t.toSend, protocol.SourceTime{Node: node.ID, Watermark: committed.Value, Pace: math.MaxInt64, Stage: committed.Stage})
		}
	})
	return t
}

// addWatermarks completes a step with the watermarks of the job's leaves.
func (t *eventTime) addWatermarks(head *state.State, job *state.Job, message *protocol.Step) {
	message.Sources = slices.Clone(t.toSend)
	// A table takes on its connector's watermark once it has applied all that was read before it.
	hasConnector := len(t.sources) > 0 && t.sources[0].Source.Relation == job.ID
	if hasConnector && message.Epoch >= job.LastWrite {
		lastFragment := job.Plan.Fragments[len(job.Plan.Fragments)-1]
		writes := lastFragment.Root.Inputs[0]
		reached := types.Watermarks{}.Raised(writes.Writes.Watermark.Column, t.toSend[0].Watermark)
		message.Watermarks = append(message.Watermarks, protocol.LeafWatermarks{Node: writes.ID, Watermarks: reached})
	}
	// Such a backfill may defer rows, which must not fall behind a watermark.
	if job.Backfill != nil && !t.closing && !job.Plan.HasSourceWatermark() {
		return
	}
	for _, node := range t.scans {
		if job.Backfill.Reads(node.ID) {
			continue // a snapshot comes in key order, so no watermark holds until it has ended
		}
		stored := head.Job(node.Scan.Relation).WatermarksAt(message.Epoch)
		leaf := protocol.LeafWatermarks{Node: node.ID}
		for i, column := range node.Scan.Columns {
			leaf.Watermarks = leaf.Watermarks.Raised(i, stored.Of(column))
		}
		message.Watermarks = append(message.Watermarks, leaf)
	}
}

// advance adds the sources' watermarks to a step's commit. It reports whether there is something
// new to send, and whether the sources are idle and so will not ask for a step by themselves.
func (t *eventTime) advance(job *state.Job, finished *step, commit *state.Commit) (changed, idle bool) {
	reports := finished.sourceReports()
	var next []protocol.SourceTime
	for _, node := range t.sources {
		known := job.SourceWatermark(node.ID)
		watermark := sourceWatermark(known, reports)
		pace := t.pace(node, reports)
		if watermark.Stage != state.PastBacklog && job.HoldsWatermarks() {
			watermark.Value = known.Value
			pace = math.MaxInt64 // no state is freed, so reading in step would gain nothing
		}
		commit.Sources = append(commit.Sources, watermark)
		next = append(next, protocol.SourceTime{Node: node.ID, Watermark: watermark.Value, Pace: pace, Stage: watermark.Stage})
	}
	changed = !slices.Equal(next, t.toSend)
	t.toSend = next
	return changed, !slices.ContainsFunc(reports, func(report protocol.SourceReport) bool { return report.Reading })
}

func (s *step) sourceReports() (reports []protocol.SourceReport) {
	for _, report := range s.reports {
		reports = append(reports, report.Sources...)
	}
	return reports
}

// foundDisorder reports whether a step has met a row of a backlog behind the watermark.
func (s *step) foundDisorder() bool {
	return slices.ContainsFunc(s.sourceReports(), func(report protocol.SourceReport) bool { return report.Disordered })
}

// reread drops a run's backfill, whose watermark has passed rows of its backlog, and has it begin again.
func (s *Scheduler) reread(r *run) {
	id := r.id.Job
	s.env.Probe("meta.backlog_reread")
	s.host.Record(protocol.JobMoved, id, "%q begins its backfill again, since its source is not in order of time", nameOf(s.host, id))
	s.runs.stopWhere(func(other *run) bool { return other == r })
	s.host.Propose(state.Op{Reread: &state.Reread{Job: id}})
}

// takeClosingStep reports whether a backfill that has read everything needs one more step, which
// only passes on its watermarks. It says so once.
func (t *eventTime) takeClosingStep() bool {
	if t.closing || len(t.scans)+len(t.sources) == 0 {
		return false
	}
	t.closing = true
	return true
}

// sourceWatermark returns the watermark of the slowest split that holds a source back or, if none
// does, that of the furthest. It never goes back from the known one.
func sourceWatermark(known state.SourceWatermark, reports []protocol.SourceReport) state.SourceWatermark {
	held := state.SourceWatermark{Node: known.Node, Value: math.MaxInt64, Stage: state.PastBacklog}
	highest := int64(types.NoWatermark)
	for _, report := range reports {
		if report.Node != known.Node {
			continue
		}
		highest = max(highest, report.Highest)
		if report.Unassigned {
			held.Stage = state.Unlisted
		} else if report.InBacklog {
			held.Stage = min(held.Stage, state.InBacklog)
		}
		if report.Held < held.Value {
			held.Value = report.Held
			held.HeldBy = report.HeldBy
		}
	}
	held.Value = max(known.Value, min(held.Value, highest))
	held.Stage = max(held.Stage, known.Stage)
	return held
}

// pace returns the position of the slowest actor among the sources that one keeps in step with.
func (t *eventTime) pace(source *plan.Node, reports []protocol.SourceReport) int64 {
	pace := int64(math.MaxInt64)
	group := source.Source.Pace
	if group == 0 {
		return pace
	}
	for _, other := range t.sources {
		for _, report := range reports {
			if report.Node == other.ID && other.Source.Pace == group {
				pace = min(pace, report.Position)
			}
		}
	}
	return pace
}
