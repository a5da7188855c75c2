package stream

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// joinCondition is the join's condition, rewritten to read a chunk of only the columns it needs.
type joinCondition struct {
	program *expr.Program
	columns []int
	text    string
	kept    []int32
}

func newJoinCondition(ctx operatorContext) (*joinCondition, error) {
	c := &joinCondition{text: ctx.describe(ctx.node.Join.Condition)}
	narrow := ctx.node.Join.Condition.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return e
		}
		return expr.Column(dense.Include(&c.columns, e.Index), e.Type)
	})
	var err error
	c.program, err = expr.Compile(narrow)
	return c, err
}

// joinCandidates is a batch of pairs with equal keys that await the condition.
type joinCandidates struct {
	pairs joinPairs
	// copies belong to the other side's row of each pair, and so do cursors if that side counts matches.
	copies  []int64
	cursors []multiset.Cursor
}

func (j *join) addCandidate(other []byte, copies int64, at *multiset.Cursor) error {
	c := &j.candidates
	c.copies = append(c.copies, copies)
	if j.other.countsMatches {
		c.cursors = append(c.cursors, *at)
	}
	if !j.addTo(&c.pairs, j.row, other) {
		return nil
	}
	if err := j.testCandidates(); err != nil {
		return err
	}
	return j.pauseIfFull(other)
}

// testCandidates evaluates the condition for the batch, and empties it.
func (j *join) testCandidates() error {
	c := &j.candidates
	if len(c.pairs.own) == 0 {
		return nil
	}
	columns, err := j.gather(&c.pairs, j.condition.columns, j.other.testDecoder)
	if err != nil {
		return err
	}
	tested := &types.Chunk{Rows: len(c.pairs.own), Columns: columns}
	kept, failed, err := j.condition.program.Filter(j.ctx.host.Eval(), tested, j.condition.kept[:0])
	if err != nil {
		return err
	}
	j.condition.kept = kept
	for _, failure := range failed {
		weight := j.chunk.Op(int(c.pairs.own[failure.Row])).Weight()
		j.ctx.fail(j.condition.text, tested, failure, weight*c.copies[failure.Row])
	}
	for _, i := range kept {
		if err := j.match(i); err != nil {
			return err
		}
	}
	c.pairs.reset()
	c.copies = c.copies[:0]
	clear(c.cursors)
	c.cursors = c.cursors[:0]
	return nil
}

// match acts on a candidate that met the condition.
func (j *join) match(candidate int32) error {
	c := &j.candidates
	own, other, copies := c.pairs.own[candidate], c.pairs.other[candidate], c.copies[candidate]
	j.matches[own] += copies
	if j.other.countsMatches {
		weight := j.chunk.Op(int(own)).Weight()
		j.changed.weight += Weight(1, int64(len(other)))
		matches := c.cursors[candidate].AddMatches(weight)
		if err := c.cursors[candidate].Err(); err != nil {
			return err
		}
		if crossedZero(matches, weight) {
			if err := j.other.emitAlone(other, copies, weight); err != nil {
				return err
			}
		}
	}
	if !j.showsPairs {
		return nil
	}
	return j.addPairs(own, other, copies)
}
