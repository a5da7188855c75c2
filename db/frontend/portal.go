package frontend

import (
	"cmp"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Portal is a statement with its parameters, and what is left of its result. A cursor is a portal.
type Portal struct {
	Statement *Statement
	Binary    Formats

	name   string
	params []types.Datum
	// serial orders portals against savepoints.
	serial int
	// held portals outlive a commit.
	held bool
	// result is nil until the portal has been started.
	result *result
	// feed is set for a subscription or TAIL cursor.
	feed *feed
}

// Bind opens a portal on a prepared statement. It lasts until the transaction ends.
func (s *Session) Bind(name string, st *Statement, params []types.Datum, binary Formats) error {
	s.begin()
	if err := s.checkNotFailed(st); err != nil {
		return err
	}
	if name == "" {
		s.ClosePortal(name)
	}
	return s.addPortal(&Portal{Statement: st, Binary: binary, name: name, params: params})
}

func (s *Session) addPortal(p *Portal) error {
	if slices.ContainsFunc(s.portals, func(other *Portal) bool { return other.name == p.name }) {
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", p.name)
	}
	s.portalsOpened++
	p.serial = s.portalsOpened
	s.portals = append(s.portals, p)
	return nil
}

// Portal returns an open portal or cursor.
func (s *Session) Portal(name string) (*Portal, error) {
	if i := slices.IndexFunc(s.portals, func(p *Portal) bool { return p.name == name }); i >= 0 {
		return s.portals[i], nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "cursor %q does not exist", name)
}

// ClosePortal closes a portal, if there is one.
func (s *Session) ClosePortal(name string) {
	s.closePortals(func(p *Portal) bool { return p.name == name })
}

func (s *Session) closePortals(matches func(*Portal) bool) {
	s.portals = slices.DeleteFunc(s.portals, func(p *Portal) bool {
		if !matches(p) {
			return false
		}
		p.result.close()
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
		s.showActivity("active", p.Statement.Source)
		if err := s.startPortal(p, run.Last && s.txn.untouched()); err != nil {
			return err
		}
		r, formats := p.result, p.Binary
		defer func() {
			if err != nil && r.undo != nil {
				r.undo()
			}
			if !suspended {
				r.close()
			}
		}()
		if run.Describe && r.columns != nil {
			formats = r.formats
			s.client.Describe(r.columns, formats)
		}
		rows, err := r.drain(s.cancel, cmp.Or(run.MaxRows, math.MaxInt64), func(c *types.Chunk) error {
			columns, c, err := r.display(formats, c)
			if err != nil {
				return err
			}
			return s.client.Rows(columns, formats, s.settings.zone, c)
		})
		tag, suspended = r.commandTag(rows), err == nil && run.MaxRows > 0 && rows == run.MaxRows
		if err != nil || suspended || !run.Last || s.Status() != Idle {
			return err
		}
		return s.commit()
	})
	return tag, suspended, err
}

func (s *Session) startPortal(p *Portal, lone bool) error {
	st := p.Statement
	if err := cmp.Or(s.cancel.Err(), s.checkNotFailed(st)); err != nil || p.result != nil {
		return err
	}
	r, err := s.run(st, p.params, lone)
	if err != nil {
		return err
	}
	if st.prepared && !sameColumns(st.Columns, r.columns) {
		r.close()
		return errResultChanged
	}
	p.result = r
	return nil
}
