package stream

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

// tableRows materializes a table. Its input is writes, applied in order and by key: a delete
// removes whatever row has the key, an UpdateInsert overwrites it, and an Insert obeys the
// conflict action. What it retracts is the stored row. It caches the rows of recent keys.
type tableRows struct {
	materialize
	conflict catalog.Conflict
	cache    *cache
	stored   blobs
	// before holds the flushed row of each dirty entry, in the order of cache.dirty.
	before [][]byte

	// decoded is one whole row.
	decoded *types.Chunk
	merged  *types.Chunk
	row     []byte
}

func newTableRows(m materialize, conflict catalog.Conflict) *tableRows {
	columns := m.host.Relation().Types()
	return &tableRows{
		materialize: m,
		conflict:    conflict,
		cache:       newCache(m.host),
		decoded:     types.NewChunk(columns, 1),
		merged:      types.NewChunk(columns, 1),
	}
}

func (t *tableRows) push(_ int, c *types.Chunk) error {
	if err := t.ttl.sweep(c.Rows); err != nil {
		return err
	}
	c = t.format.Widen(c)
	t.encode(c)
	ids, fresh := t.cache.findKeys(t.keys, c.Rows)
	for _, row := range fresh {
		t.cache.entries[ids[row]].vnode = t.vnodes[row]
		if t.conflict.Action == catalog.NoConflict && c.Op(int(row)) == types.Insert {
			continue
		}
		if err := t.load(ids[row]); err != nil {
			return err
		}
	}
	for row, id := range ids {
		if err := t.write(id, c, row); err != nil {
			return err
		}
	}
	return nil
}

// load caches a stored row, with the columns added since it was written.
func (t *tableRows) load(id int32) error {
	row, found, err := t.cache.get(t.table, id)
	if !found {
		return err
	}
	if err := t.decode(row); err != nil {
		return err
	}
	t.row = types.AppendRow(t.row[:0], t.decoded.Columns, 0)
	t.stored.set(id, t.row)
	return nil
}

func (t *tableRows) decode(row []byte) error {
	truncate(t.decoded.Columns...)
	return t.format.Decode(row, t.decoded.Columns)
}

func (t *tableRows) write(id int32, c *types.Chunk, row int) error {
	old := t.ttl.unlessExpired(t.stored.get(id))
	if !t.cache.entries[id].dirty {
		t.cache.markDirty(id)
		t.before = append(t.before, old)
	}
	switch op := c.Op(row); {
	case op.Weight() < 0:
		t.stored.set(id, nil)
	case op == types.UpdateInsert || old == nil:
		t.stored.set(id, t.rows.Bytes(row))
	case t.conflict.Action != catalog.Ignore:
		return t.overwrite(id, c, row)
	}
	return nil
}

// overwrite applies an insert to the stored row with its key.
func (t *tableRows) overwrite(id int32, c *types.Chunk, row int) error {
	merges := t.conflict.Action == catalog.UpdateIfNotNull
	if merges || len(t.conflict.VersionColumns) > 0 {
		if err := t.decode(t.stored.get(id)); err != nil {
			return err
		}
	}
	switch {
	case !t.supersedes(c, row):
	case merges:
		t.stored.set(id, t.merge(c, row))
	default:
		t.stored.set(id, t.rows.Bytes(row))
	}
	return nil
}

// supersedes reports whether a row's version is at least the decoded row's. NULL never wins.
func (t *tableRows) supersedes(c *types.Chunk, row int) bool {
	for _, column := range t.conflict.VersionColumns {
		if c.Columns[column].IsNull(row) {
			return false
		}
		if order := types.CompareRows(c.Columns[column], row, t.decoded.Columns[column], 0, types.Order{NullsFirst: true}); order != 0 {
			return order > 0
		}
	}
	return true
}

// merge encodes a row with the decoded row's values in the place of its NULLs.
func (t *tableRows) merge(c *types.Chunk, row int) []byte {
	truncate(t.merged.Columns...)
	for i, column := range t.merged.Columns {
		if c.Columns[i].IsNull(row) {
			column.AppendFrom(t.decoded.Columns[i], 0)
		} else {
			column.AppendFrom(c.Columns[i], row)
		}
	}
	t.row = types.AppendRow(t.row[:0], t.merged.Columns, 0)
	return t.row
}

func (t *tableRows) flush() error {
	for i, id := range t.cache.takeDirty() {
		row := t.stored.get(id)
		t.cache.settle(id, row == nil)
		if err := t.replace(t.cache.prefix(id), t.before[i], row); err != nil {
			return err
		}
	}
	t.before = nil
	return t.emitter.flush()
}

func (t *tableRows) shrink(share float64) {
	if kept, shrunk := t.cache.shrink(share); shrunk {
		t.stored.retain(kept)
	}
}

func (t *tableRows) memoryBytes() int64 { return t.cache.memoryBytes() + t.stored.memoryBytes() }
