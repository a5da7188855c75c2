package plan

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
)

// JoinRange lets a join find a row's partners by order, where it would otherwise try all that have its key.
// It only says which pairs are worth trying: the join's Condition is still checked on each of them.
//
// Each row stands for an interval, and only rows whose intervals overlap can match. Given
// l.x BETWEEN r.lo AND r.hi, a left row is the point x, and a right row reaches from lo to hi.
type JoinRange struct {
	// Bounds hold for every pair that meets the Condition. There is at most one for each direction, and
	// all their operands have one key encoding. An operand that fails bounds nothing.
	Bounds []Comparison `cbor:"Bounds,omitempty"`
	// Shifts has at most one element for each input. A range without Bounds has exactly one.
	Shifts []Shift `cbor:"Shifts,omitempty"`
	// Witnessed has a job's semi or anti join keep one match for each left row, and not count them all. The
	// Condition's errors then count only for a row that has no match. Such a join has no Shifts and no Expiries.
	Witnessed bool `cbor:"Witnessed,omitempty"`
}

// Comparison is `Left Op Right`, where each operand reads its own input of a join. The operands name
// columns as the join's Condition does.
type Comparison struct {
	// Op is <, <=, >= or >. A Shift's test may also have =.
	Op    string     `cbor:"Op"`
	Left  *expr.Expr `cbor:"Left"`
	Right *expr.Expr `cbor:"Right"`
	// NullPasses says that the comparison counts as true if an operand is NULL.
	NullPasses bool `cbor:"NullPasses,omitempty"`
}

// Shift says when a row of one input that replaces another need not meet all their partners. If the two agree
// in key and in Steady, they differ only for the partners for which one of the Tests comes out differently.
// So when the average in v > avg goes from 10 to 12, only the rows with a v between those are touched.
//
// Steady and Tests cover all that reads the input: the join's Condition, and the Filters and Projects right
// above the join. The join may therefore retract a pair with other values than it was inserted with, but only
// where those operators give the same row for both.
type Shift struct {
	Input  int          `cbor:"Input"`
	Steady []*expr.Expr `cbor:"Steady,omitempty"`
	// Tests all have the same operand of the other input, whose rows are points at its value.
	Tests []Comparison `cbor:"Tests"`
}

// Operand returns the operand of an input: 0 is left, and 1 is right.
func (c Comparison) Operand(input int) *expr.Expr { return [2]*expr.Expr{c.Left, c.Right}[input] }

// IsBelow reports whether an inequality has the operand of an input on its lesser side.
func (c Comparison) IsBelow(input int) bool { return (c.Op[0] == '<') == (input == 0) }

// IsStrict reports whether equal operands fail the comparison.
func (c Comparison) IsStrict() bool { return c.Op == "<" || c.Op == ">" }

// Ends returns the bounds whose operands are the low and the high end of an input's intervals. An end that
// has none is nil.
func (r *JoinRange) Ends(input int) (low, high *Comparison) {
	for i, bound := range r.Bounds {
		if bound.IsBelow(input) {
			low = &r.Bounds[i]
		} else {
			high = &r.Bounds[i]
		}
	}
	return low, high
}

// Point returns the one value by which an input's rows are compared, or nil if they have two or none.
func (r *JoinRange) Point(input int) *expr.Expr {
	switch {
	case len(r.Bounds) > 0 && r.Bounds[0].Operand(input).Equal(r.Bounds[len(r.Bounds)-1].Operand(input)):
		return r.Bounds[0].Operand(input)
	case len(r.Bounds) == 0 && r.Shifts[0].Input != input:
		return r.Shifts[0].Tests[0].Operand(input)
	default:
		return nil
	}
}

// RangeOrder returns the columns of an input by which a range join's rows are sorted, as far as columns can tell:
// its keys, and the first that its point or its high end is computed from. It is nil if the rows have neither.
func (n *Node) RangeOrder(input int) (columns []int) {
	operand := n.Join.Range.Point(input)
	if _, high := n.Join.Range.Ends(input); high != nil {
		operand = high.Operand(input)
	}
	if operand == nil {
		return nil
	}
	for _, key := range n.Join.Keys {
		columns = append(columns, [2]int{key.Left, key.Right}[input])
	}
	n.OverInput(operand).Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn && len(columns) == len(n.Join.Keys) {
			columns = append(columns, e.Index)
		}
		return true
	})
	return columns
}

// OverInput takes an expression that reads one of a node's inputs, and has it name columns as that input does.
func (n *Node) OverInput(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return e
		}
		_, column := n.inputOf(e.Index)
		return expr.Column(column, e.Type)
	})
}

// joinRange describes a join's range for EXPLAIN.
func (in names) joinRange(r *JoinRange) string {
	if r == nil {
		return ""
	}
	bounds := list(r.Bounds, func(c Comparison) string {
		return phrase(in.expr(c.Left), c.Op, in.expr(c.Right), when(c.NullPasses, "or NULL"))
	})
	var moving []string
	for _, shift := range r.Shifts {
		for _, test := range shift.Tests {
			if text := in.expr(test.Operand(shift.Input)); !slices.Contains(moving, text) {
				moving = append(moving, text)
			}
		}
	}
	return phrase(labelled("range", bounds), labelled("follows", strings.Join(moving, ", ")))
}
