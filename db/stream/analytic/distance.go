package analytic

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// distance is the offset of a RANGE frame's bound.
type distance struct {
	order    types.Order
	infinite bool
	// wide is the type of the values.
	wide types.Type
	// widen converts the ORDER BY column to the type in which add and subtract work.
	widen, add, subtract *expr.Program
}

func newDistance(key types.SortKey, columnType types.Type, offset *expr.Expr) (*distance, error) {
	wide := columnType
	switch columnType.Kind {
	case types.KindInt16, types.KindInt32:
		wide = types.Int64
	case types.KindFloat32:
		wide = types.Float64
	case types.KindTime:
		// Adding to a time would wrap around at midnight.
		wide = types.Interval
	}
	sum, err := expr.Call("+", expr.Column(0, wide), offset)
	if err != nil {
		return nil, err
	}
	d := &distance{order: key.Order, wide: sum.Type, infinite: math.IsInf(offset.Value.Float, 0) || !offset.Value.Decimal.IsFinite()}
	d.widen, err = compiled(expr.Cast(expr.Column(key.Column, columnType), sum.Type, expr.Explicit))
	if err != nil {
		return nil, err
	}
	d.add, err = compiled(expr.Call("+", expr.Column(0, sum.Type), offset))
	if err != nil {
		return nil, err
	}
	d.subtract, err = compiled(expr.Call("-", expr.Column(0, sum.Type), offset))
	return d, err
}

func compiled(e *expr.Expr, err error) (*expr.Program, error) {
	if err != nil {
		return nil, err
	}
	return expr.Compile(e)
}

// values returns the ORDER BY column of a chunk of input rows, in the type that move takes.
func (d *distance) values(ctx *expr.Context, c *types.Chunk) (*types.Vector, error) {
	values, _, err := d.widen.Eval(ctx, c)
	return values, err
}

// move returns the values that lie the distance away in sort order, and which of them overflow.
func (d *distance) move(ctx *expr.Context, values *types.Vector, direction int64) (moved *types.Vector, overflowed types.Bitmap, err error) {
	program := d.add
	if (direction < 0) != d.order.Descending {
		program = d.subtract
	}
	moved, failed, err := program.Eval(ctx, &types.Chunk{Rows: values.Len(), Columns: []*types.Vector{values}})
	for _, failure := range failed {
		overflowed.Add(failure.Row)
	}
	return moved, overflowed, err
}
