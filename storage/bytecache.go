package storage

import "github.com/cockroachdb/pebble"

// cachedBytesOverhead is about the memory that a byteCache's bookkeeping takes for one value.
const cachedBytesOverhead = 128

// A byteCache keeps some bytes for each of the blobs that were used last. Store.mu guards it.
type byteCache struct {
	*lru[cachedBytes]
	// lender, unless nil, is a block cache that shrinks by as much as this one holds.
	lender *pebble.Cache
}

type cachedBytes struct {
	data  []byte
	repay func() // to the lender, if there is one
}

func newByteCache(capacityBytes int64, lender *pebble.Cache) byteCache {
	dropped := func(value cachedBytes) {
		if value.repay != nil {
			value.repay()
		}
	}
	return byteCache{newLRU(capacityBytes, dropped), lender}
}

// fits reports whether a value is small enough to be kept. It needs no lock.
func (c byteCache) fits(sizeBytes int64) bool { return sizeBytes <= c.capacity/2 }

func (s *Store) cached(c byteCache, b *Blob) (data []byte, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found := c.get(b.location())
	return value.data, found
}

func (s *Store) cache(c byteCache, b *Blob, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks == nil || !c.fits(int64(len(data))) {
		return
	}
	value, weight := cachedBytes{data: data}, len(data)+cachedBytesOverhead
	if c.lender != nil {
		value.repay = c.lender.Reserve(weight)
	}
	c.put(b.location(), value, int64(weight))
}
