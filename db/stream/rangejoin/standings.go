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
//	sort key                                           row
//	01 | hash of the witness (8) | [code | message]    the left row
//	00 | hash of the left row (8)                      the sort key above
//
// The code, behind its length, and the message are those of a failure. If no right row is ever retracted, a match
// is for good, and the left row is not stored at all.

const (
	byRow     = 0
	byWitness = 1
)

// A standing is what a left row's search has found.
type standing struct {
	matched bool
	failure *sqlerr.Error
	// witness is the hash of the right row that matched or failed.
	witness uint64
	// copies is how many of the row were stored, when the standing was read.
	copies int64
}

func hashOf(row []byte) uint64 { return xxh3.Hash(row) }

func (s standing) sortKey() []byte {
	key := binary.BigEndian.AppendUint64([]byte{byWitness}, s.witness)
	if s.failure != nil {
		key = append(opstate.AppendString(key, []byte(s.failure.Code)), s.failure.Message...)
	}
	return key
}

// standingOf reverses sortKey.
func standingOf(sortKey []byte) (standing, error) {
	const prefixBytes = 9
	var fields opstate.FieldReader
	if len(sortKey) < prefixBytes {
		fields.Fail()
		return standing{}, fields.Err
	}
	s := standing{witness: binary.BigEndian.Uint64(sortKey[1:]), matched: len(sortKey) == prefixBytes}
	if !s.matched {
		fields.Rest = sortKey[prefixBytes:]
		code := fields.Bytes()
		s.failure = &sqlerr.Error{Code: sqlerr.Code(code), Message: string(fields.Rest)}
	}
	return s, fields.Err
}

func rowKey(row []byte) []byte { return binary.BigEndian.AppendUint64([]byte{byRow}, hashOf(row)) }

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
		return changes[i].id, rowKey(b.encoded.Bytes(int(changes[i].row))), nil
	})
	if err != nil {
		return err
	}
	// Rows may share a hash, so a pointer holds only if the row is there.
	type pointer struct {
		change  *change
		sortKey []byte
	}
	var pointers []pointer
	for i := range changes {
		c := &changes[i]
		row := b.encoded.Bytes(int(c.row))
		c.standing.copies, err = copiesOf(b.own.rows, c.id, b.sortKeys.Bytes(int(c.row)), row)
		key := rowKey(row)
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
		err = cmp.Or(b.witnesses.Add(id, sortKey, row, witnessed[i].weight), b.witnesses.Add(id, rowKey(row), sortKey, witnessed[i].weight))
	}
	return err
}
