// Package rangeplan turns the joins of a physical plan into range joins, where that saves work. It sets
// plan.Join.Range and changes nothing else, so a join yields the same rows with it and without.
//
//	SELECT k FROM t WHERE x > (SELECT avg(y) FROM u)
//
//	RangeJoin inner (k) condition: x::numeric > avg range: x::numeric > avg follows: avg
//
// bounds.go finds the inequalities to search by, and shifts.go the values that a job can follow as they move.
package rangeplan

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// The inputs of a join.
const (
	left  = 0
	right = 1
)

// UniqueInputs says, for a join's left and right input, whether it has at most one row for each key.
type UniqueInputs map[*plan.Join][2]bool

// ForBatch gives a range to each join of a batch plan that has an inequality between its inputs.
func ForBatch(root *plan.Node) {
	root.Walk(func(n *plan.Node) {
		if n.Join == nil {
			return
		}
		if bounds := inputsOf(n).bounds(n.Join.Condition); bounds != nil {
			n.Join.Range = &plan.JoinRange{Bounds: bounds}
		}
	})
}

// ForJob does the same for a job whose fragments and watermarks are final.
func ForJob(job *plan.Job, unique UniqueInputs) {
	// above lists the Filters and Projects that n feeds directly, the nearest first.
	var visit func(n *plan.Node, above []*plan.Node)
	visit = func(n *plan.Node, above []*plan.Node) {
		if n.Join != nil && !staysHashed(n, unique[n.Join]) {
			n.Join.Range = rangeOf(n, above, unique[n.Join])
		}
		if n.Filter != nil || n.Project != nil {
			above = slices.Concat([]*plan.Node{n}, above)
		} else {
			above = nil
		}
		for _, input := range n.Inputs {
			visit(input, above)
		}
	}
	for _, fragment := range job.Fragments {
		visit(fragment.Root, nil)
	}
}

// staysHashed reports whether a join is better off without order, which costs a few times as much for each row.
// That is so if its keys have few rows. Two sources that are joined by a key are taken to be events with an id,
// and a watermark keeps a key small.
func staysHashed(n *plan.Node, unique [2]bool) bool {
	ofEvents := n.Inputs[left].FromSource && n.Inputs[right].FromSource || len(n.Expiries) > 0
	return n.Join.Temporal || unique[left] && unique[right] || len(n.Join.Keys) > 0 && ofEvents
}

// rangeOf returns the range of a job's join, or nil if order is of no use to it.
func rangeOf(n *plan.Node, above []*plan.Node, unique [2]bool) *plan.JoinRange {
	in := inputsOf(n)
	r := &plan.JoinRange{Bounds: in.bounds(n.Join.Condition)}
	// A scalar would be the witness of every row. And a witness that goes cannot be replaced by a row that has expired.
	testsExistence := n.Join.Kind == plan.Semi || n.Join.Kind == plan.Anti
	if r.Bounds != nil && testsExistence && !unique[right] && len(n.Expiries) == 0 {
		r.Witnessed = true
		return r
	}
	for input := range n.Inputs {
		var point *expr.Expr
		if r.Bounds != nil {
			point = r.Point(1 - input)
		}
		// Without bounds, only a scalar is worth following: an input with one row for each key.
		if point == nil && (r.Bounds != nil || !unique[input]) || !canShift(n, input) {
			continue
		}
		if shift, ok := findShift(n, above, input, point); ok {
			r.Shifts = append(r.Shifts, shift)
		}
	}
	if r.Bounds == nil && r.Shifts == nil {
		return nil
	}
	return r
}

// canShift reports whether rows of an input replace others, and can do so without meeting all their partners.
// One that may be shown alone must count them all.
func canShift(n *plan.Node, input int) bool {
	kind := n.Join.Kind
	shownAlone := kind == plan.Full || kind != plan.Inner && (kind == plan.Right) == (input == right)
	return !n.Inputs[input].AppendOnly && !shownAlone && len(n.Expiries) == 0
}

// inputs tells the columns of a join's two inputs apart.
type inputs struct{ leftWidth int }

func inputsOf(join *plan.Node) inputs { return inputs{len(join.Inputs[left].Types)} }

// reads reports whether e reads a column of each input.
func (in inputs) reads(e *expr.Expr) (read [2]bool) {
	e.Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn {
			read[left] = read[left] || e.Index < in.leftWidth
			read[right] = read[right] || e.Index >= in.leftWidth
		}
		return true
	})
	return read
}

// readsOnly reports whether e reads one input and not the other.
func (in inputs) readsOnly(e *expr.Expr, input int) bool {
	read := in.reads(e)
	return read[input] && !read[1-input]
}
