package courier

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

// share returns the changes that belong to one of several equal shares of the keys or, with no key, of the rows.
func share(c *types.Chunk, key []int, index, count uint64) *types.Chunk {
	if count == 1 {
		return c
	}
	placing := c.Columns
	if key != nil {
		placing = c.Select(key)
	}
	var own []int32
	for row, hash := range types.Hash(nil, placing, c.Rows) {
		if hash%count == index {
			own = append(own, int32(row))
		}
	}
	return c.Take(own)
}

// byKey turns a net change into a sink's deletes, and then its inserts and updates. A key that both
// loses and gains a row is updated, and never deleted.
func byKey(sink *catalog.Relation, rows *types.Chunk, copies []int64, chunkRows int) []*types.Chunk {
	out := chunks{columns: sink.Types(), most: chunkRows}
	partners := pair(rows, copies, sink.Delivery.Key)
	for row, count := range copies {
		if _, replaced := partners[row]; count < 0 && !replaced && !sink.Delivery.IgnoreDeletes {
			out.open().AppendFrom(types.Delete, rows, row)
		}
	}
	for row, count := range copies {
		if old, replaces := partners[row]; replaces && count > 0 {
			update := out.open()
			update.AppendFrom(types.UpdateDelete, rows, old)
			update.AppendFrom(types.UpdateInsert, rows, row)
			continue
		}
		for range count {
			out.open().AppendFrom(types.Insert, rows, row)
		}
	}
	return out.all
}

// pair matches rows that come with those that go from the same key, both ways. Several may come to one key.
func pair(rows *types.Chunk, copies []int64, key []int) map[int]int {
	partners, gone := map[int]int{}, map[string]int{}
	columns := rows.Select(key)
	var encoded []byte
	for row, count := range copies {
		if count < 0 && key != nil {
			encoded = appendKey(encoded[:0], columns, row)
			gone[string(encoded)] = row
		}
	}
	for row, count := range copies {
		if count < 0 || len(gone) == 0 {
			continue
		}
		encoded = appendKey(encoded[:0], columns, row)
		if old, ok := gone[string(encoded)]; ok {
			partners[row], partners[old] = old, row
			delete(gone, string(encoded))
		}
	}
	return partners
}

// appendKey appends bytes that are equal for rows whose values in the columns are.
func appendKey(dst []byte, columns []*types.Vector, row int) []byte {
	for _, column := range columns {
		dst = types.AppendKey(dst, column, row, types.Order{})
	}
	return dst
}

// chunks gathers rows into chunks of about a given size.
type chunks struct {
	columns []types.Type
	most    int
	all     []*types.Chunk
}

// open returns the chunk that takes the next change.
func (c *chunks) open() *types.Chunk {
	if len(c.all) == 0 || c.all[len(c.all)-1].Rows >= c.most {
		c.all = append(c.all, types.NewChunk(c.columns, 0))
	}
	return c.all[len(c.all)-1]
}
