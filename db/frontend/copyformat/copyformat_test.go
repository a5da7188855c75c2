package copyformat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/freshet-db/freshet/db/sqlerr"
)

var csv = Option{Name: "format", Value: "csv"}

func show(fields [][]byte) string {
	var shown []string
	for _, field := range fields {
		if field == nil {
			shown = append(shown, "NULL")
		} else {
			shown = append(shown, fmt.Sprintf("%q", field))
		}
	}
	return strings.Join(shown, " ") + ";"
}

// readAll returns the rows, followed by the SQLSTATE if reading fails.
func readAll(options []Option, data []byte) (rows string) {
	f, err := New(options, []string{"a", "b"}, true)
	if err != nil {
		return string(sqlerr.From(err).Code)
	}
	for r := f.NewReader(iotest.OneByteReader(bytes.NewReader(data))); ; {
		fields, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows
		} else if err != nil {
			return rows + string(sqlerr.From(err).Code)
		}
		rows += show(fields)
	}
}

func TestRead(t *testing.T) {
	for _, c := range []struct {
		options    []Option
		data, want string
	}{
		{nil, "1\t\\N\r\n\t\\\\N", `"1" NULL;"" "\\N";`},
		{nil, `\101\x42\xz\n\q` + "\ta\\\nb\n", `"ABxz\nq" "a\nb";`},
		{nil, "1\t2\n\\.\nignored", `"1" "2";`},
		{nil, "1\t2\n3\n", `"1" "2";22P04`},
		{nil, "1\t2\t3\t4\n", `22P04`},
		{[]Option{csv}, ",\"\"\n\"a\"\"\n,\"b,c\n", `NULL "";"a\"\n,b" "c";`},
		{[]Option{csv}, "1,\"open\n", `22P04`},
		{[]Option{csv, {Name: "header"}}, "x,y,z,w\n1,2", `"1" "2";`},
		{[]Option{csv, {Name: "header", Value: "match"}}, "a,c\n", `22P04`},
		{[]Option{csv, {Name: "force_not_null", Columns: []string{"a"}}, {Name: "force_null", Value: "*"}}, ",\"\"", `"" NULL;`},
		{[]Option{{Name: "format", Value: "binary"}}, "1\t2\n", `22P04`},
		{[]Option{{Name: "quote", Value: "'"}}, "", `0A000`},
		{[]Option{{Name: "delimiter", Value: "a"}}, "", `22023`},
		{[]Option{csv, csv}, "", `42601`},
	} {
		if got := readAll(c.options, []byte(c.data)); got != c.want {
			t.Errorf("%v %q: got %s, want %s", c.options, c.data, got, c.want)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = "a\\N.,|\"'\t\r\n\v7x"
	for _, options := range [][]Option{
		nil, {csv}, {{Name: "format", Value: "binary"}},
		{{Name: "delimiter", Value: "|"}, {Name: "header"}},
		{csv, {Name: "quote", Value: "'"}, {Name: "escape", Value: `\`}, {Name: "null", Value: "N"}, {Name: "header"}},
	} {
		f, err := New(options, []string{"a", "b"}, false)
		if err != nil {
			t.Fatal(err)
		}
		data := f.AppendHeader(nil)
		want := ""
		for range 500 {
			fields := make([][]byte, 2)
			for i := range fields {
				if length := random.IntN(6) - 1; length >= 0 {
					fields[i] = make([]byte, length)
				}
				for j := range fields[i] {
					fields[i][j] = alphabet[random.IntN(len(alphabet))]
				}
			}
			data = f.AppendRow(data, fields)
			want = want + show(fields)
		}
		if got := readAll(options, f.AppendTrailer(data)); got != want {
			t.Errorf("%v:\n got %s\nwant %s", options, got, want)
		}
	}
}
