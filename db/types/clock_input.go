package types

import "math"

// clock is a time written with colons.
type clock struct {
	hours, minutes, seconds, micros int64
	hasSeconds                      bool
}

func (c clock) total() int64 { return ((c.hours*60+c.minutes)*60+c.seconds)*MicrosPerSecond + c.micros }

func fractionMicros(fraction float64) int64 {
	return int64(math.RoundToEven(fraction * MicrosPerSecond))
}

// cutClock reads h:m, h:m:s, h:m:s.f or m:s.f. The hours are not bounded.
func cutClock(s []byte) (c clock, rest []byte, err error) {
	c.hours, _, s = cutNumber(s)
	c.minutes, _, s = cutNumber(s[1:])
	switch {
	case startsWith(s, ':'):
		c.seconds, _, s = cutNumber(s[1:])
		c.hasSeconds = true
	case startsWith(s, '.'):
		c = clock{minutes: c.hours, seconds: c.minutes, hasSeconds: true}
	}
	fraction, s := cutFraction(s)
	c.micros = fractionMicros(fraction)
	if c.minutes > 59 || c.seconds > 60 {
		return c, nil, errTimeField
	}
	return c, s, nil
}

// cutPlainTimestamp is the fast path for the usual form, "yyyy-mm-dd hh:mm:ss" with up to six digits of
// fraction. If ok is false, the general parser decides.
func cutPlainTimestamp(s []byte) (micros int64, rest []byte, ok bool) {
	if len(s) < 19 || s[4] != '-' || s[7] != '-' || s[10] != ' ' && s[10] != 'T' || s[13] != ':' || s[16] != ':' {
		return 0, nil, false
	}
	century := twoDigits(s[0], s[1])
	year := twoDigits(s[2], s[3])
	month := twoDigits(s[5], s[6])
	day := twoDigits(s[8], s[9])
	hour := twoDigits(s[11], s[12])
	minute := twoDigits(s[14], s[15])
	second := twoDigits(s[17], s[18])
	if century|year|hour|minute|second < 0 || century == 0 || hour > 23 || minute > 59 || second > 59 {
		return 0, nil, false
	}
	date, ok := ValidDate(100*century+year, month, day)
	micros = date*MicrosPerDay + int64((hour*60+minute)*60+second)*MicrosPerSecond
	rest = s[19:]
	if startsWith(rest, '.') {
		rest = rest[1:]
		for unit := uint32(MicrosPerSecond / 10); unit > 0 && len(rest) > 0 && isDigit(rest[0]); unit /= 10 {
			micros += int64(uint32(rest[0]-'0') * unit)
			rest = rest[1:]
		}
	}
	return micros, rest, ok
}

// twoDigits returns -1 unless both bytes are digits.
func twoDigits(a, b byte) int {
	if a-'0' > 9 || b-'0' > 9 {
		return -1
	}
	return int(a-'0')*10 + int(b-'0')
}
