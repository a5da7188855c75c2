package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// sort is ORDER BY. Rows that tie keep the input's order.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	sales (lamp, 10) (desk, 70) (pen, 10)
//	SELECT item, price FROM sales ORDER BY price DESC
//	=> (desk, 70) (lamp, 10) (pen, 10)
func (o *operator) sort() (iterator, error) { return o.sortInput(o.node.Sort.OrderBy) }

func (o *operator) sortInput(order []types.SortKey) (iterator, error) {
	s := o.newSorter(o.node.Inputs[0].Types, order)
	add := func(chunk *types.Chunk) error { return s.add(chunk.Columns, rowRange(0, chunk.Rows)) }
	if err := each(o.input(0).Next, add); err != nil {
		return nil, err
	}
	return s.sorted()
}

// partitionedOrder keeps each partition together, and orders its rows.
func partitionedOrder(partitionBy []int, orderBy []types.SortKey) (order []types.SortKey) {
	for _, column := range partitionBy {
		order = append(order, types.SortKey{Column: column})
	}
	return append(order, orderBy...)
}

// sortKeys returns a key for each row. The keys' bytes compare as the rows do in an order.
func sortKeys(chunk *types.Chunk, orderBy []types.SortKey) *types.Vector {
	var columns []*types.Vector
	var orders []types.Order
	for _, key := range orderBy {
		columns = append(columns, chunk.Columns[key.Column])
		orders = append(orders, key.Order)
	}
	keys := types.NewVector(types.Bytea, chunk.Rows)
	types.EncodeKeys(keys, columns, orders, chunk.Rows)
	return keys
}

// sortedRows returns the row numbers in order of their keys, and equal keys in the rows' order.
func (c *claim) sortedRows(keys *types.Vector) ([]int32, error) {
	const entryBytes, pollComparisons = 16, 1 << 16
	type entry struct {
		prefix uint64
		row    int32
	}
	err := c.fits(keys.SizeBytes() + entryBytes*keys.Len())
	if err != nil {
		return nil, err
	}
	// Most comparisons are settled by the first eight bytes in which any two keys differ.
	entries := make([]entry, keys.Len())
	shared := sharedPrefix(keys)
	for row := range entries {
		var prefix [8]byte
		copy(prefix[:], keys.Bytes(row)[shared:])
		entries[row] = entry{binary.BigEndian.Uint64(prefix[:]), int32(row)}
	}
	comparisons := 0
	slices.SortFunc(entries, func(a, b entry) int {
		comparisons++
		if comparisons%pollComparisons == 0 && err == nil {
			err = c.query.interrupted()
		}
		if err != nil {
			return 0 // a sort of equals ends in linear time
		}
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(keys.Bytes(int(a.row)), keys.Bytes(int(b.row))), cmp.Compare(a.row, b.row))
	})
	rows := make([]int32, len(entries))
	for i, e := range entries {
		rows[i] = e.row
	}
	return rows, err
}

// sharedPrefix returns the number of bytes with which all the keys start alike.
func sharedPrefix(keys *types.Vector) int {
	if keys.Len() == 0 {
		return 0
	}
	shared := keys.Bytes(0)
	for row := 1; row < keys.Len(); row++ {
		key := keys.Bytes(row)
		if bytes.HasPrefix(key, shared) {
			continue
		}
		same := 0
		for same < len(key) && key[same] == shared[same] {
			same++
		}
		shared = shared[:same]
	}
	return len(shared)
}

// boundaries finds where the key changes in sorted chunks.
type boundaries struct {
	order   []types.SortKey
	last    []byte
	started bool
}

// in returns the rows of the next chunk that differ from the row before.
func (b *boundaries) in(chunk *types.Chunk) (starts []int32) {
	keys := sortKeys(chunk, b.order)
	for row := range chunk.Rows {
		if key := keys.Bytes(row); !b.started || !bytes.Equal(key, b.last) {
			starts = append(starts, int32(row))
			b.last = key
			b.started = true
		}
	}
	return starts
}
