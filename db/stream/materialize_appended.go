package stream

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// appendedRows materializes rows that are never retracted and never collide. Each is written and
// emitted at once, and none stays in memory. The last two fields of the key are there only if the
// key columns may repeat:
//
//	vnode | key columns | [checkpoint (8) | serial (4)]  ->  row
//
// Example:
//
//	CREATE TABLE clicks (page text) APPEND ONLY
//	CREATE MATERIALIZED VIEW pages AS SELECT page FROM clicks
//
//	clicks +(home) +(home)  =>  +(home) +(home)
//	clicks +(home)          =>  +(home)
type appendedRows struct {
	writer relationWriter
	serial uint32
}

func (a *appendedRows) push(_ int, c *types.Chunk) error {
	a.writer.encode(c)
	if a.writer.format.Unplaced() {
		a.writer.vnodes = dense.Extend(a.writer.vnodes[:0], c.Rows, a.firstOwned())
	}
	checkpoint := a.writer.ctx.host.Checkpoint()
	for row := range c.Rows {
		invariant.Check(c.Op(row).Weight() > 0, "stream: retraction from an append-only relation")
		a.writer.storedKey(row)
		if a.writer.format.Form == rowstore.Appended {
			a.serial++
			a.writer.key = binary.BigEndian.AppendUint64(a.writer.key, checkpoint)
			a.writer.key = binary.BigEndian.AppendUint32(a.writer.key, a.serial)
		}
		a.writer.table.Put(a.writer.key, a.writer.rows.Bytes(row), opstate.Endless)
	}
	return a.writer.ctx.emit(&types.Chunk{Rows: c.Rows, Columns: c.Columns})
}

// firstOwned returns the vnode for rows that may be stored in any.
func (a *appendedRows) firstOwned() types.VNode {
	for vnode := range types.VNodes {
		if a.writer.ctx.host.Owns(types.VNode(vnode)) {
			return types.VNode(vnode)
		}
	}
	panic("stream: rows reached an actor that owns no vnode")
}
