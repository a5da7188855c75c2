package storage

import (
	"bytes"
	"fmt"

	"github.com/cockroachdb/pebble/sstable"
)

// runWriter turns sorted entries into SSTs of an upload. Each SST starts as an inline block, and
// becomes a table once it outgrows that.
type runWriter struct {
	upload *Upload
	ssts   []SST

	open       SST
	block      blockBuilder
	table      *sstable.Writer
	tableStart int // in the upload's object
}

func (w *runWriter) add(e *entry) error {
	w.count(e)
	if w.table == nil {
		if w.block.sizeWith(e) <= w.upload.inlineLimit() {
			w.block.add(e)
			return nil
		}
		if err := w.startTable(); err != nil {
			return err
		}
	}
	return w.addToTable(e)
}

func (w *runWriter) count(e *entry) {
	s := &w.open
	if s.Entries == 0 {
		s.Smallest = bytes.Clone(e.key)
		s.MinEpoch = e.epoch
	} else if bytes.Equal(e.key, s.Largest) {
		s.Superseded++
	}
	s.Largest = append(s.Largest[:0], e.key...)
	s.MinEpoch = min(s.MinEpoch, e.epoch)
	s.MaxEpoch = max(s.MaxEpoch, e.epoch)
	s.Entries++
	if e.deleted {
		s.Deletions++
	}
}

func (w *runWriter) startTable() error {
	w.tableStart = len(w.upload.object)
	w.table = sstable.NewWriter(objectWriter{w.upload}, w.upload.store.options.writerOptions())
	held := newBlockCursor(w.block.finish())
	for e := held.moveTo(0); e != nil; e = held.moveTo(held.index + 1) {
		if err := w.addToTable(e); err != nil {
			return err
		}
	}
	return nil
}

func (w *runWriter) addToTable(e *entry) error {
	kind := sstable.InternalKeyKindSet
	if e.deleted {
		kind = sstable.InternalKeyKindDelete
	}
	return w.table.Add(sstable.InternalKey{UserKey: e.key, Trailer: uint64(e.epoch)<<8 | uint64(kind)}, e.value)
}

// full reports that the open SST should be ended before the next key.
func (w *runWriter) full() bool {
	return w.table != nil && len(w.upload.object)-w.tableStart >= w.upload.store.options.SSTBytes
}

func (w *runWriter) endSST() error {
	if w.open.Entries == 0 {
		return nil
	}
	if table := w.table; table == nil {
		w.open.Blob = w.upload.addInline(formatBlock, w.block.finish())
	} else {
		w.table = nil
		if err := table.Close(); err != nil {
			return fmt.Errorf("write an SST: %w", err)
		}
		w.open.Blob = w.upload.blobFrom(w.tableStart, formatTable, footerOf(w.upload.object))
	}
	w.ssts = append(w.ssts, w.open)
	w.open = SST{}
	return nil
}

// abandon frees the writer of a table that was not ended.
func (w *runWriter) abandon() {
	if w.table != nil {
		_ = w.table.Close()
	}
}

// objectWriter lets Pebble write into an upload's object.
type objectWriter struct{ upload *Upload }

func (o objectWriter) Write(p []byte) error {
	o.upload.write(p)
	return nil
}

func (objectWriter) Finish() error { return nil }
func (objectWriter) Abort()        {}
