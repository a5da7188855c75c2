package expr

import (
	"cmp"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	define("date_trunc(text, timestamp) timestamp", fn2(truncateInSessionZone))
	define("date_trunc(text, timestamptz) timestamptz", fn2(truncateInSessionZone), zoned)
	define("date_trunc(text, timestamptz, text) timestamptz", fn3(truncateInNamedZone))
	define("date_trunc(text, interval) interval", fn2(truncateSpan))
	for _, t := range []string{"timestamp", "timestamptz"} {
		define("date_bin(interval, "+t+", "+t+") "+t, fn3(binTimestamp))
		define("tumble_start("+t+", interval) "+t, fn2(func(c *call, t int64, size types.Span) (int64, error) { return binTimestamp(c, size, t, 0) }))
		define("tumble_start("+t+", interval, interval) "+t, fn3(tumbleStart))
		defineSet("generate_series("+t+", "+t+", interval) "+t, timestampSeries, zoneTraits(typeNames[t]))
		defineSet("range("+t+", "+t+", interval) "+t, timestampSeries, zoneTraits(typeNames[t]))
	}
	defineResolver("tumble_start", resolveTumbleOfDate)
	defineSet("generate_series(timestamptz, timestamptz, interval, text) timestamptz", timestampSeries)
	for _, t := range []string{"time", "timestamp", "timestamptz"} {
		define("overlaps("+t+", "+t+", "+t+", "+t+") bool", datums(periodsOverlap), total, seesNulls)
	}
	defineResolver("overlaps", resolveOverlapsWithLengths)
}

func (c *call) unitNamed(name string) (types.Unit, error) {
	return prepared(c, name, func(name string) (types.Unit, error) {
		unit, t := types.UnitNamed([]byte(name)), c.argType(1)
		if unit == 0 || unit == types.Week && t.Kind == types.KindInterval {
			return 0, unitError(name, unit != 0, t)
		}
		return unit, nil
	})
}

func truncateSpan(c *call, name string, s types.Span) (types.Span, error) {
	unit, err := c.unitNamed(name)
	if err != nil {
		return s, err
	}
	return s.Truncate(unit), nil
}

func truncateInSessionZone(c *call, unit string, t int64) (int64, error) {
	return truncateTimestamp(c, unit, t, c.zoneOfArg(1))
}

func truncateInNamedZone(c *call, unit string, t int64, name string) (int64, error) {
	zone, err := c.zoneNamed(name)
	if err != nil {
		return 0, err
	}
	return truncateTimestamp(c, unit, t, zone)
}

// truncateTimestamp keeps the zone's offset for units within a day, and finds it again for longer ones.
func truncateTimestamp(c *call, name string, t int64, zone *time.Location) (int64, error) {
	unit, err := c.unitNamed(name)
	if err != nil || types.IsInfinite(t) {
		return t, err
	}
	date, timeOfDay := types.SplitTimestamp(types.ToLocal(t, zone))
	length := unit.Length()
	switch {
	case unit < types.Day:
		return types.CheckTimestamp(t - timeOfDay%length.Micros)
	case unit == types.Week:
		date = types.WeekStart(date)
	case unit >= types.Month:
		year, month, _ := types.CivilDate(date)
		months := int64(12*year + month - 1)
		_, excess := types.FloorDivide(months-12*bit(unit >= types.Century), int64(length.Months)) // centuries start in year 1
		years, months := types.FloorDivide(months-excess, 12)
		date = types.DateOf(int(years), int(months)+1, 1)
	}
	return types.InstantAt(date, 0, zone)
}

var errMonthStride = sqlerr.Unsupported("binning timestamps into intervals containing months or years")

// binTimestamp returns the start of the stride that holds t. Strides are counted from origin.
func binTimestamp(_ *call, stride types.Span, t, origin int64) (int64, error) {
	size, ok := stride.FixedMicros()
	switch {
	case types.IsInfinite(t):
		return t, nil
	case stride.Months != 0:
		return 0, errMonthStride
	case !ok:
		return 0, types.ErrSpanRange
	case types.IsInfinite(origin):
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "origin out of range")
	case size <= 0:
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "stride must be greater than zero")
	}
	distance, err := types.Span{Micros: t}.Sub(types.Span{Micros: origin})
	if err != nil {
		return 0, err
	}
	_, excess := types.FloorDivide(distance.Micros, size)
	if t-excess > t {
		return 0, types.ErrTimestampRange
	}
	return types.CheckTimestamp(t - excess)
}

// tumbleStart counts windows from an offset after 1970-01-01 UTC.
func tumbleStart(c *call, t int64, size, offset types.Span) (int64, error) {
	origin, err := types.AddSpan(0, offset, nil)
	if err != nil {
		return 0, err
	}
	return binTimestamp(c, size, t, origin)
}

// resolveTumbleOfDate gives a date's windows the type timestamp, so that they need no zone.
func resolveTumbleOfDate(args []*Expr) (*Expr, error) {
	if len(args) == 0 || args[0].Type.Kind != types.KindDate {
		return nil, nil
	}
	midnight, err := Cast(args[0], types.Timestamp, Implicit)
	if err != nil {
		return nil, err
	}
	return resolveOverload("tumble_start", append([]*Expr{midnight}, args[1:]...))
}

// timestampSeries includes the stop value, except when called as range.
func timestampSeries(c *call, args []types.Datum) (_ cursor, err error) {
	next, last, step, zone := args[0].Int, args[1].Int, args[2].Span, c.zoneOfArg(0)
	direction := step.Cmp(types.Span{})
	if len(args) > 3 {
		zone, err = c.zoneNamed(asString(args[3].Bytes))
	}
	switch {
	case err != nil:
		return nil, err
	case direction == 0:
		return nil, errZeroStep
	case types.IsInfinite(next):
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "start value cannot be infinity")
	}
	open := c.expr.Name == "range"
	return func(out []*types.Vector) bool {
		if err != nil || cmp.Compare(next, last) == direction || open && next == last {
			return false
		}
		out[0].Ints = append(out[0].Ints, next)
		next, err = types.AddSpan(next, step, zone) // leaving the range of timestamps ends the series
		return true
	}, nil
}

// resolveOverlapsWithLengths turns a period given by its length into one given by its end.
func resolveOverlapsWithLengths(args []*Expr) (*Expr, error) {
	if len(args) != 4 {
		return nil, nil
	}
	bounds, err := mapExprs(args, func(i int, arg *Expr) (*Expr, error) {
		if i%2 == 1 && arg.Type.Kind == types.KindInterval {
			return Call("+", args[i-1], arg)
		}
		return arg, nil
	})
	if err != nil {
		return nil, err
	}
	return resolveOverload("overlaps", bounds)
}

// periodsOverlap takes each period's ends in either order. With an end missing, the answer is
// known only if that period starts inside the other.
func periodsOverlap(_ *call, args []types.Datum) (bool, error) {
	ordered := func(a, b types.Datum) (start, end types.Datum) {
		if a.Null || !b.Null && b.Int < a.Int {
			return b, a
		}
		return a, b
	}
	start, end := ordered(args[0], args[1])
	laterStart, laterEnd := ordered(args[2], args[3])
	if start.Int > laterStart.Int {
		start, end, laterStart, laterEnd = laterStart, laterEnd, start, end
	}
	switch {
	case start.Null || laterStart.Null || end.Null:
		return false, errNull
	case start.Int < laterStart.Int && laterStart.Int < end.Int:
		return true, nil
	case laterEnd.Null:
		return false, errNull
	}
	return start.Int == laterStart.Int, nil
}
