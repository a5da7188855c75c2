package storage

import (
	"context"

	"github.com/cockroachdb/pebble/objstorage"
)

const (
	// tailBytes is how much of its end an open table keeps: its metadata, or all of a small one.
	tailBytes = 4 << 10
	// A cursor that reads on from where it stopped fetches twice as much each time, between these sizes.
	minReadAhead = 64 << 10
	maxReadAhead = 1 << 20
)

// fetchError wraps a failure of the bucket, so that tableError recognises it after it has passed through
// Pebble.
type fetchError struct{ error }

// window is a fetched range of a table.
type window struct {
	offset int64
	data   []byte
}

func (w *window) end() int64 { return w.offset + int64(len(w.data)) }

// copyTo fills p from an offset of the table, if the window has all of those bytes.
func (w *window) copyTo(p []byte, offset int64) bool {
	if offset < w.offset || offset+int64(len(p)) > w.end() {
		return false
	}
	copy(p, w.data[offset-w.offset:])
	return true
}

// tableFile presents a range of an object to Pebble as a file.
type tableFile struct {
	bucket Bucket
	blob   Blob
	tail   window
}

func (f *tableFile) loadTail() (err error) {
	f.tail, err = f.fetch(max(f.blob.Size-tailBytes, 0), tailBytes)
	if err != nil {
		return err
	}
	return f.blob.verify(formatTable, footerOf(f.tail.data))
}

// fetch reads size bytes, or as many as the table has.
func (f *tableFile) fetch(offset int64, size int) (window, error) {
	size = int(max(min(int64(size), f.blob.Size-offset), 0))
	data, err := f.bucket.ReadAt(f.blob.Object, f.blob.Offset+offset, size)
	return window{offset, data}, err
}

func (f *tableFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	return (&readAhead{file: f}).ReadAt(ctx, p, offset)
}

func (f *tableFile) NewReadHandle(context.Context) objstorage.ReadHandle { return &readAhead{file: f} }
func (f *tableFile) Size() int64                                         { return f.blob.Size }
func (*tableFile) Close() error                                          { return nil }

// readAhead is one cursor's view of a tableFile.
type readAhead struct {
	file       *tableFile
	last       window
	sequential bool // known in advance to read everything
}

func (r *readAhead) ReadAt(_ context.Context, p []byte, offset int64) error {
	if r.last.copyTo(p, offset) || r.file.tail.copyTo(p, offset) {
		return nil
	}
	size := 0
	if r.sequential {
		size = maxReadAhead
	} else if r.last.data != nil && offset >= r.last.offset && offset <= r.last.end()+int64(len(p)) {
		size = min(max(2*len(r.last.data), minReadAhead), maxReadAhead)
	}
	fetched, err := r.file.fetch(offset, max(size, len(p)))
	if err != nil {
		return &fetchError{err}
	}
	r.last = fetched
	if !fetched.copyTo(p, offset) {
		return &fetchError{damaged(r.file.blob.Object, "a block lies outside its table")}
	}
	return nil
}

func (r *readAhead) SetupForCompaction()                        { r.sequential = true }
func (*readAhead) RecordCacheHit(context.Context, int64, int64) {}
func (*readAhead) Close() error                                 { return nil }
