package console

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/system"
	"github.com/freshet-db/freshet/db/types"
)

// fixture is a cluster given as text. Its relations have the server's real columns: one that a
// row leaves out is 0 if it is a float8 or a bigint, and otherwise NULL.
type fixture struct {
	t         testing.TB
	now       time.Time
	relations map[string][]map[string]string
	previous  *monitor.Snapshot
	// down fails readings, and refusal statements.
	down, refusal error
	executed      []string
	changes       monitor.Changes
	openFeeds     int
}

func newFixture(t testing.TB) *fixture {
	return &fixture{t: t, now: time.Date(2030, 5, 17, 12, 0, 0, 0, time.UTC), relations: map[string][]map[string]string{}}
}

func loadFixture(t testing.TB) *fixture {
	text, err := os.ReadFile("testdata/cluster.txt")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t)
	f.merge(string(text))
	return f
}

// merge takes paragraphs of a relation's name, a line of columns and lines of values. A row
// updates the one with the same first value if the name is followed by "update", and removes it
// if by "delete". A value may be a quoted Go string, or a time such as "-5s".
func (f *fixture) merge(text string) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		lines := strings.Split(paragraph, "\n")
		name, verb, _ := strings.Cut(lines[0], " ")
		columns := cellsOf(lines[1])
		for _, line := range lines[2:] {
			values, row := cellsOf(line), map[string]string{}
			same := func(row map[string]string) bool { return row[columns[0]] == values[0] }
			rows := f.relations[name]
			switch verb {
			case "update":
				row = rows[slices.IndexFunc(rows, same)]
			case "delete":
				f.relations[name] = slices.DeleteFunc(rows, same)
			default:
				f.relations[name] = append(rows, row)
			}
			for i, value := range values {
				if ago, err := time.ParseDuration(value); err == nil && ago < 0 {
					value = f.now.Add(ago).Format("2006-01-02 15:04:05-07")
				}
				row[columns[i]] = value
			}
		}
	}
}

func cellsOf(line string) []string {
	cells := strings.Split(line, "|")
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
		if unquoted, err := strconv.Unquote(cells[i]); err == nil {
			cells[i] = unquoted
		}
	}
	return cells
}

func (f *fixture) Read(_ context.Context, want monitor.Want) (snapshot *monitor.Snapshot, err error) {
	if f.down != nil {
		return nil, f.down
	}
	snapshot, err = monitor.Take(f.now, "dev", want, f.ask, f.previous, time.Second)
	if err != nil || len(snapshot.Refused) > 0 {
		f.t.Fatal(err, snapshot)
	}
	f.previous = snapshot
	return snapshot, nil
}

func (f *fixture) ask(q monitor.Query) (rows monitor.Rows, err error) {
	if len(f.relations[q.Relation]) == 0 {
		return rows, nil
	}
	root := &resolve.Names{Catalog: catalog.New(), System: system.Relations, Rights: access.Of(catalog.New(), catalog.RootID)}
	relation, err := root.Relation("freshet", q.Relation)
	for _, column := range relation.Columns {
		rows.Columns = append(rows.Columns, column.Name)
	}
	for _, row := range f.relations[q.Relation] {
		values := make([][]byte, len(rows.Columns))
		for i, column := range relation.Columns {
			switch value, given := row[column.Name]; {
			case value != "" && column.Type.Kind == types.Bytea.Kind:
				values[i] = types.AppendText(nil, types.Bytea, types.TextDatum(value), nil)
			case value != "":
				values[i] = []byte(value)
			case !given && (column.Type.Kind == types.Float64.Kind || column.Type.Kind == types.Int64.Kind):
				values[i] = []byte("0")
			}
		}
		for name := range row {
			if !slices.Contains(rows.Columns, name) {
				err = errors.New("there is no column " + name)
			}
		}
		rows.Values = append(rows.Values, values)
	}
	return rows, err
}

func (f *fixture) execute(_ context.Context, statement monitor.Statement) error {
	f.executed = append(f.executed, "ran in "+statement.Database+": "+statement.SQL+"\n")
	return f.refusal
}

func (f *fixture) Tail(*monitor.Job) monitor.Feed {
	f.openFeeds++
	return f
}

func (f *fixture) Changes() monitor.Changes { return f.changes }

func (f *fixture) Close() { f.openFeeds-- }

// change adds lines of a count and values to the feed, after a line of columns.
func (f *fixture) change(text string) {
	lines := strings.Split(text, "\n")
	f.changes.Columns = cellsOf(lines[0])[1:]
	for _, line := range lines[1:] {
		cells := cellsOf(line)
		f.changes.Total++
		change := monitor.Change{Serial: f.changes.Total, At: f.now, Values: make([][]byte, len(cells)-1)}
		change.Copies, _ = strconv.Atoi(cells[0])
		for i, cell := range cells[1:] {
			if cell != "" {
				change.Values[i] = []byte(cell)
			}
		}
		f.changes.Recent = append([]monitor.Change{change}, f.changes.Recent...)
	}
}
