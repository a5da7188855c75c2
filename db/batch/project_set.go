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
			return firstError(program.Expand(o.query.ctx, chunk, func(rows []int32, results []*types.Vector) error {
				out := chunk.Take(rows)
				out.Columns = append(out.Columns, results...)
				if !yield(out) {
					return errAbandoned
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

var errAbandoned = errors.New("nobody reads the rest")

type closeFunc func()

func (f closeFunc) Close() { f() }
