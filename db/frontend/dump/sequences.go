package dump

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl/sqltext"
	"github.com/freshet-db/freshet/db/sql/parse"
)

// isIdentity reports whether an object is the sequence of an identity column.
func (w *writer) isIdentity(id catalog.ID) bool {
	r := w.catalog.Relation(id)
	return r != nil && r.Kind == catalog.Sequence && w.catalog.IdentityOf(r) != nil
}

// sequence creates a sequence, unless its identity column does. The table that owns it may come later.
func (w *writer) sequence(r *catalog.Relation) {
	w.started[r.ID] = true
	if !w.isIdentity(r.ID) {
		w.add("CREATE SEQUENCE %s AS %s %s", w.name(r.ID), r.Counter.Type, sqltext.SequenceOptions(r.Counter))
		w.written = append(w.written, r.ID)
	}
}

// columnsWithoutIdentity returns a table's columns as CREATE TABLE is to declare them. Their defaults name
// sequences with their schemas.
func (w *writer) columnsWithoutIdentity(table *catalog.Relation) []catalog.Column {
	columns := slices.Clone(table.Columns)
	for i, column := range columns {
		if column.Identity != catalog.NoIdentity {
			columns[i].Identity, columns[i].Default = catalog.NoIdentity, nil
		} else if column.Default != nil {
			columns[i].Default = catalog.WithSequenceNames(column.Default, w.name)
		}
	}
	return columns
}

// identities makes a table's identity columns so, with their sequences' names and options.
func (w *writer) identities(table *catalog.Relation) {
	for _, column := range table.Columns {
		if sequence := w.catalog.Relation(column.IdentitySequence()); sequence != nil {
			w.add("ALTER %s ALTER %s ADD%s (SEQUENCE NAME %s %s)", w.reference(table.ID), parse.QuoteIdent(column.Name),
				sqltext.IdentityKeywords(column.Identity), w.name(sequence.ID), sqltext.SequenceOptions(sequence.Counter))
			w.written = append(w.written, sequence.ID)
		}
	}
}

// ownedBy ties a sequence to its column. Both must have their owners by then.
func (w *writer) ownedBy(id catalog.ID) {
	r := w.catalog.Relation(id)
	if r == nil || r.Kind != catalog.Sequence || r.Counter.OwnedBy == nil || w.isIdentity(id) {
		return
	}
	table := w.catalog.Relation(r.Counter.OwnedBy.Table)
	w.add("ALTER %s OWNED BY %s.%s", w.reference(id), w.name(table.ID), parse.QuoteIdent(table.Columns[r.Counter.OwnedBy.Column].Name))
}
