package frontend

import (
	"maps"
	"slices"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/feed"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/show"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// statements holds a session's prepared statements.
type statements struct {
	caller *scope.Caller
	// portals tell what a prepared FETCH will return.
	portals *portals
	byName  map[string]*query.Statement
	shapes  query.Shapes
	// holdings counts the statements in byName, and shapeBytes for the shapes.
	holdings   *holdings
	shapeBytes int64
}

var errNotUTF8 = sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)

func parseText(text string) ([]parse.Statement, error) {
	if !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	return parse.Parse(text)
}

// Script parses a simple query into at least one portal. Each is planned when it is executed.
func (s *Session) Script(cancel *env.Cancel, text string) (portals []*Portal, err error) {
	s.statements.close("")
	s.portals.close("")
	err = s.guard(cancel, func() error {
		if !utf8.ValidString(text) {
			return errNotUTF8
		}
		if err := s.holdings.beforeParsing(text); err != nil {
			return err
		}
		statements, params, err := s.statements.shapes.Parse(text, s.caller.Settings.Zone)
		s.holdings.afterParsing(text)
		if len(statements) == 0 {
			statements = append(statements, &query.Statement{Source: text})
		}
		for _, st := range statements {
			portals = append(portals, &Portal{Statement: st, params: params})
		}
		return err
	})
	return portals, err
}

// Prepare parses and plans one statement, and keeps it under a name, which may be empty.
// Parameters that are not declared, or are declared Unknown, have their types inferred.
func (s *Session) Prepare(cancel *env.Cancel, name, text string, declared []types.Type) error {
	if name == "" {
		s.statements.close(name)
	}
	return s.guard(cancel, func() error {
		if err := s.holdings.beforeParsing(text); err != nil {
			return err
		}
		defer s.holdings.endParsing()
		st, err := s.statements.toPrepare(text, slices.Clone(declared))
		if err != nil {
			return err
		}
		s.holdings.afterParsing(text)
		st.KeptBytes = keptBytes(text)
		if err := s.statements.prepare(name, st); err != nil {
			return err
		}
		s.statements.shapes.Remember(st, slices.Clone(declared))
		return nil
	})
}

// toPrepare parses one statement, unless the session has prepared the same before.
func (ss *statements) toPrepare(text string, declared []types.Type) (*query.Statement, error) {
	if st := ss.shapes.Recall(text, declared); st != nil {
		return st, nil
	}
	parsed, err := parseText(text)
	if err != nil {
		return nil, err
	}
	if len(parsed) > 1 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
	}
	st := &query.Statement{Source: text, Params: declared}
	if len(parsed) == 1 {
		st.Parsed = parsed[0]
	}
	return st, nil
}

// ParameterType returns the type that a client means by an OID. A domain gives way to its underlying type, so
// that the statement checks the value where it casts it.
func (s *Session) ParameterType(cancel *env.Cancel, oid uint32) (t types.Type, known bool, err error) {
	if oid < uint32(catalog.FirstUserID) {
		t, known = types.FromOID(oid)
		return t, known, nil
	}
	err = s.guard(cancel, func() error {
		return s.caller.InScope(func(sc *scope.Scope) error {
			t, known = sc.Catalog.TypeWithOID(catalog.ID(oid))
			return nil
		})
	})
	return t.Underlying(), known, err
}

// prepare fixes a statement's parameters and columns, and keeps it under a name.
func (ss *statements) prepare(name string, st *query.Statement) (err error) {
	if err := checkNotFailed(ss.caller.Txn, st); err != nil {
		return err
	}
	if ss.byName[name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	}
	st.Prepared = true
	var planned *query.Plan
	if syntax.PlannedNode(st.Parsed) != nil {
		err := ss.caller.InScope(func(sc *scope.Scope) (err error) {
			planned, err = query.PlanStatement(sc, st)
			return err
		})
		if err != nil {
			return err
		}
		st.Params = slices.Clone(planned.Bound.Params)
	}
	for i, t := range st.Params {
		if t.Kind == types.KindUnknown {
			st.Params[i] = types.Text
		}
	}
	st.Columns, err = ss.columnsOf(st.Parsed, planned)
	if err != nil {
		return err
	}
	if err := ss.holdings.add(st.KeptBytes, "the session's prepared statements"); err != nil {
		return err
	}
	ss.byName[name] = st
	return nil
}

// countShapes counts the plans that the session keeps unasked, and drops them if memory is short.
func (ss *statements) countShapes() {
	size := ss.shapes.SizeBytes()
	if size > ss.shapeBytes && !ss.holdings.addIfPlenty(size-ss.shapeBytes) {
		ss.shapes.Forget()
		size = 0
	}
	ss.holdings.change(min(size-ss.shapeBytes, 0))
	ss.shapeBytes = size
}

// columnsOf returns what a statement that is being prepared will yield. planned is the plan of the
// query or DML in it, if it has one.
func (ss *statements) columnsOf(parsed parse.Statement, planned *query.Plan) ([]types.Field, error) {
	switch n := parsed.(type) {
	case *parse.Tail:
		return feed.TailColumns(ss.caller, n)
	case *parse.ShowCursors:
		return cursorColumns(n), nil
	case *parse.Explain:
		return explainColumns, nil
	case *parse.CancelJobs:
		return cancelledColumns, nil
	}
	switch n := syntax.Node(parsed).GetNode().(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
		return planned.Columns, nil
	case *pg.Node_VariableShowStmt:
		return show.SettingColumns(n.VariableShowStmt), nil
	case *pg.Node_ExecuteStmt:
		if target := ss.byName[n.ExecuteStmt.Name]; target != nil {
			return target.Columns, nil
		}
	case *pg.Node_FetchStmt:
		if cursor, err := ss.portals.find(n.FetchStmt.Portalname); err == nil && !n.FetchStmt.Ismove {
			return cursor.Statement.Columns, nil
		}
	}
	return show.Columns(parsed), nil
}

// find returns a prepared statement.
func (ss *statements) find(name string) (*query.Statement, error) {
	if st := ss.byName[name]; st != nil {
		return st, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidStatementName, "prepared statement %q does not exist", name)
}

// close forgets a prepared statement, if there is one.
func (ss *statements) close(name string) {
	if st := ss.byName[name]; st != nil {
		ss.holdings.change(-st.KeptBytes)
		delete(ss.byName, name)
	}
}

// closeNamed forgets all the prepared statements but the unnamed one.
func (ss *statements) closeNamed() {
	for _, name := range slices.Sorted(maps.Keys(ss.byName)) {
		if name != "" {
			ss.close(name)
		}
	}
}

// Decode reads a parameter's value, which may share the data's bytes. Nil is NULL.
func (s *Session) Decode(cancel *env.Cancel, t types.Type, data []byte, binary bool) (d types.Datum, err error) {
	if data != nil && t.HasUserType() { // an enum may have gained labels since the statement was prepared
		err = s.guard(cancel, func() error {
			return s.caller.InScope(func(sc *scope.Scope) error {
				t = sc.Catalog.CurrentType(t)
				return nil
			})
		})
		if err != nil {
			return d, err
		}
	}
	if binary || data == nil || !result.GoesByName(t) {
		return s.caller.Decode(t, data, binary)
	}
	err = s.guard(cancel, func() error {
		return s.caller.InScope(func(sc *scope.Scope) error {
			name, err := expr.Cast(expr.Const(types.Datum{Bytes: data}, types.Text), t, expr.Explicit)
			if err == nil {
				d, err = expr.Evaluate(sc.Evaluation(nil), name)
			}
			return err
		})
	})
	return d, err
}

func (ss *statements) runPrepare(n *pg.PrepareStmt, from *query.Statement) error {
	st := query.Unprepared(n.Query)
	st.Source = from.Source
	st.KeptBytes = keptBytes(from.Parsed.Text())
	for _, name := range n.Argtypes {
		var t types.Type
		err := ss.caller.InScope(func(sc *scope.Scope) (err error) {
			t, err = bind.Type(sc.Binding(), name.GetTypeName())
			return err
		})
		if err != nil {
			return err
		}
		st.Params = append(st.Params, t)
	}
	return ss.prepare(n.Name, st)
}

// arguments returns the statement that EXECUTE names, and the values to run it with.
func (ss *statements) arguments(n *pg.ExecuteStmt) (*query.Statement, []types.Datum, error) {
	st, err := ss.find(n.Name)
	switch {
	case err != nil:
		return nil, nil, err
	case syntax.PlannedNode(st.Parsed) == nil:
		return nil, nil, sqlerr.Unsupported("EXECUTE of anything but a query, INSERT, UPDATE, DELETE or MERGE")
	case len(n.Params) != len(st.Params):
		return nil, nil, sqlerr.New(sqlerr.SyntaxError, "wrong number of parameters for prepared statement %q", n.Name).
			WithDetail("Expected %d parameters but got %d.", len(st.Params), len(n.Params))
	}
	params := make([]types.Datum, len(st.Params))
	return st, params, ss.caller.InScope(func(sc *scope.Scope) error {
		for i, argument := range n.Params {
			e, err := bind.Scalar(sc.Binding(), argument, sc.Catalog.CurrentType(st.Params[i]))
			if err == nil {
				params[i], err = expr.Evaluate(sc.Evaluation(nil), e)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (ss *statements) deallocate(name string) (*result.Result, error) {
	if name == "" {
		ss.closeNamed()
		return result.Done("DEALLOCATE ALL", nil)
	}
	_, err := ss.find(name)
	ss.close(name)
	return result.Done("DEALLOCATE", err)
}

func (s *Session) discard(target pg.DiscardMode) (*result.Result, error) {
	switch target {
	case pg.DiscardMode_DISCARD_PLANS:
		for _, name := range slices.Sorted(maps.Keys(s.statements.byName)) {
			s.statements.byName[name].ForgetPlan()
		}
		s.statements.shapes.Forget()
		return result.Done("DISCARD PLANS", nil)
	case pg.DiscardMode_DISCARD_SEQUENCES:
		s.caller.Sequences.Discard()
		return result.Done("DISCARD SEQUENCES", nil)
	case pg.DiscardMode_DISCARD_TEMP:
		return result.Done("DISCARD TEMP", s.definer.discardTemporaries())
	}
	if s.caller.Txn.Explicit {
		return nil, sqlerr.New(sqlerr.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block")
	}
	s.portals.closeWhere(func(*Portal) bool { return true })
	s.variables.resetAll()
	s.caller.Sequences.Discard()
	s.caller.Advisory.UnlockAll()
	s.statements.closeNamed()
	s.statements.close("")
	return result.Done("DISCARD ALL", s.definer.discardTemporaries())
}

// Statement returns a prepared statement.
func (s *Session) Statement(name string) (*query.Statement, error) { return s.statements.find(name) }

// CloseStatement forgets a prepared statement, if there is one.
func (s *Session) CloseStatement(name string) { s.statements.close(name) }
