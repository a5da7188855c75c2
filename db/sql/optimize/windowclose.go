package optimize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file plans EMIT ON WINDOW CLOSE. It puts a Hold above each operator whose results a watermark makes
// final, so that all above it sees only inserts, and one at the end of the job if that is not enough:
//
//	SELECT at, count(*) FROM e GROUP BY at EMIT ON WINDOW CLOSE
//
//	Materialize (at, count) unique key: at [append-only]
//	  Hold until the watermark passes at
//	    Aggregate count(*) group by: at

func errNeverCloses(format string, args ...any) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "EMIT ON WINDOW CLOSE needs a watermark that closes the query").
		WithDetail(format, args...).
		WithHint("Declare a WATERMARK on the time column, and group or partition by that column, window_start or window_end.")
}

func (p *planner) hold(f flow, time int, distribution []column) flow {
	p.hasHold = true
	return p.emit(plan.Node{Hold: &plan.Hold{Time: time, Distribution: f.positions(distribution)}}, f.columns, f)
}

// holdKeyed holds back the output of an aggregate, top-N or window, if a watermark closes it.
func (p *planner) holdKeyed(f flow, n *node, distribution []column) flow {
	if !p.query.EmitOnWindowClose {
		return f
	}
	p.deriveWatermarks(f.node)
	times := watermarked(f.node)
	if i := slices.IndexFunc(times, func(time int) bool { return slices.Contains(n.keys, f.columns[time]) }); i >= 0 {
		return p.hold(f, times[i], distribution)
	} else if len(times) > 0 {
		return p.hold(f, times[0], distribution)
	}
	if p.whyNeverCloses == "" {
		clause := map[operator]string{opAggregate: "GROUP BY", opTopN: "PARTITION BY of a top-N", opWindow: "PARTITION BY of a window function"}[n.op]
		names := mapped(n.keys, func(c column) string { return p.columns[c].Name })
		p.whyNeverCloses = fmt.Sprintf("No column of %s (%s) has a watermark.", clause, strings.Join(names, ", "))
		if n.op == opWindow {
			p.whyNeverCloses += " Nor is it in ascending order of such a column, looking a fixed distance ahead at most."
		}
	}
	return f
}

// holdResult makes sure that the job's result only gains rows, each once a watermark has passed it.
func (p *planner) holdResult(f flow) flow {
	if !p.query.EmitOnWindowClose {
		return f
	}
	p.deriveChangeKinds(f.node)
	if p.hasHold && f.node.AppendOnly {
		return f
	}
	p.deriveWatermarks(f.node)
	switch times := watermarked(f.node); {
	case len(times) > 0:
		f, distribution := p.colocate(f, unique(f.columns))
		return p.hold(f, times[0], distribution)
	case p.whyNeverCloses != "":
		refuse(errNeverCloses("%s", p.whyNeverCloses))
	default:
		refuse(errNeverCloses("No column of the result has a watermark."))
	}
	return f
}

// withFinalityColumn finds when the results of a window's row are final: once the watermark of its ORDER BY
// column, less the distance behind (nil for none), has passed the row's value in column time. The column is -1
// if results never become final.
//
// For lag(x), time is the ORDER BY column itself, and so it is for RANGE 5 FOLLOWING, with 5 as behind. For
// lead(x, 2) it is the time of the row two ahead, which the returned window computes by one more call.
func (p *planner) withFinalityColumn(n *node) (_ *node, time column, behind *expr.Expr) {
	if n.op != opWindow || !p.query.EmitOnWindowClose || len(n.order) == 0 || n.order[0].Order != (types.Order{}) {
		return n, -1, nil
	}
	var rows int64
	for _, c := range n.calls {
		ahead, distance, ok := lookahead(n, c)
		rows = max(rows, ahead)
		if !ok {
			return n, -1, nil
		}
		if distance != nil && (behind == nil || types.Compare(distance.Type, *distance.Value, *behind.Value) > 0) {
			behind = distance
		}
	}
	time = n.order[0].Column
	if rows == 0 {
		return n, time, behind
	}
	// The time of the furthest row that is looked at, which is NULL until that row has come.
	furthest := aggregateCall("first_value", p.columns[time].Type, time)
	at := plan.FrameBound{Kind: plan.Following, Offset: bigint(rows)}
	furthest.Frame = plan.Frame{Unit: plan.Rows, Start: at, End: at}
	wider := *n
	time = p.newColumn("settles at", furthest.Type)
	wider.calls = append(slices.Clip(n.calls), furthest)
	wider.defines = append(slices.Clip(n.defines), time)
	return build(wider), time, behind
}

// lookahead returns how many rows, or how far in the order, a call looks past a row's peers.
func lookahead(window *node, c plan.WindowCall) (rows int64, distance *expr.Expr, bounded bool) {
	switch c.Name {
	case "row_number", "rank", "dense_rank":
		return 0, nil, true
	case "ntile", "percent_rank", "cume_dist":
		return 0, nil, false
	case "lag", "lead":
		rows, bounded = 1, true
		if len(c.Args) > 1 {
			rows, bounded = constantInt(definition(window, c.Args[1]))
		}
		if c.Name == "lag" {
			rows = -rows
		}
		return rows, nil, bounded && (rows <= 0 || !c.IgnoreNulls)
	}
	switch end := c.Frame.End; {
	case end.Kind <= plan.CurrentRow:
		return 0, nil, true
	case end.Kind == plan.UnboundedFollowing || c.Frame.Unit == plan.Groups || end.Offset.Value.Null:
		return 0, nil, false
	case c.Frame.Unit == plan.Rows:
		return end.Offset.Value.Int, nil, true
	default:
		return 0, end.Offset, true
	}
}

// definition returns the expression that a project below n gives a column, or nil.
func definition(n *node, c column) *expr.Expr {
	if i := slices.Index(n.defines, c); i >= 0 && n.op == opProject {
		return n.exprs[i]
	}
	if i := slices.IndexFunc(n.inputs, func(input *node) bool { return input.columns.has(c) }); i >= 0 {
		return definition(n.inputs[i], c)
	}
	return nil
}

// setWindowWatermark gives a lowered window the watermark that withFinalityColumn found.
func (p *planner) setWindowWatermark(f flow, n *node, time column, behind *expr.Expr) {
	if time < 0 {
		return
	}
	bound := f.bind(p.ref(n.order[0].Column))
	if behind != nil {
		bound = must(expr.Cast(call("-", bound, behind), bound.Type, expr.Explicit))
	}
	f.node.Window.Settles = &plan.Bound{Column: f.position(time), Least: []*expr.Expr{bound}}
}
