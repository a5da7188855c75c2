package console

import (
	"fmt"
	"math"
	"slices"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/ui"
)

// A group is the section of the help in which a key is listed. It also decides whether the footer hints at the
// key, and whether --read-only removes it.
type group int

const (
	// acting keys change the cluster, and are not bound if it is read-only.
	acting group = iota
	looking
	moving
	playing
	anywhere
)

var groupTitles = [...]string{"CHANGE", "LOOK", "MOVE", "SIMULATION", "ANYWHERE"}

// A binding is one or more keys that do the same kind of thing.
type binding struct {
	key.Binding
	group group
	// run is given the position of the pressed key in the binding's list.
	run func(which int) tea.Cmd
}

func (g group) bind(label, help string, run func(which int) tea.Cmd, keys ...string) binding {
	return binding{key.NewBinding(key.WithKeys(keys...), key.WithHelp(label, help)), g, run}
}

func (g group) key(name, help string, run func() tea.Cmd) binding {
	return g.bind(name, help, func(int) tea.Cmd { return run() }, name)
}

// pair binds keys that alternate between backwards and forwards, such as "up", "down", "k", "j". run is given
// -1 or 1.
func (g group) pair(label, help string, run func(direction int), keys ...string) binding {
	return g.bind(label, help, func(which int) tea.Cmd {
		run(which%2*2 - 1)
		return nil
	}, keys...)
}

// scrolling returns the keys that move through lines.
func scrolling(move, page func(int)) []binding {
	return []binding{
		moving.pair("↑ ↓ k j", "up, down", move, "up", "down", "k", "j"),
		moving.pair("pgup pgdn", "by a page", page, "pgup", "pgdown", "ctrl+b", "ctrl+f"),
		moving.pair("g G", "first, last", func(d int) { move(d * math.MaxInt32) }, "g", "G", "home", "end"),
	}
}

func (m *model) listKeys(list ui.List) []binding {
	return append(scrolling(list.Move, list.Page), m.filterKey(),
		looking.bind("s", "sort", func(int) tea.Cmd {
			list.SortByNext()
			return nil
		}, "s"),
		moving.bind("S", "reverse the order", func(int) tea.Cmd {
			list.Reverse()
			return nil
		}, "S"))
}

func (m *model) filterKey() binding {
	return looking.key("/", "filter", func() tea.Cmd {
		m.search = newField(m.page().filter)
		return nil
	})
}

// bindings returns the keys that work just now, in the order of their hints.
func (m *model) bindings() []binding {
	all := m.page().bindings()
	if m.page().filter != "" {
		all = slices.Insert(all, 0, looking.key("esc", "clear", m.back))
	} else if len(m.tabs[m.current].pages) > 1 {
		all = slices.Insert(all, 0, looking.key("esc", "back", m.back))
	}
	if m.player != nil {
		all = append(all, m.player.bindings()...)
	}
	var numbers []string
	for i := range m.tabs {
		numbers = append(numbers, fmt.Sprint(i+1))
	}
	all = append(all,
		anywhere.bind(fmt.Sprint("1-", len(m.tabs)), "screens", m.switchTo, numbers...),
		moving.bind("tab ⇧tab", "next, previous screen", func(which int) tea.Cmd {
			return m.switchTo(m.current + 1 - 2*which)
		}, "tab", "shift+tab"),
		anywhere.key("?", "help", func() tea.Cmd {
			m.helping = true
			return nil
		}),
		anywhere.key("q", "quit", func() tea.Cmd { return tea.Quit }))
	return slices.DeleteFunc(all, func(b binding) bool { return b.group == acting && m.execute == nil })
}

func (m *model) pressed(press tea.KeyPressMsg) tea.Cmd {
	m.notice = nil
	switch name := press.String(); {
	case name == "ctrl+c":
		return tea.Quit
	case m.helping:
		m.helping = false
	case m.dialog != nil:
		return m.answer(press)
	case m.search != nil && name == "enter":
		m.search = nil
	case m.search != nil && name == "esc":
		m.search, m.page().filter = nil, ""
		m.refresh()
	case m.search != nil:
		m.typed(press)
	default:
		for _, b := range m.bindings() {
			if key.Matches(press, b.Binding) {
				return b.run(slices.Index(b.Keys(), name))
			}
		}
	}
	return nil
}

// typed gives a key or a paste to the field that is being edited, if one is.
func (m *model) typed(message tea.Msg) {
	if m.dialog != nil && m.dialog.field != nil {
		m.dialog.field.edit(message)
		m.dialog.problem = nil
	} else if m.search != nil {
		m.search.edit(message)
		m.page().filter = m.search.Value()
		m.refresh()
	}
}

// A field is a line of text being edited.
type field struct{ textinput.Model }

func newField(text string) *field {
	f := &field{textinput.New()}
	f.CharLimit = 60
	f.SetValue(text)
	f.Focus()
	return f
}

// edit drops the input's commands, which only blink its cursor and read the clipboard.
func (f *field) edit(message tea.Msg) { f.Model, _ = f.Update(message) }

func (f *field) line() ui.Line {
	text := []rune(f.Value() + " ")
	at := f.Position()
	return ui.Join(ui.Strong.Text(string(text[:at])), ui.Current.Text(string(text[at])), ui.Strong.Text(string(text[at+1:])))
}
