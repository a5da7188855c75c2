package stream

import "github.com/freshet-db/freshet/db/types"

// negate turns insertions into retractions and retractions into insertions. It has no state.
// No query has it: it subtracts a view's rows from those of the view that is to replace it.
//
// Example, in which the second line is what makes the two agree:
//
//	CREATE TABLE successor (item text PRIMARY KEY)
//	CREATE TABLE original (item text PRIMARY KEY)
//	DIFFERENCE successor original
//
//	successor +(lamp); original +(desk)  =>  +(lamp) -(desk)
//	original -(desk) +(lamp)             =>  +(desk) -(lamp)
type negate struct{ ctx operatorContext }

func (n negate) push(_ int, c *types.Chunk) error {
	ops := make([]types.Op, c.Rows)
	for row := range ops {
		ops[row] = opOf(-c.Op(row).Weight())
	}
	return n.ctx.emit(&types.Chunk{Rows: c.Rows, Columns: c.Columns, Ops: ops})
}
