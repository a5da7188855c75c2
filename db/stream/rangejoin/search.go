package rangejoin

import (
	"bytes"

	"github.com/freshet-db/freshet/db/stream/multiset"
)

// This file finds the rows of the other side whose intervals overlap that of a change. It finds just those,
// whichever of two rows comes first. So a pair that fails the condition is counted and taken back alike.
//
// Points are found by a seek. Intervals are sorted by their high ends, so a search walks those that end late
// enough, and passes over the pages in which all start too late.

// A finder walks the partners of one change.
type finder struct {
	rows multiset.Cursor
	// runs has what is left to walk. Among intervals, it is just the change's own reach.
	runs        []reach
	ofIntervals bool
	// backwards is set where that meets the nearest points first.
	backwards bool
	// started says that rows is within the first run.
	started bool
}

func (b *batch) find(c *change) finder {
	f := finder{rows: b.other.rows.Cursor(c.id, multiset.Current)}
	switch {
	case b.other.rows.Size(c.id, multiset.Current) == 0:
	case b.other.shape.point != nil:
		f.runs = b.pointsToMeet(c)
		f.backwards = b.witnesses != nil && b.own.shape.low.bound == nil
	default:
		own := b.intervals.reachOf(int(c.row))
		f.runs, f.ofIntervals = []reach{own}, true
		f.rows.Skip(func(lowest []byte) bool { return bytes.Compare(lowest, own.to) >= 0 })
	}
	return f
}

// next moves rows to another partner. If there is none, rows.Err tells why.
func (f *finder) next() bool {
	for len(f.runs) > 0 {
		run := f.runs[0]
		f.started = f.move(run)
		switch key := f.rows.SortKey(); {
		case !f.started:
		case f.ofIntervals && bytes.Compare(lowEndOf(key), run.to) >= 0:
			continue
		case f.ofIntervals, f.backwards && bytes.Compare(key, run.from) >= 0, !f.backwards && bytes.Compare(key, run.to) < 0:
			return true
		}
		f.runs, f.started = f.runs[1:], false
	}
	return false
}

func (f *finder) move(run reach) bool {
	switch {
	case f.started && f.backwards:
		return f.rows.Prev()
	case f.started:
		return f.rows.Next()
	case f.backwards:
		return f.rows.SeekBefore(run.to, nil)
	default:
		return f.rows.Seek(run.from, nil)
	}
}

// meetAll has the condition checked on every partner of some changes, and hands the outcomes to act.
func (b *batch) meetAll(changes []change, act verdict) error {
	if err := b.prefetchSearches(changes); err != nil {
		return err
	}
	for i := range changes {
		f := b.find(&changes[i])
		for f.next() {
			if err := b.addCandidate(&changes[i], &f.rows, act); err != nil {
				return err
			}
		}
		if err := f.rows.Err(); err != nil {
			return err
		}
	}
	return b.testCandidates(act)
}

// These are the points that have no place among the values, and so overlap everything.
var (
	nullPoints   = reach{nullValue, failedValue}
	failedPoints = reach{failedValue, above(failedValue)}
	strayPoints  = reach{nullPoints.from, failedPoints.to}
)

// pointsToMeet returns the runs of sort keys, none of them empty, in which a change has its partners.
func (b *batch) pointsToMeet(c *change) (runs []reach) {
	own := b.intervals.reachOf(int(c.row))
	regions, strays := []reach{own}, strayPoints
	if c.narrowed != nil {
		regions = c.narrowed.regions
		if !c.narrowed.inNulls {
			strays = failedPoints
		}
	}
	for _, region := range regions {
		if both := (reach{greater(own.from, region.from), lesser(own.to, region.to)}); bytes.Compare(both.from, both.to) < 0 {
			runs = append(runs, both)
		}
	}
	if b.other.shape.hasStrays {
		runs = append(runs, strays)
	}
	return runs
}

// prefetchSearches reads the pages in which the searches of some changes start.
func (b *batch) prefetchSearches(changes []change) error {
	type start struct {
		id   int32
		from []byte
	}
	starts := make([]start, 0, len(changes))
	for i := range changes {
		c := &changes[i]
		if b.other.rows.Size(c.id, multiset.Current) <= 1 { // a single row is on its set's top page
			continue
		}
		f := b.find(c)
		for _, run := range f.runs {
			if f.backwards {
				starts = append(starts, start{c.id, run.to})
			} else {
				starts = append(starts, start{c.id, run.from})
			}
		}
	}
	return b.other.rows.Prefetch(len(starts), func(i int) (id int32, sortKey, row []byte) { return starts[i].id, starts[i].from, nil })
}

func lesser(a, b []byte) []byte {
	if bytes.Compare(a, b) < 0 {
		return a
	}
	return b
}

func greater(a, b []byte) []byte {
	if bytes.Compare(a, b) > 0 {
		return a
	}
	return b
}
