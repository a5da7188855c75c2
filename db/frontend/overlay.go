package frontend

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
)

// overlay is a transaction's writes to one table, by key. Writes are kept as they were made and
// replayed over the stored row, because an insert's effect depends on the row that it meets.
// It only grows, so a copy of the struct is a view of it at that moment.
type overlay struct {
	chunks []*types.Chunk
	// keys are in the order of their first edit.
	keys  []string
	edits map[string][]edit
}

type edit struct{ chunk, row int32 }

func (o *overlay) add(table *catalog.Relation, c *types.Chunk) {
	var key []byte
	for row := range c.Rows {
		key = appendRowKey(key[:0], table, c, row)
		name := string(key)
		edits, known := o.edits[name]
		if !known {
			o.keys = append(o.keys, name)
		}
		o.edits[name] = append(edits, edit{int32(len(o.chunks)), int32(row)})
	}
	o.chunks = append(o.chunks, c)
}

// appendRowKey appends bytes that are equal exactly when whole rows have the same key.
func appendRowKey(dst []byte, table *catalog.Relation, c *types.Chunk, row int) []byte {
	for _, key := range table.Layout.Key {
		dst = types.AppendKey(dst, c.Columns[key.Column], row, types.Order{})
	}
	return dst
}

// appendPrefixKey is appendRowKey for the values of leading key columns.
func appendPrefixKey(dst []byte, r *catalog.Relation, prefix []types.Datum) []byte {
	for i, value := range prefix {
		dst = types.AppendKey(dst, types.Repeat(keyType(r, i), value, 1), 0, types.Order{})
	}
	return dst
}

func keyType(r *catalog.Relation, i int) types.Type { return r.Columns[r.Layout.Key[i].Column].Type }

// replay returns the row that the edits leave in place of a stored one. Nil is no row.
func (o *overlay) replay(table *catalog.Relation, edits []edit, row []types.Datum) []types.Datum {
	end := len(edits)
	for end > 0 && int(edits[end-1].chunk) >= len(o.chunks) {
		end--
	}
	// Nothing before the last delete or overwrite matters.
	start := max(end-1, 0)
	for start > 0 && o.chunks[edits[start].chunk].Op(int(edits[start].row)) == types.Insert {
		start--
	}
	for _, e := range edits[start:end] {
		switch c := o.chunks[e.chunk]; c.Op(int(e.row)) {
		case types.Insert:
			row = resolveConflict(table, row, c.Row(int(e.row)))
		case types.UpdateInsert:
			row = c.Row(int(e.row))
		default:
			row = nil
		}
	}
	return row
}

// resolveConflict applies a table's ON CONFLICT action to an inserted row, which it may change.
func resolveConflict(table *catalog.Relation, old, inserted []types.Datum) []types.Datum {
	switch {
	case old == nil:
		return inserted
	case table.Conflict.Action == catalog.Ignore || !supersedes(table, inserted, old):
		return old
	case table.Conflict.Action == catalog.UpdateIfNotNull:
		for i, value := range inserted {
			if value.Null {
				inserted[i] = old[i]
			}
		}
	}
	return inserted
}

func supersedes(table *catalog.Relation, inserted, old []types.Datum) bool {
	for _, i := range table.Conflict.VersionColumns {
		if inserted[i].Null || old[i].Null {
			return !inserted[i].Null
		}
		if order := types.Compare(table.Columns[i].Type, inserted[i], old[i]); order != 0 {
			return order > 0
		}
	}
	return true
}

// overlayReader reads a table as a transaction sees it: the stored rows with their edits, and
// then the rows that only the transaction has.
type overlayReader struct {
	overlay
	table   *catalog.Relation
	columns []int
	ranges  []rowstore.Range
	// stored yields whole rows.
	stored  types.Reader
	drained bool
	met     map[string]bool
}

func (o overlay) scan(from *snapshot, table *catalog.Relation, columns []int, ranges []rowstore.Range) types.Reader {
	stored := from.Scan(table, allColumns(table), ranges)
	partial := func(r rowstore.Range) bool { return len(r.Prefix) < len(table.Layout.Key) }
	if ranges != nil && !slices.ContainsFunc(ranges, partial) {
		// Whole keys are looked up, so the cost does not grow with the transaction.
		keys := make([]string, len(ranges))
		for i, r := range ranges {
			keys[i] = string(appendPrefixKey(nil, table, r.Prefix))
		}
		slices.Sort(keys)
		o.keys, ranges = slices.Compact(keys), nil
	}
	return &overlayReader{overlay: o, table: table, columns: columns, ranges: ranges, stored: stored, met: map[string]bool{}}
}

func allColumns(r *catalog.Relation) []int { return sequence(0, len(r.Columns)) }

func sequence(from, n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = from + i
	}
	return numbers
}

func (r *overlayReader) Next() (*types.Chunk, error) {
	out := types.NewChunk(r.table.Types(), 0)
	for !r.drained && out.Rows == 0 {
		c, err := r.stored.Next()
		if err != nil {
			return nil, err
		}
		r.drained = c == nil
		if !r.drained {
			r.merge(out, c)
		}
	}
	for ; r.drained && len(r.keys) > 0 && out.Rows < types.ChunkRows; r.keys = r.keys[1:] {
		if key := r.keys[0]; !r.met[key] {
			if row := r.replay(r.table, r.edits[key], nil); row != nil && r.inRanges(row) {
				out.AppendRow(types.Insert, row)
			}
		}
	}
	if out.Rows == 0 {
		return nil, nil
	}
	return out.Project(r.columns), nil
}

func (r *overlayReader) merge(out, stored *types.Chunk) {
	var key []byte
	for i := range stored.Rows {
		key = appendRowKey(key[:0], r.table, stored, i)
		edits := r.edits[string(key)]
		if edits == nil {
			out.AppendFrom(types.Insert, stored, i)
			continue
		}
		r.met[string(key)] = true
		if row := r.replay(r.table, edits, stored.Row(i)); row != nil {
			out.AppendRow(types.Insert, row)
		}
	}
}

func (r *overlayReader) inRanges(row []types.Datum) bool {
	return r.ranges == nil || slices.ContainsFunc(r.ranges, func(keys rowstore.Range) bool {
		holds := func(i int, bound types.Datum, accepts func(order int) bool) bool {
			value := row[r.table.Layout.Key[i].Column]
			return !value.Null && accepts(types.Compare(keyType(r.table, i), value, bound))
		}
		for i, value := range keys.Prefix {
			if !holds(i, value, func(order int) bool { return order == 0 }) {
				return false
			}
		}
		next := len(keys.Prefix)
		return (keys.Lower == nil || holds(next, *keys.Lower, func(order int) bool { return order > 0 || order == 0 && keys.LowerIncluded })) &&
			(keys.Upper == nil || holds(next, *keys.Upper, func(order int) bool { return order < 0 || order == 0 && keys.UpperIncluded }))
	})
}

func (r *overlayReader) Close() { r.stored.Close() }
