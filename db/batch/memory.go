package batch

import (
	"cmp"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxMemoryBytes keeps any one buffer within a vector's 32-bit offsets.
const maxMemoryBytes = 3 << 30

// maxChunkBytes ends a chunk early where an operator repeats wide rows.
const maxChunkBytes = 16 << 20

type memory struct{ used, limit int64 }

// hold replaces what the operator counts against the query's limit.
func (o *operator) hold(bytes int) error {
	o.memory.used += int64(bytes) - o.heldBytes
	o.heldBytes = int64(bytes)
	if o.memory.used > o.memory.limit {
		return sqlerr.New(sqlerr.OutOfMemory, "the query needs more than its %d MiB of memory", o.memory.limit>>20).
			WithHint("Narrow the query, make it a materialized view, or start the server with a larger --memory.")
	}
	return nil
}

// fits reports an error unless there is room for scratch space beside what the operator holds.
func (o *operator) fits(scratchBytes int) error {
	held := int(o.heldBytes)
	return cmp.Or(o.hold(held+scratchBytes), o.hold(held))
}

// widestRowBytes bounds the variable-length data of any one row.
func widestRowBytes(chunk *types.Chunk) (total int) {
	for _, column := range chunk.Columns {
		var widest uint32
		for row := 1; row < len(column.Offsets); row++ {
			widest = max(widest, column.Offsets[row]-column.Offsets[row-1])
		}
		total += int(widest)
	}
	return total
}

// rowsPerChunk returns how many rows of a given width make a chunk.
func rowsPerChunk(rowBytes int) int { return min(1+maxChunkBytes/(rowBytes+1), types.ChunkRows) }

// appendRows adds some rows of a chunk to a buffer with the same columns.
func appendRows(buffer *types.Chunk, from []*types.Vector, rows []int32) {
	for i, column := range buffer.Columns {
		column.AppendRows(from[i], rows)
	}
	buffer.Rows += len(rows)
}

// bufferBytes counts a buffer and the row numbers that go with it.
func bufferBytes(buffer *types.Chunk) int { return buffer.SizeBytes() + 8*buffer.Rows }

// gather reads all of one of the node's inputs into one chunk.
func (o *operator) gather(input int) (*types.Chunk, error) {
	buffer := types.NewChunk(o.node.Inputs[input].Types, 0)
	return buffer, each(o.input(input), func(chunk *types.Chunk) error {
		appendRows(buffer, chunk.Columns, rowRange(0, chunk.Rows))
		return o.hold(bufferBytes(buffer))
	})
}

// rowRange returns the row numbers from first up to but excluding end.
func rowRange(first, end int) []int32 {
	rows := make([]int32, end-first)
	for i := range rows {
		rows[i] = int32(first + i)
	}
	return rows
}

// inChunks returns the step that yields the given rows of a buffer.
func inChunks(buffer *types.Chunk, rows []int32) step { return inSlices(rows, buffer.Take) }

// inSlices returns the step that builds a chunk from each chunk's worth of rows.
func inSlices(rows []int32, build func([]int32) *types.Chunk) step {
	return func() (*types.Chunk, error) {
		if len(rows) == 0 {
			return nil, nil
		}
		n := min(len(rows), types.ChunkRows)
		chunk := build(rows[:n])
		rows = rows[n:]
		return chunk, nil
	}
}
