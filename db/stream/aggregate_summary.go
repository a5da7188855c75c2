package stream

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// longestRuns summarizes the inputs of mode. A run is the rows with one value, and stands as its first row with
// the run's length for copies. A summary keeps the first and the last run, which may go on beyond its rows,
// and the first of the longest between them. NULLs are left out.
//
//	for each of up to three runs:  length | sort key, behind its length | row, behind its length
type longestRuns struct{}

func (longestRuns) OfRows(rows []multiset.Entry) ([]byte, error) {
	var runs []multiset.Entry
	for _, e := range rows {
		switch last := len(runs) - 1; {
		case types.KeyIsNull(e.SortKey):
		case last >= 0 && bytes.Equal(runs[last].SortKey, e.SortKey):
			runs[last].Copies += e.Copies
		case last < 2:
			runs = append(runs, e)
		default:
			if runs[2].Copies > runs[1].Copies {
				runs[1] = runs[2]
			}
			runs[2] = e
		}
	}
	var summary []byte
	for _, run := range runs {
		summary = opstate.AppendNumber(summary, run.Copies)
		summary = opstate.AppendString(summary, run.SortKey)
		summary = opstate.AppendString(summary, run.Row)
	}
	return summary, nil
}

func (l longestRuns) Merge(summaries [][]byte) ([]byte, error) {
	runs, err := l.decode(summaries...)
	if err != nil {
		return nil, err
	}
	return l.OfRows(runs)
}

func (longestRuns) decode(summaries ...[]byte) (runs []multiset.Entry, err error) {
	var fields opstate.FieldReader
	runs = make([]multiset.Entry, 0, 3*len(summaries))
	for _, summary := range summaries {
		for fields.Rest = summary; len(fields.Rest) > 0; {
			runs = append(runs, multiset.Entry{Copies: fields.Number(), SortKey: fields.Bytes(), Row: fields.Bytes()})
		}
	}
	return runs, fields.Err
}

// commonest returns the first row of the first longest run, if there is one.
func (l longestRuns) commonest(summary []byte) (row [][]byte, err error) {
	runs, err := l.decode(summary)
	var longest int64
	for _, run := range runs {
		if run.Copies > longest {
			longest = run.Copies
			row = [][]byte{run.Row}
		}
	}
	return row, err
}

// distinctTotals summarizes the inputs of an aggregate such as sum(DISTINCT), which takes the first row with each
// sort key. The first row of a summary is kept apart from its state, because an earlier row may have its key.
//
//	first sort key | first row | last sort key, each behind its length | the state of the later distinct rows
type distinctTotals struct {
	merger  agg.Merger
	decoder *opstate.RowDecoder
}

type distinctTotal struct{ firstKey, firstRow, lastKey, state []byte }

// The groups of a distinctTotals' merger.
const (
	totalGroup int32 = iota
	spareGroup
)

func (d distinctTotals) OfRows(rows []multiset.Entry) ([]byte, error) {
	parts := make([]distinctTotal, len(rows))
	for i, e := range rows {
		parts[i] = distinctTotal{firstKey: e.SortKey, firstRow: e.Row, lastKey: e.SortKey}
	}
	return d.join(parts)
}

func (d distinctTotals) Merge(summaries [][]byte) (_ []byte, err error) {
	parts := make([]distinctTotal, len(summaries))
	for i, summary := range summaries {
		parts[i], err = decodeDistinctTotal(summary)
		if err != nil {
			return nil, err
		}
	}
	return d.join(parts)
}

func decodeDistinctTotal(summary []byte) (distinctTotal, error) {
	fields := opstate.FieldReader{Rest: summary}
	total := distinctTotal{firstKey: fields.Bytes(), firstRow: fields.Bytes(), lastKey: fields.Bytes()}
	total.state = fields.Rest
	return total, fields.Err
}

// join adds the parts up in no particular order, which an invertible accumulator allows.
func (d distinctTotals) join(parts []distinctTotal) ([]byte, error) {
	d.merger.Reset(totalGroup)
	var rows [][]byte
	for i, part := range parts {
		if i > 0 && !bytes.Equal(parts[i-1].lastKey, part.firstKey) {
			rows = append(rows, part.firstRow)
		}
		if len(part.state) > 0 {
			if err := agg.MergeState(d.merger, totalGroup, spareGroup, part.state); err != nil {
				return nil, err
			}
		}
	}
	args, err := d.decoder.Decode(rows)
	if err != nil {
		return nil, err
	}
	d.merger.Update(args, dense.Sequence[int32](len(rows)), slices.Repeat([]int32{totalGroup}, len(rows)), nil)
	summary := opstate.AppendString(nil, parts[0].firstKey)
	summary = opstate.AppendString(summary, parts[0].firstRow)
	summary = opstate.AppendString(summary, parts[len(parts)-1].lastKey)
	return d.merger.AppendState(summary, totalGroup), nil
}
