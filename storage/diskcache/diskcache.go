// Package diskcache is a storage.RangeCache on a local disk, which may be deleted, damaged or full at any time.
// Whatever goes wrong there is a miss.
//
// It has a file for each object, which holds the ranges of it that were Put, and it drops the files that were used
// least recently. It starts no tasks, and runs in the simulator on a Disk in memory. Only folder.go is an adapter.
package diskcache

import (
	"container/list"
	"encoding/hex"
	"io"
	"log/slog"
	"sync"

	"github.com/zeebo/xxh3"
)

const (
	// maxFiles and maxPieces bound the memory of the index, at about 20 MB.
	maxFiles  = 1 << 16
	maxPieces = 1 << 18
	// fileOverheadBytes is what a file is taken to cost beside its contents.
	fileOverheadBytes = 4 << 10
)

// A Disk is a folder that only one Cache uses at a time. It is safe for concurrent use.
type Disk interface {
	// List returns the files, oldest first.
	List() ([]FileInfo, error)
	Open(name string) (File, error)
	// OpenToWrite creates the file if it is missing.
	OpenToWrite(name string) (File, error)
	Remove(name string) error
	FreeBytes() int64
}

// File is an open file of a Disk.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// FileInfo describes a file of a Disk.
type FileInfo struct {
	Name string
	Size int64
}

// Cache implements storage.RangeCache.
type Cache struct {
	disk          Disk
	store         string
	capacityBytes int64
	log           *slog.Logger
	warnOnce      sync.Once

	// mu guards what follows, and each cachedFile. It is not held while the disk is used.
	mu        sync.Mutex
	files     map[string]*cachedFile
	recent    list.List // of *cachedFile, with the last used in front
	usedBytes int64
	pieces    int
}

// A cachedFile holds some ranges of one object.
type cachedFile struct {
	name string
	// size includes the records that are being written.
	size int64
	// loaded is false for a file of an earlier process until it is first used. Only then is held set.
	loaded bool
	held   pieces
	place  *list.Element // nil once it is dropped
}

// New returns a cache with what the disk already has. It takes at most capacityBytes, and at most half of the
// space that would be free without it. What it holds under one name of a store is not seen under another.
func New(disk Disk, store string, capacityBytes int64, log *slog.Logger) *Cache {
	c := &Cache{disk: disk, store: store, capacityBytes: capacityBytes, log: log, files: map[string]*cachedFile{}}
	found, err := disk.List()
	c.warn(err)
	for _, info := range found {
		if decoded, err := hex.DecodeString(info.Name); err == nil && len(decoded) == 16 {
			c.add(&cachedFile{name: info.Name, size: info.Size})
		}
	}
	c.shrinkTo(c.limit())
	return c
}

func (c *Cache) fileName(object string) string {
	hash := xxh3.HashString128(c.store + "\x00" + object).Bytes()
	return hex.EncodeToString(hash[:])
}

// Has implements storage.RangeCache.
func (c *Cache) Has(object string, offset int64, size int) bool {
	_, found := c.find(object, offset, size)
	return found != nil
}

// Get implements storage.RangeCache.
func (c *Cache) Get(object string, offset int64, size int) []byte {
	f, found := c.find(object, offset, size)
	if found == nil {
		return nil
	}
	data := make([]byte, size)
	if err := readPieces(c.disk, f.name, found, data, offset); err != nil {
		c.fail(f, err)
		return nil
	}
	return data
}

// find returns the pieces that make up a range, or nil if some of it is missing.
func (c *Cache) find(object string, offset int64, size int) (*cachedFile, pieces) {
	f := c.use(c.fileName(object))
	if f == nil {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return f, f.held.covering(span{offset, offset + int64(size)})
}

// use returns a file with its index loaded, or nil if there is none.
func (c *Cache) use(name string) *cachedFile {
	c.mu.Lock()
	f := c.files[name]
	if f == nil {
		c.mu.Unlock()
		return nil
	}
	c.recent.MoveToFront(f.place)
	loaded, size := f.loaded, f.size
	c.mu.Unlock()
	if loaded {
		return f
	}
	records, err := readRecords(c.disk, name, size)
	if err != nil {
		c.fail(f, err)
		return nil
	}
	c.publish(f, records...)
	return f
}

// Put implements storage.RangeCache.
func (c *Cache) Put(object string, offset int64, data []byte) {
	limit := c.limit()
	defer c.shrinkTo(limit)
	if len(data) == 0 || int64(len(data)) > limit/2 {
		return
	}
	name := c.fileName(object)
	c.use(name)
	f, records := c.reserve(name, span{offset, offset + int64(len(data))})
	if len(records) == 0 {
		return
	}
	c.shrinkTo(limit)
	if err := writeRecords(c.disk, name, records, data, offset); err != nil {
		c.fail(f, err)
	}
	if !c.publish(f, records...) {
		c.remove(name) // it was dropped meanwhile, and the write may have created it again
	}
}

// reserve makes room at the end of a file for the parts of a range that it lacks.
func (c *Cache) reserve(name string, wanted span) (*cachedFile, []record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.files[name]
	if f == nil {
		f = &cachedFile{name: name, loaded: true}
		c.add(f)
	}
	var records []record
	for _, gap := range f.held.gapsIn(wanted) {
		r := record{span: gap, position: f.size}
		records = append(records, r)
		f.size += r.storedBytes()
		c.usedBytes += r.storedBytes()
	}
	return f, records
}

// publish makes records readable, and reports whether their file is still in the cache.
func (c *Cache) publish(f *cachedFile, records ...record) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.place == nil {
		return false
	}
	c.pieces -= len(f.held)
	for _, r := range records {
		f.held = f.held.with(r)
	}
	c.pieces += len(f.held)
	f.loaded = true
	return true
}

// Forget implements storage.RangeCache.
func (c *Cache) Forget(object string) {
	name := c.fileName(object)
	c.mu.Lock()
	f := c.files[name]
	c.mu.Unlock()
	if f != nil {
		c.discard(f)
	}
}

func (c *Cache) limit() int64 {
	free := c.disk.FreeBytes()
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(c.capacityBytes, free/2+c.usedBytes/2)
}

// shrinkTo drops the files that were used least recently until the rest are within every bound.
func (c *Cache) shrinkTo(limitBytes int64) {
	for f := c.surplus(limitBytes); f != nil; f = c.surplus(limitBytes) {
		c.discard(f)
	}
}

func (c *Cache) surplus(limitBytes int64) *cachedFile {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.files) == 0 || c.usedBytes <= limitBytes && len(c.files) <= maxFiles && c.pieces <= maxPieces {
		return nil
	}
	return c.recent.Back().Value.(*cachedFile)
}

// add needs the lock.
func (c *Cache) add(f *cachedFile) {
	c.files[f.name] = f
	f.place = c.recent.PushFront(f)
	c.usedBytes += f.size + fileOverheadBytes
}

// discard drops a file, and reports whether it was still in the cache.
func (c *Cache) discard(f *cachedFile) bool {
	c.mu.Lock()
	present := f.place != nil
	if present {
		delete(c.files, f.name)
		c.recent.Remove(f.place)
		c.usedBytes -= f.size + fileOverheadBytes
		c.pieces -= len(f.held)
		f.place, f.held = nil, nil
	}
	c.mu.Unlock()
	if present {
		c.remove(f.name)
	}
	return present
}

func (c *Cache) remove(name string) { c.warn(c.disk.Remove(name)) }

// fail drops a file that could not be read or written. That is no fault if it has been dropped meanwhile.
func (c *Cache) fail(f *cachedFile, err error) {
	if c.discard(f) {
		c.warn(err)
	}
}

func (c *Cache) warn(err error) {
	if err != nil {
		c.warnOnce.Do(func() { c.log.Warn("the disk cache has lost something, which will be fetched again", "error", err) })
	}
}
