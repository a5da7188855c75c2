package stream

import "github.com/freshet-db/freshet/db/types"

// negate turns insertions into retractions and retractions into insertions. It has no state.
type negate struct{ site }

func (n negate) push(_ int, c *types.Chunk) error {
	ops := make([]types.Op, c.Rows)
	for row := range ops {
		ops[row] = opOf(-c.Op(row).Weight())
	}
	return n.emit(&types.Chunk{Rows: c.Rows, Columns: c.Columns, Ops: ops})
}
