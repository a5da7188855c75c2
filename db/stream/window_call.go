package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

const (
	invalidArgumentForNtile    sqlerr.Code = "22014"
	invalidArgumentForNthValue sqlerr.Code = "22016"
)

// windowCall computes one window function, or one aggregate over a frame, for segments.
type windowCall struct {
	ctx        operatorContext
	spec       plan.WindowCall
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
	c := &windowCall{ctx: w.ctx, spec: planned}
	switch c.spec.Name {
	case "row_number":
		c.prepare = c.ranking
		w.numbered = true
	case "rank":
		c.prepare = c.ranking
		w.numbered = true
		w.back.groups = max(w.back.groups, 1)
		w.ahead.groups = max(w.ahead.groups, 1)
	case "dense_rank":
		c.prepare = c.ranking
		c.cumulative = true
		w.countsGroups = true
	case "percent_rank", "cume_dist":
		c.prepare = c.ranking
		w.back.rows = unlimited
		w.ahead.rows = unlimited
	case "ntile":
		c.prepare = c.ntile
		w.back.rows = unlimited
		w.ahead.rows = unlimited
	case "lag", "lead":
		c.prepare = c.neighbour
		switch {
		case c.spec.IgnoreNulls:
			w.back.rows = unlimited
			w.ahead.rows = unlimited
		case c.spec.Name == "lag":
			w.back.rows = max(w.back.rows, 1)
		default:
			w.ahead.rows = max(w.ahead.rows, 1)
		}
	default: // package agg refuses a name that it does not know
		return c, w.frameCall(c)
	}
	return c, nil
}

// frameCall sets up an aggregate over a frame, or a function that picks one of the frame's rows.
func (w *window) frameCall(c *windowCall) (err error) {
	picksRow := c.spec.Name == "first_value" || c.spec.Name == "last_value" || c.spec.Name == "nth_value"
	c.cumulative = !picksRow && c.spec.Frame.Start.Kind == plan.UnboundedPreceding && c.spec.Frame.Exclude == plan.ExcludeNone
	if c.cumulative {
		c.start = frameBound{unit: plan.Rows, direction: -1, steps: unlimited}
	} else {
		c.start, err = w.newBound(c.spec.Frame.Unit, c.spec.Frame.Start, false)
		if err != nil {
			return err
		}
	}
	c.end, err = w.newBound(c.spec.Frame.Unit, c.spec.Frame.End, true)
	if err != nil {
		return err
	}
	if picksRow {
		c.prepare = c.frameValue
		return nil
	}
	if c.spec.Distinct || len(c.spec.OrderBy) > 0 {
		return sqlerr.Unsupported("DISTINCT or ORDER BY in the arguments of a window function")
	}
	spec, _ := specOf(c.spec.AggregateCall, w.ctx.node.Inputs[0].Types)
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
	results := types.NewVector(c.spec.Type, seg.last-seg.first+1)
	appendResult, err := c.prepare(seg, results)
	for row := seg.first; row <= seg.last && err == nil; row++ {
		if failure := appendResult(row); failure != nil {
			c.ctx.report(c.ctx.describeCall(c.spec.AggregateCall), failure, weight)
		}
		if row%256 == 255 {
			err = c.ctx.interrupted()
		}
	}
	return results, err
}

func (c *windowCall) ranking(seg *segment, into *types.Vector) (rowFunction, error) {
	return func(row int) *sqlerr.Error {
		first, end := seg.peers(row)
		switch c.spec.Name {
		case "row_number":
			into.Ints = append(into.Ints, seg.base+int64(row)+1)
		case "rank":
			into.Ints = append(into.Ints, seg.base+int64(first)+1)
		case "dense_rank":
			into.Ints = append(into.Ints, c.groupsBefore()+int64(seg.group[row])+1)
		case "percent_rank":
			into.Floats = append(into.Floats, float64(first)/float64(max(seg.size-1, 1)))
		case "cume_dist":
			into.Floats = append(into.Floats, float64(end)/float64(seg.size))
		default:
			invariant.Failf("stream: %s is not a ranking function", c.spec.Name)
		}
		return nil
	}, nil
}

// ntile takes its argument from the first row that has one, as PostgreSQL does.
func (c *windowCall) ntile(seg *segment, into *types.Vector) (rowFunction, error) {
	argument := seg.Columns[c.spec.Args[0]]
	first := 0
	for first < seg.Rows && argument.IsNull(first) {
		first++
	}
	return func(row int) *sqlerr.Error {
		if row < first {
			into.AppendNull()
			return nil
		}
		buckets := argument.Ints[first]
		position := int64(row - first)
		if buckets <= 0 {
			into.AppendNull()
			return sqlerr.New(invalidArgumentForNtile, "argument of ntile must be greater than zero")
		}
		// The first few buckets are larger by one row.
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
	return (c.spec.Name == "lag" || c.spec.Name == "lead") && len(c.spec.Args) > 1
}

// offset returns how far ahead lag or lead looks from a row, unless that is NULL.
func (c *windowCall) offset(rows *types.Chunk, row int) (offset int64, ok bool) {
	offset = 1
	if len(c.spec.Args) > 1 {
		column := rows.Columns[c.spec.Args[1]]
		if column.IsNull(row) {
			return 0, false
		}
		offset = min(max(column.Ints[row], -unlimited), unlimited)
	}
	if c.spec.Name == "lag" {
		offset = -offset
	}
	return offset, true
}

// eligible returns the rows whose values the call may pick.
func (c *windowCall) eligible(seg *segment) rowSet {
	if !c.spec.IgnoreNulls {
		return seg.numbers
	}
	values := seg.Columns[c.spec.Args[0]]
	return dense.RowsWhere(nil, seg.Rows, func(row int) bool { return !values.IsNull(row) })
}

// rowSet is row numbers in ascending order.
type rowSet []int32

func (s rowSet) within(run dense.Span) rowSet {
	if run.Len() == 0 {
		return nil
	}
	start, _ := slices.BinarySearch(s, int32(run.Start))
	end, _ := slices.BinarySearch(s, int32(run.End))
	return s[start:end]
}

// neighbour is lag and lead.
func (c *windowCall) neighbour(seg *segment, into *types.Vector) (rowFunction, error) {
	values := seg.Columns[c.spec.Args[0]]
	eligible := c.eligible(seg)
	return func(row int) *sqlerr.Error {
		offset, ok := c.offset(seg.Chunk, row)
		at, found := slices.BinarySearch(eligible, int32(row))
		target := int64(at) + offset
		if offset > 0 && !found { // at is already the first eligible row after this one
			target--
		}
		switch {
		case ok && offset == 0:
			into.AppendFrom(values, row)
		case ok && target >= 0 && target < int64(len(eligible)):
			into.AppendFrom(values, int(eligible[target]))
		case ok && len(c.spec.Args) > 2:
			into.AppendFrom(seg.Columns[c.spec.Args[2]], row)
		default:
			into.AppendNull()
		}
		return nil
	}, nil
}

// frameValue is first_value, last_value and nth_value.
func (c *windowCall) frameValue(seg *segment, into *types.Vector) (rowFunction, error) {
	values := seg.Columns[c.spec.Args[0]]
	eligible := c.eligible(seg)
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
	switch c.spec.Name {
	case "first_value":
		return 1, nil
	case "last_value":
		return int64(frameRows), nil
	}
	nth := seg.Columns[c.spec.Args[1]].Datum(row)
	if !nth.Null && nth.Int <= 0 {
		return 0, sqlerr.New(invalidArgumentForNthValue, "argument of nth_value must be greater than zero")
	}
	return nth.Int, nil
}

// frameAggregate carries the accumulator from one frame to the next where it can.
func (c *windowCall) frameAggregate(seg *segment, into *types.Vector) (rowFunction, error) {
	args := seg.Select(c.spec.Args)
	passing := c.passing(seg)
	groups := make([]int32, seg.Rows)
	update := func(run dense.Span, ops []types.Op) {
		if rows := passing.within(run); len(rows) > 0 {
			c.accumulator.Update(args, rows, groups[:len(rows)], ops)
		}
	}
	var deletes []types.Op
	if c.accumulator.Invertible() {
		deletes = dense.Extend(nil, seg.Rows, types.Delete)
	}
	var held dense.Span // the rows that the accumulator has
	frameOf, err := c.frames(seg)
	return func(row int) *sqlerr.Error {
		f := frameOf(row)
		canDrop := deletes != nil && f[0].Start > held.Start && f[0].Start < held.End
		slides := f[0].Start == held.Start || canDrop
		if c.spec.Frame.Exclude == plan.ExcludeNone && slides && f[0].End >= held.End && held.Len() > 0 {
			update(dense.Between(held.End, f[0].End), nil)
			update(dense.Between(held.Start, f[0].Start), deletes)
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
