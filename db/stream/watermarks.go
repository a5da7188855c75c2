package stream

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// progress is how far event time has come at one node. Only leaves are told; the rest follows
// from the plan's bounds, at the start of each flush.
type progress struct {
	node       *plan.Node
	inputs     []*progress
	watermarks types.Watermarks
	// expiries has an element for each of the node's Expiries.
	expiries []*opstate.Expiry
}

func newProgress(n *plan.Node) *progress {
	p := &progress{node: n}
	for _, input := range n.Inputs {
		p.inputs = append(p.inputs, newProgress(input))
	}
	for _, planned := range n.Expiries {
		p.expiries = append(p.expiries, opstate.NewExpiry(planned.Column))
	}
	return p
}

// Advance raises the watermarks of a leaf. The next Flush acts on them.
func (p *Pipeline) Advance(leaf int, to types.Watermarks) { p.progress.advance(leaf, to) }

// Watermarks returns those of the pipeline's output, as of the last Flush.
func (p *Pipeline) Watermarks() types.Watermarks { return p.progress.watermarks }

func (p *progress) advance(leaf int, to types.Watermarks) {
	if p.node.ID == leaf {
		p.watermarks = p.watermarks.Greatest(to)
	}
	for _, input := range p.inputs {
		input.advance(leaf, to)
	}
}

// derive brings the watermarks of a node, and of all below it, up to date with the leaves'.
func (p *progress) derive(ctx *expr.Context) {
	if len(p.inputs) == 0 {
		return
	}
	for _, input := range p.inputs {
		input.derive(ctx)
	}
	for _, bound := range p.node.Watermarks {
		p.watermarks = p.watermarks.Raised(bound.Column, p.evaluate(ctx, bound))
	}
}

// raiseExpiries must wait until the node has all of the checkpoint's rows, which may be behind the new watermarks.
func (p *progress) raiseExpiries(ctx *expr.Context) {
	for i, planned := range p.node.Expiries {
		p.expiries[i].Raise(p.evaluate(ctx, planned.Bound))
	}
}

// evaluate returns a bound's value at the inputs' watermarks. It is NoWatermark if one of them is,
// or if an expression fails, as it may near the ends of time.
func (p *progress) evaluate(ctx *expr.Context, bound plan.Bound) int64 {
	least := int64(math.MaxInt64)
	for _, e := range bound.Least {
		known := true
		e = e.Rewrite(func(e *expr.Expr) *expr.Expr {
			if e.Op != expr.OpColumn {
				return e
			}
			watermark := p.ofInputs(e.Index)
			known = watermark != types.NoWatermark
			return expr.Const(types.IntDatum(watermark), e.Type)
		})
		if !known {
			return types.NoWatermark
		}
		value, err := expr.Evaluate(ctx, e)
		if err != nil || value.Null {
			return types.NoWatermark
		}
		least = min(least, value.Int)
	}
	return least
}

// ofInputs returns the watermark of a column of the inputs, laid side by side.
func (p *progress) ofInputs(column int) int64 {
	input := 0
	for ; column >= len(p.inputs[input].node.Types); input++ {
		column -= len(p.inputs[input].node.Types)
	}
	return p.inputs[input].watermarks.Of(column)
}
