package opstate

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// A Cache is the set of keys whose state an operator has in memory. It gives each a small number,
// its id, and the operator keeps their state in arrays under those ids.
//
// An entry stays until the last checkpoint that used it has committed. So a key that is not in the
// cache has all its state in storage, where a read can see it.
type Cache struct {
	host    Host
	index   KeyIndex
	entries []cacheEntry
	dirty   []int32
	// evicted remembers the keys that were dropped with stored state, so that new keys need no read.
	evicted keyFilter
	// vacant counts the entries that hold nothing. They are swept out once checkpoint sweepAt,
	// if it is set, has committed.
	vacant  int
	sweepAt uint64
	// If keys expire, times has each entry's. countedAt is the expiry's time when the expired
	// ones were last counted.
	expiry    *Expiry
	times     []int64
	countedAt int64

	// These are scratch space.
	keys       *types.Vector
	ids, fresh []int32
	vnodes     []types.VNode
	prefixRoom []byte
}

type cacheEntry struct {
	// usedAt is the last checkpoint that found or wrote the entry.
	usedAt        uint64
	vnode         types.VNode
	dirty, vacant bool
}

// NewCache returns an empty cache. Unless the expiry is nil, each key must determine a time.
func NewCache(host Host, e *Expiry) *Cache {
	return &Cache{host: host, expiry: e, keys: dense.NewBytes()}
}

// Len returns the number of entries. Their ids count from 0.
func (c *Cache) Len() int { return len(c.entries) }

// Key returns an entry's encoded key.
func (c *Cache) Key(id int32) []byte { return c.index.Key(id) }

// Has reports whether an encoded key is in the cache.
func (c *Cache) Has(key []byte) bool { return c.index.has(key) }

// SetVNode places an entry that FindKeys has made.
func (c *Cache) SetVNode(id int32, vnode types.VNode) { c.entries[id].vnode = vnode }

// Touch makes an entry count as used by this checkpoint.
func (c *Cache) Touch(id int32) { c.entries[id].usedAt = c.host.Checkpoint() }

// IsDirty reports whether an entry has changed since it was last written.
func (c *Cache) IsDirty(id int32) bool { return c.entries[id].dirty }

// IsVacant reports whether an entry was last marked as holding nothing.
func (c *Cache) IsVacant(id int32) bool { return c.entries[id].vacant }

// MayHold reports whether a table can have state for a new entry.
func (c *Cache) MayHold(table Backing, id int32) bool {
	return !table.startedEmpty || c.evicted.mayHave(c.index.Key(id))
}

// Find returns the id of each row's key, and adds the keys that are new. fresh lists the row that
// brought each of those, in the order of their ids. The distribution columns pick a key's vnode.
// The results are valid until the next call.
func (c *Cache) Find(chunk *types.Chunk, key, distribution []int) (ids, fresh []int32) {
	sought := chunk.Rows
	if len(key) == 0 { // all rows have the first one's key
		sought = min(sought, 1)
	}
	types.EncodeKeys(c.keys, chunk.Select(key), nil, sought)
	ids, fresh = c.FindKeys(c.keys, sought)
	if sought < chunk.Rows {
		c.ids = dense.Extend(ids, chunk.Rows, ids[0])
		ids = c.ids
	}
	if c.expiry != nil {
		c.NoteTimes(chunk.Columns[c.expiry.column], fresh)
	}
	if len(fresh) > 0 {
		c.vnodes = types.VNodesOf(c.vnodes[:0], chunk.Select(distribution), chunk.Rows)
		for _, row := range fresh {
			c.entries[ids[row]].vnode = c.vnodes[row]
		}
	}
	return ids, fresh
}

// FindKeys is Find for encoded keys. The caller gives new entries their vnodes, and their times
// if keys expire.
func (c *Cache) FindKeys(keys *types.Vector, rows int) (ids, fresh []int32) {
	next := int32(c.Len())
	c.ids = c.index.NumberAll(c.ids, keys, rows)
	c.fresh = c.fresh[:0]
	c.entries = dense.Extend(c.entries, c.index.Len(), cacheEntry{})
	now := c.host.Checkpoint()
	for row, id := range c.ids {
		c.entries[id].usedAt = now
		if id == next {
			c.fresh = append(c.fresh, int32(row))
			next++
		}
	}
	return c.ids, c.fresh
}

// Prefix returns an entry's vnode and key, with which its keys in storage start. The result is
// valid until the next call.
func (c *Cache) Prefix(id int32) []byte {
	c.prefixRoom = append(append(c.prefixRoom[:0], c.entries[id].vnode), c.index.Key(id)...)
	return c.prefixRoom
}

// MarkDirty notes that an entry's state has changed.
func (c *Cache) MarkDirty(id int32) {
	if entry := &c.entries[id]; !entry.dirty {
		entry.dirty = true
		c.dirty = append(c.dirty, id)
	}
}

// TakeDirty returns the dirty entries, in the order in which they became so. The caller must write
// each, and then call MarkClean.
func (c *Cache) TakeDirty() []int32 {
	dirty := c.dirty
	c.dirty = nil
	return dirty
}

// MarkClean records that storage will agree with an entry once this checkpoint has committed, and
// whether the entry holds nothing.
func (c *Cache) MarkClean(id int32, vacant bool) {
	entry := &c.entries[id]
	if entry.vacant {
		c.vacant--
	}
	if vacant {
		c.vacant++
	}
	entry.usedAt = c.host.Checkpoint()
	entry.dirty = false
	entry.vacant = vacant
}

// MarkVacant records that all of an entry's state has expired, which needs no write.
func (c *Cache) MarkVacant(id int32) {
	if entry := &c.entries[id]; !entry.vacant {
		entry.vacant = true
		c.vacant++
	}
}

// Shrink follows a flush. It drops vacant and expired entries once there are many, and evicts
// about the given share of all entries, least recently used first, as far as they have committed.
//
// If it dropped any, it has renumbered the others: entry i was kept[i] before. The caller must
// rearrange its arrays to match.
func (c *Cache) Shrink(share float64) (kept []int32, shrunk bool) {
	invariant.Check(len(c.dirty) == 0, "opstate: eviction between flushes")
	if share == 0 && !c.sweepIsDue() && !c.mostlyExpired() {
		return nil, false
	}
	return c.Sweep(share)
}

// Sweep is Shrink, whether or not there is enough to drop to make it worth its cost.
func (c *Cache) Sweep(share float64) (kept []int32, shrunk bool) {
	committed := c.host.Committed()
	cutoff := c.cutoff(share)
	for id, entry := range c.entries {
		switch {
		case entry.vacant && (entry.usedAt <= committed || c.hasExpired(int32(id))):
			c.vacant--
		case c.hasExpired(int32(id)): // no later change has this key, so it need not be remembered
		case entry.usedAt < cutoff:
			c.evicted.add(c.index.Key(int32(id)), c.Len())
		default:
			kept = append(kept, int32(id))
		}
	}
	if len(kept) == c.Len() {
		return nil, false
	}
	var index KeyIndex
	for _, id := range kept {
		index.Number(c.index.Key(id))
	}
	c.index = index
	c.entries = dense.Pick(c.entries, kept)
	if c.expiry != nil {
		c.times = dense.Pick(c.times, kept)
	}
	return kept, true
}

// leastSwept is the number of vacant entries that is never worth a sweep.
const leastSwept = 64

// sweepIsDue waits until most entries are vacant and then until that has committed, so that the
// deletions pay for the sweep.
func (c *Cache) sweepIsDue() bool {
	switch {
	case c.vacant < leastSwept || 2*c.vacant < c.Len():
		c.sweepAt = 0
	case c.sweepAt == 0:
		c.sweepAt = c.host.Checkpoint()
	case c.sweepAt <= c.host.Committed():
		c.sweepAt = 0
		return true
	}
	return false
}

// cutoff returns the oldest checkpoint whose entries stay when a share of all entries is to go.
func (c *Cache) cutoff(share float64) uint64 {
	if share == 0 {
		return 0
	}
	var stamps []uint64
	committed := c.host.Committed()
	for _, entry := range c.entries {
		if entry.usedAt <= committed {
			stamps = append(stamps, entry.usedAt)
		}
	}
	if len(stamps) == 0 {
		return 0
	}
	slices.Sort(stamps)
	return stamps[min(int(math.Ceil(share*float64(c.Len()))), len(stamps))-1] + 1
}

// MemoryBytes returns the counted size of the keys, without the state that the operator keeps for them.
func (c *Cache) MemoryBytes() int64 {
	return c.index.MemoryBytes() + 16*int64(cap(c.entries)) + 8*int64(cap(c.times)) + c.evicted.memoryBytes()
}
