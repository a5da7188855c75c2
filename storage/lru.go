package storage

// lru holds values up to a total weight, dropping the least recently used.
// It is not safe for concurrent use.
type lru[V any] struct {
	capacity, weight int64
	nodes            map[location]*lruNode[V]
	ring             lruNode[V] // ring.older is the newest node and ring.newer the oldest
	dropped          func(V)
}

type lruNode[V any] struct {
	newer, older *lruNode[V]
	key          location
	value        V
	weight       int64
}

func newLRU[V any](capacity int64, dropped func(V)) *lru[V] {
	c := &lru[V]{capacity: capacity, nodes: map[location]*lruNode[V]{}, dropped: dropped}
	c.ring.newer, c.ring.older = &c.ring, &c.ring
	return c
}

func (c *lru[V]) get(key location) (value V, found bool) {
	n := c.nodes[key]
	if n == nil {
		return value, false
	}
	n.unlink()
	c.makeNewest(n)
	return n.value, true
}

func (c *lru[V]) put(key location, value V, weight int64) {
	c.remove(key)
	n := &lruNode[V]{key: key, value: value, weight: weight}
	c.nodes[key] = n
	c.weight += weight
	c.makeNewest(n)
	c.shrinkTo(c.capacity)
}

func (c *lru[V]) remove(key location) {
	if n := c.nodes[key]; n != nil {
		c.drop(n)
	}
}

func (c *lru[V]) shrinkTo(weight int64) {
	for c.weight > weight {
		c.drop(c.ring.newer)
	}
}

func (c *lru[V]) drop(n *lruNode[V]) {
	n.unlink()
	delete(c.nodes, n.key)
	c.weight -= n.weight
	c.dropped(n.value)
}

func (c *lru[V]) makeNewest(n *lruNode[V]) {
	n.newer, n.older = &c.ring, c.ring.older
	n.newer.older, n.older.newer = n, n
}

func (n *lruNode[V]) unlink() { n.newer.older, n.older.newer = n.older, n.newer }
