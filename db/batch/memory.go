package batch

import (
	"cmp"

	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxMemoryBytes keeps any one buffer within a vector's 32-bit offsets.
const maxMemoryBytes = 3 << 30

// maxChunkBytes ends a chunk early where an operator repeats wide rows.
const maxChunkBytes = 16 << 20

// queryMemory counts what all of one query's operators hold.
type queryMemory struct {
	held  memory.Account
	limit int64
	// pool is shared with the process's other queries. The fuller it is, the sooner each of them spills.
	pool *memory.Pool
}

// A claim is the part of a query's memory that one holder has counted.
type claim struct {
	query *query
	bytes int64
}

func (o *operator) newClaim() *claim {
	c := &claim{query: o.query}
	o.opened = append(o.opened, c)
	return c
}

func (c *claim) count(bytes int64) {
	if change := bytes - c.bytes; change != 0 {
		held := &c.query.memory.held
		held.Count(held.Bytes() + change)
		c.bytes = bytes
	}
}

// hold replaces what the claim counts, and fails if that takes the query over its limit.
func (c *claim) hold(bytes int) error {
	c.count(int64(bytes))
	if c.query.memory.held.Bytes() > c.query.memory.limit {
		return sqlerr.New(sqlerr.OutOfMemory, "the query needs more than its %d MiB of memory", c.query.memory.limit>>20).
			WithHint("Narrow the query, make it a materialized view, or start the server with a larger --memory.")
	}
	return nil
}

// fits reports an error unless there is room for scratch space beside what the claim holds.
func (c *claim) fits(scratchBytes int) error {
	held := int(c.bytes)
	return cmp.Or(c.hold(held+scratchBytes), c.hold(held))
}

// crowded reports that the holder should spill: it has over a sixth of the memory that it could get.
// The rest is left for its keys and indexes, for slices to grow, and for other operators.
func (c *claim) crowded() bool {
	const shares = 6
	pool := c.query.memory.pool
	// However full the pool, a little counts as free, so that what is spilled is worth a run.
	freeInPool := max(pool.FreeBytes(), pool.MaxBytes()/32)
	free := min(c.query.memory.limit-c.query.memory.held.Bytes(), freeInPool)
	return c.bytes > (free+c.bytes)/shares || c.query.inputs.Env().Fault("batch.crowded")
}

func (c *claim) Close() { c.count(0) }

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

// rowRange returns the row numbers from first up to but excluding end.
func rowRange(first, end int) []int32 {
	rows := make([]int32, end-first)
	for i := range rows {
		rows[i] = int32(first + i)
	}
	return rows
}

// pick returns the elements at the given positions.
func pick(from, positions []int32) []int32 {
	picked := make([]int32, len(positions))
	for i, position := range positions {
		picked[i] = from[position]
	}
	return picked
}

// inChunks yields the given rows of a buffer.
func inChunks(buffer *types.Chunk, rows []int32) iterator { return inSlices(rows, buffer.Take) }

// inSlices builds a chunk from each chunk's worth of row numbers.
func inSlices(rows []int32, build func([]int32) *types.Chunk) iterator {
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
