package console

import (
	"fmt"
	"strconv"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// jobs is the screen that lists every job.
type jobs struct {
	m     *model
	table *ui.Table[*monitor.Job]
}

func newJobs(m *model) *jobs { return &jobs{m, jobTable(m)} }

func (j *jobs) refresh(filter string) { j.table.SetRows(j.m.snapshot.Jobs, filter) }

func (j *jobs) view(width, height int) ui.Block {
	view := j.table.View(width, height-1).Fit(height - 1)
	if job, ok := j.table.Selected(); ok {
		summary := facts("kind", job.Kind, "policy", job.Policy, "stored", units.Bytes(job.Stored))
		if trouble := troubleOf(j.m.snapshot, job); trouble != nil {
			summary = ui.Join(ui.Space(1), trouble)
		}
		view = append(view, ui.Spread(summary, ui.Faint.Text(units.Plural(j.table.Len(), "job", "jobs")+" "), width))
	}
	return view
}

func (j *jobs) bindings() []binding {
	job, _ := j.table.Selected()
	return append(j.m.jobKeys(job), j.m.listKeys(j.table)...)
}

func jobKey(job *monitor.Job) string { return strconv.Itoa(job.ID) }

func jobTable(m *model) *ui.Table[*monitor.Job] {
	type job = *monitor.Job
	return &ui.Table[job]{
		Empty: "There are no jobs. Each table, materialized view, index and sink has one.",
		Key:   jobKey,
		Columns: []ui.Column[job]{
			words("JOB", 16, 0, ui.Plain, func(j job) string { return j.Label }),
			words("KIND", 5, 2, ui.Faint, func(j job) string { return shortKind(j.Kind) }),
			{Title: "STATE", Width: 8, Cell: stateOf},
			{Title: "LAG", Width: 6, Right: true, Number: job.Lag, Cell: func(j job) ui.Line { return lagOf(j.Lag()) }},
			rateHistory(),
			figure("IN/S", 5, 0, units.Count, func(j job) float64 { return j.RowsIn }),
			figure("OUT/S", 5, 3, units.Count, func(j job) float64 { return j.RowsOut }),
			gauge("BUSY", 4, 1, func(j job) float64 { return j.Busy }),
			gauge("BLOCKED", 7, 6, func(j job) float64 { return j.Backpressure }),
			words("POLICY", 11, 5, ui.Faint, func(j job) string { return j.Policy }),
			parallelism(func(j job) monitor.Scale { return j.Scale }),
			figure("STORED", 7, 4, units.Bytes, func(j job) float64 { return j.Stored }),
			figure("CACHED", 7, 9, units.Bytes, func(j job) float64 { return j.Memory }),
			remark("WHY", 24, 8, func(j job) ui.Line { return troubleOf(m.snapshot, j) }),
		},
	}
}

func rateHistory() ui.Column[*monitor.Job] {
	return ui.Column[*monitor.Job]{Title: "TREND", Width: 16, Optional: 7, Draw: func(j *monitor.Job, width int) ui.Line {
		return ui.Sparkline(ui.Accent, j.Rates, width)
	}}
}

// parallelism is a column of actual and maximum parallelism.
func parallelism[T any](of func(T) monitor.Scale) ui.Column[T] {
	return ui.Column[T]{
		Title: "PAR", Width: 6, Right: true,
		Number: func(row T) float64 { return float64(of(row).Parallelism) },
		Cell: func(row T) ui.Line {
			return ui.Join(ui.Plain.Text(fmt.Sprint(of(row).Parallelism)), ui.Faint.Textf("/%d", of(row).MaxParallelism))
		},
	}
}
