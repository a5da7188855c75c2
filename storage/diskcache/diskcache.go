// Package diskcache is a storage.RangeCache on a local disk, which may be deleted or damaged at
// any time. It is an adapter: pebble.DB owns goroutines, so the simulator uses a map.
//
//	key     generation (8) | object | 0 | offset (8) | size (8)
//	value   xxh3 of the key and the data (8) | data
//
// New ranges join the newest generation. When that holds half the capacity the one before it is
// deleted, so what survives is what was read lately.
package diskcache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble"
	"github.com/cockroachdb/pebble/vfs"
	"github.com/zeebo/xxh3"
)

// repairInterval is the least time between two attempts to start a broken cache afresh.
const repairInterval = time.Second

// Cache implements storage.RangeCache. After any error it empties itself and goes on.
type Cache struct {
	path     string
	capacity int64
	log      *slog.Logger
	lock     *pebble.Lock

	// mu is held exclusively to replace db or to start a generation.
	mu         sync.RWMutex
	db         *pebble.DB // nil while it cannot be opened
	generation uint64
	repairAt   time.Time
	filled     atomic.Int64
	broken     atomic.Bool
}

// Open opens or creates a cache in a folder, which it shares with no other process.
func Open(folder string, capacityBytes int64, log *slog.Logger) (*Cache, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(folder, vfs.Default)
	if err != nil {
		return nil, fmt.Errorf("cache directory %s is in use by another process: %w", folder, err)
	}
	c := &Cache{path: filepath.Join(folder, "freshet-ranges"), capacity: capacityBytes, log: log, lock: lock}
	c.breakOn(c.open())
	return c, nil
}

func (c *Cache) open() (err error) {
	defer c.recoverPanic()
	options := &pebble.Options{
		DisableWAL: true, MemTableSize: 16 << 20, Logger: logger{c},
		Levels:        []pebble.LevelOptions{{Compression: pebble.NoCompression, TargetFileSize: 16 << 20}},
		EventListener: &pebble.EventListener{BackgroundError: c.breakOn},
	}
	c.db, err = pebble.Open(c.path, options)
	if err != nil {
		return err
	}
	entries, err := c.db.NewIter(nil)
	if err != nil {
		return err
	}
	c.generation = 1
	if entries.Last() && len(entries.Key()) >= 8 {
		c.generation = binary.BigEndian.Uint64(entries.Key())
	}
	filled, err := c.db.EstimateDiskUsage(prefix(c.generation, ""), prefix(c.generation+1, ""))
	c.filled.Store(int64(filled))
	return errors.Join(err, entries.Close())
}

// Close writes out what is still in memory.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.db != nil && !c.broken.Load() {
		// A flush that keeps failing never ends, so it is not waited for without limit.
		if flushed, err := c.db.AsyncFlush(); err == nil {
			select {
			case <-flushed:
			case <-time.After(5 * time.Second):
			}
		}
	}
	c.closeDB()
	_ = c.lock.Close() // the process's end releases it anyway
}

func (c *Cache) closeDB() {
	defer c.recoverPanic()
	if db := c.db; db != nil {
		c.db = nil
		_ = db.Close() // nothing in it matters
	}
}

// Get implements storage.RangeCache.
func (c *Cache) Get(object string, offset int64, size int) (data []byte) {
	var old bool
	c.use(func() (err error) {
		data, err = c.get(key(c.generation, object, offset, size))
		if data == nil && err == nil {
			data, err = c.get(key(c.generation-1, object, offset, size))
			old = data != nil
		}
		return err
	})
	if old {
		c.Put(object, offset, data)
	}
	return data
}

func (c *Cache) get(key []byte) ([]byte, error) {
	value, closer, err := c.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer closer.Close() //nolint:errcheck // only releases the value
	if len(value) < 8 || binary.BigEndian.Uint64(value) != checksum(key, value[8:]) {
		return nil, errors.New("a cached range is damaged")
	}
	return append([]byte{}, value[8:]...), nil
}

// Put implements storage.RangeCache.
func (c *Cache) Put(object string, offset int64, data []byte) {
	if int64(len(data)) > min(c.capacity/8, 4<<20) {
		return
	}
	c.use(func() error {
		k := key(c.generation, object, offset, len(data))
		c.filled.Add(int64(len(k) + len(data)))
		return c.db.Set(k, append(binary.BigEndian.AppendUint64(nil, checksum(k, data)), data...), pebble.NoSync)
	})
}

// Forget implements storage.RangeCache.
func (c *Cache) Forget(object string) {
	c.use(func() (err error) {
		for _, generation := range []uint64{c.generation - 1, c.generation} {
			err = errors.Join(err, c.db.DeleteRange(prefix(generation, object+"\x00"), prefix(generation, object+"\x01"), pebble.NoSync))
		}
		return err
	})
}

// use runs an operation, unless the cache is broken or another task is maintaining it. It never waits for that
// task: a miss is cheaper.
func (c *Cache) use(operation func() error) {
	if (c.broken.Load() || c.filled.Load() > c.capacity/2) && c.mu.TryLock() {
		c.maintain()
		c.mu.Unlock()
	}
	if c.mu.TryRLock() {
		defer c.mu.RUnlock()
		defer c.recoverPanic()
		if c.db != nil && !c.broken.Load() {
			c.breakOn(operation())
		}
	}
}

// maintain empties and reopens a broken cache, or starts a new generation in a full one. The caller holds mu.
func (c *Cache) maintain() {
	defer c.recoverPanic()
	switch {
	case c.broken.Load() && time.Now().After(c.repairAt):
		c.repairAt = time.Now().Add(repairInterval)
		c.closeDB()
		c.broken.Store(false)
		c.breakOn(os.RemoveAll(c.path))
		c.breakOn(c.open())
	case !c.broken.Load() && c.db != nil && c.filled.Load() > c.capacity/2:
		c.breakOn(c.db.DeleteRange(prefix(0, ""), prefix(c.generation, ""), pebble.NoSync))
		c.generation++
		c.filled.Store(0)
	}
}

// breakOn marks the cache as broken if there is an error. The next operation then empties it.
func (c *Cache) breakOn(err error) {
	if err != nil && !c.broken.Swap(true) {
		c.log.Warn("emptying the disk cache", "error", err)
	}
}

// recoverPanic is deferred around calls to Pebble, which panics on some kinds of damage.
func (c *Cache) recoverPanic() {
	if fault := recover(); fault != nil {
		c.breakOn(fmt.Errorf("%v", fault))
	}
}

// logger keeps Pebble from ending the process.
type logger struct{ cache *Cache }

func (logger) Infof(string, ...any)                {}
func (l logger) Fatalf(format string, args ...any) { l.cache.breakOn(fmt.Errorf(format, args...)) }

func prefix(generation uint64, object string) []byte {
	return append(binary.BigEndian.AppendUint64(nil, generation), object...)
}

func key(generation uint64, object string, offset int64, size int) []byte {
	k := binary.BigEndian.AppendUint64(prefix(generation, object+"\x00"), uint64(offset))
	return binary.BigEndian.AppendUint64(k, uint64(size))
}

func checksum(key, data []byte) uint64 { return xxh3.HashSeed(data, xxh3.Hash(key)) }
