package batch

import (
	"errors"
	"iter"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// projectSet repeats each row for every result of its set-returning calls. It pulls from the
// expansion as a coroutine, so that a LIMIT ends an endless set.
//
// Example:
//
//	CREATE TABLE orders (item text, copies int)
//	orders (lamp, 2) (desk, 0) (rug, 1)
//	SELECT item, generate_series(1, copies) FROM orders
//	=> (lamp, 1) (lamp, 2) (rug, 1)
func (o *operator) projectSet() (iterator, error) {
	program, err := expr.CompileSets(o.node.ProjectSet.Calls)
	if err != nil {
		return nil, err
	}
	input := o.input(0)
	next, stop := iter.Pull(func(yield func(*types.Chunk) bool) {
		err = each(input.Next, func(chunk *types.Chunk) error {
			size := rowsPerChunk(widestRowBytes(chunk))
			return firstError(program.Expand(o.query.ctx, chunk, func(rows []int32, results []*types.Vector) error {
				for first := 0; first < len(rows); first += size {
					if !yield(expanded(chunk, rows, results, first, min(first+size, len(rows)))) {
						return errAbandoned
					}
				}
				return nil
			}))
		})
	})
	o.opened = append(o.opened, closeFunc(stop))
	return func() (*types.Chunk, error) {
		chunk, _ := next()
		return chunk, err
	}, nil
}

// expanded returns a range of one batch of an expansion, with the input's columns before the results.
func expanded(input *types.Chunk, rows []int32, results []*types.Vector, first, end int) *types.Chunk {
	if end-first < len(rows) {
		results = (&types.Chunk{Columns: results}).Take(rowRange(first, end)).Columns
	}
	out := input.Take(rows[first:end])
	out.Columns = append(out.Columns, results...)
	return out
}

var errAbandoned = errors.New("nobody reads the rest")

type closeFunc func()

func (f closeFunc) Close() { f() }
