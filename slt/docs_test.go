package slt

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/db/sql/parse"
)

// example matches a sql block, and a table in psql's layout if that is the very next thing.
var example = regexp.MustCompile("(?ms)^```sql\n(.*?)^```\n(?:\n```text\n([^\n]*\n[-+]+\n.*?)^```)?")

// TestDocumentedExamples runs each page's examples in order, on a new server and one connection.
func TestDocumentedExamples(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found the pages %q: %v", pages, err)
	}
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		if examples := example.FindAllStringSubmatch(string(text), -1); examples != nil {
			t.Run(filepath.Base(page), func(t *testing.T) { runExamples(t, examples) })
		}
	}
}

func runExamples(t *testing.T, examples [][]string) {
	t.Parallel()
	url, stop, err := startScratch()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	o := &Options{URL: url, Timeout: time.Minute}
	conn, err := o.connect("")
	if err != nil {
		t.Fatal(err)
	}
	defer o.disconnect(conn)
	for _, e := range examples {
		if got, printed := runExample(t, o, conn, e[1]), printedCells(e[2]); printed != nil && !slices.EqualFunc(withoutClocks(got), withoutClocks(printed), slices.Equal) {
			t.Errorf("%s\ngives %q\nbut the page shows %q", e[1], got, printed)
		}
	}
}

// runExample sends statements one by one, as psql does, and returns the last one's header and rows.
func runExample(t *testing.T, o *Options, conn *pgconn.PgConn, sql string) (cells [][]string) {
	statements, err := parse.Parse(sql)
	if err != nil {
		t.Fatalf("%s\n%v", sql, err)
	}
	for _, statement := range statements {
		got := o.exec(conn, statement.Text())
		if got.Err != nil {
			t.Fatalf("%s\n%v", statement.Text(), got.Err)
		}
		cells = [][]string{got.Names}
		for _, row := range got.Rows {
			var texts []string
			for _, value := range row {
				texts = append(texts, strings.TrimSpace(string(value)))
			}
			cells = append(cells, texts)
		}
	}
	return cells
}

// withoutClocks blanks the columns in which a change feed tells the time.
func withoutClocks(cells [][]string) [][]string {
	for _, row := range cells[1:] {
		for i := range min(len(row), len(cells[0])) {
			if strings.HasSuffix(cells[0][i], "_timestamp") {
				row[i] = ""
			}
		}
	}
	return cells
}

var tableDecoration = regexp.MustCompile(`^([-+]+|\(\d+ rows?\))\n`)

func printedCells(table string) (cells [][]string) {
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
