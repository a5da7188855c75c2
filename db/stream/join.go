package stream

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/joinstate"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// join is a symmetric hash join. A change to one side is stored, and paired with the rows that the
// other side has under its key. Outer, semi and anti joins also show a row alone, without a
// partner, depending on whether it has a match. That changes when its number of matches leaves or
// reaches zero. A pair for which the condition fails is no match.
//
// Without a condition, a row's matches are all the other side's rows under its key. With one they
// are counted for each row. A row with a NULL key that cannot match is not stored.
//
// State tables 0 and 1 hold the left and right rows, with only the columns that the condition, the
// output or an expiry reads. The plan names each side's layout: a log if it is append-only and
// counts no matches, and otherwise a multiset for each key, sorted by a hash of the row or by nothing.
// Package joinstate keeps them, and package multiset draws the pages of a large multiset.
//
//	log:       vnode | key | checkpoint (8) | part number  ->  rows, each behind its length
//	multiset:  vnode | key | [hash (4)] | checkpoint (8) | serial (4)  ->  copies | matches | row
//
// Example:
//
//	CREATE TABLE items (item text)
//	CREATE TABLE sales (item text, price int)
//	SELECT item, price FROM items LEFT JOIN sales USING (item)
//
//	items +(lamp)                 =>  +(lamp, NULL)
//	sales +(lamp, 10)             =>  -(lamp, NULL) +(lamp, 10)
//	sales +(lamp, 5) +(desk, 70)  =>  +(lamp, 5)
//	items +(desk) -(lamp)         =>  +(desk, 70) -(lamp, 5) -(lamp, 10)
type join struct {
	ctx       operatorContext
	cache     *opstate.Cache
	sides     [2]*joinSide
	condition *joinCondition
	chunkRows int
	// showsPairs is false for semi and anti joins.
	showsPairs bool
	// liveRight is set for a temporal join with a table WITH TTL, and reads the time of a stored right row.
	liveRight *opstate.TimeColumn

	// The chunk being pushed comes from own, and row is the one being paired.
	own, other *joinSide
	chunk      *types.Chunk
	row        int32
	// hasWideRows says that a chunk of copies of one of its rows could be too large.
	hasWideRows bool
	// For each row of the chunk, ids has its key, and matches is positive if it has any. With a condition
	// that is their number.
	ids     []int32
	matches []int64
	encoded *types.Vector

	candidates joinCandidates
	pairs      joinPairs
	changed    changedMatches
	// hadRows says for each row whether its own side had any under its key, and crossed lists the keys where
	// the chunk has changed that.
	hadRows []bool
	crossed []int32

	// sweepCost is how many rows the last dropExpired left, and sweepCredit how many have come since.
	sweepCost, sweepCredit int64
	// swept says that the keys which it emptied are still in the cache.
	swept bool
}

func newJoin(ctx operatorContext) (*join, error) {
	spec := ctx.node.Join
	j := &join{ctx: ctx, cache: opstate.NewCache(ctx.host, nil), chunkRows: ctx.host.ChunkRows(), encoded: dense.NewBytes()}
	j.showsPairs = spec.Kind != plan.Semi && spec.Kind != plan.Anti
	var tested []int
	if spec.Condition != nil {
		var err error
		j.condition, err = newJoinCondition(ctx)
		if err != nil {
			return nil, err
		}
		tested = j.condition.columns
	}
	for i := range j.sides {
		j.sides[i] = newJoinSide(ctx, j.cache, i, tested)
	}
	if expiry := ctx.expiryOf(1); expiry != nil && spec.Temporal {
		j.liveRight = opstate.NewTimeColumn(ctx.node.Inputs[1].Types[expiry.Column():], 0)
	}
	return j, nil
}

func (j *join) push(input int, c *types.Chunk) error {
	j.changed = changedMatches{}
	j.own = j.sides[input]
	j.other = j.sides[1-input]
	c, err := j.dropNullKeys(c)
	if err != nil || c.Rows == 0 {
		return err
	}
	j.sweepCredit += int64(c.Rows)
	j.chunk = c
	j.hasWideRows = c.WidestRow()*j.chunkRows > types.ChunkBytes
	j.findKeys()
	if err := j.pairRows(); err != nil {
		return err
	}
	if err := j.storeRows(); err != nil {
		return err
	}
	return j.finishChunk()
}

func (j *join) findKeys() {
	j.ids, _ = j.cache.Find(j.chunk, j.own.keys, j.own.keys)
	j.own.rows.Grow()
	j.other.rows.Grow()
}

// dropNullKeys returns the rows that may match. It emits the others alone, if this kind of join shows them.
func (j *join) dropNullKeys(c *types.Chunk) (*types.Chunk, error) {
	var nulls types.Bitmap
	for _, column := range j.own.strictKeys {
		for i, word := range c.Columns[column].Nulls {
			if word != 0 {
				nulls = dense.Extend(nulls, i+1, 0)
				nulls[i] |= word
			}
		}
	}
	if nulls == nil {
		return c, nil
	}
	if j.own.alone == whenUnmatched {
		if err := j.emitAlone(c, nulls.Has); err != nil {
			return nil, err
		}
	}
	return c.Take(dense.RowsWhere(nil, c.Rows, func(row int) bool { return !nulls.Has(row) })), nil
}

// pairRows finds the matches of each row of the chunk among the other side's rows under its key.
func (j *join) pairRows() error {
	j.matches = dense.Resize(j.matches, len(j.ids))
	clear(j.matches)
	walks := j.condition != nil || j.showsPairs
	if !walks && j.own.alone == never {
		return nil
	}
	if err := j.other.rows.Load(j.ids); err != nil {
		return err
	}
	if j.condition == nil && j.liveRight == nil && j.own.alone != never {
		for row, id := range j.ids {
			j.matches[row] = j.other.rows.Size(id)
		}
	}
	if !walks {
		return nil
	}
	return j.walkOtherSide()
}

func (j *join) walkOtherSide() error {
	pair := j.addPair
	if j.condition != nil {
		pair = j.addCandidate
	}
	if j.liveRight != nil && j.own == j.sides[0] {
		pair = j.unlessExpired(pair)
	}
	if err := j.other.rows.ReadAhead(j.ids); err != nil {
		return err
	}
	if j.other.countsMatches {
		j.changed.baseBytes = j.memoryBytes()
	}
	for row := range j.chunk.Rows {
		j.row = int32(row)
		err := j.other.rows.Each(j.ids[row], pair)
		for errors.Is(err, errWalkPaused) {
			err = j.resumeWalk()
		}
		if err != nil {
			return err
		}
	}
	return j.testCandidates()
}

// storeRows applies the chunk to its own side.
func (j *join) storeRows() error {
	types.EncodeRows(j.encoded, j.chunk.Select(j.own.stored), j.chunk.Rows)
	changes := joinstate.Changes{Chunk: j.chunk, Encoded: j.encoded, IDs: j.ids}
	if j.own.countsMatches {
		changes.Matches = j.matches
	}
	for _, id := range j.ids {
		j.cache.MarkDirty(id)
	}
	if j.condition != nil || j.other.alone == never {
		return j.own.rows.Store(changes)
	}
	if err := j.own.rows.Load(j.ids); err != nil {
		return err
	}
	j.hadRows = j.hadRows[:0]
	for _, id := range j.ids {
		j.hadRows = append(j.hadRows, j.own.rows.Size(id) > 0)
	}
	if err := j.own.rows.Store(changes); err != nil {
		return err
	}
	return j.emitCrossed()
}

// emitCrossed is for a join without a condition, where the other side's rows under a key gain their first match
// or lose their last together. A chunk that takes away a key's only row and brings another changes nothing.
func (j *join) emitCrossed() error {
	j.crossed = j.crossed[:0]
	for row, id := range j.ids {
		if j.hadRows[row] != (j.own.rows.Size(id) > 0) {
			j.crossed = append(j.crossed, id)
		}
	}
	slices.Sort(j.crossed)
	j.crossed = slices.Compact(j.crossed)
	if err := j.other.rows.Load(j.crossed); err != nil {
		return err
	}
	if err := j.other.rows.ReadAhead(j.crossed); err != nil {
		return err
	}
	for _, id := range j.crossed {
		gained := int64(1)
		if j.own.rows.Size(id) == 0 {
			gained = -1
		}
		if err := j.other.emitAllAlone(id, gained); err != nil {
			return err
		}
	}
	return nil
}

// crossedZero reports whether a count has just left or reached zero by a change of 1 or -1.
func crossedZero(count, weight int64) bool { return count == 0 || count == weight }

// finishChunk emits what is still pending for the chunk being pushed, and last its own rows that show alone.
func (j *join) finishChunk() error {
	if err := j.other.emitter.flush(); err != nil {
		return err
	}
	if err := j.emitPairs(); err != nil {
		return err
	}
	c := j.chunk
	j.chunk = nil
	if j.own.alone == never {
		return nil
	}
	return j.emitAlone(c, func(row int) bool { return (j.matches[row] > 0) == (j.own.alone == whenMatched) })
}

// emitAlone emits some rows of the side being pushed, without a partner.
func (j *join) emitAlone(c *types.Chunk, shown func(row int) bool) error {
	rows := dense.RowsWhere(nil, c.Rows, shown)
	if len(rows) == 0 {
		return nil
	}
	out := &types.Chunk{Rows: len(rows)}
	if c.Ops != nil {
		out.Ops = dense.Pick(c.Ops, rows)
	}
	out.Columns = j.own.padded(len(rows), func(column int) *types.Vector { return c.Columns[column].Take(rows) })
	return j.ctx.emit(out)
}

func (j *join) flush() error {
	left, right := j.sides[0].rows, j.sides[1].rows
	// The first loop is short, so that its misses of the processor's cache overlap.
	var vacant [64]bool
	for ids := range slices.Chunk(j.cache.TakeDirty(), len(vacant)) {
		for i, id := range ids {
			vacant[i] = left.Size(id)+right.Size(id) == 0
		}
		for i, id := range ids {
			left.Flush(id)
			right.Flush(id)
			j.cache.MarkClean(id, vacant[i])
		}
	}
	j.dropExpired()
	return nil
}

func (j *join) shrink(share float64) {
	if share > 0 {
		j.sides[0].rows.HoldBusyKeys()
		j.sides[1].rows.HoldBusyKeys()
	}
	shrink := j.cache.Shrink
	if j.swept {
		shrink = j.cache.Sweep
		j.swept = false
	}
	kept, shrunk := shrink(share)
	for _, side := range j.sides {
		side.rows.FollowShrink(kept, shrunk, share)
	}
}

func (j *join) memoryBytes() int64 {
	return j.cache.MemoryBytes() + j.sides[0].rows.MemoryBytes() + j.sides[1].rows.MemoryBytes()
}
