package syntax

import (
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// LongestInterval keeps a retention or a timeout well inside a time.Duration.
const LongestInterval = 100 * 365 * 24 * time.Hour

// Duration reads the interval text of an option. A month is 30 days.
func Duration(option, text string, least time.Duration) (time.Duration, error) {
	value, err := types.ParseText(types.Interval, []byte(text), time.UTC)
	span := value.Span
	micros := float64(span.Micros) + (float64(span.Days)+30*float64(span.Months))*types.MicrosPerDay
	if err != nil || micros < float64(least.Microseconds()) || micros > float64(LongestInterval.Microseconds()) {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", option, text).
			WithHint("Give an interval from %v to 100 years, such as '5s' or '1 day'.", least)
	}
	return time.Duration(micros) * time.Microsecond, nil
}

// SettingValue returns the value that a SET statement gives, as the text that the setting parses.
func SettingValue(n *pg.VariableSetStmt) (string, error) {
	setting := settings.Custom(n.Name)
	if setting == nil {
		var err error
		setting, err = settings.Find(n.Name)
		if err != nil {
			return "", err
		}
	}
	if len(n.Args) > 1 && !setting.List {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "SET %s takes only one argument", n.Name)
	}
	values := make([]string, len(n.Args))
	for i, arg := range n.Args {
		if interval := arg.GetTypeCast(); interval != nil {
			return zoneOffset(Literal(interval.Arg))
		}
		values[i] = Literal(arg)
		if setting.Quoted {
			values[i] = parse.QuoteIdent(values[i])
		}
	}
	return strings.Join(values, ", "), nil
}

// zoneOffset turns the value of SET TIME ZONE INTERVAL into hours.
func zoneOffset(interval string) (string, error) {
	if _, err := strconv.Atoi(interval); err == nil {
		return interval, nil
	}
	d, err := types.ParseText(types.Interval, []byte(interval), nil)
	if err == nil && (d.Span.Months != 0 || d.Span.Days != 0) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "cannot specify months or days in a time zone interval")
	}
	return strconv.FormatFloat(float64(d.Span.Micros)/3600e6, 'f', -1, 64), err
}
