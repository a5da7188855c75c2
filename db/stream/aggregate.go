package stream

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// aggregate maintains GROUP BY. It folds changes into their groups, and emits nothing until a flush.
// Then it computes the row of each changed group, and replaces the one it last emitted if they
// differ. A group without rows shows nothing, unless there is no GROUP BY.
//
// A result that fails is NULL and a view error, even over a source, since no one row is at fault
// and later rows may cure it.
//
// State table 0 has an entry for each group:
//
//	vnode | group key  ->  rows | group values | emitted row | failures | accumulators
//
// Table 1+i belongs to call i, if an accumulator is not enough for it: see sortedInput and distinctInput.
//
// Equal keys may be spelled differently: 2.5 and 2.50 are one group. The group values have the
// spelling of the row that started the group. If the plan is Settled, the choice must depend only on
// the rows that are present. The aggregate then has one more call, whose sortedInput is the group
// values, and shows the first spelling there.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	SELECT item, count(*), sum(price) FROM sales GROUP BY item
//
//	sales +(lamp, 10) +(lamp, 5)   =>  +(lamp, 2, 15)
//	sales -(lamp, 10)              =>  -(lamp, 2, 15) +(lamp, 1, 5)
//	sales +(desk, 70) -(desk, 70)  =>  nothing
//	sales -(lamp, 5)               =>  -(lamp, 1, 5)
type aggregate struct {
	ctx   operatorContext
	cache *opstate.Cache
	table opstate.Backing
	// By group: its number of rows, encoded values, last emitted row, and that row's failures.
	sizes                     []int64
	values, emitted, failures opstate.Blobs

	calls    []*aggregateCall
	distinct []*distinctInput
	// spellings is nil unless the aggregate is settled.
	spellings *multiset.Sets
	// selections has an element for each FILTER in use.
	selections []*selection
	// started says that a global aggregate has made sure of its one row.
	started bool

	valueDecoder *opstate.RowDecoder
	emitter      *rowEmitter
	results      *types.Vector
	scratch      []byte
}

func newAggregate(ctx operatorContext) (*aggregate, error) {
	a := &aggregate{
		ctx:          ctx,
		cache:        ctx.newCache(),
		table:        ctx.openTable(0),
		valueDecoder: opstate.NewFullDecoder(ctx.node.Types[:len(ctx.node.Aggregate.GroupBy)]),
		emitter:      newRowEmitter(ctx, ctx.node.Types),
		results:      dense.NewBytes(),
	}
	for i, spec := range ctx.node.Aggregate.Calls {
		if err := a.addCall(spec, ctx.layout(1+i), 1+i); err != nil {
			return nil, err
		}
	}
	if spec := ctx.node.Aggregate; spec.Settled {
		if err := a.addCall(plan.AggregateCall{Name: "count", Type: types.Int64}, plan.CallAccumulator, 0); err != nil {
			return nil, err
		}
		call := a.calls[len(spec.Calls)]
		call.inputs = spec.GroupBy
		if err := a.sortInputOf(call, plan.AggregateCall{}, len(a.calls)); err != nil {
			return nil, err
		}
		a.spellings = call.sorted.sets
	}
	return a, nil
}

func (a *aggregate) global() bool { return len(a.ctx.node.Aggregate.GroupBy) == 0 }

func (a *aggregate) push(_ int, c *types.Chunk) error {
	groups, err := a.locate(c)
	if err != nil {
		return err
	}
	values := c.Select(a.ctx.node.Aggregate.GroupBy)
	for row, group := range groups {
		if a.sizes[group] == 0 {
			a.scratch = types.AppendRow(a.scratch[:0], values, row)
			a.values.Set(group, a.scratch)
		}
		a.sizes[group] += c.Op(row).Weight()
		a.cache.MarkDirty(group)
	}
	for _, s := range a.selections {
		s.choose(c, groups)
	}
	for _, call := range a.calls {
		switch {
		case call.sorted != nil:
			if err := call.sorted.apply(c, call.selection); err != nil {
				return err
			}
		case !call.distinct && len(call.selection.rows) > 0:
			call.accumulator.Update(c.Select(call.inputs), call.selection.rows, call.selection.groups, c.Ops)
		}
	}
	for _, d := range a.distinct {
		if err := d.apply(c); err != nil {
			return err
		}
	}
	return nil
}

// locate returns each row's group, loaded.
func (a *aggregate) locate(c *types.Chunk) ([]int32, error) {
	groups, fresh := a.cache.Find(c, a.ctx.node.Aggregate.GroupBy, a.ctx.node.Aggregate.Distribution)
	if len(fresh) == 0 {
		return groups, nil
	}
	a.sizes = dense.Extend(a.sizes, a.cache.Len(), 0)
	for _, call := range a.calls {
		call.grow(a.cache.Len())
	}
	if err := a.cache.Load(a.table, groups, fresh, a.load); err != nil {
		return nil, err
	}
	return groups, a.loadSorted(groups, fresh)
}

// loadSorted loads the sorted calls' rows for the groups that are new to the cache.
func (a *aggregate) loadSorted(groups, fresh []int32) error {
	for _, call := range a.calls {
		if call.sorted == nil {
			continue
		}
		for _, row := range fresh {
			if a.sizes[groups[row]] == 0 {
				call.sorted.sets.MarkEmpty(groups[row])
			}
		}
		if err := call.sorted.sets.Load(groups...); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregate) load(group int32, value []byte) error {
	fields := opstate.FieldReader{Rest: value}
	a.sizes[group] = fields.Number()
	a.values.Set(group, fields.Bytes())
	a.emitted.Set(group, fields.Bytes())
	if failures := fields.Bytes(); len(failures) > 0 {
		a.failures.Set(group, failures)
	}
	for _, call := range a.calls {
		if fields.Err == nil && call.sorted == nil {
			fields.Rest, fields.Err = call.accumulator.LoadState(fields.Rest, group)
		}
	}
	return fields.Err
}

func (a *aggregate) flush() error {
	if err := a.start(); err != nil {
		return err
	}
	for dirty := a.cache.TakeDirty(); len(dirty) > 0; {
		n := min(len(dirty), a.ctx.host.ChunkRows())
		if err := a.flushGroups(dirty[:n]); err != nil {
			return err
		}
		dirty = dirty[n:]
	}
	for _, d := range a.distinct {
		d.flush()
	}
	return a.emitter.flush()
}

// start makes a global aggregate show its row even though no input has come.
func (a *aggregate) start() error {
	if a.started || !a.global() || !a.ctx.host.Owns(0) {
		return nil
	}
	a.started = true
	groups, err := a.locate(&types.Chunk{Rows: 1})
	if err != nil {
		return err
	}
	if a.emitted.Get(groups[0]) == nil {
		a.cache.MarkDirty(groups[0])
	}
	return nil
}

func (a *aggregate) flushGroups(groups []int32) error {
	if err := a.ctx.interrupted(); err != nil {
		return err
	}
	var shown []int32
	for _, group := range groups {
		invariant.Check(a.sizes[group] >= 0, "stream: retracted a row that was never inserted")
		if a.sizes[group] > 0 || a.global() {
			shown = append(shown, group)
		} else if err := a.remove(group); err != nil {
			return err
		}
	}
	held := a.ctx.host.Eval().Memory.Open()
	defer held.Close()
	for len(shown) > 0 {
		failures, err := a.compute(shown, &held)
		if err != nil {
			return err
		}
		for i, group := range shown[:len(failures)] {
			if err := a.show(group, a.results.Bytes(i), failures[i]); err != nil {
				return err
			}
			a.write(group)
		}
		shown = shown[len(failures):]
		held.Close()
	}
	return nil
}

// compute encodes the rows of the first groups into results, as many as make a chunk by their size, and returns
// the failures of each. It reserves room for large ones.
func (a *aggregate) compute(groups []int32, held *memory.Account) ([][]byte, error) {
	values := make([][]byte, len(groups))
	failures := make([][]byte, len(groups))
	for i, group := range groups {
		values[i] = a.values.Get(group)
		if a.spellings != nil {
			first, err := a.spellings.At(group, multiset.Current, 0)
			if err != nil {
				return nil, err
			}
			values[i] = first.Row
		}
	}
	columns, err := a.valueDecoder.Decode(values)
	if err != nil {
		return nil, err
	}
	for number, call := range a.calls[:len(a.ctx.node.Aggregate.Calls)] {
		column := types.NewVector(call.spec.Result, len(groups))
		if err := call.prefetch(groups); err != nil {
			return nil, err
		}
		for i, group := range groups {
			before := len(column.Data)
			failure, err := call.result(group, column)
			if err == nil {
				err = reserveResult(held, len(column.Data)-before)
			}
			if err != nil {
				return nil, err
			}
			if failure != nil {
				failures[i] = appendFailure(failures[i], number, failure)
			}
			if len(column.Data) >= types.ChunkBytes {
				groups = groups[:i+1]
				break
			}
		}
		columns = append(columns, column)
	}
	types.EncodeRows(a.results, columns, len(groups))
	return failures[:len(groups)], nil
}

// show replaces a group's row and failures. A nil row is none.
func (a *aggregate) show(group int32, row, failures []byte) error {
	if old := a.failures.Get(group); string(old) != string(failures) {
		if err := a.reportFailures(old, -1); err != nil {
			return err
		}
		if err := a.reportFailures(failures, 1); err != nil {
			return err
		}
		a.failures.Set(group, failures)
	}
	old := a.emitted.Get(group)
	if string(old) == string(row) {
		return nil
	}
	a.emitted.Set(group, row)
	return a.emitter.replace(old, a.emitted.Get(group))
}

func (a *aggregate) write(group int32) {
	value := opstate.AppendNumber(a.scratch[:0], a.sizes[group])
	value = opstate.AppendString(value, a.values.Get(group))
	value = opstate.AppendString(value, a.emitted.Get(group))
	value = opstate.AppendString(value, a.failures.Get(group))
	for _, call := range a.calls {
		if call.sorted != nil {
			call.sorted.sets.Flush(group)
		} else {
			value = call.accumulator.AppendState(value, group)
		}
	}
	a.scratch = value
	a.table.Put(a.cache.Prefix(group), value, a.cache.TimeOf(group))
	a.cache.MarkClean(group, false)
}

// remove retracts and deletes a group that has lost its last row.
func (a *aggregate) remove(group int32) error {
	for _, call := range a.calls {
		if call.sorted != nil {
			call.sorted.sets.Flush(group)
		} else {
			call.accumulator.Reset(group)
		}
	}
	if a.emitted.Get(group) != nil {
		a.table.Delete(a.cache.Prefix(group))
	}
	a.values.Set(group, nil)
	a.cache.MarkClean(group, true)
	return a.show(group, nil, nil)
}
