package analytic

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// neighbour is lag and lead. Its arguments are a value, and perhaps an offset and a default.
type neighbour struct {
	args []int
	// direction is -1 for lag and 1 for lead.
	direction int64
	// eligible marks the rows whose values may be picked. offsets is nil if the offset is left out.
	eligible *tally
	offsets  *intRange
}

func (w *Window) newNeighbour(planned plan.WindowCall) *neighbour {
	n := &neighbour{args: planned.Args, direction: 1, eligible: w.eligibleFor(planned)}
	if planned.Name == "lag" {
		n.direction = -1
	}
	if len(n.args) > 1 {
		n.offsets = w.newIntRange(n.args[1])
	}
	return n
}

func (w *Window) eligibleFor(planned plan.WindowCall) *tally {
	if !planned.IgnoreNulls {
		return nil
	}
	return w.valueTally(planned.Args[0])
}

// target returns the position of the row that is so many eligible rows ahead of another, as tally.find does.
func (n *neighbour) target(v *view, position, ahead int64) int64 {
	switch {
	case ahead < 0:
		return n.eligible.find(v, n.eligible.before(v, position)+ahead)
	case ahead > 0:
		return n.eligible.find(v, n.eligible.before(v, position+1)+ahead-1)
	}
	return position
}

func (n *neighbour) compute(v *view, rows dense.Span, into *types.Vector, _ func(*sqlerr.Error)) {
	for position := rows.Start; position < rows.End; position++ {
		offset := types.IntDatum(1)
		if n.offsets != nil {
			offset = v.datum(n.args[1], position)
		}
		if offset.Null {
			into.AppendNull()
			continue
		}
		target := n.target(v, position, n.direction*clampOffset(offset.Int))
		if (target < 0 || target >= v.size) && len(n.args) > 2 {
			v.appendValue(into, n.args[2], position)
		} else {
			v.appendValue(into, n.args[0], target)
		}
	}
}

func (n *neighbour) compare(p *partition, r run) verdict {
	least, greatest := int64(1), int64(1)
	if n.offsets != nil {
		least, greatest = n.offsets.of(p, r)
	}
	if n.direction < 0 {
		least, greatest = -greatest, -least
	}
	if least > greatest {
		return same
	}
	targets := func(from multiset.Pair, ahead int64) multiset.Pair {
		return p.each(from, func(v *view, position int64) int64 { return n.target(v, position, ahead) })
	}
	first, last := targets(r.at, least), targets(r.last(), greatest)
	var reach spans
	for v := range reach {
		reach[v] = dense.Between(max(min(first[v], r.at[v]), 0), min(max(last[v]+1, r.end()[v]), p.views[v].size))
	}
	switch {
	case p.sameRows(reach):
		return same
	case first == last: // all pick one row, or none
		return sameIf(p.sameValues(n.args[0], first))
	}
	return inDoubt
}
