package frontend

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func findColumn(r *catalog.Relation, name string) (int, error) {
	if i := slices.IndexFunc(r.Columns, func(c catalog.Column) bool { return c.Name == name && !c.Dropped }); i >= 0 {
		return i, nil
	}
	return 0, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, r.Name)
}

func checkColumnFree(r *catalog.Relation, name string) error {
	if _, err := findColumn(r, name); err == nil {
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", name, r.Name)
	}
	return nil
}

func (d *draft) renameColumn(r *catalog.Relation, action parse.RenameColumn) error {
	if r.Connector != nil || r.Kind != catalog.Table && r.Kind != catalog.View && r.Kind != catalog.MaterializedView {
		return sqlerr.Unsupported("renaming a column of %s %q", kindName(r), r.Name)
	}
	i, err := findColumn(r, action.From)
	if err != nil {
		return err
	}
	if r.Columns[i].Hidden {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot rename hidden column %q", action.From)
	}
	if err := checkColumnFree(r, action.To); err != nil {
		return err
	}
	r.Columns[i].Name = action.To
	if r.Kind == catalog.Table {
		r.Definition = tableDefinition(r)
	}
	return nil
}

func (d *draft) addColumn(r *catalog.Relation, action parse.AddColumn) error {
	if err := checkColumnFree(r, action.Column.Name); err != nil {
		d.change.Relations = nil
		return d.skip(action.IfNotExists, err, sqlerr.DuplicateColumn)
	}
	wider, err := bind.AddColumn(d.binding(), r, action.Column)
	if err != nil {
		return err
	}
	if err := checkWebhookColumns(wider); err != nil {
		return err
	}
	if r.Connector != nil {
		_, err = d.validateSource(wider)
	}
	if err == nil && r.Kind == catalog.Table {
		if err = d.fillOldRows(r, &wider.Columns[len(wider.Columns)-1]); err == nil {
			d.startJob(wider, optimize.Table(wider))
		}
	}
	*r = *wider
	r.Definition = tableDefinition(r)
	return err
}

// fillOldRows sets the one value that a new column has in the rows that are already there.
func (d *draft) fillOldRows(table *catalog.Relation, column *catalog.Column) error {
	switch {
	case column.Generated != nil:
		return sqlerr.Unsupported("adding a generated column to a table")
	case column.Default != nil && column.Default.Volatility() == expr.Volatile:
		return sqlerr.Unsupported("adding a column with a volatile default")
	case column.Default != nil:
		value, err := expr.Evaluate(d.evaluation(nil), column.Default)
		if err != nil {
			return err
		}
		if !value.Null {
			column.Missing = &value
		}
	}
	if !column.NotNull || column.Missing != nil {
		return nil
	}
	if d.fedByJob(table) {
		return sqlerr.Unsupported("adding a NOT NULL column without a default to a table that a connector or sink writes to")
	}
	d.change.Seen = &catalog.LastWrite{Table: table.ID, Epoch: uint64(d.snapshot.State().Job(table.ID).LastWrite)}
	if err := d.snapshot.Await(d.session.cancel, []catalog.ID{table.ID}, false); err != nil {
		return err
	}
	return forEach(d.snapshot.Scan(table, []int{0}, nil), func(*types.Chunk) error { return errHasNulls(table, *column) })
}

func errHasNulls(table *catalog.Relation, column catalog.Column) error {
	return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", column.Name, table.Name).
		WithHint("Give the column a default.")
}

// fedByJob reports whether a table gets rows that no statement checks.
func (sc *scope) fedByJob(table *catalog.Relation) bool {
	return table.Connector != nil || table.Mirror != nil || table.Webhook != nil || sc.Catalog.SinksInto(table.ID) != nil
}

func (d *draft) dropColumn(table *catalog.Relation, action parse.DropColumn) error {
	i, err := findColumn(table, action.Column)
	if err != nil {
		d.change.Relations = nil
		return d.skip(action.IfExists, err, sqlerr.UndefinedColumn)
	}
	what := fmt.Sprintf("column %s of table %s", parse.QuoteIdent(action.Column), d.RelationName(table))
	if use := ownUse(table, i); use != "" {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because %s depends on it", what, use)
	}
	readers, err := d.readersOf(table, i)
	if err != nil {
		return err
	}
	d.change.Drop = d.withDependants(readers)
	table.Columns[i] = catalog.Column{Name: fmt.Sprintf("........pg.dropped.%d........", i+1), Type: table.Columns[i].Type, Hidden: true, Dropped: true}
	table.Version++
	table.Definition = tableDefinition(table)
	d.startJob(table, optimize.Table(table))
	return d.checkCascade(what, d.change.Drop, action.Cascade)
}

// ownUse names the part of a table's definition that needs a column, if any does.
func ownUse(table *catalog.Relation, column int) string {
	switch w := table.Watermark; {
	case slices.ContainsFunc(table.Layout.Key, func(key types.SortKey) bool { return key.Column == column }):
		return "the primary key"
	case table.Webhook != nil && table.Webhook.WholeBody && column == 0:
		return "the webhook"
	case slices.Contains(table.Conflict.VersionColumns, column):
		return "the table's conflict action"
	case w != nil && (w.Column == column || reads(w.Expr, column)):
		return "the watermark"
	}
	for _, other := range table.Columns {
		if reads(other.Generated, column) {
			return "generated column " + parse.QuoteIdent(other.Name)
		}
	}
	return ""
}

func reads(e *expr.Expr, column int) bool {
	return e != nil && (e.Op == expr.OpColumn && e.Index == column ||
		slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return reads(arg, column) }))
}

// readersOf returns the views, indexes and sinks that read a column of a table.
func (sc *scope) readersOf(table *catalog.Relation, column int) (readers []catalog.ID, err error) {
	for _, id := range sc.withDependants([]catalog.ID{table.ID}) {
		switch r := sc.Catalog.Relation(id); {
		case r == nil:
		case r.Index != nil:
			if r.Index.Relation == table.ID && slices.ContainsFunc(r.Index.Columns, func(e *expr.Expr) bool { return reads(e, column) }) {
				readers = append(readers, id)
			}
		case r.Query != nil:
			q, err := logical.Decode(r.Query, sc.RelationByID)
			if err != nil {
				return nil, err
			}
			if read := logical.ColumnsRead(q, table.ID); column < len(read) && read[column] {
				readers = append(readers, id)
			}
		}
	}
	return readers, nil
}
