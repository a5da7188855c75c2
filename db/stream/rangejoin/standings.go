package rangejoin

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// This file stores how the left rows of a semi or anti join stand. State table 2 has a multiset for each key, with
// two elements for each left row that has a witness. The second finds the first from the row:
//
//	sort key                                                                           row
//	01 | name of the witness | the left row's sort key | failure | length of that (4)  the left row
//	00 | name of the left row                                                          the sort key above
//
// A row's name is its sort key and then its hash (8), so that rows which are close share pages here too. A failure
// is its code, behind its length, and its message. It is empty for a match. If no right row is ever retracted, a
// match is for good, and the left row is not stored at all.

const (
	byRow     = 0
	byWitness = 1
)

// A standing is what a left row's search has found.
type standing struct {
	matched bool
	failure *sqlerr.Error
	// place is the name of the right row that matched or failed, and then the left row's sort key.
	place []byte
	// copies is how many of the row were stored, when the standing was read.
	copies int64
}

func appendName(dst, sortKey, row []byte) []byte {
	return binary.BigEndian.AppendUint64(append(dst, sortKey...), xxh3.Hash(row))
}

// keyOf returns byRow or byWitness, and then the name of a change's row.
func (b *batch) keyOf(kind byte, c *change) []byte {
	return appendName([]byte{kind}, b.sortKeys.Bytes(int(c.row)), b.encoded.Bytes(int(c.row)))
}

func (s standing) sortKey() []byte {
	key := append([]byte{byWitness}, s.place...)
	if s.failure != nil {
		key = append(opstate.AppendString(key, []byte(s.failure.Code)), s.failure.Message...)
	}
	return binary.BigEndian.AppendUint32(key, uint32(len(key)-1-len(s.place)))
}

// standingOf reverses sortKey.
func standingOf(sortKey []byte) (standing, error) {
	var fields opstate.FieldReader
	front, failure, ok := cutLast(sortKey)
	if !ok || len(front) == 0 {
		fields.Fail()
		return standing{}, fields.Err
	}
	s := standing{place: front[1:], matched: len(failure) == 0}
	if !s.matched {
		fields.Rest = failure
		code := fields.Bytes()
		s.failure = &sqlerr.Error{Code: sqlerr.Code(code), Message: string(fields.Rest)}
	}
	return s, fields.Err
}

// copiesOf returns how often a set has a row.
func copiesOf(sets *multiset.Sets, id int32, sortKey, row []byte) (int64, error) {
	at := sets.Cursor(id, multiset.Current)
	if at.Seek(sortKey, row) && bytes.Equal(at.SortKey(), sortKey) && bytes.Equal(at.Row(), row) {
		return at.Copies(), nil
	}
	return 0, at.Err()
}

// readStandings sets those of some left rows. One that is not stored has no copies.
func (b *batch) readStandings(changes []change) error {
	err := b.witnesses.Prefetch(len(changes), func(i int) (id int32, sortKey, row []byte) {
		return changes[i].id, b.keyOf(byRow, &changes[i]), nil
	})
	if err != nil {
		return err
	}
	// Rows may share a name, so a pointer holds only if the row is there.
	type pointer struct {
		change  *change
		sortKey []byte
	}
	var pointers []pointer
	for i := range changes {
		c := &changes[i]
		row := b.encoded.Bytes(int(c.row))
		c.standing.copies, err = copiesOf(b.own.rows, c.id, b.sortKeys.Bytes(int(c.row)), row)
		key := b.keyOf(byRow, c)
		at := b.witnesses.Cursor(c.id, multiset.Current)
		for ok := at.Seek(key, nil); ok && bytes.Equal(at.SortKey(), key); ok = at.Next() {
			pointers = append(pointers, pointer{c, at.Row()})
		}
		if err := cmp.Or(err, at.Err()); err != nil {
			return err
		}
	}
	place := func(i int) (id int32, sortKey, row []byte) {
		return pointers[i].change.id, pointers[i].sortKey, b.encoded.Bytes(int(pointers[i].change.row))
	}
	err = b.witnesses.Prefetch(len(pointers), place)
	for i := 0; i < len(pointers) && err == nil; i++ {
		id, sortKey, row := place(i)
		var copies int64
		copies, err = copiesOf(b.witnesses, id, sortKey, row)
		if copies > 0 {
			found := &pointers[i].change.standing
			*found, err = standingOf(sortKey)
			found.copies = copies
		}
	}
	return err
}

// record stores some changes to left rows by their standings, and counts their errors.
func (b *batch) record(changes []change) error {
	var witnessed []*change
	for i := range changes {
		c := &changes[i]
		if c.standing.failure != nil {
			b.Fail(c.standing.failure, c.weight)
		}
		if c.standing.failure != nil || c.standing.matched && !b.Node.Inputs[1].AppendOnly {
			witnessed = append(witnessed, c)
		}
		if c.standing.matched {
			continue
		}
		if err := b.store(c); err != nil {
			return err
		}
	}
	place := func(i int) (id int32, sortKey, row []byte) {
		return witnessed[i].id, witnessed[i].standing.sortKey(), b.encoded.Bytes(int(witnessed[i].row))
	}
	err := b.witnesses.Prefetch(len(witnessed), place)
	for i := 0; i < len(witnessed) && err == nil; i++ {
		id, sortKey, row := place(i)
		err = cmp.Or(b.witnesses.Add(id, sortKey, row, witnessed[i].weight), b.witnesses.Add(id, b.keyOf(byRow, witnessed[i]), sortKey, witnessed[i].weight))
	}
	return err
}
