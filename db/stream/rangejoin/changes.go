package rangejoin

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// A batch is the changes to one side that are applied together.
type batch struct {
	*Join
	own, other *side
	chunk      *types.Chunk
	// These have something for each row of the chunk: its interval, its sort key, and its stored columns.
	intervals         intervals
	sortKeys, encoded *types.Vector
	// changes has the insertions and then the retractions. So a partner that one row takes over from another
	// is never without a match in between.
	changes []change

	candidates []candidate
	// candidateBytes is the size of the candidates, and widestRow that of the chunk's widest row.
	candidateBytes, widestRow int
	output                    output
}

// A change is the sum of the changes to one row.
type change struct {
	// row is in the batch's chunk, and id is that of its key in the cache.
	row, id int32
	weight  int64
	// matches counts the partners that have been found, if the row can be shown alone.
	matches int64
	// narrowed, unless nil, has the only partners that the row must meet: see shift.go.
	narrowed *difference
	// standing is for a left row of a join that has witnesses.
	standing standing
}

// newBatch returns one without changes, for rows of an input.
func (j *Join) newBatch(input int, c *types.Chunk) (_ *batch, err error) {
	b := &batch{Join: j, own: j.sides[input], other: j.sides[1-input], chunk: c, widestRow: c.WidestRow(), encoded: dense.NewBytes()}
	b.intervals, err = b.own.shape.intervalsOf(j.Host.Eval(), c)
	if err != nil {
		return nil, err
	}
	b.sortKeys = b.intervals.sortKeys(c.Rows)
	types.EncodeRows(b.encoded, c.Select(b.own.stored), c.Rows)
	return b, nil
}

// apply applies the changes that wait on an input.
func (j *Join) apply(input int) error {
	c := j.sides[input].takeWaiting()
	if c == nil {
		return nil
	}
	j.applying = &unflushed{baseBytes: j.MemoryBytes()}
	defer func() { j.applying = nil }()
	b, err := j.newBatch(input, c)
	if err != nil {
		return err
	}
	if err := b.listChanges(); err != nil {
		return err
	}
	b.sumChanges()
	if err := b.narrowShifts(); err != nil {
		return err
	}
	switch {
	case j.witnesses == nil:
		return b.inTurn(b.pairChanges)
	case input == 0:
		return b.inTurn(b.changeLeftRows)
	default:
		return b.changeRightRows()
	}
}

// listChanges makes a change of each row of the chunk. One that can match nothing is at most shown alone.
func (b *batch) listChanges() error {
	c := b.chunk
	ids, _ := b.cache.Find(c, b.own.keys, b.own.keys)
	for _, sets := range b.sets {
		sets.Grow()
	}
	b.changes = make([]change, 0, c.Rows)
	for row, id := range ids {
		hasNullKey := slices.ContainsFunc(b.own.strictKeys, func(column int) bool { return c.Columns[column].IsNull(row) })
		weight := c.Op(row).Weight()
		if !hasNullKey && b.intervals.canMatch(row) {
			b.changes = append(b.changes, change{row: int32(row), id: id, weight: weight})
		} else if err := b.showOwn(int32(row), false, weight); err != nil {
			return err
		}
	}
	return nil
}

// sumChanges leaves one change for each distinct row, and sorts them, so that neighbours use the same pages.
func (b *batch) sumChanges() {
	order := func(x, y change) int {
		if x.id != y.id {
			return cmp.Compare(x.id, y.id)
		}
		if order := bytes.Compare(b.sortKeys.Bytes(int(x.row)), b.sortKeys.Bytes(int(y.row))); order != 0 {
			return order
		}
		return bytes.Compare(b.encoded.Bytes(int(x.row)), b.encoded.Bytes(int(y.row)))
	}
	slices.SortFunc(b.changes, order)
	insertions, retractions := b.changes[:0], []change(nil)
	for rest := b.changes; len(rest) > 0; {
		sum := rest[0]
		for rest = rest[1:]; len(rest) > 0 && order(sum, rest[0]) == 0; rest = rest[1:] {
			sum.weight += rest[0].weight
		}
		switch {
		case sum.weight > 0:
			insertions = append(insertions, sum)
		case sum.weight < 0:
			retractions = append(retractions, sum)
		}
	}
	b.changes = append(insertions, retractions...)
}

// inTurn loads a chunk's worth of changes at a time and hands them to act. Last it emits what is left.
func (b *batch) inTurn(act func([]change) error) error {
	for changes := range slices.Chunk(b.changes, b.Host.ChunkRows()) {
		if err := b.load(changes); err != nil {
			return err
		}
		if err := act(changes); err != nil {
			return err
		}
		if err := b.offerFlush(); err != nil {
			return err
		}
	}
	return b.emitAll()
}

// load reads the sets of some changes, and the pages in which those will be stored.
func (b *batch) load(changes []change) error {
	if err := b.interrupted(); err != nil {
		return err
	}
	ids := make([]int32, len(changes))
	for i, c := range changes {
		ids[i] = c.id
	}
	for _, sets := range b.sets {
		if err := sets.Load(ids...); err != nil {
			return err
		}
	}
	return b.own.rows.Prefetch(len(changes), func(i int) (id int32, sortKey, row []byte) {
		return ids[i], b.sortKeys.Bytes(int(changes[i].row)), b.encoded.Bytes(int(changes[i].row))
	})
}

// store adds a change to its side's rows.
func (b *batch) store(c *change) error {
	return b.own.rows.AddMatched(c.id, b.sortKeys.Bytes(int(c.row)), b.encoded.Bytes(int(c.row)), c.weight, c.matches)
}
