package types

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/sqlerr"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func typeAndZone(d *datadriven.TestData) (t Type, zone *time.Location) {
	for _, arg := range d.CmdArgs {
		switch arg.Key {
		case "type":
			t = must(Named(arg.Vals[0], nil))
		case "modifiers":
			var modifiers []int32
			for _, v := range arg.Vals {
				modifiers = append(modifiers, int32(must(strconv.Atoi(v))))
			}
			t = must(t.withModifiers(modifiers))
		case "dimensions":
			for range must(strconv.Atoi(arg.Vals[0])) {
				t = ArrayOf(t)
			}
		case "zone":
			zone = must(LoadZone(arg.Vals[0]))
		}
	}
	return t, zone
}

func TestTextAndBinaryForms(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			typ, zone := typeAndZone(d)
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				switch value, err := ParseText(typ, []byte(line), zone); {
				case err != nil:
					fmt.Fprintln(&out, "error", sqlerr.From(err).Code)
				case d.Cmd == "binary":
					fmt.Fprintln(&out, hex.EncodeToString(AppendBinary(nil, typ, value)))
				default:
					fmt.Fprintf(&out, "[%s]\n", AppendText(nil, typ, value, zone))
				}
			}
			return out.String()
		})
	})
}

func TestFormsRoundTrip(t *testing.T) {
	zone := must(LoadZone("Asia/Kathmandu"))
	forEachSample(t, func(t *testing.T, g generator, v *Vector) {
		for i := range v.Len() {
			d := v.Datum(i)
			if d.Null {
				continue
			}
			want := AppendDatum(nil, v.Type, d)
			text := AppendText(nil, v.Type, d, zone)
			if got, err := ParseText(v.Type, text, zone); err != nil || !bytes.Equal(AppendDatum(nil, v.Type, got), want) {
				t.Fatalf("text %s reads back as %v, %v", text, got, err)
			}
			if _, dimensions := v.Type.Base(); dimensions > 1 { // mostly ragged
				continue
			}
			if got, err := ParseBinary(v.Type, AppendBinary(nil, v.Type, d)); err != nil || !bytes.Equal(AppendDatum(nil, v.Type, got), want) {
				t.Fatalf("the binary form of %s reads back as %v, %v", text, got, err)
			}
		}
	})
}

func TestDamagedInputIsRefusedOrValid(t *testing.T) {
	forEachSample(t, func(t *testing.T, g generator, v *Vector) {
		check := func(d Datum, err error) {
			if err != nil && (sqlerr.Is(err, sqlerr.InternalError) || CheckText([]byte(err.Error())) != nil) {
				t.Fatalf("unfit error %q", err)
			}
			if err == nil && !wellFormed(&v.Type, d.Bytes) {
				t.Fatalf("malformed value %x", d.Bytes)
			}
		}
		for i := range 10 * v.Len() {
			if d := v.Datum(i % v.Len()); !d.Null {
				check(ParseText(v.Type, g.damage(AppendText(nil, v.Type, d, nil)), nil))
				check(ParseBinary(v.Type, g.damage(AppendBinary(nil, v.Type, d))))
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	pair := StructOf(Field{"a", Int32}, Field{"b", Text})
	for _, c := range []struct {
		t    Type
		text string
		code sqlerr.Code
	}{
		{Text, "a\x00", sqlerr.CharacterNotInRepertoire},
		{Text, "\xc3", sqlerr.CharacterNotInRepertoire},
		{Jsonb, "", sqlerr.InvalidTextRepresentation},
		{Jsonb, strings.Repeat("[", 100000), sqlerr.StatementTooComplex},
		{Numeric, strings.Repeat("9", 1<<20), sqlerr.NumericValueOutOfRange},
		{Interval, "", sqlerr.InvalidDatetimeFormat},
		{pair, "(1)", sqlerr.InvalidTextRepresentation},
		{pair, "(1,a,b)", sqlerr.InvalidTextRepresentation},
		{pair, `(1,"a)`, sqlerr.InvalidTextRepresentation},
	} {
		if _, err := ParseText(c.t, []byte(c.text), nil); !sqlerr.Is(err, c.code) {
			t.Errorf("%s %.20q: got %v, want %s", c.t, c.text, err, c.code)
		}
	}
}

func TestIntervalFields(t *testing.T) {
	for _, c := range []struct {
		modifiers        []int32
		name, text, want string
	}{
		{[]int32{fieldYear}, "interval year", "5", "5 years"},
		{[]int32{fieldYear}, "interval year", "14 months", "1 year"},
		{[]int32{fieldDay}, "interval day", "1.9", "1 day"},
		{[]int32{fieldDay | fieldHour}, "interval day to hour", "1 2", "1 day 02:00:00"},
		{[]int32{fieldMinute | fieldSecond}, "interval minute to second", "1:02", "00:01:02"},
		{[]int32{fieldSecond, 1}, "interval second(1)", "1.25", "00:00:01.3"},
	} {
		typ := must(Named("interval", c.modifiers))
		if got := AppendText(nil, typ, must(ParseText(typ, []byte(c.text), nil)), nil); string(got) != c.want || typ.String() != c.name {
			t.Errorf("%s %q: got %s %s, want %s", c.name, c.text, typ, got, c.want)
		}
	}
}

func TestTypeNames(t *testing.T) {
	for _, c := range []struct {
		name      string
		modifiers []int32
		want      string
		oid       uint32
		typmod    int32
	}{
		{"string", nil, "character varying", 1043, -1},
		{"varchar", []int32{5}, "character varying(5)", 1043, 9},
		{"decimal", []int32{10}, "numeric(10,0)", 1700, 655364},
		{"timestamptz", []int32{3}, "timestamp(3) with time zone", 1184, 3},
		{"_int4", nil, "integer[]", 1007, -1},
	} {
		typ := must(Named(c.name, c.modifiers))
		if again, _ := FromOID(c.oid); typ.String() != c.want || typ.OID() != c.oid || typ.Typmod() != c.typmod || !again.SameValues(typ) {
			t.Errorf("%s: got %s, OID %d, typmod %d", c.name, typ, typ.OID(), typ.Typmod())
		}
	}
	if _, err := Named("nothing", nil); !sqlerr.Is(err, sqlerr.UndefinedObject) {
		t.Errorf("an unknown name gives %v", err)
	}
}

func TestCalendarAgreesWithGo(t *testing.T) {
	for date := int64(minDate); date < 1_000_000; date += 97 {
		want := time.Unix(date*86400, 0).UTC()
		wantYear, wantWeek := want.ISOWeek()
		year, month, day := CivilDate(date)
		isoYear, week := ISOWeek(date)
		if again, ok := ValidDate(year, month, day); !ok || again != date || year != want.Year() || month != int(want.Month()) ||
			day != want.Day() || Weekday(date) != int(want.Weekday()) || isoYear != wantYear || week != wantWeek {
			t.Fatalf("%v: got %d-%d-%d, week %d of %d", want, year, month, day, week, isoYear)
		}
	}
}
