package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

var connectorWant = monitor.Want{Watermarks: true, Rejections: true}

// connectors lists the sources and sinks, with the newest rejected rows below.
type connectors struct {
	m        *model
	table    *ui.Table[*monitor.Connector]
	rejected *ui.Table[monitor.Rejection]
}

func newConnectors(m *model) *connectors {
	type connector = *monitor.Connector
	c := &connectors{m: m, rejected: rejectionTable(m)}
	c.rejected.Key = nil
	c.table = &ui.Table[connector]{
		Empty: "No job reads a source, and there is no sink.",
		Key:   connector.Key,
		Columns: []ui.Column[connector]{
			{Title: "SOURCE OR SINK", Width: 16, Snug: true, Cell: connectorName},
			words("KIND", 6, 3, ui.Faint, func(c connector) string { return c.Kind }),
			words("CONNECTOR", 9, 2, ui.Faint, func(c connector) string { return c.Type }),
			figure("RATE", 7, 0, units.Rate, func(c connector) float64 { return c.Rate }),
			{
				Title:  "LAG",
				Width:  9,
				Right:  true,
				Number: func(c connector) float64 { return c.Backlog },
				Cell: func(c connector) ui.Line {
					if c.Behind {
						return ui.Warn.Text(c.LagText())
					}
					return ui.Plain.Text(c.LagText())
				},
			},
			words("WATERMARK", 10, 0, ui.Plain, func(c connector) string {
				return watermarkText(m.snapshot.WatermarkOf(c), m.snapshot.At)
			}),
			figure("REJECTS", 7, 1, whole, func(c connector) float64 { return float64(len(m.snapshot.RejectionsOf(c))) }),
			remark("LAST ERROR", 16, 0, lastError),
		},
	}
	return c
}

func connectorName(c *monitor.Connector) ui.Line {
	switch {
	case c.Kind == monitor.KindSink:
		return ui.Join(ui.Faint.Text("→ "), ui.Plain.Text(c.Name))
	case c.Job == nil || c.Job.ID == c.ID:
		return ui.Join(ui.Plain.Text(c.Name), ui.Faint.Text(" →"))
	}
	return ui.Join(ui.Plain.Text(c.Name), ui.Faint.Text(" → "+c.Job.Label))
}

// watermarkText shortens a watermark that is a time to its date or, if that is today's, to its time of day.
func watermarkText(w monitor.Watermark, now time.Time) string {
	if date, clock, isTime := strings.Cut(w.Value, " "); isTime && date != now.UTC().Format(time.DateOnly) {
		return date
	} else if isTime {
		return clock[:min(len(clock), len(time.TimeOnly))]
	}
	return cmp.Or(w.Value, units.None)
}

func lastError(c *monitor.Connector) ui.Line {
	if c.Error == "" && c.Job != nil {
		return ui.Faint.Text(c.Job.LastError)
	}
	return ui.Bad.Text(c.Error)
}

func (*connectors) want() monitor.Want { return connectorWant }

func (c *connectors) refresh(filter string) {
	s := c.m.snapshot
	c.rejected.Empty = c.m.emptyText(s.Want.Rejections, "rejected_rows", "No row has been rejected.")
	c.table.SetRows(s.Connectors, filter)
	c.rejected.SetRows(s.Rejections, filter)
}

func (c *connectors) view(width, height int) ui.Block {
	var refusals ui.Block
	for _, relation := range []string{"source_progress", "transfers", "watermarks"} {
		if text := c.m.emptyText(true, relation, ""); text != "" {
			refusals = append(refusals, ui.Warn.Text(" "+text))
		}
	}
	rejectedRows := min(max(c.rejected.Len(), 1), height/3)
	view := c.table.View(width, height-2-len(refusals)-rejectedRows)
	view = slices.Concat(view, refusals, ui.Block{nil})
	return append(view, c.rejected.View(width, height-len(view))...)
}

func (c *connectors) bindings() (keys []binding) {
	m := c.m
	chosen, ok := c.table.Selected()
	if ok {
		keys = append(keys, looking.key("enter", "open", func() tea.Cmd { return m.open(newRejections(m, chosen.Key())) }))
	}
	keys = append(keys, looking.key("e", "rejected", func() tea.Cmd { return m.open(newRejections(m, "")) }))
	if ok && chosen.Job != nil {
		keys = append(keys, m.jobActions(chosen.Job)...)
	}
	return append(keys, m.listKeys(c.table)...)
}

// rejections lists the rejected rows of all jobs or, given a connector's key, that connector's details and
// rejected rows.
type rejections struct {
	m         *model
	key       string
	connector *monitor.Connector
	table     *ui.Table[monitor.Rejection]
}

func newRejections(m *model, connectorKey string) *rejections {
	return &rejections{m: m, key: connectorKey, table: rejectionTable(m)}
}

func (*rejections) want() monitor.Want { return connectorWant }

func (r *rejections) refresh(filter string) {
	s := r.m.snapshot
	rows := s.Rejections
	if i := slices.IndexFunc(s.Connectors, func(c *monitor.Connector) bool { return c.Key() == r.key }); i >= 0 {
		r.connector = s.Connectors[i]
		rows = s.RejectionsOf(r.connector)
	} else if r.key != "" {
		r.connector, rows = nil, nil
	}
	r.table.Empty = r.m.emptyText(s.Want.Rejections, "rejected_rows", "No row has been rejected.")
	r.table.SetRows(rows, filter)
}

func (r *rejections) view(width, height int) (view ui.Block) {
	if c := r.connector; c != nil {
		view = append(r.summary(c, width), nil)
		if len(c.Splits) > 0 {
			view = slices.Concat(view, splitTable(c).View(width, (height-len(view))/2), ui.Block{nil})
		}
	}
	return append(view, r.table.View(width, height-len(view))...)
}

func (r *rejections) summary(c *monitor.Connector, width int) ui.Block {
	const mostErrorLines = 4
	summary := ui.Block{
		ui.Join(ui.Title.Text(" "+c.Name), ui.Faint.Text("  "+c.Type+" "+c.Kind)),
		facts("rate", units.Rate(c.Rate), "lag", units.Duration(c.Lag), "backlog", c.Amount(c.Backlog)),
	}
	if c.Position != "" {
		summary[1] = ui.Join(summary[1], facts("position", c.Position))
	}
	if w := r.m.snapshot.WatermarkOf(c); w.Job != "" {
		summary = append(summary, facts("watermark", cmp.Or(w.Value, units.None), "held by", cmp.Or(w.HeldBy, units.None)))
	}
	if text := lastError(c).String(); text != "" {
		failure := ui.Block(ui.Bad.Wrap("last error: "+text, width-2)).Indent(1)
		summary = append(summary, failure.Fit(min(len(failure), mostErrorLines))...)
	}
	return summary
}

// splitTable puts the splits that are furthest behind first.
func splitTable(c *monitor.Connector) *ui.Table[monitor.Split] {
	type split = monitor.Split
	table := &ui.Table[split]{Columns: []ui.Column[split]{
		words("SPLIT", 12, 0, ui.Plain, func(s split) string { return s.Name }),
		words("POSITION", 8, 0, ui.Plain, func(s split) string { return s.Position }),
		words("END", 8, 0, ui.Plain, func(s split) string { return s.End }),
		figure("LAG", 9, 0, c.Amount, func(s split) float64 { return s.Lag }),
		remark("ERROR", 10, 0, func(s split) ui.Line { return ui.Bad.Text(s.Error) }),
	}}
	byLag := func(a, b split) int { return cmp.Compare(b.Lag, a.Lag) }
	table.SetRows(slices.SortedStableFunc(slices.Values(c.Splits), byLag), "")
	return table
}

func (r *rejections) bindings() (keys []binding) {
	if row, ok := r.table.Selected(); ok {
		keys = append(keys, looking.key("enter", "open", func() tea.Cmd {
			return r.m.open(&details{title: "Rejected by " + row.Job, fields: []detail{
				{"At", r.m.moment(row.At)}, {"Source", row.Source}, {"Split", row.Split}, {"Position", row.Position},
				{"Reason", row.Reason}, {"Payload", string(row.Payload)},
			}})
		}))
	}
	return append(keys, r.m.listKeys(r.table)...)
}

func rejectionTable(m *model) *ui.Table[monitor.Rejection] {
	type rejection = monitor.Rejection
	return &ui.Table[rejection]{
		Log: true,
		Key: func(r rejection) string { return fmt.Sprint(r.Job, r.Source, r.Split, r.Position, r.At) },
		Columns: []ui.Column[rejection]{
			timeOfDay(m, func(r rejection) time.Time { return r.At }),
			words("REJECTED BY", 11, 0, ui.Plain, func(r rejection) string { return r.Job }),
			words("SPLIT", 8, 1, ui.Faint, func(r rejection) string { return r.Split }),
			words("AT", 6, 2, ui.Faint, func(r rejection) string { return r.Position }),
			remark("REASON", 26, 0, func(r rejection) ui.Line { return ui.Warn.Text(r.Reason) }),
			remark("PAYLOAD", 24, 0, func(r rejection) ui.Line {
				return ui.Plain.Text(abridged(string(r.Payload), maxCellBytes))
			}),
		},
	}
}
