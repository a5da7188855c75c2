package storage

import (
	"cmp"
	"sync"

	"github.com/cockroachdb/pebble"
)

const (
	maxOpenTables = 4096
	// cachedBlobOverhead is about the memory that the cache's bookkeeping takes for one blob.
	cachedBlobOverhead = 128
)

// Options sizes a Store. A zero field takes its default.
type Options struct {
	// CacheBytes is shared by SST blocks (three quarters) and other blobs. The default is 128 MiB.
	CacheBytes int64
	// InlineBytes is the size of the largest piece that is kept inline. The default is 32 KiB.
	InlineBytes int
	// SSTBytes is the size at which an SST is ended. The default is 16 MiB.
	SSTBytes int
	// BlockBytes is the size of an SST's blocks before compression. The default is 8 KiB.
	BlockBytes int
	// Ranges, if set, stands between the in-memory caches and the bucket.
	Ranges RangeCache
}

// Store reads and writes the data that Blobs refer to. It is safe for concurrent use.
type Store struct {
	bucket  Bucket
	options Options

	mu     sync.Mutex
	blocks *pebble.Cache // nil once closed
	tables *lru[*table]
	blobs  *lru[[]byte]
	// spare is the largest buffer of a finished upload, which the next upload reuses.
	spare []byte
}

// NewStore returns a Store, which must be closed: its block cache lies outside Go's heap.
func NewStore(bucket Bucket, o Options) *Store {
	o.CacheBytes = cmp.Or(o.CacheBytes, 128<<20)
	o.InlineBytes = cmp.Or(o.InlineBytes, 32<<10)
	o.SSTBytes = cmp.Or(o.SSTBytes, 16<<20)
	o.BlockBytes = cmp.Or(o.BlockBytes, 8<<10)
	if o.Ranges != nil {
		bucket = cachedBucket{bucket, o.Ranges}
	}
	return &Store{
		bucket:  bucket,
		options: o,
		blocks:  pebble.NewCache(o.CacheBytes - o.CacheBytes/4),
		tables:  newLRU(maxOpenTables, (*table).release),
		blobs:   newLRU(o.CacheBytes/4, func([]byte) {}),
	}
}

// Close frees the caches, once the reads in progress have ended.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks != nil {
		s.tables.shrinkTo(0)
		s.blobs.shrinkTo(0)
		s.blocks.Unref()
		s.blocks, s.spare = nil, nil
	}
}

// Read returns the bytes that were given to Upload.AddBytes. The caller must not change them.
func (s *Store) Read(b Blob) ([]byte, error) {
	data := b.Inline
	if b.Object != "" {
		if cached, found := s.cachedBlob(b.location()); found {
			return cached, nil
		}
		var err error
		data, err = s.bucket.ReadAt(b.Object, b.Offset, int(b.Size))
		if err != nil {
			return nil, err
		}
	}
	if err := b.verify(formatBytes, data); err != nil {
		return nil, s.evictIfDamaged(&b, err)
	}
	if b.Object != "" && s.worthCaching(b) {
		s.cacheBlob(b.location(), data)
	}
	return data, nil
}

func (s *Store) worthCaching(b Blob) bool { return b.Size <= s.blobs.capacity/2 }

func (s *Store) cachedBlob(at location) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.blobs.get(at)
}

func (s *Store) cacheBlob(at location, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blobs.put(at, data, int64(len(data))+cachedBlobOverhead)
}

func (s *Store) takeBuffer() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	buffer := s.spare
	s.spare = nil
	return buffer
}

func (s *Store) returnBuffer(buffer []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cap(buffer) > cap(s.spare) && int64(cap(buffer)) <= s.options.CacheBytes/2 {
		s.spare = buffer[:0]
	}
}
