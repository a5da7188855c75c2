package storage

import (
	"bytes"
	"slices"
)

// KeyRange is the keys from Lower up to but excluding Upper. A nil Upper is no bound.
type KeyRange struct {
	Lower, Upper []byte
	// Limit, if positive, is the most keys that are wanted from the start of the range.
	Limit int
	// LikelyEnd, unless nil, is a key near which the reader expects to stop. It only sizes the requests.
	LikelyEnd []byte
}

// GetAll returns the value of each key at an epoch, or nil for a key that has none. A value that is empty is not
// nil. The keys may be in any order and may repeat. The values are the caller's.
func (s *Store) GetAll(t *Tree, keys [][]byte, epoch Epoch) ([][]byte, error) {
	values := make([][]byte, len(keys))
	if t.Empty() || len(keys) == 0 {
		return values, t.checkReadable(epoch)
	}
	order, sorted := sortedBy(keys, func(key []byte) []byte { return key })
	l := s.NewLookup(t, sorted, epoch)
	defer l.Close()
	for i, index := range order {
		var err error
		values[index], _, err = l.Get(i)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// ScanAll visits the keys of each range at an epoch, in order, until visit returns false for that range or its
// limit is reached. It takes one range at a time, by rising Lower, and tells visit its index. Ranges may overlap.
// The key and value are valid only during the call.
func (s *Store) ScanAll(t *Tree, ranges []KeyRange, epoch Epoch, visit func(index int, key, value []byte) bool) error {
	order, sorted := sortedBy(ranges, func(r KeyRange) []byte { return r.Lower })
	entries := s.NewIterator(t, epoch)
	defer entries.Close()
	entries.Expect(sorted)
	for i, index := range order {
		entries.SeekRange(i)
		for seen := 1; entries.Valid() && visit(index, entries.Key(), entries.Value()) && seen != sorted[i].Limit; seen++ {
			entries.Next()
		}
	}
	return entries.Err()
}

// sortedBy returns a sorted copy of items, and the index that each had. Equal ones keep their order.
func sortedBy[T any](items []T, key func(T) []byte) (order []int, sorted []T) {
	order = make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		if byKey := bytes.Compare(key(items[a]), key(items[b])); byKey != 0 {
			return byKey
		}
		return a - b
	})
	sorted = make([]T, len(items))
	for i, index := range order {
		sorted[i] = items[index]
	}
	return order, sorted
}

// A BlobReader is Store.Read for blobs that are known in advance, and that it fetches ahead of need.
// It must be closed, and is not safe for concurrent use.
type BlobReader struct {
	store *Store
	blobs []Blob
	// queue is nil until a blob is missing from the caches. parts then has each blob's part in it.
	queue *fetchQueue
	parts []int
}

// NewBlobReader prepares to read blobs, which it keeps.
func (s *Store) NewBlobReader(blobs []Blob) *BlobReader { return &BlobReader{store: s, blobs: blobs} }

// Read returns the blob with an index, which is best higher than in the last call. The caller must not change it.
func (r *BlobReader) Read(index int) ([]byte, error) {
	s, b := r.store, &r.blobs[index]
	if !s.IsRemote() || !s.isFar(b) && r.queue == nil {
		return s.Read(*b)
	}
	if r.queue == nil {
		r.start(index)
	}
	if r.parts[index] == 0 {
		return s.Read(*b)
	}
	data := make([]byte, b.Size)
	if !r.queue.read(data, r.parts[index], b.Offset) {
		return s.Read(*b)
	}
	return s.accept(b, data)
}

// start fetches the missing blobs from an index on. Those that follow each other in an object share requests.
func (r *BlobReader) start(index int) {
	r.parts = make([]int, len(r.blobs))
	var extents []extent
	var last extent
	for i := index; i < len(r.blobs); i++ {
		b := &r.blobs[i]
		if !r.store.isFar(b) {
			continue
		}
		if b.Object != last.object || b.Offset < last.to {
			last.part++
		}
		last = extent{last.part, b.Object, b.Offset, b.Offset + b.Size}
		extents = append(extents, last)
		r.parts[i] = last.part
	}
	r.queue = &r.store.startQueues(extents)[0]
	r.queue.allowedBytes = r.queue.maxBytes // all of it will be used
}

// Close gives up what has been fetched.
func (r *BlobReader) Close() {
	if r.queue != nil {
		r.queue.close()
	}
}

// isFar reports whether reading a blob takes a request to the bucket.
func (s *Store) isFar(b *Blob) bool {
	if b.Object == "" {
		return false
	}
	_, inMemory := s.cached(s.blobs, b)
	return !inMemory && !s.isNear(b.Object, b.Offset, int(b.Size))
}
