package ingest

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// A watermarkFilter applies a WATERMARK clause to the rows that enter a job.
type watermarkFilter struct {
	eval    *expr.Context
	program *expr.Program
	// column is the event time, and place where it is in the chunks.
	column catalog.Column
	place  int
	// watermark is the time before which a row is late.
	watermark int64
}

// newWatermarkFilter takes a clause whose columns are places in the chunks to come.
func newWatermarkFilter(eval *expr.Context, column catalog.Column, clause catalog.Watermark, watermark int64) (*watermarkFilter, error) {
	program, err := expr.Compile(clause.Expr)
	if err != nil {
		return nil, err
	}
	return &watermarkFilter{eval: eval, program: program, column: column, place: clause.Column, watermark: watermark}, nil
}

// highestWatermark returns the greatest value of the clause over a chunk's new rows. It skips a
// row for which the clause fails or is NULL.
func (f *watermarkFilter) highestWatermark(c *types.Chunk) (int64, error) {
	highest := int64(types.NoWatermark)
	values, _, err := f.program.Eval(f.eval, c)
	if err != nil {
		return highest, err
	}
	for row, value := range values.Ints[:c.Rows] {
		if value > highest && !values.IsNull(row) && c.Op(row).Weight() > 0 {
			highest = value
		}
	}
	return highest, nil
}

// raiseArrivalTimes moves the proctime() of new rows up to the watermark. Nodes' clocks differ,
// and a row that is timed by its arrival must never be late.
func (f *watermarkFilter) raiseArrivalTimes(c *types.Chunk) *types.Chunk {
	if !f.column.IsProctime() {
		return c
	}
	times := *c.Columns[f.place]
	times.Ints = slices.Clone(times.Ints)
	for row := range c.Rows {
		if c.Op(row).Weight() > 0 {
			times.Ints[row] = max(times.Ints[row], f.watermark)
		}
	}
	raised := *c
	raised.Columns = slices.Clone(c.Columns)
	raised.Columns[f.place] = &times
	return &raised
}

// lateRows returns the rows that are behind the watermark. An update is late if either half is.
func (f *watermarkFilter) lateRows(c *types.Chunk) (late types.Bitmap) {
	times := c.Columns[f.place]
	for row, time := range times.Ints[:c.Rows] {
		if time >= f.watermark || times.IsNull(row) {
			continue
		}
		late.Add(row)
		if op := c.Op(row); op == types.UpdateDelete {
			late.Add(row + 1)
		} else if op == types.UpdateInsert && row > 0 {
			late.Add(row - 1)
		}
	}
	return late
}

// reason is what freshet.rejected_rows says of a late row.
func (f *watermarkFilter) reason() string {
	watermark := types.AppendText(nil, f.column.Type, types.IntDatum(f.watermark), f.eval.Zone)
	return fmt.Sprintf("late: %s is before the watermark %s", f.column.Name, watermark)
}
