package frontend

import (
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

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
func (s *Session) declare(st *Statement, n *pg.DeclareCursorStmt, params []types.Datum, lone bool) error {
	if n.Options&cursorScroll != 0 {
		return sqlerr.Unsupported("a SCROLL cursor")
	}
	rows, err := s.query(st, params, lone)
	if err != nil {
		return err
	}
	cursor := &Portal{
		Statement: &Statement{Source: st.Source, Columns: rows.columns},
		Binary:    Formats{n.Options&cursorBinary != 0},
		name:      n.Portalname, held: n.Options&cursorHold != 0 || !s.txn.explicit, result: rows,
	}
	if err = s.addPortal(cursor); err != nil {
		rows.close()
	}
	return err
}

func (s *Session) closeCursor(name string) (*result, error) {
	if name == "" {
		s.closePortals(func(p *Portal) bool { return p.result != nil })
		return done("CLOSE CURSOR ALL", nil)
	}
	_, err := s.Portal(name)
	s.ClosePortal(name)
	return done("CLOSE CURSOR", err)
}

// fetch takes a timeout, or nil. Only a feed has rows to wait for.
func (s *Session) fetch(n *pg.FetchStmt, timeout *time.Duration) (*result, error) {
	cursor, err := s.Portal(n.Portalname)
	if err != nil {
		return nil, err
	}
	if cursor.feed != nil {
		return s.fetchFeed(cursor, n, timeout)
	}
	if cursor.result == nil && node(cursor.Statement.parsed).GetSelectStmt() == nil {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q is not a query", n.Portalname)
	}
	if err := s.startPortal(cursor, false); err != nil {
		return nil, err
	}
	rows := cursor.result
	skip, take := int64(0), n.HowMany
	switch n.Direction {
	case pg.FetchDirection_FETCH_BACKWARD:
		take = -n.HowMany
	case pg.FetchDirection_FETCH_RELATIVE:
		skip, take = n.HowMany-1, 1
	case pg.FetchDirection_FETCH_ABSOLUTE:
		skip, take = n.HowMany-1-rows.position, 1
	}
	if skip < 0 || take <= 0 {
		return nil, errForwardOnly
	}
	ignore := func(*types.Chunk) error { return nil }
	if _, err := rows.drain(s.cancel, skip, ignore); err != nil {
		return nil, err
	}
	if n.Ismove {
		moved, err := rows.drain(s.cancel, take, ignore)
		return done(countedTag("MOVE", moved), err)
	}
	return &result{tag: "FETCH", counted: true, columns: rows.columns, formats: cursor.Binary, ctx: rows.ctx, rows: &fetched{rows, take}}, nil
}

// fetched reads some rows of a cursor, and leaves it open.
type fetched struct {
	cursor *result
	left   int64
}

func (f *fetched) Next() (*types.Chunk, error) {
	if f.left == 0 {
		return nil, nil
	}
	c, err := f.cursor.next(f.left)
	if c != nil {
		f.left -= int64(c.Rows)
	}
	return c, err
}

func (*fetched) Close() {}
