package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
)

// This file turns a filter on row_number() or rank() into a top-N, which need not number every row:
//
//	SELECT k FROM (SELECT k, row_number() OVER (PARTITION BY g ORDER BY x) r FROM t) q WHERE r <= 3
//
//	TopN limit: 3 partition by: g order by: x

// rankLimitToTopN returns the top-N for a window whose only call is row_number() or rank(), and the conjuncts
// that are still to be applied above it. It returns nil if no conjunct bounds the rank from above.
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

// upperBound returns the greatest rank that e admits. It is exact if e admits all lower ones too, as r <= 3
// does and r = 3 does not.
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
	case "=":
		return limit, limit == 1, true
	default:
		return 0, false, false
	}
}
