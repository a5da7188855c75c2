package types

import "strings"

// Unit is a unit of time, as intervals, date_trunc and extract name it.
type Unit uint8

// The units, from the shortest. The zero value is none.
const (
	Microsecond Unit = 1 + iota
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
	Decade
	Century
	Millennium
)

var units = [...]struct {
	length Span
	names  string
}{
	Microsecond: {Span{Micros: 1}, "microsecond microseconds microsecon us usec usecs usecond useconds"},
	Millisecond: {Span{Micros: 1000}, "millisecond milliseconds millisecon ms msec msecs msecond mseconds"},
	Second:      {Span{Micros: MicrosPerSecond}, "second seconds s sec secs"},
	Minute:      {Span{Micros: MicrosPerMinute}, "minute minutes m min mins"},
	Hour:        {Span{Micros: MicrosPerHour}, "hour hours h hr hrs"},
	Day:         {Span{Days: 1}, "day days d"},
	Week:        {Span{Days: 7}, "week weeks w"},
	Month:       {Span{Months: 1}, "month months mon mons"},
	Quarter:     {Span{Months: 3}, "quarter qtr"},
	Year:        {Span{Months: 12}, "year years y yr yrs"},
	Decade:      {Span{Months: 120}, "decade decades dec decs"},
	Century:     {Span{Months: 1200}, "century centuries c cent"},
	Millennium:  {Span{Months: 12000}, "millennium millennia millenniums mil mils"},
}

var unitsByName = func() map[string]Unit {
	byName := map[string]Unit{}
	for unit, u := range units {
		for name := range strings.FieldsSeq(u.names) {
			byName[name] = Unit(unit)
		}
	}
	return byName
}()

// UnitNamed returns the unit with a name in any letter case, or 0.
func UnitNamed(name []byte) Unit {
	var buffer [16]byte
	return unitsByName[string(appendLower(buffer[:0], name))]
}

// Length returns one of the unit. Only one of its fields is set.
func (u Unit) Length() Span { return units[u].length }

// Truncate drops the parts of s that are shorter than a unit other than Week.
func (s Span) Truncate(u Unit) Span {
	switch length := u.Length(); {
	case length.Months != 0:
		return Span{Months: s.Months - s.Months%length.Months}
	case length.Days != 0:
		s.Micros = 0
	default:
		s.Micros -= s.Micros % length.Micros
	}
	return s
}
