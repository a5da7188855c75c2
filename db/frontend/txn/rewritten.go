package txn

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Rewritten is the rows of a table that a transaction's DDL has given a new shape. The transaction reads them
// in the place of the stored rows and of its own earlier writes, and its later writes go on top.
type Rewritten struct {
	// Table has the rows' shape. It may gain more columns before the commit.
	Table *catalog.Relation
	// readAt is the epoch at which the old rows were read.
	readAt state.Epoch
	byKey  *Overlay
}

// NewRewritten returns a table with no rows yet.
func NewRewritten(space *spill.Space, table *catalog.Relation, readAt state.Epoch) *Rewritten {
	return &Rewritten{Table: table, readAt: readAt, byKey: NewOverlay(space, table)}
}

// Add takes whole rows.
func (r *Rewritten) Add(c *types.Chunk) error { return r.byKey.Add(c) }

// Finish follows the last Add. It returns a row whose key another row has, or a nil chunk.
func (r *Rewritten) Finish() (duplicate *types.Chunk, row int, err error) {
	o := r.byKey
	// The rows stay until the transaction ends, beside those of any number of other tables.
	if o.space.Reaches(keptShare * o.cost) {
		if err := o.spill(); err != nil {
			return nil, 0, err
		}
	}
	if o.Spilled() {
		duplicate, err = o.firstRepeated()
		return duplicate, 0, err
	}
	if i := slices.IndexFunc(o.keys, func(key string) bool { return len(o.edits[key]) > 1 }); i >= 0 {
		duplicate, row = o.FirstWrite(o.keys[i])
	}
	return duplicate, row, nil
}

// firstRepeated returns a chunk of one row whose key has several edits on disk, or nil.
func (o *Overlay) firstRepeated() (repeated *types.Chunk, err error) {
	var previous []byte
	err = o.disk.edits.Scan(nil, func(key, value []byte) (bool, error) {
		if !bytes.Equal(key, previous) {
			previous = key
			return true, nil
		}
		piece := o.newPiece()
		piece.add(value)
		repeated = piece.rows
		return false, piece.endKey()
	})
	return repeated, err
}

// eachBatch lays the rows out as they are stored.
func (r *Rewritten) eachBatch(visit func(*storage.Batch) error) error {
	format := rowstore.NewFormat(r.Table)
	keys := types.NewVector(types.Bytea, 0)
	batch := new(storage.Batch)
	var key, value []byte
	err := r.byKey.EachPiece(func(piece *Overlay) error {
		for _, c := range piece.chunks {
			format.EncodeKeys(keys, c)
			for row, vnode := range format.VNodes(nil, c) {
				key = append(append(key[:0], vnode), keys.Bytes(row)...)
				value = types.AppendRow(value[:0], c.Columns, row)
				batch.Put(key, value)
			}
		}
		if !r.byKey.space.Full(batch.SizeBytes()) {
			return nil
		}
		defer batch.Reset()
		return visit(batch)
	})
	if err != nil {
		return err
	}
	return visit(batch)
}

// Scan implements Scanner.
func (r *Rewritten) Scan(table *catalog.Relation, columns []int, ranges []rowstore.Range) types.Reader {
	return widened{Reader: r.byKey.Scan(noRows{}, r.Table, AllColumns(r.Table), ranges), table: table, columns: columns}
}

// widened reads some columns of rows whose table may have gained more.
type widened struct {
	types.Reader
	table   *catalog.Relation
	columns []int
}

func (w widened) Next() (*types.Chunk, error) {
	c, err := w.Reader.Next()
	if c == nil {
		return nil, err
	}
	return widen(c, w.table).Project(w.columns), nil
}

// rewrite puts new rows in the place of all that a table has.
func (b *WriteBuffer) rewrite(rows *Rewritten) {
	others := slices.DeleteFunc(slices.Clone(b.rewritten), func(r *Rewritten) bool { return r.Table.ID == rows.Table.ID })
	b.rewritten = append(others, rows)
	b.discardOverlay(rows.Table.ID)
}

// IsRewritten reports whether the transaction's DDL has replaced a table's rows.
func (b *WriteBuffer) IsRewritten(table catalog.ID) bool {
	return slices.ContainsFunc(b.rewritten, func(r *Rewritten) bool { return r.Table.ID == table })
}

// Rewrites returns the new rows of the rewritten tables that a catalog still has.
func (b *WriteBuffer) Rewrites(c *catalog.Catalog) (rewrites []client.Rewrite) {
	for _, r := range b.rewritten {
		if c.Relation(r.Table.ID) != nil && OutlastsCommit(client.Write{Table: r.Table}) {
			rewrites = append(rewrites, client.Rewrite{Table: r.Table.ID, EachBatch: r.eachBatch, ReadAt: r.readAt})
		}
	}
	return rewrites
}

// overRewritten returns a table's overlay, which may be nil, on top of its rewritten rows if it has any.
func (b *WriteBuffer) overRewritten(table catalog.ID, o *Overlay) *Overlay {
	for _, r := range b.rewritten {
		if r.Table.ID != table {
			continue
		}
		if o == nil {
			o = NewOverlay(nil, r.Table)
		}
		o.replaced = r
	}
	return o
}
