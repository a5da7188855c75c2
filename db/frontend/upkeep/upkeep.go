// Package upkeep runs the statements that ask PostgreSQL to tidy or refresh what it stores.
//
// Freshet compacts its data, keeps its estimates and maintains its views by itself, so what these statements
// promise already holds. Each checks its names and privileges as PostgreSQL does, and changes nothing.
package upkeep

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Is reports whether a statement is one of this package's.
func Is(statement parse.Statement) bool {
	_, check := recognize(statement)
	return check != nil
}

// Run runs a statement for which Is holds.
func Run(caller *scope.Caller, statement parse.Statement) (*result.Result, error) {
	command, check := recognize(statement)
	return result.Done(command, caller.InScope(check))
}

func recognize(statement parse.Statement) (command string, check func(*scope.Scope) error) {
	if n, ok := statement.(*parse.Tune); ok {
		return "ALTER " + string(n.Object), func(sc *scope.Scope) error { return tune(sc, n) }
	}
	switch n := syntax.Node(statement).GetNode().(type) {
	case *pg.Node_VacuumStmt:
		command = "ANALYZE"
		if n.VacuumStmt.IsVacuumcmd {
			command = "VACUUM"
		}
		return command, func(sc *scope.Scope) error { return vacuum(sc, command, n.VacuumStmt) }
	case *pg.Node_RefreshMatViewStmt:
		return "REFRESH MATERIALIZED VIEW", func(sc *scope.Scope) error { return refresh(sc, n.RefreshMatViewStmt) }
	case *pg.Node_ReindexStmt:
		return "REINDEX", func(sc *scope.Scope) error { return reindex(sc, n.ReindexStmt) }
	case *pg.Node_CheckPointStmt:
		return "CHECKPOINT", func(*scope.Scope) error { return nil } // only superusers get here
	}
	return "", nil
}

// knownOptions has the options that each command takes in parentheses.
var knownOptions = map[string]string{
	"ANALYZE": "verbose skip_locked buffer_usage_limit",
	"REINDEX": "verbose concurrently tablespace",
	"VACUUM": `verbose skip_locked buffer_usage_limit analyze freeze full disable_page_skipping index_cleanup
		process_main process_toast truncate parallel skip_database_stats only_database_stats`,
}

func checkOptions(command string, options []*pg.Node) error {
	for _, option := range options {
		if name := option.GetDefElem().Defname; !slices.Contains(strings.Fields(knownOptions[command]), name) {
			return sqlerr.New(sqlerr.SyntaxError, "unrecognized %s option %q", command, name).At(option.GetDefElem().Location)
		}
	}
	return nil
}

func hasOption(options []*pg.Node, name string) bool {
	return slices.ContainsFunc(options, func(option *pg.Node) bool { return option.GetDefElem().Defname == name })
}

func refuseInBlock(sc *scope.Scope, command string) error {
	if sc.Caller.Txn.Explicit {
		return sqlerr.New(sqlerr.ActiveTransaction, "%s cannot run inside a transaction block", command)
	}
	return nil
}

// find is Names.Find, but also finds the index of a primary key.
func find(sc *scope.Scope, name parse.Name) (*catalog.Relation, error) {
	r, err := sc.Names.Find(name)
	if !sqlerr.Is(err, sqlerr.UndefinedTable) {
		return r, err
	}
	if name.Schema != "" && sc.Names.Schema(name.Schema) == nil {
		return nil, resolve.ErrNoSchema(name.Schema)
	}
	if index := sc.Names.Class(name.Schema, name.Name); index != nil {
		return index, nil
	}
	return nil, err
}

func requireOwner(sc *scope.Scope, r *catalog.Relation) error {
	if r.Index != nil {
		return sc.RequireOwner(r.Index.Relation)
	}
	return sc.RequireOwner(r.ID)
}

func holdsRows(r *catalog.Relation) bool {
	return r.Kind == catalog.Table || r.Kind == catalog.MaterializedView || r.Kind == catalog.System
}

func checkColumn(r *catalog.Relation, name string) error {
	if !slices.ContainsFunc(r.Columns, func(c catalog.Column) bool { return c.Name == name && !c.Dropped }) {
		return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, r.Name)
	}
	return nil
}

func vacuum(sc *scope.Scope, command string, n *pg.VacuumStmt) error {
	err := checkOptions(command, n.Options)
	if n.IsVacuumcmd {
		err = cmp.Or(err, refuseInBlock(sc, command))
	}
	for _, item := range n.Rels {
		target := item.GetVacuumRelation()
		if len(target.VaCols) > 0 && n.IsVacuumcmd && !hasOption(n.Options, "analyze") {
			err = cmp.Or(err, error(sqlerr.New(sqlerr.FeatureNotSupported, "ANALYZE option must be specified when a column list is provided")))
		}
		if err == nil {
			err = vacuumOne(sc, strings.ToLower(command), target)
		}
	}
	return err
}

func vacuumOne(sc *scope.Scope, verb string, target *pg.VacuumRelation) error {
	r, err := find(sc, syntax.NameOf(target.Relation))
	switch {
	case err != nil:
	case requireOwner(sc, r) != nil && !sc.Rights.Owns(sc.Database.ID):
		sc.Caller.Warn(sqlerr.New(sqlerr.Warning, "permission denied to %s %q, skipping it", verb, r.Name))
	case !holdsRows(r):
		sc.Caller.Warn(sqlerr.New(sqlerr.Warning, "skipping %q --- cannot %s non-tables or special system tables", r.Name, verb))
	default:
		for _, column := range syntax.Literals(target.VaCols) {
			err = cmp.Or(err, checkColumn(r, column))
		}
	}
	return err
}

func refresh(sc *scope.Scope, n *pg.RefreshMatViewStmt) error {
	if err := sc.Caller.CheckWritable("REFRESH MATERIALIZED VIEW"); err != nil {
		return err
	}
	r, err := find(sc, syntax.NameOf(n.Relation))
	switch {
	case err != nil:
		return err
	case !holdsRows(r):
		return errNoRows(r)
	case r.Kind != catalog.MaterializedView:
		return sqlerr.New(sqlerr.FeatureNotSupported, "%q is not a materialized view", r.Name)
	case n.Concurrent && n.SkipData:
		return sqlerr.New(sqlerr.SyntaxError, "CONCURRENTLY and WITH NO DATA options cannot be used together")
	}
	return requireOwner(sc, r)
}

func errNoRows(r *catalog.Relation) error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not a table or materialized view", r.Name)
}

func reindex(sc *scope.Scope, n *pg.ReindexStmt) error {
	if err := checkOptions("REINDEX", n.Params); err != nil {
		return err
	}
	if n.Relation == nil {
		return cmp.Or(refuseInBlock(sc, "REINDEX of a schema or a database"), reindexAll(sc, n))
	}
	r, err := find(sc, syntax.NameOf(n.Relation))
	switch isIndex := n.Kind == pg.ReindexObjectType_REINDEX_OBJECT_INDEX; {
	case err != nil:
		return err
	case isIndex && r.Kind != catalog.Index:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not an index", r.Name)
	case !isIndex && !holdsRows(r):
		return errNoRows(r)
	}
	return requireOwner(sc, r)
}

func reindexAll(sc *scope.Scope, n *pg.ReindexStmt) error {
	if n.Kind == pg.ReindexObjectType_REINDEX_OBJECT_SCHEMA {
		schema := sc.Names.Schema(n.Name)
		if schema == nil {
			return resolve.ErrNoSchema(n.Name)
		}
		return sc.RequireOwner(schema.ID)
	}
	if n.Name != "" && n.Name != sc.Database.Name {
		return sqlerr.New(sqlerr.FeatureNotSupported, "can only reindex the currently open database")
	}
	return sc.RequireOwner(sc.Database.ID)
}

func tune(sc *scope.Scope, n *parse.Tune) error {
	if err := sc.Caller.CheckWritable("ALTER " + string(n.Object)); err != nil {
		return err
	}
	r, err := find(sc, n.Name)
	switch {
	case n.IfExists && (sqlerr.Is(err, sqlerr.UndefinedTable) || sqlerr.Is(err, sqlerr.InvalidSchemaName)):
		sc.Caller.Notice("%v, skipping", err)
		return nil
	case err != nil:
		return err
	case resolve.ObjectOf(r.Kind) != n.Object && r.Kind != catalog.MaterializedView:
		return sqlerr.New(sqlerr.WrongObjectType, "this form of ALTER %s does not apply to %s %q", n.Object, resolve.KindName(r), r.Name)
	case n.Column != "":
		return cmp.Or(requireOwner(sc, r), checkColumn(r, n.Column))
	}
	return requireOwner(sc, r)
}
