package analytic

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

const invalidArgumentForNthValue sqlerr.Code = "22016"

// pick is first_value, last_value and nth_value.
type pick struct {
	frame   frame
	args    []int
	fromEnd bool
	// eligible marks the rows whose values may be picked. nths is set for nth_value.
	eligible *tally
	nths     *intRange
}

func (w *Window) newPick(planned plan.WindowCall) (c *pick, err error) {
	c = &pick{args: planned.Args, fromEnd: planned.Name == "last_value", eligible: w.eligibleFor(planned)}
	if planned.Name == "nth_value" {
		c.nths = w.newIntRange(c.args[1])
	}
	c.frame, err = w.newFrame(planned.Frame)
	return c, err
}

// find returns the position of the nth eligible row of a frame, counting from 1, or -1 if there is none.
func (c *pick) find(v *view, rows frameRows, nth int64) int64 {
	if c.fromEnd {
		rows[0], rows[2] = rows[2], rows[0]
	}
	for _, span := range rows {
		switch eligible := c.eligible.within(v, span); {
		case nth > eligible.Len():
			nth -= eligible.Len()
		case c.fromEnd:
			return c.eligible.find(v, eligible.End-nth)
		default:
			return c.eligible.find(v, eligible.Start+nth-1)
		}
	}
	return -1
}

func (c *pick) compute(v *view, rows dense.Span, into *types.Vector, fail func(*sqlerr.Error)) {
	for position := rows.Start; position < rows.End; position++ {
		nth := types.IntDatum(1)
		if c.nths != nil {
			nth = v.datum(c.args[1], position)
		}
		switch {
		case nth.Null:
			into.AppendNull()
		case nth.Int <= 0:
			into.AppendNull()
			fail(sqlerr.New(invalidArgumentForNthValue, "argument of nth_value must be greater than zero"))
		default:
			v.appendValue(into, c.args[0], c.find(v, c.frame.of(v, position), nth.Int))
		}
	}
}

func (c *pick) compare(p *partition, r run) verdict {
	return c.frame.compare(p, r, func(s sweep) verdict {
		least, greatest := int64(1), int64(1)
		if c.nths != nil {
			least, greatest = c.nths.of(p, r)
		}
		switch {
		case greatest < 1:
			return same
		case greatest > 1 && c.frame.exclude != plan.ExcludeNone: // counting goes on across the hole
			return inDoubt
		}
		return c.compareSweep(p, s, max(least, 1), greatest)
	})
}

// compareSweep takes the range of the numbers of the rows that are picked.
func (c *pick) compareSweep(p *partition, s sweep, least, greatest int64) verdict {
	near, far := s.left, s.right
	if c.fromEnd {
		near, far = far, near
	}
	noneEligible := func(rows spans) bool {
		return c.eligible.within(&p.views[old], rows[old]).Len() == 0 && c.eligible.within(&p.views[current], rows[current]).Len() == 0
	}
	startsAtCore := noneEligible(near.spans)
	if !near.same && !startsAtCore {
		return inDoubt
	}
	core := s.core()
	var furthest multiset.Pair
	for v := range furthest {
		furthest[v] = c.find(&p.views[v], frameRows{core[v]}, greatest)
	}
	switch {
	case furthest[old] < 0 || furthest[current] < 0: // some picks may lie in the far fringe
		if noneEligible(core) && (far.same || noneEligible(far.spans)) {
			return same
		}
	case startsAtCore && least == greatest:
		return sameIf(p.sameValues(c.args[0], furthest))
	case greatest == 1 && p.sameValues(c.args[0], furthest):
		return same
	case greatest > 1 && p.sameRows(between(core.starts(), furthest.Plus(multiset.Pair{1, 1}))):
		return same
	}
	return inDoubt
}
