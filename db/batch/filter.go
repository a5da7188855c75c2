package batch

import (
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
	program, err := expr.Compile(o.node.Filter.Condition)
	var scratch []int32
	return mapChunks(o.input(0).Next, func(chunk *types.Chunk) (*types.Chunk, error) {
		kept, failed, err := program.Filter(o.query.ctx, chunk, scratch[:0])
		scratch = kept
		if len(kept) < chunk.Rows {
			chunk = chunk.Take(kept)
		}
		return chunk, firstError(failed, err)
	}), err
}
