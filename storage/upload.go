package storage

import (
	"bytes"
	"errors"

	"github.com/zeebo/xxh3"
)

// inlinePiecesPerUpload bounds what one upload adds to the commit log, in units of InlineBytes.
const inlinePiecesPerUpload = 4

// Upload gathers the pieces of one checkpoint. Small ones stay inline, and all others share one
// object. Its Blobs are readable once Finish has returned nil. It is not safe for concurrent use.
type Upload struct {
	store        *Store
	name         string
	object       []byte // until it is uploaded
	uploaded     int
	inlineBudget int
	toCache      []Blob
	// fetched keeps the compiler from dropping the loads of Batch.prefetch.
	fetched byte
}

// NewUpload starts an upload. No other may ever have the same object name.
func (s *Store) NewUpload(objectName string) *Upload {
	return &Upload{store: s, name: objectName, inlineBudget: inlinePiecesPerUpload * s.options.InlineBytes}
}

// AddBatch adds a batch's writes at an epoch, and returns SSTs with disjoint keys for Tree.Add.
// The batch is left as it was.
func (u *Upload) AddBatch(b *Batch, epoch Epoch) ([]SST, error) {
	if b == nil || b.Len() == 0 {
		return nil, nil
	}
	w := runWriter{upload: u}
	defer w.abandon()
	items := b.sorted()
	for i, item := range items {
		if i%prefetchWrites == 0 {
			u.fetched += b.prefetch(items[i:min(i+prefetchWrites, len(items))])
		}
		if w.full() {
			if err := w.endSST(); err != nil {
				return nil, err
			}
		}
		e := b.entryAt(item.at)
		e.epoch = epoch
		if err := w.add(&e); err != nil {
			return nil, err
		}
	}
	err := w.endSST()
	return w.ssts, err
}

// AddBytes adds a copy of data, for Store.Read.
func (u *Upload) AddBytes(data []byte) Blob {
	return u.AddAppended(len(data), func(dst []byte) []byte { return append(dst, data...) })
}

// AddAppended is AddBytes for what a function appends, which is expected to be about sizeBytes.
func (u *Upload) AddAppended(sizeBytes int, appendTo func([]byte) []byte) Blob {
	if sizeBytes <= u.inlineLimit() {
		data := appendTo(make([]byte, 0, sizeBytes))
		if len(data) == 0 || len(data) <= u.inlineLimit() {
			return u.addInline(formatBytes, data)
		}
		sizeBytes = len(data)
		appendTo = func(dst []byte) []byte { return append(dst, data...) }
	}
	start := len(u.object)
	u.object = appendTo(u.withRoom(sizeBytes))
	b := u.blobFrom(start, formatBytes, u.object[start:])
	if u.store.blobs.fits(b.Size) {
		u.toCache = append(u.toCache, b)
	}
	return b
}

// SizeBytes returns the size of the object so far. It is 0 while every piece is inline.
func (u *Upload) SizeBytes() int { return len(u.object) + u.uploaded }

// Finish makes the pieces durable, unless all are inline. After an error it may be called again.
func (u *Upload) Finish() error {
	if len(u.object) == 0 {
		return nil
	}
	// The name is ours alone, so if it is taken, an earlier attempt has landed.
	if err := u.store.bucket.Create(u.name, u.object); err != nil && !errors.Is(err, ErrExists) {
		return err
	}
	if ranges := u.store.options.Ranges; ranges != nil {
		ranges.Put(u.name, 0, u.object)
	}
	for _, b := range u.toCache {
		u.store.cache(u.store.blobs, &b, bytes.Clone(u.object[b.Offset:][:b.Size]))
	}
	u.store.returnBuffer(u.object)
	u.uploaded = len(u.object)
	u.object = nil
	u.toCache = nil
	return nil
}

func (u *Upload) inlineLimit() int { return min(u.store.options.InlineBytes, u.inlineBudget) }

func (u *Upload) addInline(format Format, data []byte) Blob {
	u.inlineBudget -= len(data)
	return inlineBlob(format, data)
}

func (u *Upload) addToObject(data []byte) Blob {
	start := len(u.object)
	u.write(data)
	return u.blobFrom(start, formatBytes, data)
}

func (u *Upload) write(data []byte) { u.object = append(u.withRoom(len(data)), data...) }

func (u *Upload) withRoom(n int) []byte {
	if u.object == nil {
		u.object = u.store.takeBuffer()
	}
	return reserve(u.object, n)
}

// reserve makes room for n more bytes. It doubles, where append would copy a large slice far more often.
func reserve(buffer []byte, n int) []byte {
	if cap(buffer)-len(buffer) >= n {
		return buffer
	}
	return append(make([]byte, 0, len(buffer)+max(n, len(buffer))), buffer...)
}

// blobFrom refers to the object from start to its present end, with a checksum of covered.
func (u *Upload) blobFrom(start int, format Format, covered []byte) Blob {
	size := int64(len(u.object) - start)
	return Blob{Object: u.name, Offset: int64(start), Size: size, Checksum: xxh3.Hash(covered), Format: format}
}
