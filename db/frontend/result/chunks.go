package result

import "github.com/freshet-db/freshet/db/types"

// Chunks returns a reader of chunks that are in memory.
func Chunks(chunks ...*types.Chunk) types.Reader { return &chunkList{chunks} }

// ForEach reads to the end, and closes the reader.
func ForEach(rows types.Reader, each func(*types.Chunk) error) error {
	defer rows.Close()
	for {
		c, err := rows.Next()
		if c == nil || err != nil {
			return err
		}
		if err := each(c); err != nil {
			return err
		}
	}
}

// SliceRows returns the rows of a chunk from one position up to another.
func SliceRows(c *types.Chunk, from, to int) *types.Chunk {
	if to-from == c.Rows {
		return c
	}
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	return c.Take(rows)
}

// chunkList reads chunks that are in memory.
type chunkList struct{ chunks []*types.Chunk }

func (l *chunkList) Next() (*types.Chunk, error) {
	for len(l.chunks) > 0 {
		c := l.chunks[0]
		l.chunks = l.chunks[1:]
		if c.Rows > 0 {
			return c, nil
		}
	}
	return nil, nil
}

func (*chunkList) Close() {}
