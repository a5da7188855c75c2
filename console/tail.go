package console

import (
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// maxCellBytes is more of a value than any cell shows.
const maxCellBytes = 512

func canTail(job *monitor.Job) bool {
	return (job.Kind == monitor.KindTable || job.Kind == monitor.KindView) && job.Backfill == nil && job.Replaces == 0
}

// tailChoice lists what can be followed.
type tailChoice struct {
	m     *model
	table *ui.Table[*monitor.Job]
}

func newTailChoice(m *model) *tailChoice {
	type job = *monitor.Job
	return &tailChoice{m, &ui.Table[job]{
		Empty: "There is no table or materialized view to follow.",
		Key:   jobKey,
		Columns: []ui.Column[job]{
			words("CHOOSE WHAT TO FOLLOW", 24, 0, ui.Plain, func(j job) string { return j.Label }),
			words("KIND", 5, 0, ui.Faint, func(j job) string { return j.Kind }),
			figure("CHANGES/S", 9, 0, units.Count, func(j job) float64 { return j.RowsOut }),
		},
	}}
}

func (c *tailChoice) refresh(filter string) {
	jobs := slices.DeleteFunc(slices.Clone(c.m.snapshot.Jobs), func(job *monitor.Job) bool { return !canTail(job) })
	c.table.SetRows(jobs, filter)
}

func (c *tailChoice) view(width, height int) ui.Block { return c.table.View(width, height) }

func (c *tailChoice) bindings() (keys []binding) {
	if job, ok := c.table.Selected(); ok {
		keys = append(keys, looking.key("enter", "follow", func() tea.Cmd { return c.m.open(newTail(c.m, job)) }))
	}
	return append(keys, c.m.listKeys(c.table)...)
}

// tail shows a relation's changes as they come, newest first.
type tail struct {
	m       *model
	name    string
	feed    monitor.Feed
	changes monitor.Changes
	table   *ui.Table[monitor.Change]
	filter  string
	held    bool
}

func newTail(m *model, job *monitor.Job) *tail {
	table := &ui.Table[monitor.Change]{
		Log:   true,
		Empty: "Waiting for a change…",
		Key:   func(c monitor.Change) string { return fmt.Sprint(c.Serial) },
	}
	t := &tail{m: m, name: job.Label, feed: m.source.Tail(job), table: table}
	t.setColumns()
	return t
}

func (t *tail) close() { t.feed.Close() }

func (t *tail) tick() { t.refresh(t.filter) }

func (t *tail) refresh(filter string) {
	if !t.held {
		before := t.changes.Columns
		t.changes = t.feed.Changes()
		if !slices.Equal(before, t.changes.Columns) {
			t.setColumns()
		}
	}
	t.filter = filter
	t.table.SetRows(t.changes.Recent, filter)
}

func (t *tail) setColumns() {
	type change = monitor.Change
	columns := []ui.Column[change]{
		timeOfDay(t.m, func(c change) time.Time { return c.At }),
		{
			Title:  "DIFF",
			Right:  true,
			Number: func(c change) float64 { return float64(c.Copies) },
			Cell: func(c change) ui.Line {
				if c.Copies < 0 {
					return ui.Bad.Textf("%d", c.Copies)
				}
				return ui.Good.Textf("+%d", c.Copies)
			},
		},
	}
	for i, name := range t.changes.Columns {
		columns = append(columns, ui.Column[change]{
			Title:    name,
			Width:    6,
			Snug:     true,
			Optional: i,
			Cell: func(c change) ui.Line {
				if c.Values[i] == nil {
					return ui.Faint.Text("NULL")
				} else if c.Copies < 0 {
					return ui.Faint.Text(abridged(string(c.Values[i]), maxCellBytes))
				}
				return ui.Plain.Text(abridged(string(c.Values[i]), maxCellBytes))
			},
		})
	}
	*t.table = ui.Table[change]{Log: true, Empty: t.table.Empty, Key: t.table.Key, Columns: columns}
}

func (t *tail) view(width, height int) ui.Block {
	status := ui.Good.Text("● live")
	if t.changes.Err != nil {
		status = ui.Bad.Text("✗ " + t.changes.Err.Error())
	} else if t.held {
		status = ui.Warn.Text("‖ held")
	}
	count := ui.Faint.Text("  " + units.Plural(t.changes.Total, "change", "changes") + "  ")
	if t.changes.Gaps > 0 {
		count = ui.Join(count, ui.Warn.Text("some were missed while it reconnected  "))
	}
	return append(ui.Block{ui.Join(ui.Title.Text(" "+t.name), count, status)}, t.table.View(width, height-1)...)
}

func (t *tail) bindings() []binding {
	label := "hold"
	if t.held {
		label = "go on"
	}
	keys := []binding{looking.key("h", label, func() tea.Cmd {
		t.held = !t.held
		t.tick()
		return nil
	})}
	if change, ok := t.table.Selected(); ok {
		keys = append(keys, looking.key("enter", "open", func() tea.Cmd { return t.m.open(t.detailsOf(change)) }))
	}
	return append(keys, t.m.listKeys(t.table)...)
}

func (t *tail) detailsOf(change monitor.Change) *details {
	d := &details{title: fmt.Sprintf("%+d in %s at %s", change.Copies, t.name, t.m.moment(change.At))}
	for i, value := range change.Values {
		if value == nil {
			value = []byte("NULL")
		}
		d.fields = append(d.fields, detail{t.changes.Columns[i], string(value)})
	}
	return d
}
