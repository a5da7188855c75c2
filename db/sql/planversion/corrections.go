package planversion

import (
	"math"
	"regexp"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// Each of these stands for some uses of a function or an operator, and is versioned as if it were one more
// function. So correcting a corner does not outdate the jobs that cannot reach it.
const (
	infiniteOffsets = "infinite RANGE offsets"
	romanIntervals  = "to_char of an interval with RM"
	parsedFractions = "time input with FF or ISO patterns"
	objectsOfPairs  = "jsonb_object of pairs"
)

var (
	romanMonthPattern    = regexp.MustCompile(`(?i)rm`)
	fractionOrISOPattern = regexp.MustCompile(`(?i)ff\d|i[dwy]|\bi\b`)
)

// cornerOf names the separately versioned use that the top of an expression may be, or returns "".
func cornerOf(e *expr.Expr) string {
	switch {
	case e.IsCall("to_char") && e.Args[0].Type.Kind == types.KindInterval && formatMayMatch(e, romanMonthPattern):
		return romanIntervals
	case (e.IsCall("to_timestamp") || e.IsCall("to_date")) && formatMayMatch(e, fractionOrISOPattern):
		return parsedFractions
	case (e.IsCall("jsonb_object") || e.IsCall("json_object")) && e.Args[0].Type.Elem.Kind == types.KindArray:
		return objectsOfPairs
	}
	return ""
}

// formatMayMatch reports whether a call has a format, as its second argument, that may hold a pattern.
func formatMayMatch(call *expr.Expr, pattern *regexp.Regexp) bool {
	return len(call.Args) == 2 && (call.Args[1].Op != expr.OpConst || pattern.Match(call.Args[1].Value.Bytes))
}

// mayHaveInfiniteOffset reports whether a node is a window with a frame whose offset may be infinite.
func mayHaveInfiniteOffset(n *plan.Node) bool {
	if n.Window == nil {
		return false
	}
	for _, call := range n.Window.Calls {
		if mayBeInfinite(call.Frame.Start.Offset) || mayBeInfinite(call.Frame.End.Offset) {
			return true
		}
	}
	return false
}

func mayBeInfinite(e *expr.Expr) bool {
	if e == nil || e.Type.Layout() != types.LayoutFloat && e.Type.Kind != types.KindNumeric {
		return false
	}
	e = expr.Fold(e)
	return e.Op != expr.OpConst || math.IsInf(e.Value.Float, 0) || !e.Value.Decimal.IsFinite()
}
