package types

import (
	"strconv"
	"time"
)

// appendDatetime appends a date or timestamp. XML style, which JSON uses, has a T before the
// time and always gives an offset's minutes.
func appendDatetime(dst []byte, kind Kind, v int64, zone *time.Location, xml bool) []byte {
	switch v {
	case Infinity:
		return append(dst, "infinity"...)
	case NegativeInfinity:
		return append(dst, "-infinity"...)
	}
	date := v
	timeOfDay := int64(0)
	offset := int64(0)
	if kind == KindTimestamptz {
		offset = ZoneOffset(v, zone)
	}
	if kind != KindDate {
		date, timeOfDay = SplitTimestamp(v + offset)
	}
	year, month, day := CivilDate(date)
	dst = AppendPadded(dst, int64(max(year, 1-year)), 4)
	dst = AppendPadded(append(dst, '-'), int64(month), 2)
	dst = AppendPadded(append(dst, '-'), int64(day), 2)
	if kind != KindDate {
		separator := byte(' ')
		if xml {
			separator = 'T'
		}
		dst = appendClock(append(dst, separator), uint64(timeOfDay))
	}
	if kind == KindTimestamptz {
		dst = AppendOffset(dst, offset, xml)
	}
	if year <= 0 {
		dst = append(dst, " BC"...)
	}
	return dst
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds := int64(micros / MicrosPerSecond)
	dst = AppendPadded(dst, seconds/3600, 2)
	dst = AppendPadded(append(dst, ':'), seconds/60%60, 2)
	dst = AppendPadded(append(dst, ':'), seconds%60, 2)
	if fraction := micros % MicrosPerSecond; fraction != 0 {
		dst = trimZeros(AppendPadded(append(dst, '.'), int64(fraction), 6))
	}
	return dst
}

// appendInterval appends the "postgres" style, where a field after a negative one shows its sign.
func appendInterval(dst []byte, s Span) []byte {
	start := len(dst)
	afterNegative := false
	beginField := func(v int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if v < 0 {
			dst = append(dst, '-')
		} else if afterNegative {
			dst = append(dst, '+')
		}
		afterNegative = v < 0
	}
	units := [...]string{" year", " mon", " day"}
	for i, v := range [...]int64{int64(s.Months / 12), int64(s.Months % 12), int64(s.Days)} {
		if v != 0 {
			beginField(v)
			dst = append(strconv.AppendUint(dst, magnitude(v), 10), units[i]...)
			if v != 1 {
				dst = append(dst, 's')
			}
		}
	}
	if s.Micros != 0 || len(dst) == start {
		beginField(s.Micros)
		dst = appendClock(dst, magnitude(s.Micros))
	}
	return dst
}
