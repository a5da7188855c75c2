package expr

import (
	"math"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	defineCast("date", "timestamp", Implicit, fn1(func(_ *call, date int64) (int64, error) { return types.TimestampAt(date, 0) }))
	defineCast("date", "timestamptz", Implicit, fn1(func(c *call, date int64) (int64, error) { return types.InstantAt(date, 0, c.ctx.Zone) }), zoned)
	defineCast("timestamp", "timestamptz", Implicit, fn1(func(c *call, t int64) (int64, error) { return types.FromLocal(t, c.ctx.Zone) }), zoned)
	defineCast("timestamptz", "timestamp", Assignment, fn1(func(c *call, t int64) (int64, error) { return localTimestamp(t, c.ctx.Zone) }), zoned)
	defineCast("timestamp", "date", Assignment, fn1(dateOfTimestamp), total)
	defineCast("timestamptz", "date", Assignment, fn1(dateOfTimestamp), total, zoned)
	defineCast("timestamp", "time", Assignment, fn1(timeOfTimestamp), total)
	defineCast("timestamptz", "time", Assignment, fn1(timeOfTimestamp), total, zoned)
	defineCast("time", "interval", Implicit, pure1(func(t int64) types.Span { return types.Span{Micros: t} }), total)
	defineCast("interval", "time", Assignment, fn1(func(c *call, s types.Span) (int64, error) { return addSpanToTime(c, 0, s) }), total)

	define("timezone(text, timestamptz) timestamp", fn2(atNamedZone(localTimestamp)))
	define("timezone(text, timestamp) timestamptz", fn2(atNamedZone(types.FromLocal)))
	define("timezone(interval, timestamptz) timestamp", fn2(atFixedOffset(localTimestamp)))
	define("timezone(interval, timestamp) timestamptz", fn2(atFixedOffset(types.FromLocal)))

	define("to_timestamp(float8) timestamptz", fn1(timestampOfEpoch))
	define("make_date(int4, int4, int4) date", fn3(makeDate))
	define("make_time(int4, int4, float8) time", fn3(makeTime))
	const fields = "int4, int4, int4, int4, int4, float8"
	define("make_timestamp("+fields+") timestamp", datums(makeTimestamp))
	define("make_timestamptz("+fields+") timestamptz", datums(makeTimestamptz), zoned)
	define("make_timestamptz("+fields+", text) timestamptz", datums(makeTimestamptz))
	for _, parameters := range []string{"", "int4", "int4, int4", "int4, int4, int4", "int4, int4, int4, int4",
		"int4, int4, int4, int4, int4", "int4, int4, int4, int4, int4, int4", "int4, " + fields} {
		define("make_interval("+parameters+") interval", datums(makeInterval))
	}

	for _, name := range []string{"date", "timestamp", "timestamptz"} {
		define("isfinite("+name+") bool", pure1(func(v int64) bool { return !types.IsInfinite(v) }), total)
	}
	define("isfinite(interval) bool", pure1(func(types.Span) bool { return true }), total)

	define("now() timestamptz", fn0(currentInstant), total, stable)
	for _, name := range []string{"transaction_timestamp", "statement_timestamp", "clock_timestamp"} {
		defineAlias(name, "now")
	}
	define("proctime() timestamptz", fn0(currentInstant), total, stable)
	define("current_date() date", fn0(func(c *call) (int64, error) { return c.localNow() / types.MicrosPerDay, nil }), total, stable)
}

func currentInstant(c *call) (int64, error) { return c.ctx.NowMicros, nil }

func (c *call) localNow() int64 { return types.ToLocal(c.ctx.NowMicros, c.ctx.Zone) }

func localTimestamp(instant int64, zone *time.Location) (int64, error) {
	if types.IsInfinite(instant) {
		return instant, nil
	}
	return types.CheckTimestamp(types.ToLocal(instant, zone))
}

func dateOfTimestamp(c *call, t int64) (int64, error) {
	if types.IsInfinite(t) {
		return t, nil
	}
	date, _ := types.SplitTimestamp(types.ToLocal(t, c.zoneOfArg(0)))
	return date, nil
}

func timeOfTimestamp(c *call, t int64) (int64, error) {
	if types.IsInfinite(t) {
		return 0, errNull
	}
	_, timeOfDay := types.SplitTimestamp(types.ToLocal(t, c.zoneOfArg(0)))
	return timeOfDay, nil
}

type zoneConversion = func(int64, *time.Location) (int64, error)

func atNamedZone(convert zoneConversion) func(*call, string, int64) (int64, error) {
	return func(c *call, name string, t int64) (int64, error) {
		zone, err := c.zoneNamed(name)
		if err != nil {
			return 0, err
		}
		return convert(t, zone)
	}
}

func atFixedOffset(convert zoneConversion) func(*call, types.Span, int64) (int64, error) {
	const maxOffset = 7 * types.MicrosPerDay
	return func(_ *call, east types.Span, t int64) (int64, error) {
		if east.Months != 0 || east.Days != 0 || east.Micros > maxOffset || east.Micros < -maxOffset {
			return 0, sqlerr.New(sqlerr.InvalidParameterValue, "interval time zone must not include months or days")
		}
		return convert(t, time.FixedZone("", int(east.Micros/types.MicrosPerSecond)))
	}
}

// timestampOfEpoch rounds microseconds from the year 2000, as PostgreSQL does.
func timestampOfEpoch(_ *call, seconds float64) (int64, error) {
	origin := types.DateOf(2000, 1, 1)
	micros := math.RoundToEven((seconds - float64(origin*86400)) * types.MicrosPerSecond)
	switch {
	case math.IsInf(seconds, 1):
		return types.Infinity, nil
	case math.IsInf(seconds, -1):
		return types.NegativeInfinity, nil
	case !(math.Abs(micros) < math.MaxInt64):
		return 0, types.ErrTimestampRange
	}
	return types.TimestampAt(origin, int64(micros))
}

// makeDate takes a negative year as BC.
func makeDate(_ *call, year, month, day int64) (int64, error) {
	date, ok := types.ValidDate(int(year+bit(year < 0)), int(month), int(day))
	if !ok || year == 0 {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", year, month, day)
	}
	return date, nil
}

func makeTime(_ *call, hour, minute int64, seconds float64) (int64, error) {
	micros := hour*types.MicrosPerHour + minute*types.MicrosPerMinute + int64(math.RoundToEven(seconds*types.MicrosPerSecond))
	if uint64(hour) > 24 || uint64(minute) > 59 || !(seconds >= 0 && seconds <= 60) || micros > types.MicrosPerDay {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, seconds)
	}
	return micros, nil
}

func makeTimestamp(c *call, args []types.Datum) (int64, error) {
	date, err := makeDate(c, args[0].Int, args[1].Int, args[2].Int)
	if err != nil {
		return 0, err
	}
	timeOfDay, err := makeTime(c, args[3].Int, args[4].Int, args[5].Float)
	if err != nil {
		return 0, err
	}
	return types.TimestampAt(date, timeOfDay)
}

func makeTimestamptz(c *call, args []types.Datum) (int64, error) {
	local, err := makeTimestamp(c, args)
	zone := c.ctx.Zone
	if err == nil && len(args) > 6 {
		zone, err = prepared(c, asString(args[6].Bytes), loadZoneOrISOOffset)
	}
	if err != nil {
		return 0, err
	}
	return types.FromLocal(local, zone)
}

// loadZoneOrISOOffset reads a leading sign as ISO 8601 does, which is the reverse of POSIX.
func loadZoneOrISOOffset(name string) (*time.Location, error) {
	switch {
	case name != "" && name[0] == '+':
		name = "-" + name[1:]
	case name != "" && name[0] == '-':
		name = "+" + name[1:]
	}
	return types.LoadInlineZone(name)
}

func makeInterval(_ *call, args []types.Datum) (types.Span, error) {
	var given [7]types.Datum
	copy(given[:], args)
	years, months, weeks, days, hours, minutes := given[0].Int, given[1].Int, given[2].Int, given[3].Int, given[4].Int, given[5].Int
	seconds := math.RoundToEven(given[6].Float * types.MicrosPerSecond)
	s, err := types.NewSpan(12*years+months, 7*weeks+days, (60*hours+minutes)*types.MicrosPerMinute)
	if err != nil || !(math.Abs(seconds) < math.MaxInt64) {
		return types.Span{}, types.ErrSpanRange
	}
	return s.Add(types.Span{Micros: int64(seconds)})
}
