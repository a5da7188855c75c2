package window

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func aggregate(c plan.WindowCall, f *frame, input []types.Type) (call, error) {
	if c.Distinct || len(c.OrderBy) > 0 {
		return nil, sqlerr.Unsupported("DISTINCT or ORDER BY in the arguments of a window function")
	}
	if (c.Name == "min" || c.Name == "max") && f.exclude == plan.ExcludeNone {
		return extreme(c, f), nil
	}
	spec := agg.Spec{Name: c.Name, Result: c.Type}
	for _, arg := range c.Args {
		spec.Args = append(spec.Args, input[arg])
	}
	accumulator, err := agg.New(spec)
	if err != nil {
		return nil, err
	}
	accumulator.Grow(1)
	return func(p *partition, into *types.Vector) rowFunction {
		accumulator.Reset(0)
		s := &slider{accumulator: accumulator, args: p.Select(c.Args), passing: p.passing(c), groups: make([]int32, p.Rows)}
		if accumulator.Invertible() {
			s.deletes = slices.Repeat([]types.Op{types.Delete}, p.Rows)
		}
		return func(row int) error {
			bounds, err := f.bounds(p, row)
			if err != nil {
				return err
			}
			if runs := f.runs(p, row, bounds); row > 0 && runs == s.held {
				into.AppendFrom(into, into.Len()-1)
			} else if failure := s.result(runs, into); failure != nil {
				return failure
			}
			return nil
		}
	}, nil
}

// passing returns the rows that a call's FILTER keeps.
func (p *partition) passing(c plan.WindowCall) subset {
	return p.subset(func(row int) bool {
		return c.Filter == nil || !p.Columns[*c.Filter].IsNull(row) && p.Columns[*c.Filter].Ints[row] != 0
	})
}

// slider moves an accumulator, which has one group, from each row's frame to the next. It adds the rows that
// enter and deletes those that leave. If the accumulator cannot delete, it starts again whenever a row leaves.
type slider struct {
	accumulator agg.Accumulator
	args        []*types.Vector
	passing     subset
	groups      []int32
	// deletes marks every row as a delete. It is nil if the accumulator is not invertible.
	deletes []types.Op
	// held is the rows that the accumulator has now.
	held [3]span
}

func (s *slider) result(runs [3]span, into *types.Vector) *sqlerr.Error {
	switch {
	case s.deletes != nil:
		for i, run := range runs {
			s.updateDifference(run, s.held[i], nil)
		}
		for i, run := range runs {
			s.updateDifference(s.held[i], run, s.deletes)
		}
	case s.extends(runs):
		s.updateDifference(runs[0], s.held[0], nil)
	default:
		s.accumulator.Reset(0)
		for _, run := range runs {
			s.update(run, nil)
		}
	}
	s.held = runs
	return s.accumulator.Result(0, into)
}

// extends reports whether the runs are the held rows followed by more.
func (s *slider) extends(runs [3]span) bool {
	held := s.held[0]
	return s.held == [3]span{held} && runs == [3]span{{held.start, max(runs[0].end, held.end)}}
}

// updateDifference applies the rows of a that are not in b.
func (s *slider) updateDifference(a, b span, ops []types.Op) {
	s.update(span{a.start, min(a.end, b.start)}, ops)
	s.update(span{max(a.start, b.start, b.end), a.end}, ops)
}

func (s *slider) update(run span, ops []types.Op) {
	if rows := s.passing.within(run); len(rows) > 0 {
		s.accumulator.Update(s.args, rows, s.groups[:len(rows)], ops)
	}
}

// extreme is min and max over a sliding frame, in linear time, by a monotonic queue. The queue holds the rows
// of the frame that no later row equals or beats, so its first is the result. For min over 3, 1, 4, 2 it holds
// 1, 2.
func extreme(c plan.WindowCall, f *frame) call {
	order := types.Order{Descending: c.Name == "max"}
	return func(p *partition, into *types.Vector) rowFunction {
		values := p.Columns[c.Args[0]]
		passing := p.passing(c)
		var queue []int32
		var held span
		return func(row int) error {
			bounds, err := f.bounds(p, row)
			// An offset in months can move an edge back: March 30 23:00 and 31 01:00 both go to February 28.
			if bounds.start < held.start || bounds.end < held.end {
				queue = nil
				held = span{}
			}
			for _, next := range passing.within(span{max(held.end, bounds.start), bounds.end}) {
				for len(queue) > 0 && types.CompareRows(values, int(next), values, int(queue[len(queue)-1]), order) <= 0 {
					queue = queue[:len(queue)-1]
				}
				queue = append(queue, next)
			}
			held = bounds
			for len(queue) > 0 && int(queue[0]) < bounds.start {
				queue = queue[1:]
			}
			if len(queue) == 0 {
				into.AppendNull()
			} else {
				into.AppendFrom(values, int(queue[0]))
			}
			return err
		}
	}
}
