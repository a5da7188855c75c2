package frontend

import (
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const onErrorOption = "on_error"

// derive returns a relation that holds a query's result. The query is kept for every kind, since
// DROP COLUMN must know which columns it reads.
func (d *draft) derive(kind catalog.Kind, name, definition string, query *pg.Node, columns []string) (*catalog.Relation, *logical.Query, error) {
	q, err := bind.View(d.binding(), query, columns)
	if err != nil {
		return nil, nil, err
	}
	r := &catalog.Relation{Kind: kind, Name: name, Definition: definition, Columns: bind.Columns(q), DependsOn: slices.Clone(q.DependsOn)}
	r.Query, err = logical.Encode(q)
	return r, q, err
}

func (d *draft) createView(n *pg.ViewStmt, text string) error {
	switch {
	case n.View.Relpersistence == "t":
		return sqlerr.Unsupported("a temporary view")
	case len(n.Options) > 0 || n.WithCheckOption > pg.ViewCheckOption_NO_CHECK_OPTION:
		return sqlerr.Unsupported("a view with options")
	}
	name := nameOf(n.View)
	schema, err := d.home(name, false)
	replacing := n.Replace && sqlerr.Is(err, sqlerr.DuplicateTable)
	if err != nil && !replacing {
		return err
	}
	view, _, err := d.derive(catalog.View, name.Name, text, n.Query, names(n.Aliases))
	switch {
	case err != nil:
		return err
	case replacing:
		return d.replaceView(name, view)
	}
	return d.create(view, schema.ID)
}

func (d *draft) replaceView(name parse.Name, view *catalog.Relation) error {
	schema, err := d.userSchema(name.Schema)
	if err != nil {
		return err
	}
	name.Schema = schema.Name
	old, err := d.findAs(parse.View, name)
	if err != nil {
		return err
	}
	if slices.Contains(view.DependsOn, old.ID) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "view %q cannot read itself", old.Name)
	}
	if err := d.checkReplaceable(old.ID); err != nil {
		return err
	}
	for i, column := range old.Columns {
		if i >= len(view.Columns) || view.Columns[i].Name != column.Name || !view.Columns[i].Type.SameValues(column.Type) {
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop, rename or change the type of view column %q", column.Name)
		}
	}
	view.ID, view.Schema, view.Comment = old.ID, old.Schema, old.Comment
	d.change.Relations = append(d.change.Relations, view)
	return nil
}

// checkReplaceable refuses to redefine a view or function that others have inlined.
func (d *draft) checkReplaceable(id catalog.ID) error {
	if all := d.withDependants([]catalog.ID{id}); len(all) > 1 {
		return sqlerr.Unsupported("replacing %s while other objects depend on it", d.describe(id)).
			WithDetail("%s", d.dependencies(all[1:])).WithHint("Drop them first, and create them again afterwards.")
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
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", name, options[name]).WithHint("Accepted: 'fail', 'null'.")
		}
		r.NullOnError = value == "null"
	}
	return nil
}

func (d *draft) zone() string { return d.session.settings.get(settings.TimeZone) }

func (d *draft) createMaterializedView(n *parse.CreateMaterializedView) error {
	schema, err := d.home(n.Name, n.IfNotExists)
	if schema == nil {
		return err
	}
	return d.addMaterializedView(n, schema)
}

func (d *draft) addMaterializedView(n *parse.CreateMaterializedView, schema *catalog.Schema) error {
	view, q, err := d.derive(catalog.MaterializedView, n.Name.Name, n.Text(), n.Query, n.Columns)
	if err != nil {
		return err
	}
	if err := setOptions(view, n.With); err != nil {
		return err
	}
	if query := n.Query.GetSelectStmt(); len(query.GetSortClause()) > 0 && query.LimitCount == nil && query.LimitOffset == nil && query.DistinctClause == nil {
		d.notice("ORDER BY in a materialized view does not order later reads of it")
	}
	q.EmitOnWindowClose = n.EmitOnWindowClose
	planned, err := optimize.MaterializedView(q, streamStatistics{d.scope}, d.zone())
	if err != nil {
		return err
	}
	view.Layout, view.AppendOnly, view.Columns = planned.Layout, planned.AppendOnly, append(view.Columns, planned.Hidden...)
	view.Watermarked = planned.Watermarked
	return d.createWithJob(view, schema, planned.Job)
}

func (d *draft) createWithJob(r *catalog.Relation, schema *catalog.Schema, job *plan.Job) error {
	for _, fragment := range job.Fragments {
		for _, id := range fragment.Root.Relations() {
			if !slices.Contains(r.DependsOn, id) {
				r.DependsOn = append(r.DependsOn, id)
			}
		}
	}
	if err := d.create(r, schema.ID); err != nil {
		return err
	}
	d.startJob(r, job)
	return nil
}

// streamStatistics offers a job no indexes: it reads its inputs whole, and one that read an index
// would stand in the way of dropping it.
type streamStatistics struct{ *scope }

func (streamStatistics) Indexes(catalog.ID) []*catalog.Relation { return nil }
