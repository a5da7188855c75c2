package analytic

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// inputs picks what an aggregate takes from the rows.
type inputs struct {
	args   []int
	filter *int
	// rows and groups are scratch space for Accumulator.Update.
	rows, groups []int32
}

func (in *inputs) passes(columns []*types.Vector, row int32) bool {
	return in.filter == nil || !columns[*in.filter].IsNull(int(row)) && columns[*in.filter].Ints[row] != 0
}

// feed adds the rows of a span to a group, or with a stride of 1 each row to a group of its own.
func (in *inputs) feed(v *view, to agg.Accumulator, within dense.Span, group, stride int32) {
	for within.Len() > 0 && v.err == nil {
		seg, rows := v.firstOf(within)
		for position := rows.Start; position < rows.End; position++ {
			if row := int32(position - seg.span.Start); in.passes(seg.Columns, row) {
				in.queue(row, group)
			}
			group += stride
		}
		in.update(to, seg.Columns)
		within.Start = rows.End
	}
}

func (in *inputs) queue(row, group int32) {
	in.rows = append(in.rows, row)
	in.groups = append(in.groups, group)
}

// update hands over the rows that are queued.
func (in *inputs) update(to agg.Accumulator, columns []*types.Vector) {
	if len(in.rows) > 0 {
		to.Update(dense.Pick(columns, in.args), in.rows, in.groups, nil)
		in.rows, in.groups = in.rows[:0], in.groups[:0]
	}
}

func (w *Window) newAggregate(planned plan.WindowCall) (call, error) {
	if planned.Distinct || len(planned.OrderBy) > 0 {
		return nil, sqlerr.Unsupported("DISTINCT or ORDER BY in the arguments of a window function")
	}
	f, err := w.newFrame(planned.Frame)
	if err != nil {
		return nil, err
	}
	spec := agg.Spec{Name: planned.Name, Args: dense.Pick(w.columns, planned.Args), Result: planned.Type}
	accumulator, err := agg.New(spec)
	if err != nil {
		return nil, err
	}
	in := inputs{args: planned.Args, filter: planned.Filter}
	merger, merges := accumulator.(agg.Merger)
	if !merges {
		accumulator.Grow(1)
		return &collection{frame: f, inputs: in, accumulator: accumulator}, nil
	}
	totals, err := w.newTotals(spec, in)
	return &aggregate{frame: f, spec: spec, sliders: newSliders(merger, in, totals, &f, w.ctx.ChunkRows)}, err
}

// collection is an aggregate whose result holds every input, such as string_agg. It reads a whole frame, unless that
// only adds rows to the one before.
type collection struct {
	frame       frame
	inputs      inputs
	accumulator agg.Accumulator
}

func (c *collection) compute(v *view, rows dense.Span, into *types.Vector, fail func(*sqlerr.Error)) {
	// The results can be of any size, and are then encoded, netted and emitted.
	const resultCopies = 4
	reserved := v.window.ctx.Eval.Memory.Open()
	defer reserved.Close()
	var held dense.Span
	for position := rows.Start; position < rows.End && v.err == nil; position++ {
		f := c.frame.of(v, position)
		if c.frame.exclude == plan.ExcludeNone && held.Len() > 0 && f[0].Start == held.Start && f[0].End >= held.End {
			c.inputs.feed(v, c.accumulator, dense.Between(held.End, f[0].End), 0, 0)
		} else {
			c.accumulator.Reset(0)
			for _, span := range f {
				c.inputs.feed(v, c.accumulator, span, 0, 0)
			}
		}
		held = f[0]
		if failure := c.accumulator.Result(0, into); failure != nil {
			fail(failure)
		}
		if len(into.Data) > batchBytes {
			v.fail(reserved.Resize(resultCopies*int64(len(into.Data)), "the results of a window function"))
		}
		v.fail(v.window.ctx.Interrupted())
	}
	c.accumulator.Reset(0)
}

func (c *collection) compare(p *partition, r run) verdict {
	return c.frame.compare(p, r, func(s sweep) verdict {
		if s.left.same && s.right.same {
			return differ
		}
		return inDoubt
	})
}

// aggregate is one whose states can be merged, so that a frame of any length costs about the same.
type aggregate struct {
	frame   frame
	spec    agg.Spec
	sliders *sliders
}

func (a *aggregate) compute(v *view, rows dense.Span, into *types.Vector, fail func(*sqlerr.Error)) {
	for position := rows.Start; position < rows.End && v.err == nil; position++ {
		group := a.sliders.slideTo(v, a.frame.of(v, position), position == rows.Start)
		if failure := a.sliders.merger.Result(group, into); failure != nil {
			fail(failure)
		}
	}
}

// absorbing are the aggregates to which rows that do not change the result make no difference, in any order.
var absorbing = []string{"min", "max", "bool_and", "every", "bool_or", "bit_and", "bit_or"}

// resultIsState reports whether runs of rows with equal results can stand in for one another.
func (a *aggregate) resultIsState() bool {
	switch a.spec.Name {
	case "count", "regr_count", "bit_xor", "any_value":
		return true
	case "sum":
		return a.spec.Result.Layout() != types.LayoutFloat // which is rounded
	}
	return slices.Contains(absorbing, a.spec.Name)
}

// resultOver returns the encoded result over a span, or nil if that fails.
func (a *aggregate) resultOver(v *view, rows dense.Span) []byte {
	into := types.NewVector(a.spec.Result, 1)
	if a.sliders.merger.Result(a.sliders.total(v, rows), into) != nil {
		return nil
	}
	return types.AppendValue(nil, into, 0)
}

func (a *aggregate) sameResults(p *partition, rows spans) bool {
	was := a.resultOver(&p.views[old], rows[old])
	return was != nil && bytes.Equal(was, a.resultOver(&p.views[current], rows[current]))
}

func (a *aggregate) sameStates(p *partition, rows spans) bool {
	var states [2][]byte
	for v := range states {
		states[v] = a.sliders.merger.AppendState(nil, a.sliders.total(&p.views[v], rows[v]))
	}
	return bytes.Equal(states[old], states[current])
}

func (a *aggregate) compare(p *partition, r run) verdict {
	return a.frame.compare(p, r, func(s sweep) verdict {
		coreIsAll := s.left.empty() && s.right.empty() && a.frame.exclude == plan.ExcludeNone
		switch {
		case slices.Contains(absorbing, a.spec.Name):
			return a.compareAbsorbing(p, s)
		case !s.left.same || !s.right.same:
			return inDoubt
		case coreIsAll || a.resultIsState():
			return sameIf(a.sameResults(p, s.core()))
		}
		return sameIf(a.sameStates(p, s.core()))
	})
}

// compareAbsorbing lets a fringe differ, if the core's result absorbs it.
func (a *aggregate) compareAbsorbing(p *partition, s sweep) verdict {
	core := s.core()
	if !a.sameResults(p, core) {
		// Rows of the fringes may hide the difference from some frames. If all of them do not, none do.
		if s.left.same && s.right.same && !a.sameResults(p, s.all()) {
			return differ
		}
		return inDoubt
	}
	result := a.resultOver(&p.views[current], core[current])
	for v := range core {
		gives := func(rows dense.Span) bool { return bytes.Equal(result, a.resultOver(&p.views[v], rows)) }
		if !s.left.same && !gives(dense.Between(s.left.spans[v].Start, core[v].End)) {
			return inDoubt
		}
		if !s.right.same && !gives(dense.Between(core[v].Start, s.right.spans[v].End)) {
			return inDoubt
		}
		// Of equal values the last is shown, so 2.50 in the right fringe shows in some frames even if 2.5 follows it.
		if !s.right.same && a.hasSpellings() && gives(s.right.spans[v]) {
			return inDoubt
		}
	}
	return same
}

func (a *aggregate) hasSpellings() bool {
	t := a.spec.Result
	return t.Layout() != types.LayoutInt && t.Layout() != types.LayoutFloat && t.Kind != types.KindText && t.Kind != types.KindBytea
}
