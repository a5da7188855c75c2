package frontend

import (
	"github.com/freshet-db/freshet/db/frontend/ddl"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// createTableLike runs CREATE TABLE with its LIKE clauses written out.
func (df *definer) createTableLike(n *parse.CreateTable, lone bool) (*result.Result, error) {
	var expanded parse.Statement
	err := df.caller.InLatestScope(func(sc *scope.Scope) (err error) {
		expanded, err = ddl.ExpandLikes(sc, n)
		return err
	})
	if err != nil {
		return nil, err
	}
	r, err := df.run(expanded, lone)
	if err != nil && sqlerr.From(err).Position != 0 {
		unplaced := *sqlerr.From(err)
		unplaced.Position = 0 // it is in a text that the client has not seen
		return nil, &unplaced
	}
	return r, err
}
