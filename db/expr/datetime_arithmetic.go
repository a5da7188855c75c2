package expr

import (
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	defineCommutedSum("date", "int4", "date", addDaysToDate)
	defineCommutedSum("date", "time", "timestamp", timestampOfDateAndTime)
	defineCommutedSum("date", "interval", "timestamp", addSpanToDate)
	defineCommutedSum("time", "interval", "time", addSpanToTime, total)
	defineCommutedSum("timestamp", "interval", "timestamp", addSpanToTimestamp)
	defineCommutedSum("timestamptz", "interval", "timestamptz", addSpanToInstant, zoned)
	define("+(interval, interval) interval", fn2(ignoringCall(types.Span.Add)))

	define("-(date, int4) date", fn2(func(c *call, date, days int64) (int64, error) { return addDaysToDate(c, date, -days) }))
	define("-(date, interval) timestamp", fn2(subtractingSpan(addSpanToDate)))
	define("-(time, interval) time", fn2(subtractingSpan(addSpanToTime)))
	define("-(timestamp, interval) timestamp", fn2(subtractingSpan(addSpanToTimestamp)))
	define("-(timestamptz, interval) timestamptz", fn2(subtractingSpan(addSpanToInstant)), zoned)
	define("-(interval, interval) interval", fn2(ignoringCall(types.Span.Sub)))
	define("-(interval) interval", fn1(func(_ *call, s types.Span) (types.Span, error) { return s.Neg() }))
	define("-(date, date) int4", fn2(daysBetween))
	define("-(time, time) interval", pure2(func(a, b int64) types.Span { return types.Span{Micros: a - b} }), total)
	define("-(timestamp, timestamp) interval", fn2(spanBetween))
	define("-(timestamptz, timestamptz) interval", fn2(spanBetween))

	define("*(interval, float8) interval", fn2(ignoringCall(types.Span.Mul)))
	define("*(float8, interval) interval", fn2(func(_ *call, f float64, s types.Span) (types.Span, error) { return s.Mul(f) }))
	define("/(interval, float8) interval", fn2(ignoringCall(types.Span.Div)))

	define("date_add(timestamptz, interval) timestamptz", fn2(addSpanToInstant), zoned)
	define("date_subtract(timestamptz, interval) timestamptz", fn2(subtractingSpan(addSpanToInstant)), zoned)
	define("date_add(timestamptz, interval, text) timestamptz", fn3(addSpanInZone))
	define("date_subtract(timestamptz, interval, text) timestamptz", fn3(subtractSpanInZone))

	define("justify_hours(interval) interval", fn1(justifyHours))
	define("justify_days(interval) interval", fn1(justifyDays))
	define("justify_interval(interval) interval", fn1(justifyInterval))
	define("age(timestamp, timestamp) interval", fn2(ageBetween))
	define("age(timestamptz, timestamptz) interval", fn2(ageBetween), zoned)
	defineResolver("age", resolveAgeToday)
}

// defineCommutedSum registers left + right and right + left.
func defineCommutedSum[B value](left, right, result string, add func(*call, int64, B) (int64, error), t ...traits) {
	define("+("+left+", "+right+") "+result, fn2(add), t...)
	define("+("+right+", "+left+") "+result, fn2(func(c *call, b B, a int64) (int64, error) { return add(c, a, b) }), t...)
}

func ignoringCall[A, B, R value](f func(A, B) (R, error)) func(*call, A, B) (R, error) {
	return func(_ *call, a A, b B) (R, error) { return f(a, b) }
}

type spanAdder = func(c *call, v int64, s types.Span) (int64, error)

func subtractingSpan(add spanAdder) spanAdder {
	return func(c *call, v int64, s types.Span) (int64, error) {
		s, err := s.Neg()
		if err != nil {
			return 0, err
		}
		return add(c, v, s)
	}
}

// zoneOfArg returns the zone in which argument i is read: the session's for a timestamptz, else UTC.
func (c *call) zoneOfArg(i int) *time.Location {
	if c.args[i].Type.Kind == types.KindTimestamptz && c.ctx.Zone != nil {
		return c.ctx.Zone
	}
	return time.UTC
}

func (c *call) zoneNamed(name string) (*time.Location, error) {
	return prepared(c, name, types.LoadInlineZone)
}

func addDaysToDate(_ *call, date, days int64) (int64, error) {
	if types.IsInfinite(date) {
		return date, nil
	}
	return types.CheckDate(date + days)
}

func timestampOfDateAndTime(_ *call, date, timeOfDay int64) (int64, error) {
	return types.TimestampAt(date, timeOfDay)
}

func addSpanToDate(_ *call, date int64, s types.Span) (int64, error) {
	midnight, err := types.TimestampAt(date, 0)
	if err != nil {
		return 0, err
	}
	return types.AddSpan(midnight, s, nil)
}

func addSpanToTime(_ *call, timeOfDay int64, s types.Span) (int64, error) {
	_, timeOfDay = types.SplitTimestamp(timeOfDay + s.Micros%types.MicrosPerDay)
	return timeOfDay, nil
}

func addSpanToTimestamp(_ *call, t int64, s types.Span) (int64, error) {
	return types.AddSpan(t, s, nil)
}

func addSpanToInstant(c *call, t int64, s types.Span) (int64, error) {
	return types.AddSpan(t, s, c.ctx.Zone)
}

func addSpanInZone(c *call, t int64, s types.Span, name string) (int64, error) {
	zone, err := c.zoneNamed(name)
	if err != nil {
		return 0, err
	}
	return types.AddSpan(t, s, zone)
}

func subtractSpanInZone(c *call, t int64, s types.Span, name string) (int64, error) {
	s, err := s.Neg()
	if err != nil {
		return 0, err
	}
	return addSpanInZone(c, t, s, name)
}

func daysBetween(_ *call, a, b int64) (int64, error) {
	if types.IsInfinite(a) || types.IsInfinite(b) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite dates")
	}
	return a - b, nil
}

var errInfiniteDifference = sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite timestamps")

func spanBetween(_ *call, a, b int64) (types.Span, error) {
	if types.IsInfinite(a) || types.IsInfinite(b) {
		return types.Span{}, errInfiniteDifference
	}
	s, err := types.Span{Micros: a}.Sub(types.Span{Micros: b})
	return types.Span{Days: int32(s.Micros / types.MicrosPerDay), Micros: s.Micros % types.MicrosPerDay}, err
}

// carryUnits moves whole units from small into large, and leaves the two with one sign.
func carryUnits(large, small, unit int64) (int64, int64) {
	large, small = large+small/unit, small%unit
	switch {
	case large > 0 && small < 0:
		return large - 1, small + unit
	case large < 0 && small > 0:
		return large + 1, small - unit
	}
	return large, small
}

func justifyHours(_ *call, s types.Span) (types.Span, error) {
	days, micros := carryUnits(int64(s.Days), s.Micros, types.MicrosPerDay)
	return types.NewSpan(int64(s.Months), days, micros)
}

func justifyDays(_ *call, s types.Span) (types.Span, error) {
	months, days := carryUnits(int64(s.Months), int64(s.Days), types.DaysPerMonth)
	return types.NewSpan(months, days, s.Micros)
}

func justifyInterval(_ *call, s types.Span) (types.Span, error) {
	days, micros := carryUnits(int64(s.Months)*types.DaysPerMonth+int64(s.Days), s.Micros, types.MicrosPerDay)
	return types.NewSpan(days/types.DaysPerMonth, days%types.DaysPerMonth, micros)
}

// ageBetween subtracts field by field, borrowing the days of the earlier value's month.
func ageBetween(c *call, a, b int64) (types.Span, error) {
	if types.IsInfinite(a) || types.IsInfinite(b) {
		return types.Span{}, errInfiniteDifference
	}
	later, earlier := momentAt(max(a, b), c.zoneOfArg(0)), momentAt(min(a, b), c.zoneOfArg(0))
	borrowed, micros := types.SplitTimestamp(later.micros - earlier.micros)
	months, days := 12*(later.year-earlier.year)+later.month-earlier.month, later.day-earlier.day+borrowed
	for ; days < 0; months-- {
		days += int64(types.DaysInMonth(int(earlier.year), int(earlier.month)))
	}
	if a < b {
		return types.NewSpan(-months, -days, -micros)
	}
	return types.NewSpan(months, days, micros)
}

// resolveAgeToday makes age(x) the age at the last midnight.
func resolveAgeToday(args []*Expr) (*Expr, error) {
	if len(args) != 1 {
		return nil, nil
	}
	return Call("age", newCall("current_date", types.Date), args[0])
}
