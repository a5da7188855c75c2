package rangeplan

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file finds the values of an input that are only ever compared. Here the average is one, and the
// operators above the join read nothing else of its input but whether it is NULL:
//
//	Project k, CASE WHEN avg IS NULL THEN 0 WHEN x > avg THEN 1 END
//	  RangeJoin left (k, x, avg) keys: g = g follows: avg

// computed stands for a column that an operator above the join has computed.
const computed = -1

// A shiftFinder collects every use that is made of one input's columns.
type shiftFinder struct {
	inputs
	shift plan.Shift
	// point is the other input's operand in all tests. If it is nil, the first test sets it.
	point *expr.Expr
}

// findShift reports false unless a column of the input is read only by comparisons with the point.
func findShift(join *plan.Node, above []*plan.Node, input int, point *expr.Expr) (plan.Shift, bool) {
	f := &shiftFinder{inputs: inputsOf(join), shift: plan.Shift{Input: input}, point: point}
	if join.Join.Condition != nil {
		f.note(join.Join.Condition)
	}
	// origins has the column of the join's inputs that each column of the operator at hand is a copy of.
	origins, top := join.Join.Output, join
	for _, n := range above {
		if n.Filter != nil {
			f.note(overInputs(n.Filter.Condition, origins))
		} else {
			origins = f.noteProject(n.Project, origins)
		}
		top = n
	}
	for i, origin := range origins {
		f.note(expr.Column(origin, top.Types[i]))
	}
	return f.shift, slices.ContainsFunc(f.shift.Tests, f.canMove)
}

// noteProject returns the origins of the project's output.
func (f *shiftFinder) noteProject(project *plan.Project, origins []int) (passed []int) {
	for _, e := range project.Exprs {
		if e.Op == expr.OpColumn {
			passed = append(passed, origins[e.Index])
		} else {
			passed = append(passed, computed)
			f.note(overInputs(e, origins))
		}
	}
	return passed
}

// overInputs renumbers columns by their origins.
func overInputs(e *expr.Expr, origins []int) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return e
		}
		return expr.Column(origins[e.Index], e.Type)
	})
}

// note records the tests in e, and as steady the largest parts of the rest that read only the input.
func (f *shiftFinder) note(e *expr.Expr) {
	e.Walk(func(e *expr.Expr) bool {
		switch {
		case readsComputed(e):
			return true
		case f.readsOnly(e, f.shift.Input):
			if !slices.ContainsFunc(f.shift.Steady, e.Equal) {
				f.shift.Steady = append(f.shift.Steady, e)
			}
			return false
		default:
			return !f.noteTest(e)
		}
	})
}

func readsComputed(e *expr.Expr) (reads bool) {
	e.Walk(func(e *expr.Expr) bool {
		reads = reads || e.Op == expr.OpColumn && e.Index == computed
		return !reads
	})
	return reads
}

// noteTest reports whether e is a comparison with the point, and records it if so.
func (f *shiftFinder) noteTest(e *expr.Expr) bool {
	test, ok := f.asTest(e)
	if ok && f.point != nil {
		test, ok = inType(test, f.point.Type)
		ok = ok && test.Operand(1-f.shift.Input).Equal(f.point)
	}
	if ok {
		f.point = test.Operand(1 - f.shift.Input)
		f.shift.Tests = append(f.shift.Tests, test)
	}
	return ok
}

// asTest matches an expression whose value stays the same as long as a comparison's does.
func (f *shiftFinder) asTest(e *expr.Expr) (plan.Comparison, bool) {
	if e.IsCall("<>") || e.IsCall("is distinct from") || e.IsCall("is not distinct from") {
		return f.compare(e.Args[0], "=", e.Args[1])
	}
	if test, tested, ok := f.asOpenEnded(e); ok && tested[f.shift.Input] {
		return test, true
	}
	return f.asComparison(e)
}

// canMove reports whether a test's operand reads a column that need not be steady.
func (f *shiftFinder) canMove(test plan.Comparison) (moves bool) {
	test.Operand(f.shift.Input).Walk(func(e *expr.Expr) bool {
		steady := slices.ContainsFunc(f.shift.Steady, e.Equal)
		moves = moves || !steady && e.Op == expr.OpColumn
		return !steady
	})
	return moves
}
