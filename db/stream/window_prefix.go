package stream

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// A cumulative call sees every row before its own: dense_rank, or an aggregate whose frame starts
// at UNBOUNDED PRECEDING. So that appending to a partition does not read it all again, the window
// remembers, in memory only, what these calls made of the rows before the last change:
//
//	number of rows | for each cumulative call, its prefix

// summarizePrefix gives each cumulative call its prefix for the rows before a position, which
// must be the same in both versions.
func (w *window) summarizePrefix(id int32, position int64) error {
	fields := opstate.FieldReader{Rest: w.prefixes.Get(id)}
	done := int64(0)
	if fields.Rest != nil {
		done = fields.Number()
	}
	if done > position { // the summary covers rows that have changed
		done = 0
	}
	seg, err := w.read(id, opstate.Current, dense.Between(done, position))
	if err != nil {
		return err
	}
	summary := opstate.AppendNumber(nil, position)
	for _, call := range w.calls {
		if !call.cumulative {
			continue
		}
		call.prefix = nil
		if done > 0 {
			call.prefix = fields.Bytes()
		}
		call.extendPrefix(seg)
		summary = opstate.AppendString(summary, call.prefix)
	}
	if position == 0 {
		summary = nil
	}
	w.prefixes.Set(id, summary)
	return fields.Err
}

// extendPrefix adds a segment's rows to the call's prefix.
func (c *windowCall) extendPrefix(seg *segment) {
	if c.accumulator == nil {
		c.prefix = opstate.AppendNumber(nil, c.groupsBefore()+int64(len(seg.groupStarts)-1))
		return
	}
	c.restart()
	if rows := c.passing(seg); len(rows) > 0 {
		c.accumulator.Update(seg.Select(c.spec.Args), rows, make([]int32, len(rows)), nil)
	}
	c.prefix = c.accumulator.AppendState(nil, 0)
}

// groupsBefore is dense_rank's prefix: the number of peer groups before the segment.
func (c *windowCall) groupsBefore() int64 {
	if c.prefix == nil {
		return 0
	}
	return (&opstate.FieldReader{Rest: c.prefix}).Number()
}

// restart leaves the accumulator with only the call's prefix.
func (c *windowCall) restart() {
	c.accumulator.Reset(0)
	if c.prefix != nil {
		_, err := c.accumulator.LoadState(c.prefix, 0)
		invariant.Check(err == nil, "stream: an accumulator refused its own state")
	}
}

// passing returns the rows that pass the call's FILTER.
func (c *windowCall) passing(seg *segment) rowSet {
	if c.spec.Filter == nil {
		return seg.numbers
	}
	filter := seg.Columns[*c.spec.Filter]
	return dense.RowsWhere(nil, seg.Rows, func(row int) bool { return !filter.IsNull(row) && filter.Ints[row] != 0 })
}
