package stream

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// cache is the set of keys whose state an operator has in memory. It numbers them densely, and
// the operator keeps their state in arrays under those numbers. An entry stays until the last
// checkpoint that used it has committed, so a key that is not here has all its state in storage.
type cache struct {
	host    Host
	index   keyIndex
	entries []cacheEntry
	dirty   []int32
	// evicted remembers the keys dropped with stored state, so that new keys need no read.
	evicted keyFilter
	// vacant counts the entries that hold nothing. They are swept out once checkpoint sweepAt,
	// if it is set, has committed.
	vacant  int
	sweepAt uint64
	// If keys expire, times has each entry's. countedAt is the expiry when they were last counted.
	expiry    *expiry
	times     []int64
	countedAt int64

	keys       *types.Vector
	ids, fresh []int32
	vnodes     []types.VNode
	prefixRoom []byte
}

type cacheEntry struct {
	usedAt        uint64
	vnode         types.VNode
	dirty, vacant bool
}

// stateTable is a Table that remembers whether it was empty when the operator started.
type stateTable struct {
	Table
	startedEmpty bool
	expiry       *expiry
}

// openTable opens a table of an operator. A join has one for each input.
func (s site) openTable(n int) stateTable {
	input := 0
	if s.node.Join != nil {
		input = n
	}
	return openTable(s.host, s.node.ID, n).timed(s.expiryOf(input))
}

func openTable(host Host, node, n int) stateTable {
	table := host.Table(node, n)
	return stateTable{Table: table, startedEmpty: table.Empty()}
}

func newCache(host Host) *cache { return &cache{host: host, keys: newBytes()} }

func newBytes() *types.Vector { return types.NewVector(types.Bytea, 0) }

func (c *cache) len() int { return len(c.entries) }

// mayHold reports whether a table can have state for a new entry.
func (c *cache) mayHold(table stateTable, id int32) bool {
	return !table.startedEmpty || c.evicted.mayHave(c.index.key(id))
}

// find returns each row's entry, and the rows that made a new one, in the order of those entries.
// The results are valid until the next call.
func (c *cache) find(chunk *types.Chunk, key, distribution []int) (ids, fresh []int32) {
	types.EncodeKeys(c.keys, chunk.Select(key), nil, chunk.Rows)
	ids, fresh = c.findKeys(c.keys, chunk.Rows)
	if c.expiry != nil {
		c.noteTimes(chunk.Columns[c.expiry.Column], fresh)
	}
	if len(fresh) > 0 {
		c.vnodes = types.VNodesOf(c.vnodes[:0], chunk.Select(distribution), chunk.Rows)
		for _, row := range fresh {
			c.entries[ids[row]].vnode = c.vnodes[row]
		}
	}
	return ids, fresh
}

// findKeys is find for encoded keys. It leaves the vnodes of new entries to the caller.
func (c *cache) findKeys(keys *types.Vector, rows int) (ids, fresh []int32) {
	next := int32(c.len())
	c.ids, c.fresh = c.index.numberAll(c.ids, keys, rows), c.fresh[:0]
	c.entries = extend(c.entries, c.index.len(), cacheEntry{})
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

// prefix returns an entry's vnode and key, with which its keys in storage start. The result is
// valid until the next call.
func (c *cache) prefix(id int32) []byte {
	c.prefixRoom = append(append(c.prefixRoom[:0], c.entries[id].vnode), c.index.key(id)...)
	return c.prefixRoom
}

// get reads the value at a new entry's prefix.
func (c *cache) get(table stateTable, id int32) (value []byte, found bool, err error) {
	if !c.mayHold(table, id) {
		return nil, false, nil
	}
	value, found, err = table.Get(c.prefix(id))
	return value, found && err == nil, err
}

func (c *cache) markDirty(id int32) {
	if entry := &c.entries[id]; !entry.dirty {
		entry.dirty = true
		c.dirty = append(c.dirty, id)
	}
}

// takeDirty returns the dirty entries, each of which the caller must write and then settle.
func (c *cache) takeDirty() []int32 {
	dirty := c.dirty
	c.dirty = nil
	return dirty
}

// settle records that an entry has been written, and whether it now holds nothing.
func (c *cache) settle(id int32, vacant bool) {
	entry := &c.entries[id]
	if entry.vacant {
		c.vacant--
	}
	if vacant {
		c.vacant++
	}
	entry.usedAt, entry.dirty, entry.vacant = c.host.Checkpoint(), false, vacant
}

// vacate records that an entry holds nothing any more, though nothing has been written.
func (c *cache) vacate(id int32) {
	if entry := &c.entries[id]; !entry.vacant {
		entry.vacant = true
		c.vacant++
	}
}

// shrink drops entries as stateful.shrink describes. If it dropped any, it has renumbered the
// others, and kept lists their old numbers.
func (c *cache) shrink(share float64) (kept []int32, shrunk bool) {
	invariant(len(c.dirty) == 0, "eviction between flushes")
	if share == 0 && !c.sweepIsDue() && !c.mostlyExpired() {
		return nil, false
	}
	return c.sweep(share)
}

// sweep is shrink, whether or not it is worth its cost.
func (c *cache) sweep(share float64) (kept []int32, shrunk bool) {
	committed, cutoff := c.host.Committed(), c.cutoff(share)
	for id, entry := range c.entries {
		switch {
		case entry.vacant && (entry.usedAt <= committed || c.hasExpired(int32(id))):
			c.vacant--
		case c.hasExpired(int32(id)):
		case entry.usedAt < cutoff:
			c.evicted.add(c.index.key(int32(id)), c.len())
		default:
			kept = append(kept, int32(id))
		}
	}
	if len(kept) == c.len() {
		return nil, false
	}
	var index keyIndex
	for _, id := range kept {
		index.number(c.index.key(id))
	}
	c.index, c.entries = index, pick(c.entries, kept)
	if c.expiry != nil {
		c.times = pick(c.times, kept)
	}
	return kept, true
}

// leastSwept is the number of vacant entries that is never worth a sweep.
const leastSwept = 64

// sweepIsDue waits until most entries are vacant and then until that has committed, so that the
// deletions pay for the sweep.
func (c *cache) sweepIsDue() bool {
	switch {
	case c.vacant < leastSwept || 2*c.vacant < c.len():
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
func (c *cache) cutoff(share float64) uint64 {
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
	return stamps[min(int(math.Ceil(share*float64(c.len()))), len(stamps))-1] + 1
}

func (c *cache) memoryBytes() int64 {
	return c.index.memoryBytes() + 16*int64(cap(c.entries)) + 8*int64(cap(c.times)) + c.evicted.memoryBytes()
}

// prefixEnd returns the least key above all that start with prefix, or nil if there is none.
func prefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(slices.Clone(prefix[:i]), prefix[i]+1)
		}
	}
	return nil
}
