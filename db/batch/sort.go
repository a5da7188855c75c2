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
	return inChunks(buffer, sortedRows(sortKeys(buffer, nil, o.node.Sort.OrderBy))), nil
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
func sortedRows(keys *types.Vector) []int32 {
	type entry struct {
		prefix uint64
		row    int32
	}
	// Most comparisons are settled by the first eight bytes in which any two keys differ.
	entries, shared := make([]entry, keys.Len()), sharedPrefix(keys)
	for row := range entries {
		var prefix [8]byte
		copy(prefix[:], keys.Bytes(row)[shared:])
		entries[row] = entry{binary.BigEndian.Uint64(prefix[:]), int32(row)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(keys.Bytes(int(a.row)), keys.Bytes(int(b.row))), cmp.Compare(a.row, b.row))
	})
	rows := make([]int32, len(entries))
	for i, e := range entries {
		rows[i] = e.row
	}
	return rows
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
func partitions(buffer *types.Chunk, partitionBy []int, keys *types.Vector) (runs [][]int32) {
	partitionKeys := sortKeys(buffer, partitionBy, nil)
	for rows := sortedRows(keys); len(rows) > 0; {
		n := 1
		for n < len(rows) && sameKey(partitionKeys, rows[0], rows[n]) {
			n++
		}
		runs, rows = append(runs, rows[:n]), rows[n:]
	}
	return runs
}

func sameKey(keys *types.Vector, a, b int32) bool {
	return bytes.Equal(keys.Bytes(int(a)), keys.Bytes(int(b)))
}
