package frontend

import (
	"maps"
	"slices"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Statement is a parsed statement, with the plan that it last ran by.
type Statement struct {
	// Source is the text that the positions of its errors refer to.
	Source string
	// Params and Columns are fixed when it is prepared. Columns is nil if it returns no rows.
	Params  []types.Type
	Columns []types.Field

	// parsed is nil for an empty statement.
	parsed   parse.Statement
	prepared bool
	// truncates is set for the DELETE that TRUNCATE runs.
	truncates bool
	plan      *queryPlan
}

// node returns the tree of a statement in PostgreSQL's grammar, or nil.
func node(statement parse.Statement) *pg.Node {
	switch p := statement.(type) {
	case *parse.Postgres:
		return p.Node
	case *parse.CopyTail:
		return p.Node
	case *parse.FetchWithin:
		return p.Node
	}
	return nil
}

// plannedNode returns the query or DML that a statement runs, declares or explains, or nil.
func plannedNode(statement parse.Statement) *pg.Node {
	if explain, ok := statement.(*parse.Explain); ok {
		return plannedNode(explain.Statement)
	}
	switch n := node(statement); v := n.GetNode().(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt:
		return n
	case *pg.Node_DeclareCursorStmt:
		return v.DeclareCursorStmt.Query
	}
	return nil
}

// unprepared returns a statement for a tree that is part of another or was made up.
func unprepared(n *pg.Node) *Statement { return &Statement{parsed: &parse.Postgres{Node: n}} }

// IsCopy reports whether the statement is COPY, which talks to the client while it runs.
func (st *Statement) IsCopy() bool { return node(st.parsed).GetCopyStmt() != nil }

func parseText(text string) ([]parse.Statement, error) {
	if !utf8.ValidString(text) {
		return nil, sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	return parse.Parse(text)
}

// Script parses a simple query into at least one portal. Each is planned when it is executed.
func (s *Session) Script(cancel *env.Cancel, text string) (portals []*Portal, err error) {
	s.CloseStatement("")
	s.ClosePortal("")
	err = s.guard(cancel, func() error {
		parsed, err := parseText(text)
		if len(parsed) == 0 {
			parsed = append(parsed, nil)
		}
		for _, statement := range parsed {
			portals = append(portals, &Portal{Statement: &Statement{Source: text, parsed: statement}})
		}
		return err
	})
	return portals, err
}

// Prepare parses and plans one statement, and keeps it under a name, which may be empty.
// Parameters that are not declared, or are declared Unknown, have their types inferred.
func (s *Session) Prepare(cancel *env.Cancel, name, text string, declared []types.Type) error {
	if name == "" {
		s.CloseStatement(name)
	}
	return s.guard(cancel, func() error {
		parsed, err := parseText(text)
		if err != nil {
			return err
		}
		if len(parsed) > 1 {
			return sqlerr.New(sqlerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
		}
		st := &Statement{Source: text, Params: declared}
		if len(parsed) == 1 {
			st.parsed = parsed[0]
		}
		return s.prepare(name, st)
	})
}

func (s *Session) prepare(name string, st *Statement) error {
	if err := s.checkNotFailed(st); err != nil {
		return err
	}
	if s.statements[name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	}
	st.prepared = true
	if plannedNode(st.parsed) != nil {
		if err := s.inScope(func(sc *scope) error { _, err := sc.planStatement(st); return err }); err != nil {
			return err
		}
		st.Params = slices.Clone(st.plan.bound.Params)
	}
	for i, t := range st.Params {
		if t.Kind == types.KindUnknown {
			st.Params[i] = types.Text
		}
	}
	st.Columns = s.columnsOf(st)
	if tail, ok := st.parsed.(*parse.Tail); ok {
		var err error
		st.Columns, err = s.tailColumns(tail)
		if err != nil {
			return err
		}
	}
	s.statements[name] = st
	return nil
}

// columnsOf returns what a statement that is being prepared will yield.
func (s *Session) columnsOf(st *Statement) []types.Field {
	if n, ok := st.parsed.(*parse.ShowCursors); ok {
		return cursorColumns(n)
	}
	switch n := node(st.parsed).GetNode().(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt:
		return st.plan.columns
	case *pg.Node_VariableShowStmt:
		return settingColumns(n.VariableShowStmt)
	case *pg.Node_ExecuteStmt:
		if target := s.statements[n.ExecuteStmt.Name]; target != nil {
			return target.Columns
		}
	case *pg.Node_FetchStmt:
		if cursor, err := s.Portal(n.FetchStmt.Portalname); err == nil && !n.FetchStmt.Ismove {
			return cursor.Statement.Columns
		}
	}
	return showColumns(st.parsed)
}

// Statement returns a prepared statement.
func (s *Session) Statement(name string) (*Statement, error) {
	if st := s.statements[name]; st != nil {
		return st, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidStatementName, "prepared statement %q does not exist", name)
}

// CloseStatement forgets a prepared statement, if there is one.
func (s *Session) CloseStatement(name string) { delete(s.statements, name) }

// Decode reads a parameter's value, which may share the data's bytes. Nil is NULL.
func (s *Session) Decode(cancel *env.Cancel, t types.Type, data []byte, binary bool) (d types.Datum, err error) {
	if binary || data == nil || !goesByName(t) {
		return s.decode(t, data, binary)
	}
	err = s.guard(cancel, func() error {
		return s.inScope(func(sc *scope) error {
			name, err := expr.Cast(expr.Const(types.Datum{Bytes: data}, types.Text), t, expr.Explicit)
			if err == nil {
				d, err = expr.Evaluate(sc.evaluation(nil), name)
			}
			return err
		})
	})
	return d, err
}

func (s *Session) decode(t types.Type, data []byte, binary bool) (types.Datum, error) {
	switch {
	case data == nil:
		return types.Null, nil
	case binary:
		return types.ParseBinary(t, data)
	}
	return types.ParseText(t, data, s.settings.zone)
}

func (s *Session) runPrepare(n *pg.PrepareStmt, source string) error {
	st := unprepared(n.Query)
	st.Source = source
	for _, name := range n.Argtypes {
		t, err := bind.Type(name.GetTypeName())
		if err != nil {
			return err
		}
		st.Params = append(st.Params, t)
	}
	return s.prepare(n.Name, st)
}

// arguments returns the statement that EXECUTE names, and the values to run it with.
func (s *Session) arguments(n *pg.ExecuteStmt) (*Statement, []types.Datum, error) {
	st, err := s.Statement(n.Name)
	switch {
	case err != nil:
		return nil, nil, err
	case plannedNode(st.parsed) == nil:
		return nil, nil, sqlerr.Unsupported("EXECUTE of anything but a query, INSERT, UPDATE or DELETE")
	case len(n.Params) != len(st.Params):
		return nil, nil, sqlerr.New(sqlerr.SyntaxError, "wrong number of parameters for prepared statement %q", n.Name).
			WithDetail("Expected %d parameters but got %d.", len(st.Params), len(n.Params))
	}
	params := make([]types.Datum, len(st.Params))
	return st, params, s.inScope(func(sc *scope) error {
		for i, argument := range n.Params {
			e, err := bind.Scalar(sc.binding(), argument, st.Params[i])
			if err == nil {
				params[i], err = expr.Evaluate(sc.evaluation(nil), e)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Session) deallocate(name string) (*result, error) {
	if name == "" {
		maps.DeleteFunc(s.statements, func(name string, _ *Statement) bool { return name != "" })
		return done("DEALLOCATE ALL", nil)
	}
	_, err := s.Statement(name)
	s.CloseStatement(name)
	return done("DEALLOCATE", err)
}

func (s *Session) discard(target pg.DiscardMode) (*result, error) {
	switch target {
	case pg.DiscardMode_DISCARD_PLANS:
		for _, name := range slices.Sorted(maps.Keys(s.statements)) {
			s.statements[name].plan = nil
		}
		return done("DISCARD PLANS", nil)
	case pg.DiscardMode_DISCARD_SEQUENCES:
		return done("DISCARD SEQUENCES", nil)
	case pg.DiscardMode_DISCARD_TEMP:
		return done("DISCARD TEMP", nil)
	}
	if s.txn.explicit {
		return nil, sqlerr.New(sqlerr.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block")
	}
	s.closePortals(func(*Portal) bool { return true })
	s.resetAll()
	clear(s.statements)
	return done("DISCARD ALL", nil)
}
