package analytic

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// A tally counts and finds the marked rows of a view: those that begin a peer group, or those in which a column
// is not NULL. A nil tally marks every row. As a facet it is:
//
//	marked rows | first sort key | last sort key, both behind their lengths and empty unless it counts groups
type tally struct {
	column, number int
}

// ofGroups is the column of the tally of peer groups.
const ofGroups = -1

func (w *Window) groupTally() *tally { return w.valueTally(ofGroups) }

func (w *Window) valueTally(column int) *tally {
	for _, f := range w.facets.all {
		if t, ok := f.(*tally); ok && t.column == column {
			return t
		}
	}
	t := &tally{column: column}
	if column == ofGroups {
		t.number = w.facets.add(t)
	} else {
		t.number = w.facets.add(t, column)
	}
	return t
}

// A count is a tally's summary of some rows, as if no row came before them.
type count struct {
	marked            int64
	firstKey, lastKey []byte
	hasRows           bool
}

func (t *tally) join(a, b count) count {
	if !a.hasRows {
		return b
	}
	if t.column == ofGroups && bytes.Equal(a.lastKey, b.firstKey) {
		a.marked--
	}
	a.marked += b.marked
	a.lastKey = b.lastKey
	return a
}

func (t *tally) countRow(rows []multiset.Entry, columns []*types.Vector, row int) count {
	e := rows[row]
	switch {
	case t.column == ofGroups:
		return count{marked: 1, firstKey: e.SortKey, lastKey: e.SortKey, hasRows: true}
	case columns[t.column].IsNull(row):
		return count{hasRows: true}
	default:
		return count{marked: e.Copies, hasRows: true}
	}
}

func (c count) encode() []byte {
	return opstate.AppendString(opstate.AppendString(opstate.AppendNumber(nil, c.marked), c.firstKey), c.lastKey)
}

func decodeCount(part []byte) (count, error) {
	fields := opstate.FieldReader{Rest: part}
	c := count{marked: fields.Number(), firstKey: fields.Bytes(), lastKey: fields.Bytes(), hasRows: true}
	return c, fields.Err
}

func (t *tally) ofRows(rows []multiset.Entry, columns []*types.Vector) []byte {
	var total count
	for row := range rows {
		total = t.join(total, t.countRow(rows, columns, row))
	}
	return total.encode()
}

func (t *tally) merge(parts [][]byte) ([]byte, error) {
	var total count
	for _, part := range parts {
		c, err := decodeCount(part)
		if err != nil {
			return nil, err
		}
		total = t.join(total, c)
	}
	return total.encode(), nil
}

// marks are a tally's in one segment.
type marks struct {
	before    int64
	positions []int64
}

func (t *tally) marksOf(v *view, seg *segment) *marks {
	seg.marks = dense.Extend(seg.marks, t.number+1, nil)
	if m := seg.marks[t.number]; m != nil {
		return m
	}
	m := &marks{}
	if part := v.summarize(t.number, dense.Between(0, seg.span.Start)); part != nil {
		c, err := decodeCount(part)
		v.fail(err)
		m.before = c.marked
	}
	if t.column == ofGroups {
		v.followFirstGroup(seg)
	}
	for row := range seg.Rows {
		position := seg.span.Start + int64(row)
		if t.column == ofGroups && seg.groups[seg.group[row]].span.Start == position || t.column != ofGroups && !seg.Columns[t.column].IsNull(row) {
			m.positions = append(m.positions, position)
		}
	}
	seg.marks[t.number] = m
	return m
}

// before returns the number of marked rows before a position, which may be the view's size.
func (t *tally) before(v *view, position int64) int64 {
	if t == nil || position == 0 {
		return position
	}
	seg, _ := v.at(position - 1)
	m := t.marksOf(v, seg)
	within, _ := slices.BinarySearch(m.positions, position)
	return m.before + int64(within)
}

// within returns the numbers of the marked rows in a span.
func (t *tally) within(v *view, rows dense.Span) dense.Span {
	if rows.Len() == 0 {
		return dense.Span{}
	}
	return dense.Between(t.before(v, rows.Start), t.before(v, rows.End))
}

// find returns the position of the marked row that has n others before it. It is -1 for a negative n, and the
// view's size if there are too few.
func (t *tally) find(v *view, n int64) int64 {
	if t == nil || n < 0 || n >= v.size {
		return min(max(n, -1), v.size)
	}
	for _, seg := range v.segments {
		if seg == nil || t.number >= len(seg.marks) || seg.marks[t.number] == nil {
			continue
		}
		switch m := seg.marks[t.number]; {
		case n < m.before:
		case n < m.before+int64(len(m.positions)):
			return m.positions[n-m.before]
		case seg.span.End == v.size:
			return v.size
		}
	}
	position := t.search(v, n)
	if v.size > 0 {
		seg, _ := v.at(min(position, v.size-1))
		t.marksOf(v, seg) // the next search is likely to end nearby
	}
	return position
}

// search is find by the summaries of pages.
func (t *tally) search(v *view, n int64) int64 {
	found := v.size
	if v.err != nil {
		return found
	}
	var passed count
	v.err = v.sets.Cover(v.id, v.version, dense.Between(0, v.size), multiset.Reader{
		Summary: func(summary []byte, _ dense.Span) (bool, error) {
			if found < v.size {
				return true, nil
			}
			part, err := partOf(summary, t.number)
			if err != nil {
				return false, err
			}
			c, err := decodeCount(part)
			through := t.join(passed, c)
			if through.marked <= n {
				passed = through
			}
			return through.marked <= n, err
		},
		Rows: func(span dense.Span) error {
			rows, columns, err := v.distinctRows(span)
			for row, position := 0, span.Start; err == nil && row < len(rows) && found == v.size; row++ {
				through := t.join(passed, t.countRow(rows, columns, row))
				if through.marked > n {
					found = position + n - passed.marked
				}
				passed = through
				position += rows[row].Copies
			}
			return err
		},
	})
	return found
}
