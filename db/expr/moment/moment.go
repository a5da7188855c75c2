// Package moment takes dates, times and intervals apart into the fields that extract, age and to_char
// show, with PostgreSQL's numbering. Every value given to it must be finite.
package moment

import (
	"time"

	"github.com/freshet-db/freshet/db/types"
)

// Moment is a date, time, timestamp or interval, taken apart.
type Moment struct {
	// Year 0 is 1 BC. An interval has only the year, month, day and micros.
	Year, Month, Day int64
	// Date counts days from 1970-01-01, and micros is the time of day. Both are local to the zone.
	Date, Micros int64
	// Offset is how many microseconds the zone's clocks are ahead of UTC.
	Offset int64
	// Zone is set only for a timestamptz.
	Zone       *time.Location
	IsInterval bool
}

// On takes apart a date and a time of day.
func On(date, micros int64) Moment {
	year, month, day := types.CivilDate(date)
	return Moment{Year: int64(year), Month: int64(month), Day: int64(day), Date: date, Micros: micros}
}

// At takes apart a timestamp as the clocks of a zone show it. It leaves Zone unset.
func At(timestamp int64, zone *time.Location) Moment {
	offset := types.ZoneOffset(timestamp, zone)
	m := On(types.SplitTimestamp(timestamp + offset))
	m.Offset = offset
	return m
}

// OfSpan takes apart an interval.
func OfSpan(s types.Span) Moment {
	return Moment{Year: int64(s.Months / 12), Month: int64(s.Months % 12), Day: int64(s.Days), Micros: s.Micros, IsInterval: true}
}

// Hour returns the hour, which for an interval may be negative or above 23.
func (m *Moment) Hour() int64 { return m.Micros / types.MicrosPerHour }

// Minute returns the minute of the hour.
func (m *Moment) Minute() int64 { return m.Micros / types.MicrosPerMinute % 60 }

// Weekday returns the day of the week, from 0 for Sunday.
func (m *Moment) Weekday() int64 { return int64(types.Weekday(m.Date)) }

// ISODay returns the day of the week, from 1 for Monday.
func (m *Moment) ISODay() int64 { return m.Date - types.WeekStart(m.Date) + 1 }

// JulianDay returns the number of days since 4714-11-24 BC.
func (m *Moment) JulianDay() int64 { return m.Date - types.DateOf(-4713, 11, 24) }

// Quarter returns the quarter of the year, from 1.
func (m *Moment) Quarter() int64 { return (m.Month-1+types.Bit(m.IsInterval))/3 + 1 }

// Century returns the century. The years 2001 to 2100 are the 21st.
func (m *Moment) Century() int64 { return m.Period(100) }

// DayOfYear returns the day of the year, from 1. For an interval it is the length in days.
func (m *Moment) DayOfYear() int64 {
	if m.IsInterval {
		return (12*m.Year+m.Month)*types.DaysPerMonth + m.Day
	}
	return m.Date - types.DateOf(int(m.Year), 1, 0)
}

// ISOYear returns the ISO 8601 year, to which the whole of a week belongs.
func (m *Moment) ISOYear() int64 {
	year, _ := types.ISOWeek(m.Date)
	return int64(year)
}

// ISOWeek returns the week of the ISO 8601 year, from 1.
func (m *Moment) ISOWeek() int64 {
	_, week := types.ISOWeek(m.Date)
	return int64(week)
}

// Period returns the number of the year, century or millennium, given its length in years. There is no number
// 0: the one before 1 is -1. For an interval it is how many whole ones it has.
func (m *Moment) Period(years int64) int64 {
	if m.IsInterval {
		return m.Year / years
	}
	n, _ := types.FloorDivide(m.Year-1, years)
	return n + types.Bit(n >= 0)
}

// Decade returns the year divided by 10.
func (m *Moment) Decade() int64 {
	if m.IsInterval {
		return m.Year / 10
	}
	n, _ := types.FloorDivide(m.Year, 10)
	return n
}
