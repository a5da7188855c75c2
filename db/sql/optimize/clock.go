package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file lowers a job's uses of now() to operators that act as time passes. A comparison of a row with the
// clock becomes a temporal filter, and a generate_series up to the clock a Series:
//
//	SELECT g FROM e WHERE at > now() - INTERVAL '1 hour'
//
//	ClockFilter at > now() - '01:00:00'::interval

// clockTest is `value op clock OR unless`, where op is an inequality and unless may be nil.
type clockTest struct {
	op            string
	value, unless *expr.Expr
	clock         plan.Reading
}

// expires reports whether rows pass at first and fail later, as with at > now().
func (t clockTest) expires() bool { return t.op[0] == '>' }

// lowerClocked lowers a job's node that itself reads the clock. It reports false for any other.
func (p *planner) lowerClocked(n *node, needed set) (flow, bool) {
	exprs := slices.Concat(append([][]*expr.Expr{n.exprs}, n.rows...)...)
	first := slices.IndexFunc(exprs, readsClock)
	switch {
	case p.job == nil || first < 0:
		return flow{}, false
	case n.op == opFilter:
		return p.lowerClockFilter(n, needed), true
	case n.op == opJoin:
		return p.lower(p.withoutClockCondition(n), needed), true
	case isClockSeries(n):
		return p.lowerSeries(n, nil), true
	}
	p.refuseClock(exprs[first], "Its value can change while the rows stay the same.")
	return flow{}, false
}

// withoutClockCondition moves the clock out of a join's condition, to a filter that means the same.
func (p *planner) withoutClockCondition(n *node) *node {
	clocked, rest := partition(n.exprs, readsClock)
	left, right := n.inputs[0], n.inputs[1]
	if n.kind == plan.Inner {
		return newFilter(newJoin(n.kind, left, right, rest), clocked...)
	}
	for _, e := range clocked {
		switch reads := columnsOf(e); {
		case n.kind != plan.Full && reads.within(right.columns):
			right = newFilter(right, e)
		case n.kind == plan.Semi && reads.within(left.columns):
			left = newFilter(left, e)
		default:
			p.refuseClock(e, "In an outer join or a subquery, the clock may be compared only with the rows that are looked up.")
		}
	}
	return newJoin(n.kind, left, right, rest)
}

// clockTests splits `e OR unless` into tests that must all hold, each with one inequality. It refuses any
// other use of the clock.
func (p *planner) clockTests(e, unless *expr.Expr) (tests []clockTest) {
	switch {
	case e.Op == expr.OpAnd && every(e.Args, readsClock):
		for _, term := range e.Args {
			tests = append(tests, p.clockTests(term, unless)...)
		}
		return tests
	case e.Op == expr.OpOr:
		clocked, rest := partition(e.Args, readsClock)
		if len(clocked) > 1 {
			p.refuseClock(e, "One comparison with the clock cannot be ORed with another.")
		}
		return p.clockTests(clocked[0], expr.Or(append(rest, unless)...))
	}
	if e.Op != expr.OpCall || mirrored[e.Name] == "" || e.Name == "<>" {
		p.refuseClock(e, "The clock can only be compared, by <, <=, >, >=, = or BETWEEN.")
	}
	op := e.Name
	value := e.Args[0]
	clock := e.Args[1]
	if readsClock(value) {
		op, value, clock = mirrored[op], clock, value
	}
	if readsClock(value) || !columnsOf(clock).empty() {
		p.refuseClock(e, "One side of the comparison must read only the clock, and the other only the row.")
	}
	test := clockTest{op: op, value: value, unless: unless, clock: p.clockReading(clock)}
	if op != "=" {
		return []clockTest{test}
	}
	notYet := test
	test.op, notYet.op = ">=", "<="
	return []clockTest{test, notYet}
}

// distributeOr turns `(a AND clocked) OR b` into `a OR b` and `clocked OR b`.
func distributeOr(e *expr.Expr) []*expr.Expr {
	if e.Op != expr.OpOr {
		return []*expr.Expr{e}
	}
	clocked, rest := partition(e.Args, readsClock)
	if len(clocked) != 1 || clocked[0].Op != expr.OpAnd {
		return []*expr.Expr{e}
	}
	return slices.Concat(mapped(expr.Conjuncts(clocked[0]), func(term *expr.Expr) []*expr.Expr {
		return distributeOr(expr.Or(append(slices.Clip(rest), term)...))
	})...)
}

func (p *planner) lowerClockFilter(n *node, needed set) flow {
	clocked, plain := partition(slices.Concat(mapped(n.exprs, distributeOr)...), readsClock)
	var tests []clockTest
	for i, e := range clocked {
		if !among(clocked[:i])(e) {
			tests = append(tests, p.clockTests(e, nil)...)
		}
	}
	// The filters that delay rows go below those that expire them, so only one stores a row at any time.
	expiring, delaying := partition(tests, clockTest.expires)
	tests = append(delaying, expiring...)

	var f flow
	if isClockSeries(n.input()) {
		f = p.lowerSeries(n.input(), expiring)
		if len(plain) > 0 {
			f = p.emit(plan.Node{Filter: &plan.Filter{Condition: f.bind(conjunction(plain))}}, f.columns, f)
		}
	} else {
		f = p.lower(newFilter(n.input(), plain...), needed.union(columnsOf(clocked...)))
	}
	for i, test := range tests {
		kept := needed
		for _, later := range tests[i+1:] {
			kept = kept.union(columnsOf(later.value, later.unless))
		}
		f = p.clockFilter(f, test, kept)
	}
	return f
}

// clockFilter adds the operator for one test, above a projection of its operands and the needed columns.
func (p *planner) clockFilter(f flow, test clockTest, needed set) flow {
	columns := filtered(f.columns, needed.has)
	exprs := mapped(columns, p.ref)
	// place returns the position of e in the projection, adding it if need be.
	place := func(e *expr.Expr) int {
		if i := slices.IndexFunc(exprs, e.Equal); i >= 0 {
			return i
		}
		c := e.Index
		if !isColumn(e) {
			c = p.newColumn(p.describe(e), e.Type)
		}
		columns, exprs = append(columns, c), append(exprs, e)
		return len(exprs) - 1
	}
	filter := &plan.ClockFilter{Clock: test.clock, Expires: test.expires(), EqualIsAhead: test.op == ">=" || test.op == "<"}
	if test.unless == nil {
		filter.Column = place(test.value)
	} else {
		filter.Column = place(onlyIf(call("is not true", test.unless), test.value))
		filter.Unless = new(place(test.unless))
	}
	if every(exprs, isColumn) {
		f = p.pick(f, columns)
	} else {
		f = p.project(f, columns, exprs)
	}
	keys := f.hashedWithin(f.columns)
	if keys == nil {
		keys = p.spreadingKeys(f.columns)
	}
	f, keys = p.colocate(f, keys)
	filter.Distribution = f.positions(keys)
	f = p.emit(plan.Node{ClockFilter: filter}, f.columns, f)
	f.sourceExchange = nil
	return f
}

func isClockSeries(n *node) bool {
	if n.op != opProjectSet || len(n.exprs) != 1 || !n.input().isUnit() {
		return false
	}
	e := n.exprs[0]
	return isCall(e, "generate_series") && len(e.Args) == 3 && isTimestamp(e.Type) &&
		!readsClock(e.Args[0]) && readsClock(e.Args[1]) && !readsClock(e.Args[2])
}

// lowerSeries lowers a generate_series up to the clock. It is given the tests of the filter above that expire
// its rows, so that it can skip the elements that have already expired.
func (p *planner) lowerSeries(n *node, expiring []clockTest) flow {
	e := n.exprs[0]
	series := &plan.Series{Start: p.evaluateConstants(e.Args[0]), Stop: p.clockReading(e.Args[1]), Step: p.evaluateConstants(e.Args[2])}
	step := series.Step.Value.Span
	switch {
	case series.Start.Value.Null || series.Step.Value.Null:
		return p.lower(newEmpty(n.columns), n.columns)
	case series.Stop.SlackMicros > 0:
		p.refuseClock(e, "The end of the series must never fall, as it may when months or a zone's days are added.")
	case !isNonNegativeStep(series.Step) || step == types.Span{} || types.IsInfinite(series.Start.Value.Int) ||
		float64(step.Micros)+float64(step.Days)*types.MicrosPerDay > 1e18:
		refuse(sqlerr.New(sqlerr.InvalidParameterValue, "a generate_series up to now() needs a finite start and a positive step"))
	}
	tick := flow{columns: n.defines[:1]}
	for _, test := range expiring {
		if test.unless != nil || !readsOnly(setOf(tick.columns...))(test.value) {
			continue
		}
		value := p.evaluateConstants(test.value)
		if slack, rises := p.increases(value); rises {
			series.Wanted = expr.And(series.Wanted, call(test.op, tick.bind(value), test.clock.Expr))
			series.SlackMicros = max(series.SlackMicros, slack+test.clock.SlackMicros)
		}
	}
	return p.emit(plan.Node{Series: series}, n.defines, p.lower(n.input(), nil))
}
