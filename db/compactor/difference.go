package compactor

import (
	"bytes"
	"cmp"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// partBytes is the size at which a part of a difference ends, which bounds the memory of its
// writer and of its readers.
const partBytes = 8 << 20

// A differenceWriter turns the rows of a difference into changes.
//
// Each row has a signed number of copies: how many more the successor has than the view. So +2
// becomes two inserts, and -1 a delete. If the replacement is Keyed, the old and the new row of a
// key are neighbours in the tree, and become one update.
type differenceWriter struct {
	store     *storage.Store
	newObject func() string
	format    *rowstore.Format
	columns   []types.Type

	task *protocol.Difference

	// Changes gather in chunk, chunks in the encoded part, and the uploaded parts in parts.
	chunk *types.Chunk
	part  []byte
	parts []storage.Blob
	// chunks counts the finished chunks.
	chunks int
	// If the task is to Keep the changes, kept has the part's chunks, and history what was uploaded before.
	kept    storage.Batch
	history []storage.SST
}

func (w *worker) writeDifference(task *protocol.Difference, newObject func() string) (*protocol.WrittenDifference, error) {
	d := &differenceWriter{
		task: task, store: w.store, newObject: newObject,
		format: rowstore.NewFormat(task.Relation), columns: task.Relation.Types(),
	}
	d.chunk = types.NewChunk(d.columns, 0)
	entries := w.store.NewIterator(task.Tree, storage.MaxEpoch)
	defer entries.Close()
	// held is the previous row, which waits to see whether the next has the same key.
	var held signedRow
	for entries.SeekGE(nil); entries.Valid(); entries.Next() {
		row, copies, err := d.format.Entry(entries.Key(), entries.Value())
		if err != nil {
			return nil, err
		}
		// The tree's key is the vnode, the relation's key and then the whole row.
		key := entries.Key()[1 : len(entries.Key())-len(row)]
		if task.Relation.Replacement.Keyed && held.copies != 0 && bytes.Equal(held.key, key) {
			err = d.update(held.row, row, copies)
			held.copies = 0
		} else {
			err = d.repeat(held.row, held.copies)
			held.key = append(held.key[:0], key...)
			held.row = append(held.row[:0], row...)
			held.copies = copies
		}
		if err = cmp.Or(err, w.session.Closed.Err()); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(entries.Err(), d.repeat(held.row, held.copies), d.endChunk(0))
	return &protocol.WrittenDifference{Parts: d.parts, History: d.history}, err
}

type signedRow struct {
	key, row []byte
	copies   int64
}

// update writes the change between two rows of one key. The copies are those of the second, and so
// say which is the new one.
func (d *differenceWriter) update(first, second []byte, copies int64) error {
	before, after := first, second
	if copies < 0 {
		before, after = second, first
	}
	return cmp.Or(d.add(types.UpdateDelete, before), d.add(types.UpdateInsert, after))
}

// repeat inserts or deletes each copy of a row.
func (d *differenceWriter) repeat(row []byte, copies int64) error {
	op := types.Insert
	if copies < 0 {
		op, copies = types.Delete, -copies
	}
	for range copies {
		if err := d.add(op, row); err != nil {
			return err
		}
	}
	return nil
}

func (d *differenceWriter) add(op types.Op, row []byte) error {
	if err := d.format.Decode(row, d.chunk.Columns); err != nil {
		return err
	}
	d.chunk.EndRow(op)
	if d.chunk.Rows < types.ChunkRows || op == types.UpdateDelete {
		return nil // the two halves of an update stay in one chunk
	}
	return d.endChunk(partBytes)
}

// endChunk moves the chunk to the part, and uploads the part if it is then larger than uploadOver bytes.
func (d *differenceWriter) endChunk(uploadOver int) error {
	if d.chunk.Rows > 0 {
		start := len(d.part)
		d.part = types.AppendChunk(d.part, d.chunk)
		d.chunk = types.NewChunk(d.columns, 0)
		d.chunks++
		if d.task.Keep {
			d.kept.Put(state.HistoryKey(d.task.Epoch, 0, d.chunks), d.part[start:])
		}
	}
	if len(d.part) <= uploadOver {
		return nil
	}
	upload := d.store.NewUpload(d.newObject())
	d.parts = append(d.parts, upload.AddBytes(d.part))
	d.part = d.part[:0]
	ssts, err := upload.AddBatch(&d.kept, d.task.Epoch)
	if err != nil {
		return err
	}
	d.history = append(d.history, ssts...)
	d.kept = storage.Batch{}
	return upload.Finish()
}
