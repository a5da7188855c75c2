package frontend

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var explainColumns = result.TextColumns("QUERY PLAN")

func (s *Session) explain(st *query.Statement, n *parse.Explain, params []types.Datum, lone bool) (r *result.Result, err error) {
	if execute := syntax.Node(n.Statement).GetExecuteStmt(); execute != nil {
		st, params, err = s.statements.arguments(execute)
		if err != nil {
			return nil, err
		}
	}
	var lines []string
	err = s.caller.InScope(func(sc *scope.Scope) (err error) {
		if syntax.PlannedNode(st.Parsed) == nil {
			lines, err = explainJob(sc, n)
		} else {
			lines, err = query.Explain(sc, st, params, n.Analyze, lone)
		}
		return err
	})
	rows := make([][]string, len(lines))
	for i, line := range lines {
		rows[i] = []string{line}
	}
	return result.Text("EXPLAIN", explainColumns, rows), err
}

// explainJob plans a DDL statement, and shows the job that it would start.
func explainJob(sc *scope.Scope, n *parse.Explain) ([]string, error) {
	st, ok := ddl.Recognize(n.Statement)
	switch {
	case !ok:
		return nil, sqlerr.Unsupported("EXPLAIN of this statement")
	case n.Analyze:
		return nil, sqlerr.Unsupported("EXPLAIN ANALYZE of %s", st.Command)
	}
	change, err := ddl.Plan(sc, st, catalogtxn.Options{DryRun: true})
	if err != nil {
		return nil, err
	}
	if len(change.Jobs) == 0 {
		return []string{st.Command + " starts no job"}, nil
	}
	return plan.ExplainJob(change.Jobs[0].Plan, func(id catalog.ID) *catalog.Relation {
		if change.Created != nil && id == change.Created.ID {
			return change.Created
		}
		return sc.Names.RelationByID(id)
	}), nil
}
