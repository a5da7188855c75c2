package stream

import (
	"github.com/freshet-db/freshet/db/expr/agg"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// aggregate folds changes into their groups. At a flush it computes the row of each changed
// group, and replaces the one it last emitted if they differ. A group without rows shows nothing,
// unless there is no GROUP BY. A result that fails is NULL and a view error, even over a source,
// since no one row is at fault and later rows may cure it.
//
// State table 0 has an entry for each group:
//
//	vnode | group key  ->  rows | group values | emitted row | failures | accumulators
//
// The group values are spelled as in the row that started the group. Table 1+i belongs to call i:
// see sortedInput, and distinctInput for the first of the DISTINCT calls that share it. A settled
// aggregate has one more call, whose input is the group values, and shows the first spelling there.
type aggregate struct {
	site
	cache *cache
	table stateTable
	// By group: its number of rows, encoded values, last emitted row, and that row's failures.
	sizes                     []int64
	values, emitted, failures blobs

	calls    []*aggregateCall
	distinct []*distinctInput
	// spellings is nil unless the aggregate is settled.
	spellings *bags
	// selections has an element for each FILTER in use.
	selections []*selection
	started    bool

	valueDecoder *rowDecoder
	emitter      *rowEmitter
	results      *types.Vector
	scratch      []byte
}

func newAggregate(s site) (*aggregate, error) {
	a := &aggregate{
		site:         s,
		cache:        s.newKeyedCache(),
		table:        s.openTable(0),
		valueDecoder: newFullDecoder(s.node.Types[:len(s.node.Aggregate.GroupBy)]),
		emitter:      newRowEmitter(s, s.node.Types),
		results:      newBytes(),
	}
	for i, spec := range s.node.Aggregate.Calls {
		if err := a.addCall(spec, s.layout(1+i), 1+i); err != nil {
			return nil, err
		}
	}
	if spec := s.node.Aggregate; spec.Settled {
		if err := a.addCall(plan.AggregateCall{Name: "count", Type: types.Int64}, plan.CallAccumulator, 0); err != nil {
			return nil, err
		}
		a.spellings = newBags(a.cache, a.openTable(len(a.calls)))
		a.calls[len(spec.Calls)].sorted = newSortedInput(s, a.spellings, plan.AggregateCall{}, spec.GroupBy)
	}
	return a, nil
}

func (a *aggregate) global() bool { return len(a.node.Aggregate.GroupBy) == 0 }

func (a *aggregate) push(_ int, c *types.Chunk) error {
	groups, err := a.locate(c)
	if err != nil {
		return err
	}
	values := c.Select(a.node.Aggregate.GroupBy)
	for row, group := range groups {
		if a.sizes[group] == 0 {
			a.scratch = types.AppendRow(a.scratch[:0], values, row)
			a.values.set(group, a.scratch)
		}
		a.sizes[group] += c.Op(row).Weight()
		a.cache.markDirty(group)
	}
	for _, s := range a.selections {
		s.choose(c, groups)
	}
	for _, call := range a.calls {
		switch {
		case call.sorted != nil:
			call.sorted.apply(c, call.selection)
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
	groups, fresh := a.cache.find(c, a.node.Aggregate.GroupBy, a.node.Aggregate.Distribution)
	if len(fresh) == 0 {
		return groups, nil
	}
	a.sizes = extend(a.sizes, a.cache.len(), 0)
	for _, call := range a.calls {
		call.grow(a.cache.len())
	}
	for _, row := range fresh {
		if err := a.load(groups[row]); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func (a *aggregate) load(group int32) error {
	value, found, err := a.cache.get(a.table, group)
	if err != nil {
		return err
	}
	if !found {
		for _, call := range a.calls {
			if call.sorted != nil {
				call.sorted.bags.roots[group] = 0
			}
		}
		return nil
	}
	fields := fieldReader{rest: value}
	a.sizes[group] = fields.number()
	a.values.set(group, fields.string())
	a.emitted.set(group, fields.string())
	if failures := fields.string(); len(failures) > 0 {
		a.failures.set(group, failures)
	}
	for _, call := range a.calls {
		if fields.err != nil {
			break
		}
		if call.sorted != nil {
			fields.err = call.sorted.bags.load(group)
		} else {
			fields.rest, fields.err = call.accumulator.LoadState(fields.rest, group)
		}
	}
	return fields.err
}

func (a *aggregate) flush() error {
	if err := a.start(); err != nil {
		return err
	}
	for dirty := a.cache.takeDirty(); len(dirty) > 0; {
		n := min(len(dirty), a.host.ChunkRows())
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
	if a.started || !a.global() || !a.host.Owns(0) {
		return nil
	}
	a.started = true
	groups, err := a.locate(&types.Chunk{Rows: 1})
	if err != nil {
		return err
	}
	if a.emitted.get(groups[0]) == nil {
		a.cache.markDirty(groups[0])
	}
	return nil
}

func (a *aggregate) flushGroups(groups []int32) error {
	if err := a.interrupted(); err != nil {
		return err
	}
	var shown []int32
	for _, group := range groups {
		invariant(a.sizes[group] >= 0, "retracted a row that was never inserted")
		if a.sizes[group] > 0 || a.global() {
			shown = append(shown, group)
		} else if err := a.remove(group); err != nil {
			return err
		}
	}
	failures, err := a.compute(shown)
	if err != nil {
		return err
	}
	for i, group := range shown {
		if err := a.show(group, a.results.Bytes(i), failures[i]); err != nil {
			return err
		}
		a.write(group)
	}
	return nil
}

// compute encodes the groups' rows into results, and returns their failures.
func (a *aggregate) compute(groups []int32) ([][]byte, error) {
	values, failures := make([][]byte, len(groups)), make([][]byte, len(groups))
	for i, group := range groups {
		values[i] = a.values.get(group)
		if a.spellings != nil {
			values[i] = a.spellings.row(a.spellings.at(group, current, 0))
		}
	}
	columns, err := a.valueDecoder.decode(values)
	if err != nil {
		return nil, err
	}
	for number, call := range a.calls[:len(a.node.Aggregate.Calls)] {
		column := types.NewVector(call.spec.Result, len(groups))
		for i, group := range groups {
			accumulator, slot := call.accumulator, group
			if call.sorted != nil {
				if err := call.sorted.replay(group, accumulator); err != nil {
					return nil, err
				}
				slot = 0
			}
			if failure := accumulator.Result(slot, column); failure != nil {
				failures[i] = appendFailure(failures[i], number, failure)
			}
		}
		columns = append(columns, column)
	}
	types.EncodeRows(a.results, columns, len(groups))
	return failures, nil
}

// show replaces a group's row and failures. A nil row is none.
func (a *aggregate) show(group int32, row, failures []byte) error {
	if old := a.failures.get(group); string(old) != string(failures) {
		if err := a.reportFailures(old, -1); err != nil {
			return err
		}
		if err := a.reportFailures(failures, 1); err != nil {
			return err
		}
		a.failures.set(group, failures)
	}
	old := a.emitted.get(group)
	if string(old) == string(row) {
		return nil
	}
	a.emitted.set(group, row)
	return a.emitter.replace(old, a.emitted.get(group))
}

func appendFailure(dst []byte, call int, failure *sqlerr.Error) []byte {
	dst = appendNumber(dst, int64(call))
	return appendString(appendString(dst, []byte(failure.Code)), []byte(failure.Message))
}

func (a *aggregate) reportFailures(failures []byte, count int64) error {
	fields := fieldReader{rest: failures}
	for len(fields.rest) > 0 {
		call, code, message := fields.number(), fields.string(), fields.string()
		if call < 0 || call >= int64(len(a.calls)) {
			fields.fail()
		}
		if fields.err == nil {
			a.report(a.describeCall(a.node.Aggregate.Calls[call]), &sqlerr.Error{Code: sqlerr.Code(code), Message: string(message)}, count)
		}
	}
	return fields.err
}

func (a *aggregate) write(group int32) {
	value := appendString(appendNumber(a.scratch[:0], a.sizes[group]), a.values.get(group))
	value = appendString(appendString(value, a.emitted.get(group)), a.failures.get(group))
	for _, call := range a.calls {
		if call.sorted != nil {
			call.sorted.bags.flush(group)
		} else {
			value = call.accumulator.AppendState(value, group)
		}
	}
	a.scratch = value
	a.table.put(a.cache.prefix(group), value, a.cache.timeOf(group))
	a.cache.settle(group, false)
}

func (a *aggregate) remove(group int32) error {
	for _, call := range a.calls {
		if call.sorted != nil {
			call.sorted.bags.flush(group)
		} else {
			call.accumulator.Reset(group)
		}
	}
	if a.emitted.get(group) != nil {
		a.table.Delete(a.cache.prefix(group))
	}
	a.values.set(group, nil)
	a.cache.settle(group, true)
	return a.show(group, nil, nil)
}

func (a *aggregate) shrink(share float64) {
	for _, d := range a.distinct {
		d.shrink(share)
	}
	kept, shrunk := a.cache.shrink(share)
	for _, call := range a.calls {
		if call.sorted != nil {
			call.sorted.bags.follow(kept, shrunk)
		} else if shrunk {
			call.accumulator = retainGroups(call.spec, call.accumulator, kept)
		}
	}
	if shrunk {
		a.sizes = pick(a.sizes, kept)
		a.values.retain(kept)
		a.emitted.retain(kept)
		a.failures.retain(kept)
	}
}

// retainGroups returns an accumulator of only the given groups, renumbered in that order.
func retainGroups(spec agg.Spec, old agg.Accumulator, kept []int32) agg.Accumulator {
	fresh, err := agg.New(spec)
	invariant(err == nil, "an aggregate could be built only once")
	fresh.Grow(len(kept))
	var state []byte
	for group, from := range kept {
		// An accumulator may keep slices of the state it loads, so the buffer is never reused.
		state = old.AppendState(state[len(state):], from)
		_, err := fresh.LoadState(state, int32(group))
		invariant(err == nil, "an accumulator refused its own state")
	}
	return fresh
}

func (a *aggregate) memoryBytes() int64 {
	total := a.cache.memoryBytes() + 8*int64(cap(a.sizes)) + a.values.memoryBytes() + a.emitted.memoryBytes() + a.failures.memoryBytes()
	for _, call := range a.calls {
		total += int64(call.accumulator.SizeBytes())
		if call.sorted != nil {
			total += call.sorted.bags.memoryBytes()
		}
	}
	for _, d := range a.distinct {
		total += d.memoryBytes()
	}
	return total
}
