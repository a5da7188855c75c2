package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	invalidArgumentForNtile    sqlerr.Code = "22014"
	invalidArgumentForNthValue sqlerr.Code = "22016"
)

// windowCall computes one window function, or one aggregate over a frame, for segments.
type windowCall struct {
	site
	plan.WindowCall
	start, end frameBound
	// prepare returns the function that appends a row's result. It is called for rows in order.
	prepare     func(seg *segment, into *types.Vector) (rowFunction, error)
	accumulator agg.Accumulator
	// A cumulative call's prefix sums up the rows before the segment; nil is none.
	cumulative bool
	prefix     []byte
}

// rowFunction appends exactly one value: NULL on failure.
type rowFunction func(row int) *sqlerr.Error

// newCall also widens the window's reach to all that the call can see.
func (w *window) newCall(planned plan.WindowCall) (*windowCall, error) {
	c := &windowCall{site: w.site, WindowCall: planned}
	switch c.Name {
	case "row_number":
		c.prepare, w.numbered = c.ranking, true
	case "rank":
		c.prepare, w.numbered = c.ranking, true
		w.back.groups, w.ahead.groups = max(w.back.groups, 1), max(w.ahead.groups, 1)
	case "dense_rank":
		c.prepare, c.cumulative, w.countsGroups = c.ranking, true, true
	case "percent_rank", "cume_dist":
		c.prepare, w.back.rows, w.ahead.rows = c.ranking, unlimited, unlimited
	case "ntile":
		c.prepare, w.back.rows, w.ahead.rows = c.ntile, unlimited, unlimited
	case "lag", "lead":
		c.prepare = c.neighbour
		switch {
		case c.IgnoreNulls:
			w.back.rows, w.ahead.rows = unlimited, unlimited
		case c.Name == "lag":
			w.back.rows = max(w.back.rows, 1)
		default:
			w.ahead.rows = max(w.ahead.rows, 1)
		}
	default:
		return c, w.frameCall(c)
	}
	return c, nil
}

func (w *window) frameCall(c *windowCall) (err error) {
	picksRow := c.Name == "first_value" || c.Name == "last_value" || c.Name == "nth_value"
	c.cumulative = !picksRow && c.Frame.Start.Kind == plan.UnboundedPreceding && c.Frame.Exclude == plan.ExcludeNone
	if c.cumulative {
		c.start = frameBound{unit: plan.Rows, direction: -1, steps: unlimited}
	} else {
		c.start, err = w.newBound(c.Frame.Unit, c.Frame.Start, false)
		if err != nil {
			return err
		}
	}
	c.end, err = w.newBound(c.Frame.Unit, c.Frame.End, true)
	if err != nil {
		return err
	}
	if picksRow {
		c.prepare = c.frameValue
		return nil
	}
	if c.Distinct || len(c.OrderBy) > 0 {
		return sqlerr.Unsupported("DISTINCT or ORDER BY in the arguments of a window function")
	}
	spec, _ := specOf(c.AggregateCall, w.node.Inputs[0].Types)
	c.accumulator, err = agg.New(spec)
	if err != nil {
		return err
	}
	c.accumulator.Grow(1)
	c.prepare = c.frameAggregate
	return nil
}

// compute returns the results for the segment's wanted rows, and reports each failure with a weight.
func (c *windowCall) compute(seg *segment, weight int64) (*types.Vector, error) {
	results := types.NewVector(c.Type, seg.last-seg.first+1)
	appendResult, err := c.prepare(seg, results)
	for row := seg.first; row <= seg.last && err == nil; row++ {
		if failure := appendResult(row); failure != nil {
			c.report(c.describeCall(c.AggregateCall), failure, weight)
		}
		if row%256 == 255 {
			err = c.interrupted()
		}
	}
	return results, err
}

func (c *windowCall) ranking(seg *segment, into *types.Vector) (rowFunction, error) {
	return func(row int) *sqlerr.Error {
		first, end := seg.peers(row)
		switch c.Name {
		case "row_number":
			into.Ints = append(into.Ints, seg.base+int64(row)+1)
		case "rank":
			into.Ints = append(into.Ints, seg.base+int64(first)+1)
		case "dense_rank":
			into.Ints = append(into.Ints, c.groupsBefore()+int64(seg.group[row])+1)
		case "percent_rank":
			into.Floats = append(into.Floats, float64(first)/float64(max(seg.size-1, 1)))
		default:
			into.Floats = append(into.Floats, float64(end)/float64(seg.size))
		}
		return nil
	}, nil
}

// ntile takes its argument from the first row that has one, as PostgreSQL does.
func (c *windowCall) ntile(seg *segment, into *types.Vector) (rowFunction, error) {
	argument := seg.Columns[c.Args[0]]
	first := 0
	for first < seg.Rows && argument.IsNull(first) {
		first++
	}
	return func(row int) *sqlerr.Error {
		if row < first {
			into.AppendNull()
			return nil
		}
		buckets, position := argument.Ints[first], int64(row-first)
		if buckets <= 0 {
			into.AppendNull()
			return sqlerr.New(invalidArgumentForNtile, "argument of ntile must be greater than zero")
		}
		size, larger := seg.size/buckets, seg.size%buckets
		if position < larger*(size+1) {
			into.Ints = append(into.Ints, position/(size+1)+1)
		} else {
			into.Ints = append(into.Ints, (position-larger)/size+1)
		}
		return nil
	}, nil
}

func (c *windowCall) hasOffsetColumn() bool {
	return (c.Name == "lag" || c.Name == "lead") && len(c.Args) > 1
}

// offset returns how far ahead lag or lead looks from a row, unless that is NULL.
func (c *windowCall) offset(rows *types.Chunk, row int) (offset int64, ok bool) {
	offset = 1
	if len(c.Args) > 1 {
		column := rows.Columns[c.Args[1]]
		if column.IsNull(row) {
			return 0, false
		}
		offset = min(max(column.Ints[row], -unlimited), unlimited)
	}
	if c.Name == "lag" {
		offset = -offset
	}
	return offset, true
}

// eligible returns the rows whose values the call may pick.
func (c *windowCall) eligible(seg *segment) rowSet {
	if !c.IgnoreNulls {
		return seg.numbers
	}
	values := seg.Columns[c.Args[0]]
	return rowsWhere(nil, seg.Rows, func(row int) bool { return !values.IsNull(row) })
}

// rowSet is row numbers in ascending order.
type rowSet []int32

func (s rowSet) within(run span) rowSet {
	if run.len() == 0 {
		return nil
	}
	start, _ := slices.BinarySearch(s, int32(run.start))
	end, _ := slices.BinarySearch(s, int32(run.end))
	return s[start:end]
}

func (c *windowCall) neighbour(seg *segment, into *types.Vector) (rowFunction, error) {
	values, eligible := seg.Columns[c.Args[0]], c.eligible(seg)
	return func(row int) *sqlerr.Error {
		offset, ok := c.offset(seg.Chunk, row)
		at, found := slices.BinarySearch(eligible, int32(row))
		target := int64(at) + offset
		if offset > 0 && !found {
			target--
		}
		switch {
		case ok && offset == 0:
			into.AppendFrom(values, row)
		case ok && target >= 0 && target < int64(len(eligible)):
			into.AppendFrom(values, int(eligible[target]))
		case ok && len(c.Args) > 2:
			into.AppendFrom(seg.Columns[c.Args[2]], row)
		default:
			into.AppendNull()
		}
		return nil
	}, nil
}

func (c *windowCall) frameValue(seg *segment, into *types.Vector) (rowFunction, error) {
	values, eligible := seg.Columns[c.Args[0]], c.eligible(seg)
	frameOf, err := c.frames(seg)
	return func(row int) *sqlerr.Error {
		f := frameOf(row)
		runs := [3]rowSet{eligible.within(f[0]), eligible.within(f[1]), eligible.within(f[2])}
		nth, failure := c.nth(seg, row, len(runs[0])+len(runs[1])+len(runs[2]))
		for _, run := range runs {
			if nth >= 1 && nth <= int64(len(run)) {
				into.AppendFrom(values, int(run[nth-1]))
				return nil
			}
			nth -= int64(len(run))
		}
		into.AppendNull()
		return failure
	}, err
}

// nth returns which of a frame's rows is picked, counting from 1; 0 is none.
func (c *windowCall) nth(seg *segment, row, frameRows int) (int64, *sqlerr.Error) {
	switch c.Name {
	case "first_value":
		return 1, nil
	case "last_value":
		return int64(frameRows), nil
	}
	nth := seg.Columns[c.Args[1]].Datum(row)
	if !nth.Null && nth.Int <= 0 {
		return 0, sqlerr.New(invalidArgumentForNthValue, "argument of nth_value must be greater than zero")
	}
	return nth.Int, nil
}

// frameAggregate carries the accumulator from one frame to the next where it can.
func (c *windowCall) frameAggregate(seg *segment, into *types.Vector) (rowFunction, error) {
	args, passing := seg.Select(c.Args), c.passing(seg)
	groups := make([]int32, seg.Rows)
	update := func(run span, ops []types.Op) {
		if rows := passing.within(run); len(rows) > 0 {
			c.accumulator.Update(args, rows, groups[:len(rows)], ops)
		}
	}
	var deletes []types.Op
	if c.accumulator.Invertible() {
		deletes = extend(nil, seg.Rows, types.Delete)
	}
	var held span
	frameOf, err := c.frames(seg)
	return func(row int) *sqlerr.Error {
		f := frameOf(row)
		slides := f[0].start == held.start || deletes != nil && f[0].start > held.start && f[0].start < held.end
		if c.Frame.Exclude == plan.ExcludeNone && slides && f[0].end >= held.end && held.len() > 0 {
			update(span{held.end, f[0].end}, nil)
			update(span{held.start, f[0].start}, deletes)
		} else {
			c.restart()
			for _, run := range f {
				update(run, nil)
			}
		}
		held = f[0]
		return c.accumulator.Result(0, into)
	}, err
}
