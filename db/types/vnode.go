package types

// VNode is a virtual node: one of 256 fixed buckets into which all keys are hashed. Each actor owns a range of
// them, so changing the number of actors moves no stored row.
type VNode = byte

// VNodes is the number of vnodes.
const VNodes = 256

// OwnerOf returns which of count owners has a vnode.
func OwnerOf(vnode VNode, count int) int { return int(vnode) * count / VNodes }

// FirstVNode returns the lowest vnode of one of count owners, or VNodes for the one past the last.
func FirstVNode(index, count int) int { return (index*VNodes + count - 1) / count }

// A Router splits chunks among the owners of the rows' vnodes. The zero value is ready to use, by one task at
// a time.
type Router struct {
	vnodes []VNode
	rows   [][]int32
}

// Route sends each of count owners the rows, if any, whose key columns hash to its vnodes.
func (r *Router) Route(c *Chunk, keys []int, count int, send func(owner int, part *Chunk) error) error {
	if count == 1 || len(keys) == 0 {
		return send(0, c)
	}
	if len(r.rows) != count {
		r.rows = make([][]int32, count)
	}
	for owner := range r.rows {
		r.rows[owner] = r.rows[owner][:0]
	}
	r.vnodes = VNodesOf(r.vnodes[:0], c.Select(keys), c.Rows)
	for row, vnode := range r.vnodes {
		owner := OwnerOf(vnode, count)
		r.rows[owner] = append(r.rows[owner], int32(row))
	}
	for owner, rows := range r.rows {
		part := c
		if len(rows) == 0 {
			continue
		}
		if len(rows) < c.Rows {
			part = c.Take(rows)
		}
		if err := send(owner, part); err != nil {
			return err
		}
	}
	return nil
}
