package analytic

import (
	"math"
	"sort"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// A bound is one end of a frame. For a row, it lies at the frame's first row, or after its last.
type bound struct {
	unit  plan.FrameUnit
	isEnd bool
	// direction is -1 for PRECEDING, 1 for FOLLOWING and 0 for CURRENT ROW.
	direction int64
	// steps counts rows, or peer groups by a tally. An unbounded end is unlimited rows.
	steps  int64
	groups *tally

	// A RANGE offset is in distance. number tells such bounds apart, and away is how far this one last lay from its row.
	distance *distance
	number   int
	away     int64
	// earliest and latest are set if the bound can lie earlier for a later row. They never do, and they enclose it.
	earliest, latest *bound
}

func (w *Window) newBound(unit plan.FrameUnit, planned plan.FrameBound, isEnd bool) (*bound, error) {
	b := &bound{unit: unit, isEnd: isEnd}
	switch {
	case planned.Kind == plan.CurrentRow:
		return b, nil
	case planned.Kind < plan.CurrentRow:
		b.direction = -1
	default:
		b.direction = 1
	}
	if planned.Kind == plan.UnboundedPreceding || planned.Kind == plan.UnboundedFollowing {
		b.unit = plan.Rows
		b.steps = unlimited
		return b, nil
	}
	return b, w.setOffset(b, planned.Offset)
}

// setOffset evaluates and checks the offset of a PRECEDING or FOLLOWING bound.
func (w *Window) setOffset(b *bound, offset *expr.Expr) error {
	which := "starting"
	if b.isEnd {
		which = "ending"
	}
	value, err := expr.Evaluate(w.ctx.Eval, offset)
	switch {
	case err != nil:
		return err
	case value.Null:
		return sqlerr.New(sqlerr.NullValueNotAllowed, "frame %s offset must not be null", which)
	case types.Compare(offset.Type, value, types.Datum{}) < 0:
		return sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "frame %s offset must not be negative", which)
	case isNaN(value):
		return sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "invalid preceding or following size in window function")
	case b.unit == plan.Range:
		if err := w.setDistance(b, expr.Const(value, offset.Type)); err != nil {
			return err
		}
		return w.enclose(b, value.Span)
	case b.unit == plan.Groups:
		b.groups = w.groupTally()
	}
	b.steps = min(value.Int, unlimited)
	return nil
}

func (w *Window) setDistance(b *bound, offset *expr.Expr) (err error) {
	key := w.spec.OrderBy[0]
	b.distance, err = newDistance(key, w.columns[key.Column], offset)
	b.number = w.valueBounds
	w.valueBounds++
	return err
}

// calendarSlack is more than adding months or local days can turn the order of two times round by. A month after
// 23:00 on 30 January is later than a month after 01:00 on the 31st, and clocks have been changed by a whole day.
const calendarSlack = 50 * time.Hour

// enclose gives a bound its earliest and latest, if its offset is an interval that calls for them.
func (w *Window) enclose(b *bound, offset types.Span) error {
	local := b.distance.wide.Kind == types.KindTimestamptz && w.ctx.Eval.Zone.String() != "UTC"
	if b.distance.wide.Layout() == types.LayoutSpan || offset.Months == 0 && (offset.Days == 0 || !local) {
		return nil
	}
	moved := func(towards int64) (*bound, error) {
		other, by := *b, offset
		if sum, err := by.Add(types.Span{Micros: towards * b.direction * calendarSlack.Microseconds()}); err == nil {
			by = sum
		}
		return &other, w.setDistance(&other, expr.Const(types.Datum{Span: by}, types.Interval))
	}
	earliest, err := moved(-1)
	if err != nil {
		return err
	}
	latest, err := moved(1)
	b.earliest, b.latest = earliest, latest
	return err
}

func (b *bound) isUnbounded() bool { return b.unit == plan.Rows && b.steps == unlimited }

// locate returns where the bound lies for the row at a position.
func (b *bound) locate(v *view, position int64) int64 {
	move := b.direction * b.steps
	if b.isEnd {
		move++
	}
	switch {
	case b.distance != nil:
		return b.locateByValue(v, position)
	case b.unit == plan.Rows:
		return v.clamp(position + move)
	case b.steps > 0:
		return v.clamp(b.groups.find(v, b.groups.before(v, position+1)-1+move))
	case b.isEnd:
		return v.peersEnd(position)
	}
	return v.peersStart(position)
}

// atLeast returns a place that the bound is not before, for the row at a position or any later one.
func (b *bound) atLeast(v *view, position int64) int64 {
	if b.earliest != nil {
		return b.earliest.locate(v, position)
	}
	return b.locate(v, position)
}

// atMost returns a place that the bound is not after, for the row at a position or any earlier one.
func (b *bound) atMost(v *view, position int64) int64 {
	if b.latest != nil {
		return b.latest.locate(v, position)
	}
	return b.locate(v, position)
}

// rangeValues has a segment's ORDER BY values, and those that lie a bound's distance from them.
type rangeValues struct {
	own, moved *types.Vector
	overflowed types.Bitmap
}

// valuesAt returns nil after a failure.
func (b *bound) valuesAt(v *view, position int64) (values *rangeValues, row int) {
	seg, row := v.at(position)
	seg.ranges = dense.Extend(seg.ranges, b.number+1, nil)
	if seg.ranges[b.number] == nil && v.err == nil {
		values = &rangeValues{}
		values.own, v.err = b.distance.values(v.window.ctx.Eval, seg.Chunk)
		if v.err == nil {
			values.moved, values.overflowed, v.err = b.distance.move(v.window.ctx.Eval, values.own, b.direction)
		}
		if v.err == nil {
			seg.ranges[b.number] = values
		}
	}
	return seg.ranges[b.number], row
}

// locateByValue is locate for a RANGE offset.
func (b *bound) locateByValue(v *view, position int64) int64 {
	from, row := b.valuesAt(v, position)
	if from == nil {
		return position
	}
	// Infinity less infinity has no value. As in PostgreSQL, such a bound leaves out no number.
	undefined := b.distance.infinite && !from.own.IsNull(row) && isNaN(from.moved.Datum(row)) && !isNaN(from.own.Datum(row))
	isPast := func(position int64) bool {
		values, other := b.valuesAt(v, position)
		switch {
		case values == nil:
			return true
		case undefined:
			return b.isPastOpenBound(values.own, other)
		case from.overflowed.Has(row) && values.own.IsNull(other): // the bound is beyond every value, but not beyond NULL
			return !b.distance.order.NullsFirst
		case from.overflowed.Has(row):
			return b.direction < 0
		}
		order := types.CompareRows(values.own, other, from.moved, row, b.distance.order)
		return order > 0 || order == 0 && !b.isEnd
	}
	found := searchFrom(v.clamp(position+b.away), v.size, isPast)
	b.away = found - position
	return found
}

// searchFrom returns the first position below size that passes a test, which all later ones pass too. It tests only
// positions that are about as near to a guess as the answer is.
func searchFrom(guess, size int64, passes func(position int64) bool) int64 {
	low, high := guess, guess
	for step := int64(1); high < size && !passes(high); step *= 2 {
		low, high = high+1, min(high+step, size)
	}
	for step := int64(1); high <= guess && low > 0 && passes(low-1); step *= 2 {
		low, high = max(low-step, 0), low-1
	}
	return low + int64(sort.Search(int(high-low), func(i int) bool { return passes(low + int64(i)) }))
}

// isPastOpenBound reports whether a row sorts after a bound that lies before or after all numbers.
// NULL and NaN lie further out still.
func (b *bound) isPastOpenBound(values *types.Vector, row int) bool {
	switch {
	case values.IsNull(row):
		return !b.distance.order.NullsFirst
	case isNaN(values.Datum(row)):
		return !b.distance.order.Descending
	}
	return !b.isEnd
}

func isNaN(d types.Datum) bool { return math.IsNaN(d.Float) || d.Decimal.IsNaN() }
