package batch

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// values evaluates a list of rows.
//
// Example:
//
//	VALUES (1, 'lamp'), (1 + 1, 'desk')
//	=> (1, lamp) (2, desk)
func (o *operator) values() iterator {
	rows := o.node.Values.Rows
	return func() (*types.Chunk, error) {
		if len(rows) == 0 {
			return nil, nil
		}
		chunk := types.NewChunk(o.node.Types, min(len(rows), types.ChunkRows))
		for size := 0; len(rows) > 0 && chunk.Rows < types.ChunkRows && size < types.ChunkBytes; rows = rows[1:] {
			var allowance expr.Allowance
			for i, e := range rows[0] {
				value, err := expr.Evaluate(o.query.ctx, e)
				size += len(value.Bytes)
				if err == nil {
					err = allowance.Spend(len(value.Bytes))
				}
				if err == nil && size > types.ChunkBytes {
					err = o.query.passing.fits(size)
				}
				if err != nil {
					return nil, err
				}
				chunk.Columns[i].Append(value)
			}
			chunk.Rows++
		}
		return chunk, nil
	}
}
