package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file rewrites window calls with a SESSION frame. It adds a column that identifies each row's session,
// and makes that one more partition key:
//
//	SELECT count(*) OVER (ORDER BY x SESSION WITH GAP 5) FROM t
//
//	Window count(*) partition by: session order by: x
//	  Window count(CASE ...) order by: x              counts the gaps so far, as session
//	    Window lag(x) order by: x
//
// Under EMIT ON WINDOW CLOSE, one Sessions operator takes the place of the lower two windows.

func isTimestamp(t types.Type) bool { return isInstant(t) && t.Kind != types.KindDate }

// gapOf returns a session's gap as a constant that can be added to its time: a bigint or an interval.
func gapOf(time *expr.Expr, gap int64) *expr.Expr {
	if isInteger(time.Type) {
		return bigint(gap)
	}
	return micros(gap)
}

// before returns time - gap.
func before(time *expr.Expr, gap int64) *expr.Expr { return call("-", time, gapOf(time, gap)) }

// splitSessions moves each call of a window that has a Session frame to a window whose partitions
// are the sessions.
func (p *planner) splitSessions(n *node) *node {
	first := slices.IndexFunc(n.calls, func(c plan.WindowCall) bool { return c.Frame.Unit == plan.Session })
	if first < 0 {
		return n
	}
	gap := n.calls[first].Frame.Start.Offset
	chosen, rest := partition(upTo(len(n.calls)), func(i int) bool {
		return n.calls[i].Frame.Unit == plan.Session && n.calls[i].Frame.Start.Offset.Equal(gap)
	})
	others, sessions := *n, *n
	others.calls, others.defines = elements(n.calls, rest), elements(n.defines, rest)
	sessions.calls, sessions.defines = elements(n.calls, chosen), elements(n.defines, chosen)
	for i := range sessions.calls {
		sessions.calls[i].Frame = plan.Frame{Unit: plan.Rows, End: plan.FrameBound{Kind: plan.UnboundedFollowing}, Exclude: sessions.calls[i].Frame.Exclude}
	}
	below := p.splitSessions(build(others))
	input, session := p.identifySessions(below, n, gap)
	sessions.inputs = []*node{input}
	sessions.keys = append(slices.Clip(n.keys), session)
	return build(sessions)
}

// identifySessions adds a column that tells a partition's sessions apart: under EMIT ON WINDOW CLOSE
// the time of the last row, and otherwise the number of gaps so far.
func (p *planner) identifySessions(input, window *node, gap *expr.Expr) (*node, column) {
	time := p.ref(window.order[0].Column)
	over := func(op operator, name string, t types.Type, calls ...plan.WindowCall) column {
		c := p.newColumn(name, t)
		input = build(node{op: op, inputs: []*node{input}, keys: window.keys, order: window.order, calls: calls, defines: []column{c}})
		return c
	}
	if p.query.EmitOnWindowClose {
		if !input.free.empty() {
			refuse(sqlerr.Unsupported("a session window in a correlated subquery under EMIT ON WINDOW CLOSE"))
		}
		last := over(opSessions, "session", time.Type)
		input.limit = gap
		return input, last
	}
	soFar := plan.Frame{Unit: plan.Range, End: plan.FrameBound{Kind: plan.CurrentRow}}
	lag := aggregateCall("lag", time.Type, time.Index)
	lag.Frame = soFar
	previous := p.ref(over(opWindow, "previous", time.Type, lag))
	continues := call("<", time, call("+", previous, gapOf(time, gap.Value.Int)))
	startsSession := p.compute(&input, caseOf(continues, null(types.Bool), trueExpr))
	count := aggregateCall("count", types.Int64, startsSession)
	count.Frame = soFar
	number := over(opWindow, "session", types.Int64, count)
	return input, number
}

func (p *planner) lowerSessions(n *node, needed set) flow {
	input, distribution := p.colocate(p.lowerInput(n, 0, needed), n.keys)
	time := n.order[0].Column
	p.deriveWatermarks(input.node)
	if !slices.Contains(watermarked(input.node), input.position(time)) {
		refuse(errNeverCloses("The session's time, %s, has no watermark.", p.columns[time].Name))
	}
	sessions := &plan.Sessions{
		PartitionBy: input.positions(n.keys), Time: input.position(time), Gap: n.limit.Value.Int, Distribution: input.positions(distribution),
	}
	return p.emit(plan.Node{Sessions: sessions}, slices.Concat(input.columns, n.defines), input)
}
