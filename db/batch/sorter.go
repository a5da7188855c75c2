package batch

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// mergeWidth is the most sorted runs that are merged at once.
const mergeWidth = 64

// A sorter is a stable sort of any number of rows. What does not fit it spills in sorted runs.
type sorter struct {
	file    *spillFile
	claim   *claim
	columns []types.Type
	order   []types.SortKey
	buffer  *types.Chunk
	runs    []spilledRun
}

func (o *operator) newSorter(columns []types.Type, order []types.SortKey) *sorter {
	return &sorter{file: o.newSpillFile(), claim: o.newClaim(), columns: columns, order: order, buffer: types.NewChunk(columns, 0)}
}

func (s *sorter) add(from []*types.Vector, rows []int32) error {
	appendRows(s.buffer, from, rows)
	if err := s.claim.hold(bufferBytes(s.buffer)); err != nil || !s.claim.crowded() {
		return err
	}
	return s.spillBuffer()
}

func (s *sorter) spillBuffer() error {
	sorted, err := s.sortBuffer()
	if err != nil {
		return err
	}
	s.buffer = types.NewChunk(s.columns, 0)
	return cmp.Or(s.addRun(sorted), s.claim.hold(0))
}

func (s *sorter) sortBuffer() (iterator, error) {
	rows, err := s.claim.sortedRows(sortKeys(s.buffer, s.order))
	return inChunks(s.buffer, rows), err
}

func (s *sorter) addRun(sorted iterator) error {
	var written spilledRun
	err := each(sorted, func(chunk *types.Chunk) error { return s.file.write(&written, chunk) })
	s.runs = append(s.runs, written)
	return err
}

// sorted ends the input, and returns its rows in order.
func (s *sorter) sorted() (iterator, error) {
	if len(s.runs) == 0 {
		return s.sortBuffer()
	}
	if err := s.spillBuffer(); err != nil {
		return nil, err
	}
	// A merge holds a block of each run, and its keys.
	runBytes := 2 * s.file.largestBlockBytes
	width := min(max(int(s.file.query.memory.free()/2)/(runBytes+1), 2), mergeWidth, max(len(s.runs), 2))
	if err := s.claim.hold(width * runBytes); err != nil {
		return nil, err
	}
	for len(s.runs) > width {
		shorter := s.runs
		s.runs = nil
		for some := range slices.Chunk(shorter, width) {
			merged, err := s.merge(some)
			if err == nil {
				err = s.addRun(merged)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return s.merge(s.runs)
}

// A runCursor stands at one row of a run.
type runCursor struct {
	number int
	next   iterator
	chunk  *types.Chunk
	keys   *types.Vector
	row    int
}

func (c *runCursor) compare(other *runCursor) int {
	return cmp.Or(bytes.Compare(c.keys.Bytes(c.row), other.keys.Bytes(other.row)), cmp.Compare(c.number, other.number))
}

// merge yields the rows of sorted runs in order. Ties go to the earlier run, which keeps the sort stable.
func (s *sorter) merge(runs []spilledRun) (iterator, error) {
	// cursors are in the order of their rows.
	var cursors []*runCursor
	// advance moves a cursor that is not in the list to its next row, if any, and puts it in.
	advance := func(c *runCursor) (err error) {
		c.row++
		if c.chunk == nil || c.row == c.chunk.Rows {
			c.chunk, err = c.next()
			if c.chunk == nil || err != nil {
				return err
			}
			c.keys = sortKeys(c.chunk, s.order)
			c.row = 0
		}
		at, _ := slices.BinarySearchFunc(cursors, c, (*runCursor).compare)
		cursors = slices.Insert(cursors, at, c)
		return nil
	}
	for number, r := range runs {
		if err := advance(&runCursor{number: number, next: s.file.read(r)}); err != nil {
			return nil, err
		}
	}
	return func() (*types.Chunk, error) {
		if len(cursors) == 0 {
			return nil, nil
		}
		merged := types.NewChunk(s.columns, 0)
		for size := 0; len(cursors) > 0 && merged.Rows < types.ChunkRows && size < types.ChunkBytes; {
			least := cursors[0]
			size += least.chunk.RowBytes(least.row)
			cursors = slices.Delete(cursors, 0, 1)
			merged.AppendFrom(types.Insert, least.chunk, least.row)
			if err := advance(least); err != nil {
				return nil, err
			}
		}
		return merged, nil
	}, nil
}
