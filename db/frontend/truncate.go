package frontend

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/ddl"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
)

// truncate runs TRUNCATE. RESTART IDENTITY is DDL, so both parts join the transaction and commit with it.
func (s *Session) truncate(n *pg.TruncateStmt, lone bool) error {
	for _, name := range n.Relations {
		if err := lockToTruncate(s.caller, syntax.NameOf(name.GetRangeVar())); err != nil {
			return err
		}
	}
	if !n.RestartSeqs {
		return s.writer.Truncate(n, lone)
	}
	if err := s.writer.Truncate(n, false); err != nil {
		return err
	}
	_, err := s.definer.define(ddl.RestartIdentities(n), false)
	return err
}

// lockToTruncate waits for a table's writers, and keeps new ones out.
func lockToTruncate(caller *scope.Caller, name parse.Name) error {
	if err := caller.CheckWritable("TRUNCATE TABLE"); err != nil {
		return err
	}
	find := func(sc *scope.Scope) (*catalog.Relation, error) {
		table, err := sc.Names.FindAs(parse.Table, name)
		if err != nil {
			return nil, err
		}
		return table, sc.Check(table.ID, catalog.Truncate)
	}
	return lockNamed(caller, find, protocol.AccessExclusive, false)
}
