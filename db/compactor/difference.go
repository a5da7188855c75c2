package compactor

import (
	"bytes"
	"cmp"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/storage"
)

// writeDifference turns the rows of a replacement's difference into changes.
//
// Each row has a signed number of copies: how many more the successor has than the view. So +2
// becomes two inserts, and -1 a delete. If the replacement is Keyed, the old and the new row of a
// key are neighbours in the tree, and become one update.
func (w *worker) writeDifference(task *protocol.Difference, newObject func() string) (*protocol.WrittenDifference, error) {
	out := newChangeWriter(w.store, task.Relation, newObject)
	if task.Keep {
		out.keepAt = task.Epoch
	}
	entries := w.store.NewIterator(task.Tree, storage.MaxEpoch)
	defer entries.Close()
	// held is the previous row, which waits to see whether the next has the same key.
	var held signedRow
	var heldKey []byte
	for entries.SeekGE(nil); entries.Valid(); entries.Next() {
		row, copies, err := out.format.Entry(entries.Key(), entries.Value())
		if err != nil {
			return nil, err
		}
		// The tree's key is the vnode, the relation's key and then the whole row.
		key := entries.Key()[1 : len(entries.Key())-len(row)]
		paired := task.Relation.Replacement.Keyed && held.copies != 0 && bytes.Equal(heldKey, key)
		switch {
		case paired && copies > 0:
			err = out.update(held.row, row)
			held.copies = 0
		case paired:
			err = out.update(row, held.row)
			held.copies = 0
		default:
			err = out.repeat(held.row, held.copies)
			heldKey = append(heldKey[:0], key...)
			held = signedRow{row: append(held.row[:0], row...), copies: copies}
		}
		if err = cmp.Or(err, w.session.Closed.Err()); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(entries.Err(), out.repeat(held.row, held.copies), out.finish())
	return &protocol.WrittenDifference{Parts: out.parts, History: out.history}, err
}
