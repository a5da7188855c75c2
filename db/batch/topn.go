package batch

import (
	"bytes"
	"cmp"
	"math"
	"slices"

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
	buffer, err := o.contenders(end)
	if err != nil {
		return nil, err
	}
	rows, ranks, err := o.winners(buffer, offset, end)
	if spec.Ranked {
		buffer.Columns = append(buffer.Columns, ranks)
	}
	return inChunks(buffer, rows), err
}

// contenders reads the input, and drops the rows that can no longer win whenever it holds twice as much.
func (o *operator) contenders(end int) (*types.Chunk, error) {
	const firstPruneBytes = 64 << 10
	spec := o.node.TopN
	buffer, pruneAt := types.NewChunk(o.node.Inputs[0].Types, 0), firstPruneBytes
	// last is the key of the last winner, once a lone partition is full.
	var last []byte
	err := each(o.input(0), func(chunk *types.Chunk) error {
		rows := rowRange(0, chunk.Rows)
		if last != nil {
			keys := sortKeys(chunk, nil, spec.OrderBy)
			rows = slices.DeleteFunc(rows, func(row int32) bool { return bytes.Compare(keys.Bytes(int(row)), last) > 0 })
		}
		appendRows(buffer, chunk.Columns, rows)
		if err := o.hold(bufferBytes(buffer)); err != nil || bufferBytes(buffer) < pruneAt {
			return err
		}
		rows, _, err := o.winners(buffer, 0, end)
		if len(spec.PartitionBy) == 0 && len(rows) >= end {
			last = sortKeys(buffer.Take(rows[len(rows)-1:]), nil, spec.OrderBy).Bytes(0)
		}
		buffer = buffer.Take(rows)
		pruneAt = max(firstPruneBytes, 2*bufferBytes(buffer))
		return cmp.Or(err, o.hold(bufferBytes(buffer)))
	})
	return buffer, err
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
func (o *operator) winners(buffer *types.Chunk, offset, end int) (rows []int32, ranks *types.Vector, _ error) {
	spec := o.node.TopN
	keys := sortKeys(buffer, spec.PartitionBy, spec.OrderBy)
	ranks = &types.Vector{Type: types.Int64, Ints: make([]int64, buffer.Rows)}
	partitions, err := o.partitions(buffer, spec.PartitionBy, keys)
	for _, partition := range partitions {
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
	return rows, ranks, err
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
