package stream

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// countedRows materializes a view that has retractions and no unique key. It caches the number of
// copies of each row, and at a flush emits how that has changed.
//
//	vnode | key columns | row  ->  copies | length of the row
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	CREATE MATERIALIZED VIEW sold AS SELECT item FROM sales
//
//	sales +(lamp, 10) +(lamp, 5)  =>  +(lamp) +(lamp)
//	sales -(lamp, 5) +(lamp, 6)   =>  nothing
//	sales -(lamp, 10)             =>  -(lamp)
type countedRows struct {
	writer    relationWriter
	cache     *opstate.Cache
	counts    []rowCount
	entryKeys *types.Vector
	value     []byte
}

type rowCount struct {
	// copies is by multiset.Version.
	copies   [2]int64
	rowBytes int
}

func (m *countedRows) push(_ int, c *types.Chunk) error {
	m.writer.encode(c)
	dense.Truncate(m.entryKeys)
	for row := range c.Rows {
		m.entryKeys.Data = append(m.entryKeys.Data, m.writer.keys.Bytes(row)...)
		m.entryKeys.AppendBytes(m.writer.rows.Bytes(row))
	}
	ids, fresh := m.cache.FindKeys(m.entryKeys, c.Rows)
	m.counts = dense.Extend(m.counts, m.cache.Len(), rowCount{})
	for _, row := range fresh {
		id := ids[row]
		m.cache.SetVNode(id, m.writer.vnodes[row])
		m.counts[id].rowBytes = len(m.writer.rows.Bytes(int(row)))
	}
	if err := m.cache.Load(m.writer.table, ids, fresh, m.load); err != nil {
		return err
	}
	for row, id := range ids {
		m.counts[id].copies[multiset.Current] += c.Op(row).Weight()
		m.cache.MarkDirty(id)
	}
	return nil
}

func (m *countedRows) load(id int32, value []byte) error {
	_, copies, err := m.writer.format.Entry(m.cache.Prefix(id), value)
	m.counts[id].copies = [2]int64{copies, copies}
	return err
}

func (m *countedRows) flush() error {
	for _, id := range m.cache.TakeDirty() {
		count := &m.counts[id]
		was := count.copies[multiset.Flushed]
		is := count.copies[multiset.Current]
		invariant.Check(is >= 0 || m.writer.ctx.host.Relation().IsDifference(), "stream: retracted a row that was never inserted")
		count.copies[multiset.Flushed] = is
		m.cache.MarkClean(id, is == 0)
		switch is {
		case was:
			continue
		case 0:
			m.writer.table.Delete(m.cache.Prefix(id))
		default:
			m.value = rowstore.AppendCopies(m.value[:0], is, count.rowBytes)
			m.writer.table.Put(m.cache.Prefix(id), m.value, opstate.Endless)
		}
		key := m.cache.Key(id)
		if err := m.writer.emitter.add(key[len(key)-count.rowBytes:], is-was); err != nil {
			return err
		}
	}
	return m.writer.emitter.flush()
}

func (m *countedRows) shrink(share float64) {
	if kept, shrunk := m.cache.Shrink(share); shrunk {
		m.counts = dense.Pick(m.counts, kept)
	}
}

func (m *countedRows) memoryBytes() int64 { return m.cache.MemoryBytes() + 24*int64(cap(m.counts)) }
