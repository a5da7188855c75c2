// Package slt parses and runs sqllogictest files against a server that speaks PostgreSQL's protocol.
//
// Each file runs in a new database, which is dropped afterwards. Files named *.test follow
// SQLite's conventions: a value on each line, rendered by the letters of the query's header.
// All others follow RisingWave's: a row on each line, in the server's text, with implicit_flush on
// and tables that overwrite.
//
// RunFile starts no goroutine of its own and reaches the network and the clock through Options.
package slt

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Options says where and how files run.
type Options struct {
	// URL names the server, and a database from which others can be created.
	URL string
	// Start, unless nil, gives each file a server of its own, so that files share no users or jobs.
	// URL is then ignored.
	Start func() (url string, stop func(), err error)
	// Views also runs each query as a materialized view, which must hold the query's rows.
	// A RisingWave file's query is exempt if the server refuses the view as unsupported.
	Views bool
	// Wording requires an error to contain the text that its record gives, after any "not supported: ".
	Wording bool
	// KeepGoing goes on after a record fails.
	KeepGoing bool
	// Timeout bounds each statement; 0 means no bound.
	Timeout time.Duration
	// Known lists the failures to excuse, and may be nil.
	Known *Known
	// ExcuseAnyAnswer excuses what Known lists whatever its answer, in order to record the answers anew.
	ExcuseAnyAnswer bool
	// Dial, Sleep and Now replace the real network and clock, unless nil.
	Dial  pgconn.DialFunc
	Sleep func(time.Duration)
	Now   func() time.Time
}

// Failure is a record that did not go as written. One with no Line concerns the whole file.
type Failure struct {
	File     string
	Line     int
	Reason   string
	SQL      string
	Expected []string
	Got      []string
	// answer is what the server gave, in the words of describeAnswer.
	answer string
}

// Result is the outcome of one file.
type Result struct {
	Path string
	// Records counts the statements and queries that ran, and Excused those that Options.Known lists.
	Records, Excused int
	Failures         []Failure
	// FailedAsListed says that Options.Known lists the whole file, and has the answer at which it stopped.
	FailedAsListed bool
	// Observations has the answer of each listed record that failed.
	Observations []Observation
}

func (f Failure) String() string {
	var b strings.Builder
	b.WriteString(f.File)
	if f.Line > 0 {
		fmt.Fprintf(&b, ":%d", f.Line)
	}
	fmt.Fprintf(&b, ": %s\n", f.Reason)
	if f.SQL != "" {
		writeSection(&b, "sql", strings.Split(f.SQL, "\n"))
	}
	if f.Expected != nil || f.Got != nil {
		// Long results are shown from just before their first difference.
		same := 0
		for same < min(len(f.Expected), len(f.Got)) && f.Expected[same] == f.Got[same] {
			same++
		}
		from := max(same-mostLinesShown/2, 0)
		writeSection(&b, "expected", excerpt(f.Expected, from))
		writeSection(&b, "got", excerpt(f.Got, from))
	}
	return b.String()
}

const mostLinesShown = 30

func excerpt(lines []string, from int) (shown []string) {
	to := min(from+mostLinesShown, len(lines))
	if from > 0 {
		shown = append(shown, fmt.Sprintf("... %d equal lines", from))
	}
	shown = append(shown, lines[from:to]...)
	if to < len(lines) {
		shown = append(shown, fmt.Sprintf("... %d more lines", len(lines)-to))
	}
	return shown
}

func writeSection(b *strings.Builder, title string, lines []string) {
	fmt.Fprintf(b, "  %s:\n", title)
	for _, line := range lines {
		fmt.Fprintf(b, "    %s\n", line)
	}
}
