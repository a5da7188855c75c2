package optimize

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// In a job, each expression of the clock alone becomes a parameter, which the passes move as freely as
// a constant. Lowering turns the places that read one into operators, and refuses all others.

// slackMicros covers how far a month's or a zone's arithmetic can set a time back.
const slackMicros = 5 * types.MicrosPerDay

var clockFunctions = []string{
	"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp", "proctime", "current_date", "mz_logical_timestamp", "mz_now",
}

func isClockCall(e *expr.Expr) bool {
	return e.Op == expr.OpCall && slices.Contains(clockFunctions, e.Name)
}

func has(e *expr.Expr, test func(*expr.Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return has(arg, test) })
}

func readsClock(e *expr.Expr) bool {
	return has(e, func(e *expr.Expr) bool { return e.Op == expr.OpParam })
}

// admitClock refuses, in a job, what is not repeatable apart from the clock, and makes parameters of that.
func (p *planner) admitClock(e *expr.Expr) *expr.Expr {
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
	i := slices.IndexFunc(p.readings, e.Equal)
	if i < 0 {
		i, p.readings = len(p.readings), append(p.readings, e)
	}
	return &expr.Expr{Op: expr.OpParam, Type: e.Type, Index: i}
}

// withClock reverses parameterizeClock.
func (p *planner) withClock(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpParam {
			return p.readings[e.Index]
		}
		return e
	})
}

func (p *planner) refuseClock(e *expr.Expr, reason string) {
	refuse(sqlerr.Unsupported("%s %s", p.withClock(e).Format(func(c int) string { return p.columns[c].Name }), inJob).
		WithDetail("%s", reason).
		WithHint("Compare the clock with a row's value, as in WHERE at > now() - INTERVAL '1 hour', or end a generate_series with it."))
}

// reading returns an expression of the clock that reads no column, if it rises with the clock.
func (p *planner) reading(e *expr.Expr) plan.Reading {
	settled := p.settled(p.withClock(e))
	slack, rises := p.rises(settled)
	if !rises {
		p.refuseClock(e, "It must read the clock once, and rise as the clock does.")
	}
	return plan.Reading{Expr: settled, SlackMicros: slack}
}

// settled computes the parts of e that read neither the clock nor a column.
func (p *planner) settled(e *expr.Expr) *expr.Expr {
	if has(e, isClockCall) || has(e, isColumn) {
		return withArgs(e, mapped(e.Args, p.settled))
	}
	return expr.Const(must(expr.Evaluate(&expr.Context{Zone: must(types.LoadZone(p.job.Zone))}, e)), e.Type)
}

// rises reports whether a settled expression rises with the one column or clock that it reads, and its slack.
func (p *planner) rises(e *expr.Expr) (slack int64, ok bool) {
	wavers := isCall(e, "current_date") && !p.inUTC()
	if !isColumn(e) && !isClockCall(e) {
		varying := slices.IndexFunc(e.Args, func(arg *expr.Expr) bool { return !isConstant(arg) })
		if varying < 0 || !every(e.Args[varying+1:], isConstant) {
			return 0, false
		}
		slack, ok = p.rises(e.Args[varying])
		if !ok {
			return 0, false
		}
		wavers, ok = p.risesWith(e, varying)
		if !ok {
			return 0, false
		}
	}
	if wavers {
		slack += slackMicros
	}
	return slack, true
}

func isNumber(t types.Type) bool {
	return isInteger(t) || t.Layout() == types.LayoutFloat || t.Layout() == types.LayoutDecimal
}

// risesWith is keepsOrder for the clock. It also takes what sets a time back now and then, by less than slackMicros.
func (p *planner) risesWith(e *expr.Expr, varying int) (wavers, ok bool) {
	from := e.Args[varying].Type
	if e.Op == expr.OpCast {
		return isInstant(from) && !p.keepsOrder(e, 0), isInstant(from) && isInstant(e.Type) || isNumber(from) && isNumber(e.Type)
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
