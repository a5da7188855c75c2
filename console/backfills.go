package console

import (
	"fmt"
	"math"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// finishedSeconds is how long a backfill stays in the list after it has ended.
const finishedSeconds = 60

// A backfillRow is a job's progress, that of one of its inputs, or what one of those waits for.
type backfillRow struct {
	monitor.Backfill
	job *monitor.Job
	// branch is the piece of a tree that is drawn before an input's name. It is empty in the job's own row.
	branch string
	note   bool
}

// backfills is the screen of the jobs that are being created, each with its inputs below it.
type backfills struct {
	m     *model
	table *ui.Table[backfillRow]
}

func newBackfills(m *model) *backfills { return &backfills{m, backfillTable(m)} }

func (b *backfills) refresh(filter string) { b.table.SetRows(backfillRows(b.m.snapshot, true), filter) }

func (b *backfills) view(width, height int) ui.Block { return b.table.View(width, height) }

func (b *backfills) bindings() []binding {
	row, _ := b.table.Selected()
	return append(b.m.jobKeys(row.job), b.m.listKeys(b.table)...)
}

func backfillRows(s *monitor.Snapshot, finishedToo bool) (rows []backfillRow) {
	for _, job := range s.Jobs {
		if job.Backfill != nil {
			rows = append(rows, backfillRow{Backfill: job.Progress(), job: job})
		} else if finishedToo && s.Age(job.Backfilled) < finishedSeconds {
			unknown := math.NaN()
			finished := monitor.Backfill{Done: true, Rows: unknown, Total: unknown, Rate: unknown, Limit: unknown}
			rows = append(rows, backfillRow{Backfill: finished, job: job})
		}
	}
	return rows
}

func inputRows(parent backfillRow) (rows []backfillRow) {
	if parent.WaitingFor != "" {
		rows = append(rows, backfillRow{Backfill: parent.Backfill, job: parent.job, branch: "│ ", note: true})
	}
	for i, input := range parent.job.Backfill {
		branch, below := "├ ", "│   "
		if i == len(parent.job.Backfill)-1 {
			branch, below = "╰ ", "    "
		}
		if input.Upstream != "" {
			rows = append(rows, backfillRow{Backfill: input, job: parent.job, branch: branch})
		}
		if input.WaitingFor != "" && input.WaitingFor != parent.WaitingFor {
			rows = append(rows, backfillRow{Backfill: input, job: parent.job, branch: below, note: true})
		}
	}
	return rows
}

func backfillTable(m *model) *ui.Table[backfillRow] {
	// ofJob leaves a column blank in the rows of inputs.
	ofJob := func(column ui.Column[backfillRow]) ui.Column[backfillRow] {
		cell := column.Cell
		column.Cell = func(r backfillRow) ui.Line {
			if r.branch != "" {
				return nil
			}
			return cell(r)
		}
		return column
	}
	return &ui.Table[backfillRow]{
		Empty:    "No backfill is running. A new view, index or sink starts with one.",
		Key:      func(r backfillRow) string { return fmt.Sprint(r.job.ID, r.UpstreamID, r.note) },
		Children: inputRows,
		Note: func(r backfillRow) ui.Line {
			if !r.note {
				return nil
			}
			return ui.Join(ui.Rule.Text(r.branch), ui.Warn.Text("waiting for "+r.WaitingFor))
		},
		Columns: []ui.Column[backfillRow]{
			{Title: "BACKFILL", Width: 12, Snug: true, Cell: func(r backfillRow) ui.Line {
				if r.branch == "" {
					return ui.Strong.Text(r.job.Label)
				}
				return ui.Join(ui.Rule.Text(r.branch), ui.Plain.Text(r.Upstream))
			}},
			{Title: "PROGRESS", Width: 14, Grow: true, Number: backfillRow.Share, Draw: progressBar,
				Cell: func(r backfillRow) ui.Line { return ui.Plain.Text(units.Percent(r.Share())) }},
			{
				Title:  "ROWS",
				Width:  11,
				Right:  true,
				Number: func(r backfillRow) float64 { return r.Rows },
				Cell: func(r backfillRow) ui.Line {
					if math.IsNaN(r.Total) {
						return ui.Plain.Text(units.Count(r.Rows))
					}
					return ui.Join(ui.Plain.Text(units.Count(r.Rows)), ui.Faint.Text("/"+units.Count(r.Total)))
				},
			},
			figure("RATE", 7, 0, units.Rate, func(r backfillRow) float64 { return r.Rate }),
			ofJob(figure("LIMIT", 7, 2, units.Rate, func(r backfillRow) float64 { return r.Limit })),
			{
				Title:  "LEFT",
				Width:  6,
				Right:  true,
				Number: func(r backfillRow) float64 { return r.SecondsLeft },
				Cell:   timeLeft,
			},
			ofJob(figure("PAR", 3, 1, whole, func(r backfillRow) float64 { return float64(r.job.Parallelism) })),
			ofJob(figure("ELAPSED", 7, 3, units.Duration, func(r backfillRow) float64 {
				if r.Started.IsZero() {
					return math.NaN()
				}
				return m.snapshot.Age(r.Started)
			})),
		},
	}
}

func timeLeft(r backfillRow) ui.Line {
	switch {
	case r.Done:
		return ui.Good.Text("done")
	case r.WaitingFor != "":
		return ui.Warn.Text("waits")
	}
	return ui.Plain.Text(units.Duration(r.SecondsLeft))
}

func progressBar(r backfillRow, width int) ui.Line {
	tone := ui.Accent
	if r.Done {
		tone = ui.Good
	} else if r.WaitingFor != "" {
		tone = ui.Warn
	}
	return ui.Gauge(tone, r.Share(), width)
}
