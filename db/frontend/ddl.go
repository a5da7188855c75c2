package frontend

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/sql/parse"
)

func (s *Session) runDDL(statement parse.Statement) (*result, error) {
	command, write := definition(statement)
	if write == nil {
		return nil, unsupportedStatement(statement)
	}
	return done(command, s.define(command, write))
}

// definition returns a DDL statement's command tag and what drafts it, or nil for any other statement.
func definition(statement parse.Statement) (command string, write func(*draft) error) {
	statement, with := splitJobOptions(statement)
	command, draftObjects := drafterOf(statement)
	if draftObjects == nil {
		return "", nil
	}
	return command, func(d *draft) error {
		if err := draftObjects(d); err != nil {
			return err
		}
		return d.applyJobOptions(with)
	}
}

func drafterOf(statement parse.Statement) (command string, write func(*draft) error) {
	switch n := statement.(type) {
	case *parse.CreateTable:
		command, create := "CREATE TABLE", (*draft).createTable
		if n.Source {
			command, create = "CREATE SOURCE", (*draft).createSource
		}
		if declaresTransfer(n) != nil {
			create = (*draft).createTransfer
		}
		return command, func(d *draft) error { return create(d, n) }
	case *parse.CreateMaterializedView:
		if n.Replace {
			return "CREATE MATERIALIZED VIEW", func(d *draft) error { return d.replaceMaterializedView(n) }
		}
		return "CREATE MATERIALIZED VIEW", func(d *draft) error { return d.createMaterializedView(n) }
	case *parse.CreateSink:
		return "CREATE SINK", func(d *draft) error { return d.createSink(n) }
	case *parse.CreateSubscription:
		return "CREATE SUBSCRIPTION", func(d *draft) error { return d.createSubscription(n) }
	case *parse.CreateIndex:
		return "CREATE INDEX", func(d *draft) error { return d.createIndex(n) }
	case *parse.SetSecret:
		command = "CREATE SECRET"
		if n.Alter {
			command = "ALTER SECRET"
		}
		return command, func(d *draft) error { return d.setSecret(n) }
	case *parse.Drop:
		return "DROP " + string(n.Object), func(d *draft) error { return d.dropNamed(n) }
	case *parse.Alter:
		return "ALTER " + string(n.Object), func(d *draft) error { return d.alter(n) }
	case *parse.AlterFragments:
		return "ALTER FRAGMENT", func(d *draft) error { return d.alterFragments(n) }
	case *parse.Comment:
		return "COMMENT", func(d *draft) error { return d.comment(n) }
	}
	switch n := node(statement).GetNode().(type) {
	case *pg.Node_ViewStmt:
		return "CREATE VIEW", func(d *draft) error { return d.createView(n.ViewStmt, statement.Text()) }
	case *pg.Node_CreateFunctionStmt:
		return "CREATE FUNCTION", func(d *draft) error { return d.createFunction(n.CreateFunctionStmt, statement.Text()) }
	case *pg.Node_CreateSchemaStmt:
		return "CREATE SCHEMA", func(d *draft) error { return d.createSchema(n.CreateSchemaStmt) }
	case *pg.Node_CreatedbStmt:
		return "CREATE DATABASE", func(d *draft) error { return d.createDatabase(n.CreatedbStmt) }
	case *pg.Node_DropdbStmt:
		return "DROP DATABASE", func(d *draft) error { return d.dropDatabase(n.DropdbStmt) }
	case *pg.Node_AlterSystemStmt:
		return "ALTER SYSTEM", func(d *draft) error { return d.alterSystem(n.AlterSystemStmt.Setstmt) }
	case *pg.Node_DropStmt:
		if n.DropStmt.RemoveType == pg.ObjectType_OBJECT_FUNCTION {
			return "DROP FUNCTION", func(d *draft) error { return d.dropFunctions(n.DropStmt) }
		}
	}
	return accessDrafter(statement)
}
