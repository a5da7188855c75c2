package multiset

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/stream/opstate"
)

// A flat set stores each distinct row under its sort key. The checkpoint and serial tell peers apart,
// and keep long rows out of the keys:
//
//	vnode | key | sort key | checkpoint (8) | serial (4)  ->  copies | matches | row
//
// A tree has a header, which sorts before all else of the set, and an entry for each item of each page:
//
//	vnode | key                             ->  0 | child, which is the root
//	vnode | key | 01 | page (12) | slot (1)  ->  0 | child | sort key, behind its length | row       an inner page
//	vnode | key | 01 | page (12) | slot (1)  ->  0 | copies | matches | sort key, behind its length | row
//
//	child:  page (12), behind its length | is inner | rows | latest time | summary, behind its length
//
// So a change writes one small entry on each level. A page is read by a scan of its own slots, which are
// in no order and are used again once they are free. That scan meets at most 256 deleted entries,
// however many rows have passed through the set.
//
// No flat row has 0 copies. That tells it from what is left of a tree whose header has expired.

// A pageID is the checkpoint that made a page, and a serial number.
type pageID struct {
	checkpoint uint64
	serial     uint32
}

const (
	// idBytes is the size of a checkpoint and a serial.
	idBytes    = 12
	pageMarker = 0x01
	slots      = 256
)

func (id pageID) appendTo(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, id.checkpoint), id.serial)
}

func decodeID(encoded []byte) pageID {
	return pageID{checkpoint: binary.BigEndian.Uint64(encoded), serial: binary.BigEndian.Uint32(encoded[8:])}
}

// appendPagePrefix appends what the keys of a page's items start with.
func (g *pager) appendPagePrefix(dst []byte, id int32, p *page) []byte {
	return p.id.appendTo(append(append(dst, g.cache.Prefix(id)...), pageMarker))
}

// keyOf returns a stored item's key, valid until the next call.
func (g *pager) keyOf(id int32, p *page, it *item) []byte {
	if p.node != nil {
		g.key = append(g.appendPagePrefix(g.key[:0], id, p), byte(it.serial))
		return g.key
	}
	g.key = append(append(g.key[:0], g.cache.Prefix(id)...), p.placeOf(it).sortKey...)
	g.key = pageID{checkpoint: it.storedAt, serial: it.serial}.appendTo(g.key)
	return g.key
}

func (g *pager) deleteItem(id int32, p *page, it *item) {
	if it.stored {
		g.table.Delete(g.keyOf(id, p, it))
		it.stored = false
	}
}

// appendItem appends the value of a page's item.
func appendItem(dst []byte, p *page, index int) []byte {
	it := &p.items[index]
	at := p.placeOf(it)
	if p.node != nil {
		dst = append(dst, 0)
	}
	if p.isLeaf() {
		dst = opstate.AppendNumber(dst, it.copies[Current])
		dst = opstate.AppendNumber(dst, it.matches)
	} else {
		dst = appendChild(dst, p.children[index])
	}
	if p.node != nil {
		dst = opstate.AppendString(dst, at.sortKey)
	}
	return append(dst, at.row...)
}

func appendChild(dst []byte, p *page) []byte {
	var inner int64
	if p.inner {
		inner = 1
	}
	dst = p.id.appendTo(opstate.AppendNumber(dst, idBytes))
	dst = opstate.AppendNumber(dst, inner)
	dst = opstate.AppendNumber(dst, p.total[Current])
	dst = opstate.AppendNumber(dst, p.latest)
	return opstate.AppendString(dst, p.summaries[Current])
}

// readRowCounts takes a stored row's copies and matches.
func readRowCounts(fields *opstate.FieldReader) item {
	copies := fields.Number()
	return item{copies: Pair{copies, copies}, matches: fields.Number(), stored: true}
}

// readChild reverses appendChild. The page that it returns is not loaded.
func (g *pager) readChild(fields *opstate.FieldReader) *page {
	p := &page{node: &node{}}
	if id := fields.Bytes(); len(id) == idBytes {
		p.id = decodeID(id)
	} else {
		fields.Fail()
	}
	p.inner = fields.Number() != 0
	rows := fields.Number()
	p.total = Pair{rows, rows}
	p.latest = fields.Number()
	summary := append([]byte{}, fields.Bytes()...)
	p.summaries = [2][]byte{summary, summary}
	g.partial = true
	g.recount(p)
	return p
}
