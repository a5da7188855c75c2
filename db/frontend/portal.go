package frontend

import (
	"cmp"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/env"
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
}

// Portal is a statement with its parameters, and what is left of its result. A cursor is a portal.
type Portal struct {
	Statement *query.Statement
	Binary    result.Formats

	name   string
	params []types.Datum
	// serial orders portals against savepoints.
	serial int
	// held portals outlive a commit.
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
	ps.opened++
	p.serial = ps.opened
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
		return true
	})
}

// Run says how to execute a portal.
type Run struct {
	// MaxRows, unless 0, suspends the portal after so many rows.
	MaxRows int64
	// Last says that the implicit transaction ends with this statement.
	Last bool
	// Describe sends the columns before the rows.
	Describe bool
}

// Execute runs or resumes a portal, sending its rows to the client. It returns the command tag,
// which is empty for an empty statement, unless the portal was suspended.
func (s *Session) Execute(cancel *env.Cancel, p *Portal, run Run) (tag string, suspended bool, err error) {
	err = s.guard(cancel, func() (err error) {
		s.activity.show("active", p.Statement.Source)
		if err := s.startPortal(p, run.Last && s.caller.Txn.Untouched()); err != nil {
			return err
		}
		r, formats := p.result, p.Binary
		defer func() {
			if err != nil && r.Undo != nil {
				r.Undo()
			}
			if !suspended {
				r.Close()
			}
		}()
		if run.Describe && r.Columns != nil {
			formats = r.Formats
			s.client.Describe(r.Columns, formats)
		}
		rows, err := r.Drain(s.caller.Cancel, cmp.Or(run.MaxRows, math.MaxInt64), func(c *types.Chunk) error {
			columns, c, err := r.Display(formats, c)
			if err != nil {
				return err
			}
			return s.client.Rows(columns, formats, s.caller.Settings.Zone, c)
		})
		tag, suspended = r.CommandTag(rows), err == nil && run.MaxRows > 0 && rows == run.MaxRows
		if err != nil || suspended || !run.Last || s.Status() != Idle {
			return err
		}
		return s.transactions.commit()
	})
	return tag, suspended, err
}

// startPortal starts a portal's statement, unless it has been started.
func (s *Session) startPortal(p *Portal, lone bool) error {
	st := p.Statement
	if err := cmp.Or(s.caller.Cancel.Err(), checkNotFailed(s.caller.Txn, st)); err != nil || p.result != nil {
		return err
	}
	r, err := s.run(st, p.params, lone)
	if err != nil {
		return err
	}
	if st.Prepared && !result.SameColumns(st.Columns, r.Columns) {
		r.Close()
		return result.ErrTypeChanged
	}
	p.result = r
	return nil
}

// Portal returns an open portal or cursor.
func (s *Session) Portal(name string) (*Portal, error) { return s.portals.find(name) }

// ClosePortal closes a portal, if there is one.
func (s *Session) ClosePortal(name string) { s.portals.close(name) }
