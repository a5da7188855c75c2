package console

import (
	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// A nodeRow is a process, or one that has been lost.
type nodeRow struct {
	monitor.Node
	lost bool
}

func nodeRows(s *monitor.Snapshot) (rows []nodeRow) {
	for _, loss := range s.Lost {
		rows = append(rows, nodeRow{monitor.Node{Role: loss.Role, Address: loss.Address}, true})
	}
	for _, process := range s.Processes() {
		rows = append(rows, nodeRow{Node: process})
	}
	return rows
}

func nodeTable(m *model) *ui.Table[nodeRow] {
	cpu := func(n nodeRow) float64 { return n.CPU / float64(max(n.Cores, 1)) }
	memory := func(n nodeRow) ui.Line {
		return ui.Join(ui.Plain.Text(units.Bytes(n.Memory)), ui.Faint.Text("/"+units.Bytes(n.MemoryLimit)))
	}
	columns := []ui.Column[nodeRow]{
		{Title: "NODE", Width: 11, Snug: true, Cell: func(n nodeRow) ui.Line {
			role := n.Role
			if n.lost {
				return ui.Join(mark(monitor.Failing), ui.Bad.Text(" "+role))
			} else if role == "meta" && n.ID != 0 {
				role = "standby"
			}
			return ui.Join(mark(monitor.Healthy), ui.Plain.Text(" "+role))
		}},
		words("ADDRESS", 14, 0, ui.Plain, func(n nodeRow) string { return n.Address }),
		{
			Title: "CPU",
			Width: 10,
			Grow:  true,
			Cell:  func(n nodeRow) ui.Line { return ui.Plain.Text(units.Percent(n.CPU)) },
			Draw: func(n nodeRow, width int) ui.Line {
				return ui.Join(ui.Bar(loadTone(cpu(n), ui.Accent), cpu(n), width-5), ui.Plain.Text(units.Percent(n.CPU)).FitRight(5))
			},
		},
		{Title: "MEMORY", Width: 20, Grow: true, Cell: memory, Draw: func(n nodeRow, width int) ui.Line {
			return ui.Join(ui.Bar(ui.Accent, n.Memory/n.MemoryLimit, width-15), memory(n).FitRight(15))
		}},
		figure("ACTORS", 6, 1, whole, func(n nodeRow) float64 { return float64(n.Actors) }),
		figure("UP", 6, 2, units.Duration, func(n nodeRow) float64 { return m.snapshot.Age(n.Started) }),
		words("GROUP", 8, 3, ui.Faint, func(n nodeRow) string { return n.Group }),
		words("VERSION", 10, 4, ui.Faint, func(n nodeRow) string { return n.Version }),
	}
	// A lost node has only a name and an address. The next column says that it is lost.
	columns[2] = blankIfLost(columns[2], "lost")
	for i := 3; i < len(columns); i++ {
		columns[i] = blankIfLost(columns[i], "")
	}
	return &ui.Table[nodeRow]{Columns: columns}
}

// blankIfLost shows a text in place of a lost node's figure.
func blankIfLost(column ui.Column[nodeRow], text string) ui.Column[nodeRow] {
	cell, draw := column.Cell, column.Draw
	column.Cell = func(n nodeRow) ui.Line {
		if n.lost {
			return ui.Bad.Text(text)
		}
		return cell(n)
	}
	column.Draw = func(n nodeRow, width int) ui.Line {
		if n.lost || draw == nil {
			return column.Cell(n)
		}
		return draw(n, width)
	}
	return column
}
