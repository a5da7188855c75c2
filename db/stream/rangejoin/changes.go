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
	// matches counts the partners that have been found.
	matches int64
	// narrowed, unless nil, has the only partners that the row must meet: see shift.go.
	narrowed *difference
}

// apply applies the changes that wait on an input.
func (j *Join) apply(input int) error {
	b := &batch{Join: j, own: j.sides[input], other: j.sides[1-input]}
	b.chunk = b.own.takeWaiting()
	if b.chunk == nil {
		return nil
	}
	if err := b.prepare(); err != nil {
		return err
	}
	for changes := range slices.Chunk(b.changes, j.Host.ChunkRows()) {
		if err := b.applyChanges(changes); err != nil {
			return err
		}
	}
	return b.emitAll()
}

// prepare turns the chunk into changes. A row that can match nothing is not stored, and at most shown alone.
func (b *batch) prepare() (err error) {
	c := b.chunk
	b.widestRow = c.WidestRow()
	b.intervals, err = b.own.shape.intervalsOf(b.Host.Eval(), c)
	if err != nil {
		return err
	}
	b.sortKeys = b.intervals.sortKeys(c.Rows)
	b.encoded = dense.NewBytes()
	types.EncodeRows(b.encoded, c.Select(b.own.stored), c.Rows)
	ids, _ := b.cache.Find(c, b.own.keys, b.own.keys)
	b.own.rows.Grow()
	b.other.rows.Grow()

	b.changes = make([]change, 0, c.Rows)
	for row, id := range ids {
		hasNullKey := slices.ContainsFunc(b.own.strictKeys, func(column int) bool { return c.Columns[column].IsNull(row) })
		next := change{row: int32(row), id: id, weight: c.Op(row).Weight()}
		if !hasNullKey && b.intervals.canMatch(row) {
			b.changes = append(b.changes, next)
		} else if err := b.showOwn(&next); err != nil {
			return err
		}
	}
	b.sumChanges()
	return b.narrowShifts()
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

// applyChanges pairs some changes with the other side's rows, and stores them.
func (b *batch) applyChanges(changes []change) error {
	if err := cmp.Or(b.interrupted(), b.load(changes)); err != nil {
		return err
	}
	for i := range changes {
		if err := b.search(&changes[i]); err != nil {
			return err
		}
	}
	if err := b.testCandidates(); err != nil {
		return err
	}
	for i := range changes {
		c := &changes[i]
		var matches int64
		if b.own.alone != 0 {
			matches = c.matches
		}
		if err := b.own.rows.AddMatched(c.id, b.sortKeys.Bytes(int(c.row)), b.encoded.Bytes(int(c.row)), c.weight, matches); err != nil {
			return err
		}
		if err := b.showOwn(c); err != nil {
			return err
		}
	}
	return nil
}

// load reads, in a few batches, the pages in which the changes will be stored and in which their searches start.
func (b *batch) load(changes []change) error {
	ids := make([]int32, len(changes))
	for i, c := range changes {
		ids[i] = c.id
	}
	if err := b.own.rows.Load(ids...); err != nil {
		return err
	}
	if err := b.other.rows.Load(ids...); err != nil {
		return err
	}
	err := b.own.rows.Prefetch(len(changes), func(i int) (id int32, sortKey, row []byte) {
		return ids[i], b.sortKeys.Bytes(int(changes[i].row)), b.encoded.Bytes(int(changes[i].row))
	})
	if err != nil {
		return err
	}
	return b.prefetchSearches(changes)
}
