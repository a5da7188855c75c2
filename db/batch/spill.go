package batch

import (
	"errors"
	"syscall"

	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A spillFile holds an operator's runs. It is created at the first write, and closed with the operator.
type spillFile struct {
	query *query
	file  *spill.File
	// blockSize is that of a spilled chunk, of which a merge or a partitioner holds many at once.
	// It is 0 until first needed. One wide row can make a block larger, up to largestBlockBytes.
	blockSize, largestBlockBytes int
}

// A spilledRun lists some blocks of a spillFile, in the order of their rows.
type spilledRun []int

func (o *operator) newSpillFile() *spillFile {
	s := &spillFile{query: o.query}
	o.opened = append(o.opened, s)
	return s
}

// blockBytes fits blocks to the memory that is free when the operator begins to spill.
func (s *spillFile) blockBytes() int {
	if s.blockSize == 0 {
		m := &s.query.memory
		s.blockSize = int(min(max(m.free()+m.used, 1)/(16*mergeWidth), 256<<10)) + 1
	}
	return s.blockSize
}

// write adds a chunk's rows to a run.
func (s *spillFile) write(to *spilledRun, chunk *types.Chunk) (err error) {
	if s.file == nil {
		e := s.query.inputs.Env()
		e.Probe("batch.spill")
		s.file, err = spill.Create(e, spillError)
		if err != nil {
			return err
		}
	}
	perBlock := min(1+chunk.Rows*s.blockBytes()/(chunk.SizeBytes()+1), types.ChunkRows)
	for first := 0; first < chunk.Rows; first += perBlock {
		rows := chunk
		if perBlock < chunk.Rows {
			rows = chunk.Take(rowRange(first, min(first+perBlock, chunk.Rows)))
		}
		s.largestBlockBytes = max(s.largestBlockBytes, rows.SizeBytes())
		block, err := s.file.Write(rows)
		if err != nil {
			return err
		}
		*to = append(*to, block)
	}
	return s.query.interrupted()
}

// read yields a run's rows.
func (s *spillFile) read(from spilledRun) iterator {
	return func() (*types.Chunk, error) {
		if err := s.query.interrupted(); err != nil || len(from) == 0 {
			return nil, err
		}
		block := from[0]
		from = from[1:]
		return s.file.Read(block)
	}
}

func (s *spillFile) Close() {
	s.file.Close()
	s.file = nil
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

// A partitioner spills rows so that equal keys share a run. A run that is still too large is
// partitioned again at the next depth, which uses other bits of the hash.
type partitioner struct {
	file    *spillFile
	keys    []int
	depth   int
	runs    [partitionCount]spilledRun
	buffers [partitionCount]*types.Chunk
	hashes  []uint64
	// claim counts the buffers.
	claim *claim
}

func (o *operator) newPartitioner(file *spillFile, keys []int, depth int) *partitioner {
	return &partitioner{file: file, keys: keys, depth: depth, claim: o.newClaim()}
}

func (p *partitioner) add(chunk *types.Chunk, rows []int32) error {
	if err := p.claim.hold(partitionCount * p.file.blockBytes()); err != nil {
		return err
	}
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
		if buffer := p.buffers[part]; buffer.Rows >= types.ChunkRows || buffer.SizeBytes() >= p.file.blockBytes() {
			if err := p.flush(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// addAll adds the rest of an input, and finishes.
func (p *partitioner) addAll(input iterator) error {
	add := func(chunk *types.Chunk) error { return p.add(chunk, rowRange(0, chunk.Rows)) }
	if err := each(input, add); err != nil {
		return err
	}
	return p.finish()
}

// finish completes the runs.
func (p *partitioner) finish() error {
	defer p.claim.Close()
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
	return p.file.write(&p.runs[part], buffer)
}
