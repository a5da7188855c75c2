package rangeplan

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file picks the one or two inequalities by which a join searches.

// mostWeighed bounds the inequalities of one condition that are tried against each other.
const mostWeighed = 32

// bounds returns the best two inequalities that follow from a condition and point in opposite directions. If
// there are no such two, it returns one, or nil. It prefers one that rejects NULL: the others often only leave out
// the pairs of an OR's earlier branches.
func (in inputs) bounds(condition *expr.Expr) []plan.Comparison {
	found := in.inequalities(expr.Conjuncts(condition))
	if len(found) == 0 {
		return nil
	}
	found = found[:min(len(found), mostWeighed)]
	single := max(slices.IndexFunc(found, func(c plan.Comparison) bool { return !c.NullPasses }), 0)
	best, bestScore := []plan.Comparison{found[single]}, -1
	for i, a := range found {
		for _, b := range found[i+1:] {
			if pair := opposing(a, b); pair != nil && narrowness(pair) > bestScore {
				best, bestScore = pair, narrowness(pair)
			}
		}
	}
	return best
}

// inequalities lists those between the inputs that hold wherever all the conjuncts do.
func (in inputs) inequalities(conjuncts []*expr.Expr) (found []plan.Comparison) {
	for _, e := range conjuncts {
		c, ok := in.asComparison(e)
		if !ok {
			c, _, ok = in.asOpenEnded(e)
		}
		switch {
		case ok && c.Op == "=":
			found = append(found, plan.Comparison{Op: ">=", Left: c.Left, Right: c.Right}, plan.Comparison{Op: "<=", Left: c.Left, Right: c.Right})
		case ok:
			found = append(found, c)
		}
	}
	return append(found, in.limitsOnDifferences(conjuncts)...)
}

// opposing returns two inequalities in one type, or nil if they have none or point the same way.
func opposing(a, b plan.Comparison) []plan.Comparison {
	if a.IsBelow(left) == b.IsBelow(left) {
		return nil
	}
	if second, ok := inType(b, a.Left.Type); ok {
		return []plan.Comparison{a, second}
	}
	if first, ok := inType(a, b.Left.Type); ok {
		return []plan.Comparison{first, b}
	}
	return nil
}

// narrowness guesses how few pairs two inequalities leave. Points are best, and then bands around one value.
// An end that may be open marks periods that follow each other, as in an ASOF join.
func narrowness(pair []plan.Comparison) (score int) {
	if pair[0].NullPasses != pair[1].NullPasses {
		score += 2
	}
	for _, input := range []int{left, right} {
		switch a, b := pair[0].Operand(input), pair[1].Operand(input); {
		case a.Equal(b):
			score += 2
		case readSameColumns(a, b):
			score++
		}
	}
	return score
}

// readSameColumns reports whether each column that one expression reads is read by the other.
func readSameColumns(a, b *expr.Expr) bool {
	columnsOf := func(e *expr.Expr) (columns types.Bitmap) {
		e.Walk(func(e *expr.Expr) bool {
			if e.Op == expr.OpColumn {
				columns.Add(e.Index)
			}
			return true
		})
		return columns
	}
	return slices.Equal(columnsOf(a), columnsOf(b))
}
