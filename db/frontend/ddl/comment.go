package ddl

import (
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func comment(tx *catalogtxn.Txn, n *parse.Comment) error {
	switch n.Object {
	case parse.Database:
		database, err := editDatabase(tx, n.Name.Name)
		if err == nil {
			database.Comment = n.Comment
		}
		return err
	case parse.Schema:
		schema, err := editSchema(tx, n.Name)
		if err == nil {
			schema.Comment = n.Comment
		}
		return err
	case parse.Column:
		return commentColumn(tx, n)
	case parse.Extension:
		return commentExtension(tx, n)
	case parse.Function:
		return sqlerr.Unsupported("COMMENT ON FUNCTION")
	}
	r, err := editNamed(tx, n.Object, n.Name)
	if err == nil {
		r.Comment = n.Comment
	}
	return err
}

func commentColumn(tx *catalogtxn.Txn, n *parse.Comment) error {
	r, err := tx.Scope.Names.Find(n.Name)
	if err == nil {
		r, err = editNamed(tx, resolve.ObjectOf(r.Kind), n.Name)
	}
	if err != nil {
		return err
	}
	i, err := findColumn(r, n.Column)
	if err == nil {
		r.Columns[i].Comment = n.Comment
	}
	return err
}
