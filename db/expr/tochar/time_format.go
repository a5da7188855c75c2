package tochar

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/expr/moment"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// timeItem is a pattern as written in a format, or else one character or a quoted run of text.
type timeItem struct {
	pattern *timePattern
	text    string
	quoted  bool
	// trimmed is the prefix FM, and ordinal the suffix "TH" or "th".
	trimmed bool
	ordinal string
}

// TimeFormat is a compiled template for dates, times and intervals.
type TimeFormat struct {
	items []timeItem
	// exact is FX: input must be spaced as the format is.
	exact      bool
	stepMicros int64
}

// CompileTimeFormat compiles a template such as 'YYYY-MM-DD HH24:MI'. Whatever is not a keyword is literal
// text.
func CompileTimeFormat(s string) (*TimeFormat, error) {
	f := &TimeFormat{stepMicros: types.MicrosPerDay}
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
		item.pattern = findTimePattern(s)
		if item.pattern != nil {
			item.text, s = s[:len(item.pattern.name)], s[len(item.pattern.name):]
			if rest, ok := cutKeyword(s, "TH"); ok {
				item.ordinal = s[:2]
				s = rest
			}
			f.stepMicros = min(f.stepMicros, item.pattern.stepMicros)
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
		if len(s) < len(p.name) || s[0] < utf8.RuneSelf && s[0]|0x20 != p.name[0]|0x20 || !strings.EqualFold(s[:len(p.name)], p.name) {
			continue
		}
		// A keyword is in upper or lower case. The name of a month or day may also be capitalized.
		isName := len(p.words) > 2 && p.name != "RM"
		if _, ok := cutKeyword(s, p.name); ok || isName && strings.HasPrefix(s[1:], strings.ToLower(p.name[1:])) {
			return p
		}
	}
	return nil
}

// needsCalendar reports whether the pattern has no meaning for an interval.
func (p *timePattern) needsCalendar() bool {
	switch p.slot {
	case slotBC, slotJulian, slotZoneHour, slotZoneMinute, slotOutputOnly:
		return true
	}
	isISO := p.name[0] == 'I'
	isWeekday := p.slot == slotIgnored && p.name != "Q"
	isMonthName := p.slot == slotMonth && p.words != nil && p.name != "RM"
	return isISO || isWeekday || isMonthName
}

// Append appends a date, time or timestamp.
func (f *TimeFormat) Append(dst []byte, m *moment.Moment) []byte {
	for i := range f.items {
		switch item := &f.items[i]; {
		case item.pattern == nil:
			dst = append(dst, item.text...)
		case item.pattern.words != nil:
			dst = item.appendWord(dst, m)
		case item.pattern.number == nil:
			dst = item.appendZone(dst, m)
		default:
			dst = item.appendNumber(dst, item.pattern.number(m))
		}
	}
	return dst
}

func (item *timeItem) appendNumber(dst []byte, n int64) []byte {
	p := item.pattern
	switch {
	case p.name == "Y,YYY":
		dst = types.AppendPadded(dst, n/1000, 0)
		dst = append(dst, ',')
		dst = types.AppendPadded(dst, n%1000, 3)
	case item.trimmed && p.slot != slotFraction && p.slot != slotZoneMinute:
		dst = types.AppendPadded(dst, n, 0)
	case n < 0 && (p.slot == slotFraction || p.name == "DD" || p.name == "DDD" || p.name == "WW"): // the sign takes a place
		dst = types.AppendPadded(dst, n, p.width-1)
	default:
		dst = types.AppendPadded(dst, n, p.width)
	}
	return appendOrdinalSuffix(dst, n, item.ordinal)
}

func (item *timeItem) appendWord(dst []byte, m *moment.Moment) []byte {
	if item.pattern.slot == slotMonth && m.IsInterval && m.Year == 0 && m.Month == 0 {
		return dst // there is no month to name
	}
	_, index := types.FloorDivide(item.pattern.number(m), int64(len(item.pattern.words)))
	dst = appendInCaseOf(dst, item.pattern.words[index], item.text)
	for n := len(item.pattern.words[index]); n < item.pattern.width && !item.trimmed; n++ {
		dst = append(dst, ' ')
	}
	return dst
}

func (item *timeItem) appendZone(dst []byte, m *moment.Moment) []byte {
	switch {
	case item.pattern.name == "OF":
		return types.AppendOffset(dst, m.Offset-m.Offset%types.MicrosPerMinute, false)
	case item.pattern.name == "TZH":
		return types.AppendOffset(dst, m.Offset, false)[:len(dst)+len("+00")]
	case m.Zone == nil:
		return dst
	}
	name, _ := time.UnixMicro(m.Date*types.MicrosPerDay + m.Micros - m.Offset).In(m.Zone).Zone()
	if bracketed, ok := strings.CutPrefix(name, "<"); ok {
		name, _, _ = strings.Cut(bracketed, ">")
	}
	return appendInCaseOf(dst, name, item.text)
}

// AppendSpan appends an interval. It refuses a format with a pattern that needs a date, such as "Day".
func (f *TimeFormat) AppendSpan(dst []byte, s types.Span) ([]byte, error) {
	for _, item := range f.items {
		if item.pattern != nil && item.pattern.needsCalendar() {
			return nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid format specification for an interval value").
				WithHint("Intervals are not tied to specific calendar dates.")
		}
	}
	return f.Append(dst, new(moment.OfSpan(s))), nil
}

// StepMicros returns the format's resolution: a day for "YYYY-MM-DD", and a minute for "HH24:MI".
// Times within one step, at one offset from UTC, have the same text.
func (f *TimeFormat) StepMicros() int64 { return f.stepMicros }
