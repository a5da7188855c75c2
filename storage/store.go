package storage

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble"
)

const (
	maxOpenTables = 4096
	// maxReadAheadBytes is the most that one reader holds of what it has yet to use.
	maxReadAheadBytes = 32 << 20
)

// Tasks lets a Store have many requests under way. The simulator and the real world each have their own.
type Tasks interface {
	// Start runs a task concurrently. wait returns once that has ended, and may be called again.
	Start(task func()) (wait func())
	// Probe records that an interesting branch was reached.
	Probe(name string)
}

// Options sizes a Store. A zero field takes its default.
type Options struct {
	// CacheBytes is shared by the blocks, indexes and filters of SSTs (three quarters) and other blobs.
	// The default is 128 MiB. Readers together hold about half as much again of what they have fetched ahead.
	CacheBytes int64
	// InlineBytes is the size of the largest piece that is kept inline. The default is 32 KiB.
	InlineBytes int
	// SSTBytes is the size at which an SST is ended. The default is 16 MiB.
	SSTBytes int
	// BlockBytes is the size of an SST's blocks before compression. The default is 8 KiB.
	BlockBytes int
	// Ranges, if set, stands between the in-memory caches and the bucket.
	Ranges RangeCache
	// Tasks is set for a remote bucket, where a request takes far longer than its bytes do. Reads are then
	// joined, and made concurrently and ahead of need.
	Tasks Tasks
}

func (o *Options) readAheadBytes() int64 {
	return min(max(o.CacheBytes/2, startBlocks*int64(o.BlockBytes)), maxReadAheadBytes)
}

func (o *Options) maxRequestBytes() int64 {
	return min(o.readAheadBytes()/16, maxRequestBlocks*int64(o.BlockBytes))
}

// Store reads and writes the data that Blobs refer to. It is safe for concurrent use.
type Store struct {
	bucket  Bucket
	options Options
	// aheadBytes is what all fetch queues hold, and aheadRequests how many of their requests are under way.
	aheadBytes, aheadRequests atomic.Int64

	mu     sync.Mutex
	blocks *pebble.Cache // nil once closed
	tables *lru[*table]
	// filters and indexes take what they hold from the share of blocks.
	blobs, filters, indexes byteCache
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
	blocks := pebble.NewCache(o.CacheBytes - o.CacheBytes/4)
	return &Store{
		bucket:  bucket,
		options: o,
		blocks:  blocks,
		tables:  newLRU(maxOpenTables, (*table).release),
		blobs:   newByteCache(o.CacheBytes/4, nil),
		filters: newByteCache(o.CacheBytes*3/8, blocks),
		indexes: newByteCache(o.CacheBytes/8, blocks),
	}
}

// IsRemote reports whether a read that misses the caches is slow enough to be worth preparing for.
func (s *Store) IsRemote() bool { return s.options.Tasks != nil }

// Close frees the caches, once the reads in progress have ended.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks != nil {
		s.tables.shrinkTo(0)
		s.blobs.shrinkTo(0)
		s.filters.shrinkTo(0)
		s.indexes.shrinkTo(0)
		s.blocks.Unref()
		s.blocks, s.spare = nil, nil
	}
}

// Read returns the bytes that were given to Upload.AddBytes. The caller must not change them.
func (s *Store) Read(b Blob) ([]byte, error) {
	if b.Object == "" {
		return s.accept(&b, b.Inline)
	}
	if cached, found := s.cached(s.blobs, &b); found {
		return cached, nil
	}
	data, err := s.bucket.ReadAt(b.Object, b.Offset, int(b.Size))
	if err != nil {
		return nil, err
	}
	return s.accept(&b, data)
}

// accept verifies the bytes that have been read for a blob, and caches them.
func (s *Store) accept(b *Blob, data []byte) ([]byte, error) {
	if err := b.verify(formatBytes, data); err != nil {
		return nil, s.evictIfDamaged(b, err)
	}
	if b.Object != "" {
		s.cache(s.blobs, b, data)
	}
	return data, nil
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
