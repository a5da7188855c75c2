package console

import (
	"fmt"
	"math"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// Each of the column constructors takes a title, the least width, and a rank as ui.Column.Optional does:
// columns of the highest rank are left out first when there is no room, and those of rank 0 never are.

// strained is the share from which a gauge is drawn as a warning.
const strained = 0.5

// figure is a column of numbers. Those that are zero or unknown are faint.
func figure[T any](title string, width, optional int, format func(float64) string, of func(T) float64) ui.Column[T] {
	return ui.Column[T]{Title: title, Width: width, Right: true, Optional: optional, Number: of, Cell: func(row T) ui.Line {
		n := of(row)
		if n == 0 || math.IsNaN(n) {
			return ui.Faint.Text(format(n))
		}
		return ui.Plain.Text(format(n))
	}}
}

// words is a column of text that widens to its contents.
func words[T any](title string, width, optional int, tone ui.Tone, of func(T) string) ui.Column[T] {
	return ui.Column[T]{
		Title:    title,
		Width:    width,
		Snug:     true,
		Optional: optional,
		Cell:     func(row T) ui.Line { return tone.Text(of(row)) },
	}
}

// remark is a column of text that takes the room that is left.
func remark[T any](title string, width, optional int, cell func(T) ui.Line) ui.Column[T] {
	return ui.Column[T]{Title: title, Width: width, Grow: true, Optional: optional, Cell: cell}
}

// gauge is a column of shares, drawn as bars if it is wide enough.
func gauge[T any](title string, width, optional int, of func(T) float64) ui.Column[T] {
	const narrowestBar = 8
	cell := func(row T) ui.Line { return loadTone(of(row), ui.Plain).Text(units.Percent(of(row))) }
	column := ui.Column[T]{
		Title:    title,
		Width:    width,
		Optional: optional,
		Number:   of,
		Cell:     cell,
		Right:    width < narrowestBar,
	}
	if !column.Right {
		column.Draw = func(row T, width int) ui.Line { return ui.Gauge(loadTone(of(row), ui.Accent), of(row), width) }
	}
	return column
}

// loadTone returns the tone for a share of time spent busy or blocked, which is calm while that is low.
func loadTone(share float64, calm ui.Tone) ui.Tone {
	switch {
	case share >= monitor.Saturated:
		return ui.Bad
	case share >= strained:
		return ui.Warn
	}
	return calm
}

func whole(n float64) string { return fmt.Sprintf("%.0f", n) }

func stateOf(job *monitor.Job) ui.Line {
	switch {
	case job.State == monitor.Failed:
		return ui.Bad.Text(job.State)
	case job.State == monitor.Backfilling:
		return ui.Accent.Text("backfill")
	case job.State != monitor.Running:
		return ui.Warn.Text(job.State)
	case job.Behind():
		return ui.Warn.Text("behind")
	}
	return ui.Good.Text(job.State)
}

func lagOf(seconds float64) ui.Line {
	switch {
	case seconds >= monitor.BehindSeconds:
		return ui.Warn.Text(units.Duration(seconds))
	case seconds > 0:
		return ui.Plain.Text(units.Duration(seconds))
	}
	return ui.Faint.Text(units.Duration(seconds))
}

func shortKind(kind string) string {
	if kind == monitor.KindView {
		return "view"
	}
	return kind
}

// troubleOf says why a job is not well, or is nil.
func troubleOf(s *monitor.Snapshot, job *monitor.Job) ui.Line {
	switch {
	case job.State == monitor.Failed:
		return ui.Bad.Text(s.Why(job))
	case job.Behind() || job.WaitingFor != "":
		return ui.Warn.Text(s.Why(job))
	}
	return nil
}

// emptyText returns the text for a table with no rows: why its relation cannot be read, that it has not been
// read yet, or else none.
func (m *model) emptyText(read bool, relation, none string) string {
	if err := m.snapshot.Refused[relation]; err != nil {
		return fmt.Sprintf("Cannot read freshet.%s: %v", relation, err)
	} else if !read {
		return "Reading…"
	}
	return none
}

// facts lays out names and values, which it takes in alternation.
func facts(pairs ...string) (line ui.Line) {
	for i := 0; i < len(pairs); i += 2 {
		line = ui.Join(line, ui.Faint.Text(" "+pairs[i]+" "), ui.Plain.Text(pairs[i+1]+"  "))
	}
	return line
}
