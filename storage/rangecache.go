package storage

import "errors"

// RangeCache keeps ranges of data objects nearer than the bucket. Objects never change and their
// names are never reused, so nothing in it goes stale. It may lose anything at any time, and is
// safe for concurrent use.
type RangeCache interface {
	// Get returns the caller's own copy of some bytes, or nil unless each of them has been Put.
	Get(object string, offset int64, size int) []byte
	// Has reports whether Get is likely to succeed.
	Has(object string, offset int64, size int) bool
	// Put does not keep the slice.
	Put(object string, offset int64, data []byte)
	// Forget drops every range of an object.
	Forget(object string)
}

type cachedBucket struct {
	Bucket
	cache RangeCache
}

func (b cachedBucket) ReadAt(name string, offset int64, size int) ([]byte, error) {
	if data := b.cache.Get(name, offset, size); data != nil {
		return data, nil
	}
	data, err := b.Bucket.ReadAt(name, offset, size)
	if err == nil {
		b.cache.Put(name, offset, data)
	}
	return data, err
}

// isNear reports whether some bytes can be had without a request to the bucket.
func (s *Store) isNear(object string, offset int64, size int) bool {
	return s.options.Ranges != nil && s.options.Ranges.Has(object, offset, size)
}

// evictIfDamaged returns err. If that reports damage, it first drops what is cached of the blob. The damage
// may have happened in transit, and then the next read from the bucket will succeed.
func (s *Store) evictIfDamaged(b *Blob, err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	if s.options.Ranges != nil {
		s.options.Ranges.Forget(b.Object)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables.remove(b.location())
	s.indexes.remove(b.location())
	return err
}
