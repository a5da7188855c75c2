package rangejoin

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// A candidate is a change with a row of the other side that awaits the condition.
type candidate struct {
	change  *change
	partner multiset.Entry
}

// A verdict acts on a candidate that meets the condition, or for which that fails. It is not told of the others.
type verdict func(c candidate, failure *sqlerr.Error) error

func (b *batch) addCandidate(c *change, at *multiset.Cursor, act verdict) error {
	b.candidates = append(b.candidates, candidate{c, multiset.Entry{SortKey: at.SortKey(), Row: at.Row(), Copies: at.Copies()}})
	b.candidateBytes += len(at.Row()) + b.widestRow
	if len(b.candidates) < b.Host.ChunkRows() && b.candidateBytes < types.ChunkBytes {
		return nil
	}
	if err := b.testCandidates(act); err != nil {
		return err
	}
	return b.offerFlush()
}

// testCandidates checks the condition on all that wait, and forgets them.
func (b *batch) testCandidates(act verdict) error {
	candidates := b.candidates
	b.candidates, b.candidateBytes = b.candidates[:0], 0
	kept, failed, err := b.filter(candidates)
	for i := 0; i < len(kept) && err == nil; i++ {
		err = act(candidates[kept[i]], nil)
	}
	for i := 0; i < len(failed) && err == nil; i++ {
		err = act(candidates[failed[i].Row], failed[i].Err)
	}
	return err
}

func (b *batch) filter(candidates []candidate) (kept []int32, failed []expr.RowError, err error) {
	if b.condition == nil || len(candidates) == 0 {
		return dense.Sequence[int32](len(candidates)), nil, nil
	}
	own, partners := make([]int32, len(candidates)), make([][]byte, len(candidates))
	for i, c := range candidates {
		own[i], partners[i] = c.change.row, c.partner.Row
	}
	pairs, err := b.gather(b.tested, own, partners, b.other.testDecoder)
	if err != nil {
		return nil, nil, err
	}
	return b.condition.Filter(b.Host.Eval(), pairs, nil)
}

// pairChanges pairs some changes with all their partners, and stores them.
func (b *batch) pairChanges(changes []change) error {
	if err := b.meetAll(changes, b.match); err != nil {
		return err
	}
	for i := range changes {
		c := &changes[i]
		if err := b.store(c); err != nil {
			return err
		}
		if err := b.showOwn(c.row, c.matches > 0, c.weight); err != nil {
			return err
		}
	}
	return nil
}

// match is the verdict of pairChanges. A pair for which the condition fails is no match.
func (b *batch) match(c candidate, failure *sqlerr.Error) error {
	if failure != nil {
		b.Fail(failure, c.change.weight*c.partner.Copies)
		return nil
	}
	if b.own.alone != 0 {
		c.change.matches += c.partner.Copies
	}
	if b.other.alone != 0 {
		if err := b.countMatch(c); err != nil {
			return err
		}
	}
	if kind := b.Node.Join.Kind; kind == plan.Semi || kind == plan.Anti {
		return nil
	}
	return b.show(&b.output.pairs, c.change.row, c.partner.Row, c.change.weight*c.partner.Copies)
}

// countMatch changes a partner's number of matches. It is shown or hidden as that leaves or reaches zero.
func (b *batch) countMatch(c candidate) error {
	at := b.other.rows.Cursor(c.change.id, multiset.Current)
	if !at.Seek(c.partner.SortKey, c.partner.Row) {
		return at.Err()
	}
	before := at.Matches()
	after := before + c.change.weight
	at.SetMatches(after)
	b.applying.noteChanged(c.partner.Row)
	if err := at.Err(); err != nil {
		return err
	}
	gained := min(after, 1) - min(before, 1)
	return b.show(&b.output.otherAlone, none, c.partner.Row, gained*b.other.alone*c.partner.Copies)
}

// showOwn emits a row of the batch by itself, if this kind of join shows it so.
func (b *batch) showOwn(row int32, matched bool, weight int64) error {
	if b.own.alone == 0 || matched != (b.own.alone > 0) {
		return nil
	}
	return b.show(&b.output.ownAlone, row, nil, weight)
}
