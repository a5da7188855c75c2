package stream

import (
	"bytes"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// hold maintains EMIT ON WINDOW CLOSE. It counts the copies of each row, and emits them once the
// watermark has passed the row's time. No later change has such a time, so each row is emitted once
// and never retracted. A row whose time is NULL is never emitted.
//
// State table 0 has the rows in the order of their times. An entry expires as it is emitted.
//
//	vnode | time (8) | row  ->  copies
//
// Example, in which the aggregate below the hold changes its count twice:
//
//	CREATE TABLE clicks (at timestamp, WATERMARK FOR at AS at) APPEND ONLY
//	SELECT window_start, count(*) FROM TUMBLE(clicks, at, INTERVAL '10 minutes')
//	  GROUP BY window_start EMIT ON WINDOW CLOSE
//
//	clicks +(10:01)                          =>  nothing
//	clicks +(10:09); watermark clicks 10:09  =>  nothing
//	clicks +(10:12); watermark clicks 10:12  =>  +(10:00, 2)
type hold struct {
	ctx     operatorContext
	cache   *opstate.Cache
	table   opstate.Backing
	expiry  *opstate.Expiry
	copies  []int64
	emitter *rowEmitter
	// emittedBefore is the time before which every row has been emitted.
	emittedBefore int64
	// someOnlyStored says that storage may have rows that are not in memory.
	someOnlyStored bool

	rows, keys *types.Vector
	vnodes     []types.VNode
	value      []byte
}

func newHold(ctx operatorContext) *hold {
	h := &hold{
		ctx: ctx, cache: ctx.newCache(), table: ctx.openTable(0), expiry: ctx.expiryOf(0),
		emitter: newRowEmitter(ctx, ctx.node.Types), rows: dense.NewBytes(), keys: dense.NewBytes(),
	}
	h.emittedBefore = h.table.NeededFrom()
	h.someOnlyStored = !h.table.StartedEmpty()
	return h
}

func (h *hold) push(_ int, c *types.Chunk) error {
	times := c.Columns[h.ctx.node.Hold.Time]
	types.EncodeRows(h.rows, c.Columns, c.Rows)
	dense.Truncate(h.keys)
	for row := range c.Rows {
		invariant.Check(opstate.TimeAt(times, row) >= h.emittedBefore, "stream: a change came behind the watermark")
		h.keys.Data = storage.AppendTime(h.keys.Data, opstate.TimeAt(times, row))
		h.keys.AppendBytes(h.rows.Bytes(row))
	}
	ids, fresh := h.cache.FindKeys(h.keys, c.Rows)
	h.cache.NoteTimes(times, fresh)
	h.copies = dense.Extend(h.copies, h.cache.Len(), 0)
	h.vnodes = types.VNodesOf(h.vnodes[:0], c.Select(h.ctx.node.Hold.Distribution), c.Rows)
	for _, row := range fresh {
		h.cache.SetVNode(ids[row], h.vnodes[row])
		h.cache.MarkClean(ids[row], true)
	}
	if err := h.cache.Load(h.table, ids, fresh, h.load); err != nil {
		return err
	}
	for row, id := range ids {
		h.copies[id] += c.Op(row).Weight()
		h.cache.MarkDirty(id)
	}
	return nil
}

func (h *hold) load(id int32, value []byte) error {
	h.cache.MarkClean(id, false)
	fields := opstate.FieldReader{Rest: value}
	h.copies[id] = fields.Number()
	return fields.Err
}

func (h *hold) flush() error {
	for _, id := range h.cache.TakeDirty() {
		invariant.Check(h.copies[id] >= 0, "stream: retracted a row that was never inserted")
		if h.copies[id] > 0 {
			h.value = opstate.AppendNumber(h.value[:0], h.copies[id])
			h.table.Put(h.cache.Prefix(id), h.value, h.cache.TimeOf(id))
		} else if !h.cache.IsVacant(id) {
			h.table.Delete(h.cache.Prefix(id))
		}
		h.cache.MarkClean(id, h.copies[id] == 0)
	}
	closed := dense.Between(h.emittedBefore, h.expiry.NeededFrom())
	if closed.End <= closed.Start {
		return nil
	}
	h.emittedBefore = closed.End
	if err := h.emitCached(closed); err != nil {
		return err
	}
	if h.someOnlyStored {
		if err := h.emitStored(closed); err != nil {
			return err
		}
	}
	return h.emitter.flush()
}

func (h *hold) emitCached(closed dense.Span) error {
	for id := range int32(h.cache.Len()) {
		if time := h.cache.TimeOf(id); time >= closed.Start && time < closed.End {
			row := h.cache.Key(id)[storage.TimeBytes:]
			if err := h.emitter.add(row, h.copies[id]); err != nil {
				return err
			}
		}
	}
	return nil
}

// emitStored emits the closed rows that are not in memory.
func (h *hold) emitStored(closed dense.Span) error {
	var fields opstate.FieldReader
	ranges := opstate.InVNodes(h.ctx.host.Owns, storage.AppendTime(nil, closed.Start), storage.AppendTime(nil, closed.End))
	err := h.table.ScanAll(ranges, func(_ int, key, value []byte) bool {
		fields.Rest = value
		if fields.Err == nil && !h.cache.Has(key[1:]) {
			copies := fields.Number()
			if fields.Err == nil {
				fields.Err = h.emitter.add(bytes.Clone(key[min(1+storage.TimeBytes, len(key)):]), copies)
			}
		}
		return fields.Err == nil
	})
	if err != nil {
		return err
	}
	return fields.Err
}

func (h *hold) shrink(share float64) {
	if kept, shrunk := h.cache.Shrink(share); shrunk {
		h.copies = dense.Pick(h.copies, kept)
		h.someOnlyStored = h.someOnlyStored || share > 0
	}
}

func (h *hold) memoryBytes() int64 { return h.cache.MemoryBytes() + 8*int64(cap(h.copies)) }
