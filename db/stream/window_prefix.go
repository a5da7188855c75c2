package stream

// A cumulative call sees every row before its own: dense_rank, or an aggregate whose frame starts
// at UNBOUNDED PRECEDING. So that appending to a partition does not read it all again, the window
// remembers, in memory only, what these calls made of the rows before the last change:
//
//	number of rows | for each cumulative call, its prefix

// summarizePrefix gives each cumulative call its prefix for the rows before a position, which
// must be the same in both versions.
func (w *window) summarizePrefix(id int32, position int64) error {
	fields := fieldReader{rest: w.prefixes.get(id)}
	done := int64(0)
	if fields.rest != nil {
		done = fields.number()
	}
	if done > position {
		done = 0
	}
	seg, err := w.read(id, current, span{done, position})
	if err != nil {
		return err
	}
	summary := appendNumber(nil, position)
	for _, call := range w.calls {
		if !call.cumulative {
			continue
		}
		call.prefix = nil
		if done > 0 {
			call.prefix = fields.string()
		}
		call.extendPrefix(seg)
		summary = appendString(summary, call.prefix)
	}
	if position == 0 {
		summary = nil
	}
	w.prefixes.set(id, summary)
	return fields.err
}

func (c *windowCall) extendPrefix(seg *segment) {
	if c.accumulator == nil {
		c.prefix = appendNumber(nil, c.groupsBefore()+int64(len(seg.groupStarts)-1))
		return
	}
	c.restart()
	if rows := c.passing(seg); len(rows) > 0 {
		c.accumulator.Update(seg.Select(c.Args), rows, make([]int32, len(rows)), nil)
	}
	c.prefix = c.accumulator.AppendState(nil, 0)
}

// groupsBefore is dense_rank's prefix: the number of peer groups before the segment.
func (c *windowCall) groupsBefore() int64 {
	if c.prefix == nil {
		return 0
	}
	return (&fieldReader{rest: c.prefix}).number()
}

// restart leaves the accumulator with only the call's prefix.
func (c *windowCall) restart() {
	c.accumulator.Reset(0)
	if c.prefix != nil {
		_, err := c.accumulator.LoadState(c.prefix, 0)
		invariant(err == nil, "an accumulator refused its own state")
	}
}

// passing returns the rows that pass the call's FILTER.
func (c *windowCall) passing(seg *segment) rowSet {
	if c.Filter == nil {
		return seg.numbers
	}
	filter := seg.Columns[*c.Filter]
	return rowsWhere(nil, seg.Rows, func(row int) bool { return !filter.IsNull(row) && filter.Ints[row] != 0 })
}

func (w *window) shrink(share float64) {
	kept, shrunk := w.cache.shrink(share)
	w.bags.follow(kept, shrunk)
	if shrunk {
		w.prefixes.retain(kept)
	}
}

func (w *window) memoryBytes() int64 { return w.partitions.memoryBytes() + w.prefixes.memoryBytes() }
