package copyformat

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var fuzzOptions = [][]Option{
	nil, {csv}, {{Name: "format", Value: "binary"}},
	{csv, {Name: "quote", Value: "'"}, {Name: "escape", Value: `\`}, {Name: "null", Value: "N"}, {Name: "header", Value: "match"}},
}

var fuzzValues = []struct {
	types.Type
	text string
}{
	{types.Bool, "yes"}, {types.Int16, "-0x7f"}, {types.Int64, "1_000"}, {types.Float32, "-1.5e3"}, {types.Float64, "NaN"},
	{types.Numeric, "12345678901234567890.120e-3"}, {types.Text, "żółć"}, {types.Bytea, `a\000\\`}, {types.Date, "March 8, 44 BC"},
	{types.Time, "04:05:06.7 pm"}, {types.Timestamp, "2001-02-03T04:05:06.789"}, {types.Timestamptz, "20010203 040506 America/New_York"},
	{types.Interval, "@ 1-2 3 days 04:05:06.7 ago"}, {types.Interval, "P1Y2.5M3DT4H"}, {types.UUID, "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"},
	{types.Jsonb, `{"a": [1.50e2, null, "\u00e9"], "": {}}`}, {types.ArrayOf(types.Text), `{a,"b\"",NULL}`},
	{types.ArrayOf(types.ArrayOf(types.Int32)), "{{1,2},{3,NULL}}"},
	{types.StructOf(types.Field{Name: "a", Type: types.Numeric}, types.Field{Name: "b", Type: types.ArrayOf(types.Text)}), `(1,"{a,""b c""}")`},
}

// The input is tried as a COPY stream, and as one value in text and in binary. Each is refused with a
// SQLSTATE, or gives something that reads back the same once it is written.
func FuzzInput(f *testing.F) {
	for i, v := range fuzzValues {
		d, err := types.ParseText(v.Type, []byte(v.text), time.UTC)
		if err != nil {
			f.Fatal(err)
		}
		format := fuzzFormat(f, uint8(i), false)
		f.Add(uint8(i), []byte(v.text))
		f.Add(uint8(i), types.AppendBinary(nil, v.Type, d))
		f.Add(uint8(i), format.AppendTrailer(format.AppendRow(format.AppendHeader(nil), [][]byte{[]byte(v.text), nil})))
	}
	f.Fuzz(func(t *testing.T, kind uint8, input []byte) {
		checkStream(t, kind, input)
		typ := fuzzValues[int(kind)%len(fuzzValues)].Type
		d, err := types.ParseText(typ, input, time.UTC)
		checkValue(t, typ, d, err)
		d, err = types.ParseBinary(typ, input)
		checkValue(t, typ, d, err)
	})
}

func fuzzFormat(t testing.TB, kind uint8, reading bool) *Format {
	options := append([]Option(nil), fuzzOptions[int(kind)%len(fuzzOptions)]...)
	if last := len(options) - 1; !reading && last >= 0 && options[last].Name == "header" {
		options[last].Value = "true"
	}
	format, err := New(options, []string{"a", "b"}, reading)
	if err != nil {
		t.Fatal(err)
	}
	return format
}

func checkRefusal(t *testing.T, err error) {
	if sqlerr.From(err).Code == sqlerr.InternalError {
		t.Fatalf("unfit error %q", err)
	}
}

func checkStream(t *testing.T, kind uint8, input []byte) {
	writer := fuzzFormat(t, kind, false)
	written := writer.AppendHeader(nil)
	rows := ""
	for r := fuzzFormat(t, kind, true).NewReader(bytes.NewReader(input)); ; {
		fields, err := r.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				checkRefusal(t, err)
			}
			break
		}
		written = writer.AppendRow(written, fields)
		rows = rows + show(fields)
	}
	if again := readAll(fuzzOptions[int(kind)%len(fuzzOptions)], writer.AppendTrailer(written)); again != rows {
		t.Fatalf("%s is written as %q, which reads as %s", rows, written, again)
	}
}

func checkValue(t *testing.T, typ types.Type, d types.Datum, err error) {
	if err != nil {
		checkRefusal(t, err)
		return
	}
	text := types.AppendText(nil, typ, d, time.UTC)
	fromText, textErr := types.ParseText(typ, text, time.UTC)
	fromBinary, binaryErr := types.ParseBinary(typ, types.AppendBinary(nil, typ, d))
	if err := errors.Join(textErr, binaryErr); err != nil || types.Compare(typ, d, fromText) != 0 || types.Compare(typ, d, fromBinary) != 0 {
		t.Fatalf("the %s %.200q does not read back: %v", typ, text, err)
	}
}
