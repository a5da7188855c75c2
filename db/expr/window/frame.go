package window

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// frame finds the rows that a call sees from each row.
type frame struct {
	start, end edge
	exclude    plan.FrameExclusion
}

// An edge finds one end of a row's frame: the first row in it, or the first row past it.
type edge func(p *partition, row int) (int, error)

func (e *Evaluator) newFrame(planned plan.Frame, input []types.Type) (f *frame, err error) {
	f = &frame{exclude: planned.Exclude}
	f.start, err = e.newEdge(planned.Unit, planned.Start, false, input)
	if err != nil {
		return nil, err
	}
	f.end, err = e.newEdge(planned.Unit, planned.End, true, input)
	return f, err
}

func (e *Evaluator) newEdge(unit plan.FrameUnit, bound plan.FrameBound, isEnd bool, input []types.Type) (edge, error) {
	switch bound.Kind {
	case plan.UnboundedPreceding:
		return func(*partition, int) (int, error) { return 0, nil }, nil
	case plan.UnboundedFollowing:
		return func(p *partition, _ int) (int, error) { return p.Rows, nil }, nil
	case plan.CurrentRow:
		return countedEdge(unit, 0, isEnd), nil
	case plan.Preceding, plan.Following:
	default:
		invariant.Failf("window: no case for the frame bound %d", bound.Kind)
	}
	offset, err := e.offset(bound.Offset, isEnd)
	if err != nil {
		return nil, err
	}
	if unit == plan.Range {
		key := e.orderBy[0]
		r := &rangeEdge{key: key, of: input[key.Column], offset: offset, isEnd: isEnd, ctx: e.ctx}
		r.subtracts = (bound.Kind == plan.Preceding) != key.Descending
		return r.find, nil
	}
	ahead := int(min(offset.Int, math.MaxInt32))
	if bound.Kind == plan.Preceding {
		ahead = -ahead
	}
	return countedEdge(unit, ahead, isEnd), nil
}

func (e *Evaluator) offset(of *expr.Expr, isEnd bool) (types.Datum, error) {
	which := "starting"
	if isEnd {
		which = "ending"
	}
	offset, err := expr.Evaluate(e.ctx, of)
	switch {
	case err != nil:
	case offset.Null:
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "frame %s offset must not be null", which)
	case types.Compare(of.Type, offset, types.Datum{}) < 0:
		err = sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "frame %s offset must not be negative", which)
	case isNaN(offset):
		err = sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "invalid preceding or following size in window function")
	}
	return offset, err
}

// countedEdge returns the edge that is a number of rows, or of groups of peers, ahead of the current row. A
// negative number is behind it.
func countedEdge(unit plan.FrameUnit, ahead int, isEnd bool) edge {
	if isEnd {
		ahead++
	}
	if unit == plan.Rows {
		return func(p *partition, row int) (int, error) { return min(max(row+ahead, 0), p.Rows), nil }
	}
	return func(p *partition, row int) (int, error) {
		group := min(max(int(p.groupOf[row])+ahead, 0), len(p.starts)-1)
		return int(p.starts[group]), nil
	}
}

// bounds returns a row's frame before any exclusion.
func (f *frame) bounds(p *partition, row int) (span, error) {
	start, err := f.start(p, row)
	if err != nil {
		return span{}, err
	}
	end, err := f.end(p, row)
	return span{start, max(start, end)}, err
}

// runs applies EXCLUDE to the bounds. That leaves up to three runs, any of which may be empty: the rows before
// the excluded ones, the current row if it is spared, and the rows after.
func (f *frame) runs(p *partition, row int, bounds span) [3]span {
	excluded := p.peers(row)
	spared := span{}
	switch f.exclude {
	case plan.ExcludeNone:
		return [3]span{bounds}
	case plan.ExcludeCurrentRow:
		excluded = span{row, row + 1}
	case plan.ExcludeTies:
		spared = span{max(row, bounds.start), min(row+1, bounds.end)}
	case plan.ExcludeGroup:
	default:
		panic("window: no case for a frame exclusion")
	}
	before := span{bounds.start, min(excluded.start, bounds.end)}
	after := span{max(excluded.end, bounds.start), bounds.end}
	return [3]span{before, spared, after}
}
