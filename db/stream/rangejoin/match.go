package rangejoin

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// A candidate is a change with a row of the other side that awaits the condition.
type candidate struct {
	change  *change
	partner multiset.Entry
}

func (b *batch) addCandidate(c *change, at *multiset.Cursor) error {
	b.candidates = append(b.candidates, candidate{c, multiset.Entry{SortKey: at.SortKey(), Row: at.Row(), Copies: at.Copies()}})
	b.candidateBytes += len(at.Row()) + b.widestRow
	if len(b.candidates) < b.Host.ChunkRows() && b.candidateBytes < types.ChunkBytes {
		return nil
	}
	return b.testCandidates()
}

// testCandidates acts on those that meet the condition, and forgets them all. A pair for which it fails is no match.
func (b *batch) testCandidates() error {
	candidates := b.candidates
	b.candidates, b.candidateBytes = b.candidates[:0], 0
	if len(candidates) == 0 {
		return nil
	}
	kept, err := b.filter(candidates)
	for i := 0; i < len(kept) && err == nil; i++ {
		err = b.match(candidates[kept[i]])
	}
	return err
}

// filter returns the places of the candidates that meet the condition.
func (b *batch) filter(candidates []candidate) ([]int32, error) {
	if b.condition == nil {
		return dense.Sequence[int32](len(candidates)), nil
	}
	own, partners := make([]int32, len(candidates)), make([][]byte, len(candidates))
	for i, c := range candidates {
		own[i], partners[i] = c.change.row, c.partner.Row
	}
	pairs, err := b.gather(b.tested, own, partners, b.other.testDecoder)
	if err != nil {
		return nil, err
	}
	kept, failed, err := b.condition.Filter(b.Host.Eval(), pairs, nil)
	for _, failure := range failed {
		c := candidates[failure.Row]
		b.Fail(pairs, failure, c.change.weight*c.partner.Copies)
	}
	return kept, err
}

func (b *batch) match(c candidate) error {
	c.change.matches += c.partner.Copies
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
	if err := at.Err(); err != nil {
		return err
	}
	gained := min(after, 1) - min(before, 1)
	return b.show(&b.output.otherAlone, none, c.partner.Row, gained*b.other.alone*c.partner.Copies)
}

// showOwn emits a change by itself, if this kind of join shows it so. Its matches must all have been found.
func (b *batch) showOwn(c *change) error {
	if b.own.alone == 0 || (c.matches > 0) != (b.own.alone > 0) {
		return nil
	}
	return b.show(&b.output.ownAlone, c.row, nil, c.weight)
}
