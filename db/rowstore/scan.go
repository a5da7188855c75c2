package rowstore

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// ScanOptions say what to read.
type ScanOptions struct {
	Store *storage.Store
	Tree  *storage.Tree
	Epoch storage.Epoch
	// Columns are distinct positions in the relation, and Spans are disjoint.
	Columns   []int
	Spans     []Span
	ChunkRows int
	// KeyOrder sorts a result that fits in one chunk by key, whatever its rows' vnodes, so that
	// a small relation reads the same way every time and a keyless table in order of insertion.
	KeyOrder bool
	// LiveFrom, unless nil, is the watermark of a table WITH TTL. The rows behind it have expired, and are passed over.
	LiveFrom *int64
}

// Scanner reads rows span by span. It implements types.Reader.
type Scanner struct {
	ScanOptions
	format *Format
	// points reads the spans that are single keys, and entries the others. Each is told all of its spans at once,
	// so that it can fetch them together.
	points  *storage.Lookup
	entries *storage.Iterator
	// pointsRead and rangesRead count the spans that each has begun.
	pointsRead, rangesRead int
	// inSpan says that entries is positioned within Spans[0].
	inSpan bool
	// key and row are those of the current entry.
	key, row []byte
	// entryCopies is how many copies of the row the entry has, and copies how many are still to be returned.
	copies, entryCopies int64
	// started is set once the first chunk has been begun.
	started bool
	// timeOnly is what to decode a row into to learn whether it has expired.
	timeOnly []*types.Vector
}

// Scan returns a reader of the relation's rows. Close it.
func (f *Format) Scan(options ScanOptions) *Scanner {
	return &Scanner{ScanOptions: options, format: f}
}

// Next returns the next rows, or nil at the end.
func (s *Scanner) Next() (*types.Chunk, error) {
	if err := s.advance(); err != nil || s.copies == 0 {
		return nil, err
	}
	chunk, into := s.newChunk()
	var keys [][]byte
	sorting := s.KeyOrder && !s.started
	s.started = true
	for size := 0; s.copies > 0 && chunk.Rows < s.ChunkRows && size < types.ChunkBytes; {
		if err := s.format.Decode(s.row, into); err != nil {
			return nil, err
		}
		if sorting {
			keys = append(keys, bytes.Clone(s.key[1:]))
		}
		chunk.Rows++
		size += len(s.row)
		s.copies--
		if err := s.advance(); err != nil {
			return nil, err
		}
	}
	if sorting && s.copies == 0 && chunk.Rows > 1 {
		return sortedBy(chunk, keys), nil
	}
	return chunk, nil
}

// newChunk returns an empty chunk, and its vectors by position in the relation.
func (s *Scanner) newChunk() (*types.Chunk, []*types.Vector) {
	capacity := 1
	if s.started {
		capacity = s.ChunkRows
	}
	chunk := &types.Chunk{Columns: make([]*types.Vector, len(s.Columns))}
	into := make([]*types.Vector, len(s.format.types))
	for i, column := range s.Columns {
		if into[column] == nil {
			into[column] = types.NewVector(s.format.types[column], capacity)
		}
		chunk.Columns[i] = into[column]
	}
	return chunk, into
}

// advance moves to the next entry once the current one is used up. At the end copies stays 0.
func (s *Scanner) advance() error {
	for s.copies == 0 && len(s.Spans) > 0 {
		value, found, err := s.nextInSpan()
		if err != nil {
			return err
		}
		if !found {
			s.Spans = s.Spans[1:]
			s.inSpan = false
		} else {
			s.row, s.copies, err = s.format.Entry(s.key, value)
			if err == nil && s.LiveFrom != nil {
				err = s.skipIfExpired()
			}
			if err != nil {
				return err
			}
		}
		s.entryCopies = s.copies
	}
	return nil
}

func (s *Scanner) skipIfExpired() error {
	column := s.format.relation.Watermark.Column
	if s.timeOnly == nil {
		s.timeOnly = make([]*types.Vector, len(s.format.types))
		s.timeOnly[column] = types.NewVector(s.format.types[column], 1)
	}
	time := s.timeOnly[column]
	time.Ints, time.Nulls = time.Ints[:0], time.Nulls[:0]
	if err := s.format.Decode(s.row, s.timeOnly); err != nil {
		return err
	}
	if !time.IsNull(0) && time.Ints[0] < *s.LiveFrom {
		s.copies = 0
	}
	return nil
}

func (s *Scanner) nextInSpan() (value []byte, found bool, err error) {
	span, entered := s.Spans[0], s.inSpan
	s.inSpan = true
	switch {
	case span.Point && entered:
		return nil, false, nil
	case span.Point:
		s.key = span.Lower
		if s.points == nil {
			s.openPoints()
		}
		s.pointsRead++
		return s.points.Get(s.pointsRead - 1)
	case entered:
		s.entries.Next()
	default:
		if s.entries == nil {
			s.openRanges()
		}
		s.entries.SeekRange(s.rangesRead)
		s.rangesRead++
	}
	if !s.entries.Valid() {
		return nil, false, s.entries.Err()
	}
	s.key = s.entries.Key()
	return s.entries.Value(), true, nil
}

func (s *Scanner) openPoints() {
	keys := make([][]byte, 0, len(s.Spans))
	for _, span := range s.Spans {
		if span.Point {
			keys = append(keys, span.Lower)
		}
	}
	s.points = s.Store.NewLookup(s.Tree, keys, s.Epoch)
	s.pointsRead = 0
}

func (s *Scanner) openRanges() {
	ranges := make([]storage.KeyRange, 0, len(s.Spans))
	for _, span := range s.Spans {
		if !span.Point {
			ranges = append(ranges, storage.KeyRange{Lower: span.Lower, Upper: span.Upper})
		}
	}
	s.entries = s.Store.NewIterator(s.Tree, s.Epoch)
	s.entries.Expect(ranges)
	s.rangesRead = 0
}

// Remaining returns the keys not yet read. That is exact unless the last chunk ended among the
// copies of one row.
func (s *Scanner) Remaining() (spans []Span, exact bool) {
	spans = slices.Clone(s.Spans)
	if s.copies > 0 {
		spans[0].Lower = bytes.Clone(s.key)
	}
	return spans, s.copies == s.entryCopies || s.copies == 0
}

// Close releases the scanner.
func (s *Scanner) Close() {
	if s.points != nil {
		s.points.Close()
		s.points = nil
	}
	if s.entries != nil {
		s.entries.Close()
		s.entries = nil
	}
}

func sortedBy(chunk *types.Chunk, keys [][]byte) *types.Chunk {
	order := make([]int32, len(keys))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return bytes.Compare(keys[a], keys[b]) })
	return chunk.Take(order)
}
