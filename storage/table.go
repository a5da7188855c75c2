package storage

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cockroachdb/pebble"
	"github.com/cockroachdb/pebble/sstable"
)

// An SST that is not inline is a Pebble table, with the epoch as the sequence number. An object
// holds any number of tables and other blobs, back to back:
//
//	object  | table | bytes | table | ... |
//	table   | data block ... | bloom filter | index | properties | metaindex | footer |
//
// Every block has Pebble's own checksum. The footer has none, so the Blob's checksum covers it.

const (
	footerBytes = 53
	// propertiesBytes is enough for all that follows the index.
	propertiesBytes = 1 << 10
	// smallTableBlocks is the size up to which a table is fetched whole to open it.
	smallTableBlocks = 8
)

func (o *Options) writerOptions() sstable.WriterOptions {
	return sstable.WriterOptions{
		TableFormat:    sstable.TableFormatPebblev2,
		Compression:    sstable.SnappyCompression,
		FilterPolicy:   filterPolicy,
		BlockSize:      o.BlockBytes,
		IndexBlockSize: 32 * o.BlockBytes,
	}
}

// keptTailBytes is how much of its end an open table keeps: its metadata, or all of a small one.
func (o *Options) keptTailBytes() int64 { return int64(o.BlockBytes / 2) }

func footerOf(table []byte) []byte { return table[max(len(table)-footerBytes, 0):] }

// table is an open reader, shared by the Store's cache and by cursors.
type table struct {
	reader *sstable.Reader
	file   *tableFile
	users  atomic.Int32
	// unfiltered counts the keys that have been sought without the filter since it was last loaded.
	unfiltered atomic.Int64
}

func (t *table) release() {
	if t.users.Add(-1) == 0 {
		_ = t.reader.Close() // only gives up its share of the block cache
	}
}

// endOfBlock returns the offset after the data block in which a key would be, or 0 if the index cannot be read.
func (t *table) endOfBlock(key []byte) int64 {
	size, _ := t.reader.EstimateDiskUsage(nil, key) // it only decides what is fetched ahead
	return int64(size)
}

// tailSize returns how much of an SST's end to read in order to open it. From a remote bucket that is meant to
// include the index, and the filter if it pays for a number of lookups, so that one request is enough.
func (s *Store) tailSize(sst *SST, lookups int) int64 {
	block, size := int64(s.options.BlockBytes), sst.Blob.Size
	if !s.IsRemote() {
		return min(size, max(s.options.keptTailBytes(), propertiesBytes))
	}
	// The index has a key and a position for each block, and a block may shrink to a quarter.
	blocks := min(4*size/block+1, sst.Entries)
	tail := propertiesBytes + blocks*int64(max(len(sst.Smallest), len(sst.Largest))+24)
	tail = min(tail, propertiesBytes+size/8)
	if s.filterPays(filterSize(sst), int64(lookups)) {
		tail += filterSize(sst) + 128
	}
	if size <= tail+smallTableBlocks*block {
		return size
	}
	return tail
}

func (s *Store) isOpen(b *Blob) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.tables.get(b.location())
	return found
}

// acquireOpen returns a table, which the caller releases, or nil if it is not open.
func (s *Store) acquireOpen(b *Blob) *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, found := s.tables.get(b.location())
	if found {
		t.users.Add(1)
	}
	return t
}

// acquireTable returns an open table, which the caller releases, and the tail if it had to read that.
// Tasks that miss at the same time each read their own, so that none waits for another.
func (s *Store) acquireTable(sst *SST, how access, from supply, lookups int) (*table, window, error) {
	b := &sst.Blob
	shared := how != accessOnce
	if shared {
		if t := s.acquireOpen(b); t != nil {
			return t, window{}, nil
		}
	}
	from.ahead.prepare()
	if shared {
		if t := s.acquireOpen(b); t != nil {
			return t, window{}, nil
		}
	}

	file := &tableFile{store: s, blob: *b}
	size := s.tailSize(sst, lookups)
	tail := window{b.Size - size, make([]byte, size)}
	if !from.readTail(tail.data, b, tail.offset) {
		var err error
		tail, err = file.fetch(tail.offset, int(size))
		if err != nil {
			return nil, window{}, err
		}
	}
	if !shared {
		t, err := openTable(file, tail, nil)
		return t, tail, err
	}
	t, err := s.openShared(file, tail)
	return t, tail, err
}

// openShared opens a table on the block cache, and keeps it for other readers.
func (s *Store) openShared(file *tableFile, tail window) (*table, error) {
	s.mu.Lock()
	blocks := s.blocks
	if blocks != nil {
		blocks.Ref()
		defer blocks.Unref()
	}
	s.mu.Unlock()
	if blocks == nil {
		return nil, ErrClosed
	}
	t, err := openTable(file, tail, blocks)
	if err != nil {
		return nil, err
	}
	b := &file.blob
	file.tail = tail.from(b.Size - s.options.keptTailBytes())
	filterOffset, filterBytes := t.filterRange()
	indexOffset := filterOffset + int64(filterBytes)
	if s.IsRemote() && indexOffset < file.tail.offset && s.indexes.fits(b.Size-indexOffset) {
		file.indexOffset = indexOffset
		if tail.offset <= indexOffset {
			s.cache(s.indexes, b, tail.from(indexOffset).data)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, found := s.tables.get(b.location()); !found && s.blocks != nil {
		t.users.Add(1)
		s.tables.put(b.location(), t, 1)
	}
	return t, nil
}

// openTable opens a table, given some of its end. With a nil cache it caches no blocks.
func openTable(file *tableFile, tail window, blocks *pebble.Cache) (*table, error) {
	if err := file.blob.verify(formatTable, footerOf(tail.data)); err != nil {
		return nil, err
	}
	file.tail = tail
	reader, err := sstable.NewReader(file, sstable.ReaderOptions{Cache: blocks})
	if err != nil {
		return nil, tableError(&file.blob, err)
	}
	t := &table{reader: reader, file: file}
	t.users.Store(1)
	return t, nil
}

// tableError classifies an error from Pebble. A failure of the bucket is returned as it is, since a retry may
// succeed. Anything else means that the bytes are damaged.
func tableError(b *Blob, err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*fetchError](err); ok {
		return failed.error
	}
	return damaged(b.Object, err.Error())
}

type tableCursor struct {
	store   *Store
	blob    *Blob
	table   *table
	blocks  blockReader
	iter    sstable.Iterator
	current entry
}

// openTableCursor is told how many keys will be sought with the help of the table's filter.
func (s *Store) openTableCursor(sst *SST, how access, from supply, lookups int) (*tableCursor, error) {
	b := &sst.Blob
	t, tail, err := s.acquireTable(sst, how, from, lookups)
	if err != nil {
		return nil, s.evictIfDamaged(b, err)
	}
	c := &tableCursor{store: s, blob: b, table: t}
	c.blocks = blockReader{Context: context.Background(), file: t.file, supply: from, last: tail, sequential: how == accessOnce}
	// This is deferred so that it also runs if the simulator ends the task inside a bucket call.
	defer func() {
		if c.iter == nil {
			t.release()
		}
	}()
	provider := sstable.TrivialReaderProvider{Reader: t.reader}
	c.iter, err = t.reader.NewIterWithBlockPropertyFiltersAndContextEtc(&c.blocks, nil, nil, nil, false, false, nil, provider)
	if err != nil {
		return nil, s.evictIfDamaged(b, tableError(b, err))
	}
	return c, nil
}

func (c *tableCursor) seek(key []byte) (*entry, error) { return c.reached(c.iter.SeekGE(key, 0)) }

func (c *tableCursor) next() (*entry, error) { return c.reached(c.iter.Next()) }

func (c *tableCursor) reached(key *sstable.InternalKey, value pebble.LazyValue) (*entry, error) {
	if key == nil {
		return nil, c.store.evictIfDamaged(c.blob, tableError(c.blob, c.iter.Error()))
	}
	c.current = entry{
		key:     key.UserKey,
		value:   value.InPlaceValue(),
		epoch:   Epoch(key.SeqNum()),
		deleted: key.Kind() == sstable.InternalKeyKindDelete,
	}
	return &c.current, nil
}

func (c *tableCursor) close() {
	_ = c.iter.Close() // repeats the error of the last move
	c.table.release()
}
