package frontend

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/show"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

// run starts a statement, by handing it to the part that runs its kind. A lone statement is the whole of its
// transaction.
func (s *Session) run(st *query.Statement, params []types.Datum, lone bool) (*result.Result, error) {
	if err := s.permit(st.Parsed); err != nil {
		return nil, err
	}
	switch n := st.Parsed.(type) {
	case nil:
		return result.Done("", nil)
	case *parse.Postgres:
		return s.runPostgres(st, params, lone)
	case *parse.Explain:
		return s.explain(st, n, params, lone)
	case *parse.Tail:
		return s.tail(n)
	case *parse.CopyTail:
		return s.copyTail(n)
	case *parse.DeclareTail:
		return result.Done("DECLARE CURSOR", s.declareTail(st, n))
	case *parse.DeclareSubscriptionCursor:
		return result.Done("DECLARE CURSOR", s.declareSubscriptionCursor(st, n))
	case *parse.FetchWithin:
		return s.fetchWithin(n)
	case *parse.ShowCursors:
		return s.showCursors(n), nil
	case *parse.ShowJobs:
		return show.Jobs(s.caller, n)
	case *parse.CancelJobs:
		return s.definer.cancelJobs(n, lone)
	case *parse.Wait:
		return result.Done("WAIT", s.wait(n))
	case *parse.Flush:
		return result.Done("FLUSH", s.flush())
	case *parse.ShowObjects, *parse.ShowCreate, *parse.Describe:
		return show.Objects(s.caller, n)
	case *parse.Alter:
		switch action := n.Action.(type) {
		case parse.ReplayRejected:
			return s.definer.replayRejected(n, action, lone)
		case parse.Resnapshot:
			return s.definer.resnapshot(n, lone)
		}
	case *parse.CreateTable:
		lone = lone && !actsAtCommit(n)
		if n.Likes != nil {
			return s.definer.createTableLike(n, lone)
		}
		if n.Query != nil {
			return s.definer.createTableAs(n, lone)
		}
	}
	return s.definer.run(st.Parsed, lone)
}

func (s *Session) runPostgres(st *query.Statement, params []types.Datum, lone bool) (*result.Result, error) {
	switch n := syntax.Node(st.Parsed).Node.(type) {
	case *pg.Node_SelectStmt:
		if parse.WritesIn(n.SelectStmt.WithClause) != nil {
			return s.writer.Run(st, params, lone)
		}
		return query.Select(s.caller, st, params, lone)
	case *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
		return s.writer.Run(st, params, lone)
	case *pg.Node_TruncateStmt:
		return result.Done("TRUNCATE TABLE", s.truncate(n.TruncateStmt, lone))
	case *pg.Node_ConstraintsSetStmt:
		return result.Done("SET CONSTRAINTS", s.writer.SetConstraints(n.ConstraintsSetStmt, lone))
	case *pg.Node_LockStmt:
		return result.Done("LOCK TABLE", lockTables(s.caller, n.LockStmt, lone))
	case *pg.Node_CopyStmt:
		return s.copy(n.CopyStmt, lone)
	case *pg.Node_TransactionStmt:
		return s.transactions.run(n.TransactionStmt)
	case *pg.Node_VariableSetStmt:
		return s.variables.run(n.VariableSetStmt, lone)
	case *pg.Node_VariableShowStmt:
		return show.Settings(s.caller, n.VariableShowStmt)
	case *pg.Node_DeclareCursorStmt:
		return result.Done("DECLARE CURSOR", s.declare(st, n.DeclareCursorStmt, params, lone))
	case *pg.Node_FetchStmt:
		return s.fetch(n.FetchStmt, nil)
	case *pg.Node_ClosePortalStmt:
		return s.portals.closeCursor(n.ClosePortalStmt.Portalname)
	case *pg.Node_PrepareStmt:
		return result.Done("PREPARE", s.statements.runPrepare(n.PrepareStmt, st))
	case *pg.Node_ExecuteStmt:
		target, arguments, err := s.statements.arguments(n.ExecuteStmt)
		if err != nil {
			return nil, err
		}
		return s.run(target, arguments, lone)
	case *pg.Node_DeallocateStmt:
		return s.statements.deallocate(n.DeallocateStmt.Name)
	case *pg.Node_DiscardStmt:
		return s.discard(n.DiscardStmt.Target)
	case *pg.Node_UnlistenStmt:
		// No session listens, and connection pools send this to be sure.
		return result.Done("UNLISTEN", nil)
	}
	return s.definer.run(st.Parsed, lone)
}

func (s *Session) wait(n *parse.Wait) error {
	if err := s.transactions.commitEarlier(); err != nil {
		return err
	}
	return waitForJobs(s.caller, n)
}

func (s *Session) flush() error {
	if err := s.transactions.commitEarlier(); err != nil {
		return err
	}
	return s.caller.Flush(nil)
}
