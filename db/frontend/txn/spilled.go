package txn

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// An overlay that outgrows memory keeps its edits in a map on disk, in about the order of the table's own rows:
//
//	vnode | key columns  ->  uvarint number of the chunk | op | whole row
//
// It is then read in pieces. A piece is an overlay in memory that has the edits of some of the keys.
type spilledEdits struct {
	edits *spill.Map
	// chunks counts those that have been added. A copy passes over the later ones.
	chunks int
	// undone has the chunks that have been rolled back, in order.
	undone []chunkSpan
}

// chunkSpan is the chunks with the numbers from one up to another.
type chunkSpan struct{ from, to int }

// Spilled reports whether the overlay is on disk.
func (o *Overlay) Spilled() bool { return o.disk.edits != nil }

// Close frees the files of an overlay that nothing reads any longer.
func (o *Overlay) Close() { o.disk.edits.Close() }

// spill moves all the edits to disk.
func (o *Overlay) spill() error {
	if !o.Spilled() {
		chunks := o.chunks
		o.chunks, o.keys, o.edits = nil, nil, nil
		o.disk.edits, o.types = o.space.NewMap(), o.table.Types()
		for _, c := range chunks {
			if err := o.disk.add(o.table, c); err != nil {
				return err
			}
		}
	}
	return o.disk.edits.Spill()
}

// chunksAdded returns how many chunks the overlay has been given.
func (o *Overlay) chunksAdded() int { return len(o.chunks) + o.disk.chunks }

func (s *spilledEdits) add(table *catalog.Relation, c *types.Chunk) error {
	var value []byte
	s.chunks++
	return EachSortKey(table, KeysOf(table, c), func(row int, key []byte) error {
		value = append(binary.AppendUvarint(value[:0], uint64(s.chunks-1)), byte(c.Op(row)))
		value = types.AppendRow(value, c.Columns, row)
		return s.edits.Add(key, value)
	})
}

// undoFrom takes back the chunks from a number on.
func (s *spilledEdits) undoFrom(chunk int) {
	kept := sort.Search(len(s.undone), func(i int) bool { return s.undone[i].from >= chunk })
	s.undone = append(s.undone[:kept:kept], chunkSpan{chunk, s.chunks})
}

// decode returns the op and the row of an entry's value, or nil if the edit does not count.
func (s *spilledEdits) decode(value []byte) (edit []byte) {
	number, n := binary.Uvarint(value)
	chunk := int(number)
	i := sort.Search(len(s.undone), func(i int) bool { return s.undone[i].to > chunk })
	if chunk >= s.chunks || i < len(s.undone) && s.undone[i].from <= chunk {
		return nil
	}
	return value[n:]
}

// written returns the positions of those of some keys that have an edit.
func (s *spilledEdits) written(table *catalog.Relation, keys *types.Chunk) (rows []int32, err error) {
	err = EachSortKey(table, keys, func(row int, key []byte) error {
		return s.edits.Find(key, func(_, value []byte) (bool, error) {
			if s.decode(value) == nil {
				return true, nil
			}
			rows = append(rows, int32(row))
			return false, nil
		})
	})
	return rows, err
}

// A pieceBuilder loads a piece, key by key.
type pieceBuilder struct {
	from  *Overlay
	rows  *types.Chunk
	bytes int
	// edits has those of the present key that decide its row, newest first. decided says that no older one
	// can, and first is then the oldest that has been met.
	edits   [][]byte
	decided bool
	first   []byte
}

func (o *Overlay) newPiece() *pieceBuilder {
	return &pieceBuilder{from: o, rows: types.NewChunk(o.table.Types(), 0)}
}

func (p *pieceBuilder) full() bool { return p.rows.Rows > 0 && p.from.space.Full(p.bytes) }

// add takes the value of the present key's next entry.
func (p *pieceBuilder) add(value []byte) {
	switch edit := p.from.disk.decode(value); {
	case edit == nil:
	case p.decided:
		p.first = edit
	default:
		p.edits = append(p.edits, edit)
		p.decided = types.Op(edit[0]) != types.Insert || p.from.table.LastWriteWins()
	}
}

func (p *pieceBuilder) endKey() error {
	if p.first != nil {
		p.edits = append(p.edits, p.first)
	}
	for _, edit := range slices.Backward(p.edits) {
		if _, err := types.DecodeRow(edit[1:], p.from.types, p.rows.Columns); err != nil {
			return err
		}
		p.rows.EndRow(types.Op(edit[0]))
		p.bytes += len(edit) + spill.RowOverheadBytes
	}
	p.edits, p.decided, p.first = p.edits[:0], false, nil
	return nil
}

// lookUp adds one key. It reads only the edits that decide its row.
func (p *pieceBuilder) lookUp(key []byte) error {
	err := p.from.disk.edits.Find(key, func(_, value []byte) (bool, error) {
		p.add(value)
		return !p.decided, nil
	})
	if err != nil {
		return err
	}
	return p.endKey()
}

func (p *pieceBuilder) finish() *Overlay {
	piece := NewOverlay(nil, p.from.table)
	piece.index(p.rows)
	return piece
}

// pieceFrom returns the piece that begins at a key, and the key at which the next does, or nil.
func (o *Overlay) pieceFrom(from []byte) (piece *Overlay, next []byte, err error) {
	p := o.newPiece()
	var present []byte
	err = o.disk.edits.Scan(from, func(key, value []byte) (bool, error) {
		if !bytes.Equal(key, present) {
			present = key
			if err := p.endKey(); err != nil || p.full() {
				next = key
				return false, err
			}
		}
		p.add(value)
		return true, nil
	})
	if err == nil {
		err = p.endKey()
	}
	if err != nil {
		return nil, nil, err
	}
	return p.finish(), next, nil
}

// EachPiece visits overlays that are in memory, and that share out this one's keys. The stored rows count in them.
func (o *Overlay) EachPiece(visit func(*Overlay) error) error {
	if o.err != nil {
		return o.err
	}
	if !o.Spilled() {
		return visit(o)
	}
	for next := []byte{}; next != nil; {
		piece, following, err := o.pieceFrom(next)
		if err == nil {
			err = visit(piece)
		}
		if err != nil {
			return err
		}
		next = following
	}
	return nil
}

// pieces returns a readers' next function, which opens a reader on each piece in turn.
func (o *Overlay) pieces(open func(piece *Overlay) types.Reader) func() (types.Reader, error) {
	next := []byte{}
	return func() (_ types.Reader, err error) {
		if next == nil {
			return nil, nil
		}
		var piece *Overlay
		piece, next, err = o.pieceFrom(next)
		if err != nil {
			return nil, err
		}
		return open(piece), nil
	}
}

// scanSpilledPoints reads the rows with some whole keys.
func (o *Overlay) scanSpilledPoints(from Scanner, table *catalog.Relation, columns []int, points []rowstore.Range) types.Reader {
	type sortedPoint struct {
		key []byte
		rowstore.Range
	}
	var rest []sortedPoint
	err := EachSortKey(table, keysAt(table, points), func(row int, key []byte) error {
		rest = append(rest, sortedPoint{bytes.Clone(key), points[row]})
		return nil
	})
	slices.SortFunc(rest, func(a, b sortedPoint) int { return bytes.Compare(a.key, b.key) })
	rest = slices.CompactFunc(rest, func(a, b sortedPoint) bool { return bytes.Equal(a.key, b.key) })
	return &readers{err: err, next: func() (types.Reader, error) {
		if len(rest) == 0 {
			return nil, nil
		}
		p := o.newPiece()
		var taken []rowstore.Range
		for ; len(rest) > 0 && !p.full(); rest = rest[1:] {
			if err := p.lookUp(rest[0].key); err != nil {
				return nil, err
			}
			taken = append(taken, rest[0].Range)
		}
		return p.finish().Scan(from, table, columns, taken), nil
	}}
}

// scanSpilled reads the stored rows that have no edit, and then what the edits leave of the others.
func (o *Overlay) scanSpilled(from Scanner, table *catalog.Relation, columns []int, ranges []rowstore.Range) types.Reader {
	lastWriteWins := table.LastWriteWins() || table.Conflict.Action == catalog.NoConflict
	return &readers{
		present: o.unwritten(from, table, table.Layout.KeyColumns(), columns, ranges),
		next: o.pieces(func(piece *Overlay) types.Reader {
			if lastWriteWins {
				return piece.Scan(noRows{}, table, columns, ranges)
			}
			points := []rowstore.Range{}
			for _, key := range piece.keys {
				c, row := piece.FirstWrite(key)
				if ranges == nil || inAnyRange(table, c.Row(row), ranges) {
					points = append(points, PointOf(table, c, row))
				}
			}
			if len(points) == 0 {
				return noRows{}
			}
			return piece.Scan(from, table, columns, points)
		}),
	}
}

// unwritten reads the stored rows of the table, or of an index of it, that have no edit. tableKey is where they
// have the table's key.
func (o *Overlay) unwritten(from Scanner, r *catalog.Relation, tableKey, columns []int, ranges []rowstore.Range) types.Reader {
	return &filtered{Reader: from.Scan(r, AllColumns(r), ranges), filter: func(c *types.Chunk) (*types.Chunk, error) {
		kept, err := o.Unwritten(c.Project(tableKey))
		return c.Project(columns).Take(kept), err
	}}
}

// Unwritten returns the positions of those of some keys that have not been written.
func (o *Overlay) Unwritten(keys *types.Chunk) (rows []int32, err error) {
	var written []int32
	if o.Spilled() {
		written, err = o.disk.written(o.table, keys)
	}
	var key []byte
	for row := range int32(keys.Rows) {
		if len(written) > 0 && written[0] == row {
			written = written[1:]
			continue
		}
		key = appendKey(key[:0], keys, int(row))
		if edits := o.edits[string(key)]; edits == nil || int(edits[0].chunk) >= len(o.chunks) {
			rows = append(rows, row)
		}
	}
	return rows, err
}
