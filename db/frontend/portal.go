package frontend

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/frontend/feed"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// portals holds a session's open portals, cursors among them.
type portals struct {
	// open is in the order in which they were opened.
	open []*Portal
	// opened counts all that the session has had.
	opened int
	// now gives the time at which one opens.
	now      func() time.Time
	holdings *holdings
}

// Portal is a statement with its parameters, and what is left of its result. A cursor is a portal.
type Portal struct {
	Statement *query.Statement
	Binary    result.Formats

	name   string
	params []types.Datum
	// serial counts the portals opened up to this one. A rollback closes those opened after its savepoint.
	serial       int
	openedMicros int64
	// keptBytes is what the session has counted for the portal.
	keptBytes int64
	// held is set for a portal that outlives a commit.
	held bool
	// result is nil until the portal has been started.
	result *result.Result
	// feed is set for a subscription or TAIL cursor.
	feed *feed.Feed
}

// Bind opens a portal on a prepared statement. It lasts until the transaction ends.
func (s *Session) Bind(name string, st *query.Statement, params []types.Datum, binary result.Formats) error {
	s.transactions.begin()
	if err := checkNotFailed(s.caller.Txn, st); err != nil {
		return err
	}
	if name == "" {
		s.portals.close(name)
	}
	return s.portals.add(&Portal{Statement: st, Binary: binary, name: name, params: params})
}

func (ps *portals) add(p *Portal) error {
	if slices.ContainsFunc(ps.open, func(other *Portal) bool { return other.name == p.name }) {
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", p.name)
	}
	for _, param := range p.params {
		p.keptBytes += int64(len(param.Bytes))
	}
	if p.name != "" {
		p.keptBytes += cursorBytes + p.Statement.KeptBytes
	}
	if err := ps.holdings.add(p.keptBytes, "the session's cursors and portals"); err != nil {
		return err
	}
	ps.opened++
	p.serial = ps.opened
	if p.name != "" {
		p.openedMicros = ps.now().UnixMicro()
	}
	ps.open = append(ps.open, p)
	return nil
}

// find returns an open portal or cursor.
func (ps *portals) find(name string) (*Portal, error) {
	if i := slices.IndexFunc(ps.open, func(p *Portal) bool { return p.name == name }); i >= 0 {
		return ps.open[i], nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "cursor %q does not exist", name)
}

// close closes a portal, if there is one.
func (ps *portals) close(name string) {
	ps.closeWhere(func(p *Portal) bool { return p.name == name })
}

func (ps *portals) closeWhere(matches func(*Portal) bool) {
	ps.open = slices.DeleteFunc(ps.open, func(p *Portal) bool {
		if !matches(p) {
			return false
		}
		p.result.Close()
		ps.holdings.change(-p.keptBytes)
		return true
	})
}

// Portal returns an open portal or cursor.
func (s *Session) Portal(name string) (*Portal, error) { return s.portals.find(name) }

// ClosePortal closes a portal, if there is one.
func (s *Session) ClosePortal(name string) { s.portals.close(name) }
