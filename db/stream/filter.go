package stream

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// filter passes on the changes whose row meets the condition. A row for which the condition fails
// is left out, and is a view error while it exists. It has no state.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	SELECT item, price FROM sales WHERE 100 / price < 5
//
//	sales +(lamp, 10) +(desk, 70)  =>  +(desk, 70)
//	sales -(desk, 70) +(gift, 0)   =>  -(desk, 70); errors +1
//	sales -(gift, 0)               =>  nothing; errors -1
type filter struct {
	ctx       operatorContext
	condition *expr.Program
	text      string
	kept      []int32
}

func newFilter(ctx operatorContext) (*filter, error) {
	condition, err := expr.Compile(ctx.node.Filter.Condition)
	if err != nil {
		return nil, err
	}
	return &filter{ctx: ctx, condition: condition, text: ctx.describe(ctx.node.Filter.Condition)}, nil
}

func (f *filter) push(_ int, c *types.Chunk) error {
	kept, failed, err := f.condition.Filter(f.ctx.host.Eval(), c, f.kept[:0])
	if err != nil {
		return err
	}
	f.kept = kept
	f.ctx.failRows(f.text, c, failed)
	return f.ctx.emitRows(c, kept)
}
