// Package result holds what a statement returns: a command tag, and rows that are produced as the
// client asks for them.
//
// A Result belongs to one task. It holds whatever its rows are read from, such as a snapshot, until
// the last row has been taken or it is closed.
package result

import (
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Result is the outcome of a statement that has been started.
type Result struct {
	// Tag is the command tag. If Counted is set, the number of rows sent is added to it.
	Tag     string
	Counted bool
	// Columns is nil for a statement that returns no rows.
	Columns []types.Field
	// Formats is what a binary cursor asks for in a simple query.
	Formats Formats
	// Ctx evaluates the names of OIDs. It is set if the columns are expressions.
	Ctx *expr.Context
	// Rows is nil once it has ended.
	Rows types.Reader

	// chunk has been read from Rows. Its rows from offset on are still to come.
	chunk  *types.Chunk
	offset int
	// position counts the rows taken.
	position int64
	// text counts what it takes to send the latest rows.
	text memory.Account
	// failure is kept, so that a cursor that failed does not seem to have ended.
	failure error
}

// Position returns how many rows have been taken.
func (r *Result) Position() int64 { return r.position }

// Done returns the result of a statement without rows.
func Done(tag string, err error) (*Result, error) { return &Result{Tag: tag}, err }

// CommandTag returns the tag of a statement that has sent so many rows.
func (r *Result) CommandTag(rows int64) string {
	if r.Counted {
		return CountedTag(r.Tag, rows)
	}
	return r.Tag
}

// CountedTag returns a command tag that ends in a number of rows.
func CountedTag(tag string, rows int64) string { return tag + " " + strconv.FormatInt(rows, 10) }

// next returns up to limit more rows, or nil at the end.
func (r *Result) next(limit int64) (*types.Chunk, error) {
	if r.chunk == nil {
		if r.Rows == nil || r.failure != nil {
			return nil, r.failure
		}
		c, err := r.Rows.Next()
		if c == nil || err != nil {
			r.failure = err
			r.Close()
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
	return SliceRows(c, from, r.offset), nil
}

// Drain hands on up to limit rows, and returns how many there were.
func (r *Result) Drain(cancel *env.Cancel, limit int64, each func(*types.Chunk) error) (rows int64, err error) {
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

// Close frees the rows that have not been taken. It may be called again, and on nil.
func (r *Result) Close() {
	if r == nil {
		return
	}
	r.text.Close()
	if r.Rows != nil {
		rows := r.Rows
		r.Rows, r.chunk = nil, nil
		rows.Close()
	}
}

// SameColumns reports whether two results have the same types, whatever their columns are called.
func SameColumns(a, b []types.Field) bool {
	return slices.EqualFunc(a, b, func(a, b types.Field) bool {
		return a.Type.SameValues(b.Type) && a.Type.OID() == b.Type.OID()
	})
}

// Fetch returns the result of a FETCH: at most limit of a cursor's next rows. Closing it leaves
// the cursor open.
func (r *Result) Fetch(limit int64, formats Formats) *Result {
	rows := &fetched{cursor: r, left: limit}
	return &Result{Tag: "FETCH", Counted: true, Columns: r.Columns, Formats: formats, Ctx: r.Ctx, Rows: rows}
}

// ErrTypeChanged refuses a prepared statement whose columns are no longer those that were described. Drivers
// know this error, and prepare the statement again.
var ErrTypeChanged = &sqlerr.Error{
	Code:    sqlerr.FeatureNotSupported,
	Message: "cached plan must not change result type",
	Routine: "RevalidateCachedQuery",
}

// fetched reads some rows of a cursor, and leaves it open.
type fetched struct {
	cursor *Result
	left   int64
}

func (f *fetched) Next() (*types.Chunk, error) {
	if f.left == 0 {
		return nil, nil
	}
	c, err := f.cursor.next(f.left)
	if c != nil {
		f.left -= int64(c.Rows)
	}
	return c, err
}

func (*fetched) Close() {}
