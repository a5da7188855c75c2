package stream

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// reach bounds how far window calls look from a row in one direction: the farthest of a number
// of rows, a number of peer groups counting the row's own, and some distances in value.
type reach struct {
	rows, groups int64
	distances    []*distance
}

// edge returns the position at which a reach ends, going from node n, which starts (for a
// direction of -1) or ends (for 1) at the given position. The node need not be in the version.
func (w *window) edge(id int32, v opstate.Version, r *reach, direction int64, n int32, position int64) (int64, error) {
	size := w.sets.Size(id, v)
	edge := min(max(position+direction*r.rows, 0), size)
	widen := func(to int64) { edge = direction * max(direction*edge, direction*to) }
	atEnd := func(position int64) bool { return position == max(direction, 0)*size }
	for group, peer := int64(0), n; group < r.groups && !atEnd(edge); group++ {
		var to, next int64
		if direction < 0 {
			to = w.sets.PeersStart(id, v, w.sets.SortKey(peer))
			next = to - 1
		} else {
			to = w.sets.PeersEnd(id, v, w.sets.SortKey(peer))
			next = to
		}
		widen(to)
		if !atEnd(to) {
			peer = w.sets.At(id, v, next)
		}
	}
	for _, d := range r.distances {
		to, err := w.distanceEdge(id, v, d, direction, n)
		if err != nil {
			return 0, err
		}
		widen(to)
	}
	return edge, nil
}

// distanceEdge goes twice the distance, because going back need not undo going forth: months
// differ in length, and floats round.
func (w *window) distanceEdge(id int32, v opstate.Version, d *distance, direction int64, n int32) (int64, error) {
	whole := max(direction, 0) * w.sets.Size(id, v)
	if d.infinite {
		return whole, nil
	}
	valueOf := func(n int32) (*types.Vector, error) {
		columns, err := w.decoder.Decode([][]byte{w.sets.Row(n)})
		if err != nil {
			return nil, err
		}
		return d.values(w.ctx.host.Eval(), &types.Chunk{Rows: 1, Columns: columns})
	}
	bound, err := valueOf(n)
	if err != nil {
		return 0, err
	}
	for range 2 {
		var overflowed types.Bitmap
		bound, overflowed, err = d.move(w.ctx.host.Eval(), bound, direction)
		if err != nil || overflowed != nil {
			return whole, err
		}
	}
	position := w.sets.CountWhile(id, v, func(n int32) bool {
		value, failure := valueOf(n)
		if failure != nil {
			err = failure
			return false
		}
		order := types.CompareRows(value, 0, bound, 0, d.order)
		return order < 0 || order == 0 && direction > 0
	})
	return position, err
}

// distance is the offset of a RANGE frame's bound.
type distance struct {
	order    types.Order
	infinite bool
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
	d := &distance{order: key.Order, infinite: math.IsInf(offset.Value.Float, 0) || !offset.Value.Decimal.IsFinite()}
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
