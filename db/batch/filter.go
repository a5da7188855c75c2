package batch

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// filter keeps the rows for which the condition is true.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	sales (lamp, 10) (desk, 70) (gift, NULL)
//	SELECT item FROM sales WHERE price > 20
//	=> (desk)
func (o *operator) filter() (iterator, error) {
	program, err := expr.Compile(withConstantLists(o.node.Filter.Condition, o.query.ctx.Params))
	var scratch []int32
	return mapChunks(o.inputFor(o.node.Filter.Condition), func(chunk *types.Chunk) (*types.Chunk, error) {
		kept, failed, err := program.Filter(o.query.ctx, chunk, scratch[:0])
		scratch = kept
		if len(kept) < chunk.Rows {
			chunk = chunk.Take(kept)
		}
		return chunk, firstError(failed, err)
	}), err
}

// inputFor returns the input on which to evaluate some expressions. If one takes an advisory lock, the rows
// come one at a time, so that none is locked that a LIMIT does not ask for.
func (o *operator) inputFor(exprs ...*expr.Expr) iterator {
	input := o.input(0)
	if !slices.ContainsFunc(exprs, takesLock) {
		return input.Next
	}
	var chunk *types.Chunk
	row := 0
	return func() (_ *types.Chunk, err error) {
		if chunk == nil || row == chunk.Rows {
			row = 0
			chunk, err = input.Next()
		}
		if chunk == nil || err != nil {
			return nil, err
		}
		row++
		return chunk.Take(rowRange(row-1, row)), nil
	}
}

func takesLock(root *expr.Expr) (found bool) {
	root.Walk(func(e *expr.Expr) bool {
		found = found || e.Op == expr.OpCall && (strings.HasPrefix(e.Name, "pg_advisory_") || strings.HasPrefix(e.Name, "pg_try_advisory_"))
		return !found
	})
	return found
}
