package batch

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// topN keeps the rows of each partition at positions from offset up to but excluding end.
func (o *operator) topN() (step, error) {
	spec := o.node.TopN
	offset, err := o.rowCount(spec.Offset, 0, "OFFSET", sqlerr.InvalidRowCountInOffset)
	if err != nil {
		return nil, err
	}
	limit, err := o.rowCount(spec.Limit, math.MaxInt, "LIMIT", sqlerr.InvalidRowCountInLimit)
	if err != nil || limit == 0 {
		return replay(nil), err
	}
	end := offset + min(limit, math.MaxInt-offset)
	if len(spec.PartitionBy)+len(spec.OrderBy) == 0 && !spec.WithTies && !spec.Ranked {
		return slice(o.input(0), offset, end), nil
	}

	// Rows that can no longer win are dropped whenever the buffer has doubled.
	buffer, pruneAt := types.NewChunk(o.node.Inputs[0].Types, 0), 2*types.ChunkRows
	err = each(o.input(0), func(chunk *types.Chunk) error {
		if appendRows(buffer, chunk.Columns, rowRange(0, chunk.Rows)); buffer.Rows >= pruneAt {
			rows, _ := o.winners(buffer, 0, end)
			buffer, pruneAt = buffer.Take(rows), max(pruneAt, 2*len(rows))
		}
		return o.hold(bufferBytes(buffer))
	})
	if err != nil {
		return nil, err
	}
	rows, ranks := o.winners(buffer, offset, end)
	if spec.Ranked {
		buffer.Columns = append(buffer.Columns, ranks)
	}
	return inChunks(buffer, rows), nil
}

func (o *operator) rowCount(e *expr.Expr, none int, clause string, negative sqlerr.Code) (int, error) {
	if e == nil {
		return none, nil
	}
	value, err := expr.Evaluate(o.ctx, e)
	if err != nil || value.Null {
		return none, err
	}
	if value.Int < 0 {
		return 0, sqlerr.New(negative, "%s must not be negative", clause)
	}
	return int(value.Int), nil
}

// winners returns the rows in range, in order, and the rank of each by its number in the buffer.
func (o *operator) winners(buffer *types.Chunk, offset, end int) (rows []int32, ranks *types.Vector) {
	spec := o.node.TopN
	keys := sortKeys(buffer, spec.PartitionBy, spec.OrderBy)
	ranks = &types.Vector{Type: types.Int64, Ints: make([]int64, buffer.Rows)}
	for _, partition := range partitions(buffer, spec.PartitionBy, keys) {
		rank := 0
		for position, row := range partition {
			if position == 0 || !spec.WithTies || !sameKey(keys, row, partition[position-1]) {
				rank = position + 1
			}
			if rank > end {
				break
			}
			if position >= offset {
				rows, ranks.Ints[row] = append(rows, row), int64(rank)
			}
		}
	}
	return rows, ranks
}

// slice passes on a range of the input, and reads no further.
func slice(input types.Reader, offset, end int) step {
	seen := 0
	next := mapChunks(input, func(chunk *types.Chunk) (*types.Chunk, error) {
		first, last := min(max(offset-seen, 0), chunk.Rows), min(end-seen, chunk.Rows)
		if seen += chunk.Rows; last-first < chunk.Rows {
			chunk = chunk.Take(rowRange(first, last))
		}
		return chunk, nil
	})
	return func() (*types.Chunk, error) {
		if seen >= end {
			return nil, nil
		}
		return next()
	}
}
