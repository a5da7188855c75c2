package builtin

import (
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// patternCalls read the small languages that functions take. Each has a subject and a pattern.
var patternCalls = [][3]string{
	{`$s LIKE $p`, `abc%`, `a_%\%`},
	{`$s SIMILAR TO $p`, `abab`, `(a|b){2,}[^c]%`},
	{`regexp_replace($s, $p, '<\1\&>', 'g')`, `ab ab é`, `(?i)(\w+)\s(?=a)\1|[[:alpha:]]{1,2}?\y`},
	{`jsonb_path_query_array($s::jsonb, $p)`, `{"a": [1, "x", {"b": 2.5}]}`, `lax $.a[0 to last] ? (@.b > 1 || @ like_regex "^x" flag "i").**{0 to 1}.type()`},
	{`jsonb_path_match($s::jsonb, $p)`, `[1, 2]`, `(-$[1] * 2 % 3).abs() >= $.size() && !exists($.a)`},
	{`to_char($s::timestamptz, $p)`, `2024-02-29 13:04:05.678`, `FMDay "the" DDth Mon Y,YYY HH12:MI:SS.FF3 am TZH IW RM J`},
	{`to_char($s::interval, $p)`, `1 year -3 days 100:00:01.5`, `YYYY DDD HH24 MS`},
	{`to_timestamp($s, $p)`, `29 Feb 2024 01:04:05.6 PM +02`, `DD Mon YYYY HH12:MI:SS.MS AM TZH`},
	{`to_char($s::numeric, $p)`, `-1234.565`, `FML9G990D99PR "x"`},
	{`to_char($s::float8, $p)`, `1234.5`, `9.99EEEE`},
	{`to_number($s, $p)`, `12,454.8-`, `99G999D9S`},
	{`format($p, $s, 3, NULL)`, `it's`, `%1$L %-*2$s %3$s %% %1$5I`},
}

// Any subject and pattern give a well-formed value or a SQLSTATE.
func FuzzPatterns(f *testing.F) {
	for i, call := range patternCalls {
		f.Add(uint8(i), call[1], call[2])
	}
	literal := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	f.Fuzz(func(t *testing.T, kind uint8, subject, pattern string) {
		sql := strings.NewReplacer("$s", literal(subject), "$p", literal(pattern)).Replace(patternCalls[int(kind)%len(patternCalls)][0])
		if types.CheckText([]byte(sql)) != nil { // the frontend refuses it first
			return
		}
		var values []types.Datum
		e, err := resolveSQL(sql)
		if err == nil {
			values, err = lastRowValues(&expr.Context{Zone: time.UTC}, e, &types.Chunk{Rows: 1})
		}
		if err != nil && (sqlerr.From(err).Code == sqlerr.InternalError || types.CheckText([]byte(err.Error())) != nil) {
			t.Fatalf("%s: unfit error %q", sql, err)
		}
		for _, d := range values {
			if !d.Null && types.CheckText(types.AppendText(nil, e.Type, d, time.UTC)) != nil {
				t.Fatalf("%s gives %q", sql, d.Bytes)
			}
		}
	})
}
