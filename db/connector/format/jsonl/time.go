package jsonl

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// TimeModeOption is the ENCODE JSON option that picks a TimeMode.
const TimeModeOption = "timestamptz.handling.mode"

// TimeMode says how timestamptz values are written.
type TimeMode uint8

// The modes. All but UTCWithoutSuffix want text to name its zone.
const (
	GuessUnit TimeMode = iota
	Milli
	Micro
	UTCString
	UTCWithoutSuffix
)

var (
	timeModes = []string{"guess_number_unit", "milli", "micro", "utc_string", "utc_without_suffix"}
	notUTC    = time.FixedZone("", 3600)

	errNoZone = errors.New("it names no time zone; for UTC, set " + TimeModeOption + " = 'utc_without_suffix'")
	errRange  = errors.New("it is out of range")
)

// ParseTimeMode reads the option's value. Empty is the default.
func ParseTimeMode(name string) (TimeMode, error) {
	i := slices.Index(timeModes, strings.ToLower(name))
	if i < 0 && name != "" {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", TimeModeOption, name).
			WithHint("Accepted: %s.", strings.Join(timeModes, ", "))
	}
	return TimeMode(max(i, 0)), nil
}

// parseZoned reads a timestamptz, which must name its zone unless the mode says that it is UTC.
func (m TimeMode) parseZoned(t types.Type, text []byte) (types.Datum, error) {
	d, err := types.ParseText(t, text, time.UTC)
	if err != nil || m == UTCWithoutSuffix || bytes.HasSuffix(text, []byte("Z")) {
		return d, err
	}
	// Text that names its zone means the same in any other.
	if elsewhere, err := types.ParseText(t, text, notUTC); err != nil || elsewhere.Int != d.Int {
		return d, errNoZone
	}
	return d, nil
}

// fromInteger reads a date as days, a time as microseconds, and a timestamp in the mode's unit.
// GuessUnit picks seconds, milliseconds, microseconds or nanoseconds by the number's size.
func (m TimeMode) fromInteger(kind types.Kind, n int64) (int64, error) {
	within := func(limit int64) bool { return -limit < n && n < limit }
	switch {
	case kind == types.KindDate && within(1<<31):
		return types.CheckDate(n)
	case kind == types.KindTime && 0 <= n && n <= types.MicrosPerDay:
		return n, nil
	case kind == types.KindDate || kind == types.KindTime:
		return 0, errRange
	case kind == types.KindTimestamp:
		m = GuessUnit
	}
	switch {
	case m == UTCString || m == UTCWithoutSuffix:
		return 0, errWrongKind
	case m == GuessUnit && within(1e11):
		n *= 1e6
	case m == GuessUnit && within(1e14) || m == Milli && within(9e15):
		n *= 1e3
	case m == GuessUnit && !within(1e17):
		n, _ = types.FloorDivide(n, 1e3)
	case m == Milli || types.IsInfinite(n):
		return 0, errRange
	}
	return types.CheckTimestamp(n)
}
