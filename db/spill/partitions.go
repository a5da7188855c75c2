package spill

import "github.com/freshet-db/freshet/db/types"

// Blocks is somewhere to set chunks aside, as a File is.
type Blocks interface {
	Write(chunk *types.Chunk) (block int, err error)
	Read(block int) (*types.Chunk, error)
}

// Partitions holds rows back, and returns them by the vnode of their key. Each vnode's rows stay in the
// order in which they came. They are in memory until Spill is called.
//
// Each chunk comes with a tag, which may be any number. Its rows are returned with that tag.
type Partitions struct {
	key       []int
	chunkRows int
	file      Blocks

	// unsorted has the newest chunks, which have yet to be divided among the vnodes.
	unsorted []piece
	// vnodes is nil until some have been.
	vnodes *[types.VNodes][]piece
	// rows and bytes measure what is in memory.
	rows, bytes int64
	spilled     bool
}

// A piece is a chunk in memory or, if that is nil, a block of the file.
type piece struct {
	chunk *types.Chunk
	block int
	tag   int64
}

// A Visitor takes rows and their tag.
type Visitor = func(chunk *types.Chunk, tag int64) error

// NewPartitions divides rows by some columns, into chunks of about chunkRows. With no columns, all are in vnode 0.
func NewPartitions(key []int, chunkRows int, file Blocks) *Partitions {
	return &Partitions{key: key, chunkRows: chunkRows, file: file}
}

// Add keeps a chunk.
func (p *Partitions) Add(chunk *types.Chunk, tag int64) {
	p.unsorted = append(p.unsorted, piece{chunk: chunk, tag: tag})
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
	p.rows, p.bytes = 0, 0
	p.spilled = true
	for _, pieces := range p.vnodes {
		for i := len(pieces) - 1; i >= 0 && pieces[i].chunk != nil; i-- {
			pieces[i].block, err = p.file.Write(pieces[i].chunk)
			if err != nil {
				return err
			}
			pieces[i].chunk = nil
		}
	}
	return nil
}

// Take visits the rows of one vnode, and forgets them.
func (p *Partitions) Take(vnode types.VNode, visit Visitor) error {
	p.divide()
	pieces := p.vnodes[vnode]
	p.vnodes[vnode] = nil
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
func (p *Partitions) Reset() { *p = Partitions{key: p.key, chunkRows: p.chunkRows, file: p.file} }

func (p *Partitions) visitAll(pieces []piece, visit Visitor) (err error) {
	for i, next := range pieces {
		pieces[i].chunk = nil
		if next.chunk == nil {
			next.chunk, err = p.file.Read(next.block)
		}
		if err == nil {
			err = visit(next.chunk, next.tag)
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
		p.vnodes = new([types.VNodes][]piece)
	}
	if len(p.key) == 0 {
		p.vnodes[0] = append(p.vnodes[0], p.unsorted...)
		p.unsorted = nil
	}
	var vnodes []types.VNode
	var rows [types.VNodes][]int32
	for i, from := range p.unsorted {
		p.unsorted[i].chunk = nil
		vnodes = types.VNodesOf(vnodes, from.chunk.Select(p.key), from.chunk.Rows)
		for row, vnode := range vnodes {
			rows[vnode] = append(rows[vnode], int32(row))
		}
		for vnode, own := range &rows {
			if len(own) > 0 {
				p.vnodes[vnode] = p.extend(p.vnodes[vnode], from, own)
				rows[vnode] = own[:0]
			}
		}
	}
	p.unsorted = nil
}

// extend adds some rows of a piece to those of a vnode.
func (p *Partitions) extend(pieces []piece, from piece, rows []int32) []piece {
	var last piece
	if len(pieces) > 0 {
		last = pieces[len(pieces)-1]
	}
	if last.chunk == nil || last.tag != from.tag || last.chunk.Rows+len(rows) > p.chunkRows {
		return append(pieces, piece{chunk: from.chunk.Take(rows), tag: from.tag})
	}
	for i, column := range last.chunk.Columns {
		column.AppendRows(from.chunk.Columns[i], rows)
	}
	for _, row := range rows {
		last.chunk.EndRow(from.chunk.Op(int(row)))
	}
	return pieces
}
