package settings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

// A form is the type of a setting: which values it takes, and how SHOW prints them.
type form struct {
	// accepted describes the valid values, for the hint of an error.
	accepted string
	parse    func(value string) (shown string, o outcome)
}

type outcome uint8

const (
	valid outcome = iota
	invalid
	unsupported
)

func validIf(ok bool) outcome {
	if ok {
		return valid
	}
	return invalid
}

var (
	anyText   = form{"any text", func(value string) (string, outcome) { return value, valid }}
	onOff     = boolean("on", "off")
	trueFalse = boolean("true", "false")
	isolation = only(oneOf("read uncommitted", "read committed", "repeatable read", "serializable"),
		"read uncommitted", "read committed", "repeatable read")
)

func boolean(yes, no string) form {
	return form{"on, off, true, false, yes, no, 1 or 0", func(value string) (string, outcome) {
		d, err := types.ParseText(types.Bool, []byte(value), time.UTC)
		if d.Int != 0 {
			return yes, validIf(err == nil)
		}
		return no, validIf(err == nil)
	}}
}

func oneOf(choices ...string) form {
	return form{strings.Join(choices, ", "), func(value string) (string, outcome) {
		value = strings.ToLower(value)
		return value, validIf(slices.Contains(choices, value))
	}}
}

// only narrows a form to the values that Freshet implements. Its other values are unsupported rather than
// invalid.
func only(f form, supported ...string) form {
	return form{strings.Join(supported, ", "), func(value string) (string, outcome) {
		shown, o := f.parse(value)
		if o == valid && !slices.Contains(supported, shown) {
			o = unsupported
		}
		return shown, o
	}}
}

func integer(least, most int64) form {
	return form{fmt.Sprintf("an integer from %d to %d", least, most), func(value string) (string, outcome) {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		return strconv.FormatInt(n, 10), validIf(err == nil && least <= n && n <= most)
	}}
}

var parallelism = form{"a positive integer, adaptive (or 0), bounded(n) with n > 0, ratio(r) with 0 < r <= 1, default", func(value string) (string, outcome) {
	if strings.EqualFold(value, "default") {
		return "default", valid
	}
	policy, err := catalog.ParsePolicy(value)
	return policy.String(), validIf(err == nil)
}}

// durationUnits are longest first.
var durationUnits = []struct {
	name   string
	length time.Duration
}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond}}

// ParseDuration reads a setting such as "2s", to the millisecond. A bare number is milliseconds.
func ParseDuration(value string) (time.Duration, bool) {
	value = strings.TrimSpace(value)
	number := strings.TrimRight(value, "abcdefghijklmnopqrstuvwxyz")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	for _, unit := range durationUnits {
		if suffix := value[len(number):]; suffix == unit.name || suffix == "" && unit.name == "ms" {
			millis := math.RoundToEven(n * float64(unit.length) / float64(time.Millisecond))
			return time.Duration(millis) * time.Millisecond, err == nil && millis >= 0 && millis <= math.MaxInt32
		}
	}
	return 0, false
}

var duration = form{"milliseconds, or a number with the unit ms, s, min, h or d, up to 24d", func(value string) (string, outcome) {
	d, ok := ParseDuration(value)
	for _, unit := range durationUnits {
		if d > 0 && d%unit.length == 0 {
			return fmt.Sprintf("%d%s", d/unit.length, unit.name), validIf(ok)
		}
	}
	return "0", validIf(ok)
}}

// InBaseUnit converts a value from the form of SHOW to that of pg_settings: the duration "2s" becomes 2000 and
// "ms".
func (s *Setting) InBaseUnit(shown string) (value, unit string) {
	if s.form.accepted != duration.accepted {
		return shown, ""
	}
	d, _ := ParseDuration(shown)
	return strconv.FormatInt(d.Milliseconds(), 10), "ms"
}

var zone = form{"a name such as UTC or Europe/Paris, or hours east of UTC", func(value string) (string, outcome) {
	if hours, err := strconv.ParseFloat(value, 64); err == nil {
		if !(math.Abs(hours) < 168) {
			return "", invalid
		}
		value = posixZone(int(math.Round(hours * 60)))
	}
	location, err := types.LoadZone(value)
	if err != nil {
		return "", invalid
	}
	if strings.EqualFold(location.String(), value) {
		return location.String(), valid
	}
	return value, valid
}}

// posixZone names a fixed offset as PostgreSQL does. POSIX counts westwards.
func posixZone(minutesEast int) string {
	east, west := "+", "-"
	if minutesEast < 0 {
		east, west, minutesEast = west, east, -minutesEast
	}
	offset := fmt.Sprintf("%02d", minutesEast/60)
	if minutesEast%60 != 0 {
		offset += fmt.Sprintf(":%02d", minutesEast%60)
	}
	return "<" + east + offset + ">" + west + offset
}

// SQL_ASCII asks for no conversion, and is what psql sends under the C locale.
var encoding = form{"UTF8, SQL_ASCII", func(value string) (string, outcome) {
	switch strings.NewReplacer("-", "", "_", "", "'", "").Replace(strings.ToLower(value)) {
	case "utf8", "unicode":
		return "UTF8", valid
	case "sqlascii":
		return "SQL_ASCII", valid
	}
	return "", unsupported
}}

var dateStyle = form{"ISO, MDY", func(value string) (string, outcome) {
	for part := range strings.SplitSeq(strings.ToLower(value), ",") {
		switch strings.TrimSpace(part) {
		case "iso", "mdy", "us", "noneuropean", "default":
		case "sql", "postgres", "german", "dmy", "ymd", "euro", "european":
			return "", unsupported
		default:
			return "", invalid
		}
	}
	return "ISO, MDY", valid
}}

var nameList = form{"schema names separated by commas", func(value string) (string, outcome) {
	_, ok := SplitNames(value, ',')
	return value, validIf(ok)
}}

// SplitNames reads separated identifiers, folding those that are not in double quotes.
func SplitNames(text string, separator byte) (names []string, ok bool) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, true
	}
	for {
		var name string
		name, text, ok = CutName(text, separator)
		if !ok {
			return nil, false
		}
		names = append(names, name)
		text = strings.TrimSpace(text)
		if text == "" || text[0] != separator {
			return names, text == ""
		}
		text = strings.TrimSpace(text[1:])
	}
}

// CutName reads the identifier that starts a text. Unless quoted, it ends at a space or separator.
func CutName(text string, separator byte) (name, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text+" ", " \t\r\n"+string(separator))
		return strings.ToLower(text[:end]), text[end:], end > 0
	}
	for i := 1; i < len(text); i++ {
		if strings.HasPrefix(text[i:], `""`) {
			i++
		} else if text[i] == '"' {
			return strings.ReplaceAll(text[1:i], `""`, `"`), text[i+1:], true
		}
	}
	return "", "", false
}
