package stream

import "errors"

// One change may alter the numbers of matches of more rows than fit in memory, and each stays there until it
// has been written. So the walk over them pauses when need be, the join is flushed early, and the walk goes on.

// errWalkPaused ends a walk whose changes must be flushed.
var errWalkPaused = errors.New("stream: a join's walk has paused")

// changedMatches tracks what a walk has changed since it began or last paused.
type changedMatches struct {
	// weight is that of the changed rows, and baseBytes was the join's memory before them.
	weight, baseBytes int64
	// lastRow is the last that the walk visited before it paused.
	lastRow []byte
}

// unflushedMatches estimates the memory that the changes take, with the pages that they keep in it.
func (j *join) unflushedMatches() int64 {
	return j.changed.weight + max(j.memoryBytes()-j.changed.baseBytes, 0)
}

// pauseIfFull follows the test of a batch of candidates, the last of which had the given row.
func (j *join) pauseIfFull(row []byte) error {
	if j.changed.weight == 0 || j.ctx.host.Overflow().Fits(j.ctx.node.ID, j.unflushedMatches()) {
		return nil
	}
	j.changed.lastRow = row
	return errWalkPaused
}

// resumeWalk flushes the join, which renumbers its keys, and goes on pairing the present row.
func (j *join) resumeWalk() error {
	j.ctx.host.Probe("join.walk_paused")
	if err := j.ctx.stage.flushUnlessFits(j.unflushedMatches()); err != nil {
		return err
	}
	j.findKeys()
	if err := j.other.rows.Load(j.ids[j.row:]); err != nil {
		return err
	}
	after := j.changed.lastRow
	j.changed = changedMatches{baseBytes: j.memoryBytes()}
	return j.other.counted.EachAfter(j.ids[j.row], after, j.addCandidate)
}
