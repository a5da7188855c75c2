package analytic

import (
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// The groups that every merger has. The sliders' own follow.
const (
	resultGroup int32 = iota
	spareGroup
	otherSpareGroup
	fixedGroups
)

// totals is the facet of an aggregate's state.
type totals struct {
	merger agg.Merger
	inputs inputs
	number int
}

func (w *Window) newTotals(spec agg.Spec, in inputs) (*totals, error) {
	accumulator, err := agg.New(spec)
	if err != nil {
		return nil, err
	}
	accumulator.Grow(int(fixedGroups))
	t := &totals{merger: accumulator.(agg.Merger), inputs: in}
	t.number = w.facets.add(t, in.args...)
	if in.filter != nil {
		dense.Include(&w.facets.columns, *in.filter)
	}
	return t, nil
}

// fewCopies is the most copies of a row that are added one by one.
const fewCopies = 8

func (t *totals) ofRows(rows []multiset.Entry, columns []*types.Vector) []byte {
	t.merger.Reset(resultGroup)
	for i, e := range rows {
		switch row := int32(i); {
		case !t.inputs.passes(columns, row):
		case e.Copies <= fewCopies:
			for range e.Copies {
				t.inputs.queue(row, resultGroup)
			}
		default:
			t.inputs.update(t.merger, columns)
			agg.AddCopies(t.merger, resultGroup, [2]int32{spareGroup, otherSpareGroup}, dense.Pick(columns, t.inputs.args), row, e.Copies)
		}
	}
	t.inputs.update(t.merger, columns)
	return t.merger.AppendState(nil, resultGroup)
}

func (t *totals) merge(parts [][]byte) ([]byte, error) {
	t.merger.Reset(resultGroup)
	for _, part := range parts {
		if err := agg.MergeState(t.merger, resultGroup, spareGroup, part); err != nil {
			return nil, err
		}
	}
	return t.merger.AppendState(nil, resultGroup), nil
}

// sliders carries an aggregate's state from one row's frame to the next, without ever taking a row out.
type sliders struct {
	merger agg.Merger
	inputs inputs
	totals *totals
	// shortSpan is the most rows that are read rather than had from summaries.
	shortSpan int64
	// before and after follow the frame's rows on each side of its hole.
	before, after slider
	hasHole       bool
}

// A slider holds the state of a span whose ends move forwards. Up to a pivot, each row has a group with the state
// from that row to the pivot. One more group, the tail, has the rows from the pivot on. Once the start passes the
// pivot, all are built anew.
type slider struct {
	// tail is followed by the groups of the rows, of which there is room for reach.
	tail  int32
	reach int64
	// held is the rows that the groups have. It is empty if they must be built anew.
	held  dense.Span
	pivot int64
}

func newSliders(merger agg.Merger, in inputs, totals *totals, f *frame, chunkRows int) *sliders {
	reach := max(int64(chunkRows)/8, 2)
	s := &sliders{merger: merger, inputs: in, totals: totals, shortSpan: reach / 2, hasHole: f.exclude != plan.ExcludeNone}
	s.before.tail = fixedGroups
	if !f.start.isUnbounded() {
		s.before.reach = reach
	}
	s.after.tail = s.before.tail + 1 + int32(s.before.reach)
	if s.hasHole {
		s.after.reach = reach
	}
	merger.Grow(int(s.after.tail) + 1 + int(s.after.reach))
	return s
}

// add adds the rows of a span to a group.
func (s *sliders) add(v *view, group int32, rows dense.Span) {
	if rows.Len() <= s.shortSpan {
		s.inputs.feed(v, s.merger, rows, group, 0)
		return
	}
	state := v.summarize(s.totals.number, rows)
	if v.err == nil {
		v.err = agg.MergeState(s.merger, group, spareGroup, state)
	}
}

// total returns a group that has the state of a span, until the next call.
func (s *sliders) total(v *view, rows dense.Span) int32 {
	s.merger.Reset(resultGroup)
	s.add(v, resultGroup, rows)
	return resultGroup
}

// slideTo is total for a frame. Unless it is the first, it must be of the same view as the last.
func (s *sliders) slideTo(v *view, rows frameRows, first bool) int32 {
	if first {
		s.before.held, s.after.held = dense.Span{}, dense.Span{}
	}
	s.merger.Reset(resultGroup)
	s.slide(v, &s.before, rows[0])
	if s.hasHole {
		s.add(v, resultGroup, rows[1])
		s.slide(v, &s.after, rows[2])
	}
	return resultGroup
}

// slide moves a slider to a span, and adds that to the result.
func (s *sliders) slide(v *view, one *slider, rows dense.Span) {
	if rows.Len() == 0 {
		return
	}
	if one.held.Len() == 0 || rows.Start < one.held.Start || rows.Start > one.pivot || rows.End < one.held.End {
		s.rebuild(v, one, rows)
	}
	s.add(v, one.tail, dense.Between(one.held.End, rows.End))
	one.held.End = rows.End
	if rows.Start < one.pivot {
		s.merger.Merge(resultGroup, one.tail+1+int32(rows.Start-one.held.Start))
	}
	s.merger.Merge(resultGroup, one.tail)
}

// rebuild fills the groups of the first rows of a span, and empties the tail.
func (s *sliders) rebuild(v *view, one *slider, rows dense.Span) {
	one.pivot = min(rows.Start+one.reach, rows.End)
	one.held = dense.Between(rows.Start, one.pivot)
	last := one.tail + int32(one.held.Len())
	for group := one.tail; group <= last; group++ {
		s.merger.Reset(group)
	}
	s.inputs.feed(v, s.merger, one.held, one.tail+1, 1)
	for group := last - 1; group > one.tail; group-- {
		s.merger.Merge(group, group+1)
	}
}
