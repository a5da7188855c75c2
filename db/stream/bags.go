package stream

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unsafe"
)

// bags holds a sorted bag of rows for each entry of a cache. Rows are in the order of their sort
// keys, then of their encodings, so the order depends on nothing but the bag's contents.
//
// A bag is a treap in one shared array of nodes, and is loaded whole at its first use. It shows
// two versions: as it is, and as it was at the last flush. State, for each distinct row:
//
//	vnode | key | sort key | checkpoint (8) | serial (4)  ->  copies | matches | row
//
// The checkpoint and serial tell apart rows with one sort key, and keep long rows out of the keys.
type bags struct {
	cache *cache
	table stateTable
	roots []int32
	// nodes[0] stands for no node, and stays zero.
	nodes []bagNode
	// items holds each node's sort key followed by its row.
	items blobs
	free  []int32
	// times is set if rows expire one by one, and not with their cache entry.
	times *rowTimes

	serial     uint32
	draws      uint64
	key, value []byte
}

// version picks one of a bag's two states.
type version int

const (
	flushed version = iota
	current
)

type bagNode struct {
	left, right int32
	priority    uint32
	keyBytes    uint32
	// copies counts this row, and total the rows of its subtree, by version.
	copies, total [2]int64
	// matches is the join's: how many rows of the other side match this one.
	matches  int64
	storedAt uint64
	serial   uint32
	// changed nodes need writing. Those above them, and they themselves, are touched.
	changed, touched bool
}

const (
	notLoaded        = -1
	bagKeySuffixSize = 12
)

func newBags(c *cache, table stateTable) *bags {
	return &bags{cache: c, table: table, nodes: make([]bagNode, 1)}
}

// grow gives a bag to each new entry of the cache.
func (b *bags) grow() {
	first := len(b.roots)
	b.roots = extend(b.roots, b.cache.len(), 0)
	for id := first; id < len(b.roots); id++ {
		if b.cache.mayHold(b.table, int32(id)) {
			b.roots[id] = notLoaded
		}
	}
}

// load must precede any other use of a bag.
func (b *bags) load(id int32) error {
	_, err := b.loadAtMost(id, math.MaxInt64)
	return err
}

// loadAtMost leaves a bag unloaded if it has more distinct rows than the limit.
func (b *bags) loadAtMost(id int32, limit int64) (fits bool, err error) {
	if b.roots[id] != notLoaded {
		return true, nil
	}
	var root int32
	err = scanBag(b.table, b.cache.prefix(id), func(sortKey, row []byte, stored bagNode) bool {
		root, limit = b.restore(root, sortKey, row, stored), limit-1
		return limit >= 0
	})
	if limit < 0 {
		b.releaseAll(root)
	} else {
		b.roots[id] = root
	}
	return limit >= 0, err
}

// scanBag visits the rows stored under a prefix, until visit returns false.
func scanBag(table stateTable, prefix []byte, visit func(sortKey, row []byte, stored bagNode) bool) error {
	var fields fieldReader
	err := table.Scan(prefix, prefixEnd(prefix), func(key, value []byte) bool {
		fields.rest = value
		copies, matches := fields.number(), fields.number()
		suffix := len(key) - bagKeySuffixSize
		if suffix < len(prefix) {
			fields.fail()
		}
		return fields.err == nil && visit(key[len(prefix):suffix], fields.rest, bagNode{
			copies: [2]int64{copies, copies}, matches: matches,
			storedAt: binary.BigEndian.Uint64(key[suffix:]), serial: binary.BigEndian.Uint32(key[suffix+8:]),
		})
	})
	return cmp.Or(err, fields.err)
}

// restore puts a row that is already stored into the tree at root, and returns the tree's root.
func (b *bags) restore(root int32, sortKey, row []byte, stored bagNode) int32 {
	n := b.newNode(sortKey, row)
	node := &b.nodes[n]
	node.copies, node.matches, node.storedAt, node.serial = stored.copies, stored.matches, stored.storedAt, stored.serial
	return b.insert(root, n)
}

func (b *bags) sortKey(n int32) []byte { return b.items.get(n)[:b.nodes[n].keyBytes] }

func (b *bags) row(n int32) []byte { return b.items.get(n)[b.nodes[n].keyBytes:] }

func (b *bags) size(id int32, v version) int64 { return b.nodes[max(b.roots[id], 0)].total[v] }

// compare orders a row against node n.
func (b *bags) compare(sortKey, row []byte, n int32) int {
	item, split := b.items.get(n), b.nodes[n].keyBytes
	if order := bytes.Compare(sortKey, item[:split]); order != 0 {
		return order
	}
	return bytes.Compare(row, item[split:])
}

// add changes the number of copies of a row, and returns its node.
func (b *bags) add(id int32, sortKey, row []byte, weight int64) int32 {
	b.cache.markDirty(id)
	for n := b.roots[id]; n != 0; {
		node := &b.nodes[n]
		node.total[current] += weight
		node.touched = true
		switch order := b.compare(sortKey, row, n); {
		case order < 0:
			n = node.left
		case order > 0:
			n = node.right
		default:
			node.copies[current] += weight
			node.changed = true
			invariant(node.copies[current] >= 0, "retracted a row more often than it was inserted")
			return n
		}
	}
	invariant(weight > 0, "retracted a row that was never inserted")
	n := b.newNode(sortKey, row)
	b.nodes[n].copies[current], b.nodes[n].changed = weight, true
	b.roots[id] = b.insert(b.roots[id], n)
	return n
}

func (b *bags) newNode(sortKey, row []byte) int32 {
	n := int32(len(b.nodes))
	if last := len(b.free) - 1; last >= 0 {
		n, b.free = b.free[last], b.free[:last]
	} else {
		b.nodes = extend(b.nodes, len(b.nodes)+1, bagNode{})
	}
	// Any well-spread sequence balances the tree; this is a linear congruential one.
	b.draws = b.draws*6364136223846793005 + 1442695040888963407
	b.nodes[n] = bagNode{priority: uint32(b.draws >> 32), keyBytes: uint32(len(sortKey))}
	b.items.setJoined(n, sortKey, row)
	return n
}

// insert puts the new node n into the tree at root, and returns the tree's root.
func (b *bags) insert(root, n int32) int32 {
	if root == 0 {
		return b.summarize(n)
	}
	top := &b.nodes[root]
	if b.compare(b.sortKey(n), b.row(n), root) < 0 {
		child := b.insert(top.left, n)
		top.left = child
		if b.nodes[child].priority > top.priority {
			top.left = b.nodes[child].right
			b.nodes[child].right, root = b.summarize(root), child
		}
	} else {
		child := b.insert(top.right, n)
		top.right = child
		if b.nodes[child].priority > top.priority {
			top.right = b.nodes[child].left
			b.nodes[child].left, root = b.summarize(root), child
		}
	}
	return b.summarize(root)
}

// merge joins two trees, all of whose rows are in that order.
func (b *bags) merge(left, right int32) int32 {
	switch {
	case left == 0 || right == 0:
		return left + right
	case b.nodes[left].priority > b.nodes[right].priority:
		b.nodes[left].right = b.merge(b.nodes[left].right, right)
		return b.summarize(left)
	default:
		b.nodes[right].left = b.merge(left, b.nodes[right].left)
		return b.summarize(right)
	}
}

// summarize recomputes what node n knows of its subtree, and returns n.
func (b *bags) summarize(n int32) int32 {
	node := &b.nodes[n]
	left, right := &b.nodes[node.left], &b.nodes[node.right]
	node.total[flushed] = left.total[flushed] + node.copies[flushed] + right.total[flushed]
	node.total[current] = left.total[current] + node.copies[current] + right.total[current]
	node.touched = node.changed || left.touched || right.touched
	return n
}

// flush writes a bag's changed rows, and makes its current version the flushed one.
func (b *bags) flush(id int32) {
	if root := b.roots[id]; root > 0 && b.nodes[root].touched {
		b.roots[id] = b.flushTree(root, b.cache.prefix(id), b.cache.timeOf(id))
	}
}

func (b *bags) flushTree(n int32, prefix []byte, time int64) int32 {
	node := &b.nodes[n]
	if !node.touched {
		return n
	}
	node.left, node.right = b.flushTree(node.left, prefix, time), b.flushTree(node.right, prefix, time)
	if node.changed {
		b.write(n, prefix, time)
		node.copies[flushed], node.changed = node.copies[current], false
	}
	if node.copies[current] > 0 {
		return b.summarize(n)
	}
	return b.release(n)
}

// release frees node n, and returns the tree that takes its place.
func (b *bags) release(n int32) int32 {
	node := &b.nodes[n]
	b.items.set(n, nil)
	b.free = append(b.free, n)
	return b.merge(node.left, node.right)
}

// releaseAll frees a whole tree.
func (b *bags) releaseAll(n int32) {
	for ; n > 0; n = b.nodes[n].right {
		b.releaseAll(b.nodes[n].left)
		b.items.set(n, nil)
		b.free = append(b.free, n)
	}
}

func (b *bags) write(n int32, prefix []byte, time int64) {
	node := &b.nodes[n]
	if node.copies[flushed] == 0 {
		if node.copies[current] == 0 {
			return
		}
		b.serial++
		node.storedAt, node.serial = b.cache.host.Checkpoint(), b.serial
	}
	b.key = append(append(b.key[:0], prefix...), b.sortKey(n)...)
	b.key = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b.key, node.storedAt), node.serial)
	if node.copies[current] == 0 {
		b.table.Delete(b.key)
		return
	}
	b.value = appendNumber(appendNumber(b.value[:0], node.copies[current]), node.matches)
	b.value = append(b.value, b.row(n)...)
	b.table.put(b.key, b.value, min(time, b.times.of(b.row(n))))
}

// follow keeps step with the result of cache.shrink, and gives back the room of free nodes once
// they are the majority.
func (b *bags) follow(kept []int32, shrunk bool) {
	if shrunk {
		b.roots = pick(b.roots, kept)
	} else if len(b.free) < leastSwept || 2*len(b.free) < len(b.nodes)+len(b.roots) {
		return
	}
	nodes, from := make([]bagNode, 1), make([]int32, 1)
	var move func(n int32) int32
	move = func(n int32) int32 {
		if n <= 0 {
			return n
		}
		node := b.nodes[n]
		node.left, node.right = move(node.left), move(node.right)
		nodes, from = extend(nodes, len(nodes)+1, node), append(from, n)
		return int32(len(nodes) - 1)
	}
	for id, root := range b.roots {
		b.roots[id] = move(root)
	}
	b.nodes, b.free = nodes, nil
	b.items.retain(from)
}

func (b *bags) memoryBytes() int64 {
	return int64(cap(b.nodes))*int64(unsafe.Sizeof(bagNode{})) + 4*int64(cap(b.roots)+cap(b.free)) + b.items.memoryBytes()
}
