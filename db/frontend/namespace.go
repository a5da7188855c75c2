package frontend

import (
	"cmp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func (sc *scope) checkDatabaseFree(name string) error {
	if sc.Catalog.FindDatabase(name) != nil {
		return sqlerr.New(sqlerr.DuplicateDatabase, "database %q already exists", name)
	}
	return nil
}

func (d *draft) createDatabase(n *pg.CreatedbStmt) error {
	if err := d.checkDatabaseFree(n.Dbname); err != nil {
		return err
	}
	owner := d.Rights.User
	for _, item := range n.Options {
		option := item.GetDefElem()
		switch value := literal(option.Arg); {
		case option.Defname == "owner":
			var err error
			owner, err = d.userToBecome(parse.Role{Name: cmp.Or(value, owner.Name)})
			if err != nil {
				return err
			}
		case option.Defname == "encoding" && strings.EqualFold(strings.ReplaceAll(value, "-", ""), "utf8"):
		case option.Defname == "template" && (value == "template0" || value == "template1"):
		default:
			return sqlerr.Unsupported("CREATE DATABASE with %s = %q", option.Defname, value).At(option.Location)
		}
	}
	database := &catalog.Database{ID: d.newID(), Name: n.Dbname}
	d.change.Databases = append(d.change.Databases, database)
	schema := &catalog.Schema{ID: d.newID(), Database: database.ID, Name: catalog.DefaultSchema}
	d.change.Schemas = append(d.change.Schemas, schema)
	d.change.Access = append(d.change.Access, &catalog.Access{Object: database.ID, Owner: owner.ID}, catalog.PublicSchemaAccess(schema.ID, owner.ID))
	return nil
}

// dropDatabase does not wait for the database's other sessions, whose next statement fails.
func (d *draft) dropDatabase(n *pg.DropdbStmt) error {
	database := d.Catalog.FindDatabase(n.Dbname)
	switch {
	case database == nil:
		return d.skip(n.MissingOk, errNoDatabase(n.Dbname), sqlerr.InvalidCatalogName)
	case database.ID == d.Database.ID:
		return sqlerr.New(sqlerr.ObjectInUse, "cannot drop the currently open database")
	}
	d.change.Drop = d.withDependants([]catalog.ID{database.ID})
	return nil
}

func (sc *scope) checkSchemaFree(name string) error {
	if sc.Schema(name) != nil {
		return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name)
	}
	if strings.HasPrefix(name, "pg_") {
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", name).WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	}
	return nil
}

func (d *draft) createSchema(n *pg.CreateSchemaStmt) error {
	if len(n.SchemaElts) > 0 {
		return sqlerr.Unsupported("CREATE SCHEMA with objects in it")
	}
	owner, err := d.userToBecome(parse.Role{Name: cmp.Or(n.Authrole.GetRolename(), d.Rights.Name)})
	if err != nil {
		return err
	}
	name := cmp.Or(n.Schemaname, owner.Name)
	if err := d.checkSchemaFree(name); err != nil {
		return d.skip(n.IfNotExists, err, sqlerr.DuplicateSchema)
	}
	schema := &catalog.Schema{ID: d.newID(), Database: d.Database.ID, Name: name}
	d.change.Schemas = append(d.change.Schemas, schema)
	d.change.Access = append(d.change.Access, &catalog.Access{Object: schema.ID, Owner: owner.ID})
	return nil
}

// findSchema resolves a schema's own name, which its database's may qualify.
func (sc *scope) findSchema(name parse.Name) (*catalog.Schema, error) {
	if err := sc.checkDatabase(parse.Name{Database: name.Schema, Schema: name.Name, Location: name.Location}); err != nil {
		return nil, err
	}
	return sc.userSchema(name.Name)
}

func (d *draft) editSchema(name parse.Name) (*catalog.Schema, error) {
	schema, err := d.findSchema(name)
	if err != nil {
		return nil, err
	}
	edited := *schema
	d.change.Schemas = append(d.change.Schemas, &edited)
	return &edited, nil
}

func (d *draft) editDatabase(name string) (*catalog.Database, error) {
	database := d.Catalog.FindDatabase(name)
	if database == nil {
		return nil, errNoDatabase(name)
	}
	edited := *database
	d.change.Databases = append(d.change.Databases, &edited)
	return &edited, nil
}

func (d *draft) alterSchema(n *parse.Alter) error {
	schema, err := d.editSchema(n.Name)
	if err != nil {
		return d.skip(n.IfExists, err, sqlerr.InvalidSchemaName)
	}
	switch action := n.Action.(type) {
	case parse.Rename:
		schema.Name = action.To
		return d.checkSchemaFree(action.To)
	case parse.Swap:
		other, err := d.editSchema(action.With)
		if err == nil {
			schema.Name, other.Name = other.Name, schema.Name
		}
		return err
	}
	return errAction(n)
}

func (d *draft) alterDatabase(n *parse.Alter) error {
	database, err := d.editDatabase(n.Name.Name)
	if err != nil {
		return d.skip(n.IfExists, err, sqlerr.InvalidCatalogName)
	}
	rename, ok := n.Action.(parse.Rename)
	switch {
	case !ok:
		return errAction(n)
	case database.ID == d.Database.ID:
		return sqlerr.New(sqlerr.FeatureNotSupported, "current database cannot be renamed")
	}
	database.Name = rename.To
	return d.checkDatabaseFree(rename.To)
}
