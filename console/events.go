package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
)

// events is the screen of the meta leader's event log, newest first.
type events struct {
	m     *model
	table *ui.Table[monitor.Event]
}

func newEvents(m *model) *events { return &events{m, eventTable(m)} }

func (e *events) refresh(filter string) {
	e.table.Empty = e.m.emptyText(true, "events", "Nothing has happened yet.")
	e.table.SetRows(newestEvents(e.m.snapshot), filter)
}

func (e *events) view(width, height int) ui.Block { return e.table.View(width, height) }

func (e *events) bindings() (keys []binding) {
	if event, ok := e.table.Selected(); ok {
		keys = append(keys, looking.key("enter", "open", func() tea.Cmd {
			return e.m.open(&details{
				title:  kindOf(event),
				fields: []detail{{"At", e.m.moment(event.At)}, {"Message", event.Message}},
			})
		}))
	}
	return append(keys, e.m.listKeys(e.table)...)
}

func (m *model) moment(at time.Time) string {
	return at.In(m.zone).Format("2006-01-02 15:04:05.000 MST")
}

func newestEvents(s *monitor.Snapshot) []monitor.Event {
	newest := slices.Clone(s.Events)
	slices.Reverse(newest)
	return newest
}

func kindOf(e monitor.Event) string { return strings.ToLower(strings.ReplaceAll(e.Kind, "_", " ")) }

// timeOfDay is a column of moments.
func timeOfDay[T any](m *model, of func(T) time.Time) ui.Column[T] {
	return ui.Column[T]{
		Title: "TIME", Width: 8,
		Number: func(row T) float64 { return float64(of(row).UnixMicro()) },
		Cell:   func(row T) ui.Line { return ui.Faint.Text(m.clock(of(row))) },
	}
}

func eventTable(m *model) *ui.Table[monitor.Event] {
	return &ui.Table[monitor.Event]{
		Log: true,
		Key: func(e monitor.Event) string { return fmt.Sprint(e.ID) },
		Columns: []ui.Column[monitor.Event]{
			timeOfDay(m, func(e monitor.Event) time.Time { return e.At }),
			{Title: "EVENT", Width: 11, Snug: true, Cell: func(e monitor.Event) ui.Line {
				if e.Kind == monitor.NodeLost || e.Kind == monitor.JobFailed || e.Kind == monitor.StoreFailed {
					return ui.Bad.Text(kindOf(e))
				}
				return ui.Faint.Text(kindOf(e))
			}},
			remark("MESSAGE", 10, 0, func(e monitor.Event) ui.Line { return ui.Plain.Text(e.Message) }),
		},
	}
}
