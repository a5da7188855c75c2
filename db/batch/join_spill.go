package batch

import "github.com/freshet-db/freshet/db/types"

// spilled joins inputs whose right side does not fit in memory, and of which j.right is the start.
// It spills both in partitions by key. A right partition that is still too large, as when one key
// has most of the rows, is taken a block at a time, and its left partition is probed for each.
func (j *hashJoin) spilled(right step) (step, error) {
	file := j.newSpillFile()
	lefts, rights := &partitioner{file: file, keys: j.leftKeys}, &partitioner{file: file, keys: j.rightKeys}
	err := each(inChunks(j.right, rowRange(0, j.right.Rows)), func(chunk *types.Chunk) error {
		return rights.add(chunk, rowRange(0, chunk.Rows))
	})
	j.right = nil
	if err == nil {
		err = j.hold(0)
	}
	if err == nil {
		err = rights.addAll(right)
	}
	if err == nil {
		err = lefts.addAll(j.input(0).Next)
	}
	part := -1
	j.lastBlock = true
	return inTurn(func() (step, error) {
		if j.lastBlock {
			part++
			if part == partitionCount {
				return nil, nil
			}
			right, j.matchedEarlier = file.read(rights.runs[part]), nil
		}
		if err := j.gatherBlock(right); err != nil {
			return nil, err
		}
		return j.joinBlock(file.read(lefts.runs[part]))
	}), err
}
