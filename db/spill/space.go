package spill

import (
	"slices"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// uncountedBytes is what a list or a map may hold however full the pool is.
	uncountedBytes = 128 << 10
	// piecesAtOnce is about how many lists and maps one statement fills at the same time.
	piecesAtOnce = 4
	// RowOverheadBytes is about what a row costs in the hash tables that check and index it.
	RowOverheadBytes = 160
)

// A Space is where one transaction keeps its lists and maps. Each of them holds up to a piece in memory, and
// less while the pool is short. The rest goes to scratch files, which last until the space is closed.
//
// One task uses it. In a nil Space everything stays in memory.
type Space struct {
	env        env.Env
	pieceBytes int
	held       memory.Account
	// interrupted ends long work on the disk, if its statement has been cancelled.
	interrupted func() error
	// file has the blocks of all the lists. It is nil until the first is written.
	file *File
	// maps are those that have files. Nothing but an open reader can still need the retired ones.
	maps, retired []*Map
	readers       int
	closed        bool
}

// NewSpace returns an empty space, which must be closed.
func NewSpace(e env.Env, pool *memory.Pool, pieceBytes int, interrupted func() error) *Space {
	return &Space{env: e, pieceBytes: pieceBytes, held: pool.Open(), interrupted: interrupted}
}

// Cost returns the bytes that a chunk counts for in a piece.
func Cost(c *types.Chunk) int { return c.SizeBytes() + RowOverheadBytes*c.Rows }

// Reaches reports whether so many bytes are a piece of the full size.
func (s *Space) Reaches(bytes int) bool { return s != nil && bytes >= s.pieceBytes }

// Full reports whether so many bytes are a whole piece, which must not grow further in memory.
func (s *Space) Full(bytes int) bool {
	switch {
	case s == nil:
		return false
	case bytes >= s.pieceBytes:
		return true
	}
	return bytes > uncountedBytes && !s.held.TryReserve(int64(piecesAtOnce*bytes)-s.held.Bytes())
}

// Hold returns a reader of the same rows that keeps the space's files until it is closed.
func (s *Space) Hold(rows types.Reader) types.Reader {
	if s == nil || s.file == nil && len(s.maps)+len(s.retired) == 0 {
		return rows
	}
	s.readers++
	return &holding{Reader: rows, space: s}
}

type holding struct {
	types.Reader
	space *Space
}

func (h *holding) Close() {
	h.Reader.Close()
	if s := h.space; s != nil {
		h.space = nil
		s.readers--
		if s.closed {
			s.Close()
		}
	}
}

// Sweep frees the maps that have been retired, unless a reader is held. It is called between statements.
func (s *Space) Sweep() {
	if s == nil || s.readers > 0 {
		return
	}
	for _, m := range s.retired {
		m.closeRuns()
	}
	s.retired = nil
}

// Close frees the space, as soon as the readers that it holds have been closed.
func (s *Space) Close() {
	if s == nil {
		return
	}
	s.closed = true
	s.held.Close()
	if s.readers > 0 {
		return
	}
	s.retired = append(s.retired, s.maps...)
	s.maps = nil
	s.Sweep()
	s.file.Close()
	s.file = nil
}

// forget reports whether a map had files, and leaves them to the caller.
func (s *Space) forget(m *Map) bool {
	if m == nil || len(m.runs) == 0 {
		return false
	}
	s.maps = slices.DeleteFunc(s.maps, func(other *Map) bool { return other == m })
	return true
}

func (s *Space) write(c *types.Chunk) (block Block, err error) {
	if s.file == nil {
		s.env.Probe("spill.list")
		s.file, err = Create(s.env, diskError)
		if err != nil {
			return block, err
		}
	}
	block.space = s
	block.number, err = s.file.Write(c)
	return block, err
}

func diskError(err error) error {
	return sqlerr.New(sqlerr.DiskFull, "the transaction's rows do not fit in memory, and a temporary file failed: %v", err).
		WithHint("Make room in the server's TMPDIR, or write the rows in several transactions.")
}
