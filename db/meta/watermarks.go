package meta

import (
	"math"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// eventTime is what a run's steps say of watermarks, which move only at barriers. A source's is
// computed from what its actors report with one checkpoint, and is sent with a later one.
type eventTime struct {
	// scans and sources are the plan's leaves that have watermarks.
	scans, sources []*plan.Node
	// toSend has an element for each of sources.
	toSend []protocol.SourceTime
	// closing says that the backfill's last step, which only passes on its watermarks, has been asked for.
	closing bool
	// swept has each timed table's last merge as a whole. One that the run found empty has none at first.
	swept map[state.TableID]sweep
}

type sweep struct {
	neededFrom int64
	// paid says that writes called for it, and not a quiet spell.
	paid bool
}

func (l *leader) startEventTime(r *run, job *state.Job) {
	r.swept = map[state.TableID]sweep{}
	for _, table := range job.Tables {
		if !table.Tree.Empty() {
			r.swept[table.ID] = sweep{neededFrom: types.NoWatermark}
		}
	}
	r.plan.Walk(func(node *plan.Node) {
		switch {
		case node.Scan != nil && len(node.Watermarks) > 0:
			r.scans = append(r.scans, node)
		case node.Source != nil && l.head.Catalog.Relation(node.Source.Relation).Watermark != nil:
			r.sources = append(r.sources, node)
			r.toSend = append(r.toSend, protocol.SourceTime{Node: node.ID, Watermark: job.SourceWatermark(node.ID).Value, Pace: math.MaxInt64})
		}
	})
}

// withWatermarks completes a step. A snapshot comes in key order, so none passes until it has ended.
func (l *leader) withWatermarks(r *run, job *state.Job, step *protocol.Step) *protocol.Step {
	step.Sources = r.toSend
	// A table takes on its connector's watermark once it has applied all that was read before it.
	if len(r.sources) > 0 && r.sources[0].Source.Relation == job.ID && step.Epoch >= job.LastWrite {
		writes := r.plan.Fragments[len(r.plan.Fragments)-1].Root.Inputs[0]
		reached := types.Watermarks{}.Raised(writes.Writes.Watermark.Column, r.toSend[0].Watermark)
		step.Watermarks = append(step.Watermarks, protocol.LeafWatermarks{Node: writes.ID, Watermarks: reached})
	}
	for _, node := range r.scans {
		if job.Backfill.Reads(node.ID) {
			continue
		}
		leaf, stored := protocol.LeafWatermarks{Node: node.ID}, l.head.Job(node.Scan.Relation).WatermarksAt(step.Epoch)
		for i, column := range node.Scan.Columns {
			leaf.Watermarks = leaf.Watermarks.Raised(i, stored.Of(column))
		}
		step.Watermarks = append(step.Watermarks, leaf)
	}
	return step
}

// commitEventTime adds a step's watermarks to its commit, and asks for a step to pass them on.
func (l *leader) commitEventTime(r *run, job *state.Job, s *step, commit *state.Commit) {
	var reports []protocol.SourceReport
	for _, report := range s.reports {
		commit.Watermarks = commit.Watermarks.Greatest(report.Watermarks)
		reports = append(reports, report.Sources...)
	}
	var next []protocol.SourceTime
	for _, node := range r.sources {
		watermark := sourceWatermark(job.SourceWatermark(node.ID), reports)
		commit.Sources = append(commit.Sources, watermark)
		next = append(next, protocol.SourceTime{Node: node.ID, Watermark: watermark.Value, Pace: r.pace(node, reports)})
	}
	if !slices.Equal(next, r.toSend) {
		r.toSend = next
		r.wantStep(!slices.ContainsFunc(reports, func(report protocol.SourceReport) bool { return report.Reading }), l.now)
	}
	if job.Backfill != nil && commit.Backfill == nil && len(r.scans)+len(r.sources) > 0 && !r.closing {
		r.closing, commit.Backfill = true, &state.Backfill{}
		r.wantStep(true, l.now)
	}
}

func (r *run) wantStep(urgent bool, now time.Duration) {
	if r.wanted <= r.checkpoint {
		r.wanted, r.wantedAt = r.checkpoint+1, now
	}
	if urgent {
		r.urgent = max(r.urgent, r.checkpoint+1)
	}
}

// sourceWatermark is that of the slowest split that holds it, or with none that of the furthest.
// It never goes back.
func sourceWatermark(known state.SourceWatermark, reports []protocol.SourceReport) state.SourceWatermark {
	held, highest := state.SourceWatermark{Node: known.Node, Value: math.MaxInt64}, int64(types.NoWatermark)
	for _, report := range reports {
		if report.Node != known.Node {
			continue
		}
		highest = max(highest, report.Highest)
		if report.Held < held.Value {
			held.Value, held.HeldBy = report.Held, report.HeldBy
		}
	}
	held.Value = max(known.Value, min(held.Value, highest))
	return held
}

// pace returns the position of the slowest actor among those that a source keeps in step with.
func (r *run) pace(source *plan.Node, reports []protocol.SourceReport) int64 {
	pace := int64(math.MaxInt64)
	for _, other := range r.sources {
		for _, report := range reports {
			if report.Node == other.ID && source.Source.Pace != 0 && other.Source.Pace == source.Source.Pace {
				pace = min(pace, report.Position)
			}
		}
	}
	return pace
}

// compactTable plans a merge of a job's table that also drops what has expired.
func (l *leader) compactTable(job *state.Job, table state.Table, horizon, present state.Epoch) {
	var merge *storage.Compaction
	r, paid := l.runs.byJob[job.ID], true
	if retention := l.head.Catalog.Relation(job.ID).RetentionSeconds; retention > 0 && table.ID == state.RelationTable {
		// Whole quarters of the retention expire together, so that a row is rewritten only a few times.
		kept := state.Epoch(retention) * state.Epoch(time.Second/time.Microsecond)
		merge = table.Tree.PlanExpiry(horizon, max(present-present%(kept/4), kept)-kept)
	} else if table.NeededFrom != nil && r != nil {
		if swept, ok := r.swept[table.ID]; !ok || swept.neededFrom < *table.NeededFrom {
			merge = table.Tree.PlanSweep(horizon)
			if merge == nil && job.Backfill == nil {
				merge = table.Tree.PlanQuietSweep(horizon, !ok || swept.paid)
				paid = merge == nil
			}
		}
	}
	if merge == nil {
		merge = table.Tree.PlanCompaction(horizon)
	}
	if merge == nil {
		return
	}
	merge.NeededFrom = table.NeededFrom
	tasks := len(l.compaction.tasks)
	l.assign(target{job: job.ID, table: table.ID}, protocol.Task{Compaction: merge})
	if len(l.compaction.tasks) > tasks && r != nil && table.NeededFrom != nil && len(merge.Inputs) == len(table.Tree.Stack) {
		r.swept[table.ID] = sweep{*table.NeededFrom, paid}
	}
}
