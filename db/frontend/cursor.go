package frontend

import (
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// The bits of DeclareCursorStmt.Options.
const (
	cursorBinary = 0x01
	cursorScroll = 0x02
	cursorHold   = 0x20
)

var errForwardOnly = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor can only scan forward")

// declare opens a cursor. Outside a transaction block it lasts as if WITH HOLD.
func (s *Session) declare(st *query.Statement, n *pg.DeclareCursorStmt, params []types.Datum, lone bool) error {
	if n.Options&cursorScroll != 0 {
		return sqlerr.Unsupported("a SCROLL cursor")
	}
	rows, err := query.Select(s.caller, st, params, lone)
	if err != nil {
		return err
	}
	cursor := &Portal{
		Statement: &query.Statement{Source: st.Source, Columns: rows.Columns},
		Binary:    result.Formats{n.Options&cursorBinary != 0},
		name:      n.Portalname,
		held:      n.Options&cursorHold != 0 || !s.caller.Txn.Explicit,
		result:    rows,
		keptBytes: keptBytes(st.Parsed.Text()),
	}
	if err = s.portals.add(cursor); err != nil {
		rows.Close()
	}
	return err
}

func (ps *portals) closeCursor(name string) (*result.Result, error) {
	if name == "" {
		ps.closeWhere(func(p *Portal) bool { return p.result != nil })
		return result.Done("CLOSE CURSOR ALL", nil)
	}
	_, err := ps.find(name)
	ps.close(name)
	return result.Done("CLOSE CURSOR", err)
}

// fetch runs FETCH or MOVE. The timeout may be nil, and matters only to a feed: no other cursor has rows to
// wait for.
func (s *Session) fetch(n *pg.FetchStmt, timeout *time.Duration) (*result.Result, error) {
	cursor, err := s.portals.find(n.Portalname)
	if err != nil {
		return nil, err
	}
	if cursor.feed != nil {
		if n.Direction != pg.FetchDirection_FETCH_FORWARD || n.HowMany < 0 {
			return nil, errForwardOnly
		}
		return cursor.feed.Fetch(n, timeout, cursor.Statement.Columns, cursor.Binary)
	}
	if cursor.result == nil && syntax.Node(cursor.Statement.Parsed).GetSelectStmt() == nil {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q is not a query", n.Portalname)
	}
	if err := s.startPortal(cursor, false); err != nil {
		return nil, err
	}
	rows := cursor.result
	skip := int64(0)
	take := n.HowMany
	switch n.Direction {
	case pg.FetchDirection_FETCH_BACKWARD:
		take = -n.HowMany
	case pg.FetchDirection_FETCH_RELATIVE:
		skip, take = n.HowMany-1, 1
	case pg.FetchDirection_FETCH_ABSOLUTE:
		skip = n.HowMany - 1 - rows.Position()
		take = 1
	}
	if skip < 0 || take <= 0 {
		return nil, errForwardOnly
	}
	ignore := func(*types.Chunk) error { return nil }
	if _, err := rows.Drain(s.caller.Cancel, skip, ignore); err != nil {
		return nil, err
	}
	if n.Ismove {
		moved, err := rows.Drain(s.caller.Cancel, take, ignore)
		return result.Done(result.CountedTag("MOVE", moved), err)
	}
	return rows.Fetch(take, cursor.Binary), nil
}

func (s *Session) fetchWithin(n *parse.FetchWithin) (*result.Result, error) {
	timeout, err := syntax.Duration("timeout", n.Timeout, 0)
	if err != nil {
		return nil, err
	}
	return s.fetch(n.Node.GetFetchStmt(), &timeout)
}

func cursorColumns(n *parse.ShowCursors) []types.Field {
	if n.Subscription {
		return result.TextColumns("Name", "Subscription")
	}
	return result.TextColumns("Name", "Statement")
}

// showCursors lists the session's subscription cursors, or its other ones.
func (s *Session) showCursors(n *parse.ShowCursors) *result.Result {
	var rows [][]string
	for _, p := range s.portals.open {
		subscribed := p.isSubscriptionCursor()
		declared := p.result != nil && p.Statement.Parsed == nil // and not bound by the protocol
		switch {
		case subscribed && n.Subscription:
			subscription := p.feed.Subscriber()
			if current := s.caller.Cluster.Catalog().Relation(subscription.ID); current != nil {
				subscription = current
			}
			rows = append(rows, []string{p.name, subscription.Name})
		case !subscribed && !n.Subscription && declared:
			rows = append(rows, []string{p.name, p.Statement.Source})
		}
	}
	return result.Text("SHOW", cursorColumns(n), rows)
}
