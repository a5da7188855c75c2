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
		n := min(len(rows), types.ChunkRows)
		chunk := types.NewChunk(o.node.Types, n)
		var allowance expr.Allowance
		for _, row := range rows[:n] {
			for i, e := range row {
				value, err := expr.Evaluate(o.query.ctx, e)
				if err == nil {
					err = allowance.Spend(len(value.Bytes))
				}
				if err != nil {
					return nil, err
				}
				chunk.Columns[i].Append(value)
			}
		}
		chunk.Rows, rows = n, rows[n:]
		return chunk, nil
	}
}
