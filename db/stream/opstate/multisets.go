package opstate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
)

// Multisets holds a sorted multiset of rows for each entry of a Cache. Rows are in the order of their
// sort keys, then of their encodings, so the order depends on nothing but the contents.
//
// A multiset is loaded whole at its first use. It shows two versions, as it is and as it was at the
// last flush, so that an operator can emit the difference between its results over the two.
//
// In memory it is a treap: a binary search tree that is balanced by being a heap of random priorities.
// All the trees share one array of nodes, a node for each distinct row, and methods name a row by the
// number of its node. That number is valid until the next Flush. Each distinct row is stored as:
//
//	vnode | key | sort key | checkpoint (8) | serial (4)  ->  copies | matches | row
//
// The checkpoint and serial tell apart rows with one sort key, and keep long rows out of the keys.
type Multisets struct {
	cache *Cache
	table Backing
	// roots has the tree of each entry of the cache: a node, 0 if it is empty, or notLoaded.
	roots []int32
	// nodes[0] stands for no node, and stays zero.
	nodes []treeNode
	// items holds each node's sort key followed by its row.
	items Blobs
	free  []int32

	// serial is the last one given to a stored row, and draws the state of the priorities' generator.
	serial     uint32
	draws      uint64
	key, value []byte
}

// Version picks one of a multiset's two states. It indexes pairs of counts or positions.
type Version int

// The versions: as of the last flush, and with the changes since.
const (
	Flushed Version = iota
	Current
)

type treeNode struct {
	left, right int32
	priority    uint32
	keyBytes    uint32
	// copies counts this row, and total the rows of its subtree, by version.
	copies, total [2]int64
	// matches is the join's: how many rows of the other side match this one.
	matches int64
	// storedAt and serial end the row's stored key.
	storedAt uint64
	serial   uint32
	// changed says that the node needs writing, and touched that it or a node below it may.
	changed, touched bool
}

const (
	notLoaded      = -1
	keySuffixBytes = 12
)

// NewMultisets returns the multisets of a cache's entries, stored in a table.
func NewMultisets(c *Cache, table Backing) *Multisets {
	return &Multisets{cache: c, table: table, nodes: make([]treeNode, 1)}
}

// Grow gives a multiset to each new entry of the cache. It must follow each Find.
func (m *Multisets) Grow() {
	first := len(m.roots)
	m.roots = dense.Extend(m.roots, m.cache.Len(), 0)
	for id := first; id < len(m.roots); id++ {
		if m.cache.MayHold(m.table, int32(id)) {
			m.roots[id] = notLoaded
		}
	}
}

// Load reads a multiset from storage, unless that has been done. It must precede any other use.
func (m *Multisets) Load(id int32) error {
	_, err := m.loadAtMost(id, math.MaxInt64)
	return err
}

// MarkEmpty stands in for Load where the caller knows that nothing is stored.
func (m *Multisets) MarkEmpty(id int32) { m.roots[id] = 0 }

// loadAtMost leaves a multiset unloaded if it has more distinct rows than the limit.
func (m *Multisets) loadAtMost(id int32, limit int64) (fits bool, err error) {
	if m.roots[id] != notLoaded {
		return true, nil
	}
	var root int32
	err = scanMultiset(m.table, m.cache.Prefix(id), func(sortKey, row []byte, stored treeNode) bool {
		root = m.restore(root, sortKey, row, stored)
		limit--
		return limit >= 0
	})
	if limit < 0 {
		m.releaseAll(root)
	} else {
		m.roots[id] = root
	}
	return limit >= 0, err
}

// scanMultiset visits the rows stored under a prefix, until visit returns false.
func scanMultiset(table Backing, prefix []byte, visit func(sortKey, row []byte, stored treeNode) bool) error {
	var fields FieldReader
	err := table.Scan(prefix, PrefixEnd(prefix), func(key, value []byte) bool {
		fields.Rest = value
		copies := fields.Number()
		matches := fields.Number()
		suffix := len(key) - keySuffixBytes
		if suffix < len(prefix) {
			fields.Fail()
		}
		if fields.Err != nil {
			return false
		}
		stored := treeNode{
			copies:   [2]int64{copies, copies},
			matches:  matches,
			storedAt: binary.BigEndian.Uint64(key[suffix:]),
			serial:   binary.BigEndian.Uint32(key[suffix+8:]),
		}
		return visit(key[len(prefix):suffix], fields.Rest, stored)
	})
	return cmp.Or(err, fields.Err)
}

// restore puts a row that is already stored into the tree at root, and returns the tree's root.
func (m *Multisets) restore(root int32, sortKey, row []byte, stored treeNode) int32 {
	n := m.newNode(sortKey, row)
	node := &m.nodes[n]
	node.copies = stored.copies
	node.matches = stored.matches
	node.storedAt = stored.storedAt
	node.serial = stored.serial
	return m.insert(root, n)
}

// SortKey returns the sort key of a node's row. The caller may keep it.
func (m *Multisets) SortKey(n int32) []byte { return m.items.Get(n)[:m.nodes[n].keyBytes] }

// Row returns a node's encoded row. The caller may keep it.
func (m *Multisets) Row(n int32) []byte { return m.items.Get(n)[m.nodes[n].keyBytes:] }

// Copies returns how many copies of a node's row each version has.
func (m *Multisets) Copies(n int32) [2]int64 { return m.nodes[n].copies }

// Size returns the number of rows in a version of a multiset, or 0 if it is not loaded.
func (m *Multisets) Size(id int32, v Version) int64 { return m.nodes[max(m.roots[id], 0)].total[v] }

// Compare orders a row against node n.
func (m *Multisets) Compare(sortKey, row []byte, n int32) int {
	item := m.items.Get(n)
	split := m.nodes[n].keyBytes
	if order := bytes.Compare(sortKey, item[:split]); order != 0 {
		return order
	}
	return bytes.Compare(row, item[split:])
}

// Add changes the number of copies of a row, marks the entry dirty, and returns the row's node.
func (m *Multisets) Add(id int32, sortKey, row []byte, weight int64) int32 {
	m.cache.MarkDirty(id)
	for n := m.roots[id]; n != 0; {
		node := &m.nodes[n]
		node.total[Current] += weight
		node.touched = true
		switch order := m.Compare(sortKey, row, n); {
		case order < 0:
			n = node.left
		case order > 0:
			n = node.right
		default:
			node.copies[Current] += weight
			node.changed = true
			invariant.Check(node.copies[Current] >= 0, "opstate: retracted a row more often than it was inserted")
			return n
		}
	}
	invariant.Check(weight > 0, "opstate: retracted a row that was never inserted")
	n := m.newNode(sortKey, row)
	m.nodes[n].copies[Current] = weight
	m.nodes[n].changed = true
	m.roots[id] = m.insert(m.roots[id], n)
	return n
}

// Flush writes a multiset's changed rows, and makes its current version the flushed one.
func (m *Multisets) Flush(id int32) {
	if root := m.roots[id]; root > 0 && m.nodes[root].touched {
		m.roots[id] = m.flushTree(root, m.cache.Prefix(id), m.cache.TimeOf(id))
	}
}

func (m *Multisets) flushTree(n int32, prefix []byte, time int64) int32 {
	node := &m.nodes[n]
	if !node.touched {
		return n
	}
	node.left = m.flushTree(node.left, prefix, time)
	node.right = m.flushTree(node.right, prefix, time)
	if node.changed {
		m.write(n, prefix, time)
		node.copies[Flushed] = node.copies[Current]
		node.changed = false
	}
	if node.copies[Current] > 0 {
		return m.summarize(n)
	}
	return m.release(n)
}

func (m *Multisets) write(n int32, prefix []byte, time int64) {
	node := &m.nodes[n]
	if node.copies[Flushed] == 0 {
		if node.copies[Current] == 0 {
			return
		}
		m.serial++
		node.storedAt = m.cache.host.Checkpoint()
		node.serial = m.serial
	}
	m.key = append(append(m.key[:0], prefix...), m.SortKey(n)...)
	m.key = binary.BigEndian.AppendUint64(m.key, node.storedAt)
	m.key = binary.BigEndian.AppendUint32(m.key, node.serial)
	if node.copies[Current] == 0 {
		m.table.Delete(m.key)
		return
	}
	m.value = AppendNumber(m.value[:0], node.copies[Current])
	m.value = AppendNumber(m.value, node.matches)
	m.value = append(m.value, m.Row(n)...)
	m.table.Put(m.key, m.value, time)
}

// FollowShrink takes the results of Cache.Shrink, and drops the multisets of the entries that have
// gone. It also gives back the room of free nodes once they are the majority.
func (m *Multisets) FollowShrink(kept []int32, shrunk bool) {
	if shrunk {
		m.roots = dense.Pick(m.roots, kept)
	} else if len(m.free) < leastSwept || 2*len(m.free) < len(m.nodes)+len(m.roots) {
		return
	}
	nodes := make([]treeNode, 1)
	from := make([]int32, 1)
	var move func(n int32) int32
	move = func(n int32) int32 {
		if n <= 0 {
			return n
		}
		node := m.nodes[n]
		node.left = move(node.left)
		node.right = move(node.right)
		nodes = dense.Extend(nodes, len(nodes)+1, node)
		from = append(from, n)
		return int32(len(nodes) - 1)
	}
	for id, root := range m.roots {
		m.roots[id] = move(root)
	}
	m.nodes, m.free = nodes, nil
	m.items.Retain(from)
}

// MemoryBytes returns the counted size, without the cache's.
func (m *Multisets) MemoryBytes() int64 {
	return int64(cap(m.nodes))*int64(unsafe.Sizeof(treeNode{})) + 4*int64(cap(m.roots)+cap(m.free)) + m.items.MemoryBytes()
}
