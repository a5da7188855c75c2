package expr

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	define("to_char(timestamp, text) text", formatTimestamps, total)
	define("to_char(timestamptz, text) text", formatTimestamps, total, zoned)
	define("to_char(interval, text) text", fn2(formatSpan))
}

// timePattern is one keyword of a date and time format.
type timePattern struct {
	name string
	// A pattern is a number of that many digits, or a word padded to that width.
	width  int
	number func(*moment) int64
	words  []string
	// stepMicros is the shortest time in which the output changes.
	stepMicros int64
	// slot is what to_timestamp takes the value for.
	slot timeSlot
}

var (
	monthWords   = tabulate(12, func(i int) string { return time.Month(i + 1).String() })
	weekdayWords = tabulate(7, func(i int) string { return time.Weekday(i).String() })
	romanMonths  = tabulate(12, func(i int) string { return string(appendRoman(nil, int64(i+1))) })
)

func abbreviated(words []string) []string {
	return tabulate(len(words), func(i int) string { return words[i][:3] })
}

func datePattern(name string, digits int, slot timeSlot, number func(*moment) int64) timePattern {
	return timePattern{name: name, width: digits, number: number, stepMicros: types.MicrosPerDay, slot: slot}
}

func clockPattern(name string, digits int, slot timeSlot, stepMicros, cycle int64) timePattern {
	number := func(m *moment) int64 { return m.micros / stepMicros % cycle }
	return timePattern{name: name, width: digits, number: number, stepMicros: stepMicros, slot: slot}
}

// wordPattern's number is an index into words.
func wordPattern(name string, width int, slot timeSlot, number func(*moment) int64, words ...string) timePattern {
	return timePattern{name, width, number, words, types.MicrosPerHour, slot}
}

// yearDigits returns the last digits of a year as it is written, or all of them if cycle is 0.
func yearDigits(year func(*moment) int64, cycle int64) func(*moment) int64 {
	return func(m *moment) int64 {
		y := year(m)
		if y <= 0 && !m.interval {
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
	year, isoYear := func(m *moment) int64 { return m.year }, (*moment).isoYear
	month := func(m *moment) int64 { return m.month - 1 }
	afternoon := func(m *moment) int64 { return bit(m.hour()%24 >= 12) }
	bc := func(m *moment) int64 { return bit(m.year <= 0) }
	hour12 := func(m *moment) int64 { return m.hour()%12 + 12*bit(m.hour()%12 == 0) }
	patterns := []timePattern{
		wordPattern("MONTH", 9, slotMonth, month, monthWords...),
		wordPattern("MON", 0, slotMonth, month, abbreviated(monthWords)...),
		wordPattern("RM", 4, slotMonth, month, romanMonths...),
		wordPattern("DAY", 9, slotIgnored, (*moment).weekday, weekdayWords...),
		wordPattern("DY", 0, slotIgnored, (*moment).weekday, abbreviated(weekdayWords)...),
		datePattern("Y,YYY", 0, slotYear, yearDigits(year, 0)),
		datePattern("YYYY", 4, slotYear, yearDigits(year, 0)),
		datePattern("YYY", 3, slotYear, yearDigits(year, 1000)),
		datePattern("YY", 2, slotYear, yearDigits(year, 100)),
		datePattern("Y", 1, slotYear, yearDigits(year, 10)),
		datePattern("IDDD", 3, slotISODayOfYear, func(m *moment) int64 { return 7*(m.isoWeek()-1) + m.isoDay() }),
		datePattern("ID", 1, slotISODay, (*moment).isoDay),
		datePattern("IW", 2, slotISOWeek, (*moment).isoWeek),
		datePattern("IYYY", 4, slotYear, yearDigits(isoYear, 0)),
		datePattern("IYY", 3, slotYear, yearDigits(isoYear, 1000)),
		datePattern("IY", 2, slotYear, yearDigits(isoYear, 100)),
		datePattern("I", 1, slotYear, yearDigits(isoYear, 10)),
		datePattern("MM", 2, slotMonth, func(m *moment) int64 { return m.month }),
		datePattern("DDD", 3, slotDayOfYear, (*moment).dayOfYear),
		datePattern("DD", 2, slotDay, func(m *moment) int64 { return m.day }),
		datePattern("D", 1, slotIgnored, func(m *moment) int64 { return m.weekday() + 1 }),
		datePattern("WW", 2, slotWeek, func(m *moment) int64 { return (m.dayOfYear()-1)/7 + 1 }),
		datePattern("W", 1, slotWeekOfMonth, func(m *moment) int64 { return (m.day-1)/7 + 1 }),
		datePattern("CC", 2, slotCentury, (*moment).century),
		datePattern("Q", 1, slotIgnored, func(m *moment) int64 { return (m.month-1)/3 + 1 }),
		datePattern("J", 0, slotJulian, (*moment).julianDay),
		clockPattern("HH24", 2, slotHour, types.MicrosPerHour, unbounded),
		{"HH12", 2, hour12, nil, types.MicrosPerHour, slotHour12},
		{"HH", 2, hour12, nil, types.MicrosPerHour, slotHour12},
		clockPattern("MI", 2, slotMinute, types.MicrosPerMinute, 60),
		clockPattern("SSSSS", 0, slotSecondOfDay, types.MicrosPerSecond, unbounded),
		clockPattern("SSSS", 0, slotSecondOfDay, types.MicrosPerSecond, unbounded),
		clockPattern("SS", 2, slotSecond, types.MicrosPerSecond, 60),
		clockPattern("MS", 3, slotFraction, 1000, 1000),
		clockPattern("US", 6, slotFraction, 1, 1000000),
		datePattern("TZH", 2, slotZoneHour, nil),
		datePattern("TZM", 2, slotZoneMinute, func(m *moment) int64 { return max(m.offset, -m.offset) / types.MicrosPerMinute % 60 }),
		datePattern("TZ", 0, slotOutputOnly, nil),
		datePattern("OF", 0, slotOutputOnly, nil),
	}
	for _, words := range [][]string{{"AM", "PM"}, {"A.M.", "P.M."}} {
		patterns = append(patterns, wordPattern(words[0], 0, slotAfternoon, afternoon, words...), wordPattern(words[1], 0, slotAfternoon, afternoon, words...))
	}
	for _, words := range [][]string{{"AD", "BC"}, {"A.D.", "B.C."}} {
		patterns = append(patterns, wordPattern(words[0], 0, slotBC, bc, words...), wordPattern(words[1], 0, slotBC, bc, words...))
	}
	for digits, step := 1, int64(100000); step > 0; digits, step = digits+1, step/10 {
		patterns = append(patterns, clockPattern("FF"+string(rune('0'+digits)), digits, slotFraction, step, types.MicrosPerSecond/step))
	}
	return patterns
}()

// timeItem is a pattern as written in a format, or else one character or a quoted run of text.
type timeItem struct {
	*timePattern
	text   string
	quoted bool
	// trimmed is the prefix FM, and ordinal the suffix "TH" or "th".
	trimmed bool
	ordinal string
}

type timeFormat struct {
	items []timeItem
	// exact is FX: input must be spaced as the format is.
	exact      bool
	stepMicros int64
}

func cutKeyword(s, upper string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(s, upper)
	if ok {
		return rest, true
	}
	return strings.CutPrefix(s, strings.ToLower(upper))
}

// cutFormatLiteral reads a quoted run, an escaped quote or one character.
func cutFormatLiteral(s string) (text, rest string, quoted bool) {
	if s[0] != '"' {
		if strings.HasPrefix(s, `\"`) {
			s = s[1:]
		}
		_, size := utf8.DecodeRuneInString(s)
		return s[:size], s[size:], false
	}
	var run []byte
	for s = s[1:]; s != "" && s[0] != '"'; s = s[1:] {
		if s[0] == '\\' && len(s) > 1 {
			s = s[1:]
		}
		run = append(run, s[0])
	}
	return string(run), strings.TrimPrefix(s, `"`), true
}

func compileTimeFormat(s string) (*timeFormat, error) {
	f := &timeFormat{stepMicros: types.MicrosPerDay}
	for s != "" {
		var item timeItem
		var found bool
		s, found = cutKeyword(s, "FX")
		if found {
			f.exact = true
			continue
		}
		s, item.trimmed = cutKeyword(s, "FM")
		if !item.trimmed {
			s, item.trimmed = cutKeyword(s, "TM")
		}
		item.timePattern = findTimePattern(s)
		if item.timePattern != nil {
			item.text, s = s[:len(item.name)], s[len(item.name):]
			if rest, ok := cutKeyword(s, "TH"); ok {
				item.ordinal, s = s[:2], rest
			}
			f.stepMicros = min(f.stepMicros, item.stepMicros)
		} else if s != "" {
			item.text, s, item.quoted = cutFormatLiteral(s)
		}
		f.items = append(f.items, item)
	}
	return f, nil
}

func findTimePattern(s string) *timePattern {
	for i := range timePatterns {
		p := &timePatterns[i]
		if len(s) < len(p.name) || !strings.EqualFold(s[:len(p.name)], p.name) {
			continue
		}
		isName := len(p.words) > 2 && p.name != "RM"
		if _, ok := cutKeyword(s, p.name); ok || isName && strings.HasPrefix(s[1:], strings.ToLower(p.name[1:])) {
			return p
		}
	}
	return nil
}

// formatTimestamps copies the last result while the rows stay within one step of the format,
// as neighbours in a stream mostly do.
func formatTimestamps(c *call) {
	values, formats, zone := viewOf[int64](c.args[0]), viewOf[string](c.args[1]), c.zoneOfArg(0)
	var m moment
	var last []byte
	var from, until int64
	eachRow(c, func(row int) ([]byte, error) {
		t := values.at(row)
		if t >= from && t < until && (zone == time.UTC || types.ZoneOffset(t, zone) == m.offset) {
			return last, nil
		}
		if types.IsInfinite(t) || formats.at(row) == "" {
			return nil, errNull
		}
		f, err := prepared(c, formats.at(row), compileTimeFormat)
		if err != nil {
			return nil, err
		}
		m, _ = c.momentOfArg(0, row)
		if c.args[1].isConstant() {
			from = t - m.micros%f.stepMicros
			until = from + f.stepMicros
		}
		last = f.append(last[:0], &m)
		return last, nil
	})
}

func formatSpan(c *call, s types.Span, format string) ([]byte, error) {
	if format == "" {
		return nil, errNull
	}
	f, err := prepared(c, format, compileTimeFormat)
	if err != nil {
		return nil, err
	}
	for _, item := range f.items {
		if item.timePattern != nil && item.needsCalendar() {
			return nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid format specification for an interval value").
				WithHint("Intervals are not tied to specific calendar dates.")
		}
	}
	return f.append(c.buffer(), new(momentOfSpan(s))), nil
}

func (p *timePattern) needsCalendar() bool {
	switch p.slot {
	case slotBC, slotJulian, slotZoneHour, slotZoneMinute, slotOutputOnly:
		return true
	}
	return p.name[0] == 'I' || p.name != "Q" && p.name != "RM" && (p.slot == slotIgnored || p.slot == slotMonth && p.words != nil)
}

func (f *timeFormat) append(dst []byte, m *moment) []byte {
	for i := range f.items {
		switch item := &f.items[i]; {
		case item.timePattern == nil:
			dst = append(dst, item.text...)
		case item.words != nil:
			dst = item.appendWord(dst, m)
		case item.number == nil:
			dst = item.appendZone(dst, m)
		default:
			dst = item.appendNumber(dst, item.number(m))
		}
	}
	return dst
}

func (item *timeItem) appendNumber(dst []byte, n int64) []byte {
	switch {
	case item.name == "Y,YYY":
		dst = types.AppendPadded(append(types.AppendPadded(dst, n/1000, 0), ','), n%1000, 3)
	case item.trimmed && item.slot != slotFraction && item.slot != slotZoneMinute:
		dst = types.AppendPadded(dst, n, 0)
	case n < 0 && (item.slot == slotFraction || item.name == "DD" || item.name == "DDD" || item.name == "WW"): // the sign takes a place
		dst = types.AppendPadded(dst, n, item.width-1)
	default:
		dst = types.AppendPadded(dst, n, item.width)
	}
	return appendOrdinalSuffix(dst, n, item.ordinal)
}

// appendOrdinalSuffix appends "st", "nd", "rd" or "th" in the case of the keyword, unless that is empty.
func appendOrdinalSuffix(dst []byte, n int64, keyword string) []byte {
	if keyword == "" {
		return dst
	}
	suffix := "th"
	n = max(n, -n) % 100
	if n%10 <= 3 && n/10 != 1 {
		suffix = [...]string{"th", "st", "nd", "rd"}[n%10]
	}
	return appendInCaseOf(dst, suffix, keyword)
}

// appendInCaseOf appends a word in lower or upper case if the keyword is so written, and else as it is.
func appendInCaseOf(dst []byte, word, keyword string) []byte {
	for _, c := range []byte(word) {
		switch {
		case c|0x20 < 'a' || c|0x20 > 'z':
		case keyword[0] >= 'a':
			c |= 0x20
		case keyword[1] < 'a':
			c &^= 0x20
		}
		dst = append(dst, c)
	}
	return dst
}

func (item *timeItem) appendWord(dst []byte, m *moment) []byte {
	_, index := types.FloorDivide(item.number(m), int64(len(item.words)))
	dst = appendInCaseOf(dst, item.words[index], item.text)
	for n := len(item.words[index]); n < item.width && !item.trimmed; n++ {
		dst = append(dst, ' ')
	}
	return dst
}

func (item *timeItem) appendZone(dst []byte, m *moment) []byte {
	switch {
	case item.name == "OF":
		return types.AppendOffset(dst, m.offset-m.offset%types.MicrosPerMinute, false)
	case item.name == "TZH":
		return types.AppendOffset(dst, m.offset, false)[:len(dst)+len("+00")]
	case m.zone == nil:
		return dst
	}
	name, _ := time.UnixMicro(m.date*types.MicrosPerDay + m.micros - m.offset).In(m.zone).Zone()
	if bracketed, ok := strings.CutPrefix(name, "<"); ok {
		name, _, _ = strings.Cut(bracketed, ">")
	}
	return appendInCaseOf(dst, name, item.text)
}
