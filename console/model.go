package console

import (
	"context"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
)

const (
	readInterval = time.Second
	// staleAfter is how long the snapshot on show may go without a successor before it is marked as stale.
	staleAfter = 3 * time.Second
	noticeTime = 5 * time.Second
)

// A screen is what fills the middle of the terminal.
type screen interface {
	// refresh takes in the model's snapshot. It is called before the other methods, and after any change.
	refresh(filter string)
	view(width, height int) ui.Block
	bindings() []binding
}

// A screen may also need more to be read, hold something that must be closed, or change with time alone.
type (
	wanter interface{ want() monitor.Want }
	closer interface{ close() }
	ticker interface{ tick() }
)

// A page is a screen with its filter. Enter adds one to a tab, and Esc takes it off.
type page struct {
	screen
	filter string
}

type tab struct {
	name  string
	pages []*page
}

type (
	tickMsg time.Time
	readMsg struct {
		snapshot *monitor.Snapshot
		err      error
	}
)

// model is the whole state of the console, as Bubble Tea runs it.
type model struct {
	ctx    context.Context
	source monitor.Source
	// execute is nil if nothing may be changed, and player unless the source is a simulation.
	execute func(context.Context, monitor.Statement) error
	player  *player
	target  string
	zone    *time.Location

	// snapshot is the last that was read, and readErr why there is none newer.
	snapshot             *monitor.Snapshot
	readErr              error
	now, askedAt, readAt time.Time
	reading, readAgain   bool
	// sourceInUse is held while a command reads.
	sourceInUse sync.Mutex

	width, height int
	theme         *ui.Theme
	tabs          []*tab
	current       int
	// At most one of these is active, and it then gets the keys in place of the screen.
	dialog  *dialog
	search  *field
	helping bool

	notice      ui.Line
	noticeUntil time.Time
}

func newModel(source monitor.Source, target string, zone *time.Location) *model {
	m := &model{
		ctx:      context.Background(),
		source:   source,
		target:   target,
		zone:     zone,
		snapshot: &monitor.Snapshot{},
		theme:    ui.NewTheme(ui.Unknown),
	}
	m.addTab("Overview", newOverview(m))
	m.addTab("Backfills", newBackfills(m))
	m.addTab("Jobs", newJobs(m))
	m.addTab("Graph", &graph{m: m})
	m.addTab(connectorsTab, newConnectors(m))
	m.addTab("Tail", newTailChoice(m))
	m.addTab("Sessions", newSessions(m))
	m.addTab("Events", newEvents(m))
	return m
}

func (m *model) addTab(name string, s screen) {
	m.tabs = append(m.tabs, &tab{name, []*page{{screen: s}}})
}

func (m *model) page() *page {
	pages := m.tabs[m.current].pages
	return pages[len(pages)-1]
}

func (m *model) Init() tea.Cmd { return tea.RequestBackgroundColor }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
		m.refresh()
	case tea.BackgroundColorMsg:
		m.theme = ui.NewTheme(ui.Light)
		if message.IsDark() {
			m.theme = ui.NewTheme(ui.Dark)
		}
	case tickMsg:
		return m, m.tick(time.Time(message))
	case readMsg:
		return m, m.onRead(message)
	case executedMsg:
		return m, m.executed(message)
	case tea.PasteMsg:
		m.typed(message)
	case tea.KeyPressMsg:
		return m, m.pressed(message)
	}
	return m, nil
}

func (m *model) tick(now time.Time) tea.Cmd {
	first := m.now.IsZero()
	elapsed := now.Sub(m.now)
	m.now = now
	if t, ok := m.page().screen.(ticker); ok {
		t.tick()
	}
	switch {
	case first:
		m.readAt = now
		return m.read()
	case m.player != nil:
		return m.player.advance(elapsed)
	case !m.reading && now.Sub(m.askedAt) >= readInterval-tickInterval/2:
		return m.read()
	}
	return nil
}

// read asks for a snapshot now or, if one is on its way, as soon as that has come.
func (m *model) read() tea.Cmd {
	if m.reading {
		m.readAgain = true
		return nil
	}
	m.reading = true
	m.readAgain = false
	m.askedAt = m.now
	want := m.want()
	return func() tea.Msg {
		m.sourceInUse.Lock()
		defer m.sourceInUse.Unlock()
		if err := m.ctx.Err(); err != nil {
			return readMsg{err: err}
		}
		snapshot, err := m.source.Read(m.ctx, want)
		return readMsg{snapshot, err}
	}
}

func (m *model) want() monitor.Want {
	if w, ok := m.page().screen.(wanter); ok {
		return w.want()
	}
	return monitor.Want{}
}

// onRead takes in the result of a read, and starts another if one was asked for meanwhile.
func (m *model) onRead(result readMsg) tea.Cmd {
	m.reading, m.readErr = false, result.err
	if result.err == nil {
		m.readAt = m.now
	}
	if result.snapshot != nil {
		m.snapshot = result.snapshot
	} else if m.player != nil {
		m.snapshot = &monitor.Snapshot{} // after a seek backwards, the one on show would be from later
	}
	m.refresh()
	if m.readAgain {
		return m.read()
	}
	return nil
}

func (m *model) refresh() { m.page().refresh(m.page().filter) }

// stale reports whether the snapshot may no longer be true.
func (m *model) stale() bool {
	return m.readErr != nil || m.player == nil && m.now.Sub(m.readAt) > staleAfter
}

// onPageChange is called when another page has come to the front.
func (m *model) onPageChange() tea.Cmd {
	m.refresh()
	if want := m.want(); want != (monitor.Want{}) && want != m.snapshot.Want {
		return m.read()
	}
	return nil
}

func (m *model) switchTo(tab int) tea.Cmd {
	m.current = (tab + len(m.tabs)) % len(m.tabs)
	return m.onPageChange()
}

func (m *model) open(s screen) tea.Cmd {
	tab := m.tabs[m.current]
	tab.pages = append(tab.pages, &page{screen: s})
	return m.onPageChange()
}

// back clears the filter or, if there is none, leaves the page.
func (m *model) back() tea.Cmd {
	if tab, p := m.tabs[m.current], m.page(); p.filter != "" {
		p.filter = ""
	} else if len(tab.pages) > 1 {
		p.close()
		tab.pages = tab.pages[:len(tab.pages)-1]
	}
	return m.onPageChange()
}

func (p *page) close() {
	if c, ok := p.screen.(closer); ok {
		c.close()
	}
}

// close returns once the source is out of use. The context must have ended.
func (m *model) close() {
	m.sourceInUse.Lock()
	defer m.sourceInUse.Unlock()
	for _, tab := range m.tabs {
		for _, p := range tab.pages {
			p.close()
		}
	}
}

func (m *model) notify(notice ui.Line) {
	m.noticeUntil = m.now.Add(noticeTime)
	m.notice = notice
}

func (m *model) clock(at time.Time) string { return at.In(m.zone).Format(time.TimeOnly) }
