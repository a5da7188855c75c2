package stream

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// sweepMicros is how often the rows that a wavering reading has left behind for good are deleted.
const sweepMicros = int64(time.Hour / time.Microsecond)

// clockFilter maintains a comparison of a column with a reading of the clock. A row is ahead of the
// clock until the reading passes its value, and the filter passes either those rows or the others.
//
// State table 0 has only the rows that are ahead, in the order in which the clock will reach them.
// So a flush reads just the rows that change sides:
//
//	vnode | key of the compared value | row  ->  copies | length of the row
//
// If the reading can fall, a row stays until it is behind by the slack. Older rows never change sides
// again, so their counts need not be right.
//
// Example:
//
//	CREATE TABLE clicks (at timestamptz)
//	SELECT at FROM clicks WHERE at > now() - INTERVAL '10 minutes'
//
//	now 10:00; clicks +(09:40) +(09:55) +(10:00)  =>  +(09:55) +(10:00)
//	now 10:04                                     =>  nothing
//	now 10:05                                     =>  -(09:55)
//	now 10:06; clicks -(10:00) -(09:55)           =>  -(10:00)
type clockFilter struct {
	ctx     operatorContext
	spec    *plan.ClockFilter
	reading *reading
	table   opstate.Backing
	emitter *rowEmitter
	// Keys from edge on are ahead of the clock, and those from floor on are stored. Both leave out the vnode.
	edge, floor []byte
	// nearest has, for each vnode, a key no greater than its first from edge on, or nil if it has none.
	nearest [types.VNodes][]byte
	// recent has the entries that storage may not show yet, and places finds them by key.
	recent      []recentRow
	places      map[string]int
	recentBytes int64

	rows       *types.Vector
	vnodes     []types.VNode
	passed     []int32
	key, value []byte
}

type recentRow struct {
	key       []byte
	rowBytes  int
	copies    int64
	writtenIn uint64
}

func newClockFilter(ctx operatorContext) (*clockFilter, error) {
	f := &clockFilter{
		ctx: ctx, spec: ctx.node.ClockFilter, table: ctx.openTable(0), emitter: newRowEmitter(ctx, ctx.node.Types),
		places: map[string]int{}, rows: dense.NewBytes(),
	}
	if !f.table.StartedEmpty() {
		f.forgetNearest()
	}
	var err error
	f.reading, err = ctx.newReading(f.spec.Clock)
	return f, err
}

// forgetNearest makes the next flush read each vnode, by giving it the least of all keys.
func (f *clockFilter) forgetNearest() {
	for vnode := range f.nearest {
		if f.ctx.host.Owns(types.VNode(vnode)) {
			f.nearest[vnode] = []byte{}
		}
	}
}

// edgeOf returns the least key that is ahead of a reading.
func (f *clockFilter) edgeOf(reading types.Datum) []byte {
	key := types.AppendDatumKey(nil, f.spec.Clock.Expr.Type, reading, types.Order{})
	if f.spec.EqualIsAhead {
		return key
	}
	return opstate.PrefixEnd(key)
}

func (f *clockFilter) setClock(micros int64) error {
	reading, err := f.reading.at(micros)
	if err != nil {
		return err
	}
	f.edge = f.edgeOf(reading)
	f.floor = f.edge
	if f.spec.Clock.SlackMicros > 0 {
		reading, err = f.reading.at(micros - f.spec.Clock.SlackMicros)
		f.floor = f.edgeOf(reading)
	}
	return err
}

// start sets the clock of a new operator to that of the last checkpoint.
func (f *clockFilter) start() error {
	if f.edge != nil {
		return nil
	}
	return f.setClock(f.ctx.clock.was)
}

func (f *clockFilter) push(_ int, c *types.Chunk) error {
	if err := f.start(); err != nil {
		return err
	}
	types.EncodeRows(f.rows, c.Columns, c.Rows)
	f.vnodes = types.VNodesOf(f.vnodes[:0], c.Select(f.spec.Distribution), c.Rows)
	values := c.Columns[f.spec.Column]
	passed := f.passed[:0]
	known := len(f.recent)
	var exempt *types.Vector
	if f.spec.Unless != nil {
		exempt = c.Columns[*f.spec.Unless]
	}
	for row := range c.Rows {
		if exempt != nil && !exempt.IsNull(row) && exempt.Ints[row] != 0 {
			passed = append(passed, int32(row))
			continue
		}
		if values.IsNull(row) {
			continue
		}
		f.key = types.AppendKey(append(f.key[:0], f.vnodes[row]), values, row, types.Order{})
		ahead := bytes.Compare(f.key[1:], f.edge) >= 0
		if ahead == f.spec.Expires {
			passed = append(passed, int32(row))
		}
		if ahead {
			f.noteAhead(f.key)
		}
		if ahead || bytes.Compare(f.key[1:], f.floor) >= 0 {
			f.count(f.rows.Bytes(row), c.Op(row).Weight())
		}
	}
	if err := f.addStored(f.recent[known:]); err != nil {
		return err
	}
	f.passed = passed
	return f.ctx.emitRows(c, passed)
}

// noteAhead takes the stored key of a row that is ahead of the clock.
func (f *clockFilter) noteAhead(key []byte) {
	if nearest := &f.nearest[key[0]]; *nearest == nil || bytes.Compare(key[1:], *nearest) < 0 {
		*nearest = bytes.Clone(key[1:])
	}
}

// count changes the copies of a row, whose vnode and value are in f.key.
// An entry that it makes lacks the stored copies until addStored.
func (f *clockFilter) count(row []byte, weight int64) {
	f.key = append(f.key, row...)
	place, known := f.places[string(f.key)]
	if !known {
		place = len(f.recent)
		f.remember(recentRow{key: bytes.Clone(f.key), rowBytes: len(row)})
	}
	f.recent[place].copies += weight
	f.recent[place].writtenIn = f.ctx.host.Checkpoint()
}

func (f *clockFilter) addStored(entries []recentRow) error {
	keys := make([][]byte, len(entries))
	for i := range entries {
		keys[i] = entries[i].key
	}
	values, err := f.table.GetAll(keys)
	for i, value := range values {
		if value != nil {
			entries[i].copies += (&opstate.FieldReader{Rest: value}).Number()
		}
	}
	return err
}

func (f *clockFilter) remember(entry recentRow) {
	const overheadBytes = 96
	f.places[string(entry.key)] = len(f.recent)
	f.recent = append(f.recent, entry)
	f.recentBytes += 2*int64(len(entry.key)) + overheadBytes
}

func (f *clockFilter) flush() error {
	if err := f.start(); err != nil {
		return err
	}
	was := f.edge
	if err := f.setClock(f.ctx.clock.now); err != nil {
		return err
	}
	for _, entry := range f.recent {
		if entry.writtenIn != f.ctx.host.Checkpoint() {
			continue
		}
		invariant.Check(entry.copies >= 0 || f.spec.Clock.SlackMicros > 0, "stream: retracted a row that was never inserted")
		if entry.copies <= 0 {
			f.table.Delete(entry.key)
		} else {
			f.value = opstate.AppendNumber(f.value[:0], entry.copies)
			f.value = opstate.AppendNumber(f.value, int64(entry.rowBytes))
			f.table.Put(entry.key, f.value, opstate.Endless)
		}
	}
	if err := f.cross(was); err != nil {
		return err
	}
	if err := f.emitter.flush(); err != nil {
		return err
	}
	if err := f.sweep(); err != nil {
		return err
	}
	f.askForWake()
	return nil
}

// cross emits the rows between the edge as it was and as it is, and finds what is now nearest.
func (f *clockFilter) cross(was []byte) error {
	from := was
	to := f.edge
	weight := int64(1)
	if bytes.Compare(to, from) < 0 {
		from, to, weight = to, from, -1
		f.forgetNearest()
	}
	if f.spec.Expires {
		weight = -weight
	}
	var failure error
	// visit takes an entry from the lower edge on, and reports whether to go on to the next.
	visit := func(key []byte, rowBytes int, copies int64) bool {
		if bytes.Compare(key[1:], f.edge) >= 0 {
			f.noteAhead(key)
		}
		if bytes.Compare(key[1:], to) >= 0 {
			return false
		}
		if f.spec.Clock.SlackMicros == 0 {
			f.table.Delete(key)
		}
		failure = cmp.Or(failure, f.emitter.add(bytes.Clone(key[len(key)-rowBytes:]), weight*copies))
		return failure == nil
	}
	var due [types.VNodes]bool
	for vnode, nearest := range f.nearest {
		due[vnode] = nearest != nil && bytes.Compare(nearest, to) < 0
		if due[vnode] {
			f.nearest[vnode] = nil
		}
	}
	if err := f.scanStored(func(vnode types.VNode) bool { return due[vnode] }, from, to, visit); err != nil {
		return err
	}
	for _, entry := range f.recent {
		if due[entry.key[0]] && entry.copies > 0 && bytes.Compare(entry.key[1:], from) >= 0 {
			visit(entry.key, entry.rowBytes, entry.copies)
		}
	}
	return failure
}

// scanStored visits the entries of some vnodes from a key on that are not among the recent ones.
// Each vnode's visits are expected to end soon after the key to.
func (f *clockFilter) scanStored(due func(types.VNode) bool, from, to []byte, visit func(key []byte, rowBytes int, copies int64) bool) error {
	var fields opstate.FieldReader
	ranges := opstate.InVNodes(due, from, nil)
	for i, r := range ranges {
		ranges[i].LikelyEnd = append([]byte{r.Lower[0]}, to...)
	}
	err := f.table.ScanAll(ranges, func(_ int, key, value []byte) bool {
		if _, recent := f.places[string(key)]; recent {
			return true
		}
		fields.Rest = value
		copies := fields.Number()
		rowBytes := fields.Number()
		if rowBytes < 0 || rowBytes >= int64(len(key)) {
			fields.Fail()
		}
		return fields.Err == nil && visit(key, int(rowBytes), copies)
	})
	return cmp.Or(err, fields.Err)
}

// sweep deletes, once every sweepMicros, the rows that are behind by more than the slack.
func (f *clockFilter) sweep() error {
	if f.spec.Clock.SlackMicros == 0 || f.ctx.clock.was/sweepMicros == f.ctx.clock.now/sweepMicros {
		return nil
	}
	if len(f.floor) == 0 {
		return nil
	}
	return f.table.ScanAll(opstate.InVNodes(f.ctx.host.Owns, nil, f.floor), func(_ int, key, _ []byte) bool {
		f.table.Delete(key)
		return true
	})
}

// askForWake asks for a flush at the time when the nearest row will change sides.
func (f *clockFilter) askForWake() {
	var nearest []byte
	for _, key := range f.nearest {
		if key != nil && (nearest == nil || bytes.Compare(key, nearest) < 0) {
			nearest = key
		}
	}
	// With no row ahead, a reading that falls may still bring one back.
	if nearest != nil || f.spec.Clock.SlackMicros > 0 && (len(f.recent) > 0 || !f.table.Empty()) {
		f.reading.wakeOnceReached(nearest, func(reading types.Datum) bool {
			return nearest != nil && bytes.Compare(f.edgeOf(reading), nearest) > 0
		})
	}
}

// shrink drops the committed entries once they are the majority. It caches nothing else.
func (f *clockFilter) shrink(share float64) {
	committed := func(entry recentRow) bool { return entry.writtenIn <= f.ctx.host.Committed() }
	if len(f.recent) == 0 || share == 0 && !committed(f.recent[len(f.recent)/2]) {
		return
	}
	kept := slices.DeleteFunc(f.recent, committed)
	f.recent = nil
	f.places = map[string]int{}
	f.recentBytes = 0
	for _, entry := range kept {
		f.remember(entry)
	}
}

func (f *clockFilter) memoryBytes() int64 { return f.recentBytes }
