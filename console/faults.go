package console

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/replay"
	"github.com/freshet-db/freshet/console/ui"
)

// faults lists a run's incidents, past and to come, and then how it ends.
type faults struct {
	m *model
	// table's rows are indexes of incidents. One more stands for the end.
	table *ui.Table[int]
}

func newFaults(m *model) *faults {
	f := &faults{m: m}
	seconds := func(n float64) string { return fmt.Sprintf("%.3fs", n) }
	f.table = &ui.Table[int]{Key: func(i int) string { return fmt.Sprint(i) }, Columns: []ui.Column[int]{
		figure("AT", 8, 0, seconds, func(i int) float64 { return f.incident(i).At.Seconds() }),
		remark("FAULT OR REPAIR", 10, 0, func(i int) ui.Line {
			switch p := m.player; {
			case i == len(p.replay.Incidents):
				return ui.Join(ui.Space(2), p.outcome())
			case i == p.past()-1:
				return ui.Warn.Text("▶ " + p.replay.Incidents[i].Text)
			case i < p.past():
				return ui.Plain.Text("  " + p.replay.Incidents[i].Text)
			default:
				return ui.Faint.Text("  " + p.replay.Incidents[i].Text)
			}
		}),
	}}
	return f
}

func (f *faults) incident(i int) replay.Incident {
	if p := f.m.player; i == len(p.replay.Incidents) {
		return replay.Incident{At: p.length()}
	}
	return f.m.player.replay.Incidents[i]
}

func (f *faults) refresh(filter string) {
	rows := make([]int, len(f.m.player.replay.Incidents)+1)
	for i := range rows {
		rows[i] = i
	}
	f.table.SetRows(rows, filter)
}

func (f *faults) view(width, height int) ui.Block { return f.table.View(width, height) }

func (f *faults) bindings() (keys []binding) {
	p := f.m.player
	if i, ok := f.table.Selected(); ok {
		keys = append(keys, looking.key("enter", "go there", func() tea.Cmd {
			return p.stopAt(p.frameAt(f.incident(i).At))
		}))
	}
	if p.replay.Err != nil {
		keys = append(keys, looking.key("e", "read the failure", func() tea.Cmd {
			return f.m.open(&details{title: "Failure", fields: []detail{{"Error", p.replay.Err.Error()}}})
		}))
	}
	return append(keys, f.m.listKeys(f.table)...)
}
