package catalog

import "github.com/freshet-db/freshet/db/expr"

// UniqueKey returns a table's primary key or an index's declared keys, over a whole row of the table.
func (r *Relation) UniqueKey() (keys []*expr.Expr) {
	for i, key := range r.Layout.Key {
		if r.Index == nil {
			keys = append(keys, expr.Column(key.Column, r.Columns[key.Column].Type))
		} else if i < r.Index.DeclaredKeys {
			keys = append(keys, r.Index.Columns[key.Column])
		}
	}
	return keys
}
