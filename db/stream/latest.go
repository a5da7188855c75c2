package stream

import (
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// latest keeps the key of a table WITH TTL unique, for a sink that writes by that key. Such a table
// does not retract a row that expires, so this retracts it when another takes its key.
//
// State table 0 has each key's row:
//
//	vnode | key  ->  row
//
// Example:
//
//	CREATE TABLE carts (id int PRIMARY KEY, at timestamp, WATERMARK FOR at AS at WITH TTL)
//	BY KEY SELECT id, at FROM carts
//
//	carts +(1, 10:00)  =>  +(1, 10:00)
//	carts +(1, 11:00)  =>  -(1, 10:00) +(1, 11:00)
//	carts -(1, 11:00)  =>  -(1, 11:00)
type latest struct {
	ctx     operatorContext
	cache   *opstate.Cache
	table   opstate.Backing
	emitter *rowEmitter
	// rows has each entry's row, and before the flushed row of each dirty one, in the order of Cache.TakeDirty.
	rows    opstate.Blobs
	before  [][]byte
	encoded *types.Vector
}

func newLatest(ctx operatorContext) *latest {
	return &latest{
		ctx: ctx, cache: ctx.newCache(), table: ctx.openTable(0),
		emitter: newRowEmitter(ctx, ctx.node.Types), encoded: dense.NewBytes(),
	}
}

func (l *latest) push(_ int, c *types.Chunk) error {
	ids, fresh := l.cache.Find(c, l.ctx.node.Latest.Key, l.ctx.node.Latest.Distribution)
	err := l.cache.Load(l.table, ids, fresh, func(id int32, row []byte) error {
		l.rows.Set(id, row)
		return nil
	})
	if err != nil {
		return err
	}
	types.EncodeRows(l.encoded, c.Columns, c.Rows)
	for row, id := range ids {
		if !l.cache.IsDirty(id) {
			l.cache.MarkDirty(id)
			l.before = append(l.before, l.rows.Get(id))
		}
		if c.Op(row).Weight() > 0 {
			l.rows.Set(id, l.encoded.Bytes(row))
		} else {
			l.rows.Set(id, nil)
		}
	}
	return nil
}

func (l *latest) flush() error {
	for i, id := range l.cache.TakeDirty() {
		row := l.rows.Get(id)
		l.cache.MarkClean(id, row == nil)
		if row == nil {
			l.table.Delete(l.cache.Prefix(id))
		} else {
			l.table.Put(l.cache.Prefix(id), row, opstate.Endless)
		}
		if err := l.emitter.replace(l.before[i], row); err != nil {
			return err
		}
	}
	l.before = nil
	return l.emitter.flush()
}

func (l *latest) shrink(share float64) {
	if kept, shrunk := l.cache.Shrink(share); shrunk {
		l.rows.Retain(kept)
	}
}

func (l *latest) memoryBytes() int64 { return l.cache.MemoryBytes() + l.rows.MemoryBytes() }
