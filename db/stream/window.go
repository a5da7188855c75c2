package stream

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/analytic"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// window maintains window functions: it adds the result of each call to each row. At a flush, package
// analytic finds the rows of each partition whose results the changes can alter, computes their output from the
// old version and from the new, and emits the difference. A result that fails is NULL and a view error.
//
// State table 0 has a sorted multiset of the input rows for each partition. Results are not stored.
// They depend on nothing but the multiset, whose order is total, so recomputing the old ones gives
// exactly what was emitted.
//
// Example, in which a change reaches only the next row:
//
//	CREATE TABLE prices (day int, price int)
//	SELECT day, price, lag(price) OVER (ORDER BY day) FROM prices
//
//	prices +(1, 10) +(3, 30) +(4, 40)  =>  +(1, 10, NULL) +(3, 30, 10) +(4, 40, 30)
//	prices +(2, 20)                    =>  -(3, 30, 10) +(2, 20, 10) +(3, 30, 20)
//	prices -(4, 40)                    =>  -(4, 40, 30)
type window struct {
	partitions multiset.Partitions
	calls      *analytic.Window
	emitter    *rowEmitter
}

func newWindow(ctx operatorContext) (*window, error) {
	emitter := newRowEmitter(ctx, ctx.node.Types)
	calls, err := analytic.New(ctx.node, analytic.Context{
		Eval: ctx.host.Eval(), ChunkRows: ctx.host.ChunkRows(), Interrupted: ctx.interrupted, Emit: emitter.add,
		Fail: func(call plan.AggregateCall, failure *sqlerr.Error, weight int64) {
			ctx.report(ctx.describeCall(call), failure, weight)
		},
	})
	if err != nil {
		return nil, err
	}
	spec := ctx.node.Window
	sets := multiset.New(ctx.host, ctx.newCache(), ctx.openTable(0), multiset.Options{Summarizer: calls.Summarizer()})
	return &window{partitions: multiset.NewPartitions(sets, spec.PartitionBy, spec.Distribution, spec.OrderBy), calls: calls, emitter: emitter}, nil
}

func (w *window) push(_ int, c *types.Chunk) error {
	ids, err := w.partitions.Locate(c)
	if err != nil {
		return err
	}
	return w.partitions.Apply(c, ids)
}

func (w *window) flush() error {
	sets := w.partitions.Sets
	dirty := w.partitions.Cache.TakeDirty()
	if err := sets.PrefetchAround(dirty, analytic.NearbyRows); err != nil {
		return err
	}
	if err := w.partitions.FlushEach(dirty, func(id int32) error { return w.calls.EmitChanges(sets, id) }); err != nil {
		return err
	}
	return w.emitter.flush()
}

func (w *window) shrink(share float64) { w.partitions.Shrink(share) }

func (w *window) memoryBytes() int64 { return w.partitions.MemoryBytes() }
