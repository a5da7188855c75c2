package analytic

import (
	"bytes"
	"errors"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// NearbyRows is how far around a change rows are likely to be read.
const NearbyRows = 12

// A view reads one version of a partition by position. It keeps a few decoded segments.
type view struct {
	*partition
	version multiset.Version
	size    int64
	// segments are in the order of their last use, the latest first.
	segments [8]*segment
	// wholeParts has, by facet, those summaries of all rows that have been needed.
	wholeParts [][]byte
}

// A segment is consecutive rows of a view, with each copy of a row by itself.
type segment struct {
	*types.Chunk
	span dense.Span
	// group gives each row's peer group. The first and last group may go on beyond the segment.
	group  []int32
	groups []peerGroup
	// knowsStart and knowsEnd say that those two groups have been followed to their ends.
	knowsStart, knowsEnd bool

	// These are filled in when they are first needed, by the number of a tally and of a bound.
	marks  []*marks
	ranges []*rangeValues
}

type peerGroup struct {
	sortKey []byte
	span    dense.Span
}

// numbers returns the row numbers, within the segment, of some positions.
func (s *segment) numbers(rows dense.Span) []int32 {
	numbers := make([]int32, rows.Len())
	for i := range numbers {
		numbers[i] = int32(rows.Start-s.span.Start) + int32(i)
	}
	return numbers
}

func (v *view) clamp(position int64) int64 { return min(max(position, 0), v.size) }

// at returns a segment that has a position, and the row there.
func (v *view) at(position int64) (seg *segment, row int) {
	seg = v.segmentWith(position, 1)
	return seg, int(position - seg.span.Start)
}

// firstOf returns a segment that has the first rows of a span, and which they are.
func (v *view) firstOf(rows dense.Span) (*segment, dense.Span) {
	seg := v.segmentWith(rows.Start, rows.Len())
	return seg, rows.Intersect(seg.span)
}

// segmentWith takes the number of rows that are wanted from the position on.
func (v *view) segmentWith(position, wanted int64) *segment {
	// Rows that are read in order come in ever longer segments.
	for i, seg := range v.segments {
		switch {
		case seg == nil:
		case position >= seg.span.Start && position < seg.span.End:
			v.putFirst(seg, i)
			return seg
		case position == seg.span.End:
			wanted = max(wanted, 2*seg.span.Len())
		}
	}
	margin := min(NearbyRows/3, int64(v.window.ctx.ChunkRows)/8, int64(batchBytes/8/v.widestRow))
	seg := v.read(dense.Between(max(position-margin, 0), position+min(wanted, int64(v.window.ctx.ChunkRows))+margin), position)
	v.putFirst(seg, len(v.segments)-1)
	return seg
}

func (v *view) putFirst(seg *segment, replacing int) {
	if replacing > 0 {
		copy(v.segments[1:replacing+1], v.segments[:replacing])
	}
	v.segments[0] = seg
}

var errSegmentFull = errors.New("the segment is full")

// read decodes a span, or as much of it as reaches the needed position and fits in a batch.
func (v *view) read(within dense.Span, needed int64) *segment {
	within.End = min(within.End, v.size)
	seg := &segment{span: dense.Between(within.Start, within.Start), group: make([]int32, 0, within.Len())}
	rows := make([][]byte, 0, within.Len())
	size := 0
	take := func(e multiset.Entry) error {
		if len(rows) == 0 || !bytes.Equal(e.SortKey, seg.groups[len(seg.groups)-1].sortKey) {
			seg.groups = append(seg.groups, peerGroup{sortKey: e.SortKey, span: dense.Between(seg.span.End, seg.span.End)})
		}
		v.widestRow = max(v.widestRow, len(e.Row))
		for range e.Copies {
			rows = append(rows, e.Row)
			seg.group = append(seg.group, int32(len(seg.groups)-1))
			seg.span.End++
			seg.groups[len(seg.groups)-1].span.End++
			size += len(e.Row)
			if size > batchBytes && seg.span.End > needed {
				return errSegmentFull
			}
		}
		return nil
	}
	v.fail(v.window.ctx.Interrupted())
	if v.err == nil {
		seg.groups = make([]peerGroup, 0, within.Len())
		if err := v.sets.Visit(v.id, v.version, within, take); !errors.Is(err, errSegmentFull) {
			v.fail(err)
		}
	}
	columns, err := v.window.decoder.Decode(rows)
	v.fail(err)
	if v.err != nil {
		return v.blankSegment(needed)
	}
	invariant.Check(seg.span.End > needed, "analytic: a position is past the end of a partition")
	seg.Chunk = &types.Chunk{Rows: len(rows), Columns: columns}
	seg.knowsStart, seg.knowsEnd = seg.span.Start == 0, seg.span.End == v.size
	return seg
}

// blankSegment stands in for a row that could not be read.
func (v *view) blankSegment(position int64) *segment {
	c := types.NewChunk(v.window.columns, 1)
	c.AppendRow(types.Insert, dense.Extend(nil, len(c.Columns), types.Null))
	span := dense.Between(position, position+1)
	return &segment{Chunk: c, span: span, group: []int32{0}, groups: []peerGroup{{span: span}}, knowsStart: true, knowsEnd: true}
}

// peersStart returns the position of the first row that ties with the one at a position.
func (v *view) peersStart(position int64) int64 {
	if position == 0 || len(v.window.spec.OrderBy) == 0 {
		return 0
	}
	seg, row := v.at(position)
	if seg.group[row] == 0 {
		v.followFirstGroup(seg)
	}
	return seg.groups[seg.group[row]].span.Start
}

func (v *view) followFirstGroup(seg *segment) {
	if !seg.knowsStart && v.err == nil {
		first := &seg.groups[0]
		first.span.Start, v.err = v.sets.PeersStart(v.id, v.version, first.sortKey)
		seg.knowsStart = true
	}
}

// peersEnd returns the position after the last row that ties with the one at a position.
func (v *view) peersEnd(position int64) int64 {
	if position == v.size-1 || len(v.window.spec.OrderBy) == 0 {
		return v.size
	}
	seg, row := v.at(position)
	group := &seg.groups[seg.group[row]]
	if int(seg.group[row]) == len(seg.groups)-1 && !seg.knowsEnd && v.err == nil {
		group.span.End, v.err = v.sets.PeersEnd(v.id, v.version, group.sortKey)
		seg.knowsEnd = true
	}
	return group.span.End
}

// appendValue appends a column's value at a position, or NULL if that is outside the partition.
func (v *view) appendValue(into *types.Vector, column int, position int64) {
	if position < 0 || position >= v.size {
		into.AppendNull()
		return
	}
	seg, row := v.at(position)
	into.AppendFrom(seg.Columns[column], row)
}

// datum returns a column's value at a position.
func (v *view) datum(column int, position int64) types.Datum {
	seg, row := v.at(position)
	return seg.Columns[column].Datum(row)
}

// sameValues reports whether a column is spelled alike at a position of each version, or both are outside the partition.
func (p *partition) sameValues(column int, at multiset.Pair) bool {
	var encoded [2][]byte
	for v, position := range at {
		if position >= 0 && position < p.views[v].size {
			seg, row := p.views[v].at(position)
			encoded[v] = types.AppendValue(nil, seg.Columns[column], row)
		}
	}
	return bytes.Equal(encoded[old], encoded[current])
}
