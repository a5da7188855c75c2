// Package analytic computes how the results of window functions change when a partition does.
//
// The changed rows cut a partition into runs of rows that both of its versions have. For each run, every call
// gives a verdict: its results there are the same in both versions, or differ, or it cannot tell. A run that is in
// doubt is cut into smaller ones. Only the changed rows, and the runs whose results differ, are computed.
// A verdict takes a few seeks and summaries of pages, however long the run. So a change costs the result rows
// that it alters, and a logarithm of the partition.
//
// For sum(v) OVER (ORDER BY k), with k and v in parentheses:
//
//	old  (1, 5) (2, 1)        (4, 2) (5, 3)
//	new  (1, 5) (2, 1) (3, 0) (4, 2) (5, 3)
//
// The frames of the first run hold no changed row. Those of the second share all rows up to its start, and these
// sum to 8 in both versions. So only the new row is computed.
//
// Rows are read and computed a batch at a time, so memory does not grow with the partition.
package analytic

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// Context is what a Window needs of its operator.
type Context struct {
	Eval *expr.Context
	// ChunkRows is the most rows to compute at once.
	ChunkRows   int
	Interrupted func() error
	// Emit inserts copies of an encoded output row, or retracts them. It may keep the row.
	Emit func(row []byte, weight int64) error
	// Fail counts a result that fails, or with a weight of -1 takes one back.
	Fail func(call plan.AggregateCall, failure *sqlerr.Error, weight int64)
}

// A Window is the calls of one plan node.
type Window struct {
	ctx     Context
	spec    *plan.Window
	columns []types.Type
	calls   []call
	facets  facets
	decoder *opstate.RowDecoder
	// valueBounds counts the frame bounds that have a RANGE offset.
	valueBounds int

	// partition and output serve one partition at a time.
	partition partition
	output    output
}

// A call is one window function, or one aggregate over a frame.
type call interface {
	// compute appends the result of each row of a span, which is NULL if it calls fail.
	compute(v *view, rows dense.Span, into *types.Vector, fail func(*sqlerr.Error))
	// compare judges the results of a run. It may say differ of results that do not, but never same of any that do.
	compare(p *partition, r run) verdict
}

// The verdicts are ordered so that the greatest of several is the one that holds for them all.
type verdict int

const (
	same verdict = iota
	inDoubt
	differ
)

func sameIf(equal bool) verdict {
	if equal {
		return same
	}
	return differ
}

// unlimited is more rows than any partition has, and small enough to add to itself.
const unlimited = 1 << 60

// New prepares the calls of a Window node.
func New(node *plan.Node, ctx Context) (*Window, error) {
	columns := node.Inputs[0].Types
	w := &Window{ctx: ctx, spec: node.Window, columns: columns, decoder: opstate.NewFullDecoder(columns)}
	for _, planned := range w.spec.Calls {
		c, err := w.newCall(planned)
		if err != nil {
			return nil, err
		}
		w.calls = append(w.calls, c)
	}
	w.facets.decoder = opstate.NewRowDecoder(columns, w.facets.columns)
	w.output = output{window: w, encoded: dense.NewBytes()}
	return w, nil
}

func (w *Window) newCall(planned plan.WindowCall) (call, error) {
	switch planned.Name {
	case "row_number":
		return rowNumber{}, nil
	case "rank":
		return rank{}, nil
	case "percent_rank":
		return share{}, nil
	case "cume_dist":
		return share{throughPeers: true}, nil
	case "dense_rank":
		return denseRank{w.groupTally()}, nil
	case "ntile":
		return ntile{column: planned.Args[0], values: w.valueTally(planned.Args[0])}, nil
	case "lag", "lead":
		return w.newNeighbour(planned), nil
	case "first_value", "last_value", "nth_value":
		return w.newPick(planned)
	default: // package agg refuses a name that it does not know
		return w.newAggregate(planned)
	}
}

// Summarizer returns what the partitions' sets must be given, which is nil if no call needs summaries.
func (w *Window) Summarizer() multiset.Summarizer {
	if len(w.facets.all) == 0 {
		return nil
	}
	return &w.facets
}

// EmitChanges emits the difference between the output of a partition's two versions.
func (w *Window) EmitChanges(sets *multiset.Sets, id int32) error {
	p := &w.partition
	p.open(w, sets, id)
	defer p.close()
	var done multiset.Pair
	for _, r := range p.runs {
		w.output.add(done, r.at)
		w.addDiffering(r)
		done = r.end()
	}
	w.output.add(done, p.sizes())
	w.output.flush()
	return p.err
}

// addDiffering gives the output those rows of a run whose results may differ.
func (w *Window) addDiffering(r run) {
	if r.rows == 0 || w.partition.err != nil {
		return
	}
	few := w.fewRows()
	switch v := w.compare(r); {
	case v == same:
		return
	case v == differ || r.rows <= few:
		w.output.addRun(r)
		return
	}
	// A change mostly reaches only the rows near it. Trying ever wider margins reads no page far from those.
	for margin := few; 2*margin < r.rows; margin *= 4 {
		middle := r.part(margin, r.rows-margin)
		if v := w.compare(middle); v != inDoubt {
			w.addDiffering(r.part(0, margin))
			if v == differ {
				w.output.addRun(middle)
			}
			w.addDiffering(r.part(r.rows-margin, r.rows))
			return
		}
	}
	w.addDiffering(r.part(0, r.rows/2))
	w.addDiffering(r.part(r.rows/2, r.rows))
}

func (w *Window) compare(r run) verdict {
	all := same
	for i := 0; i < len(w.calls) && all != differ; i++ {
		all = max(all, w.calls[i].compare(&w.partition, r))
	}
	return all
}

// fewRows is the length of a run that is cheaper to compute than to cut up.
func (w *Window) fewRows() int64 { return max(int64(w.ctx.ChunkRows)/512, 1) }

// worthSummaries reports whether a run takes longer to compute than to judge by summaries.
func (w *Window) worthSummaries(r run) bool { return r.rows > int64(w.ctx.ChunkRows)/64 }
