package resolve

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// PrimaryIndexIDs is added to a table's id to give the id of its PrimaryIndex.
const PrimaryIndexIDs catalog.ID = 1 << 30

// PrimaryIndex describes a table's declared primary key as the index that PostgreSQL would have
// built for it. It is nil for any other relation.
func PrimaryIndex(r *catalog.Relation) *catalog.Relation {
	if r == nil || r.Kind != catalog.Table {
		return nil
	}
	index := &catalog.Relation{
		ID:     PrimaryIndexIDs + r.ID,
		Schema: r.Schema,
		Name:   r.PrimaryKeyName(),
		Kind:   catalog.Index,
		Index:  &catalog.IndexOn{Relation: r.ID, Unique: true, Constraint: true, Primary: true},
	}
	for i, key := range r.Layout.Key {
		column := r.Columns[key.Column]
		if column.Hidden {
			return nil
		}
		index.Columns = append(index.Columns, catalog.Column{Name: column.Name, Type: column.Type})
		index.Layout.Key = append(index.Layout.Key, types.SortKey{Column: i, Order: key.Order})
		index.Index.Columns = append(index.Index.Columns, expr.Column(key.Column, column.Type))
		index.Index.DeclaredKeys++
	}
	return index
}

// Class finds a row of pg_class by name: a relation, or the PrimaryIndex of a table. It returns nil if there
// is none.
func (ns *Names) Class(schema, name string) *catalog.Relation {
	if r := ns.lookUp(schema, name); r != nil {
		return r
	}
	for _, r := range ns.Relations() {
		if r.Kind == catalog.Table && r.PrimaryKeyName() == name && ns.lookUp(schema, r.Name) == r {
			return PrimaryIndex(r)
		}
	}
	return nil
}
