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

// A differenceWriter turns the signed copies of a difference into changes. If the replacement
// is Keyed, the two rows of a key are neighbours, and become one update.
type differenceWriter struct {
	store     *storage.Store
	newObject func() string
	format    *rowstore.Format
	columns   []types.Type

	chunk *types.Chunk
	part  []byte
	parts []storage.Blob
	// If the task is to Keep them, kept has the part's chunks, and chunks counts them all.
	task    *protocol.Difference
	kept    storage.Batch
	chunks  int
	history []storage.SST
}

func (w *worker) writeDifference(task *protocol.Difference, newObject func() string) (*protocol.WrittenDifference, error) {
	d := &differenceWriter{task: task, store: w.store, newObject: newObject, format: rowstore.NewFormat(task.Relation), columns: task.Relation.Types()}
	d.chunk = types.NewChunk(d.columns, 0)
	entries := w.store.NewIterator(task.Tree, storage.MaxEpoch)
	defer entries.Close()
	var held signedRow
	for entries.SeekGE(nil); entries.Valid(); entries.Next() {
		row, copies, err := d.format.Entry(entries.Key(), entries.Value())
		if err != nil {
			return nil, err
		}
		key := entries.Key()[1 : len(entries.Key())-len(row)]
		if task.Relation.Replacement.Keyed && held.copies != 0 && bytes.Equal(held.key, key) {
			err, held.copies = d.update(held.row, row, copies), 0
		} else {
			err = d.repeat(held.row, held.copies)
			held = signedRow{append(held.key[:0], key...), append(held.row[:0], row...), copies}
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

// update writes the change between two rows, of which the second is the new one if its copies are positive.
func (d *differenceWriter) update(before, after []byte, copies int64) error {
	if copies < 0 {
		before, after = after, before
	}
	return cmp.Or(d.add(types.UpdateDelete, before), d.add(types.UpdateInsert, after))
}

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
		return nil
	}
	return d.endChunk(partBytes)
}

// endChunk moves the chunk to the part, and uploads that if it is larger than a size.
func (d *differenceWriter) endChunk(size int) error {
	if d.chunk.Rows > 0 {
		start := len(d.part)
		d.part, d.chunk = types.AppendChunk(d.part, d.chunk), types.NewChunk(d.columns, 0)
		d.chunks++
		if d.task.Keep {
			d.kept.Put(state.HistoryKey(d.task.Epoch, 0, d.chunks), d.part[start:])
		}
	}
	if len(d.part) <= size {
		return nil
	}
	upload := d.store.NewUpload(d.newObject())
	d.parts, d.part = append(d.parts, upload.AddBytes(d.part)), d.part[:0]
	ssts, err := upload.AddBatch(&d.kept, d.task.Epoch)
	if err != nil {
		return err
	}
	d.history, d.kept = append(d.history, ssts...), storage.Batch{}
	return upload.Finish()
}
