package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
)

// rankLimitToTopN turns a window of just row_number() or rank(), under a conjunct that bounds it
// from above, into a top-N. It returns nil if there is none, else also the conjuncts still to apply.
func rankLimitToTopN(window *node, conjuncts []*expr.Expr) (*node, []*expr.Expr) {
	if len(window.calls) != 1 {
		return nil, nil
	}
	name := window.calls[0].Name
	if name != "row_number" && (name != "rank" || len(window.order) == 0) {
		return nil, nil
	}
	for i, e := range conjuncts {
		limit, exact, ok := upperBound(e, window.defines[0])
		if !ok {
			continue
		}
		if exact {
			conjuncts = slices.Concat(conjuncts[:i], conjuncts[i+1:])
		}
		if limit < 1 {
			return newEmpty(window.columns), nil
		}
		return build(node{
			op: opTopN, inputs: window.inputs, keys: window.keys, order: window.order,
			limit: bigint(limit), withTies: name == "rank", defines: window.defines,
		}), conjuncts
	}
	return nil, nil
}

// upperBound returns the greatest rank that e admits, and whether it admits all lower ones.
func upperBound(e *expr.Expr, rank column) (limit int64, exact, ok bool) {
	c, ok := asComparison(e)
	if !ok {
		return 0, false, false
	}
	operand, isColumn := plainColumn(c.operand)
	limit, isInt := constantInt(c.value)
	if !isColumn || operand != rank || !isInt {
		return 0, false, false
	}
	switch c.op {
	case "<":
		return max(limit, 1) - 1, true, true
	case "<=":
		return limit, true, true
	default:
		return limit, limit == 1, c.op == "="
	}
}
