package slt

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// TestKnownFailures runs files on the server of serveScript. Its commands are:
//
//	file name=N      the input is a test file, with ==== in place of ----
//	run name=N       the input is a list of known failures; prints the report
//	rewrite name=N   the same, but prints the list as rewritten and how many files failed
//
// The last two also take views, keep-going and timeout.
func TestKnownFailures(t *testing.T) {
	files := map[string]string{}
	datadriven.RunTest(t, filepath.Join("testdata", "known_failures"), func(t *testing.T, d *datadriven.TestData) string {
		var name string
		d.ScanArgs(t, "name", &name)
		if d.Cmd == "file" {
			files[name] = strings.ReplaceAll(d.Input, "====", "----")
			return ""
		}
		known, err := ParseKnown("list", d.Input)
		if err != nil {
			return err.Error()
		}
		o := scripted(Options{Known: known, Views: d.HasArg("views"), KeepGoing: d.HasArg("keep-going"), ExcuseAnyAnswer: d.Cmd == "rewrite"})
		if d.HasArg("timeout") {
			o.Timeout = 200 * time.Millisecond
		}
		folder := writeFiles(t, files)
		var report strings.Builder
		summary, err := Run(o, []string{filepath.Join(folder, name)}, 1, &report)
		if err != nil {
			t.Fatal(err)
		}
		if d.Cmd == "rewrite" {
			return fmt.Sprintf("%s\n%d failed", known.Rewritten(summary.Observations), summary.Failed)
		}
		return strings.ReplaceAll(report.String(), folder+"/", "")
	})
}

// A listed statement that should fail succeeds here. Its answer is checked, and yet the query after it sees no row.
func TestAListedStatementDoesNotAffectTheRestOfItsFile(t *testing.T) {
	folder := writeFiles(t, map[string]string{"a.slt": `statement ok
CREATE TABLE t (n int)

statement error
INSERT INTO t VALUES (1)

query I
SELECT count(*) FROM t
----
0
`})
	for answer, failures := range map[string]int{"count 1": 0, "error 23505": 1} {
		known, err := ParseKnown("list", "a.slt:4 why\n    4 "+answer)
		if err != nil {
			t.Fatal(err)
		}
		result := RunFile(Options{Start: startScratch, Known: known}, filepath.Join(folder, "a.slt"), "db")
		if len(result.Failures) != failures {
			t.Errorf("listed with %q: %v", answer, result.Failures)
		}
	}
}

// This needs no corpus, so it also holds where make conformance cannot run.
func TestEveryKnownFailureHasAnAnswer(t *testing.T) {
	text, err := os.ReadFile("known_failures.txt")
	if err != nil {
		t.Fatal(err)
	}
	known, err := ParseKnown("known_failures.txt", string(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range known.entries {
		if len(entry.answers) == 0 {
			t.Errorf("%s has no answer", entry.path)
		}
		for _, place := range entry.places() {
			if entry.answersAt(place) == nil {
				t.Errorf("%s:%s has no answer", entry.path, place)
			}
		}
	}
	if known.Rewritten(nil) != string(text) {
		t.Error("a rewrite that observed nothing would change the list")
	}
}
