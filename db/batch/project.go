package batch

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// project computes its output from each row.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	sales (lamp, 10) (desk, 70)
//	SELECT upper(item), 2 * price FROM sales
//	=> (LAMP, 20) (DESK, 140)
func (o *operator) project() (iterator, error) {
	exprs := o.node.Project.Exprs
	projection, err := expr.CompileProjection(exprs)
	if err != nil {
		return nil, err
	}
	projection.StopsAtFailure = true
	input := o.inputFor(exprs...)
	// The rows of chunk from first on are still to be computed.
	var chunk *types.Chunk
	first := 0
	return func() (_ *types.Chunk, err error) {
		if chunk == nil {
			first = 0
			chunk, err = input()
			if chunk == nil || err != nil {
				return nil, err
			}
		}
		piece, err := projection.Next(o.query.ctx, chunk, first)
		if err != nil {
			return nil, err
		}
		if piece.Failed != nil {
			return nil, slices.Concat(piece.Failed...)[0].Err
		}
		first += piece.Input.Rows
		if first == chunk.Rows {
			chunk = nil
		}
		return &types.Chunk{Rows: piece.Input.Rows, Columns: piece.Columns}, nil
	}, nil
}
