package console

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

const (
	// The frame is drawn no smaller than this, and then cut to the terminal.
	minWidth, minHeight = 40, 12
	// wide is the width from which screens set things side by side.
	wide = 120

	connectorsTab = "Connectors"
)

func (m *model) View() tea.View {
	view := tea.NewView(m.theme.Render(m.frame()))
	view.AltScreen = true
	return view
}

// frame returns the whole terminal's contents.
func (m *model) frame() ui.Block {
	width := max(m.width, minWidth)
	height := max(m.height, minHeight)
	top := ui.Block{m.header(width), m.tabBar(width), m.staleBanner(width)}
	bottom := ui.Block{m.footer(width).Fit(width).On(ui.Band)}
	if m.player != nil {
		bottom = append(m.player.view(width), bottom...)
	}
	room := height - len(top) - len(bottom)
	// A simulation's last tab lists its faults, which needs no snapshot.
	showsFaults := m.player != nil && m.current == len(m.tabs)-1
	var body ui.Block
	if !m.snapshot.At.IsZero() || showsFaults {
		body = m.page().view(width, room)
	}
	body = body.Fit(room)
	switch {
	case m.helping:
		body = m.help(width, room).Fit(room)
	case m.dialog != nil:
		body = body.Overlay(m.dialog.view(min(width-4, 76), room), width)
	case m.stale() && !showsFaults:
		body = body.Faded()
	}
	frame := slices.Concat(top, body, bottom).Fit(m.height)
	for i, line := range frame {
		frame[i] = line.Clip(m.width)
	}
	return frame
}

func (m *model) header(width int) ui.Line {
	left := ui.Join(ui.Title.Text(" ≋ freshet  "), ui.Faint.Text(m.target))
	var right ui.Line
	if m.execute == nil && m.player == nil {
		right = ui.Faint.Text("read-only  ")
	}
	severity := m.snapshot.Health.Severity
	switch {
	case m.stale():
		right = ui.Join(right, ui.Bad.Text("◌ stale"))
	case m.snapshot.At.IsZero():
		return left
	default:
		right = ui.Join(right, mark(severity), severityTones[severity].Text(" "+severity.String()))
	}
	if !m.snapshot.At.IsZero() {
		right = ui.Join(right, ui.Faint.Text("  "+m.clock(m.snapshot.At)))
	}
	return ui.Spread(left, ui.Join(right, ui.Space(1)), width)
}

var severityTones = [...]ui.Tone{monitor.Healthy: ui.Good, monitor.Degraded: ui.Warn, monitor.Failing: ui.Bad}

func mark(severity monitor.Severity) ui.Line {
	return severityTones[severity].Text([...]string{"●", "▲", "✗"}[severity])
}

// tabBar tries ever tighter forms until one fits: with padding, without it, with "I/O" for "Connectors", and
// at last with only the current tab's name.
func (m *model) tabBar(width int) (bar ui.Line) {
	for tightness := range 4 {
		bar = nil
		for i, tab := range m.tabs {
			name := ":" + tab.name
			if tightness >= 2 && tab.name == connectorsTab {
				name = ":I/O"
			}
			if tightness == 3 && i != m.current {
				name = ""
			}
			if tightness == 0 || i != m.current && i != m.current+1 {
				bar = ui.Join(bar, ui.Space(1))
			}
			switch {
			case i == m.current:
				bar = ui.Join(bar, ui.AccentBadge.Textf(" %d%s ", i+1, name))
			case tightness == 0:
				bar = ui.Join(bar, ui.Accent.Textf(" %d", i+1), ui.Faint.Text(name+" "))
			default:
				bar = ui.Join(bar, ui.Accent.Text(fmt.Sprint(i+1)), ui.Faint.Text(name))
			}
		}
		if len(strings.TrimRight(bar.String(), " ")) <= width {
			break
		}
	}
	return bar.Cut(0, width)
}

// staleBanner is a blank line while all is well.
func (m *model) staleBanner(width int) ui.Line {
	if !m.stale() {
		return nil
	}
	cause := "the server is not answering"
	if m.readErr != nil {
		cause = m.readErr.Error()
	}
	if m.player == nil {
		cause = fmt.Sprintf("for %s, reconnecting: %s", units.Duration(m.now.Sub(m.readAt).Seconds()), cause)
	}
	return ui.Join(ui.Space(1), ui.BadBadge.Text(" STALE "), ui.Bad.Text(" "+cause)).Clip(width)
}

func (m *model) footer(width int) ui.Line {
	switch {
	case m.search != nil:
		return ui.Spread(ui.Join(ui.Title.Text(" /"), m.search.line()), ui.Join(hint("enter", "keep"), hint("esc", "clear")), width)
	case m.helping:
		return hint("any key", "back")
	case m.dialog != nil:
		return hint("esc", "back")
	case m.notice != nil && m.now.Before(m.noticeUntil):
		return ui.Join(ui.Space(1), m.notice)
	}
	var hints ui.Line
	if filter := m.page().filter; filter != "" {
		hints = ui.Join(ui.Space(1), ui.WarnBadge.Text(" /"+filter+" "), ui.Space(1))
	}
	always := hint("?", "help")
	for _, b := range m.bindings() {
		next := hint(b.Help().Key, b.Help().Desc)
		hinted := b.group <= looking || b.group == anywhere && b.Help().Key != "?"
		if hinted && hints.Width()+next.Width()+always.Width() < width {
			hints = ui.Join(hints, next)
		}
	}
	return ui.Spread(hints, always, width)
}

func hint(key, does string) ui.Line {
	return ui.Join(ui.Title.Text(" "+key), ui.Faint.Text(" "+does+" "))
}

// help lists the keys of the present screen by group, in as many columns as the height needs.
func (m *model) help(width, height int) ui.Block {
	columnWidth := min(width/2-1, 44)
	bindings := m.bindings()
	columns := []ui.Block{nil}
	for g, title := range groupTitles {
		section := ui.Block{ui.Heading(title, nil, columnWidth)}
		for _, b := range bindings {
			if b.group == group(g) {
				section = append(section, ui.Join(ui.Strong.Text(" "+b.Help().Key).Fit(12), ui.Plain.Text(b.Help().Desc)))
			}
		}
		if len(section) == 1 {
			continue
		}
		// A section starts a new column if it does not fit, or if it is the first that is not about this screen.
		last := columns[len(columns)-1]
		if len(last) > 0 && (len(last)+len(section) > height || len(columns) == 1 && group(g) >= playing) {
			columns = append(columns, nil)
		}
		columns[len(columns)-1] = slices.Concat(columns[len(columns)-1], section, ui.Block{nil})
	}
	return ui.Beside(columnWidth, 2, columns...)
}
