package console

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
)

// A dialog asks for a value if its statement needs one, then shows the statement and asks whether
// to run it. If that fails, it comes back to say why.
type dialog struct {
	title, explanation string
	// field is nil once there is a statement.
	field     *field
	build     func(value string) (monitor.Statement, error)
	statement monitor.Statement
	problem   error
	failed    bool
}

type executedMsg struct {
	dialog *dialog
	err    error
}

// confirm binds a key to a statement.
func (m *model) confirm(key, help, title string, explain func() string, statement func() monitor.Statement) binding {
	return acting.key(key, help, func() tea.Cmd {
		m.dialog = &dialog{title: title, explanation: explain(), statement: statement()}
		return nil
	})
}

// prompt binds a key to a statement that needs a value.
func (m *model) prompt(key, help, title, explanation string, build func(string) (monitor.Statement, error)) binding {
	return acting.key(key, help, func() tea.Cmd {
		m.dialog = &dialog{title: title, explanation: explanation, field: newField(""), build: build}
		return nil
	})
}

// answer gives a key to the open dialog.
func (m *model) answer(press tea.KeyPressMsg) tea.Cmd {
	switch d, name := m.dialog, press.String(); {
	case name == "esc", d.failed, d.field == nil && name == "n":
		m.dialog = nil
	case d.field == nil && name == "y":
		m.dialog = nil
		m.notify(ui.Faint.Text("running " + d.statement.SQL))
		return func() tea.Msg { return executedMsg{d, m.execute(m.ctx, d.statement)} }
	case d.field != nil && name == "enter":
		d.statement, d.problem = d.build(strings.TrimSpace(d.field.Value()))
		if d.problem == nil {
			d.field = nil
		}
	default:
		m.typed(press)
	}
	return nil
}

func (m *model) executed(result executedMsg) tea.Cmd {
	d := result.dialog
	if result.err != nil {
		d.problem, d.failed = result.err, true
		m.dialog = d
		m.search = nil
		m.helping = false
		m.notice = nil
	} else {
		m.notify(ui.Good.Text("✓ " + d.statement.SQL))
	}
	return m.read()
}

func (d *dialog) view(width, height int) ui.Block {
	inner := width - 6
	border := ui.Accent
	explanation := ui.Block(ui.Plain.Wrap(d.explanation, inner))
	subject := ui.Block(ui.Strong.Wrap(d.statement.SQL+";", inner))
	keys := ui.Join(hint("y", "run it"), hint("n", "cancel"))
	switch {
	case d.failed:
		border = ui.Bad
		explanation = ui.Plain.Wrap("The statement failed.", inner)
		keys = hint("any key", "close")
	case d.field != nil:
		subject = ui.Block{ui.Join(ui.Title.Text("› "), d.field.line())}
		keys = ui.Join(hint("enter", "show the SQL"), hint("esc", "cancel"))
	}
	if d.problem != nil {
		subject = append(subject, ui.Bad.Wrap(d.problem.Error(), inner)...)
	}
	// The statement and the keys must show, however small the terminal is.
	const margins = 6
	explanation = explanation.Fit(min(len(explanation), height-len(subject)-margins))
	inside := slices.Concat(ui.Block{nil}, explanation, ui.Block{nil}, subject, ui.Block{nil, keys.FitRight(inner)})
	return ui.Box(border, d.title, inside, width)
}
