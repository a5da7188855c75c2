package frontend

import (
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// result is the outcome of a statement that has been started.
type result struct {
	tag string
	// counted results add the number of rows sent to their tag.
	counted bool
	// columns is nil for a statement that returns no rows.
	columns []types.Field
	// formats is what a binary cursor asks for in a simple query.
	formats Formats
	// ctx is set if the columns are expressions.
	ctx *expr.Context

	// rows is nil once it has ended. Of chunk, the rows from offset on are still to come.
	rows   types.Reader
	chunk  *types.Chunk
	offset int
	// position counts the rows taken.
	position int64
	// failure stays, so that a cursor that failed does not seem to have ended.
	failure error
	// undo, if set, is called when the statement fails after it has started.
	undo func()
}

// done returns the result of a statement without rows.
func done(tag string, err error) (*result, error) { return &result{tag: tag}, err }

func (r *result) commandTag(rows int64) string {
	if r.counted {
		return countedTag(r.tag, rows)
	}
	return r.tag
}

func countedTag(tag string, rows int64) string { return tag + " " + strconv.FormatInt(rows, 10) }

// next returns up to limit more rows, or nil at the end.
func (r *result) next(limit int64) (*types.Chunk, error) {
	if r.chunk == nil {
		if r.rows == nil || r.failure != nil {
			return nil, r.failure
		}
		c, err := r.rows.Next()
		if c == nil || err != nil {
			r.failure = err
			r.close()
			return nil, err
		}
		r.chunk, r.offset = c, 0
	}
	c, from := r.chunk, r.offset
	r.offset += int(min(int64(c.Rows-from), limit))
	r.position += int64(r.offset - from)
	if r.offset == c.Rows {
		r.chunk = nil
	}
	return sliceRows(c, from, r.offset), nil
}

func sliceRows(c *types.Chunk, from, to int) *types.Chunk {
	if to-from == c.Rows {
		return c
	}
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	return c.Take(rows)
}

// drain hands on up to limit rows, and returns how many there were.
func (r *result) drain(cancel *env.Cancel, limit int64, each func(*types.Chunk) error) (rows int64, err error) {
	for rows < limit {
		c, err := r.next(limit - rows)
		if c == nil {
			return rows, err
		}
		if err := cancel.Err(); err != nil {
			return rows, err
		}
		rows += int64(c.Rows)
		if err := each(c); err != nil {
			return rows, err
		}
	}
	return rows, nil
}

func (r *result) close() {
	if r != nil && r.rows != nil {
		rows := r.rows
		r.rows, r.chunk = nil, nil
		rows.Close()
	}
}

// goesByName reports whether t is an OID whose text form is its object's name, as regclass is.
func goesByName(t types.Type) bool {
	return t.Kind == types.KindInt64 && t.Alias != 0 && t.Alias != types.Oid.Alias
}

// display returns rows and their columns with names in place of the OIDs that are sent as text.
func (r *result) display(formats Formats, c *types.Chunk) ([]types.Field, *types.Chunk, error) {
	if !slices.ContainsFunc(r.columns, func(column types.Field) bool { return goesByName(column.Type) }) {
		return r.columns, c, nil
	}
	columns, exprs := slices.Clone(r.columns), make([]*expr.Expr, len(r.columns))
	for i, column := range columns {
		exprs[i] = expr.Column(i, column.Type)
		if goesByName(column.Type) && !formats.At(i) {
			var err error
			exprs[i], err = expr.Cast(exprs[i], types.Text, expr.Explicit)
			if err != nil {
				return nil, nil, err
			}
			columns[i].Type = types.Text
		}
	}
	named, err := compile(exprs)
	if err == nil {
		c, err = named.eval(r.ctx, c)
	}
	return columns, c, err
}

// chunkList reads chunks that are in memory.
type chunkList struct{ chunks []*types.Chunk }

func (l *chunkList) Next() (*types.Chunk, error) {
	for len(l.chunks) > 0 {
		c := l.chunks[0]
		l.chunks = l.chunks[1:]
		if c.Rows > 0 {
			return c, nil
		}
	}
	return nil, nil
}

func (*chunkList) Close() {}

// forEach reads to the end, and closes the reader.
func forEach(rows types.Reader, each func(*types.Chunk) error) error {
	defer rows.Close()
	for {
		c, err := rows.Next()
		if c == nil || err != nil {
			return err
		}
		if err := each(c); err != nil {
			return err
		}
	}
}

func textColumns(names ...string) []types.Field {
	columns := make([]types.Field, len(names))
	for i, name := range names {
		columns[i] = types.Field{Name: name, Type: types.Text}
	}
	return columns
}

// nullText stands for NULL in the rows of a textResult. No SQL text holds a zero byte.
const nullText = "\x00"

func textResult(tag string, columns []types.Field, rows [][]string) *result {
	c := types.NewChunk(slices.Repeat([]types.Type{types.Text}, len(columns)), len(rows))
	for _, row := range rows {
		for i, value := range row {
			if value == nullText {
				c.Columns[i].AppendNull()
			} else {
				c.Columns[i].Append(types.TextDatum(value))
			}
		}
		c.EndRow(types.Insert)
	}
	return &result{tag: tag, columns: columns, rows: &chunkList{[]*types.Chunk{c}}}
}

func sameColumns(a, b []types.Field) bool {
	return slices.EqualFunc(a, b, func(a, b types.Field) bool { return a.Type.SameValues(b.Type) && a.Type.OID() == b.Type.OID() })
}
