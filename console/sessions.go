package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

const active = "active"

// sessions is the screen of the clients' connections.
type sessions struct {
	m     *model
	table *ui.Table[monitor.Session]
}

func newSessions(m *model) *sessions {
	type session = monitor.Session
	return &sessions{m, &ui.Table[session]{
		Key: func(s session) string { return fmt.Sprint(s.PID) },
		Columns: []ui.Column[session]{
			words("PID", 5, 0, ui.Faint, func(s session) string { return fmt.Sprint(s.PID) }),
			words("USER", 4, 1, ui.Plain, func(s session) string { return s.User }),
			words("DATABASE", 8, 3, ui.Plain, func(s session) string { return s.Database }),
			words("APPLICATION", 15, 2, ui.Plain, func(s session) string { return s.Application }),
			words("FRONTEND", 15, 5, ui.Faint, func(s session) string { return m.snapshot.Node(s.Node).Address }),
			figure("AGE", 6, 4, units.Duration, func(s session) float64 { return m.snapshot.Age(s.Connected) }),
			{Title: "STATE", Width: 6, Snug: true, Cell: sessionState},
			figure("FOR", 6, 0, units.Duration, func(s session) float64 {
				if s.State != active {
					return math.NaN()
				}
				return m.snapshot.Age(s.QueryStarted)
			}),
			remark("QUERY", 24, 0, func(s session) ui.Line {
				query := strings.Join(strings.Fields(s.Query), " ")
				if s.State != active {
					return ui.Faint.Text(query)
				}
				return ui.Plain.Text(query)
			}),
		},
	}}
}

func sessionState(s monitor.Session) ui.Line {
	switch s.State {
	case active:
		return ui.Good.Text(s.State)
	case "idle":
		return ui.Faint.Text(s.State)
	}
	return ui.Warn.Text(strings.Replace(s.State, "idle in transaction", "in txn", 1))
}

func (*sessions) want() monitor.Want { return monitor.Want{Sessions: true} }

// refresh orders the sessions by when they connected, so that rows do not move under the cursor.
func (s *sessions) refresh(filter string) {
	snapshot := s.m.snapshot
	s.table.Empty = s.m.emptyText(snapshot.Want.Sessions, "sessions", "No client is connected.")
	s.table.SetRows(slices.SortedFunc(slices.Values(snapshot.Sessions), func(a, b monitor.Session) int {
		return cmp.Or(b.Connected.Compare(a.Connected), cmp.Compare(a.PID, b.PID))
	}), filter)
}

func (s *sessions) view(width, height int) ui.Block { return s.table.View(width, height) }

func (s *sessions) bindings() []binding {
	m := s.m
	session, ok := s.table.Selected()
	if !ok {
		return m.listKeys(s.table)
	}
	const shownQueryBytes = 200
	title := fmt.Sprint("session ", session.PID, " of ", session.User)
	keys := []binding{looking.key("enter", "open", func() tea.Cmd {
		return m.open(&details{title: title, fields: []detail{
			{"Database", session.Database},
			{"Application", session.Application},
			{"Frontend", m.snapshot.Node(session.Node).Address},
			{"Connected", m.moment(session.Connected)},
			{"State", session.State},
			{"Query", session.Query},
		}})
	})}
	if session.State == active {
		explanation := saying("It is running: " + abridged(session.Query, shownQueryBytes))
		keys = append(keys, m.confirm("x", "cancel query", "Cancel the query of "+title, explanation,
			func() monitor.Statement { return m.snapshot.CancelQuery(session) }))
	}
	keys = append(keys, m.confirm("X", "end session", "End "+title, saying("Its connection is closed, and its transaction rolls back."),
		func() monitor.Statement { return m.snapshot.EndSession(session) }))
	return append(keys, m.listKeys(s.table)...)
}
