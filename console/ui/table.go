package ui

import (
	"cmp"
	"slices"
	"strings"
)

// A Column shows one thing about each row.
type Column[T any] struct {
	Title string
	// Width is the least that it takes. A Snug column widens to its contents, if there is room, and
	// those that Grow share what is left.
	Width      int
	Snug, Grow bool
	Right      bool
	// Optional, unless 0, lets the column be left out when there is no room. The highest goes first.
	Optional int
	// Cell gives the text. Draw, if set, shows the same at a known width, and Cell may then be nil.
	Cell func(T) Line
	Draw func(row T, width int) Line
	// Number, if set, sorts the column in place of its text, largest first.
	Number func(T) float64
}

// A Table is rows that can be filtered, sorted and chosen among.
type Table[T any] struct {
	Columns []Column[T]
	// Key identifies a row, so that the selection follows it. With none, no row is selected.
	Key func(T) string
	// Children, if set, gives the rows that stay below a row however it is sorted.
	Children func(T) []T
	// Note, if set, may give a row one text in place of its cells.
	Note func(T) Line
	// Empty is shown in place of no rows.
	Empty string
	// Log keeps a selection that is on the first row there, as new rows arrive above it.
	Log bool

	all, rows   []T
	filter      string
	cursor, top int
	// sortBy is one more than a column's index, or 0 for the order that the rows came in.
	sortBy   int
	reversed bool
	// widths and pageRows are those of the last View.
	widths   []int
	pageRows int
}

// List is what keys can do to any Table.
type List interface {
	Move(rows int)
	Page(pages int)
	SortByNext()
	Reverse()
}

// SetRows replaces the contents with the rows in which each word of the filter occurs.
func (t *Table[T]) SetRows(rows []T, filter string) {
	t.all, t.filter = rows, filter
	t.arrange()
}

func (t *Table[T]) arrange() {
	selected, follow := t.Selected()
	rows := slices.DeleteFunc(slices.Clone(t.all), func(row T) bool {
		return t.filter != "" && !Matches(t.textOf(row), t.filter)
	})
	if t.sortBy > 0 {
		slices.SortStableFunc(rows, t.Columns[t.sortBy-1].compare)
	}
	if t.reversed {
		slices.Reverse(rows)
	}
	t.rows = nil
	for _, row := range rows {
		t.rows = append(t.rows, row)
		if t.Children != nil {
			t.rows = append(t.rows, t.Children(row)...)
		}
	}
	if follow && (t.cursor > 0 || !t.Log) {
		t.Select(t.Key(selected))
	}
	t.Move(0)
}

func (c Column[T]) compare(a, b T) int {
	if c.Number != nil {
		return cmp.Compare(c.Number(b), c.Number(a))
	}
	return strings.Compare(c.Cell(a).String(), c.Cell(b).String())
}

func (t *Table[T]) textOf(row T) string {
	var text strings.Builder
	for _, column := range t.Columns {
		if column.Cell != nil {
			text.WriteString(column.Cell(row).String() + " ")
		}
	}
	return text.String()
}

// Matches reports whether each word of a filter occurs in a text, in any case.
func Matches(text, filter string) bool {
	text = strings.ToLower(text)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(filter)), func(word string) bool {
		return !strings.Contains(text, word)
	})
}

// Len returns how many rows pass the filter.
func (t *Table[T]) Len() int { return len(t.rows) }

// Selected returns the row under the cursor, if there is one.
func (t *Table[T]) Selected() (row T, ok bool) {
	if t.Key == nil || t.cursor >= len(t.rows) {
		return row, false
	}
	return t.rows[t.cursor], true
}

// Select moves the cursor to the row with a key, if there is one.
func (t *Table[T]) Select(key string) {
	if i := slices.IndexFunc(t.rows, func(row T) bool { return t.Key(row) == key }); i >= 0 {
		t.cursor = i
	}
}

// Move moves the cursor down, as far as the rows go.
func (t *Table[T]) Move(rows int) { t.cursor = max(min(t.cursor+rows, len(t.rows)-1), 0) }

// Page moves the cursor down by screenfuls.
func (t *Table[T]) Page(pages int) { t.Move(pages * t.pageRows) }

// SortByNext sorts by the next column on show, and after the last by none.
func (t *Table[T]) SortByNext() {
	for t.sortBy++; t.sortBy <= len(t.widths); t.sortBy++ {
		if c := t.Columns[t.sortBy-1]; t.widths[t.sortBy-1] > 0 && (c.Cell != nil || c.Number != nil) {
			break
		}
	}
	t.reversed = false
	if t.sortBy > len(t.widths) {
		t.sortBy = 0
	}
	t.arrange()
	t.cursor = 0
}

// Reverse turns the order round.
func (t *Table[T]) Reverse() {
	t.reversed = !t.reversed
	t.arrange()
	t.cursor = 0
}
