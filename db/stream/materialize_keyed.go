package stream

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// keyedRows materializes a view with at most one row for each key. Within a checkpoint a key's
// changes may come in any order, so it sums the weights of each distinct row. What is left is at
// most one old and one new row a key. It never reads the relation, and keeps nothing past a flush.
//
//	vnode | key columns  ->  row
//
// Example:
//
//	CREATE TABLE prices (item text PRIMARY KEY, price int)
//	CREATE MATERIALIZED VIEW doubled AS SELECT item, 2 * price AS price FROM prices
//
//	prices +(lamp, 10)                                      =>  +(lamp, 20)
//	prices -(lamp, 10) +(lamp, 11) -(lamp, 11) +(lamp, 12)  =>  -(lamp, 20) +(lamp, 24)
//	prices -(lamp, 12) +(lamp, 12)                          =>  nothing
type keyedRows struct {
	writer relationWriter
	// These number the checkpoint's distinct rows and stored keys. pending is by the row's number.
	pendingRows, pendingKeys opstate.KeyIndex
	pending                  []pendingRow
	ids                      []int32
}

type pendingRow struct{ key, weight int32 }

func (m *keyedRows) push(_ int, c *types.Chunk) error {
	m.writer.encode(c)
	m.ids = m.pendingRows.NumberAll(m.ids, m.writer.rows, c.Rows)
	for row, id := range m.ids {
		if int(id) == len(m.pending) {
			m.pending = append(m.pending, pendingRow{key: m.pendingKeys.Number(m.writer.storedKey(row))})
		}
		m.pending[id].weight += int32(c.Op(row).Weight())
	}
	return nil
}

func (m *keyedRows) flush() error {
	// changes holds, for each key and version, the number of its row plus one.
	changes := make([][2]int32, m.pendingKeys.Len())
	for id, row := range m.pending {
		if row.weight == 0 {
			continue
		}
		slot := &changes[row.key][multiset.Current]
		if row.weight < 0 {
			slot = &changes[row.key][multiset.Flushed]
		}
		invariant.Check(*slot == 0 && max(row.weight, -row.weight) == 1, "stream: two rows have one unique key")
		*slot = int32(id) + 1
	}
	rowOf := func(slot int32) []byte {
		if slot == 0 {
			return nil
		}
		return m.pendingRows.Key(slot - 1)
	}
	for key, change := range changes {
		before := rowOf(change[multiset.Flushed])
		after := rowOf(change[multiset.Current])
		if err := m.writer.replace(m.pendingKeys.Key(int32(key)), before, after); err != nil {
			return err
		}
	}
	m.pendingRows = opstate.KeyIndex{}
	m.pendingKeys = opstate.KeyIndex{}
	m.pending = nil
	return m.writer.emitter.flush()
}

func (m *keyedRows) shrink(float64) {}

func (m *keyedRows) memoryBytes() int64 {
	return m.pendingRows.MemoryBytes() + m.pendingKeys.MemoryBytes() + 8*int64(cap(m.pending))
}
