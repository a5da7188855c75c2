package txn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
)

// AppendRowKey appends bytes that are equal exactly when whole rows have the same key.
func AppendRowKey(dst []byte, table *catalog.Relation, c *types.Chunk, row int) []byte {
	for _, key := range table.Layout.Key {
		dst = types.AppendKey(dst, c.Columns[key.Column], row, types.Order{})
	}
	return dst
}

// appendKey is AppendRowKey for a chunk of the key columns.
func appendKey(dst []byte, keys *types.Chunk, row int) []byte {
	for _, column := range keys.Columns {
		dst = types.AppendKey(dst, column, row, types.Order{})
	}
	return dst
}

// KeysOf returns the key columns of some whole rows.
func KeysOf(table *catalog.Relation, rows *types.Chunk) *types.Chunk {
	return rows.Project(table.Layout.KeyColumns())
}

// keysAt returns the key columns of the rows at some points.
func keysAt(table *catalog.Relation, points []rowstore.Range) *types.Chunk {
	keys := types.NewChunk(table.TypesOf(table.Layout.KeyColumns()), len(points))
	for _, point := range points {
		keys.AppendRow(types.Insert, point.Prefix)
	}
	return keys
}

// EachSortKey encodes each of a table's keys so that they sort by vnode first, as its stored rows do. The bytes
// last until the next visit.
func EachSortKey(table *catalog.Relation, keys *types.Chunk, visit func(row int, key []byte) error) error {
	var key []byte
	for row, vnode := range types.VNodesOf(nil, keys.Columns[:table.Layout.Distribution], keys.Rows) {
		key = appendKey(append(key[:0], vnode), keys, row)
		if err := visit(row, key); err != nil {
			return err
		}
	}
	return nil
}

// appendPrefixKey is AppendRowKey for the values of leading key columns.
func appendPrefixKey(dst []byte, r *catalog.Relation, prefix []types.Datum) []byte {
	for i, value := range prefix {
		dst = types.AppendKey(dst, types.Repeat(keyType(r, i), value, 1), 0, types.Order{})
	}
	return dst
}

func keyType(r *catalog.Relation, i int) types.Type { return r.Columns[r.Layout.Key[i].Column].Type }

// PointOf returns the range that holds only the key of a whole row.
func PointOf(table *catalog.Relation, c *types.Chunk, row int) (point rowstore.Range) {
	for _, key := range table.Layout.Key {
		point.Prefix = append(point.Prefix, c.Columns[key.Column].Datum(row))
	}
	return point
}

func inAnyRange(table *catalog.Relation, row []types.Datum, ranges []rowstore.Range) bool {
	return slices.ContainsFunc(ranges, func(keys rowstore.Range) bool { return inRange(table, row, keys) })
}

// inRange reports whether a whole row's key lies in a range. A NULL lies in none.
func inRange(table *catalog.Relation, row []types.Datum, keys rowstore.Range) bool {
	keyValue := func(i int) types.Datum { return row[table.Layout.Key[i].Column] }
	for i, wanted := range keys.Prefix {
		if value := keyValue(i); value.Null || types.Compare(keyType(table, i), value, wanted) != 0 {
			return false
		}
	}
	if keys.Lower == nil && keys.Upper == nil {
		return true
	}
	next := len(keys.Prefix)
	value := keyValue(next)
	if value.Null {
		return false
	}
	if keys.Lower != nil {
		if order := types.Compare(keyType(table, next), value, *keys.Lower); order < 0 || order == 0 && !keys.LowerIncluded {
			return false
		}
	}
	if keys.Upper != nil {
		if order := types.Compare(keyType(table, next), value, *keys.Upper); order > 0 || order == 0 && !keys.UpperIncluded {
			return false
		}
	}
	return true
}

// AllColumns returns the positions of all of a relation's columns, hidden ones too.
func AllColumns(r *catalog.Relation) []int { return Positions(0, len(r.Columns)) }

// Positions returns n consecutive column positions.
func Positions(from, n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = from + i
	}
	return numbers
}

// UniqueKey encodes a row of what a unique index's ClaimedKey gives. A key that can equal no other gives "": that
// of a row which the index leaves out, and usually one with a NULL.
func UniqueKey(index *catalog.Relation, keys *types.Chunk, row int) string {
	declared := index.Index.DeclaredKeys
	if index.Index.Where != nil {
		if held := keys.Columns[declared].Datum(row); held.Null || held.Int == 0 {
			return ""
		}
	}
	var key []byte
	for _, column := range keys.Columns[:declared] {
		if column.IsNull(row) && !index.Index.NullsNotDistinct {
			return ""
		}
		key = types.AppendKey(key, column, row, types.Order{})
	}
	return string(key)
}

// DeclaredKeys returns the positions, in an index, of the key columns that CREATE INDEX listed.
func DeclaredKeys(index *catalog.Relation) (columns []int) {
	for _, key := range index.Layout.Key[:index.Index.DeclaredKeys] {
		columns = append(columns, key.Column)
	}
	return columns
}

// IsRowID reports whether a column is the hidden key of a table that declares none.
func IsRowID(column catalog.Column) bool { return column.Hidden && column.Name == catalog.RowIDColumn }
