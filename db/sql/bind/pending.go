package bind

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var errPending = sqlerr.Unsupported("binding")

// Statement binds SELECT, VALUES, INSERT, UPDATE or DELETE.
func Statement(o Options, n *pg.Node) (*Bound, error) { return nil, errPending }

// View binds the query of a view, materialized view or sink. Names replace the leading column
// names, which must end up distinct.
func View(o Options, query *pg.Node, names []string) (*logical.Query, error) { return nil, errPending }

// Columns returns the columns of a relation that holds a query's result.
func Columns(q *logical.Query) []catalog.Column { return nil }

// Type resolves a type's name.
func Type(name *pg.TypeName) (types.Type, error) { return types.Unknown, errPending }

// Scalar binds an expression that reads no column, and assigns it to a type unless that is Unknown.
func Scalar(o Options, n *pg.Node, to types.Type) (*expr.Expr, error) { return nil, errPending }

// Table returns the table or source that a statement declares, but for its ID, Schema and
// Connector. For CREATE TABLE AS it also returns the query, which yields whole rows as an Insert's.
func Table(o Options, s *parse.CreateTable) (*catalog.Relation, *logical.Query, error) {
	return nil, nil, errPending
}

// AddColumn returns the next version of a table or source, with one more column. The caller
// evaluates that column's Default, if any, to set Missing.
func AddColumn(o Options, r *catalog.Relation, def parse.ColumnDef) (*catalog.Relation, error) {
	return nil, errPending
}

// Index returns the index that a statement declares on a relation, but for its ID.
func Index(o Options, s *parse.CreateIndex, on *catalog.Relation) (*catalog.Relation, error) {
	return nil, errPending
}

// Function checks a function and returns it, but for its ID, Schema and Definition.
func Function(o Options, s *pg.CreateFunctionStmt) (*catalog.Function, error) { return nil, errPending }

// CopyColumns returns the positions of the columns that COPY FROM supplies (all, if there are no
// names), and every column of the table as an expression over one row of those.
func CopyColumns(table *catalog.Relation, names []string) (supplied []int, row []*expr.Expr, err error) {
	return nil, nil, errPending
}
