package stream

import (
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// projectSet maps each change to the same change of every row that its set-returning calls
// yield. A row that fails yields nothing. It has no state.
//
// Example:
//
//	CREATE TABLE orders (item text, copies int)
//	SELECT item, generate_series(1, copies) FROM orders
//
//	orders +(lamp, 2) +(desk, 0)  =>  +(lamp, 1) +(lamp, 2)
//	orders -(lamp, 2)             =>  -(lamp, 1) -(lamp, 2)
type projectSet struct {
	ctx   operatorContext
	calls *expr.SetProgram
	text  string
}

func newProjectSet(ctx operatorContext) (*projectSet, error) {
	calls, err := expr.CompileSets(ctx.node.ProjectSet.Calls)
	if err != nil {
		return nil, err
	}
	var texts []string
	for _, call := range ctx.node.ProjectSet.Calls {
		texts = append(texts, ctx.describe(call))
	}
	return &projectSet{ctx: ctx, calls: calls, text: strings.Join(texts, ", ")}, nil
}

func (p *projectSet) push(_ int, c *types.Chunk) error {
	failed, err := p.calls.Expand(p.ctx.host.Eval(), c, func(rows []int32, columns []*types.Vector) error {
		if err := p.ctx.interrupted(); err != nil {
			return err
		}
		out := c.Take(rows)
		out.Columns = append(out.Columns, columns...)
		return p.ctx.emit(out)
	})
	if err != nil {
		return err
	}
	p.ctx.failRows(p.text, c, failed)
	return nil
}
