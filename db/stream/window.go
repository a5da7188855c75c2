package stream

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// window adds the results of window calls to each row. At a flush it finds the stretches of each
// partition that the changed rows can affect, computes their output from the old version and from
// the new, and emits the difference. A result that fails is NULL and a view error.
//
// Its state is a bag for each partition. Results are not stored: they depend on nothing but the
// bag, whose order is total, so recomputing the old ones gives exactly what was emitted.
type window struct {
	site
	partitions
	calls []*windowCall
	// back and ahead are how far the calls look from a row.
	back, ahead reach
	// numbered is set if a result depends on the row's position.
	numbered bool
	// cumulative is set if a call is, and countsGroups if that call is dense_rank.
	cumulative, countsGroups bool
	prefixes                 blobs

	decoder *rowDecoder
	emitter *rowEmitter
	results *types.Vector
}

func newWindow(s site) (*window, error) {
	spec := s.node.Window
	w := &window{
		site:       s,
		partitions: newPartitions(s, spec.PartitionBy, spec.Distribution, spec.OrderBy),
		decoder:    newFullDecoder(s.node.Inputs[0].Types),
		emitter:    newRowEmitter(s, s.node.Types),
		results:    newBytes(),
	}
	for _, planned := range spec.Calls {
		call, err := w.newCall(planned)
		if err != nil {
			return nil, err
		}
		w.calls, w.cumulative = append(w.calls, call), w.cumulative || call.cumulative
	}
	if slices.ContainsFunc(w.calls, (*windowCall).hasOffsetColumn) {
		w.loaded = w.noteStoredOffsets
	}
	return w, nil
}

func (w *window) push(_ int, c *types.Chunk) error {
	ids, err := w.locate(c)
	if err != nil {
		return err
	}
	w.noteOffsets(c)
	w.apply(c, ids)
	return nil
}

// noteOffsets widens the reach to the offsets that these rows give lag and lead.
func (w *window) noteOffsets(c *types.Chunk) {
	for _, call := range w.calls {
		if !call.hasOffsetColumn() {
			continue
		}
		for row := range c.Rows {
			if offset, ok := call.offset(c, row); ok {
				w.ahead.rows, w.back.rows = max(w.ahead.rows, offset), max(w.back.rows, -offset)
			}
		}
	}
}

func (w *window) noteStoredOffsets(id int32) error {
	all, err := w.read(id, current, span{0, w.bags.size(id, current)})
	if err == nil {
		w.noteOffsets(all.Chunk)
	}
	return err
}

func (w *window) flush() error {
	if err := w.flushEach(w.emitChanges); err != nil {
		return err
	}
	return w.emitter.flush()
}

// stretch is a run of a partition's rows, by version. The rows between stretches are the same in both.
type stretch [2]span

func (w *window) emitChanges(id int32) error {
	stretches, err := w.affected(id)
	if err != nil {
		return err
	}
	for _, s := range stretches {
		if err := w.emitDifference(id, s); err != nil {
			return err
		}
	}
	return nil
}

// affected returns disjoint stretches outside which no output row changes.
func (w *window) affected(id int32) ([]stretch, error) {
	var stretches []stretch
	// end follows the last changed row, and spill counts the rows past it that the change affects.
	var end positions
	var spill int64
	endStretch := func(gap int64) {
		if last := len(stretches) - 1; last >= 0 {
			stretches[last][flushed].end = end[flushed] + min(spill, gap)
			stretches[last][current].end = end[current] + min(spill, gap)
		}
	}
	skip := func(positions, int64) bool { return true }
	err := w.bags.visitChanges(w.bags.roots[id], positions{}, skip, func(n int32, at positions) error {
		copies := w.bags.nodes[n].copies
		if copies[flushed] == copies[current] {
			return nil
		}
		before, after, err := w.influence(id, n, at)
		if gap := at[current] - end[current]; len(stretches) == 0 || spill+before < gap {
			endStretch(gap)
			before = min(before, gap)
			stretches = append(stretches, stretch{{start: at[flushed] - before}, {start: at[current] - before}})
		}
		end, spill = at.plus(copies), after
		if w.cumulative || w.numbered && end[flushed] != end[current] {
			spill = unlimited
		}
		return err
	})
	endStretch(w.bags.size(id, current) - end[current])
	return stretches, err
}

// influence returns how many rows before and after node n can see it, in either version.
func (w *window) influence(id, n int32, at positions) (before, after int64, err error) {
	for _, v := range [2]version{flushed, current} {
		own := span{0, w.bags.nodes[n].copies[v]}.shift(at[v])
		// The rows that see this one by looking ahead lie behind it.
		start, err := w.edge(id, v, &w.ahead, -1, n, own.start)
		if err != nil {
			return 0, 0, err
		}
		end, err := w.edge(id, v, &w.back, 1, n, own.end)
		if err != nil {
			return 0, 0, err
		}
		before, after = max(before, own.start-start), max(after, end-own.end)
	}
	return before, after, nil
}

func (w *window) emitDifference(id int32, s stretch) error {
	seen, err := w.seenFrom(id, s)
	if err != nil {
		return err
	}
	var rows keyIndex
	var weights []int64
	var ids []int32
	for _, v := range [2]version{flushed, current} {
		if s[v].len() == 0 {
			continue
		}
		weight := [2]int64{flushed: -1, current: 1}[v]
		if err := w.compute(id, v, s[v], seen[v], weight); err != nil {
			return err
		}
		ids = rows.numberAll(ids, w.results, int(s[v].len()))
		weights = extend(weights, rows.len(), 0)
		for _, row := range ids {
			weights[row] += weight
		}
	}
	for row, weight := range weights {
		if err := w.emitter.add(rows.key(int32(row)), weight); err != nil {
			return err
		}
	}
	return nil
}

// seenFrom returns the rows that the calls must read for a stretch, and gives the cumulative
// ones their summary of all before.
func (w *window) seenFrom(id int32, s stretch) (seen stretch, err error) {
	seen = s
	for _, v := range [2]version{flushed, current} {
		if s[v].len() == 0 {
			continue
		}
		seen[v].start, err = w.edge(id, v, &w.back, -1, w.bags.at(id, v, s[v].start), s[v].start)
		if err != nil {
			return seen, err
		}
		seen[v].end, err = w.edge(id, v, &w.ahead, 1, w.bags.at(id, v, s[v].end-1), s[v].end)
		if err != nil {
			return seen, err
		}
		if w.countsGroups {
			seen[v].start = w.bags.peersStart(id, v, w.bags.sortKey(w.bags.at(id, v, seen[v].start)))
		}
	}
	if !w.cumulative {
		return seen, nil
	}
	// Every row after a change is affected, so this stretch is the only one.
	start := min(seen[flushed].start, seen[current].start)
	seen[flushed].start, seen[current].start = start, start
	return seen, w.summarizePrefix(id, start)
}

// compute encodes the output for a span into results, and reports its failures with a weight.
func (w *window) compute(id int32, v version, target, seen span, weight int64) error {
	seg, err := w.read(id, v, seen)
	if err != nil {
		return err
	}
	seg.first, seg.last = int(target.start-seen.start), int(target.end-seen.start)-1
	columns := seg.Take(seg.numbers[seg.first : seg.last+1]).Columns
	for _, call := range w.calls {
		column, err := call.compute(seg, weight)
		if err != nil {
			return err
		}
		columns = append(columns, column)
	}
	types.EncodeRows(w.results, columns, int(target.len()))
	return nil
}

// segment is consecutive rows of a partition: those from first to last, whose results are wanted,
// and all that the calls see from them.
type segment struct {
	*types.Chunk
	first, last int
	// base is the position of row 0, and size the partition's number of rows.
	base, size int64
	// group numbers each row's peer group, and groupStarts has each group's first row, then Rows.
	group, groupStarts []int
	// numbers is 0 to Rows-1.
	numbers []int32
}

func (s *segment) peers(row int) (start, end int) {
	return s.groupStarts[s.group[row]], s.groupStarts[s.group[row]+1]
}

func (w *window) read(id int32, v version, within span) (*segment, error) {
	seg := &segment{base: within.start, size: w.bags.size(id, v), group: make([]int, 0, within.len())}
	rows := make([][]byte, 0, within.len())
	var previous []byte
	err := w.bags.visit(id, v, within, func(n int32, copies int64) error {
		if key := w.bags.sortKey(n); len(rows) == 0 || !bytes.Equal(key, previous) {
			seg.groupStarts, previous = append(seg.groupStarts, len(rows)), key
		}
		for range copies {
			rows, seg.group = append(rows, w.bags.row(n)), append(seg.group, len(seg.groupStarts)-1)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	columns, err := w.decoder.decode(rows)
	if err != nil {
		return nil, err
	}
	seg.Chunk = &types.Chunk{Rows: len(rows), Columns: columns}
	seg.groupStarts, seg.numbers = append(seg.groupStarts, len(rows)), sequence[int32](len(rows))
	return seg, w.interrupted()
}
