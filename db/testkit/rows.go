package testkit

import (
	"regexp"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

// A change is written +(lamp, 10) or -(lamp, NULL), and a row without a sign is an insert.
// A timestamp on testDay is written as its time alone: 10:05, or 10:05:30.
const testDay = "2026-01-01 "

var (
	changePattern = regexp.MustCompile(`([+-]?)\(([^)]*)\)`)
	timePattern   = regexp.MustCompile(`^` + testDay + `(\d\d:\d\d)(?::00|(:\d\d))(?:\+00)?$`)
)

func isTimestamp(t types.Type) bool {
	return t.Kind == types.KindTimestamp || t.Kind == types.KindTimestamptz
}

// ParseValue reads a value of a type.
func ParseValue(t types.Type, text string) types.Datum {
	if text == "NULL" {
		return types.Null
	}
	if isTimestamp(t) {
		text = testDay + text
	}
	return Must(types.ParseText(t, []byte(text), time.UTC))
}

// FormatValue reverses ParseValue.
func FormatValue(t types.Type, value types.Datum) string {
	if value.Null {
		return "NULL"
	}
	text := string(types.AppendText(nil, t, value, time.UTC))
	if isTimestamp(t) {
		return timePattern.ReplaceAllString(text, "$1$2")
	}
	return text
}

// ParseChanges returns the changes in a text as whole rows of a relation. Columns that a change
// leaves out at the end, such as the row id, are NULL.
func ParseChanges(r *catalog.Relation, text string) *types.Chunk {
	if rest := strings.TrimSpace(changePattern.ReplaceAllString(text, "")); rest != "" {
		panic("testkit: not a change: " + rest)
	}
	columns := r.Types()
	chunk := types.NewChunk(columns, 0)
	for _, change := range changePattern.FindAllStringSubmatch(text, -1) {
		values := strings.Split(change[2], ", ")
		row := make([]types.Datum, len(columns))
		for i := range row {
			row[i] = types.Null
		}
		for i, value := range values {
			row[i] = ParseValue(columns[i], value)
		}
		op := types.Insert
		if change[1] == "-" {
			op = types.Delete
		}
		chunk.AppendRow(op, row)
	}
	return chunk
}

// FormatRows returns each row of a chunk, without a sign.
func FormatRows(c *types.Chunk) []string {
	rows := make([]string, c.Rows)
	for row := range rows {
		values := make([]string, len(c.Columns))
		for i, column := range c.Columns {
			values[i] = FormatValue(column.Type, column.Datum(row))
		}
		rows[row] = "(" + strings.Join(values, ", ") + ")"
	}
	return rows
}

// FormatChanges returns each row of a chunk with its sign. An update shows as a - and a +.
func FormatChanges(c *types.Chunk) []string {
	changes := FormatRows(c)
	for row := range changes {
		sign := "+"
		if c.Op(row).Weight() < 0 {
			sign = "-"
		}
		changes[row] = sign + changes[row]
	}
	return changes
}
