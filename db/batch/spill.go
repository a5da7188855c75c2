package batch

import (
	"errors"
	"syscall"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A spill is a scratch file of chunks. It is made at the first write, and closed with its operator.
type spill struct {
	*query
	file    env.ScratchFile
	size    int64
	encoded []byte
}

// A run is some of a spill's chunks, in order.
type run []extent

type extent struct{ offset, size int64 }

func (o *operator) newSpill() *spill {
	s := &spill{query: o.query}
	o.opened = append(o.opened, s)
	return s
}

// blockBytes is the size of a spilled chunk, of which a merge or a partitioner holds many at once.
func (s *spill) blockBytes() int { return int(min(s.memory.limit/(16*mergeWidth), 256<<10)) }

// write adds a chunk's rows to a run.
func (s *spill) write(to *run, chunk *types.Chunk) (err error) {
	if s.file == nil {
		s.inputs.Env().Probe("batch.spill")
		s.file, err = s.inputs.Env().Scratch()
		if err != nil {
			return spillError(err)
		}
	}
	perBlock := min(1+chunk.Rows*s.blockBytes()/(chunk.SizeBytes()+1), types.ChunkRows)
	for first := 0; first < chunk.Rows; first += perBlock {
		block := chunk
		if perBlock < chunk.Rows {
			block = chunk.Take(rowRange(first, min(first+perBlock, chunk.Rows)))
		}
		s.encoded = types.AppendChunk(s.encoded[:0], block)
		if _, err := s.file.Write(s.encoded); err != nil {
			return spillError(err)
		}
		*to = append(*to, extent{s.size, int64(len(s.encoded))})
		s.size += int64(len(s.encoded))
	}
	return s.interrupted()
}

func (s *spill) read(from run) step {
	return func() (*types.Chunk, error) {
		if err := s.interrupted(); err != nil || len(from) == 0 {
			return nil, err
		}
		encoded := make([]byte, from[0].size)
		if _, err := s.file.ReadAt(encoded, from[0].offset); err != nil {
			return nil, spillError(err)
		}
		from = from[1:]
		chunk, _, err := types.DecodeChunk(encoded, nil)
		return chunk, err
	}
}

func (s *spill) Close() {
	if s.file != nil {
		_ = s.file.Close() // its contents are no longer wanted
		s.file = nil
	}
}

func spillError(err error) error {
	code := sqlerr.IOError
	if errors.Is(err, syscall.ENOSPC) {
		code = sqlerr.DiskFull
	}
	return sqlerr.New(code, "the query does not fit in memory, and could not use a temporary file: %v", err).
		WithHint("Start the server with a larger --memory, or with TMPDIR on a disk that has room.")
}

const (
	partitionBits  = 5
	partitionCount = 1 << partitionBits
)

// A partitioner spills rows so that equal keys share a run. Each depth splits the runs of the last.
type partitioner struct {
	*spill
	keys    []int
	depth   int
	runs    [partitionCount]run
	buffers [partitionCount]*types.Chunk
	hashes  []uint64
}

func (p *partitioner) add(chunk *types.Chunk, rows []int32) error {
	p.hashes = types.Hash(p.hashes, chunk.Select(p.keys), chunk.Rows)
	var parts [partitionCount][]int32
	for _, row := range rows {
		part := p.hashes[row] >> (p.depth * partitionBits) % partitionCount
		parts[part] = append(parts[part], row)
	}
	for part, rows := range parts {
		if len(rows) == 0 {
			continue
		}
		if p.buffers[part] == nil {
			p.buffers[part] = chunk.Take(rows)
		} else {
			appendRows(p.buffers[part], chunk.Columns, rows)
		}
		if buffer := p.buffers[part]; buffer.Rows >= types.ChunkRows || buffer.SizeBytes() >= p.blockBytes() {
			if err := p.flush(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// addAll adds the rest of an input, and finishes.
func (p *partitioner) addAll(input step) error {
	if err := each(input, func(chunk *types.Chunk) error { return p.add(chunk, rowRange(0, chunk.Rows)) }); err != nil {
		return err
	}
	return p.finish()
}

// finish completes the runs.
func (p *partitioner) finish() error {
	for part := range p.buffers {
		if err := p.flush(part); err != nil {
			return err
		}
	}
	return nil
}

func (p *partitioner) flush(part int) error {
	buffer := p.buffers[part]
	p.buffers[part] = nil
	if buffer == nil {
		return nil
	}
	return p.write(&p.runs[part], buffer)
}
