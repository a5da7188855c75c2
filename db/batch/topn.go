package batch

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// topN is LIMIT and OFFSET, of the whole input or of each partition. It keeps the rows at positions
// from offset up to but excluding end, and sorts only those that still have a chance.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	sales (lamp, 10) (desk, 70) (pen, 1) (rug, 30)
//	SELECT item FROM sales ORDER BY price DESC LIMIT 2 OFFSET 1
//	=> (rug) (lamp)
func (o *operator) topN() (iterator, error) {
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
	contenders := o.newSorter(o.node.Inputs[0].Types, partitionedOrder(spec.PartitionBy, spec.OrderBy))
	if err := o.findContenders(contenders, end); err != nil {
		return nil, err
	}
	sorted, err := contenders.sorted()
	ranking := newRanking(spec, offset, end)
	return mapChunks(sorted, func(chunk *types.Chunk) (*types.Chunk, error) {
		rows, ranks := ranking.winners(chunk)
		chunk = chunk.Take(rows)
		if spec.Ranked {
			chunk.Columns = append(chunk.Columns, &types.Vector{Type: types.Int64, Ints: ranks})
		}
		return chunk, nil
	}), err
}

// findContenders reads the input into a sorter. Whenever the sorter's buffer has doubled, it drops
// from it the rows that can no longer win.
func (o *operator) findContenders(s *sorter, end int) error {
	const firstPruneBytes = 64 << 10
	spec, pruneAt := o.node.TopN, firstPruneBytes
	// last is the key of the last winner, once a lone partition is full.
	var last []byte
	return each(o.input(0).Next, func(chunk *types.Chunk) error {
		rows := rowRange(0, chunk.Rows)
		if last != nil {
			keys := sortKeys(chunk, spec.OrderBy)
			rows = slices.DeleteFunc(rows, func(row int32) bool { return bytes.Compare(keys.Bytes(int(row)), last) > 0 })
		}
		if err := s.add(chunk.Columns, rows); err != nil || bufferBytes(s.buffer) < pruneAt {
			return err
		}
		sorted, err := s.sortBuffer()
		if err != nil {
			return err
		}
		kept := types.NewChunk(s.columns, 0)
		ranking := newRanking(spec, 0, end)
		err = each(sorted, func(chunk *types.Chunk) error {
			rows, _ := ranking.winners(chunk)
			appendRows(kept, chunk.Columns, rows)
			return nil
		})
		if len(spec.PartitionBy) == 0 && kept.Rows >= end {
			lastWinner := kept.Take(rowRange(kept.Rows-1, kept.Rows))
			last = sortKeys(lastWinner, spec.OrderBy).Bytes(0)
		}
		s.buffer = kept
		pruneAt = max(firstPruneBytes, 2*bufferBytes(kept))
		return cmp.Or(err, s.claim.hold(bufferBytes(kept)))
	})
}

// rowCount evaluates a LIMIT or OFFSET. An absent or NULL one gives none.
func (o *operator) rowCount(e *expr.Expr, none int, clause string, negative sqlerr.Code) (int, error) {
	if e == nil {
		return none, nil
	}
	value, err := expr.Evaluate(o.query.ctx, e)
	if err != nil || value.Null {
		return none, err
	}
	if value.Int < 0 {
		return 0, sqlerr.New(negative, "%s must not be negative", clause)
	}
	return int(value.Int), nil
}

// A ranking numbers sorted rows within their partitions.
type ranking struct {
	withTies          bool
	offset, end       int
	partitions, peers boundaries
	position, rank    int
}

func newRanking(spec *plan.TopN, offset, end int) *ranking {
	return &ranking{
		withTies: spec.WithTies, offset: offset, end: end,
		partitions: boundaries{order: partitionedOrder(spec.PartitionBy, nil)},
		peers:      boundaries{order: partitionedOrder(spec.PartitionBy, spec.OrderBy)},
	}
}

// winners returns the rows of the next chunk that are in range, and their ranks.
func (r *ranking) winners(chunk *types.Chunk) (rows []int32, ranks []int64) {
	partitionStarts := r.partitions.in(chunk)
	var peerStarts []int32
	if r.withTies {
		peerStarts = r.peers.in(chunk)
	}
	for row := range int32(chunk.Rows) {
		if len(partitionStarts) > 0 && partitionStarts[0] == row {
			partitionStarts = partitionStarts[1:]
			r.position = 0
		}
		r.position++
		if !r.withTies {
			r.rank = r.position
		} else if len(peerStarts) > 0 && peerStarts[0] == row {
			peerStarts = peerStarts[1:]
			r.rank = r.position
		}
		if r.rank <= r.end && r.position > r.offset {
			rows = append(rows, row)
			ranks = append(ranks, int64(r.rank))
		}
	}
	return rows, ranks
}

// slice passes on a range of the input, and reads no further.
func slice(input types.Reader, offset, end int) iterator {
	seen := 0
	next := mapChunks(input.Next, func(chunk *types.Chunk) (*types.Chunk, error) {
		first := min(max(offset-seen, 0), chunk.Rows)
		last := min(end-seen, chunk.Rows)
		seen += chunk.Rows
		if last-first < chunk.Rows {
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
