package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// rangeLimited are the calls that fail only when a result is beyond what its type can hold.
var rangeLimited = []string{"+", "-", "*", "abs", "||"}

// rangeLimitedIn gives the calls that do so if all arguments but the one at that position are constants.
var rangeLimitedIn = map[string]int{"/": 0, "round": 0, "tumble_start": 0, "date_trunc": 1, "extract": 1}

// onlyOverflows reports whether e fails, if at all, only on extreme values.
func onlyOverflows(e *expr.Expr) bool {
	return !e.CanFail() || !refusesValues(e) && every(e.Args, onlyOverflows)
}

// refusesValues reports whether e's own operation can fail on ordinary values.
func refusesValues(e *expr.Expr) bool {
	alone := withArgs(e, mapped(e.Args, func(arg *expr.Expr) *expr.Expr {
		if isConstant(arg) {
			return arg
		}
		return expr.Column(0, arg.Type)
	}))
	switch varying, limited := rangeLimitedIn[e.Name]; {
	case !alone.CanFail():
		return false
	case e.Op == expr.OpCast:
		from := e.Args[0].Type
		return from.Kind == types.KindText || from.Kind == types.KindJsonb || from.Elem != nil || from.Fields != nil
	case isCall(e, "generate_series"):
		return len(e.Args) > 2 && !isConstant(e.Args[2])
	case limited && varying < len(e.Args):
		return !every(slices.Delete(slices.Clone(e.Args), varying, varying+1), isConstant)
	default:
		return !slices.Contains(rangeLimited, e.Name)
	}
}
