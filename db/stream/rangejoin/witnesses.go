package rangejoin

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// This file runs a semi or anti join without counting matches, of which one inequality gives a row very many.
//
// A left row searches until it has a match, its witness. Only the rows without one stay among the left side's
// rows, so a new right row meets just those. A right row that goes makes those whose witness it was search again.
// They take the nearest match, so that no row is the witness of many.
//
// If a row has no match but the condition fails on some pair, it counts as one error, and the other row of that
// pair is its witness. standings.go stores the witnesses.

// changeLeftRows applies changes to the left input.
func (b *batch) changeLeftRows(changes []change) error {
	if err := b.readStandings(changes); err != nil {
		return err
	}
	var fresh []*change
	for i := range changes {
		switch c := &changes[i]; {
		case c.standing.copies > 0:
		case c.weight > 0:
			fresh = append(fresh, c)
		default: // it was not stored, since no right row is ever retracted
			c.standing.matched = true
		}
	}
	if err := b.findWitnesses(fresh); err != nil {
		return err
	}
	if err := b.record(changes); err != nil {
		return err
	}
	for _, c := range changes {
		if err := b.showOwn(c.row, c.standing.matched, c.weight); err != nil {
			return err
		}
	}
	return nil
}

// findWitnesses gives left rows their standings. It goes in rounds, each of which tries more candidates for the
// rows that have no match yet.
func (b *batch) findWitnesses(seekers []*change) error {
	type search struct {
		*change
		finder
	}
	searches := make([]search, len(seekers))
	sought := make([]change, len(seekers))
	for i, c := range seekers {
		c.standing = standing{}
		searches[i], sought[i] = search{c, b.find(c)}, *c
	}
	if err := b.prefetchSearches(sought); err != nil {
		return err
	}
	for tries := 1; len(searches) > 0; tries = min(4*tries, b.Host.ChunkRows()) {
		for i := range searches {
			s := &searches[i]
			for n := 0; n < tries && s.next(); n++ {
				if err := b.addCandidate(s.change, &s.rows, b.noteWitness); err != nil {
					return err
				}
			}
			if err := s.rows.Err(); err != nil {
				return err
			}
		}
		if err := b.testCandidates(b.noteWitness); err != nil {
			return err
		}
		searches = slices.DeleteFunc(searches, func(s search) bool { return s.standing.matched || len(s.runs) == 0 })
	}
	return nil
}

// noteWitness is the verdict of findWitnesses.
func (b *batch) noteWitness(c candidate, failure *sqlerr.Error) error {
	if s := &c.change.standing; !s.matched && (failure == nil || s.failure == nil) {
		place := append(appendName(nil, c.partner.SortKey, c.partner.Row), b.sortKeys.Bytes(int(c.change.row))...)
		*s = standing{matched: failure == nil, failure: failure, place: place}
	}
	return nil
}

// changeRightRows applies a batch of the right input. All of it is stored before any left row searches.
func (b *batch) changeRightRows() error {
	err := b.inTurn(func(changes []change) (err error) {
		for i := 0; i < len(changes) && err == nil; i++ {
			err = b.store(&changes[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	d := &doubts{join: b.Join}
	for changes := range slices.Chunk(b.changes, b.Host.ChunkRows()) {
		inserted := changes
		if at := slices.IndexFunc(changes, func(c change) bool { return c.weight < 0 }); at >= 0 {
			inserted = changes[:at]
		}
		err := b.meetAll(inserted, func(c candidate, _ *sqlerr.Error) error { return d.add(c.change.id, c.partner.Row) })
		if err != nil {
			return err
		}
		if err := b.doubtWitnessed(changes[len(inserted):], d); err != nil {
			return err
		}
	}
	return d.resolve()
}

// doubtWitnessed adds the left rows whose witnesses have lost their last copy.
func (b *batch) doubtWitnessed(retractions []change, d *doubts) error {
	prefixes := make([][]byte, len(retractions))
	for i := range retractions {
		prefixes[i] = b.keyOf(byWitness, &retractions[i])
	}
	err := b.witnesses.Prefetch(len(retractions), func(i int) (id int32, sortKey, row []byte) { return retractions[i].id, prefixes[i], nil })
	if err != nil {
		return err
	}
	for i, c := range retractions {
		copies, err := copiesOf(b.own.rows, c.id, b.sortKeys.Bytes(int(c.row)), b.encoded.Bytes(int(c.row)))
		if err != nil {
			return err
		}
		rows := b.witnesses.Cursor(c.id, multiset.Current)
		for ok := copies == 0 && rows.Seek(prefixes[i], nil); ok && bytes.HasPrefix(rows.SortKey(), prefixes[i]); ok = rows.Next() {
			if err := d.add(c.id, rows.Row()); err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
	}
	return nil
}

// doubts gathers the stored left rows that must search again. A row may be listed more than once.
type doubts struct {
	join  *Join
	ids   []int32
	rows  [][]byte
	bytes int
}

func (d *doubts) add(id int32, row []byte) error {
	d.ids, d.rows = append(d.ids, id), append(d.rows, row)
	d.bytes += len(row)
	if len(d.rows) < d.join.Host.ChunkRows() && d.bytes < types.ChunkBytes {
		return nil
	}
	return d.resolve()
}

// resolve has the gathered rows search again, and forgets them.
func (d *doubts) resolve() error {
	if len(d.rows) == 0 {
		return nil
	}
	d.join.Host.Probe("range_join.searched_again")
	c, err := d.join.sides[0].decode(d.rows)
	if err != nil {
		return err
	}
	b, err := d.join.newBatch(0, c)
	if err != nil {
		return err
	}
	for row, id := range d.ids {
		b.changes = append(b.changes, change{row: int32(row), id: id, weight: 1})
	}
	*d = doubts{join: d.join}
	b.sumChanges()
	return b.inTurn(b.searchAgain)
}

// searchAgain moves left rows from their standings to new ones, and emits those that gain or lose their match.
func (b *batch) searchAgain(changes []change) error {
	if err := b.readStandings(changes); err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.standing.copies == 0 })
	before := slices.Clone(changes)
	seekers := make([]*change, len(changes))
	for i := range changes {
		changes[i].weight = changes[i].standing.copies
		before[i].weight = -changes[i].weight
		seekers[i] = &changes[i]
		b.applying.noteChanged(b.encoded.Bytes(int(changes[i].row)))
	}
	if err := b.findWitnesses(seekers); err != nil {
		return err
	}
	if err := b.record(slices.Concat(before, changes)); err != nil {
		return err
	}
	for i, c := range changes {
		gained := types.Bit(c.standing.matched) - types.Bit(before[i].standing.matched)
		if err := b.show(&b.output.ownAlone, c.row, nil, gained*b.own.alone*c.weight); err != nil {
			return err
		}
	}
	return nil
}
