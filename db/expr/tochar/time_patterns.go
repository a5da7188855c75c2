package tochar

import (
	"strings"

	"github.com/freshet-db/freshet/db/expr/moment"
	"github.com/freshet-db/freshet/db/types"
)

// timePattern is one keyword of a date and time format.
type timePattern struct {
	name string
	// width is the number of digits, or the length to which a word is padded.
	width int
	// number is the value to show. It is nil for the patterns that show the zone.
	number func(*moment.Moment) int64
	// words, if set, are shown in place of the number, which is an index into them.
	words []string
	// stepMicros is the shortest time in which the output changes.
	stepMicros int64
	// slot is the quantity that the pattern gives when input is read.
	slot timeSlot
}

var (
	monthWords   = strings.Fields("January February March April May June July August September October November December")
	weekdayWords = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
	romanMonths  = strings.Fields("I II III IV V VI VII VIII IX X XI XII")
)

func abbreviated(words []string) (short []string) {
	for _, word := range words {
		short = append(short, word[:3])
	}
	return short
}

func datePattern(name string, digits int, slot timeSlot, number func(*moment.Moment) int64) timePattern {
	return timePattern{name: name, width: digits, number: number, stepMicros: types.MicrosPerDay, slot: slot}
}

func clockPattern(name string, digits int, slot timeSlot, stepMicros, cycle int64) timePattern {
	number := func(m *moment.Moment) int64 { return m.Micros / stepMicros % cycle }
	return timePattern{name: name, width: digits, number: number, stepMicros: stepMicros, slot: slot}
}

// wordPattern makes a pattern that shows words[number].
func wordPattern(name string, width int, slot timeSlot, number func(*moment.Moment) int64, words ...string) timePattern {
	return timePattern{name: name, width: width, number: number, words: words, stepMicros: types.MicrosPerHour, slot: slot}
}

// yearDigits returns the last digits of a year as it is written, or all of them if cycle is 0.
func yearDigits(year func(*moment.Moment) int64, cycle int64) func(*moment.Moment) int64 {
	return func(m *moment.Moment) int64 {
		y := year(m)
		if y <= 0 && !m.IsInterval {
			y = 1 - y
		}
		if cycle > 0 {
			y %= cycle
		}
		return y
	}
}

// timePatterns are tried in order, so a name comes before those that start it.
var timePatterns = func() []timePattern {
	const unbounded = 1 << 62
	year := func(m *moment.Moment) int64 { return m.Year }
	isoYear := (*moment.Moment).ISOYear
	month := func(m *moment.Moment) int64 {
		if m.Month < 0 || m.Month == 0 && m.Year < 0 { // a negative interval counts back from December
			return m.Month
		}
		return m.Month - 1
	}
	afternoon := func(m *moment.Moment) int64 { return types.Bit(m.Hour()%24 >= 12) }
	bc := func(m *moment.Moment) int64 { return types.Bit(m.Year <= 0) }
	hour12 := func(m *moment.Moment) int64 { return m.Hour()%12 + 12*types.Bit(m.Hour()%12 == 0) }
	patterns := []timePattern{
		wordPattern("MONTH", 9, slotMonth, month, monthWords...),
		wordPattern("MON", 0, slotMonth, month, abbreviated(monthWords)...),
		wordPattern("RM", 4, slotMonth, month, romanMonths...),
		wordPattern("DAY", 9, slotIgnored, (*moment.Moment).Weekday, weekdayWords...),
		wordPattern("DY", 0, slotIgnored, (*moment.Moment).Weekday, abbreviated(weekdayWords)...),
		datePattern("Y,YYY", 0, slotYear, yearDigits(year, 0)),
		datePattern("YYYY", 4, slotYear, yearDigits(year, 0)),
		datePattern("YYY", 3, slotYear, yearDigits(year, 1000)),
		datePattern("YY", 2, slotYear, yearDigits(year, 100)),
		datePattern("Y", 1, slotYear, yearDigits(year, 10)),
		datePattern("IDDD", 3, slotISODayOfYear, func(m *moment.Moment) int64 { return 7*(m.ISOWeek()-1) + m.ISODay() }),
		datePattern("ID", 1, slotISODay, (*moment.Moment).ISODay),
		datePattern("IW", 2, slotISOWeek, (*moment.Moment).ISOWeek),
		datePattern("IYYY", 4, slotYear, yearDigits(isoYear, 0)),
		datePattern("IYY", 3, slotYear, yearDigits(isoYear, 1000)),
		datePattern("IY", 2, slotYear, yearDigits(isoYear, 100)),
		datePattern("I", 1, slotYear, yearDigits(isoYear, 10)),
		datePattern("MM", 2, slotMonth, func(m *moment.Moment) int64 { return m.Month }),
		datePattern("DDD", 3, slotDayOfYear, (*moment.Moment).DayOfYear),
		datePattern("DD", 2, slotDay, func(m *moment.Moment) int64 { return m.Day }),
		datePattern("D", 1, slotIgnored, func(m *moment.Moment) int64 { return m.Weekday() + 1 }),
		datePattern("WW", 2, slotWeek, func(m *moment.Moment) int64 { return (m.DayOfYear()-1)/7 + 1 }),
		datePattern("W", 1, slotWeekOfMonth, func(m *moment.Moment) int64 { return (m.Day-1)/7 + 1 }),
		datePattern("CC", 2, slotCentury, (*moment.Moment).Century),
		datePattern("Q", 1, slotIgnored, func(m *moment.Moment) int64 { return (m.Month-1)/3 + 1 }),
		datePattern("J", 0, slotJulian, (*moment.Moment).JulianDay),
		clockPattern("HH24", 2, slotHour, types.MicrosPerHour, unbounded),
		{name: "HH12", width: 2, number: hour12, stepMicros: types.MicrosPerHour, slot: slotHour12},
		{name: "HH", width: 2, number: hour12, stepMicros: types.MicrosPerHour, slot: slotHour12},
		clockPattern("MI", 2, slotMinute, types.MicrosPerMinute, 60),
		clockPattern("SSSSS", 0, slotSecondOfDay, types.MicrosPerSecond, unbounded),
		clockPattern("SSSS", 0, slotSecondOfDay, types.MicrosPerSecond, unbounded),
		clockPattern("SS", 2, slotSecond, types.MicrosPerSecond, 60),
		clockPattern("MS", 3, slotFraction, 1000, 1000),
		clockPattern("US", 6, slotFraction, 1, 1000000),
		datePattern("TZH", 2, slotZoneHour, nil),
		datePattern("TZM", 2, slotZoneMinute, func(m *moment.Moment) int64 {
			return max(m.Offset, -m.Offset) / types.MicrosPerMinute % 60
		}),
		datePattern("TZ", 0, slotOutputOnly, nil),
		datePattern("OF", 0, slotOutputOnly, nil),
	}
	for _, words := range [][]string{{"AM", "PM"}, {"A.M.", "P.M."}} {
		for _, name := range words {
			patterns = append(patterns, wordPattern(name, 0, slotAfternoon, afternoon, words...))
		}
	}
	for _, words := range [][]string{{"AD", "BC"}, {"A.D.", "B.C."}} {
		for _, name := range words {
			patterns = append(patterns, wordPattern(name, 0, slotBC, bc, words...))
		}
	}
	for digits, step := 1, int64(100000); step > 0; digits, step = digits+1, step/10 {
		patterns = append(patterns, clockPattern("FF"+string(rune('0'+digits)), digits, slotFraction, step, types.MicrosPerSecond/step))
	}
	return patterns
}()
