package stream

import (
	"bytes"

	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// hold counts the copies of each row, and emits them once the watermark has passed the row's time.
// No later change has such a time, so each is emitted once and for good. A row whose time is NULL
// is never emitted. State, which expires as it is emitted:
//
//	vnode | time (8) | row  ->  copies
type hold struct {
	site
	cache   *cache
	table   stateTable
	copies  []int64
	emitter *rowEmitter
	// emittedBefore is the time before which every row has been emitted.
	emittedBefore int64
	// spilled says that storage may have rows that are not in memory.
	spilled bool

	rows, keys *types.Vector
	vnodes     []types.VNode
	value      []byte
}

func newHold(s site) *hold {
	h := &hold{
		site: s, cache: s.newKeyedCache(), table: s.openTable(0), emitter: newRowEmitter(s, s.node.Types),
		rows: newBytes(), keys: newBytes(),
	}
	h.emittedBefore, h.spilled = h.table.NeededFrom(), !h.table.startedEmpty
	return h
}

func (h *hold) push(_ int, c *types.Chunk) error {
	times := c.Columns[h.node.Hold.Time]
	types.EncodeRows(h.rows, c.Columns, c.Rows)
	truncate(h.keys)
	for row := range c.Rows {
		invariant(timeAt(times, row) >= h.emittedBefore, "a change came behind the watermark")
		h.keys.Data = storage.AppendTime(h.keys.Data, timeAt(times, row))
		h.keys.AppendBytes(h.rows.Bytes(row))
	}
	ids, fresh := h.cache.findKeys(h.keys, c.Rows)
	h.cache.noteTimes(times, fresh)
	h.copies = extend(h.copies, h.cache.len(), 0)
	h.vnodes = types.VNodesOf(h.vnodes[:0], c.Select(h.node.Hold.Distribution), c.Rows)
	for _, row := range fresh {
		h.cache.entries[ids[row]].vnode = h.vnodes[row]
		if err := h.load(ids[row]); err != nil {
			return err
		}
	}
	for row, id := range ids {
		h.copies[id] += c.Op(row).Weight()
		h.cache.markDirty(id)
	}
	return nil
}

func (h *hold) load(id int32) error {
	value, found, err := h.cache.get(h.table, id)
	if !found {
		h.cache.settle(id, true)
		return err
	}
	fields := fieldReader{rest: value}
	h.copies[id] = fields.number()
	return fields.err
}

func (h *hold) flush() error {
	for _, id := range h.cache.takeDirty() {
		invariant(h.copies[id] >= 0, "retracted a row that was never inserted")
		if h.copies[id] > 0 {
			h.value = appendNumber(h.value[:0], h.copies[id])
			h.table.put(h.cache.prefix(id), h.value, h.cache.timeOf(id))
		} else if !h.cache.entries[id].vacant {
			h.table.Delete(h.cache.prefix(id))
		}
		h.cache.settle(id, h.copies[id] == 0)
	}
	closed := span{h.emittedBefore, h.cache.expiry.neededFrom}
	if closed.end <= closed.start {
		return nil
	}
	h.emittedBefore = closed.end
	if err := h.emitCached(closed); err != nil {
		return err
	}
	for vnode := range types.VNodes {
		if h.spilled && h.host.Owns(types.VNode(vnode)) {
			if err := h.emitStored(types.VNode(vnode), closed); err != nil {
				return err
			}
		}
	}
	return h.emitter.flush()
}

func (h *hold) emitCached(closed span) error {
	for id, time := range h.cache.times {
		if time >= closed.start && time < closed.end {
			if err := h.emitter.add(untimed(h.cache.index.key(int32(id))), h.copies[id]); err != nil {
				return err
			}
		}
	}
	return nil
}

// emitStored emits the closed rows of a vnode that are not in memory.
func (h *hold) emitStored(vnode types.VNode, closed span) error {
	var fields fieldReader
	lower, upper := storage.AppendTime([]byte{vnode}, closed.start), storage.AppendTime([]byte{vnode}, closed.end)
	err := h.table.Scan(lower, upper, func(key, value []byte) bool {
		fields.rest = value
		if !h.cache.index.has(key[1:]) {
			copies := fields.number()
			if fields.err == nil {
				fields.err = h.emitter.add(bytes.Clone(untimed(key[1:])), copies)
			}
		}
		return fields.err == nil
	})
	if err != nil {
		return err
	}
	return fields.err
}

func (h *hold) shrink(share float64) {
	if kept, shrunk := h.cache.shrink(share); shrunk {
		h.copies, h.spilled = pick(h.copies, kept), h.spilled || share > 0
	}
}

func (h *hold) memoryBytes() int64 { return h.cache.memoryBytes() + 8*int64(cap(h.copies)) }
