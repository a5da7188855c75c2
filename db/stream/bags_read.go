package stream

import "bytes"

// A row's position is the number of rows before it in one version of its bag. Rows with equal
// sort keys are peers.

// at returns the node of the row at a position, which must exist.
func (b *bags) at(id int32, v version, position int64) int32 {
	for n := b.roots[id]; ; {
		invariant(n != 0, "position past the end of a bag")
		node := &b.nodes[n]
		before := b.nodes[node.left].total[v]
		switch {
		case position < before:
			n = node.left
		case position < before+node.copies[v]:
			return n
		default:
			n, position = node.right, position-before-node.copies[v]
		}
	}
}

// peersStart returns the position of the first row whose sort key is at least the given one.
func (b *bags) peersStart(id int32, v version, sortKey []byte) int64 {
	return b.countWhile(id, v, func(n int32) bool { return bytes.Compare(b.sortKey(n), sortKey) < 0 })
}

// peersEnd returns the position of the first row whose sort key is above the given one.
func (b *bags) peersEnd(id int32, v version, sortKey []byte) int64 {
	return b.countWhile(id, v, func(n int32) bool { return bytes.Compare(b.sortKey(n), sortKey) <= 0 })
}

// countWhile counts the rows whose nodes pass a test that no node passes after one has failed it.
func (b *bags) countWhile(id int32, v version, test func(n int32) bool) int64 {
	var count int64
	for n := b.roots[id]; n != 0; {
		node := &b.nodes[n]
		if test(n) {
			count += b.nodes[node.left].total[v] + node.copies[v]
			n = node.right
		} else {
			n = node.left
		}
	}
	return count
}

// span is the positions from start up to but excluding end.
type span struct{ start, end int64 }

func (s span) len() int64 { return max(s.end-s.start, 0) }

func (s span) intersect(t span) span { return span{max(s.start, t.start), min(s.end, t.end)} }

func (s span) shift(by int64) span { return span{s.start + by, s.end + by} }

// visit calls f, in order, for the nodes with rows in a span, and says how many they have there.
func (b *bags) visit(id int32, v version, within span, f func(n int32, copies int64) error) error {
	return b.visitTree(b.roots[id], v, within, f)
}

func (b *bags) visitTree(n int32, v version, within span, f func(n int32, copies int64) error) error {
	for within.intersect(span{0, b.nodes[n].total[v]}).len() > 0 {
		node := &b.nodes[n]
		if err := b.visitTree(node.left, v, within, f); err != nil {
			return err
		}
		within = within.shift(-b.nodes[node.left].total[v])
		if copies := within.intersect(span{0, node.copies[v]}).len(); copies > 0 {
			if err := f(n, copies); err != nil {
				return err
			}
		}
		n, within = node.right, within.shift(-node.copies[v])
	}
	return nil
}

// positions is a position in each version.
type positions [2]int64

func (p positions) plus(rows [2]int64) positions {
	return positions{p[flushed] + rows[flushed], p[current] + rows[current]}
}

// visitChanges calls f, in order, for every node with its positions. It leaves out each subtree
// without changes for which skip, given its first positions and its size, returns true.
func (b *bags) visitChanges(n int32, at positions, skip func(at positions, size int64) bool, f func(n int32, at positions) error) error {
	for n != 0 && (b.nodes[n].touched || !skip(at, b.nodes[n].total[current])) {
		node := &b.nodes[n]
		if err := b.visitChanges(node.left, at, skip, f); err != nil {
			return err
		}
		at = at.plus(b.nodes[node.left].total)
		if err := f(n, at); err != nil {
			return err
		}
		n, at = node.right, at.plus(node.copies)
	}
	return nil
}
