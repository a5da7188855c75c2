package batch

import (
	"cmp"

	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// maxMemoryBytes keeps any one buffer within a vector's 32-bit offsets.
const maxMemoryBytes = 3 << 30

// uncountedBytes is how much a query holds before it asks the pool, so that a lookup never does.
const uncountedBytes = 32 << 10

// queryMemory counts what all of one query's operators hold.
type queryMemory struct {
	used int64
	// held is what the pool has granted of that.
	held  memory.Account
	limit int64
	// pool is shared with the process's other queries. The fuller it is, the sooner each of them spills.
	pool *memory.Pool
}

// A claim is the part of a query's memory that one holder has counted.
type claim struct {
	query *query
	// node is the holder's, for the error.
	node  *plan.Node
	bytes int64
}

func (o *operator) newClaim() *claim {
	c := &claim{query: o.query, node: o.node}
	o.opened = append(o.opened, c)
	return c
}

// count replaces what the claim counts, whether or not there is room.
func (c *claim) count(bytes int64) {
	m := &c.query.memory
	m.used += bytes - c.bytes
	c.bytes = bytes
	m.held.Count(max(m.used-uncountedBytes, 0))
}

// hold is count, but fails if the query would pass its limit, or the pool has no room.
func (c *claim) hold(bytes int) error {
	m := &c.query.memory
	if growth := int64(bytes) - c.bytes; growth > 0 {
		used := m.used + growth
		if used > m.limit || !m.held.TryReserve(used-uncountedBytes-m.held.Bytes()) {
			return m.pool.Refusal(describeHolder(c.node), used, min(m.used, m.limit))
		}
	}
	c.count(int64(bytes))
	return nil
}

func describeHolder(n *plan.Node) string {
	switch {
	case n == nil:
		return "a query's rows"
	case n.Aggregate != nil:
		return "the groups of an aggregate"
	case n.Join != nil:
		return "a join"
	case n.Window != nil:
		return "one partition of a window function"
	case n.Recursive != nil:
		return "the rows of a recursive query"
	default:
		return "a sort"
	}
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
	return c.bytes > (c.query.memory.free()+c.bytes)/shares || c.query.inputs.Env().Fault("batch.crowded")
}

// free returns how much more the query can expect to get. However full the pool, a little counts as free,
// so that what is spilled is worth a run.
func (m *queryMemory) free() int64 {
	return min(m.limit-m.used, max(m.pool.FreeBytes(), m.pool.MaxBytes()/64))
}

func (c *claim) Close() { c.count(0) }

// noteChunk counts the chunks that are on their way between operators, and to the client: twice the largest so far.
func (q *query) noteChunk(chunk *types.Chunk) error {
	size := 0
	for _, column := range chunk.Columns {
		size += len(column.Data)
	}
	if size <= uncountedBytes || int64(2*size) <= q.passing.bytes {
		return nil
	}
	return q.passing.hold(2 * size)
}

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
func inChunks(buffer *types.Chunk, rows []int32) iterator {
	widest := buffer.WidestRow()
	return func() (*types.Chunk, error) {
		if len(rows) == 0 {
			return nil, nil
		}
		n := buffer.RowsThatFit(rows, widest)
		chunk := buffer.Take(rows[:n])
		rows = rows[n:]
		return chunk, nil
	}
}
