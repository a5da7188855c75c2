package ddl

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func createExtension(tx *catalogtxn.Txn, n *pg.CreateExtensionStmt) error {
	sc := tx.Scope
	available := catalog.FindAvailableExtension(n.Extname)
	if available == nil {
		return sqlerr.New(sqlerr.FeatureNotSupported, "extension %q is not available", n.Extname).
			WithHint("pg_available_extensions lists those that are.")
	}
	if sc.Catalog.FindExtension(sc.Database.ID, n.Extname) != nil {
		return tx.Skip(n.IfNotExists, sqlerr.New(sqlerr.DuplicateObject, "extension %q already exists", n.Extname), sqlerr.DuplicateObject)
	}
	var schemaName string
	for _, option := range n.Options {
		switch name, value := option.GetDefElem().Defname, syntax.Literal(option.GetDefElem().Arg); {
		case name == "schema":
			schemaName = value
		case name == "new_version" && value != available.Version:
			return sqlerr.New(sqlerr.InvalidParameterValue, "extension %q has no version %q", n.Extname, value)
		}
	}
	schema, err := sc.Names.UserSchema(schemaName)
	if err != nil {
		return err
	}
	tx.PutExtension(&catalog.Extension{ID: tx.NewID(), Schema: schema.ID, Name: n.Extname, Comment: available.Comment})
	return sc.Check(sc.Database.ID, catalog.Create)
}

func commentExtension(tx *catalogtxn.Txn, n *parse.Comment) error {
	found, err := tx.Scope.Names.FindExtension(n.Name.Name)
	if err != nil {
		return err
	}
	edited := *found
	edited.Comment = n.Comment
	tx.PutExtension(&edited)
	return nil
}

// callsDropped reports whether a column's default calls a function of an extension that is being dropped.
func callsDropped(tx *catalogtxn.Txn, table *catalog.Relation, value *expr.Expr) (calls bool) {
	c := tx.Scope.Catalog
	value.Walk(func(e *expr.Expr) bool {
		if name := catalog.ExtensionWith(e.Name); e.Op == expr.OpCall && name != "" && e.Name != catalog.RandomUUID {
			x := c.FindExtension(c.Schema(table.Schema).Database, name)
			calls = calls || x != nil && tx.Drops(x.ID)
		}
		return !calls
	})
	return calls
}
