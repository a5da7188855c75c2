package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// distinctInput serves the DISTINCT calls that have the same arguments, with one look-up for all.
// It counts, for each call, the rows of a group that have each value and pass its FILTER. The call
// gets the value when that count leaves zero, and loses it when the count returns to zero.
// Over an append-only input counts stop at one, so a repeated value writes nothing. State:
//
//	vnode | group key | value key  ->  for each call: count | spelling
//
// The spelling is the value as the call was given it: a sum that got 2.50 must lose 2.50, even if
// the last copy to go is 2.5. It is empty where that cannot matter.
//
// Example:
//
//	CREATE TABLE sales (item text)
//	SELECT count(DISTINCT item) FROM sales
//
//	sales +(lamp) +(lamp) +(desk)  =>  +(2)
//	sales -(lamp)                  =>  nothing
//	sales -(lamp)                  =>  -(2) +(1)
type distinctInput struct {
	cache        *opstate.Cache
	table        opstate.Backing
	args, key    []int
	distribution []int
	appendOnly   bool
	// varies says that equal arguments may be spelled differently.
	varies  bool
	calls   []*aggregateCall
	decoder *opstate.RowDecoder

	// counts and spellings have an element for each entry and call.
	counts    []int64
	spellings opstate.Blobs

	// rows and groups are the results of findCrossings.
	rows, groups []int32
	value        []byte
}

func newDistinctInput(ctx operatorContext, table opstate.Backing, args []int) *distinctInput {
	input := ctx.node.Inputs[0]
	columns := dense.Pick(input.Types, args)
	return &distinctInput{
		cache:        ctx.newCache(),
		table:        table,
		args:         args,
		key:          slices.Concat(ctx.node.Aggregate.GroupBy, args),
		distribution: ctx.node.Aggregate.Distribution,
		appendOnly:   input.AppendOnly,
		varies:       slices.ContainsFunc(columns, hasSpellings),
		decoder:      opstate.NewFullDecoder(columns),
	}
}

// hasSpellings reports whether equal values of a type may differ in their exact encoding.
func hasSpellings(t types.Type) bool {
	return t.Layout() != types.LayoutInt && t.Kind != types.KindText && t.Kind != types.KindBytea && t.Kind != types.KindUUID && t.Kind != types.KindEnum
}

func (d *distinctInput) add(call *aggregateCall) { d.calls = append(d.calls, call) }

// slot returns the index in counts and spellings of an entry and a call.
func (d *distinctInput) slot(id int32, call int) int32 { return id*int32(len(d.calls)) + int32(call) }

func (d *distinctInput) apply(c *types.Chunk) error {
	ids, fresh := d.cache.Find(c, d.key, d.distribution)
	d.counts = dense.Extend(d.counts, d.cache.Len()*len(d.calls), 0)
	for _, row := range fresh {
		d.cache.MarkClean(ids[row], true)
	}
	if err := d.cache.Load(d.table, ids, fresh, d.load); err != nil {
		return err
	}
	args := c.Select(d.args)
	for i, call := range d.calls {
		d.findCrossings(c, ids, i)
		switch {
		case len(d.rows) == 0:
		case d.varies && !d.appendOnly && call.spec.Name != "count":
			if err := d.updateAsSpelled(c, ids, i); err != nil {
				return err
			}
		default:
			call.accumulator.Update(args, d.rows, d.groups, c.Ops)
		}
	}
	return nil
}

// findCrossings counts a chunk for one call, and lists the rows at which a count leaves or reaches zero.
func (d *distinctInput) findCrossings(c *types.Chunk, ids []int32, call int) {
	chosen := d.calls[call].selection
	d.rows = d.rows[:0]
	d.groups = d.groups[:0]
	for i, row := range chosen.rows {
		count := &d.counts[d.slot(ids[row], call)]
		if d.appendOnly && *count > 0 {
			continue
		}
		weight := c.Op(int(row)).Weight()
		*count += weight
		d.cache.MarkDirty(ids[row])
		if crossedZero(*count, weight) {
			d.rows = append(d.rows, row)
			d.groups = append(d.groups, chosen.groups[i])
		}
	}
}

// updateAsSpelled applies the crossings so that each retraction carries what was inserted.
func (d *distinctInput) updateAsSpelled(c *types.Chunk, ids []int32, call int) error {
	args := c.Select(d.args)
	values := make([][]byte, len(d.rows))
	var ops opList
	for i, row := range d.rows {
		slot := d.slot(ids[row], call)
		op := c.Op(int(row))
		if op.Weight() > 0 {
			d.value = types.AppendRow(d.value[:0], args, int(row))
			d.spellings.Set(slot, d.value)
		}
		values[i] = d.spellings.Get(slot)
		if op.Weight() < 0 {
			d.spellings.Set(slot, nil)
		}
		ops.add(op)
	}
	spelled, err := d.decoder.Decode(values)
	if err != nil {
		return err
	}
	d.calls[call].accumulator.Update(spelled, dense.Sequence[int32](len(values)), d.groups, ops.ops)
	return nil
}

func (d *distinctInput) load(id int32, value []byte) error {
	d.cache.MarkClean(id, false)
	fields := opstate.FieldReader{Rest: value}
	for call := range d.calls {
		d.counts[d.slot(id, call)] = fields.Number()
		if spelling := fields.Bytes(); len(spelling) > 0 {
			d.spellings.Set(d.slot(id, call), spelling)
		}
	}
	return fields.Err
}

func (d *distinctInput) flush() {
	for _, id := range d.cache.TakeDirty() {
		var total int64
		d.value = d.value[:0]
		for call := range d.calls {
			slot := d.slot(id, call)
			total += d.counts[slot]
			d.value = opstate.AppendNumber(d.value, d.counts[slot])
			d.value = opstate.AppendString(d.value, d.spellings.Get(slot))
		}
		if total > 0 {
			d.table.Put(d.cache.Prefix(id), d.value, d.cache.TimeOf(id))
		} else if !d.cache.IsVacant(id) {
			d.table.Delete(d.cache.Prefix(id))
		}
		d.cache.MarkClean(id, total == 0)
	}
}

func (d *distinctInput) shrink(share float64) {
	kept, shrunk := d.cache.Shrink(share)
	if !shrunk {
		return
	}
	slots := make([]int32, 0, len(kept)*len(d.calls))
	for _, id := range kept {
		for call := range d.calls {
			slots = append(slots, d.slot(id, call))
		}
	}
	d.counts = dense.Pick(d.counts, slots)
	d.spellings.Retain(slots)
}

func (d *distinctInput) memoryBytes() int64 {
	return d.cache.MemoryBytes() + 8*int64(cap(d.counts)) + d.spellings.MemoryBytes()
}
