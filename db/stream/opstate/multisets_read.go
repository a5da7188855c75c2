package opstate

import (
	"bytes"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
)

// A row's position is the number of rows before it in one version of its multiset. Rows with equal
// sort keys are peers.

// At returns the node of the row at a position, which must exist.
func (m *Multisets) At(id int32, v Version, position int64) int32 {
	for n := m.roots[id]; ; {
		invariant.Check(n != 0, "opstate: position past the end of a multiset")
		node := &m.nodes[n]
		before := m.nodes[node.left].total[v]
		switch {
		case position < before:
			n = node.left
		case position < before+node.copies[v]:
			return n
		default:
			n = node.right
			position -= before + node.copies[v]
		}
	}
}

// PeersStart returns the position of the first row whose sort key is at least the given one.
func (m *Multisets) PeersStart(id int32, v Version, sortKey []byte) int64 {
	return m.CountWhile(id, v, func(n int32) bool { return bytes.Compare(m.SortKey(n), sortKey) < 0 })
}

// PeersEnd returns the position of the first row whose sort key is above the given one.
func (m *Multisets) PeersEnd(id int32, v Version, sortKey []byte) int64 {
	return m.CountWhile(id, v, func(n int32) bool { return bytes.Compare(m.SortKey(n), sortKey) <= 0 })
}

// CountWhile counts the rows whose nodes pass a test that no node passes after one has failed it.
func (m *Multisets) CountWhile(id int32, v Version, test func(n int32) bool) int64 {
	var count int64
	for n := m.roots[id]; n != 0; {
		node := &m.nodes[n]
		if test(n) {
			count += m.nodes[node.left].total[v] + node.copies[v]
			n = node.right
		} else {
			n = node.left
		}
	}
	return count
}

// Visit calls f, in order, for the nodes with rows in a span, and says how many they have there.
func (m *Multisets) Visit(id int32, v Version, within dense.Span, f func(n int32, copies int64) error) error {
	return m.visitTree(m.roots[id], v, within, f)
}

func (m *Multisets) visitTree(n int32, v Version, within dense.Span, f func(n int32, copies int64) error) error {
	for within.Intersect(dense.Between(0, m.nodes[n].total[v])).Len() > 0 {
		node := &m.nodes[n]
		if err := m.visitTree(node.left, v, within, f); err != nil {
			return err
		}
		within = within.Shift(-m.nodes[node.left].total[v])
		if copies := within.Intersect(dense.Between(0, node.copies[v])).Len(); copies > 0 {
			if err := f(n, copies); err != nil {
				return err
			}
		}
		n = node.right
		within = within.Shift(-node.copies[v])
	}
	return nil
}

// Positions is a position in each Version.
type Positions [2]int64

// Plus moves each position by that version's number of rows.
func (p Positions) Plus(rows [2]int64) Positions {
	return Positions{p[Flushed] + rows[Flushed], p[Current] + rows[Current]}
}

// VisitChanges calls f, in order, for the nodes of a multiset, each with the positions of its first copy.
// It asks skip about each subtree without changes, given its first positions and its number of rows,
// and leaves out those for which that returns true.
func (m *Multisets) VisitChanges(id int32, skip func(at Positions, size int64) bool, f func(n int32, at Positions) error) error {
	return m.visitTreeChanges(m.roots[id], Positions{}, skip, f)
}

func (m *Multisets) visitTreeChanges(n int32, at Positions, skip func(at Positions, size int64) bool, f func(n int32, at Positions) error) error {
	for n != 0 && (m.nodes[n].touched || !skip(at, m.nodes[n].total[Current])) {
		node := &m.nodes[n]
		if err := m.visitTreeChanges(node.left, at, skip, f); err != nil {
			return err
		}
		at = at.Plus(m.nodes[node.left].total)
		if err := f(n, at); err != nil {
			return err
		}
		n = node.right
		at = at.Plus(node.copies)
	}
	return nil
}
