package stream

import (
	"math"
	"sort"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// frameBound is one end of a call's frame.
type frameBound struct {
	unit  plan.FrameUnit
	isEnd bool
	// direction is -1 for PRECEDING, 1 for FOLLOWING and 0 for CURRENT ROW.
	direction int64
	// steps counts rows or peer groups; an unbounded end is unlimited rows. A RANGE offset is
	// in distance.
	steps    int64
	distance *distance
}

// newBound also widens the window's reach to cover the bound.
func (w *window) newBound(unit plan.FrameUnit, planned plan.FrameBound, isEnd bool) (frameBound, error) {
	b := frameBound{unit: unit, isEnd: isEnd}
	r := &w.back
	if planned.Kind < plan.CurrentRow {
		b.direction = -1
	} else if planned.Kind > plan.CurrentRow {
		b.direction, r = 1, &w.ahead
	}
	if planned.Kind == plan.UnboundedPreceding || planned.Kind == plan.UnboundedFollowing {
		b.unit = plan.Rows
		b.steps = unlimited
	} else if b.direction != 0 {
		if err := w.setOffset(&b, planned.Offset); err != nil {
			return b, err
		}
	}
	if b.unit == plan.Rows {
		r.rows = max(r.rows, b.steps)
		return b, nil
	}
	w.back.groups = max(w.back.groups, 1)
	w.ahead.groups = max(w.ahead.groups, 1)
	r.groups = max(r.groups, b.steps+1)
	if b.distance != nil {
		r.distances = append(r.distances, b.distance)
	}
	return b, nil
}

// setOffset evaluates and checks the offset of a PRECEDING or FOLLOWING bound.
func (w *window) setOffset(b *frameBound, offset *expr.Expr) error {
	which := "starting"
	if b.isEnd {
		which = "ending"
	}
	value, err := expr.Evaluate(w.ctx.host.Eval(), offset)
	switch {
	case err != nil:
		return err
	case value.Null:
		return sqlerr.New(sqlerr.NullValueNotAllowed, "frame %s offset must not be null", which)
	case types.Compare(offset.Type, value, types.Datum{}) < 0:
		return sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "frame %s offset must not be negative", which)
	case isNaN(value):
		return sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "invalid preceding or following size in window function")
	case b.unit != plan.Range:
		b.steps = min(value.Int, unlimited)
		return nil
	}
	key := w.ctx.node.Window.OrderBy[0]
	b.distance, err = newDistance(key, w.ctx.node.Inputs[0].Types[key.Column], expr.Const(value, offset.Type))
	return err
}

// locate returns a function that gives, for a row of the segment, the first row of its frame or
// the one past its last.
func (b *frameBound) locate(ctx *expr.Context, seg *segment) (func(row int) int, error) {
	if b.distance != nil {
		return b.locateByValue(ctx, seg)
	}
	move := b.direction * b.steps
	if b.isEnd {
		move++
	}
	if b.unit == plan.Rows {
		return func(row int) int { return int(min(max(int64(row)+move, 0), int64(seg.Rows))) }, nil
	}
	return func(row int) int {
		group := int64(seg.group[row]) + move
		return seg.groupStarts[min(max(group, 0), int64(len(seg.groupStarts)-1))]
	}, nil
}

// locateByValue is locate for a RANGE offset.
func (b *frameBound) locateByValue(ctx *expr.Context, seg *segment) (func(row int) int, error) {
	values, err := b.distance.values(ctx, seg.Chunk)
	if err != nil {
		return nil, err
	}
	bounds, overflowed, err := b.distance.move(ctx, values, b.direction)
	return func(row int) int {
		// Infinity less infinity has no value. As in PostgreSQL, such a bound leaves out no number.
		undefined := b.distance.infinite && !values.IsNull(row) && isNaN(bounds.Datum(row)) && !isNaN(values.Datum(row))
		return sort.Search(seg.Rows, func(other int) bool {
			if undefined {
				return b.isPastOpenBound(values, other)
			}
			if overflowed.Has(row) {
				// The bound is beyond every value, but not beyond NULL.
				if values.IsNull(other) {
					return !b.distance.order.NullsFirst
				}
				return b.direction < 0
			}
			order := types.CompareRows(values, other, bounds, row, b.distance.order)
			return order > 0 || order == 0 && !b.isEnd
		})
	}, err
}

// isPastOpenBound reports whether a row sorts after a bound that lies before or after all numbers.
// NULL and NaN lie further out still.
func (b *frameBound) isPastOpenBound(values *types.Vector, row int) bool {
	switch {
	case values.IsNull(row):
		return !b.distance.order.NullsFirst
	case isNaN(values.Datum(row)):
		return !b.distance.order.Descending
	}
	return !b.isEnd
}

func isNaN(d types.Datum) bool { return math.IsNaN(d.Float) || d.Decimal.IsNaN() }

// frame is the rows that a call sees from one row: up to three runs, in order, once EXCLUDE has
// cut it.
type frame [3]dense.Span

// frames returns a function that gives each row's frame.
func (c *windowCall) frames(seg *segment) (func(row int) frame, error) {
	start, err := c.start.locate(c.ctx.host.Eval(), seg)
	if err != nil {
		return nil, err
	}
	end, err := c.end.locate(c.ctx.host.Eval(), seg)
	return func(row int) frame {
		whole := dense.Between(int64(start(row)), int64(end(row)))
		if c.spec.Frame.Exclude == plan.ExcludeNone {
			return frame{whole}
		}
		own := dense.Between(int64(row), int64(row)+1)
		hole := own
		spared := dense.Span{}
		if c.spec.Frame.Exclude != plan.ExcludeCurrentRow {
			first, end := seg.peers(row)
			hole = dense.Between(int64(first), int64(end))
		}
		if c.spec.Frame.Exclude == plan.ExcludeTies {
			spared = own
		}
		return frame{whole.Intersect(dense.Between(0, hole.Start)), whole.Intersect(spared), whole.Intersect(dense.Between(hole.End, unlimited))}
	}, err
}
