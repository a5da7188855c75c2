package stream

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// project maps each change to the same change of the computed row. A failed expression yields NULL
// and a view error, except that a source's row is rejected at its first failure. It has no state.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	SELECT upper(item), 100 / price FROM sales
//
//	sales +(lamp, 10) +(gift, 0)  =>  +(LAMP, 10) +(GIFT, NULL); errors +1
//	sales -(gift, 0)              =>  -(GIFT, NULL); errors -1
type project struct {
	ctx      operatorContext
	programs []*expr.Program
	texts    []string
}

func newProject(ctx operatorContext) (*project, error) {
	p := &project{ctx: ctx}
	for _, e := range ctx.node.Project.Exprs {
		program, err := expr.Compile(e)
		if err != nil {
			return nil, err
		}
		p.programs = append(p.programs, program)
		p.texts = append(p.texts, ctx.describe(e))
	}
	return p, nil
}

func (p *project) push(_ int, c *types.Chunk) error {
	out := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: make([]*types.Vector, len(p.programs))}
	var rejected types.Bitmap
	var allowance expr.Allowance
	for i, program := range p.programs {
		column, failed, err := allowance.Eval(program, p.ctx.host.Eval(), c)
		if err != nil {
			return err
		}
		out.Columns[i] = column
		for _, failure := range failed {
			if rejected.Has(failure.Row) {
				continue
			}
			p.ctx.fail(p.texts[i], c, failure, c.Op(failure.Row).Weight())
			if p.ctx.node.FromSource {
				rejected.Add(failure.Row)
			}
		}
	}
	if rejected == nil {
		return p.ctx.emit(out)
	}
	return p.ctx.emitRows(out, dense.RowsWhere(nil, c.Rows, func(row int) bool { return !rejected.Has(row) }))
}
