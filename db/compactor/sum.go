package compactor

import (
	"bytes"
	"cmp"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/storage"
)

// writeSum writes the changes that turn a relation's rows at one epoch into those at a later one.
func (w *worker) writeSum(task *protocol.Sum, newObject func() string) ([]storage.Blob, error) {
	out := newChangeWriter(w.store, task.Relation, newObject)
	before := w.store.NewIterator(task.Tree, task.Before)
	defer before.Close()
	after := w.store.NewIterator(task.Tree, task.After)
	defer after.Close()

	before.SeekGE(nil)
	after.SeekGE(nil)
	for before.Valid() || after.Valid() {
		// Only the iterator that is at the lesser key has it.
		inBefore := before.Valid() && (!after.Valid() || bytes.Compare(before.Key(), after.Key()) <= 0)
		inAfter := after.Valid() && (!before.Valid() || bytes.Compare(after.Key(), before.Key()) <= 0)
		was, wasErr := entryAt(out.format, before, inBefore)
		is, isErr := entryAt(out.format, after, inAfter)
		if err := cmp.Or(wasErr, isErr, before.Err(), after.Err(), w.session.Closed.Err()); err != nil {
			return nil, err
		}
		if err := out.change(was, is); err != nil {
			return nil, err
		}
		if inBefore {
			before.Next()
		}
		if inAfter {
			after.Next()
		}
	}
	err := cmp.Or(before.Err(), after.Err(), out.finish())
	return out.parts, err
}

// entryAt returns the row that an iterator is at, or no copies of any if it does not have the key.
func entryAt(format *rowstore.Format, it *storage.Iterator, has bool) (entry signedRow, err error) {
	if has {
		entry.row, entry.copies, err = format.Entry(it.Key(), it.Value())
	}
	return entry, err
}

// change writes what has become of one key's entry.
func (c *changeWriter) change(was, is signedRow) error {
	switch {
	case was.copies == 0:
		return c.repeat(is.row, is.copies)
	case is.copies == 0 || bytes.Equal(was.row, is.row):
		return c.repeat(was.row, is.copies-was.copies)
	}
	return c.update(was.row, is.row)
}
