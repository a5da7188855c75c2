package main

import (
	"go/parser"
	"go/token"
	"os"
	"testing"
	"testing/fstest"
)

func TestEveryBugStillApplies(t *testing.T) {
	bugs, err := parseBugs(bugsText)
	if err != nil || len(bugs) < 10 {
		t.Fatalf("%d bugs, %v", len(bugs), err)
	}
	for _, b := range bugs {
		text, err := b.plant(os.DirFS("../.."))
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), b.file, text, parser.SkipObjectResolution)
		}
		if err != nil || len(b.edits) == 0 {
			t.Errorf("%s has %d edits: %v", b.name, len(b.edits), err)
		}
	}
}

func TestAnEditMustMatchOnce(t *testing.T) {
	source := fstest.MapFS{"a.go": {Data: []byte("one two two")}}
	for _, c := range []struct{ before, want string }{{"one", "1 two two"}, {"two", ""}, {"three", ""}} {
		got, err := (&bug{file: "a.go", edits: []edit{{c.before, "1"}}}).plant(source)
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %q, %v", c.before, got, err)
		}
	}
}
