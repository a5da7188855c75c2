package txn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// Overlay is a transaction's writes to one table, by key. Writes are kept as they were made and replayed over
// the stored row, because an insert's effect depends on the row that it meets. An Overlay only grows, so a
// copy of the struct is a view of it at that moment.
//
// Keys, FirstWrite, Row and CheckMerges are for an overlay in memory, such as EachPiece gives.
type Overlay struct {
	space *spill.Space
	// table is the version that the writes were made for, and types, once they have spilled, those of its columns.
	table  *catalog.Relation
	types  []types.Type
	chunks []*types.Chunk
	// keys are in the order of their first edit.
	keys  []string
	edits map[string][]edit
	cost  int
	// disk takes the place of chunks, keys and edits once they have grown too large.
	disk spilledEdits
	// claims are those of the oldest write, in the overlay of a WriteBuffer.
	claims []protocol.Keys
	// replaced, if set, stands in for the stored rows.
	replaced Scanner
	// err, if set, is why the overlay could not be built.
	err error
}

// edit is the position of a written row among an Overlay's chunks.
type edit struct{ chunk, row int32 }

// NewOverlay returns an overlay with no writes.
func NewOverlay(space *spill.Space, table *catalog.Relation) *Overlay {
	return &Overlay{space: space, table: table, edits: map[string][]edit{}}
}

// Fits reports whether the writes were made for this version of their table, and checked against these unique indexes.
func (o *Overlay) Fits(table *catalog.Relation, unique []*catalog.Relation) bool {
	if o.replaced != nil || o.err != nil {
		return true // the transaction's lock keeps others' DDL from the table
	}
	unchecked := func(index *catalog.Relation) bool {
		return !slices.ContainsFunc(o.claims, func(claim protocol.Keys) bool { return claim.Table == index.ID })
	}
	return o.table.Version == table.Version && !slices.ContainsFunc(unique, unchecked)
}

// Keys returns the keys that have been written, as AppendRowKey encodes them.
func (o *Overlay) Keys() []string { return o.keys }

// FirstWrite returns the row that was first written with a key.
func (o *Overlay) FirstWrite(key string) (c *types.Chunk, row int) {
	first := o.edits[key][0]
	return o.chunks[first.chunk], int(first.row)
}

// Row returns what the writes make of the stored row with a key. Nil is no row.
func (o *Overlay) Row(table *catalog.Relation, key string, stored []types.Datum) []types.Datum {
	return o.replay(table, o.edits[key], stored)
}

// IsRewritten reports whether DDL has put other rows in the place of the stored ones, which no index has.
func (o *Overlay) IsRewritten() bool {
	_, rewritten := o.replaced.(*Rewritten)
	return rewritten
}

// PointsWhere returns the keys for which any row that was inserted or updated passes a test.
func (o *Overlay) PointsWhere(test func(c *types.Chunk, row int) bool) (points []rowstore.Range) {
	for _, c := range o.chunks {
		for row := range c.Rows {
			if c.Op(row).Weight() > 0 && test(c, row) {
				points = append(points, PointOf(o.table, c, row))
			}
		}
	}
	return points
}

// Add records a chunk of whole rows.
func (o *Overlay) Add(c *types.Chunk) error {
	o.cost += spill.Cost(c)
	if o.Spilled() {
		return o.disk.add(o.table, c)
	}
	if !o.space.Full(o.cost) {
		o.index(c)
		return nil
	}
	o.chunks = append(o.chunks, c)
	return o.spill()
}

func (o *Overlay) index(c *types.Chunk) {
	var key []byte
	for row := range c.Rows {
		key = AppendRowKey(key[:0], o.table, c, row)
		name := string(key)
		edits, known := o.edits[name]
		if !known {
			o.keys = append(o.keys, name)
		}
		o.edits[name] = append(edits, edit{int32(len(o.chunks)), int32(row)})
	}
	o.chunks = append(o.chunks, c)
}

// replay returns the row that the edits leave in place of a stored one. Nil is no row.
func (o *Overlay) replay(table *catalog.Relation, edits []edit, row []types.Datum) []types.Datum {
	// A copy of the overlay shares the map of edits, and must pass over those made after it.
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
			row, _ = resolveConflict(table, row, c.Row(int(e.row))) // the table rejects a row that it cannot merge
		case types.UpdateInsert:
			row = c.Row(int(e.row))
		default:
			row = nil
		}
	}
	return row
}

// CheckMerges fails if a row that is inserted with a key cannot be merged with the one that it meets.
func (o *Overlay) CheckMerges(table *catalog.Relation, key string, row []types.Datum) (err error) {
	edits := o.edits[key]
	for i, e := range edits {
		c := o.chunks[e.chunk]
		if c.Op(int(e.row)) != types.Insert {
			row = o.replay(table, edits[i:i+1], row)
			continue
		}
		row, err = resolveConflict(table, row, c.Row(int(e.row)))
		if err != nil {
			return err
		}
	}
	return nil
}

// resolveConflict applies a table's ON CONFLICT action to an inserted row, which it may change.
// Along with an error, it returns the old row.
func resolveConflict(table *catalog.Relation, old, inserted []types.Datum) ([]types.Datum, error) {
	switch {
	case old == nil:
		return inserted, nil
	case table.Conflict.Action == catalog.Ignore || !supersedes(table, inserted, old):
		return old, nil
	case table.Conflict.Action != catalog.UpdateIfNotNull:
		return inserted, nil
	}
	for i, value := range inserted {
		if value.Null {
			inserted[i] = old[i]
		}
	}
	if regenerator := catalog.NewRegenerator(table); regenerator != nil {
		if err := regenerator.Apply(inserted); err != nil {
			return old, err
		}
	}
	return inserted, nil
}

// supersedes reports whether an inserted row is at least as new as the old one, by the table's version
// columns.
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

// Scanner reads stored rows. A Snapshot is one.
type Scanner interface {
	Scan(r *catalog.Relation, columns []int, ranges []rowstore.Range) types.Reader
}

// overlayReader reads a table as a transaction sees it: the stored rows with their edits, and
// then the rows that only the transaction has.
type overlayReader struct {
	// overlay is the reader's own copy, whose keys it uses up.
	overlay Overlay
	table   *catalog.Relation
	columns []int
	ranges  []rowstore.Range
	// stored yields whole rows. It is drained once it has ended.
	stored  types.Reader
	drained bool
	// met holds the written keys that stored has had a row for.
	met map[string]bool
}

// Scan reads some columns of a table as the transaction sees it. Nil ranges are the whole table.
func (o Overlay) Scan(from Scanner, table *catalog.Relation, columns []int, ranges []rowstore.Range) types.Reader {
	if o.replaced != nil {
		from = o.replaced
	}
	partial := func(r rowstore.Range) bool { return len(r.Prefix) < len(table.Layout.Key) }
	arePoints := ranges != nil && !slices.ContainsFunc(ranges, partial)
	switch {
	case o.err != nil:
		return &readers{err: o.err}
	case o.Spilled() && arePoints:
		return new(o).scanSpilledPoints(from, table, columns, ranges)
	case o.Spilled():
		return new(o).scanSpilled(from, table, columns, ranges)
	}
	stored := from.Scan(table, AllColumns(table), ranges)
	if arePoints {
		// Whole keys are looked up, so the cost does not grow with the transaction.
		keys := make([]string, len(ranges))
		for i, r := range ranges {
			keys[i] = string(appendPrefixKey(nil, table, r.Prefix))
		}
		slices.Sort(keys)
		o.keys = slices.Compact(keys)
		ranges = nil
	}
	return &overlayReader{
		overlay: o,
		table:   table,
		columns: columns,
		ranges:  ranges,
		stored:  stored,
		met:     map[string]bool{},
	}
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
	if r.drained {
		r.appendUnstored(out)
	}
	if out.Rows == 0 {
		return nil, nil
	}
	return out.Project(r.columns), nil
}

// appendUnstored fills a chunk with rows whose keys only the transaction has.
func (r *overlayReader) appendUnstored(out *types.Chunk) {
	for len(r.overlay.keys) > 0 && out.Rows < types.ChunkRows {
		key := r.overlay.keys[0]
		r.overlay.keys = r.overlay.keys[1:]
		if r.met[key] {
			continue
		}
		if row := r.overlay.Row(r.table, key, nil); row != nil && r.inRanges(row) {
			out.AppendRow(types.Insert, row)
		}
	}
}

// merge appends stored rows as their edits leave them.
func (r *overlayReader) merge(out, stored *types.Chunk) {
	var key []byte
	for i := range stored.Rows {
		key = AppendRowKey(key[:0], r.table, stored, i)
		edits := r.overlay.edits[string(key)]
		if edits == nil {
			out.AppendFrom(types.Insert, stored, i)
			continue
		}
		r.met[string(key)] = true
		if row := r.overlay.replay(r.table, edits, stored.Row(i)); row != nil {
			out.AppendRow(types.Insert, row)
		}
	}
}

func (r *overlayReader) inRanges(row []types.Datum) bool {
	return r.ranges == nil || inAnyRange(r.table, row, r.ranges)
}

func (r *overlayReader) Close() { r.stored.Close() }
