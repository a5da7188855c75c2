package ddl

import (
	"cmp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/ddl/roles"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func checkDatabaseFree(sc *scope.Scope, name string) error {
	if sc.Catalog.FindDatabase(name) != nil {
		return sqlerr.New(sqlerr.DuplicateDatabase, "database %q already exists", name)
	}
	return nil
}

func createDatabase(tx *catalogtxn.Txn, n *pg.CreatedbStmt) error {
	if err := tx.RequireAlone("CREATE DATABASE"); err != nil {
		return err
	}
	sc := tx.Scope
	if err := checkDatabaseFree(sc, n.Dbname); err != nil {
		return err
	}
	owner := sc.Rights.User
	for _, item := range n.Options {
		option := item.GetDefElem()
		switch value := syntax.Literal(option.Arg); {
		case option.Defname == "owner":
			var err error
			owner, err = roles.UserToBecome(sc, parse.Role{Name: cmp.Or(value, owner.Name)})
			if err != nil {
				return err
			}
		case option.Defname == "encoding" && strings.EqualFold(strings.ReplaceAll(value, "-", ""), "utf8"):
		case option.Defname == "template" && (value == "template0" || value == "template1"):
		default:
			return sqlerr.Unsupported("CREATE DATABASE with %s = %q", option.Defname, value).At(option.Location)
		}
	}
	database := &catalog.Database{ID: tx.NewID(), Name: n.Dbname}
	tx.PutDatabase(database)
	schema := &catalog.Schema{ID: tx.NewID(), Database: database.ID, Name: catalog.DefaultSchema}
	tx.PutSchema(schema)
	tx.PutAccess(&catalog.Access{Object: database.ID, Owner: owner.ID})
	tx.PutAccess(catalog.PublicSchemaAccess(schema.ID, owner.ID))
	return nil
}

// dropDatabase does not wait for the database's other sessions, whose next statement fails.
func dropDatabase(tx *catalogtxn.Txn, n *pg.DropdbStmt) error {
	if err := tx.RequireAlone("DROP DATABASE"); err != nil {
		return err
	}
	sc := tx.Scope
	database := sc.Catalog.FindDatabase(n.Dbname)
	switch {
	case database == nil:
		return tx.Skip(n.MissingOk, resolve.ErrNoDatabase(n.Dbname), sqlerr.InvalidCatalogName)
	case database.ID == sc.Database.ID:
		return sqlerr.New(sqlerr.ObjectInUse, "cannot drop the currently open database")
	}
	tx.Drop(catalogtxn.WithDependants(sc, []catalog.ID{database.ID})...)
	return nil
}

func checkSchemaFree(sc *scope.Scope, name string) error {
	if sc.Names.Schema(name) != nil {
		return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name)
	}
	if strings.HasPrefix(name, "pg_") {
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", name).
			WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	}
	return nil
}

func createSchema(tx *catalogtxn.Txn, n *pg.CreateSchemaStmt) error {
	sc := tx.Scope
	if len(n.SchemaElts) > 0 {
		return sqlerr.Unsupported("CREATE SCHEMA with objects in it")
	}
	owner, err := roles.UserToBecome(sc, parse.Role{Name: cmp.Or(n.Authrole.GetRolename(), sc.Rights.Name)})
	if err != nil {
		return err
	}
	name := cmp.Or(n.Schemaname, owner.Name)
	if err := checkSchemaFree(sc, name); err != nil {
		return tx.Skip(n.IfNotExists, err, sqlerr.DuplicateSchema)
	}
	schema := &catalog.Schema{ID: tx.NewID(), Database: sc.Database.ID, Name: name}
	tx.PutSchema(schema)
	tx.PutAccess(&catalog.Access{Object: schema.ID, Owner: owner.ID})
	return nil
}

func editSchema(tx *catalogtxn.Txn, name parse.Name) (*catalog.Schema, error) {
	schema, err := tx.Scope.Names.FindSchema(name)
	if err != nil {
		return nil, err
	}
	edited := *schema
	tx.PutSchema(&edited)
	return &edited, nil
}

func editDatabase(tx *catalogtxn.Txn, name string) (*catalog.Database, error) {
	database := tx.Scope.Catalog.FindDatabase(name)
	if database == nil {
		return nil, resolve.ErrNoDatabase(name)
	}
	edited := *database
	tx.PutDatabase(&edited)
	return &edited, nil
}

func alterSchema(tx *catalogtxn.Txn, n *parse.Alter) error {
	schema, err := editSchema(tx, n.Name)
	if err != nil {
		return tx.Skip(n.IfExists, err, sqlerr.InvalidSchemaName)
	}
	switch action := n.Action.(type) {
	case parse.Rename:
		schema.Name = action.To
		return checkSchemaFree(tx.Scope, action.To)
	case parse.Swap:
		other, err := editSchema(tx, action.With)
		if err == nil {
			schema.Name, other.Name = other.Name, schema.Name
		}
		return err
	}
	return errAction(n)
}

func alterDatabase(tx *catalogtxn.Txn, n *parse.Alter) error {
	sc := tx.Scope
	database, err := editDatabase(tx, n.Name.Name)
	if err != nil {
		return tx.Skip(n.IfExists, err, sqlerr.InvalidCatalogName)
	}
	rename, ok := n.Action.(parse.Rename)
	switch {
	case !ok:
		return errAction(n)
	case database.ID == sc.Database.ID:
		return sqlerr.New(sqlerr.FeatureNotSupported, "current database cannot be renamed")
	}
	database.Name = rename.To
	return checkDatabaseFree(sc, rename.To)
}
