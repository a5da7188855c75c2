package frontend

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/system"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// showColumns returns the result columns of EXPLAIN, DESCRIBE or SHOW of objects; otherwise nil.
func showColumns(statement parse.Statement) []types.Field {
	object := parse.Column
	switch n := statement.(type) {
	case *parse.Explain:
		return textColumns("QUERY PLAN")
	case *parse.ShowJobs:
		return jobColumns
	case *parse.CancelJobs:
		return jobIDColumns
	case *parse.ShowCreate:
		return textColumns("Name", "Create Sql")
	case *parse.ShowObjects:
		object = n.Object
	case *parse.Describe:
	default:
		return nil
	}
	switch object {
	case parse.Column:
		return textColumns("Name", "Type", "Is Hidden", "Description")
	case parse.Index:
		return textColumns("Name", "On", "Key", "Include", "Distributed By")
	}
	return textColumns("Name")
}

func (s *Session) show(statement parse.Statement) (*result, error) {
	var rows [][]string
	err := s.inScope(func(sc *scope) (err error) {
		switch n := statement.(type) {
		case *parse.ShowCreate:
			rows, err = sc.showCreate(n)
		case *parse.Describe:
			rows, err = sc.describeRelation(n.Name)
		case *parse.ShowObjects:
			rows, err = sc.showObjects(n)
			if err == nil && n.Like != nil {
				rows, err = sc.like(rows, *n.Like)
			} else if err == nil && n.Where != nil {
				rows, err = sc.where(rows, showColumns(n), n.Where)
			}
		}
		return err
	})
	return textResult("SHOW", showColumns(statement), rows), err
}

func (sc *scope) like(rows [][]string, pattern string) (kept [][]string, err error) {
	text := func(s string) *expr.Expr { return expr.Const(types.TextDatum(s), types.Text) }
	for _, row := range rows {
		test, err := expr.Call("~~", text(row[0]), text(pattern))
		if err != nil {
			return nil, err
		}
		matches, err := expr.Evaluate(sc.evaluation(nil), test)
		if err != nil {
			return nil, err
		}
		if matches.Int != 0 {
			kept = append(kept, row)
		}
	}
	return kept, nil
}

func (sc *scope) where(rows [][]string, columns []types.Field, condition *pg.Node) (kept [][]string, err error) {
	bound, err := bind.ShowCondition(sc.binding(), columns, condition)
	if err != nil {
		return nil, err
	}
	test, err := expr.Compile(bound)
	if err != nil {
		return nil, err
	}
	// The listing is one chunk.
	err = forEach(textResult("", columns, rows).rows, func(c *types.Chunk) error {
		passed, failed, err := test.Filter(sc.evaluation(nil), c, nil)
		for _, row := range passed {
			kept = append(kept, rows[row])
		}
		return firstError(failed, err)
	})
	return kept, err
}

func (sc *scope) showObjects(n *parse.ShowObjects) (rows [][]string, err error) {
	switch {
	case n.Object == parse.Column || n.Object == parse.Index && n.From != nil:
		return sc.showParts(n.Object, *n.From)
	case n.Object == parse.Database:
		for _, database := range sc.Catalog.Databases {
			rows = append(rows, []string{database.Name})
		}
	case n.Object == parse.Schema:
		for _, schema := range sc.Schemas() {
			rows = append(rows, []string{schema.Name})
		}
	default:
		rows, err = sc.showMembers(n)
	}
	slices.SortStableFunc(rows, slices.Compare)
	return rows, err
}

// showMembers lists the relations or functions of a schema, or those that need no qualifier.
func (sc *scope) showMembers(n *parse.ShowObjects) (rows [][]string, err error) {
	schemas := slices.DeleteFunc(slices.Clone(sc.Path()), system.IsSystemSchema)
	if n.From != nil {
		schemas = []*catalog.Schema{sc.Schema(n.From.Name)}
		if schemas[0] == nil {
			return nil, errNoSchema(n.From.Name)
		}
	}
	listed := func(id catalog.ID) bool {
		return slices.ContainsFunc(schemas, func(s *catalog.Schema) bool { return s.ID == id })
	}
	for _, secret := range sc.Catalog.Secrets {
		if n.Object == parse.Secret && listed(secret.Schema) {
			rows = append(rows, []string{secret.Name})
		}
	}
	for _, f := range sc.Catalog.Functions {
		if n.Object == parse.Function && listed(f.Schema) {
			rows = append(rows, []string{signature(f.Name, f.ArgTypes)})
		}
	}
	for _, r := range sc.Relations() {
		switch {
		case !listed(r.Schema) || sc.snapshot.Creating(r.ID):
		case r.Kind == catalog.Index && n.Object == parse.Index:
			rows = append(rows, sc.indexRow(r))
		case objects[r.Kind] == n.Object || r.Kind == catalog.System && n.Object == parse.Table:
			rows = append(rows, []string{r.Name})
		}
	}
	return rows, nil
}

func (sc *scope) showParts(object parse.Object, of parse.Name) (rows [][]string, err error) {
	r, err := sc.find(of)
	if err != nil {
		return nil, err
	}
	if object == parse.Column {
		return columnRows(r), nil
	}
	for _, index := range sc.Catalog.Indexes(r.ID) {
		rows = append(rows, sc.indexRow(index))
	}
	return rows, nil
}

func columnRows(r *catalog.Relation) (rows [][]string) {
	for _, column := range r.Columns {
		if !column.Dropped {
			rows = append(rows, []string{column.Name, column.Type.String(), strconv.FormatBool(column.Hidden), cmp.Or(column.Comment, nullText)})
		}
	}
	return rows
}

func (sc *scope) indexRow(index *catalog.Relation) []string {
	on := sc.Catalog.Relation(index.Index.Relation)
	format := func(column int) string {
		return index.Index.Columns[column].Format(func(i int) string { return on.Columns[i].Name })
	}
	var keys, included, distribution []string
	declared := index.Layout.Key[:index.Index.DeclaredKeys]
	for i, key := range declared {
		direction := " ASC"
		if key.Descending {
			direction = " DESC"
		}
		keys = append(keys, format(key.Column)+direction)
		if i < index.Layout.Distribution {
			distribution = append(distribution, format(key.Column))
		}
	}
	for i, column := range index.Columns {
		if !column.Hidden && !slices.ContainsFunc(declared, func(key types.SortKey) bool { return key.Column == i }) {
			included = append(included, format(i))
		}
	}
	return []string{index.Name, on.Name, strings.Join(keys, ", "), strings.Join(included, ", "), strings.Join(distribution, ", ")}
}

func (sc *scope) describeRelation(name parse.Name) ([][]string, error) {
	r, err := sc.find(name)
	if err != nil {
		return nil, err
	}
	rows := columnRows(r)
	add := func(name, value string) { rows = append(rows, []string{name, value, nullText, nullText}) }
	var key []string
	for _, k := range r.Layout.Key {
		key = append(key, r.Columns[k.Column].Name)
	}
	if r.Layout.Unique && key != nil {
		add("primary key", strings.Join(key, ", "))
	}
	if n := r.Layout.Distribution; n > 0 {
		add("distribution key", strings.Join(key[:n], ", "))
	}
	for _, index := range sc.Catalog.Indexes(r.ID) {
		row := sc.indexRow(index)
		add(index.Name, "index("+row[2]+") include("+row[3]+") distributed by("+row[4]+")")
	}
	return append(rows, []string{"table description", r.Name, nullText, cmp.Or(r.Comment, nullText)}), nil
}

func (sc *scope) showCreate(n *parse.ShowCreate) (rows [][]string, err error) {
	if n.Object == parse.Function {
		for _, f := range sc.Functions(n.Name.Schema, n.Name.Name) {
			rows = append(rows, []string{sc.Catalog.Schema(f.Schema).Name + "." + f.Name, f.Definition})
		}
		if rows == nil {
			return nil, sqlerr.New(sqlerr.UndefinedFunction, "function %q does not exist", qualified(n.Name))
		}
		return rows, nil
	}
	r, err := sc.findAs(n.Object, n.Name)
	if err != nil {
		return nil, err
	}
	return [][]string{{sc.Catalog.Schema(r.Schema).Name + "." + r.Name, parse.Normalize(sc.Redacted(r).Definition)}}, nil
}
