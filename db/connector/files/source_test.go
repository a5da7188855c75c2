package files

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

type fixture struct {
	env.Env
	t      *testing.T
	now    time.Duration
	file   string
	source connector.Source
	offset int64
}

func (f *fixture) Monotonic() time.Duration { return f.now }

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func newFixture(t *testing.T) *fixture {
	root := t.TempDir()
	f := &fixture{Env: env.Real(slog.Default()), t: t, file: filepath.Join(root, "a")}
	oneCell := &catalog.Relation{
		Columns:   []catalog.Column{{Name: "line", Type: types.Text}},
		Connector: &catalog.Connector{Format: format.Plain, Encode: format.CSV, EncodeOptions: map[string]string{"without_header": "true"}},
	}
	d := DirectoryDefinition().Source
	opened, err := d.Open(connector.Config{Env: f, Relation: oneCell, Options: d.Options.Read("posix_fs", map[string]string{rootOption: root})})
	f.check(err)
	f.source = opened
	return f
}

// expect appends to the file, and reads on from the last offset with a new reader.
func (f *fixture) expect(appended, want string) {
	f.t.Helper()
	file, err := os.OpenFile(f.file, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	f.check(err)
	_, err = file.WriteString(appended)
	f.check(errors.Join(err, file.Close()))
	splits, err := f.source.Splits()
	f.check(err)
	r, err := f.source.Open("a", f.offset, connector.Reading{Columns: []int{0}})
	f.check(err)
	defer r.Close()
	var got []string
	for {
		batch, err := r.Read(splits[0], 1)
		f.check(err)
		if batch == nil {
			break
		}
		for row := range batch.Chunk.Rows {
			got = append(got, strings.TrimSpace(string(batch.Chunk.Columns[0].Bytes(row))))
		}
		for _, bad := range batch.Rejected {
			got = append(got, fmt.Sprintf("rejected %d bytes at %d", len(bad.Value), bad.Offset))
		}
		f.offset = batch.Offset
	}
	if all := strings.Join(got, ", "); all != want {
		f.t.Fatalf("got %.200s, want %.200s", all, want)
	}
}

func TestGrowingFile(t *testing.T) {
	f := newFixture(t)
	f.expect("", "")
	f.expect("\uFEFFone\r\n\r\n \nb,d\r\ntw", "one, rejected 3 bytes at 12")
	f.now += connector.SettleTime
	f.expect("o", "")
	f.now += connector.SettleTime
	f.expect("", "two")
	f.expect("\nthree\n\n", "three")
	f.expect("12", "")
	f.now += connector.SettleTime
	f.expect("", "12")
	f.expect("34\nfour\n", "rejected 2 bytes at 30, four")

	f.check(os.Truncate(f.file, 2))
	r, err := f.source.Open("a", f.offset, connector.Reading{})
	f.check(err)
	defer r.Close()
	for _, end := range []int64{2, 1000} {
		if _, err := r.Read(connector.Split{ID: "a", End: end}, 1); !sqlerr.Is(err, sqlerr.IOError) {
			t.Errorf("reading a file that shrank, up to %d: %v", end, err)
		}
	}
}

func TestLongLines(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("x", 3*readBytes+1)
	f.expect(long+"\n"+strings.Repeat("y", maxLineBytes+2*readBytes), long)
	f.expect("y\nafter\n", fmt.Sprintf("rejected %d bytes at %d, after", keptBytes, len(long)+1))
}

func TestGlob(t *testing.T) {
	for _, c := range [][3]string{
		{"*.json", "sub/é.json", "a.jsonl"},
		{"é?[0-9].(x)", "éé1.(x)", "éé1.x"},
		{"logs/**/[!a]", "logs/b", "logs/a"},
	} {
		pattern, err := compileGlob(c[0])
		if err != nil || !pattern.MatchString(c[1]) || pattern.MatchString(c[2]) {
			t.Errorf("%s should match %s and not %s: %v, %v", c[0], c[1], c[2], pattern, err)
		}
	}
	if _, err := compileGlob("[a"); err == nil {
		t.Error("accepted an open class")
	}
}
