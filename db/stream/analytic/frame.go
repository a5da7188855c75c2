package analytic

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
)

// A frame is the rows that a call sees from each row.
type frame struct {
	start, end *bound
	exclude    plan.FrameExclusion
	// holeStart and holeEnd are the bounds of what EXCLUDE cuts out.
	holeStart, holeEnd *bound
}

func (w *Window) newFrame(planned plan.Frame) (f frame, err error) {
	holeUnit := plan.Groups
	if planned.Exclude == plan.ExcludeCurrentRow {
		holeUnit = plan.Rows
	}
	f = frame{exclude: planned.Exclude, holeStart: &bound{unit: holeUnit}, holeEnd: &bound{unit: holeUnit, isEnd: true}}
	f.start, err = w.newBound(planned.Unit, planned.Start, false)
	if err != nil {
		return f, err
	}
	f.end, err = w.newBound(planned.Unit, planned.End, true)
	return f, err
}

// frameRows is one row's frame: the rows before the hole, the row itself if EXCLUDE TIES spares it, and those after.
// With no hole, the first span is all.
type frameRows [3]dense.Span

func (f *frame) of(v *view, position int64) frameRows {
	whole := dense.Between(f.start.locate(v, position), f.end.locate(v, position))
	if f.exclude == plan.ExcludeNone {
		return frameRows{whole}
	}
	rows := frameRows{
		0: whole.Intersect(dense.Between(0, f.holeStart.locate(v, position))),
		2: whole.Intersect(dense.Between(f.holeEnd.locate(v, position), unlimited)),
	}
	if f.exclude == plan.ExcludeTies {
		rows[1] = whole.Intersect(dense.Between(position, position+1))
	}
	return rows
}

// A fringe is the rows over which a bound moves, from the first row of a run to its last.
type fringe struct {
	spans
	// same says that for each row of the run, the bound cuts the same rows off the fringe in both versions.
	same bool
}

func fringeOf(p *partition, r run, b *bound) fringe {
	s := between(p.each(r.at, b.atLeast), p.each(r.last(), b.atMost))
	return fringe{spans: s, same: p.sameRows(s)}
}

// precedes reports whether one bound is never after another.
func (f fringe) precedes(g fringe) bool {
	return f.spans[old].End <= g.spans[old].Start && f.spans[current].End <= g.spans[current].Start
}

// ordered returns the fringes of the earlier and of the later of two bounds, which may cross.
func ordered(p *partition, f, g fringe) (earlier, later fringe) {
	switch {
	case f.precedes(g):
		return f, g
	case g.precedes(f):
		return g, f
	}
	for v := range f.spans {
		a, b := f.spans[v], g.spans[v]
		earlier.spans[v] = dense.Between(min(a.Start, b.Start), min(a.End, b.End))
		later.spans[v] = dense.Between(max(a.Start, b.Start), max(a.End, b.End))
	}
	earlier.same = f.same && g.same && p.sameRows(earlier.spans)
	later.same = f.same && g.same && p.sameRows(later.spans)
	return earlier, later
}

// A sweep is what the frames of a run's rows cover, or their parts on one side of the hole. Each frame is the end of
// the left fringe, then the core, and then the start of the right fringe.
//
//	|--- left ---|------ core ------|--- right ---|
//	[ the frame of the first row    ]
//	             [ the frame of the last row      ]
type sweep struct{ left, right fringe }

func (s sweep) core() spans { return between(s.left.ends(), s.right.starts()) }
func (s sweep) all() spans  { return between(s.left.starts(), s.right.ends()) }

// compare judges the frames of a run by their positions. Where that is not enough, it asks the call to judge a sweep by
// its values.
func (f *frame) compare(p *partition, r run, byValues func(s sweep) verdict) verdict {
	if f.staysWithinEndRun(p, r) {
		return same
	}
	start, end := fringeOf(p, r, f.start), fringeOf(p, r, f.end)
	if f.exclude == plan.ExcludeNone {
		return sweep{start, end}.compare(p, r, byValues)
	}
	beforeHole, _ := ordered(p, end, fringeOf(p, r, f.holeStart))
	_, afterHole := ordered(p, start, fringeOf(p, r, f.holeEnd))
	return max(sweep{start, beforeHole}.compare(p, r, byValues), sweep{afterHole, end}.compare(p, r, byValues))
}

// staysWithinEndRun reports whether a run begins or ends the partition, and its frames do not reach a change.
// That is the usual case, and takes no read at the far end of the run.
func (f *frame) staysWithinEndRun(p *partition, r run) bool {
	switch {
	case f.exclude != plan.ExcludeNone:
		return false
	case r.at == multiset.Pair{}:
		return p.sameRows(between(r.at, p.each(r.last(), f.end.atMost)))
	case r.end() == p.sizes():
		return p.sameRows(between(p.each(r.at, f.start.atLeast), r.end()))
	}
	return false
}

func (s sweep) compare(p *partition, r run, byValues func(s sweep) verdict) verdict {
	fringesAreSame := s.left.same && s.right.same
	switch hasCore := s.left.precedes(s.right); {
	case s.all().empty():
		return same
	case fringesAreSame && (p.sameRows(s.all()) || hasCore && p.sameRows(s.core())):
		return same
	case hasCore && p.window.worthSummaries(r):
		return byValues(s)
	case hasCore && fringesAreSame:
		return differ
	}
	return inDoubt
}
