// Package rangejoin is the incremental form of a join that has a plan.JoinRange. It keeps each key's rows in
// order, so that a change meets only the rows whose intervals overlap its own.
//
// Changes wait until the flush, or until there are many. Then each input's are summed, sorted and applied:
//
//  1. changes.go sums them. shift.go pairs a retraction with the insertion that replaces it, and narrows
//     both to the partners that can tell the two apart.
//  2. search.go finds each change's candidates among the other input's rows.
//  3. match.go checks the condition on them, counts matches, and has output.go emit the result.
//
// A semi or anti join needs only one match for a row, and keeps that instead of a count: see witnesses.go.
//
// State tables 0 and 1 hold the left and right rows, as a multiset for each key. A row has the columns that
// the condition, the output or an expiry reads. If it can be shown alone, it also has its number of matches.
// intervals.go draws the sort keys.
package rangejoin

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// Host is the part of stream.Host that a range join uses.
type Host interface {
	multiset.Host
	Table(node, n int) opstate.Table
	Eval() *expr.Context
}

// Context is what a range join is given of its pipeline.
type Context struct {
	Node *plan.Node
	Host Host
	// Expiries has nil for an input whose rows never expire.
	Expiries [2]*opstate.Expiry
	// Emit takes a chunk of output, which has at least one row.
	Emit func(*types.Chunk) error
	// Fail changes the number of times that the condition fails with an error.
	Fail func(err *sqlerr.Error, count int64)
	// FlushUnlessFits is told how much memory is not flushed. If that is too much, it calls Flush and Shrink.
	FlushUnlessFits func(bytes int64) error
}

// A Join is a running range join. It is not safe for concurrent use, and after an error it must be discarded.
type Join struct {
	Context
	cache *opstate.Cache
	sides [2]*side
	// witnesses is nil unless the range is Witnessed.
	witnesses *multiset.Sets
	// sets has the rows of each side, and the witnesses.
	sets []*multiset.Sets
	// condition reads a chunk of just the tested columns. It is nil if the join has none.
	condition *expr.Program
	tested    []int
	// applying is nil between batches: see overflow.go.
	applying *unflushed
}

// A side's changes are applied early once they are this many chunks or bytes.
const (
	mostWaitingChunks = 16
	mostWaitingBytes  = 4 << 20
)

// New returns the join of a node, which resumes from its committed state.
func New(ctx Context) (_ *Join, err error) {
	j := &Join{Context: ctx, cache: opstate.NewCache(ctx.Host, nil)}
	if condition := ctx.Node.Join.Condition; condition != nil {
		j.condition, err = expr.Compile(condition.Rewrite(func(e *expr.Expr) *expr.Expr {
			if e.Op != expr.OpColumn {
				return e
			}
			return expr.Column(dense.Include(&j.tested, e.Index), e.Type)
		}))
	}
	for input := 0; input < len(j.sides) && err == nil; input++ {
		j.sides[input], err = j.newSide(input)
	}
	if err != nil {
		return nil, err
	}
	j.sets = []*multiset.Sets{j.sides[0].rows, j.sides[1].rows}
	if ctx.Node.Join.Range.Witnessed {
		j.witnesses = multiset.New(ctx.Host, j.cache, opstate.NewBacking(ctx.Host.Table(ctx.Node.ID, 2), nil), multiset.Options{})
		j.sets = append(j.sets, j.witnesses)
	}
	return j, nil
}

// Push takes changes to an input.
func (j *Join) Push(input int, c *types.Chunk) error {
	own := j.sides[input]
	own.waiting = append(own.waiting, c)
	own.waitingRows += c.Rows
	own.waitingBytes += c.SizeBytes()
	if own.waitingRows < mostWaitingChunks*j.Host.ChunkRows() && own.waitingBytes < mostWaitingBytes {
		return nil
	}
	j.Host.Probe("range_join.applied_early")
	return j.apply(input)
}

// Flush applies the changes that wait, and writes what is dirty.
func (j *Join) Flush() error {
	if j.applying != nil {
		j.Host.Probe("range_join.flushed_within_batch")
		return j.writeDirty()
	}
	// The right input goes first. It is the one that left rows look for, in most joins that show rows alone.
	for _, input := range [2]int{1, 0} {
		if err := j.apply(input); err != nil {
			return err
		}
	}
	if err := j.writeDirty(); err != nil {
		return err
	}
	for _, s := range j.sides {
		s.dropExpired()
	}
	return nil
}

func (j *Join) writeDirty() error {
	for _, id := range j.cache.TakeDirty() {
		var rows int64
		for _, sets := range j.sets {
			if err := sets.Summarize(id); err != nil {
				return err
			}
			sets.Flush(id)
			rows += sets.Size(id, multiset.Current)
		}
		j.cache.MarkClean(id, rows == 0)
	}
	return nil
}

// Shrink follows a flush, and evicts about the given share of the state.
func (j *Join) Shrink(share float64) {
	if j.applying != nil {
		for _, sets := range j.sets {
			sets.FollowShrink(nil, false, share)
		}
		*j.applying = unflushed{baseBytes: j.MemoryBytes()}
		return
	}
	kept, shrunk := j.cache.Shrink(share)
	for _, sets := range j.sets {
		sets.FollowShrink(kept, shrunk, share)
	}
}

// MemoryBytes returns the counted size.
func (j *Join) MemoryBytes() int64 {
	total := j.cache.MemoryBytes() + int64(j.sides[0].waitingBytes+j.sides[1].waitingBytes)
	for _, sets := range j.sets {
		total += sets.MemoryBytes()
	}
	return total
}

// interrupted returns an error once the run has been told to stop.
func (j *Join) interrupted() error {
	if check := j.Host.Eval().Interrupted; check != nil {
		return check()
	}
	return nil
}
