package batch

import "github.com/freshet-db/freshet/db/types"

// spilled joins inputs whose right side does not fit in memory, and of which j.right is the start.
// It spills both in partitions by key. A right partition that is still too large, as when one key
// has most of the rows, is taken a block at a time, and its left partition is probed for each.
func (j *hashJoin) spilled(right iterator) (iterator, error) {
	file := j.op.newSpillFile()
	lefts := j.op.newPartitioner(file, j.leftKeys, 0)
	rights := j.op.newPartitioner(file, j.rightKeys, 0)
	err := each(inChunks(j.right, rowRange(0, j.right.Rows)), func(chunk *types.Chunk) error {
		return rights.add(chunk, rowRange(0, chunk.Rows))
	})
	j.right = nil
	if err == nil {
		err = j.op.claim.hold(0)
	}
	if err == nil {
		err = rights.addAll(right)
	}
	if err == nil {
		err = lefts.addAll(j.op.input(0).Next)
	}
	// Each turn joins one block. After a partition's last block comes the next partition's first.
	part := -1
	j.lastBlock = true
	return inTurn(func() (iterator, error) {
		if j.lastBlock {
			part++
			if part == partitionCount {
				return nil, nil
			}
			right = file.read(rights.runs[part])
			j.matchedEarlier = nil
		}
		if err := j.gatherBlock(right); err != nil {
			return nil, err
		}
		return j.joinBlock(file.read(lefts.runs[part]))
	}), err
}
