package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

func (o *operator) sort() (step, error) {
	buffer, err := o.gather(0)
	if err != nil {
		return nil, err
	}
	rows, err := o.sortedRows(sortKeys(buffer, nil, o.node.Sort.OrderBy))
	return inChunks(buffer, rows), err
}

// sortKeys returns a key per row that orders by the grouped columns, and then by orderBy.
func sortKeys(chunk *types.Chunk, grouped []int, orderBy []types.SortKey) *types.Vector {
	columns, orders := chunk.Select(grouped), make([]types.Order, len(grouped))
	for _, key := range orderBy {
		columns, orders = append(columns, chunk.Columns[key.Column]), append(orders, key.Order)
	}
	keys := types.NewVector(types.Bytea, chunk.Rows)
	types.EncodeKeys(keys, columns, orders, chunk.Rows)
	return keys
}

// sortedRows returns the row numbers in order of their keys, and equal keys in the rows' order.
func (o *operator) sortedRows(keys *types.Vector) ([]int32, error) {
	const entryBytes, pollComparisons = 16, 1 << 16
	type entry struct {
		prefix uint64
		row    int32
	}
	err := o.fits(keys.SizeBytes() + entryBytes*keys.Len())
	if err != nil {
		return nil, err
	}
	// Most comparisons are settled by the first eight bytes in which any two keys differ.
	entries, shared := make([]entry, keys.Len()), sharedPrefix(keys)
	for row := range entries {
		var prefix [8]byte
		copy(prefix[:], keys.Bytes(row)[shared:])
		entries[row] = entry{binary.BigEndian.Uint64(prefix[:]), int32(row)}
	}
	comparisons := 0
	slices.SortFunc(entries, func(a, b entry) int {
		if comparisons++; comparisons%pollComparisons == 0 && err == nil {
			err = o.interrupted()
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

func sharedPrefix(keys *types.Vector) int {
	if keys.Len() == 0 {
		return 0
	}
	shared := keys.Bytes(0)
	for row := 1; row < keys.Len(); row++ {
		for !bytes.HasPrefix(keys.Bytes(row), shared) {
			shared = shared[:len(shared)-1]
		}
	}
	return len(shared)
}

// partitions sorts a buffer's rows, and returns each run of them that agrees on partitionBy.
func (o *operator) partitions(buffer *types.Chunk, partitionBy []int, keys *types.Vector) (runs [][]int32, _ error) {
	rows, err := o.sortedRows(keys)
	if err != nil {
		return nil, err
	}
	partitionKeys := sortKeys(buffer, partitionBy, nil)
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && sameKey(partitionKeys, rows[0], rows[n]) {
			n++
		}
		runs, rows = append(runs, rows[:n]), rows[n:]
	}
	return runs, nil
}

func sameKey(keys *types.Vector, a, b int32) bool {
	return bytes.Equal(keys.Bytes(int(a)), keys.Bytes(int(b)))
}
