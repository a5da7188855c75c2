package stream

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// A Materialize node stores its input as the job's relation, and emits each checkpoint's net changes.
// Its state is the relation itself, laid out by package rowstore. It runs as one of four operators:
// tableRows, appendedRows, countedRows or keyedRows. Each is wrapped in a viewRows.
//
// A relationWriter is what the four share.
type relationWriter struct {
	ctx     operatorContext
	format  *rowstore.Format
	table   opstate.Backing
	emitter *rowEmitter
	// ttl is nil unless the relation is a table WITH TTL.
	ttl *ttl

	// keys, rows and vnodes belong to the chunk last given to encode.
	keys, rows *types.Vector
	vnodes     []types.VNode
	key        []byte
}

func newMaterialize(ctx operatorContext) operator {
	relation := ctx.host.Relation()
	conflict := ctx.node.Materialize.Conflict
	m := relationWriter{
		ctx:     ctx,
		format:  rowstore.NewFormat(relation),
		table:   opstate.NewBacking(ctx.host.Table(0, 0), nil),
		emitter: newRowEmitter(ctx, relation.Types()),
		keys:    dense.NewBytes(),
		rows:    dense.NewBytes(),
	}
	m.ttl = newTTL(ctx, m.table)
	key := relation.Layout.KeyColumns()
	switch {
	case relation.Mirror != nil, conflict != nil && (conflict.Action != catalog.NoConflict || !relation.AppendOnly):
		return newViewRows(m, newTableRows(m, *conflict), key)
	case conflict != nil || m.ttl != nil: // append-only, with keys that never collide
		return newViewRows(m, &appendedRows{writer: m}, nil)
	case m.format.Form == rowstore.Counted:
		form := &countedRows{writer: m, cache: opstate.NewCache(ctx.host, nil), entryKeys: dense.NewBytes()}
		return newViewRows(m, form, dense.Sequence[int](len(ctx.node.Types)))
	case relation.AppendOnly:
		return newViewRows(m, &appendedRows{writer: m}, nil)
	default:
		invariant.Check(m.format.Form == rowstore.Keyed, "stream: no operator stores a relation of this form")
		return newViewRows(m, &keyedRows{writer: m}, key)
	}
}

func (m *relationWriter) encode(c *types.Chunk) {
	m.format.EncodeKeys(m.keys, c)
	types.EncodeRows(m.rows, c.Columns, c.Rows)
	m.vnodes = m.format.VNodes(m.vnodes, c)
}

// storedKey returns the vnode and key columns of an encoded row, valid until the next call.
func (m *relationWriter) storedKey(row int) []byte {
	m.key = append(append(m.key[:0], m.vnodes[row]), m.keys.Bytes(row)...)
	return m.key
}

// replace writes and emits the change of a unique key's row. A nil row is an absent one.
func (m *relationWriter) replace(key, before, after []byte) error {
	switch {
	case string(before) == string(after):
		return nil
	case after == nil:
		m.table.Delete(key)
	default:
		m.table.Put(key, after, opstate.Endless)
	}
	return m.emitter.replace(before, after)
}
