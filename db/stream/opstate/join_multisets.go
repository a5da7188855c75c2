package opstate

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// joinMultisets keeps a join side's rows in Multisets. If hashed, their sort key is a hash of the row,
// by which one row of a large key can be found in storage. Otherwise it is empty.
type joinMultisets struct {
	sets                  *Multisets
	countsMatches, hashed bool
}

const rowHashBytes = 4

func rowHash(row []byte) (hash [rowHashBytes]byte) {
	binary.BigEndian.PutUint32(hash[:], uint32(xxh3.Hash(row)))
	return hash
}

func (m joinMultisets) grow()                            { m.sets.Grow() }
func (m joinMultisets) flush(id int32)                   { m.sets.Flush(id) }
func (m joinMultisets) follow(kept []int32, shrunk bool) { m.sets.FollowShrink(kept, shrunk) }
func (m joinMultisets) memoryBytes() int64               { return m.sets.MemoryBytes() }

func (m joinMultisets) load(id int32, limit int64) (bool, error) { return m.sets.loadAtMost(id, limit) }

func (m joinMultisets) store(id int32, row []byte, weight int64) int32 {
	if !m.hashed {
		return m.sets.Add(id, nil, row, weight)
	}
	hash := rowHash(row)
	return m.sets.Add(id, hash[:], row, weight)
}

func (m joinMultisets) count(id int32) int64 { return m.sets.Size(id, Current) }

func (m joinMultisets) each(id int32, visit RowVisitor) error {
	return m.eachIn(m.sets.roots[id], visit)
}

func (m joinMultisets) eachIn(n int32, visit RowVisitor) error {
	for ; m.sets.nodes[n].total[Current] > 0; n = m.sets.nodes[n].right {
		node := &m.sets.nodes[n]
		// The visitor may change the matches of any node, and flush must find it.
		node.touched = node.touched || m.countsMatches
		if err := m.eachIn(node.left, visit); err != nil {
			return err
		}
		if node.copies[Current] > 0 {
			if err := visit(m.sets.Row(n), node.copies[Current], n); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m joinMultisets) dropExpired() {
	for id, root := range m.sets.roots {
		if root > 0 {
			m.sets.roots[id] = m.withoutExpired(root)
		}
	}
}

func (m joinMultisets) withoutExpired(n int32) int32 {
	if n == 0 {
		return 0
	}
	node := &m.sets.nodes[n]
	node.left = m.withoutExpired(node.left)
	node.right = m.withoutExpired(node.right)
	if m.sets.rowExpiry.survives(m.sets.Row(n)) {
		return m.sets.summarize(n)
	}
	return m.sets.release(n)
}
