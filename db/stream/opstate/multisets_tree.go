package opstate

import "github.com/freshet-db/freshet/db/stream/dense"

func (m *Multisets) newNode(sortKey, row []byte) int32 {
	n := int32(len(m.nodes))
	if last := len(m.free) - 1; last >= 0 {
		n = m.free[last]
		m.free = m.free[:last]
	} else {
		m.nodes = dense.Extend(m.nodes, len(m.nodes)+1, treeNode{})
	}
	// Any well-spread sequence balances the tree; this is a linear congruential one.
	m.draws = m.draws*6364136223846793005 + 1442695040888963407
	m.nodes[n] = treeNode{priority: uint32(m.draws >> 32), keyBytes: uint32(len(sortKey))}
	m.items.setJoined(n, sortKey, row)
	return n
}

// insert puts the new node n into the tree at root, and returns the tree's root. A child whose
// priority is above its parent's is rotated up.
func (m *Multisets) insert(root, n int32) int32 {
	if root == 0 {
		return m.summarize(n)
	}
	top := &m.nodes[root]
	if m.Compare(m.SortKey(n), m.Row(n), root) < 0 {
		child := m.insert(top.left, n)
		top.left = child
		if m.nodes[child].priority > top.priority {
			top.left = m.nodes[child].right
			m.nodes[child].right = m.summarize(root)
			root = child
		}
	} else {
		child := m.insert(top.right, n)
		top.right = child
		if m.nodes[child].priority > top.priority {
			top.right = m.nodes[child].left
			m.nodes[child].left = m.summarize(root)
			root = child
		}
	}
	return m.summarize(root)
}

// merge joins two trees, where every row of the left comes before every row of the right.
func (m *Multisets) merge(left, right int32) int32 {
	switch {
	case left == 0 || right == 0:
		return left + right
	case m.nodes[left].priority > m.nodes[right].priority:
		m.nodes[left].right = m.merge(m.nodes[left].right, right)
		return m.summarize(left)
	default:
		m.nodes[right].left = m.merge(left, m.nodes[right].left)
		return m.summarize(right)
	}
}

// summarize recomputes what node n knows of its subtree, and returns n.
func (m *Multisets) summarize(n int32) int32 {
	node := &m.nodes[n]
	left := &m.nodes[node.left]
	right := &m.nodes[node.right]
	node.total[Flushed] = left.total[Flushed] + node.copies[Flushed] + right.total[Flushed]
	node.total[Current] = left.total[Current] + node.copies[Current] + right.total[Current]
	node.touched = node.changed || left.touched || right.touched
	return n
}

// release frees node n, and returns the tree that takes its place.
func (m *Multisets) release(n int32) int32 {
	node := &m.nodes[n]
	m.items.Set(n, nil)
	m.free = append(m.free, n)
	return m.merge(node.left, node.right)
}

// releaseAll frees a whole tree.
func (m *Multisets) releaseAll(n int32) {
	for ; n > 0; n = m.nodes[n].right {
		m.releaseAll(m.nodes[n].left)
		m.items.Set(n, nil)
		m.free = append(m.free, n)
	}
}
