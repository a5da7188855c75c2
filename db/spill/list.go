package spill

import "github.com/freshet-db/freshet/db/types"

// A Block is a chunk in the file of a Space.
type Block struct {
	space  *Space
	number int
}

func (b Block) read() (*types.Chunk, error) {
	if err := b.space.interrupted(); err != nil {
		return nil, err
	}
	return b.space.file.Read(b.number)
}

// A List is a sequence of chunks. The zero value is empty. It only grows, so a copy is a view of it at that
// moment, but only one of the two may be added to.
type List struct {
	// Blocks are the older chunks, and Chunks those that are still in memory.
	Blocks []Block
	Chunks []*types.Chunk
	// cost is that of the chunks which Add has put in memory.
	cost int
}

// ListOf returns a list of chunks that are in memory.
func ListOf(chunks ...*types.Chunk) List { return List{Chunks: chunks} }

// Len returns the number of chunks.
func (l List) Len() int { return len(l.Blocks) + len(l.Chunks) }

// Spilled reports whether any chunk is on disk.
func (l List) Spilled() bool { return len(l.Blocks) > 0 }

// Add appends a chunk, unless it has no rows.
func (l *List) Add(s *Space, c *types.Chunk) error {
	if c.Rows == 0 {
		return nil
	}
	l.Chunks = append(l.Chunks, c)
	l.cost += Cost(c)
	if !s.Full(l.cost) {
		return nil
	}
	return l.Spill(s)
}

// Spill moves all the chunks to disk.
func (l *List) Spill(s *Space) error {
	blocks := l.Blocks
	for _, c := range l.Chunks {
		block, err := s.write(c)
		if err != nil {
			return err
		}
		blocks = append(blocks, block)
	}
	*l = List{Blocks: blocks}
	return nil
}

// Append adds the chunks of another list.
func (l *List) Append(s *Space, other List) error {
	if other.Spilled() {
		if err := l.Spill(s); err != nil {
			return err
		}
		l.Blocks = append(l.Blocks, other.Blocks...)
	}
	l.Chunks = append(l.Chunks, other.Chunks...)
	return nil
}

// At returns the chunk at a position.
func (l List) At(i int) (*types.Chunk, error) {
	if i < len(l.Blocks) {
		return l.Blocks[i].read()
	}
	return l.Chunks[i-len(l.Blocks)], nil
}

// Each visits the chunks in order.
func (l List) Each(visit func(*types.Chunk) error) error {
	for i := range l.Len() {
		c, err := l.At(i)
		if err == nil {
			err = visit(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// EachWith visits the chunks in order, each with the one at the same position in another list.
func (l List) EachWith(other List, visit func(own, others *types.Chunk) error) error {
	i := -1
	return l.Each(func(own *types.Chunk) error {
		i++
		others, err := other.At(i)
		if err != nil {
			return err
		}
		return visit(own, others)
	})
}

// Read returns a reader of some columns of the chunks, or of all if columns is nil.
func (l List) Read(columns []int) types.Reader { return &listReader{list: l, columns: columns} }

type listReader struct {
	list    List
	columns []int
	next    int
}

func (r *listReader) Next() (*types.Chunk, error) {
	if r.next == r.list.Len() {
		return nil, nil
	}
	c, err := r.list.At(r.next)
	r.next++
	if err != nil || r.columns == nil {
		return c, err
	}
	return c.Project(r.columns), nil
}

func (*listReader) Close() {}
