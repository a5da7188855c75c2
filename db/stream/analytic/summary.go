package analytic

import (
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// A facet is one thing that calls need to know of long spans of rows: an aggregate's state, a tally, or the
// range of a column.
type facet interface {
	// ofRows takes at least one distinct row. Only the columns that facets have asked for are decoded.
	ofRows(rows []multiset.Entry, columns []*types.Vector) []byte
	merge(parts [][]byte) ([]byte, error)
}

// facets is the Summarizer of a window. A page's summary is a part for each facet, behind its length. Summaries are
// stored, so a plan must always give the same facets, in the order in which its calls first ask for them.
type facets struct {
	all     []facet
	columns []int
	decoder *opstate.RowDecoder
}

// add returns the number of a new facet, which reads some columns.
func (f *facets) add(one facet, columns ...int) int {
	for _, column := range columns {
		dense.Include(&f.columns, column)
	}
	f.all = append(f.all, one)
	return len(f.all) - 1
}

func (f *facets) decode(rows []multiset.Entry) ([]*types.Vector, error) {
	encoded := make([][]byte, len(rows))
	for i, e := range rows {
		encoded[i] = e.Row
	}
	return f.decoder.Decode(encoded)
}

// OfRows implements multiset.Summarizer.
func (f *facets) OfRows(rows []multiset.Entry) (summary []byte, err error) {
	columns, err := f.decode(rows)
	if err != nil {
		return nil, err
	}
	for _, one := range f.all {
		summary = opstate.AppendString(summary, one.ofRows(rows, columns))
	}
	return summary, nil
}

// Merge implements multiset.Summarizer.
func (f *facets) Merge(summaries [][]byte) (summary []byte, err error) {
	parts := make([][]byte, len(summaries))
	for number, one := range f.all {
		for i, whole := range summaries {
			parts[i], err = partOf(whole, number)
			if err != nil {
				return nil, err
			}
		}
		merged, err := one.merge(parts)
		if err != nil {
			return nil, err
		}
		summary = opstate.AppendString(summary, merged)
	}
	return summary, nil
}

func partOf(summary []byte, facet int) (part []byte, err error) {
	fields := opstate.FieldReader{Rest: summary}
	for range facet + 1 {
		part = fields.Bytes()
	}
	return part, fields.Err
}

// distinctRows reads a span of one leaf for the facets.
func (v *view) distinctRows(within dense.Span) (rows []multiset.Entry, columns []*types.Vector, err error) {
	rows = make([]multiset.Entry, 0, min(within.Len(), 64))
	err = v.sets.Visit(v.id, v.version, within, func(e multiset.Entry) error {
		rows = append(rows, e)
		return nil
	})
	if err == nil {
		columns, err = v.window.facets.decode(rows)
	}
	return rows, columns, err
}

// summarize returns a facet's summary of a span. It is nil if the span is empty, or after a failure.
func (v *view) summarize(number int, within dense.Span) []byte {
	v.fail(v.window.ctx.Interrupted())
	if within.Len() == 0 || v.err != nil {
		return nil
	}
	one := v.window.facets.all[number]
	var parts [][]byte
	v.err = v.sets.Cover(v.id, v.version, within, multiset.Reader{
		Summary: func(summary []byte, _ dense.Span) (bool, error) {
			part, err := partOf(summary, number)
			parts = append(parts, part)
			return true, err
		},
		Rows: func(span dense.Span) error {
			rows, columns, err := v.distinctRows(span)
			if err == nil {
				parts = append(parts, one.ofRows(rows, columns))
			}
			return err
		},
	})
	if v.err != nil {
		return nil
	}
	merged, err := one.merge(parts)
	v.fail(err)
	return merged
}

// intRange is the facet of the least and the greatest value of an integer column, which is an offset. If all are NULL,
// the least is the greater.
//
//	least | greatest
type intRange struct {
	column, number int
}

func (w *Window) newIntRange(column int) *intRange {
	r := &intRange{column: column}
	r.number = w.facets.add(r, column)
	return r
}

func (r *intRange) ofRows(rows []multiset.Entry, columns []*types.Vector) []byte {
	least, greatest := int64(unlimited), int64(-unlimited)
	for row := range rows {
		if values := columns[r.column]; !values.IsNull(row) {
			value := clampOffset(values.Ints[row])
			least, greatest = min(least, value), max(greatest, value)
		}
	}
	return opstate.AppendNumber(opstate.AppendNumber(nil, least), greatest)
}

func clampOffset(offset int64) int64 { return min(max(offset, -unlimited), unlimited) }

func (r *intRange) merge(parts [][]byte) ([]byte, error) {
	least, greatest := int64(unlimited), int64(-unlimited)
	var fields opstate.FieldReader
	for _, part := range parts {
		fields.Rest = part
		least, greatest = min(least, fields.Number()), max(greatest, fields.Number())
	}
	return opstate.AppendNumber(opstate.AppendNumber(nil, least), greatest), fields.Err
}

// of returns bounds on the values in a run.
func (r *intRange) of(p *partition, within run) (least, greatest int64) {
	v := &p.views[old]
	// An offset is nearly always a constant, which the summary of the whole partition shows.
	if len(v.wholeParts) == 0 {
		v.wholeParts = make([][]byte, len(p.window.facets.all))
	}
	if v.wholeParts[r.number] == nil {
		v.wholeParts[r.number] = v.summarize(r.number, dense.Between(0, v.size))
	}
	fields := opstate.FieldReader{Rest: v.wholeParts[r.number]}
	least, greatest = fields.Number(), fields.Number()
	if least < greatest && p.window.worthSummaries(within) {
		fields.Rest = v.summarize(r.number, between(within.at, within.end())[old])
		least, greatest = fields.Number(), fields.Number()
	}
	return least, greatest
}
