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
	ctx     operatorContext
	columns *expr.Projection
	texts   []string
}

func newProject(ctx operatorContext) (*project, error) {
	columns, err := expr.CompileProjection(ctx.node.Project.Exprs)
	if err != nil {
		return nil, err
	}
	p := &project{ctx: ctx, columns: columns}
	for _, e := range ctx.node.Project.Exprs {
		p.texts = append(p.texts, ctx.describe(e))
	}
	return p, nil
}

func (p *project) push(_ int, c *types.Chunk) error {
	for first := 0; first < c.Rows; {
		piece, err := p.columns.Next(p.ctx.host.Eval(), c, first)
		if err == nil {
			err = p.emit(piece)
		}
		if err != nil {
			return err
		}
		first += piece.Input.Rows
	}
	return nil
}

func (p *project) emit(piece expr.Piece) error {
	c := piece.Input
	out := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: piece.Columns}
	var rejected types.Bitmap
	for i, failed := range piece.Failed {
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
