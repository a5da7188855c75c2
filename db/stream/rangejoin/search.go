package rangejoin

import (
	"bytes"

	"github.com/freshet-db/freshet/db/stream/multiset"
)

// This file finds the rows of the other side whose intervals overlap that of a change. It finds just those,
// whichever of two rows comes first. So a pair that fails the condition is counted and taken back alike.

// search makes candidates of all partners that a change must meet.
func (b *batch) search(c *change) error {
	if b.other.rows.Size(c.id, multiset.Current) == 0 {
		return nil
	}
	if b.other.shape.point == nil {
		return b.searchIntervals(c)
	}
	for _, r := range b.pointsToMeet(c) {
		rows := b.other.rows.Cursor(c.id, multiset.Current)
		for ok := rows.Seek(r.from, nil); ok && bytes.Compare(rows.SortKey(), r.to) < 0; ok = rows.Next() {
			if err := b.addCandidate(c, &rows); err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
	}
	return nil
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

// searchIntervals walks the rows that end late enough, and passes over the pages in which all start too late.
func (b *batch) searchIntervals(c *change) error {
	own := b.intervals.reachOf(int(c.row))
	startsTooLate := func(low []byte) bool { return bytes.Compare(low, own.to) >= 0 }
	rows := b.other.rows.Cursor(c.id, multiset.Current)
	rows.Skip(startsTooLate)
	for ok := rows.Seek(own.from, nil); ok; ok = rows.Next() {
		if startsTooLate(lowEndOf(rows.SortKey())) {
			continue
		}
		if err := b.addCandidate(c, &rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// prefetchSearches reads the pages in which the searches of some changes start.
func (b *batch) prefetchSearches(changes []change) error {
	type start struct {
		id   int32
		from []byte
	}
	starts := make([]start, 0, len(changes))
	for i := range changes {
		switch c := &changes[i]; {
		case b.other.rows.Size(c.id, multiset.Current) <= 1: // a single row is on its set's top page
		case b.other.shape.point == nil:
			starts = append(starts, start{c.id, b.intervals.reachOf(int(c.row)).from})
		default:
			for _, run := range b.pointsToMeet(c) {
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
