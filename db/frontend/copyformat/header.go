package copyformat

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// takeHeader checks the header line. If it has the columns' names in another order, the rows are read
// by those names or refused, since reading them by position would put values in the wrong columns.
func (r *Reader) takeHeader() error {
	columns := r.format.columns
	if r.format.matchHeader {
		if !slices.EqualFunc(r.fields, columns, func(field []byte, name string) bool { return string(field) == name }) {
			return malformed("the header line does not match the columns %s", strings.Join(columns, ", "))
		}
		return nil
	}
	var named []int
	misplaced := 0
	for place, field := range r.fields {
		column := columnNamed(columns, strings.TrimSpace(string(field)))
		named = append(named, column)
		if column >= 0 && column != place {
			misplaced++
		}
	}
	if misplaced < 2 || len(named) != len(columns) {
		return nil
	}
	for column := range columns {
		r.places = append(r.places, slices.Index(named, column))
	}
	if r.Listed || slices.Contains(r.places, -1) {
		return sqlerr.New(sqlerr.BadCopyFileFormat, "the header line has the columns in another order than %s",
			strings.Join(columns, ", ")).
			WithHint("List the columns after the table's name in the file's order, or correct the header.")
	}
	r.columnAt = named
	return nil
}

// columnNamed prefers the exact name to one in another case, or with spaces for underscores.
func columnNamed(columns []string, name string) int {
	if i := slices.Index(columns, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(column string) bool {
		return strings.EqualFold(column, name) || strings.EqualFold(column, strings.ReplaceAll(name, " ", "_"))
	})
}

// nextColumn returns the column of the field that is being read.
func (r *Reader) nextColumn() int {
	if place := len(r.fields); place < len(r.columnAt) {
		return r.columnAt[place]
	}
	return len(r.fields)
}

// inOrder returns the row's fields in the order of the columns.
func (r *Reader) inOrder() [][]byte {
	if r.places == nil {
		return r.fields
	}
	r.ordered = r.ordered[:0]
	for _, place := range r.places {
		r.ordered = append(r.ordered, r.fields[place])
	}
	return r.ordered
}
