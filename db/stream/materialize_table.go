package stream

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// tableRows materializes a table. Its input is writes, applied in order and by key: a delete
// removes whatever row has the key, an UpdateInsert overwrites it, and an Insert obeys the
// conflict action. What it retracts is the stored row. It caches the rows of recent keys.
//
//	vnode | key columns  ->  row
//
// Example, with the default action, which overwrites:
//
//	CREATE TABLE prices (item text PRIMARY KEY, price int)
//
//	prices +(lamp, 10)                  =>  +(lamp, 10)
//	prices +(lamp, 11) +(lamp, 12)      =>  -(lamp, 10) +(lamp, 12)
//	prices -(lamp, NULL) -(desk, NULL)  =>  -(lamp, 12)
type tableRows struct {
	writer   relationWriter
	conflict catalog.Conflict
	cache    *opstate.Cache
	// stored has each entry's row, or nothing if it has none.
	stored opstate.Blobs
	// before holds the flushed row of each dirty entry, in the order of Cache.TakeDirty.
	before [][]byte
	// outlived has, for a dirty entry, the rows that were written and have expired since the flush, oldest first.
	outlived map[int32][][]byte

	// decoded is the stored row that a write has met, and merged what the two make.
	decoded *types.Chunk
	merged  *types.Chunk
	row     []byte
	// regenerator is nil unless merged rows have generated columns.
	regenerator *catalog.Regenerator
	sought      []int32
}

func newTableRows(m relationWriter, conflict catalog.Conflict) *tableRows {
	columns := m.ctx.host.Relation().Types()
	return &tableRows{
		writer:   m,
		conflict: conflict,
		outlived: map[int32][][]byte{},
		cache:    opstate.NewCache(m.ctx.host, nil),
		decoded:  types.NewChunk(columns, 1),
		merged:   types.NewChunk(columns, 1),

		regenerator: catalog.NewRegenerator(m.ctx.host.Relation()),
	}
}

func (t *tableRows) push(_ int, c *types.Chunk) error {
	t.writer.encode(c)
	ids, fresh := t.cache.FindKeys(t.writer.keys, c.Rows)
	t.sought = t.sought[:0]
	for _, row := range fresh {
		t.cache.SetVNode(ids[row], t.writer.vnodes[row])
		// Without a conflict action, the key of an insert is a new row id, so nothing is stored.
		if t.conflict.Action != catalog.NoConflict || c.Op(int(row)) != types.Insert {
			t.sought = append(t.sought, row)
		}
	}
	if err := t.cache.Load(t.writer.table, ids, t.sought, t.load); err != nil {
		return err
	}
	for row, id := range ids {
		if err := t.write(id, c, row); err != nil {
			return err
		}
	}
	return nil
}

// load caches a stored row, with the columns added since it was written.
func (t *tableRows) load(id int32, row []byte) error {
	if err := t.decode(row); err != nil {
		return err
	}
	t.row = types.AppendRow(t.row[:0], t.decoded.Columns, 0)
	t.stored.Set(id, t.row)
	return nil
}

func (t *tableRows) decode(row []byte) error {
	dense.Truncate(t.decoded.Columns...)
	return t.writer.format.Decode(row, t.decoded.Columns)
}

func (t *tableRows) write(id int32, c *types.Chunk, row int) error {
	stored := t.stored.Get(id)
	old := t.writer.ttl.unlessExpired(stored)
	if !t.cache.IsDirty(id) {
		t.cache.MarkDirty(id)
		t.before = append(t.before, old)
	} else if stored != nil && old == nil {
		t.outlived[id] = append(t.outlived[id], stored)
	}
	switch op := c.Op(row); {
	case op.Weight() < 0:
		t.stored.Set(id, nil)
	case op == types.UpdateInsert || old == nil:
		t.stored.Set(id, t.writer.rows.Bytes(row))
	case t.conflict.Action != catalog.Ignore:
		return t.overwrite(id, c, row)
	}
	return nil
}

// overwrite applies an insert to the stored row with its key.
func (t *tableRows) overwrite(id int32, c *types.Chunk, row int) error {
	merges := t.conflict.Action == catalog.UpdateIfNotNull
	if merges || len(t.conflict.VersionColumns) > 0 {
		if err := t.decode(t.stored.Get(id)); err != nil {
			return err
		}
	}
	switch {
	case !t.supersedes(c, row):
	case merges:
		if merged := t.merge(c, row); merged != nil {
			t.stored.Set(id, merged)
		}
	default:
		t.stored.Set(id, t.writer.rows.Bytes(row))
	}
	return nil
}

// supersedes reports whether a row's version is at least the decoded row's. NULL never wins.
func (t *tableRows) supersedes(c *types.Chunk, row int) bool {
	for _, column := range t.conflict.VersionColumns {
		if c.Columns[column].IsNull(row) {
			return false
		}
		order := types.CompareRows(c.Columns[column], row, t.decoded.Columns[column], 0, types.Order{NullsFirst: true})
		if order != 0 {
			return order > 0
		}
	}
	return true
}

// merge encodes a row with the decoded row's values in the place of its NULLs. If a generated column
// then has no value, it rejects the row and returns nil.
func (t *tableRows) merge(c *types.Chunk, row int) []byte {
	dense.Truncate(t.merged.Columns...)
	for i, column := range t.merged.Columns {
		if c.Columns[i].IsNull(row) {
			column.AppendFrom(t.decoded.Columns[i], 0)
		} else {
			column.AppendFrom(c.Columns[i], row)
		}
	}
	columns := t.merged.Columns
	if t.regenerator != nil {
		values := t.merged.Row(0)
		if err := t.regenerator.Apply(values); err != nil {
			t.writer.ctx.host.Reject(RowText(c, row, t.writer.ctx.host.Eval().Zone), err.Error())
			return nil
		}
		regenerated := types.NewChunk(t.writer.ctx.host.Relation().Types(), 1)
		regenerated.AppendRow(types.Insert, values)
		columns = regenerated.Columns
	}
	t.row = types.AppendRow(t.row[:0], columns, 0)
	return t.row
}

func (t *tableRows) flush() error {
	for i, id := range t.cache.TakeDirty() {
		row := t.stored.Get(id)
		t.cache.MarkClean(id, row == nil)
		before, err := t.emitOutlived(id, t.before[i], row)
		if err != nil {
			return err
		}
		if err := t.writer.replace(t.cache.Prefix(id), before, row); err != nil {
			return err
		}
	}
	t.before = nil
	clear(t.outlived)
	return t.writer.emitter.flush()
}

// emitOutlived emits the rows that an entry has had and that expired within the checkpoint. Readers keep
// those, as they would if a checkpoint had ended in between. It returns the row that the last one replaces.
func (t *tableRows) emitOutlived(id int32, before, last []byte) ([]byte, error) {
	for _, row := range t.outlived[id] {
		if err := t.writer.emitter.replace(before, row); err != nil {
			return nil, err
		}
		if before != nil && last == nil {
			t.writer.table.Delete(t.cache.Prefix(id))
		}
		before = nil
	}
	return before, nil
}

func (t *tableRows) shrink(share float64) {
	if kept, shrunk := t.cache.Shrink(share); shrunk {
		t.stored.Retain(kept)
	}
}

func (t *tableRows) memoryBytes() int64 { return t.cache.MemoryBytes() + t.stored.MemoryBytes() }
