package ddl

import (
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const onErrorOption = "on_error"

// relationOfQuery returns a relation that holds a query's result. The query is kept for every kind, since
// DROP COLUMN must know which columns it reads.
func relationOfQuery(
	o bind.Options, kind catalog.Kind, name, definition string, query *pg.Node, columns []string,
) (*catalog.Relation, *logical.Query, error) {
	q, err := bind.View(o, query, columns)
	if err != nil {
		return nil, nil, err
	}
	r := &catalog.Relation{
		Kind:       kind,
		Name:       name,
		Definition: definition,
		Columns:    bind.Columns(q),
		DependsOn:  slices.Clone(q.DependsOn),
	}
	r.Query, err = logical.Encode(q)
	return r, q, err
}

// viewBinding returns the options for the query of a view, which may replace the one that has its name.
func viewBinding(tx *catalogtxn.Txn, schemaName, name string) bind.Options {
	o := tx.Scope.Binding()
	if schema, err := tx.Scope.Names.UserSchema(schemaName); err == nil {
		if old := tx.Scope.Catalog.FindRelation(schema.ID, name); old != nil {
			o.Replaced = old.Columns
		}
	}
	return o
}

func createView(tx *catalogtxn.Txn, n *pg.ViewStmt, text string) error {
	if len(n.Options) > 0 || n.WithCheckOption > pg.ViewCheckOption_NO_CHECK_OPTION {
		return sqlerr.Unsupported("a view with options")
	}
	view, _, err := relationOfQuery(viewBinding(tx, n.View.Schemaname, n.View.Relname), catalog.View, n.View.Relname, text, n.Query, syntax.Literals(n.Aliases))
	if err != nil {
		return err
	}
	name, err := syntax.NewName(n.View)
	if err == nil && n.View.Relpersistence != "t" && slices.ContainsFunc(view.DependsOn, tx.Scope.Catalog.InTemporarySchema) {
		tx.Notice("view %q will be a temporary view", name.Name)
		name, err = name.AsTemporary()
	}
	if err != nil {
		return err
	}
	schema, err := schemaForNew(tx, name, false)
	switch {
	case n.Replace && sqlerr.Is(err, sqlerr.DuplicateTable):
		return replaceView(tx, name, view)
	case err != nil:
		return err
	}
	return tx.Create(view, schema.ID)
}

// checkReplaceable refuses to redefine a function that others have inlined.
func checkReplaceable(tx *catalogtxn.Txn, id catalog.ID) error {
	sc := tx.Scope
	if all := catalogtxn.WithDependants(sc, []catalog.ID{id}); len(all) > 1 {
		return sqlerr.Unsupported("replacing %s while other objects depend on it", sc.Names.Describe(id)).
			WithDetail("%s", sc.Names.ListDependants(all[1:])).
			WithHint("Drop them first, and create them again afterwards.")
	}
	return nil
}

// setOptions applies the WITH list of a materialized view or index.
func setOptions(r *catalog.Relation, options parse.Options) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if name != onErrorOption {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized option %q", name).
				WithHint("A view or index takes %s and, when it is created, %s.", onErrorOption, strings.Join(withOptions, ", "))
		}
		value := strings.ToLower(options[name])
		if value != "null" && value != "fail" {
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", name, options[name]).
				WithHint("Accepted: 'fail', 'null'.")
		}
		r.NullOnError = value == "null"
	}
	return nil
}

func timeZone(tx *catalogtxn.Txn) string { return tx.Scope.Caller.Settings.Get(settings.TimeZone) }

func createMaterializedView(tx *catalogtxn.Txn, n *parse.CreateMaterializedView) error {
	schema, err := schemaForNew(tx, n.Name, n.IfNotExists)
	if schema == nil {
		return err
	}
	return addMaterializedView(tx, n, schema)
}

func addMaterializedView(tx *catalogtxn.Txn, n *parse.CreateMaterializedView, schema *catalog.Schema) error {
	view, q, err := relationOfQuery(viewBinding(tx, schema.Name, n.Name.Name), catalog.MaterializedView, n.Name.Name, n.Text(), n.Query, n.Columns)
	if err != nil {
		return err
	}
	if err := setOptions(view, n.With); err != nil {
		return err
	}
	if ordersInVain(n.Query.GetSelectStmt()) {
		tx.Notice("ORDER BY in a materialized view does not order later reads of it")
	}
	q.EmitOnWindowClose = n.EmitOnWindowClose
	planned, err := optimize.MaterializedView(q, streamStatistics{tx.Scope}, timeZone(tx))
	if err != nil {
		return err
	}
	view.Layout = planned.Layout
	view.AppendOnly = planned.AppendOnly
	view.Columns = append(view.Columns, planned.Hidden...)
	view.Watermarked = planned.Watermarked
	return createWithJob(tx, view, schema, planned.Job)
}

// createWithJob creates a relation with its job. It depends on all that the job's plan reads.
func createWithJob(tx *catalogtxn.Txn, r *catalog.Relation, schema *catalog.Schema, job *plan.Job) error {
	for _, fragment := range job.Fragments {
		for _, id := range fragment.Root.Relations() {
			if !slices.Contains(r.DependsOn, id) {
				r.DependsOn = append(r.DependsOn, id)
			}
		}
	}
	if err := tx.Create(r, schema.ID); err != nil {
		return err
	}
	tx.StartJob(r, job)
	return nil
}

// streamStatistics is the optimizer's view of a scope when it plans a job.
type streamStatistics struct{ scope *scope.Scope }

func (s streamStatistics) Interrupted() error { return s.scope.Interrupted() }

func (s streamStatistics) RelationByID(id catalog.ID) *catalog.Relation {
	return s.scope.Names.RelationByID(id)
}

func (s streamStatistics) EstimateRows(id catalog.ID) float64 { return s.scope.EstimateRows(id) }

// Indexes offers a job no indexes. A job reads its inputs whole, and one that read an index would stand in
// the way of dropping it.
func (streamStatistics) Indexes(catalog.ID) []*catalog.Relation { return nil }

// ordersInVain reports whether a query has an ORDER BY that does not choose which rows it has.
func ordersInVain(q *pg.SelectStmt) bool {
	return len(q.GetSortClause()) > 0 && q.LimitCount == nil && q.LimitOffset == nil && q.DistinctClause == nil
}
