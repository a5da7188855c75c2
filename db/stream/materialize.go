package stream

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
)

// materialize stores its input as the job's relation, and emits each checkpoint's net changes.
// Its state is the relation itself, laid out by package rowstore in Table(0, 0). This is what
// its forms share: appendedRows, countedRows, keyedRows and tableRows.
type materialize struct {
	site
	format  *rowstore.Format
	table   stateTable
	emitter *rowEmitter
	ttl     *ttl

	// keys, rows and vnodes belong to the chunk last given to encode.
	keys, rows *types.Vector
	vnodes     []types.VNode
	key        []byte
}

func newMaterialize(s site) operator {
	relation, conflict := s.host.Relation(), s.node.Materialize.Conflict
	m := materialize{
		site:    s,
		format:  rowstore.NewFormat(relation),
		table:   openTable(s.host, 0, 0),
		emitter: newRowEmitter(s, relation.Types()),
		keys:    newBytes(),
		rows:    newBytes(),
	}
	m.ttl = newTTL(s, m.table)
	switch {
	case conflict != nil && (conflict.Action != catalog.NoConflict || !relation.AppendOnly):
		return newTableRows(m, *conflict)
	case conflict != nil || m.ttl != nil:
		return &appendedRows{materialize: m}
	case m.format.Form == rowstore.Counted:
		form := &countedRows{materialize: m, cache: newCache(s.host), entryKeys: newBytes()}
		return &viewRows{site: s, form: form, partitionBy: sequence[int](len(s.node.Types))}
	case relation.AppendOnly:
		return &viewRows{site: s, form: &appendedRows{materialize: m}}
	default:
		view := &viewRows{site: s, form: &keyedRows{materialize: m}, partitionBy: []int{}}
		for _, key := range relation.Layout.Key {
			view.partitionBy = append(view.partitionBy, key.Column)
		}
		return view
	}
}

func (m *materialize) encode(c *types.Chunk) {
	m.format.EncodeKeys(m.keys, c)
	types.EncodeRows(m.rows, c.Columns, c.Rows)
	m.vnodes = m.format.VNodes(m.vnodes, c)
}

// storedKey returns the vnode and key columns of an encoded row, valid until the next call.
func (m *materialize) storedKey(row int) []byte {
	m.key = append(append(m.key[:0], m.vnodes[row]), m.keys.Bytes(row)...)
	return m.key
}

// appendedRows materializes rows that are never retracted and never collide. Each is written and
// emitted at once, and none stays in memory. Where keys may repeat they end in
// checkpoint (8) | serial (4).
type appendedRows struct {
	materialize
	serial uint32
}

func (a *appendedRows) push(_ int, c *types.Chunk) error {
	if err := a.ttl.sweep(c.Rows); err != nil {
		return err
	}
	c = a.format.Widen(c)
	a.encode(c)
	if a.format.Unplaced() {
		a.vnodes = extend(a.vnodes[:0], c.Rows, a.firstOwned())
	}
	checkpoint := a.host.Checkpoint()
	for row := range c.Rows {
		invariant(c.Op(row).Weight() > 0, "retraction from an append-only relation")
		a.storedKey(row)
		if a.format.Form == rowstore.Appended {
			a.serial++
			a.key = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(a.key, checkpoint), a.serial)
		}
		a.table.Put(a.key, a.rows.Bytes(row))
	}
	return a.emit(&types.Chunk{Rows: c.Rows, Columns: c.Columns})
}

func (a *appendedRows) firstOwned() types.VNode {
	for vnode := range types.VNodes {
		if a.host.Owns(types.VNode(vnode)) {
			return types.VNode(vnode)
		}
	}
	panic("stream: rows reached an actor that owns no vnode")
}

// countedRows materializes a bag with retractions, caching the number of copies of each row.
type countedRows struct {
	materialize
	cache     *cache
	counts    []rowCount
	entryKeys *types.Vector
	value     []byte
}

type rowCount struct {
	copies   [2]int64
	rowBytes int
}

func (m *countedRows) push(_ int, c *types.Chunk) error {
	m.encode(c)
	truncate(m.entryKeys)
	for row := range c.Rows {
		m.entryKeys.Data = append(m.entryKeys.Data, m.keys.Bytes(row)...)
		m.entryKeys.AppendBytes(m.rows.Bytes(row))
	}
	ids, fresh := m.cache.findKeys(m.entryKeys, c.Rows)
	m.counts = extend(m.counts, m.cache.len(), rowCount{})
	for _, row := range fresh {
		id := ids[row]
		m.cache.entries[id].vnode, m.counts[id].rowBytes = m.vnodes[row], len(m.rows.Bytes(int(row)))
		if err := m.load(id); err != nil {
			return err
		}
	}
	for row, id := range ids {
		m.counts[id].copies[current] += c.Op(row).Weight()
		m.cache.markDirty(id)
	}
	return nil
}

func (m *countedRows) load(id int32) error {
	value, found, err := m.cache.get(m.table, id)
	if !found {
		return err
	}
	_, copies, err := m.format.Entry(m.cache.prefix(id), value)
	m.counts[id].copies = [2]int64{copies, copies}
	return err
}

func (m *countedRows) flush() error {
	for _, id := range m.cache.takeDirty() {
		count := &m.counts[id]
		was, is := count.copies[flushed], count.copies[current]
		invariant(is >= 0 || m.host.Relation().IsDifference(), "retracted a row that was never inserted")
		count.copies[flushed] = is
		m.cache.settle(id, is == 0)
		switch is {
		case was:
			continue
		case 0:
			m.table.Delete(m.cache.prefix(id))
		default:
			m.value = rowstore.AppendCopies(m.value[:0], is, count.rowBytes)
			m.table.Put(m.cache.prefix(id), m.value)
		}
		key := m.cache.index.key(id)
		if err := m.emitter.add(key[len(key)-count.rowBytes:], is-was); err != nil {
			return err
		}
	}
	return m.emitter.flush()
}

func (m *countedRows) shrink(share float64) {
	if kept, shrunk := m.cache.shrink(share); shrunk {
		m.counts = pick(m.counts, kept)
	}
}

// forget drops every count. Those that have changed are not to be asked for until they have committed.
func (m *countedRows) forget() {
	m.cache, m.counts, m.table = newCache(m.host), nil, openTable(m.host, 0, 0)
}

func (m *countedRows) memoryBytes() int64 { return m.cache.memoryBytes() + 24*int64(cap(m.counts)) }

// keyedRows materializes a view with at most one row for each key. Within a checkpoint a key's
// changes may come in any order, so it sums the weights of each distinct row; what is left is at
// most one old and one new row a key. It never reads the relation, and keeps nothing past a flush.
type keyedRows struct {
	materialize
	pendingRows, pendingKeys keyIndex
	pending                  []pendingRow
	ids                      []int32
}

type pendingRow struct{ key, weight int32 }

func (m *keyedRows) push(_ int, c *types.Chunk) error {
	m.encode(c)
	m.ids = m.pendingRows.numberAll(m.ids, m.rows, c.Rows)
	for row, id := range m.ids {
		if int(id) == len(m.pending) {
			m.pending = append(m.pending, pendingRow{key: m.pendingKeys.number(m.storedKey(row))})
		}
		m.pending[id].weight += int32(c.Op(row).Weight())
	}
	return nil
}

func (m *keyedRows) flush() error {
	// changes holds, for each key and version, the number of its row plus one.
	changes := make([][2]int32, m.pendingKeys.len())
	for id, row := range m.pending {
		if row.weight == 0 {
			continue
		}
		slot := &changes[row.key][current]
		if row.weight < 0 {
			slot = &changes[row.key][flushed]
		}
		invariant(*slot == 0 && max(row.weight, -row.weight) == 1, "two rows have one unique key")
		*slot = int32(id) + 1
	}
	rowOf := func(slot int32) []byte {
		if slot == 0 {
			return nil
		}
		return m.pendingRows.key(slot - 1)
	}
	for key, change := range changes {
		if err := m.replace(m.pendingKeys.key(int32(key)), rowOf(change[flushed]), rowOf(change[current])); err != nil {
			return err
		}
	}
	m.pendingRows, m.pendingKeys, m.pending = keyIndex{}, keyIndex{}, nil
	return m.emitter.flush()
}

// replace writes and emits the change of a unique key's row. A nil row is an absent one.
func (m *materialize) replace(key, before, after []byte) error {
	switch {
	case string(before) == string(after):
		return nil
	case after == nil:
		m.table.Delete(key)
	default:
		m.table.Put(key, after)
	}
	return m.emitter.replace(before, after)
}

func (m *keyedRows) shrink(float64) {}

func (m *keyedRows) memoryBytes() int64 {
	return m.pendingRows.memoryBytes() + m.pendingKeys.memoryBytes() + 8*int64(cap(m.pending))
}
