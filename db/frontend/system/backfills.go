package system

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/types"
)

// progress is how far some leaves of a job have read.
type progress struct {
	// done and total count the rows of snapshots, and consumed those of sources.
	done, total, consumed int64
	// scans says that some leaf reads a snapshot, and unread that some leaf has not finished.
	scans, unread bool
}

// progressOf returns the progress of some leaves or, given none, of all.
func (j *jobView) progressOf(leaves ...int) (p progress) {
	for _, in := range j.inputs() {
		for _, leaf := range j.monitor.state.BackfillProgress(j.Job) {
			if !slices.Contains(in.leaves, leaf.Node) || len(leaves) > 0 && !slices.Contains(leaves, leaf.Node) {
				continue
			}
			unread := j.Backfill.Reads(leaf.Node)
			p.unread = p.unread || unread
			if j.isSource(in.relation) {
				p.consumed += leaf.Done
				continue
			}
			p.scans = true
			p.done = p.done + leaf.Done
			p.total = p.total + leaf.Done
			if unread { // the total is an estimate
				p.total += max(leaf.Total-leaf.Done, 0)
			}
		}
	}
	return p
}

func (p progress) percentage() string {
	share := 1.0
	if p.total > 0 {
		share = float64(p.done) / float64(p.total)
	} else if p.unread {
		share = 0
	}
	return fmt.Sprintf("%.2f%% (%d/%d)", math.Floor(share*10000)/100, p.done, p.total)
}

// secondsLeft is NULL unless a snapshot is being read.
func (p progress) secondsLeft(rate float64) types.Datum {
	switch {
	case !p.unread:
		return float(0)
	case !p.scans || rate == 0:
		return null
	}
	return float(float64(p.total-p.done) / rate)
}

// orderedAfter says which other input the backfill order makes an input wait for, or is empty.
func (j *jobView) orderedAfter(input *jobInput) string {
	for _, first := range j.inputs() {
		edge := catalog.BackfillEdge{First: first.relation.ID, Then: input.relation.ID}
		if slices.ContainsFunc(first.leaves, j.Backfill.Reads) && slices.Contains(j.options().BackfillOrder, edge) {
			return fmt.Sprintf("%q to be read first", first.relation.Name)
		}
	}
	return ""
}

var backfills = &relation{
	id: 14105, schema: resolve.Freshet, name: "backfills",
	columns: columnsOf(`job_id int4, job text, upstream_id int4, upstream text, rows_done int8, rows_total int8, rows_per_second float8,
		seconds_left float8, rate_limit int4, waiting_for text, done bool, started_at timestamptz`),
	rows: perJob(func(j *jobView, emit emitter) {
		if j.Backfill == nil {
			return
		}
		id := integer(j.ID)
		name := text(j.relation.Name)
		waiting := j.waitingFor()
		inputs := j.inputs()
		for _, in := range inputs {
			p := j.progressOf(in.leaves...)
			total := null
			reason := ""
			if p.scans {
				total = integer(p.total)
			}
			if p.unread {
				reason = cmp.Or(waiting, j.orderedAfter(in))
			}
			emit(row{
				{"job_id", id},
				{"job", name},
				{"upstream_id", integer(in.relation.ID)},
				{"upstream", text(in.relation.Name)},
				{"rows_done", integer(p.done + p.consumed)},
				{"rows_total", total},
				{"rows_per_second", float(in.rate)},
				{"seconds_left", p.secondsLeft(in.rate)},
				{"rate_limit", limitOrNull(j.limitOn(in.relation))},
				{"waiting_for", textOrNull(reason)},
				{"done", boolean(!p.unread)},
				{"started_at", integer(int64(j.Start))},
			})
		}
		if len(inputs) == 0 {
			emit(row{
				{"job_id", id},
				{"job", name},
				{"upstream_id", null},
				{"upstream", null},
				{"rows_done", integer(0)},
				{"rows_total", null},
				{"rows_per_second", float(0)},
				{"seconds_left", null},
				{"rate_limit", limitOrNull(j.options().BackfillRate)},
				{"waiting_for", textOrNull(waiting)},
				{"done", no},
				{"started_at", integer(int64(j.Start))},
			})
		}
	}),
}

// Creation is a CREATE statement whose job is unfinished.
type Creation struct {
	*catalog.Relation
	job *jobView
}

// Creations lists the unfinished creations of every database.
func (c *Context) Creations() ([]Creation, error) {
	m, err := c.monitored()
	if err != nil {
		return nil, err
	}
	return m.creations(), nil
}

func (m *monitor) creations() (creations []Creation) {
	for _, j := range m.jobs {
		if m.state.Unfinished(j.Job) && !j.relation.IsDifference() {
			creations = append(creations, Creation{m.reader.Redacted(j.relation), j})
		}
	}
	return creations
}

// Type is FOREGROUND or BACKGROUND.
func (c Creation) Type() string {
	if c.Job.Background {
		return "BACKGROUND"
	}
	return "FOREGROUND"
}

// backfilling returns the job that is reading, which is nil for a replacement that only has to switch.
func (c Creation) backfilling() *jobView {
	j := c.job
	if j.Backfill == nil {
		j = j.monitor.job(c.Replacement.Difference)
	}
	if j.Backfill == nil {
		return nil
	}
	return j
}

// Progress says how much has been read.
func (c Creation) Progress() string {
	j := c.backfilling()
	if j == nil {
		return "switching"
	}
	var parts []string
	p := j.progressOf()
	if p.scans {
		parts = append(parts, p.percentage())
	}
	if p.consumed > 0 || !p.scans {
		parts = append(parts, fmt.Sprint(p.consumed, " rows consumed"))
	}
	if j != c.job {
		return "comparing: " + parts[0]
	}
	return strings.Join(parts, ", ")
}

// Report is Progress with the time left, or with what the job waits for.
func (c Creation) Report() string {
	j := c.backfilling()
	if j == nil {
		return c.Progress()
	}
	if waiting := j.waitingFor(); waiting != "" {
		return c.Progress() + ", waiting for " + waiting
	}
	rate := 0.0
	for _, in := range j.inputs() {
		rate += in.rate
	}
	if p := j.progressOf(); p.scans && rate > 0 {
		return fmt.Sprintf("%s, about %v left", c.Progress(), time.Duration(math.Ceil(float64(p.total-p.done)/rate))*time.Second)
	}
	return c.Progress()
}

var rwDDLProgress = &relation{
	id: 14120, schema: resolve.RwCatalog, name: "rw_ddl_progress",
	columns: columnsOf("ddl_id int8, ddl_statement varchar, create_type varchar, progress varchar, initialized_at timestamptz, is_serverless_backfill bool, backfill_type varchar"),
	rows: fromMonitor(func(m *monitor, emit emitter) {
		for _, c := range m.creations() {
			emit(row{
				{"ddl_id", integer(c.ID)},
				{"ddl_statement", text(c.Definition)},
				{"create_type", text(c.Type())},
				{"progress", text(c.Progress())},
				{"initialized_at", integer(int64(c.job.Start))},
				{"is_serverless_backfill", no},
				{"backfill_type", text("SNAPSHOT_BACKFILL")},
			})
		}
	}),
}

var rwBackfillProgress = &relation{
	id: 14121, schema: resolve.RwCatalog, name: "rw_fragment_backfill_progress",
	columns: columnsOf("job_id int4, fragment_id int4, job_name varchar, upstream_table_name varchar, progress varchar"),
	rows: perJob(func(j *jobView, emit emitter) {
		if j.Backfill == nil {
			return
		}
		for _, in := range j.inputs() {
			for i, leaf := range in.leaves {
				p := j.progressOf(leaf)
				shown := p.percentage()
				if !p.scans {
					shown = fmt.Sprint(p.consumed, " consumed rows")
				}
				emit(row{
					{"job_id", integer(j.ID)},
					{"fragment_id", integer(j.FirstFragment + in.fragments[i])},
					{"job_name", text(j.monitor.qualified(j.relation))},
					{"upstream_table_name", text(j.monitor.qualified(in.relation))},
					{"progress", text(shown)},
				})
			}
		}
	}),
}
