package optimize

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file finds and checks the expressions of now() in a job. Each one that reads no column becomes a
// parameter, which the passes move as freely as a constant:
//
//	at > now() - INTERVAL '1 hour'    becomes    at > $1
//
// Lowering (clock.go) then turns the filters and series that read a parameter into operators, and refuses any
// other use. The expression must increase with time, so that the operator can tell when each row is due.

// slackMicros bounds how far arithmetic with months or time zones can make an increasing time step back.
const slackMicros = 5 * types.MicrosPerDay

var clockFunctions = []string{
	"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp", "proctime", "current_date", "mz_logical_timestamp", "mz_now",
}

func isClockCall(e *expr.Expr) bool {
	return e.Op == expr.OpCall && slices.Contains(clockFunctions, e.Name)
}

// has reports whether e or any subexpression passes the test.
func has(e *expr.Expr, test func(*expr.Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return has(arg, test) })
}

// readsClock reports whether a job's expression has a parameter, which can only stand for the clock.
func readsClock(e *expr.Expr) bool {
	return has(e, func(e *expr.Expr) bool { return e.Op == expr.OpParam })
}

// checkAndParameterize prepares an expression of a job. It refuses functions whose value can change, such as
// random(), except those of the clock, which it replaces by parameters.
func (p *planner) checkAndParameterize(e *expr.Expr) *expr.Expr {
	if p.job == nil {
		return e
	}
	p.checkRepeatable(e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if isClockCall(e) {
			return null(e.Type)
		}
		return e
	}))
	return p.parameterizeClock(e)
}

// parameterizeClock replaces each largest subexpression that reads the clock and no column, and is not a
// boolean, by a parameter.
func (p *planner) parameterizeClock(e *expr.Expr) *expr.Expr {
	switch {
	case !has(e, isClockCall):
		return e
	case !columnsOf(e).empty() || hasSubquery(e) || e.Type.Kind == types.KindBool:
		return withArgs(e, mapped(e.Args, p.parameterizeClock))
	}
	e = expr.Fold(e)
	if !has(e, isClockCall) {
		return e
	}
	i := slices.IndexFunc(p.clockExprs, e.Equal)
	if i < 0 {
		i = len(p.clockExprs)
		p.clockExprs = append(p.clockExprs, e)
	}
	return &expr.Expr{Op: expr.OpParam, Type: e.Type, Index: i}
}

// restoreClock reverses parameterizeClock.
func (p *planner) restoreClock(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpParam {
			return p.clockExprs[e.Index]
		}
		return e
	})
}

func (p *planner) refuseClock(e *expr.Expr, reason string) {
	refuse(sqlerr.Unsupported("%s %s", p.restoreClock(e).Format(func(c int) string { return p.columns[c].Name }), inJob).
		WithDetail("%s", reason).
		WithHint("Compare the clock with a row's value, as in WHERE at > now() - INTERVAL '1 hour', or end a generate_series with it."))
}

// clockReading turns a parameterized expression that reads no column into a plan.Reading. It refuses one that
// does not increase with time.
func (p *planner) clockReading(e *expr.Expr) plan.Reading {
	folded := p.evaluateConstants(p.restoreClock(e))
	slack, rises := p.increases(folded)
	if !rises {
		p.refuseClock(e, "It must read the clock once, and rise as the clock does.")
	}
	return plan.Reading{Expr: folded, SlackMicros: slack}
}

// evaluateConstants replaces the parts of e that read neither the clock nor a column by their values.
func (p *planner) evaluateConstants(e *expr.Expr) *expr.Expr {
	if has(e, isClockCall) || has(e, isColumn) {
		return withArgs(e, mapped(e.Args, p.evaluateConstants))
	}
	return p.evaluate(e)
}

// evaluate returns the value, in the job's time zone, of an expression that reads no column.
func (p *planner) evaluate(e *expr.Expr) *expr.Expr {
	zone := must(types.LoadZone(p.job.Zone))
	value := must(expr.Evaluate(&expr.Context{Zone: zone}, e))
	return expr.Const(value, e.Type)
}

// increases reports whether e increases with the one column or clock call that it reads, and by how much it
// may step back (see plan.Reading). Its constant parts must have been evaluated.
func (p *planner) increases(e *expr.Expr) (slack int64, ok bool) {
	mayStepBack := isCall(e, "current_date") && !p.inUTC()
	if !isColumn(e) && !isClockCall(e) {
		varying := slices.IndexFunc(e.Args, func(arg *expr.Expr) bool { return !isConstant(arg) })
		if varying < 0 || !every(e.Args[varying+1:], isConstant) {
			return 0, false
		}
		slack, ok = p.increases(e.Args[varying])
		if !ok {
			return 0, false
		}
		mayStepBack, ok = p.keepsClockOrder(e, varying)
		if !ok {
			return 0, false
		}
	}
	if mayStepBack {
		slack += slackMicros
	}
	return slack, true
}

func isNumber(t types.Type) bool {
	return isInteger(t) || t.Layout() == types.LayoutFloat || t.Layout() == types.LayoutDecimal
}

// keepsClockOrder is a lenient keepsOrder for the clock. It also accepts operations, such as subtracting a
// month, that now and then step back by less than slackMicros, and reports mayStepBack for them.
func (p *planner) keepsClockOrder(e *expr.Expr, varying int) (mayStepBack, ok bool) {
	from := e.Args[varying].Type
	if e.Op == expr.OpCast {
		mayStepBack = isInstant(from) && !p.keepsOrder(e, 0)
		ok = isInstant(from) && isInstant(e.Type) || isNumber(from) && isNumber(e.Type)
		return mayStepBack, ok
	}
	if e.Op != expr.OpCall {
		return false, false
	}
	word := func() string { return strings.ToLower(string(e.Args[0].Value.Bytes)) }
	switch e.Name {
	case "+", "-":
		if len(e.Args) != 2 || e.Name == "-" && varying != 0 || e.Type.Kind == types.KindTime {
			return false, false
		}
		span := e.Args[1-varying].Value.Span
		return span.Months != 0 || span.Days != 0 && e.Type.Kind == types.KindTimestamptz && !p.inUTC(), true
	case "*", "/":
		other := e.Args[1-varying]
		return false, isNumber(from) && isNumber(other.Type) && (e.Name == "*" || varying == 0) &&
			!other.Value.Null && types.Compare(other.Type, *other.Value, types.Datum{}) > 0
	case "floor", "ceil", "ceiling", "round", "trunc", "to_timestamp":
		return false, varying == 0 && isNumber(from)
	case "timezone":
		return varying == 1 && word() != "utc", varying == 1
	case "extract", "date_part":
		return false, varying == 1 && isInstant(from) && (word() == "epoch" || word() == "year")
	}
	return false, p.keepsOrder(e, varying)
}
