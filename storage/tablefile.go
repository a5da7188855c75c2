package storage

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/objstorage"
)

const (
	// A cursor that reads on from where it stopped fetches twice as much each time, between these sizes.
	minReadAhead = 64 << 10
	maxReadAhead = 1 << 20
)

// fetchError wraps a failure of the bucket, so that tableError recognises it after it has passed through
// Pebble.
type fetchError struct{ error }

// errUncached is what a survey's cursor gets for a block that is not in memory.
var errUncached = &fetchError{errors.New("the block is not cached")}

func isUncached(err error) bool { return errors.Is(err, errUncached.error) }

// window is a fetched range of a table.
type window struct {
	offset int64
	data   []byte
}

func (w window) end() int64 { return w.offset + int64(len(w.data)) }

// slice returns bytes at an offset of the table, or nil unless the window has all of them.
func (w window) slice(offset int64, size int) []byte {
	if offset < w.offset || offset+int64(size) > w.end() {
		return nil
	}
	return w.data[offset-w.offset:][:size]
}

// copyTo fills p from an offset of the table, if the window has all of those bytes.
func (w window) copyTo(p []byte, offset int64) bool { return copy(p, w.slice(offset, len(p))) > 0 }

// from returns a copy of what the window has from an offset on.
func (w window) from(offset int64) window {
	offset = max(offset, w.offset)
	return window{offset, bytes.Clone(w.data[offset-w.offset:])}
}

// tableFile presents a range of an object to Pebble as a file. Its own ReadAt serves all but the data blocks.
type tableFile struct {
	store *Store
	blob  Blob
	tail  window
	// indexOffset, unless 0, is where the index starts. All from there on is then cached as one piece, which
	// a flood of data blocks cannot push out.
	indexOffset int64
}

// fetch reads size bytes, or as many as the table has.
func (f *tableFile) fetch(offset int64, size int) (window, error) {
	size = int(max(min(int64(size), f.blob.Size-offset), 0))
	data, err := f.store.bucket.ReadAt(f.blob.Object, f.blob.Offset+offset, size)
	return window{offset, data}, err
}

// fill fetches at least size bytes from an offset, and copies the first of them to p.
func (f *tableFile) fill(p []byte, offset int64, size int) (window, error) {
	fetched, err := f.fetch(offset, max(size, len(p)))
	if err != nil {
		return window{}, &fetchError{err}
	}
	if !fetched.copyTo(p, offset) {
		return window{}, &fetchError{damaged(f.blob.Object, "a block lies outside its table")}
	}
	return fetched, nil
}

func (f *tableFile) ReadAt(_ context.Context, p []byte, offset int64) error {
	if f.tail.copyTo(p, offset) {
		return nil
	}
	if f.indexOffset > 0 {
		index, err := f.index()
		if err != nil {
			return &fetchError{err}
		}
		if index.copyTo(p, offset) {
			return nil
		}
	}
	_, err := f.fill(p, offset, 0)
	return err
}

func (f *tableFile) index() (window, error) {
	if data, found := f.store.cached(f.store.indexes, &f.blob); found {
		return window{f.indexOffset, data}, nil
	}
	index, err := f.fetch(f.indexOffset, int(f.blob.Size))
	if err == nil {
		f.store.cache(f.store.indexes, &f.blob, index.data)
	}
	return index, err
}

// NewReadHandle returns the blockReader that the cursor has passed to Pebble as its context.
func (f *tableFile) NewReadHandle(ctx context.Context) objstorage.ReadHandle {
	if own, ok := ctx.(*blockReader); ok {
		return own
	}
	return &blockReader{file: f}
}

func (f *tableFile) Size() int64 { return f.blob.Size }
func (*tableFile) Close() error  { return nil }

// A blockReader gets one cursor the data blocks that the block cache lacks.
type blockReader struct {
	// Context lets the reader pass through Pebble, from the cursor to NewReadHandle.
	context.Context
	file   *tableFile
	supply supply
	last   window
	// sequential says that everything will be read.
	sequential bool
	// surveying says that nothing is to be fetched. A read then fails, and notes what it has missed.
	surveying            bool
	missedFrom, missedTo int64
}

func (r *blockReader) ReadAt(_ context.Context, p []byte, offset int64) error {
	switch {
	case r.last.copyTo(p, offset) || r.file.tail.copyTo(p, offset):
		return nil
	case r.surveying:
		r.missedFrom, r.missedTo = offset, offset+int64(len(p))
		return errUncached
	case r.supply.readData(p, &r.file.blob, offset):
		return nil
	}
	var err error
	r.last, err = r.file.fill(p, offset, r.sizeToFetch(offset, len(p)))
	return err
}

// sizeToFetch says how much to read for the sake of one block.
func (r *blockReader) sizeToFetch(offset int64, block int) int {
	size := block
	if r.sequential {
		size = maxReadAhead
	} else if r.last.data != nil && offset >= r.last.offset && offset <= r.last.end()+int64(block) {
		size = min(max(2*len(r.last.data), minReadAhead), maxReadAhead)
	}
	store, b := r.file.store, &r.file.blob
	size = int(min(int64(size), b.Size-offset))
	if size > block && !store.isNear(b.Object, b.Offset+offset, size) && store.isNear(b.Object, b.Offset+offset, block) {
		return block
	}
	return size
}

func (*blockReader) SetupForCompaction()                          {}
func (*blockReader) RecordCacheHit(context.Context, int64, int64) {}
func (*blockReader) Close() error                                 { return nil }
