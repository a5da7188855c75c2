package ingest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// maxSweptOwners is how many entries one call of sweep looks at.
const maxSweptOwners = 64 << 10

// keyedRows is how far the correction of one file has come in a table with a primary key.
type keyedRows struct {
	// Pass counts the times that the file has been read again from its start.
	Pass uint64 `cbor:"1,keyasint,omitempty"`
	// Sweep says that keys which only earlier passes had are yet to be deleted.
	Sweep bool `cbor:"2,keyasint,omitempty"`
	// Restore says that the file is to be read for keys that later files have lost.
	Restore bool `cbor:"3,keyasint,omitempty"`
	// Last is the key of its last row, if that had no newline. It becomes Doubted when the line goes on.
	// Unless the whole line has the same key, the file is then read again.
	Last    []byte `cbor:"4,keyasint,omitempty"`
	Doubted []byte `cbor:"5,keyasint,omitempty"`

	// sweptTo is where the sweep goes on. A new run begins it again.
	sweptTo []byte
}

func (k *keyedRows) beginPass(keyed bool) {
	if keyed {
		*k = keyedRows{Pass: k.Pass + 1, Sweep: true}
	}
}

// keyOwners knows which file each row of a keyed table came from. So the last file by name that has a key
// decides its row, whenever the files arrive, and the rows of an edited file can be found. One actor
// reads all of such a table's files. The entries are in ownersTable:
//
//	0 | 0        ->  the greatest order of any owner
//	0 | 1 | key  ->  claim (1) | pass (uvarint) | the order's length (uvarint) | order | the key as a row
//
// A key is looked up only if a later one has been read, so files that come in order cost no reads.
type keyOwners struct {
	table   *catalog.Relation
	actor   Actor
	entries opstate.Table
	// greatest is the stored one, once loaded.
	greatest string
	loaded   bool
	// writtenIn is the last checkpoint with a write, and writer the greatest order of those that may not have committed.
	writtenIn uint64
	writer    string
	// takenIn is the last checkpoint in which a file took a key.
	takenIn uint64

	key, value []byte
}

// A claim says how a file holds a key. The numbers are stored.
type claim byte

const (
	// owned keys were written as their file was read.
	owned claim = 0
	// orphaned keys were taken out of their file, and their rows deleted.
	orphaned claim = 1
	// restored keys were orphans that an earlier file has.
	restored claim = 2
)

var (
	greatestOwnerKey = []byte{0, 0}
	ownerKeyPrefix   = []byte{0, 1}
)

// An owner is a decoded entry, and shares its bytes.
type owner struct {
	claim      claim
	pass       uint64
	order, row []byte
}

func decodeOwner(value []byte) (o owner) {
	o.claim = claim(value[0])
	pass, n := binary.Uvarint(value[1:])
	length, m := binary.Uvarint(value[1+n:])
	rest := value[1+n+m:]
	o.pass, o.order, o.row = pass, rest[:length], rest[length:]
	return o
}

// appendOwner appends all of an entry but the key as a row.
func appendOwner(dst []byte, c claim, file *followedFile) []byte {
	dst = binary.AppendUvarint(append(dst, byte(c)), file.Keyed.Pass)
	return append(binary.AppendUvarint(dst, uint64(len(file.order))), file.order...)
}

// laterWrite returns the checkpoint, if any, that must commit before a split's keys can be looked up.
func (o *keyOwners) laterWrite(s *split) uint64 {
	if o.writer <= s.order() {
		return 0
	}
	return o.writtenIn
}

func (o *keyOwners) noteWrite(file *followedFile) {
	if o.writtenIn <= o.actor.Job().Checkpoint {
		o.writer = ""
	}
	o.writer = max(o.writer, file.order)
	o.writtenIn = o.actor.Checkpoint()
}

// isLast reports whether no later file has been read, in which case this one is the last from now on.
func (o *keyOwners) isLast(file *followedFile) (bool, error) {
	if !o.loaded {
		stored, _, err := o.entries.Get(greatestOwnerKey)
		if err != nil {
			return false, err
		}
		o.greatest, o.loaded = string(stored), true
	}
	if file.order > o.greatest {
		o.greatest = file.order
		o.entries.Put(greatestOwnerKey, []byte(file.order))
	}
	return file.order == o.greatest, nil
}

func (o *keyOwners) keyOf(keys []*types.Vector, row int) []byte {
	o.key = append(o.key[:0], ownerKeyPrefix...)
	for _, column := range keys {
		o.key = types.AppendKey(o.key, column, row, types.Order{})
	}
	return o.key
}

// take gives a file the keys of some whole rows, and returns those of the rows that it may write.
func (o *keyOwners) take(file *followedFile, rows *types.Chunk, as claim) (*types.Chunk, error) {
	last, err := o.isLast(file)
	if err != nil {
		return nil, err
	}
	o.noteWrite(file)
	o.takenIn = o.writtenIn
	keys := rows.Select(o.table.Layout.KeyColumns())
	o.value = appendOwner(o.value[:0], as, file)
	header := len(o.value)
	var owners [][]byte
	if !last || as == restored {
		owners, err = o.ownersOf(keys, rows.Rows)
		if err != nil {
			return nil, err
		}
	}
	var refused types.Bitmap
	for row := range rows.Rows {
		if owners != nil && !mayTake(owners[row], file, as) {
			refused.Add(row)
			continue
		}
		key := o.keyOf(keys, row)
		o.value = types.AppendRow(o.value[:header], keys, row)
		o.entries.Put(key, o.value)
	}
	return rows.Without(refused), nil
}

// ownersOf returns the stored entry of each row's key.
func (o *keyOwners) ownersOf(keys []*types.Vector, rows int) ([][]byte, error) {
	sought := make([][]byte, rows)
	for row := range sought {
		sought[row] = slices.Clone(o.keyOf(keys, row))
	}
	return o.entries.GetAll(sought)
}

// mayTake reports whether a file may write the key with some entry, which is nil if there is none.
func mayTake(stored []byte, file *followedFile, as claim) bool {
	if stored == nil {
		return as == owned
	}
	current := decodeOwner(stored)
	if as == restored && current.claim == owned {
		return string(current.order) < file.order
	}
	return current.claim == orphaned || string(current.order) <= file.order
}

// noteEnds looks at the first and the last of a batch's rows, for the sake of a line with no newline.
func (o *keyOwners) noteEnds(s *split, rows *types.Chunk) {
	k := &s.file.Keyed
	keys := rows.Select(o.table.Layout.KeyColumns())
	if bytes.Equal(k.Doubted, o.keyOf(keys, 0)) {
		k.Doubted = nil
	}
	k.Last = nil
	if s.mark.File.Open {
		k.Last = slices.Clone(o.keyOf(keys, rows.Rows-1))
	}
}

// sweep orphans some of the keys that a file had only in earlier passes, and returns the deletes of their rows.
func (o *keyOwners) sweep(file *followedFile, maxRows int) (*types.Chunk, error) {
	var keyTypes []types.Type
	for _, column := range o.table.Layout.KeyColumns() {
		keyTypes = append(keyTypes, o.table.Columns[column].Type)
	}
	keys := types.NewChunk(keyTypes, 0)
	orphan := appendOwner(nil, orphaned, file)
	from := file.Keyed.sweptTo
	if from == nil {
		from = ownerKeyPrefix
	}
	file.Keyed.sweptTo = nil
	seen := 0
	var damage error
	err := o.entries.Scan(from, nil, func(key, value []byte) bool {
		seen++
		if seen > maxSweptOwners || keys.Rows == maxRows {
			file.Keyed.sweptTo = slices.Clone(key)
			return false
		}
		if current := decodeOwner(value); current.claim != orphaned && current.pass < file.Keyed.Pass && string(current.order) == file.order {
			_, damage = types.DecodeRow(current.row, keyTypes, keys.Columns)
			keys.EndRow(types.Insert)
			o.entries.Put(key, orphan)
		}
		return damage == nil
	})
	if err := cmp.Or(err, damage); err != nil {
		return nil, err
	}
	file.Keyed.Sweep = file.Keyed.sweptTo != nil
	o.noteWrite(file)
	return deletesByKey(o.table, keys.Columns, keys.Rows), nil
}
