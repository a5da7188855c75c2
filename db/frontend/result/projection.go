package result

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// Projection computes columns from a chunk. If an expression fails for any row, the whole chunk fails.
type Projection []*expr.Program

// Compile returns the projection that has a column for each expression.
func Compile(exprs []*expr.Expr) (p Projection, err error) {
	p = make(Projection, len(exprs))
	for i, e := range exprs {
		p[i], err = expr.Compile(e)
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Eval computes the projection's columns.
func (p Projection) Eval(ctx *expr.Context, c *types.Chunk) (*types.Chunk, error) {
	out := &types.Chunk{Rows: c.Rows}
	for _, program := range p {
		v, failed, err := program.Eval(ctx, c)
		if err := FirstError(failed, err); err != nil {
			return nil, err
		}
		out.Columns = append(out.Columns, v)
	}
	return out, nil
}

// FirstError returns the error of a whole evaluation, or else that of its first failed row.
func FirstError(failed []expr.RowError, err error) error {
	if err == nil && len(failed) > 0 {
		return failed[0].Err
	}
	return err
}
