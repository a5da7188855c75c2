package txn

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/eventtime"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// A WriteBuffer builds the overlay of a table only once the transaction reads that table, and then keeps it up.

// indexedWrites is the overlay of a buffer's writes to one table.
type indexedWrites struct {
	// overlay is nil while there are none.
	overlay *Overlay
	// truncatedAt is the position of the last truncation, if truncated is set. The overlay has only the later writes.
	truncated   bool
	truncatedAt int
	// next is the position of the first write that it has not been shown.
	next int
	// starts has the position of each of its writes, and how many chunks it had before that.
	starts []writeStart
}

type writeStart struct{ position, chunk int }

// Overlay returns the writes to a table by key, or nil if there are none. If the disk fails, reading it does.
func (b *WriteBuffer) Overlay(table catalog.ID) *Overlay {
	if len(b.writes) == 0 {
		return b.overRewritten(table, nil)
	}
	if b.overlays == nil {
		b.overlays = map[catalog.ID]*indexedWrites{}
	}
	if b.overlays[table] == nil {
		b.overlays[table] = &indexedWrites{}
	}
	if err := b.catchUp(table); err != nil {
		return &Overlay{err: err}
	}
	x := b.overlays[table]
	if !x.truncated {
		return b.overRewritten(table, x.overlay)
	}
	o := cmp.Or(x.overlay, NewOverlay(nil, b.writes[b.find(x.truncatedAt)].Table))
	o.replaced = noRows{}
	return o
}

// catchUp shows a table's overlay the writes that it lacks. If that fails, it is discarded.
func (b *WriteBuffer) catchUp(table catalog.ID) error {
	x := b.overlays[table]
	unseen := b.writes[b.find(x.next):]
	for i, w := range slices.Backward(unseen) {
		if w.Table.ID == table && w.Truncates {
			b.discardOverlay(table)
			x = &indexedWrites{truncated: true, truncatedAt: w.position}
			b.overlays[table], unseen = x, unseen[i:]
			break
		}
	}
	for _, w := range unseen {
		if w.Table.ID != table {
			continue
		}
		if err := b.index(x, w); err != nil {
			b.discardOverlay(table)
			return err
		}
	}
	x.next = b.length
	return b.spillOverlaysBut(table)
}

func (b *WriteBuffer) index(x *indexedWrites, w buffered) error {
	if !w.HasRows() {
		return nil
	}
	if x.overlay == nil {
		x.overlay = NewOverlay(b.Space, w.Table)
		x.overlay.claims = w.Claims
	}
	x.starts = append(x.starts, writeStart{w.position, x.overlay.chunksAdded()})
	return w.Rows().Each(func(c *types.Chunk) error {
		b.overlaysCost += spill.Cost(c)
		return x.overlay.Add(withoutLate(w.Write, widen(c, w.Table)))
	})
}

// withoutLate returns a chunk of a write less the changes that its table is going to reject.
func withoutLate(w client.Write, c *types.Chunk) *types.Chunk {
	if w.Watermark == nil {
		return c
	}
	return c.Without(eventtime.LateRows(c, w.Table.Watermark.Column, *w.Watermark))
}

// smallOverlayShare is the part of a piece below which an overlay is not worth a file.
const smallOverlayShare = 64

// spillOverlaysBut keeps the overlays of many tables from adding up in memory.
func (b *WriteBuffer) spillOverlaysBut(table catalog.ID) error {
	if !b.Space.Full(b.overlaysCost) {
		return nil
	}
	b.overlaysCost = 0
	for _, id := range b.overlaid() {
		o := b.overlays[id].overlay
		if id == table || o == nil || !b.Space.Reaches(smallOverlayShare*o.cost) {
			continue
		}
		if err := o.spill(); err != nil {
			b.discardOverlay(id)
			return err
		}
	}
	return nil
}

// overlaid returns the tables that the transaction has read since it first wrote.
func (b *WriteBuffer) overlaid() []catalog.ID { return slices.Sorted(maps.Keys(b.overlays)) }

func (b *WriteBuffer) discardOverlay(table catalog.ID) {
	if x := b.overlays[table]; x != nil && x.overlay != nil {
		x.overlay.disk.edits.Retire()
	}
	delete(b.overlays, table)
}

// truncateOverlay takes the writes from a position on out of a table's overlay. One that is in memory is built again.
func (b *WriteBuffer) truncateOverlay(table catalog.ID, position int) {
	x := b.overlays[table]
	x.next = min(x.next, position)
	kept := sort.Search(len(x.starts), func(i int) bool { return x.starts[i].position >= position })
	switch {
	case x.truncated && x.truncatedAt >= position:
		b.discardOverlay(table)
	case kept == len(x.starts):
	case kept == 0 || !x.overlay.Spilled():
		b.discardOverlay(table)
	default:
		x.overlay.disk.undoFrom(x.starts[kept].chunk)
		x.starts = x.starts[:kept]
	}
}
