package stream

import (
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// partBits is how many of the low bits of a stage's Checkpoint count its early flushes.
const partBits = 20

// A stage is one operator's place in a pipeline, and the Host that the operator sees.
//
// An operator that has changed more than memory allows is flushed early, between two of its pushes. What it
// wrote is uploaded, and commits with the rest of the checkpoint. Its own reads show that at once, so it
// may evict. The operator cannot tell this from a checkpoint that has committed, because a stage
// numbers each part as one:
//
//	checkpoint << partBits | early flushes so far
type stage struct {
	Host
	pipeline *Pipeline
	at       *progress
	// op is nil unless the operator is stateful.
	op stateful
	// parts counts the uploads in this checkpoint, and uploaded is the number of the last ever.
	parts, uploaded uint64
	// early is set during an early flush.
	early bool
	// pushedBytes is the weight of the rows since the last flush, and checkedAt what it was at the last check.
	// baseBytes is the operator's memory at the first check.
	pushedBytes, checkedAt, baseBytes int64
}

func (s *stage) Checkpoint() uint64 { return s.Host.Checkpoint()<<partBits | s.parts }
func (s *stage) Committed() uint64  { return max((s.Host.Committed()+1)<<partBits-1, s.uploaded) }

// Weight estimates the memory that some rows take as an operator's state.
func Weight(rows, bytes int64) int64 { return bytes + 128*rows }

// took follows a push, and flushes the operator if it holds too much that is not flushed.
func (s *stage) took(c *types.Chunk) error {
	s.pushedBytes += Weight(int64(c.Rows), int64(c.SizeBytes()))
	if s.pushedBytes-s.checkedAt < Weight(int64(s.ChunkRows()), 0) {
		return nil
	}
	if s.checkedAt == 0 {
		s.baseBytes = s.op.memoryBytes()
	}
	s.checkedAt = s.pushedBytes
	return s.flushUnlessFits(s.unflushedBytes())
}

// unflushedBytes is an estimate. Many rows may change little state, and few may load much. Growth counts
// by half, since arrays double.
func (s *stage) unflushedBytes() int64 {
	bytes := s.op.memoryBytes()
	return max(min(s.pushedBytes, bytes), (bytes-s.baseBytes)/2)
}

func (s *stage) flushUnlessFits(bytes int64) error {
	if s.Overflow().Fits(s.at.node.ID, bytes) {
		return nil
	}
	s.early = true
	err := s.op.flush()
	s.early = false
	if err == nil {
		err = s.upload(s.at.node.ID)
	}
	if err != nil {
		return err
	}
	s.pushedBytes, s.checkedAt = 0, 0
	s.op.shrink(0)
	if excess := s.Overflow().Excess(s.pipeline.MemoryBytes()); excess > 0 {
		s.op.shrink(min(max(float64(excess)/float64(s.op.memoryBytes()+1), leastEvictedShare), 1))
		return s.checkEvicted()
	}
	return nil
}

// checkEvicted follows an eviction. It fails the run if the operator keeps more than the process can go on with.
func (s *stage) checkEvicted() error {
	pool := s.Eval().Memory
	if pool == nil || s.op.memoryBytes() <= pool.MaxBytes()/2 {
		return nil
	}
	s.op.shrink(1)
	if kept := s.op.memoryBytes(); kept > pool.MaxBytes()/2 {
		return pool.Refusal("the state of an operator that cannot be evicted", 2*kept, 0)
	}
	return nil
}

// upload follows an early flush of what writes to a node's tables, and begins the next part.
func (s *stage) upload(node int) error {
	if s.parts+1 == 1<<partBits {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "one epoch changes too much of a job's state").WithHint("Raise --memory.")
	}
	if err := s.Overflow().Upload(node); err != nil {
		return err
	}
	s.uploaded = s.Checkpoint()
	s.parts++
	return nil
}

// endCheckpoint is the flush at a barrier. The operators that feed this one have had theirs.
func (s *stage) endCheckpoint() error {
	s.at.raiseExpiries(s.Eval())
	if err := s.op.flush(); err != nil {
		return err
	}
	s.op.shrink(0)
	s.parts, s.pushedBytes, s.checkedAt = 0, 0, 0
	return nil
}

// EndVNode says that the rows to come are of other vnodes than those so far. An operator that would soon
// have to be flushed early is flushed now, so that its uploads share no range of keys.
func (p *Pipeline) EndVNode() error {
	for _, s := range p.stages {
		if s.checkedAt > 0 {
			if err := s.flushUnlessFits(2 * s.unflushedBytes()); err != nil {
				return err
			}
		}
	}
	return nil
}
