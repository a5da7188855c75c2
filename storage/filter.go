package storage

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/cockroachdb/pebble/bloom"
	"github.com/cockroachdb/pebble/sstable"
)

const (
	filterPolicy = bloom.FilterPolicy(10) // bits per key
	// blockTrailerBytes follow each block of a table: its kind of compression, and a checksum.
	blockTrailerBytes = 5
	// Reading one block costs about as much as reading this many more in the same request.
	nearReadBlocks = 4
	farReadBlocks  = 32
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A filter is a table's Bloom filter, or nil to let every key pass.
//
// Filters are cached apart from blocks, since a large one may not fit in a shard of the block cache, and would be
// read again for every key.
type filter []byte

func (f filter) mayHave(key []byte) bool {
	return f == nil || filterPolicy.MayContain(sstable.TableFilter, f, key)
}

// filterSize returns nearly all of the size of an SST's filter, without opening it.
func filterSize(sst *SST) int64 { return (sst.Entries - sst.Superseded) * int64(filterPolicy) / 8 }

// filterPays reports whether reading a filter costs less than reading a block for each of some lookups. So a few
// keys never load a large filter, and a cache that is too small for all filters at most doubles the cost of a read.
func (s *Store) filterPays(sizeBytes, lookups int64) bool {
	readBlocks := int64(nearReadBlocks)
	if s.IsRemote() {
		readBlocks = farReadBlocks
	}
	return lookups > 0 && lookups*readBlocks*int64(s.options.BlockBytes) >= sizeBytes
}

// filterRange returns where the filter and its trailer lie in a table.
func (t *table) filterRange() (offset int64, size int) {
	return int64(t.reader.Properties.DataSize), int(t.reader.Properties.FilterSize) + blockTrailerBytes
}

// wouldFetchFilter reports whether loadFilter would ask the bucket for a filter that is not in memory.
func (s *Store) wouldFetchFilter(c *tableCursor, lookups int) bool {
	offset, size := c.table.filterRange()
	return s.filterPays(int64(size), c.table.unfiltered.Load()+int64(lookups)) &&
		c.blocks.last.slice(offset, size) == nil && !s.isNear(c.blob.Object, c.blob.Offset+offset, size)
}

// loadFilter returns the filter of a cursor's table, or nil while too few keys have been sought to make it pay.
func (s *Store) loadFilter(c *tableCursor, lookups int) (filter, error) {
	if cached, found := s.cached(s.filters, c.blob); found {
		return cached, nil
	}
	offset, size := c.table.filterRange()
	if size == blockTrailerBytes || !s.filterPays(int64(size), c.table.unfiltered.Add(int64(lookups))) {
		return nil, nil
	}
	c.table.unfiltered.Store(0)
	block := bytes.Clone(c.blocks.last.slice(offset, size))
	if block == nil {
		fetched, err := c.table.file.fetch(offset, size)
		if err != nil {
			return nil, s.evictIfDamaged(c.blob, err)
		}
		block = fetched.data
	}
	if len(block) != size || !checksumMatches(block) {
		return nil, s.evictIfDamaged(c.blob, damaged(c.blob.Object, "checksum mismatch in a filter"))
	}
	block = block[:size-blockTrailerBytes]
	s.cache(s.filters, c.blob, block)
	return block, nil
}

// checksumMatches verifies a block with its trailer. Pebble stores a CRC-32C that is rotated and offset.
func checksumMatches(block []byte) bool {
	covered, stored := block[:len(block)-4], binary.LittleEndian.Uint32(block[len(block)-4:])
	return bits.RotateLeft32(crc32.Checksum(covered, castagnoli), -15)+0xa282ead8 == stored
}
