package expr

// The system functions that need neither a session nor the catalog.

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// utf8Encoding is PostgreSQL's number for UTF8.
const utf8Encoding = 6

func init() {
	defineResolver("pg_typeof", resolveTypeOf)
	defineResolver("pg_collation_for", resolveCollationFor)
	define("format_type(oid, int4) text", fn2(formatType), total, seesNulls)
	define("regtypein(text) regtype", fn1(func(_ *call, name string) (int64, error) { return typeNamed(name) }))
	define("regtypeout(regtype) text", writeText, total)
	define("to_regtype(text) regtype", fn1(typeNamedOrNull), total)

	define("pg_encoding_to_char(int4) name", pure1(encodingName), total)
	define("pg_char_to_encoding(name) int4", pure1(encodingNumber), total)
	for _, name := range []string{"pg_client_encoding", "getdatabaseencoding"} {
		define(name+"() name", fn0(func(*call) (string, error) { return encodingName(utf8Encoding), nil }), total)
	}
	define("pg_size_pretty(int8) text", pure1(prettySize), total)
	defineSet("pg_get_keywords() (word text, catcode char)", listKeywords)
	defineSet("pg_options_to_table(text[]) (option_name text, option_value text)", listOptions)

	// There are no partitions or advisory locks, but psql asks about the first and asyncpg's pool releases the second.
	defineSet("pg_partition_ancestors(regclass) (relid regclass)", func(*call, []types.Datum) (cursor, error) { return nil, nil })
	define("pg_advisory_unlock_all() text", fn0(func(*call) (string, error) { return "", errNull }), total)

	define("pg_sleep(float8) text", fn1(sleepSeconds), waits)
	define("pg_sleep_for(interval) text", fn1(func(c *call, s types.Span) (string, error) {
		return sleepSeconds(c, (float64(s.Months)*30+float64(s.Days))*86400+float64(s.Micros)/1e6)
	}), waits)
}

func resolveTypeOf(args []*Expr) (*Expr, error) {
	if len(args) != 1 {
		return nil, nil
	}
	return Const(types.IntDatum(int64(args[0].Type.OID())), types.Regtype), nil
}

func resolveCollationFor(args []*Expr) (*Expr, error) {
	switch {
	case len(args) != 1:
		return nil, nil
	case args[0].Type.Kind == types.KindUnknown:
		return Const(types.Null, types.Text), nil
	case args[0].Type.Kind == types.KindText:
		return Const(types.TextDatum(`"default"`), types.Text), nil
	}
	return nil, sqlerr.New(sqlerr.DatatypeMismatch, "collations are not supported by type %s", args[0].Type)
}

func formatType(_ *call, oid, typmod types.Datum) (string, error) {
	if oid.Null {
		return "", errNull
	}
	t, ok := types.FromOID(uint32(oid.Int))
	if !ok && oid.Int == 0 {
		return "-", nil
	} else if !ok {
		return "???", nil
	}
	base, dimensions := t.Base()
	switch {
	case typmod.Null || typmod.Int < 0:
	case base.Alias == types.Varchar.Alias, base.Alias == types.Bpchar.Alias, base.Kind == types.KindNumeric,
		base.Kind == types.KindInterval, categoryOf(base) == datetimeCategory && base.Kind != types.KindDate:
		base.Modifier = int32(min(typmod.Int+1, math.MaxInt32))
	}
	return base.String() + strings.Repeat("[]", dimensions), nil
}

// typeNamed returns the OID of a type as SQL spells it, ignoring any modifier.
func typeNamed(name string) (int64, error) {
	if before, rest, ok := strings.Cut(name, "("); ok {
		_, after, _ := strings.Cut(rest, ")")
		name = strings.TrimSpace(before) + after
	}
	oid, err := types.ParseText(types.Regtype, []byte(strings.TrimSpace(name)), time.UTC)
	return oid.Int, err
}

func typeNamedOrNull(_ *call, name string) (int64, error) {
	oid, err := typeNamed(name)
	if err != nil {
		return 0, errNull
	}
	return oid, nil
}

func encodingName(number int64) string {
	if number == utf8Encoding {
		return "UTF8"
	}
	return ""
}

func encodingNumber(name string) int64 {
	if canonicalEncoding(name) == "utf8" {
		return utf8Encoding
	}
	return -1
}

// canonicalEncoding lowers the name of an encoding and drops its punctuation.
func canonicalEncoding(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", ""), "_", ""))
}

func prettySize(size int64) string {
	if size > -10*1024 && size < 10*1024 {
		return fmt.Sprintf("%d bytes", size)
	}
	halves, units := size/512, []string{"kB", "MB", "GB", "TB", "PB"}
	for len(units) > 1 && max(halves, -halves) >= 20*1024-1 {
		halves, units = halves/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", halves/2+halves%2, units[0])
}

// listKeywords yields the keywords that need quotes, all as reserved ones.
func listKeywords(*call, []types.Datum) (cursor, error) {
	words := eachOf(tabulate(len(types.Keywords), func(i int) types.Datum { return types.TextDatum(types.Keywords[i]) }))
	return func(out []*types.Vector) bool {
		more := words(out)
		if more {
			out[1].AppendBytes([]byte("R"))
		}
		return more
	}, nil
}

// listOptions splits each name=value. An option with no equals sign has a NULL value.
func listOptions(c *call, args []types.Datum) (cursor, error) {
	options := c.leaves(0, args[0].Bytes)
	if slices.ContainsFunc(options, func(option types.Datum) bool { return option.Null }) {
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "null array element not allowed in this context")
	}
	return func(out []*types.Vector) bool {
		if len(options) == 0 {
			return false
		}
		name, value, valued := bytes.Cut(options[0].Bytes, []byte("="))
		options = options[1:]
		out[0].AppendBytes(name)
		out[1].Append(types.Datum{Bytes: value, Null: !valued})
		return true
	}, nil
}

// maxSleepSeconds, about a century, keeps a wait within time.Duration.
const maxSleepSeconds = 3e9

func sleepSeconds(c *call, seconds float64) (string, error) {
	if c.ctx.Sleep == nil {
		return "", sqlerr.Unsupported("%s() in this place", c.expr.Name)
	}
	if seconds > 0 {
		if err := c.ctx.Sleep(time.Duration(min(seconds, maxSleepSeconds) * float64(time.Second))); err != nil {
			return "", c.abort(err)
		}
	}
	return "", errNull
}
