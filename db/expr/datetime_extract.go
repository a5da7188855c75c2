package expr

import (
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	for _, name := range []string{"date", "time", "timestamp", "timestamptz", "interval"} {
		reads := zoneTraits(typeNames[name])
		define("extract(text, "+name+") numeric", extractKernel(func(d types.Decimal) types.Decimal { return d }), reads)
		define("date_part(text, "+name+") float8", extractKernel(types.Decimal.Float64), reads)
	}
}

// moment is a finite date, time, timestamp or interval taken apart.
type moment struct {
	// year 0 is 1 BC. An interval has only the year, month, day and micros.
	year, month, day int64
	date, micros     int64
	// offset is how far the zone's clocks are ahead of UTC, and zone is set only for a timestamptz.
	offset   int64
	zone     *time.Location
	interval bool
}

func momentOn(date, micros int64) moment {
	year, month, day := types.CivilDate(date)
	return moment{year: int64(year), month: int64(month), day: int64(day), date: date, micros: micros}
}

func momentAt(timestamp int64, zone *time.Location) moment {
	offset := types.ZoneOffset(timestamp, zone)
	m := momentOn(types.SplitTimestamp(timestamp + offset))
	m.offset = offset
	return m
}

func momentOfSpan(s types.Span) moment {
	return moment{year: int64(s.Months / 12), month: int64(s.Months % 12), day: int64(s.Days), micros: s.Micros, interval: true}
}

// momentOfArg takes apart a row of argument i, unless it is infinite.
func (c *call) momentOfArg(i, row int) (m moment, finite bool) {
	arg := c.args[i]
	if arg.Type.Kind == types.KindInterval {
		return momentOfSpan(arg.Spans[row&arg.mask]), true
	}
	v := arg.Ints[row&arg.mask]
	switch {
	case types.IsInfinite(v):
		return moment{}, false
	case arg.Type.Kind == types.KindDate:
		return momentOn(v, 0), true
	case arg.Type.Kind == types.KindTime:
		return moment{micros: v}, true
	}
	m = momentAt(v, c.zoneOfArg(i))
	if arg.Type.Kind == types.KindTimestamptz {
		m.zone = c.zoneOfArg(i)
	}
	return m, true
}

func (m *moment) hour() int64      { return m.micros / types.MicrosPerHour }
func (m *moment) minute() int64    { return m.micros / types.MicrosPerMinute % 60 }
func (m *moment) weekday() int64   { return int64(types.Weekday(m.date)) }
func (m *moment) isoDay() int64    { return m.date - types.WeekStart(m.date) + 1 }
func (m *moment) julianDay() int64 { return m.date - types.DateOf(-4713, 11, 24) }
func (m *moment) quarter() int64   { return (m.month-1+bit(m.interval))/3 + 1 }
func (m *moment) century() int64   { return m.period(100) }

func (m *moment) dayOfYear() int64 {
	if m.interval {
		return (12*m.year+m.month)*types.DaysPerMonth + m.day
	}
	return m.date - types.DateOf(int(m.year), 1, 0)
}

func (m *moment) isoYear() int64 {
	year, _ := types.ISOWeek(m.date)
	return int64(year)
}

func (m *moment) isoWeek() int64 {
	_, week := types.ISOWeek(m.date)
	return int64(week)
}

// period numbers the years, centuries or millennia, which have no number 0.
func (m *moment) period(years int64) int64 {
	if m.interval {
		return m.year / years
	}
	n, _ := types.FloorDivide(m.year-1, years)
	return n + bit(n >= 0)
}

func (m *moment) decade() int64 {
	if m.interval {
		return m.year / 10
	}
	n, _ := types.FloorDivide(m.year, 10)
	return n
}

// The types that have a field, as sets of kinds.
const (
	inTimestamps = 1<<types.KindTimestamp | 1<<types.KindTimestamptz
	inCalendars  = inTimestamps | 1<<types.KindDate
	inPeriods    = inCalendars | 1<<types.KindInterval
	inClocks     = inTimestamps | 1<<types.KindTime | 1<<types.KindInterval
	inZones      = 1 << types.KindTimestamptz
)

// timeField is something that extract returns.
type timeField struct {
	kinds uint32
	// grows says that the field of an infinite value is infinite, and not NULL.
	grows bool
	get   func(m *moment, kind types.Kind) (types.Decimal, error)
}

func scaledField(kinds uint32, scale int, get func(*moment) int64) timeField {
	return timeField{kinds: kinds, get: func(m *moment, _ types.Kind) (types.Decimal, error) {
		return types.NewDecimal(get(m), scale), nil
	}}
}

func growingField(kinds uint32, get func(*moment) int64) timeField {
	f := scaledField(kinds, 0, get)
	f.grows = true
	return f
}

func microsOfMinute(m *moment) int64 { return m.micros % types.MicrosPerMinute }

var fieldsOfUnits = map[types.Unit]timeField{
	types.Microsecond: scaledField(inClocks, 0, microsOfMinute),
	types.Millisecond: scaledField(inClocks, 3, microsOfMinute),
	types.Second:      scaledField(inClocks, 6, microsOfMinute),
	types.Minute:      scaledField(inClocks, 0, (*moment).minute),
	types.Hour:        scaledField(inClocks, 0, (*moment).hour),
	types.Day:         scaledField(inPeriods, 0, func(m *moment) int64 { return m.day }),
	types.Week:        scaledField(inCalendars, 0, (*moment).isoWeek),
	types.Month:       scaledField(inPeriods, 0, func(m *moment) int64 { return m.month }),
	types.Quarter:     scaledField(inPeriods, 0, (*moment).quarter),
	types.Year:        growingField(inPeriods, func(m *moment) int64 { return m.period(1) }),
	types.Decade:      growingField(inPeriods, (*moment).decade),
	types.Century:     growingField(inPeriods, (*moment).century),
	types.Millennium:  growingField(inPeriods, func(m *moment) int64 { return m.period(1000) }),
}

var otherTimeFields = map[string]timeField{
	"dow":             scaledField(inCalendars, 0, (*moment).weekday),
	"isodow":          scaledField(inCalendars, 0, (*moment).isoDay),
	"doy":             scaledField(inCalendars, 0, (*moment).dayOfYear),
	"isoyear":         growingField(inCalendars, func(m *moment) int64 { return m.isoYear() - bit(m.isoYear() <= 0) }),
	"julian":          {inCalendars, true, julianField},
	"epoch":           {inPeriods | inClocks, true, epochField},
	"timezone":        scaledField(inZones, 0, func(m *moment) int64 { return m.offset / types.MicrosPerSecond }),
	"timezone_hour":   scaledField(inZones, 0, func(m *moment) int64 { return m.offset / types.MicrosPerHour }),
	"timezone_minute": scaledField(inZones, 0, func(m *moment) int64 { return m.offset / types.MicrosPerMinute % 60 }),
}

func julianField(m *moment, kind types.Kind) (types.Decimal, error) {
	day := types.DecimalFromInt(m.julianDay())
	if kind == types.KindDate {
		return day, nil
	}
	fraction, err := types.DecimalFromInt(m.micros).Div(types.DecimalFromInt(types.MicrosPerDay))
	if err != nil {
		return day, err
	}
	return day.Add(fraction)
}

// epochField counts an interval's years as 365.25 days, and its other months as 30.
func epochField(m *moment, kind types.Kind) (types.Decimal, error) {
	const secondsPerDay = types.MicrosPerDay / types.MicrosPerSecond
	seconds := m.date * secondsPerDay
	switch kind {
	case types.KindDate:
		return types.DecimalFromInt(seconds), nil
	case types.KindInterval:
		seconds = m.year*(365.25*secondsPerDay) + (m.month*types.DaysPerMonth+m.day)*secondsPerDay
	}
	return types.DecimalFromInt(seconds).Add(types.NewDecimal(m.micros-m.offset, 6))
}

func findTimeField(name string, kinds uint32, t types.Type) (timeField, error) {
	field, ok := fieldsOfUnits[types.UnitNamed([]byte(name))]
	if !ok {
		field, ok = otherTimeFields[strings.ToLower(name)]
	}
	if field.kinds&kinds == 0 {
		return field, unitError(name, ok, t)
	}
	return field, nil
}

func unitError(name string, exists bool, t types.Type) error {
	if exists {
		return sqlerr.Unsupported("unit %q for type %s", name, withoutModifier(t))
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "unit %q not recognized for type %s", name, withoutModifier(t))
}

func extractKernel[R value](convert func(types.Decimal) R) kernel {
	return func(c *call) {
		names, t := viewOf[string](c.args[0]), c.argType(1)
		kinds := uint32(1) << t.Kind
		if t.Kind == types.KindDate && c.expr.Name == "date_part" { // which reads a date as its midnight
			kinds = 1 << types.KindTimestamp
		}
		find := func(name string) (timeField, error) { return findTimeField(name, kinds, t) }
		var m moment
		eachRow(c, func(row int) (none R, err error) {
			field, err := prepared(c, names.at(row), find)
			if err != nil {
				return none, err
			}
			var finite bool
			m, finite = c.momentOfArg(1, row)
			if finite {
				d, err := field.get(&m, t.Kind)
				return convert(d), err
			}
			switch {
			case !field.grows:
				return none, errNull
			case c.args[1].datum(row).Int < 0:
				return convert(types.DecimalNegativeInfinity), nil
			}
			return convert(types.DecimalInfinity), nil
		})
	}
}
