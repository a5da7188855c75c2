package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// distinctInput serves the DISTINCT calls that have the same arguments, with one look-up for all.
// It counts, for each call, the rows of a group that pass its FILTER with each value. The call
// gets the value when that count leaves zero, and loses it when the count returns to zero.
// Over an append-only input counts stop at one, so a repeated value writes nothing. State:
//
//	vnode | group key | value key  ->  for each call: count | the value as the call was given it
//
// The last is empty unless equal values can be spelled differently and the call can tell.
type distinctInput struct {
	cache              *cache
	table              stateTable
	args, key          []int
	distribution       []int
	appendOnly, varies bool
	calls              []*aggregateCall
	decoder            *rowDecoder

	// counts and spellings have an element for each entry and call.
	counts    []int64
	spellings blobs

	rows, groups []int32
	value        []byte
}

func newDistinctInput(s site, table stateTable, args []int) *distinctInput {
	input := s.node.Inputs[0]
	columns := pick(input.Types, args)
	return &distinctInput{
		cache:        s.newKeyedCache(),
		table:        table,
		args:         args,
		key:          slices.Concat(s.node.Aggregate.GroupBy, args),
		distribution: s.node.Aggregate.Distribution,
		appendOnly:   input.AppendOnly,
		varies:       slices.ContainsFunc(columns, hasSpellings),
		decoder:      newFullDecoder(columns),
	}
}

// hasSpellings reports whether equal values of a type may differ in their exact encoding.
func hasSpellings(t types.Type) bool {
	return t.Layout() != types.LayoutInt && t.Kind != types.KindText && t.Kind != types.KindBytea && t.Kind != types.KindUUID
}

func (d *distinctInput) add(call *aggregateCall) { d.calls = append(d.calls, call) }

func (d *distinctInput) slot(id int32, call int) int32 { return id*int32(len(d.calls)) + int32(call) }

func (d *distinctInput) apply(c *types.Chunk) error {
	ids, fresh := d.cache.find(c, d.key, d.distribution)
	d.counts = extend(d.counts, d.cache.len()*len(d.calls), 0)
	for _, row := range fresh {
		if err := d.load(ids[row]); err != nil {
			return err
		}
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

// findCrossings counts a chunk for one call, and leaves in rows and groups the changes that it gets.
func (d *distinctInput) findCrossings(c *types.Chunk, ids []int32, call int) {
	chosen := d.calls[call].selection
	d.rows, d.groups = d.rows[:0], d.groups[:0]
	for i, row := range chosen.rows {
		count := &d.counts[d.slot(ids[row], call)]
		if d.appendOnly && *count > 0 {
			continue
		}
		weight := c.Op(int(row)).Weight()
		*count += weight
		d.cache.markDirty(ids[row])
		if crossedZero(*count, weight) {
			d.rows, d.groups = append(d.rows, row), append(d.groups, chosen.groups[i])
		}
	}
}

// updateAsSpelled applies the crossings so that each retraction carries what was inserted.
func (d *distinctInput) updateAsSpelled(c *types.Chunk, ids []int32, call int) error {
	args := c.Select(d.args)
	values := make([][]byte, len(d.rows))
	var ops opList
	for i, row := range d.rows {
		slot, op := d.slot(ids[row], call), c.Op(int(row))
		if op.Weight() > 0 {
			d.value = types.AppendRow(d.value[:0], args, int(row))
			d.spellings.set(slot, d.value)
		}
		values[i] = d.spellings.get(slot)
		if op.Weight() < 0 {
			d.spellings.set(slot, nil)
		}
		ops.add(op)
	}
	spelled, err := d.decoder.decode(values)
	if err != nil {
		return err
	}
	d.calls[call].accumulator.Update(spelled, sequence[int32](len(values)), d.groups, ops.ops)
	return nil
}

func (d *distinctInput) load(id int32) error {
	value, found, err := d.cache.get(d.table, id)
	if !found {
		d.cache.settle(id, true)
		return err
	}
	fields := fieldReader{rest: value}
	for call := range d.calls {
		d.counts[d.slot(id, call)] = fields.number()
		if spelling := fields.string(); len(spelling) > 0 {
			d.spellings.set(d.slot(id, call), spelling)
		}
	}
	return fields.err
}

func (d *distinctInput) flush() {
	for _, id := range d.cache.takeDirty() {
		var total int64
		d.value = d.value[:0]
		for call := range d.calls {
			slot := d.slot(id, call)
			total += d.counts[slot]
			d.value = appendString(appendNumber(d.value, d.counts[slot]), d.spellings.get(slot))
		}
		if total > 0 {
			d.table.put(d.cache.prefix(id), d.value, d.cache.timeOf(id))
		} else if !d.cache.entries[id].vacant {
			d.table.Delete(d.cache.prefix(id))
		}
		d.cache.settle(id, total == 0)
	}
}

func (d *distinctInput) shrink(share float64) {
	kept, shrunk := d.cache.shrink(share)
	if !shrunk {
		return
	}
	slots := make([]int32, 0, len(kept)*len(d.calls))
	for _, id := range kept {
		for call := range d.calls {
			slots = append(slots, d.slot(id, call))
		}
	}
	d.counts = pick(d.counts, slots)
	d.spellings.retain(slots)
}

func (d *distinctInput) memoryBytes() int64 {
	return d.cache.memoryBytes() + 8*int64(cap(d.counts)) + d.spellings.memoryBytes()
}
