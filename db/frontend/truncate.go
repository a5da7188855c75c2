package frontend

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/frontend/ddl"
)

// truncate runs TRUNCATE. RESTART IDENTITY is DDL, so both parts join the transaction and commit with it.
func (s *Session) truncate(n *pg.TruncateStmt, lone bool) error {
	if !n.RestartSeqs {
		return s.writer.Truncate(n, lone)
	}
	if err := s.writer.Truncate(n, false); err != nil {
		return err
	}
	_, err := s.definer.define(ddl.RestartIdentities(n), false)
	return err
}
