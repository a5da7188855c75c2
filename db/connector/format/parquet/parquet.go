// Package parquet converts the rows of a Parquet file to JSON objects.
package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

// File reads rows in order. It is not safe for concurrent use.
type File struct {
	root   *shape
	groups []parquet.RowGroup
	// open, if set, reads the first of groups. skip is the next row's number, counted from that group's start.
	open parquet.Rows
	skip int64
	rows []parquet.Row
	// columns has, for each leaf of the schema, the values of the current row that are not yet written.
	columns [][]parquet.Value
}

// Open starts reading at a row's number. Some writers do not mark strings as such, so a top-level
// column of plain bytes is read as text if isText says so.
func Open(file io.ReaderAt, size, row int64, isText func(name string) bool) (_ *File, err error) {
	defer recoverDamage(&err)
	opened, err := parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	leaves := 0
	f := &File{root: shapeOf("", opened.Schema(), shape{}, &leaves), groups: opened.RowGroups(), skip: row}
	f.columns = make([][]parquet.Value, leaves)
	for _, column := range f.root.children {
		column.text = isText(column.name)
	}
	return f, nil
}

// recoverDamage turns the library's panic at a damaged file into an error.
func recoverDamage(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("the file is damaged: %v", fault)
	}
}

// Read passes up to maxRows further rows to visit, which may keep them. At the end it returns io.EOF.
func (f *File) Read(maxRows int, visit func(object []byte)) (err error) {
	defer recoverDamage(&err)
	for f.open == nil && len(f.groups) > 0 && f.skip >= f.groups[0].NumRows() {
		f.skip -= f.groups[0].NumRows()
		f.groups = f.groups[1:]
	}
	if len(f.groups) == 0 {
		return io.EOF
	}
	if f.open == nil {
		f.open = f.groups[0].Rows()
		if f.skip > 0 {
			if err := f.open.SeekToRow(f.skip); err != nil {
				return err
			}
		}
	}
	if len(f.rows) < maxRows {
		f.rows = make([]parquet.Row, maxRows)
	}
	n, err := f.open.ReadRows(f.rows[:maxRows])
	for _, row := range f.rows[:n] {
		row.Range(func(leaf int, values []parquet.Value) bool {
			f.columns[leaf] = values
			return true
		})
		visit(f.appendPresent(nil, f.root))
	}
	f.skip += int64(n)
	if f.skip >= f.groups[0].NumRows() {
		f.Close()
		return nil
	} else if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Close frees what reading holds, but not the file.
func (f *File) Close() {
	if f.open != nil {
		_ = f.open.Close() // it was only read
		f.open = nil
	}
}
