package slt

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/db/sql/parse"
)

const (
	// patience bounds each statement and each wait. It catches hangs, and measures nothing.
	patience = time.Minute
	// repeatMark starts an example whose rows come from a live source, and so may not be there at once.
	repeatMark = "-- Repeat this until"
)

var (
	// sqlBlock matches a sql block, and a table in psql's layout if that is the very next thing.
	sqlBlock = regexp.MustCompile("(?ms)^```sql\n(.*?)^```\n(?:\n```text\n([^\n]*\n[-+]+\n.*?)^```)?")
	// tableBlock matches the start of every table in psql's layout.
	tableBlock = regexp.MustCompile("(?m)^```text\n[^\n]*\n[-+]+\n")
	// tableDecoration matches the rule under a table's header, and the count under its rows.
	tableDecoration = regexp.MustCompile(`^([-+]+|\(\d+ rows?\))\n`)
)

// An example is a sql block of a page.
type example struct {
	sql string
	// shown is the header and rows that the page gives for the last statement, or nil.
	shown [][]string
}

// TestDocumentedExamples runs each page's examples in order, on a new server and one connection.
func TestDocumentedExamples(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found the pages %q: %v", pages, err)
	}
	for _, page := range append(pages, "../README.md") {
		if examples := examplesIn(t, page); examples != nil {
			t.Run(filepath.Base(page), func(t *testing.T) { runExamples(t, examples) })
		}
	}
}

func examplesIn(t *testing.T, page string) (examples []example) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	unchecked := len(tableBlock.FindAll(text, -1))
	for _, match := range sqlBlock.FindAllStringSubmatch(string(text), -1) {
		examples = append(examples, example{sql: match[1], shown: shownCells(match[2])})
		if match[2] != "" {
			unchecked--
		}
	}
	if unchecked > 0 {
		t.Errorf("%s shows %d results that do not come right after their SQL, so nothing checks them", page, unchecked)
	}
	return examples
}

func runExamples(t *testing.T, examples []example) {
	t.Parallel()
	url, stop, err := startScratch()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	o := &Options{URL: url, Timeout: patience}
	conn, err := o.connect("")
	if err != nil {
		t.Fatal(err)
	}
	defer o.disconnect(conn)
	for _, e := range examples {
		deadline := time.Now().Add(patience)
		got := e.run(t, o, conn)
		for !e.shows(got) && strings.HasPrefix(e.sql, repeatMark) && time.Now().Before(deadline) {
			time.Sleep(100 * time.Millisecond)
			got = e.run(t, o, conn)
		}
		if !e.shows(got) {
			t.Errorf("%s\ngives %q\nbut the page shows %q", e.sql, got, e.shown)
		}
	}
}

// run sends statements one by one, as psql does, and returns the last one's header and rows.
func (e example) run(t *testing.T, o *Options, conn *pgconn.PgConn) (cells [][]string) {
	statements, err := parse.Parse(e.sql)
	if err != nil {
		t.Fatalf("%s\n%v", e.sql, err)
	}
	for _, statement := range statements {
		if strings.HasPrefix(statement.Text(), "COPY (TAIL") {
			tailOneRow(t, conn, statement.Text())
			continue
		}
		answer := o.exec(conn, statement.Text())
		if answer.Err != nil {
			t.Fatalf("%s\n%v", statement.Text(), answer.Err)
		}
		cells = cellsOf(answer)
	}
	return cells
}

func (e example) shows(cells [][]string) bool {
	return e.shown == nil || slices.EqualFunc(withoutClocks(cells), withoutClocks(e.shown), slices.Equal)
}

// tailOneRow runs a statement that has no end, and cancels it after a row, as Ctrl-C does in psql.
func tailOneRow(t *testing.T, conn *pgconn.PgConn, sql string) {
	const queryCanceled = "57014"
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	interrupt := sync.OnceValue(func() error { return conn.CancelRequest(ctx) })
	_, err := conn.CopyTo(ctx, writerFunc(func(row []byte) (int, error) { return len(row), interrupt() }), sql)
	if sqlState(err) != queryCanceled {
		t.Fatalf("%s\nshould give rows until it is cancelled, but ended with: %v", sql, err)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func cellsOf(answer Answer) [][]string {
	cells := [][]string{answer.Names}
	for _, row := range answer.Rows {
		var texts []string
		for _, value := range row {
			texts = append(texts, strings.TrimSpace(string(value)))
		}
		cells = append(cells, texts)
	}
	return cells
}

func shownCells(table string) (cells [][]string) {
	for line := range strings.Lines(table) {
		if tableDecoration.MatchString(line) {
			continue
		}
		row := strings.Split(line, "|")
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		cells = append(cells, row)
	}
	return cells
}

// withoutClocks blanks the columns in which a change feed tells the time.
func withoutClocks(cells [][]string) [][]string {
	header := cells[0]
	for _, row := range cells[1:] {
		for i := range min(len(row), len(header)) {
			if strings.HasSuffix(header[i], "_timestamp") {
				row[i] = ""
			}
		}
	}
	return cells
}
