package analytic

import (
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// batchBytes is about the most that the rows of a batch or a segment may take.
const batchBytes = 1 << 20

// output gathers neighbouring rows of a partition into a batch. It retracts the batch's old output rows and inserts
// its new ones, but for those that both have.
type output struct {
	window *Window
	batch  spans
	// rows and weights net the output of a batch, whose size so far is in bytes.
	rows    opstate.KeyIndex
	weights []int64
	bytes   int

	encoded *types.Vector
	ids     []int32
}

// room returns how many more rows the batch can take.
func (o *output) room() int64 {
	most := max(min(o.window.ctx.ChunkRows, batchBytes/o.window.partition.widestRow), 1)
	return int64(most) - max(o.batch[old].Len(), o.batch[current].Len())
}

func (o *output) addRun(r run) { o.add(r.at, r.end()) }

// add takes the rows from one position to another in each version. They must follow all that it was given before.
func (o *output) add(from, to multiset.Pair) {
	for from != to && o.window.partition.err == nil {
		if from != o.batch.ends() || o.room() <= 0 {
			o.flush()
			o.batch = between(from, from)
		}
		room := o.room()
		for v := range from {
			from[v] = min(from[v]+room, to[v])
			o.batch[v].End = from[v]
		}
	}
}

func (o *output) flush() {
	p := &o.window.partition
	for v, weight := range [2]int64{old: -1, current: 1} {
		for rest := o.batch[v]; rest.Len() > 0 && p.err == nil; {
			seg, rows := p.views[v].firstOf(rest)
			o.compute(&p.views[v], seg, rows, weight)
			rest.Start = rows.End
			// Only rows that are wider than was known, or wide results, overfill a batch.
			if o.bytes > 8*batchBytes {
				o.emit()
			}
		}
	}
	o.emit()
	o.batch = spans{}
}

// compute counts the output for some rows of a segment, and reports its failures, with a weight.
func (o *output) compute(v *view, seg *segment, rows dense.Span, weight int64) {
	w := o.window
	columns := seg.Columns[:len(seg.Columns):len(seg.Columns)]
	if rows != seg.span {
		columns = seg.Take(seg.numbers(rows)).Columns
	}
	for i, c := range w.calls {
		planned := &w.spec.Calls[i]
		results := types.NewVector(planned.Type, int(rows.Len()))
		c.compute(v, rows, results, func(failure *sqlerr.Error) { w.ctx.Fail(planned.AggregateCall, failure, weight) })
		columns = append(columns, results)
	}
	v.fail(w.ctx.Interrupted())
	if v.err != nil {
		return
	}
	types.EncodeRows(o.encoded, columns, int(rows.Len()))
	o.bytes += len(o.encoded.Data)
	o.ids = o.rows.NumberAll(o.ids, o.encoded, int(rows.Len()))
	o.weights = dense.Extend(o.weights, o.rows.Len(), 0)
	for _, id := range o.ids {
		o.weights[id] += weight
	}
}

func (o *output) emit() {
	p := &o.window.partition
	for id := 0; id < len(o.weights) && p.err == nil; id++ {
		p.err = o.window.ctx.Emit(o.rows.Key(int32(id)), o.weights[id])
	}
	o.rows, o.weights, o.bytes = opstate.KeyIndex{}, o.weights[:0], 0
}
