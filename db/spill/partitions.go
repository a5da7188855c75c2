package spill

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// Blocks is somewhere to set chunks aside, as a File is.
type Blocks interface {
	Write(chunk *types.Chunk) (block int, err error)
	Read(block int) (*types.Chunk, error)
}

// Partitions holds rows back, and returns them by the vnode of their key. Each vnode's rows stay in the
// order in which they came, unless SortBy has been called. They are in memory until Spill is called.
//
// Each chunk comes with a tag, which may be any number. Its rows are returned with that tag.
type Partitions struct {
	key       []int
	order     []types.SortKey
	chunkRows int
	file      Blocks

	// unsorted has the newest chunks, which have yet to be divided among the vnodes.
	unsorted []Piece
	// vnodes is nil until some have been.
	vnodes *[types.VNodes][]Piece
	// rows and bytes measure what is in memory.
	rows, bytes int64
	spilled     bool
}

// A Piece is some rows of one vnode.
type Piece struct {
	// Chunk is nil only inside a Partitions, while the rows are in a block of the file.
	Chunk *types.Chunk
	block int
	Tag   int64
	// Start is set if the rows have been sorted, and is the start of the first one's key.
	Start []byte
}

// A Visitor takes the pieces in turn.
type Visitor = func(Piece) error

// NewPartitions divides rows by some columns, into chunks of about chunkRows. With no columns, all are in vnode 0.
func NewPartitions(key []int, chunkRows int, file Blocks) *Partitions {
	return &Partitions{key: key, chunkRows: chunkRows, file: file}
}

// Add keeps a chunk.
func (p *Partitions) Add(chunk *types.Chunk, tag int64) {
	p.unsorted = append(p.unsorted, Piece{Chunk: chunk, Tag: tag})
	p.rows += int64(chunk.Rows)
	p.bytes += int64(chunk.SizeBytes())
}

// InMemory measures the rows that have been added since the last Spill or TakeAll.
func (p *Partitions) InMemory() (rows, bytes int64) { return p.rows, p.bytes }

// Spilled reports whether Spill has been called since the last TakeAll.
func (p *Partitions) Spilled() bool { return p.spilled }

// Spill moves the rows that are in memory to the file.
func (p *Partitions) Spill() (err error) {
	p.divide()
	p.spilled = true
	for vnode := range p.vnodes {
		pieces := p.sortCrowded(p.vnodes[vnode])
		p.vnodes[vnode] = pieces
		for i := len(pieces) - 1; i >= 0 && pieces[i].Chunk != nil; i-- {
			pieces[i].block, err = p.file.Write(pieces[i].Chunk)
			if err != nil {
				return err
			}
			pieces[i].Chunk = nil
		}
	}
	p.rows, p.bytes = 0, 0
	return nil
}

// Take visits the rows of one vnode, and forgets them.
func (p *Partitions) Take(vnode types.VNode, visit Visitor) error {
	p.divide()
	pieces := p.sortCrowded(p.vnodes[vnode])
	p.vnodes[vnode] = nil
	if p.order != nil {
		slices.SortStableFunc(pieces, compareStarts)
	}
	return p.visitAll(pieces, visit)
}

// TakeAll visits all rows, and forgets them. If they have never been divided, they come as they were added.
// Otherwise they come by vnode, and endVNode is called after each.
func (p *Partitions) TakeAll(visit Visitor, endVNode func() error) error {
	defer p.Reset()
	if p.vnodes == nil {
		return p.visitAll(p.unsorted, visit)
	}
	for vnode := range types.VNodes {
		if err := p.Take(types.VNode(vnode), visit); err != nil {
			return err
		}
		if err := endVNode(); err != nil {
			return err
		}
	}
	return nil
}

// Reset forgets all rows.
func (p *Partitions) Reset() {
	*p = Partitions{key: p.key, order: p.order, chunkRows: p.chunkRows, file: p.file}
}

func (p *Partitions) visitAll(pieces []Piece, visit Visitor) (err error) {
	for i, next := range pieces {
		pieces[i].Chunk = nil
		if next.Chunk == nil {
			next.Chunk, err = p.file.Read(next.block)
		}
		if err == nil {
			err = visit(next)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// divide moves the unsorted rows to their vnodes.
func (p *Partitions) divide() {
	if p.vnodes == nil {
		p.vnodes = new([types.VNodes][]Piece)
	}
	if len(p.key) == 0 {
		p.vnodes[0] = append(p.vnodes[0], p.unsorted...)
		p.unsorted = nil
	}
	vnodes := make([][]types.VNode, len(p.unsorted))
	// toCome counts each vnode's rows that have yet to be moved.
	var toCome [types.VNodes]int
	for i, from := range p.unsorted {
		vnodes[i] = types.VNodesOf(nil, from.Chunk.Select(p.key), from.Chunk.Rows)
		for _, vnode := range vnodes[i] {
			toCome[vnode]++
		}
	}
	var rows [types.VNodes][]int32
	for i, from := range p.unsorted {
		p.unsorted[i].Chunk = nil
		for row, vnode := range vnodes[i] {
			rows[vnode] = append(rows[vnode], int32(row))
		}
		for vnode, own := range &rows {
			if len(own) > 0 {
				p.vnodes[vnode] = p.extend(p.vnodes[vnode], from, own, toCome[vnode])
				toCome[vnode] -= len(own)
				rows[vnode] = own[:0]
			}
		}
	}
	p.unsorted = nil
}

// extend adds some rows of a piece to those of a vnode, which is to get so many in all.
func (p *Partitions) extend(pieces []Piece, from Piece, rows []int32, toCome int) []Piece {
	var last Piece
	if len(pieces) > 0 {
		last = pieces[len(pieces)-1]
	}
	if last.Chunk == nil || last.Tag != from.Tag || last.Chunk.Rows+len(rows) > p.chunkRows {
		capacity := len(rows)
		if from.Tag == p.unsorted[len(p.unsorted)-1].Tag {
			capacity = max(capacity, min(toCome, p.chunkRows))
		}
		last = Piece{Chunk: emptyLike(from.Chunk, capacity), Tag: from.Tag}
		pieces = append(pieces, last)
	}
	for i, column := range last.Chunk.Columns {
		column.AppendRows(from.Chunk.Columns[i], rows)
	}
	for _, row := range rows {
		last.Chunk.EndRow(from.Chunk.Op(int(row)))
	}
	return pieces
}

// emptyLike returns a chunk with room for so many rows like those of another.
func emptyLike(c *types.Chunk, rows int) *types.Chunk {
	// A few long values say little of the others.
	const mostValueBytes = 256
	empty := &types.Chunk{Columns: make([]*types.Vector, len(c.Columns))}
	for i, column := range c.Columns {
		empty.Columns[i] = types.NewVector(column.Type, rows)
		if len(column.Data) > 0 {
			valueBytes := min(len(column.Data)/c.Rows, mostValueBytes)
			empty.Columns[i].Data = make([]byte, 0, rows*(valueBytes+valueBytes/8+1))
		}
	}
	return empty
}
