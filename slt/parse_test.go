package slt

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Record{
		"# note\nstatement ok\r\nselect 1\r\n+ 2\r\n":     {Kind: StatementOK, Line: 2, SQL: "select 1\n+ 2", Attempts: 1},
		"statement ok\n\nselect 1":                        {Kind: StatementOK, Line: 1, SQL: "\nselect 1", Attempts: 1},
		"connection a\nstatement count 3\nx":              {Kind: StatementCount, Line: 2, SQL: "x", Count: 3, Connection: "a", Attempts: 1},
		"query error no such thing\nx":                    {Kind: MustFail, Line: 1, SQL: "x", Expected: []string{"no such thing"}, Attempts: 1},
		"statement error\nx\n----\na\n\nb\n\n\n":          {Kind: MustFail, Line: 1, SQL: "x", Expected: []string{"a", "", "b"}, Attempts: 1},
		"skipif a # why\nonlyif b\nhalt":                  {Kind: Halt, Line: 3, SkipIf: []string{"a"}, OnlyIf: []string{"b"}},
		"hash-threshold 8\nsleep 500ms":                   {Kind: Sleep, Line: 2, Wait: 500 * time.Millisecond},
		"query\nx":                                        {Kind: Query, Line: 1, SQL: "x", Sort: noSort, Attempts: 1},
		"query I rowsort retry 3 backoff 1s\nx\n----\n#1": {Kind: Query, Line: 1, SQL: "x", Types: "I", Sort: rowSort, Expected: []string{"#1"}, Attempts: 3, Wait: time.Second},
	} {
		if got, err := Parse("", text); err != nil || !reflect.DeepEqual(got, []Record{want}) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"statement", "statement count x\nx", "sleep long", "select 1", "query I retry 0 backoff 1s\nx", "statement ok\nx\n----\n1"} {
		if _, err := Parse("f", text); err == nil || !strings.HasPrefix(err.Error(), "f:1: ") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func writeFiles(t *testing.T, files map[string]string) (folder string) {
	folder = t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestListsAndIncludes(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"all.txt":                 "a.slt\n",
		"loop.slt":                "include loop.slt",
		"risingwave/a.slt":        "include parts/*.part",
		"risingwave/parts/2.part": "statement ok\nsecond",
		"risingwave/parts/1.part": "statement ok\nfirst",
	})
	paths, err := Expand([]string{"all.txt"}, folder)
	if err != nil || len(paths) != 1 {
		t.Fatal(paths, err)
	}
	if records, err := Load(paths[0]); err != nil || len(records) != 2 || records[0].SQL != "first" {
		t.Error(records, err)
	}
	if _, err := Load(filepath.Join(folder, "loop.slt")); err == nil {
		t.Error("a file that includes itself was loaded")
	}
	if _, err := Expand([]string{"absent.slt"}, folder); err == nil {
		t.Error("a missing file was found")
	}
}
