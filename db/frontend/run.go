package frontend

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// run starts a statement. A lone statement is the whole of its transaction.
func (s *Session) run(st *Statement, params []types.Datum, lone bool) (*result, error) {
	if err := s.permit(st.parsed); err != nil {
		return nil, err
	}
	switch n := st.parsed.(type) {
	case nil:
		return done("", nil)
	case *parse.Postgres:
		return s.runPostgres(st, params, lone)
	case *parse.Explain:
		return s.explain(st, n, params, lone)
	case *parse.Tail:
		return s.tail(n)
	case *parse.CopyTail:
		return s.copyTail(n)
	case *parse.DeclareTail:
		return done("DECLARE CURSOR", s.declareTail(st, n))
	case *parse.DeclareSubscriptionCursor:
		return done("DECLARE CURSOR", s.declareSubscriptionCursor(st, n))
	case *parse.FetchWithin:
		return s.fetchWithin(n)
	case *parse.ShowCursors:
		return s.showCursors(n), nil
	case *parse.ShowJobs:
		return s.showJobs(n)
	case *parse.CancelJobs:
		return s.cancelJobs(n)
	case *parse.Wait:
		return done("WAIT", s.wait(n))
	case *parse.Flush:
		return done("FLUSH", s.flush())
	case *parse.ShowObjects, *parse.ShowCreate, *parse.Describe:
		return s.show(n)
	case *parse.Alter:
		if replay, ok := n.Action.(parse.ReplayRejected); ok {
			return s.replayRejected(n, replay)
		}
	case *parse.CreateTable:
		if n.Query != nil {
			return s.createTableAs(n)
		}
	}
	return s.runDDL(st.parsed)
}

func (s *Session) runPostgres(st *Statement, params []types.Datum, lone bool) (*result, error) {
	switch n := node(st.parsed).Node.(type) {
	case *pg.Node_SelectStmt:
		return s.query(st, params, lone)
	case *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt:
		return s.dml(st, params, lone)
	case *pg.Node_TruncateStmt:
		return done("TRUNCATE TABLE", s.truncate(n.TruncateStmt, lone))
	case *pg.Node_CopyStmt:
		return s.copy(n.CopyStmt, lone)
	case *pg.Node_TransactionStmt:
		return s.runTransaction(n.TransactionStmt)
	case *pg.Node_VariableSetStmt:
		return s.runSet(n.VariableSetStmt, lone)
	case *pg.Node_VariableShowStmt:
		return s.showSetting(n.VariableShowStmt)
	case *pg.Node_DeclareCursorStmt:
		return done("DECLARE CURSOR", s.declare(st, n.DeclareCursorStmt, params, lone))
	case *pg.Node_FetchStmt:
		return s.fetch(n.FetchStmt, nil)
	case *pg.Node_ClosePortalStmt:
		return s.closeCursor(n.ClosePortalStmt.Portalname)
	case *pg.Node_PrepareStmt:
		return done("PREPARE", s.runPrepare(n.PrepareStmt, st.Source))
	case *pg.Node_ExecuteStmt:
		target, arguments, err := s.arguments(n.ExecuteStmt)
		if err != nil {
			return nil, err
		}
		return s.run(target, arguments, lone)
	case *pg.Node_DeallocateStmt:
		return s.deallocate(n.DeallocateStmt.Name)
	case *pg.Node_DiscardStmt:
		return s.discard(n.DiscardStmt.Target)
	case *pg.Node_UnlistenStmt:
		// No session listens, and connection pools send this to be sure.
		return done("UNLISTEN", nil)
	}
	return s.runDDL(st.parsed)
}

// unsupportedStatement refuses a statement by its leading words.
func unsupportedStatement(statement parse.Statement) error {
	return sqlerr.Unsupported("%s", leadingWords(statement))
}

func leadingWords(statement parse.Statement) string {
	words := strings.Fields(strings.ToUpper(statement.Text()[:min(len(statement.Text()), 100)]))
	n := 1
	if len(words) > 0 && (words[0] == "CREATE" || words[0] == "ALTER" || words[0] == "DROP") {
		n = 2
	}
	return strings.Join(words[:min(n, len(words))], " ")
}

func (s *Session) flush() error {
	if err := s.commitEarlier(); err != nil {
		return err
	}
	return s.cluster.Flush(s.cancel, s.settings.database, nil)
}
