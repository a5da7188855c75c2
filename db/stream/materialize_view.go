package stream

import "github.com/freshet-db/freshet/db/types"

// viewRows materializes a view, whose changes in one checkpoint have no bound: one row of a join
// may meet millions. It gathers them until the flush. Too many for memory go to the Overflow, in
// partitions that share no stored key, and are then applied and uploaded a few partitions at a time.
type viewRows struct {
	site
	form operator
	// partitionBy is nil if no change depends on another.
	partitionBy []int

	pending     []*types.Chunk
	pendingCost int
	// blocks lists what each partition has in the Overflow, and is nil if that has nothing.
	blocks [][]int
	// uploaded says that the form has forgotten rows which may not have committed.
	uploaded bool
}

// applyCost estimates the memory that it takes to store, log and upload a chunk.
func applyCost(c *types.Chunk) int { return 3*c.SizeBytes() + 160*c.Rows }

func (v *viewRows) push(_ int, c *types.Chunk) error {
	v.pending, v.pendingCost = append(v.pending, c), v.pendingCost+applyCost(c)
	if v.pendingCost < v.host.Overflow().LimitBytes() {
		return nil
	}
	return v.spill()
}

func (v *viewRows) spill() error {
	parts := v.partition()
	v.blocks = extend(v.blocks, types.VNodes, nil)
	for i, chunks := range parts {
		for _, c := range chunks {
			block, err := v.host.Overflow().Write(c)
			if err != nil {
				return err
			}
			v.blocks[i] = append(v.blocks[i], block)
		}
	}
	v.pending, v.pendingCost = nil, 0
	return nil
}

// partition goes by vnode, so that where it can, each upload covers a range of keys of its own.
func (v *viewRows) partition() (parts [types.VNodes][]*types.Chunk) {
	if v.partitionBy == nil {
		parts[0] = v.pending
		return parts
	}
	var vnodes []types.VNode
	for _, c := range v.pending {
		vnodes = types.VNodesOf(vnodes[:0], c.Select(v.partitionBy), c.Rows)
		for row, vnode := range vnodes {
			part := parts[vnode]
			if len(part) == 0 || part[len(part)-1].Rows >= v.host.ChunkRows() {
				part = append(part, types.NewChunk(v.node.Types, 0))
				parts[vnode] = part
			}
			part[len(part)-1].AppendFrom(c.Op(row), c, row)
		}
	}
	return parts
}

func (v *viewRows) flush() error {
	if len(v.pending) == 0 && v.blocks == nil {
		return nil
	}
	if counted, ok := v.form.(*countedRows); ok && (v.uploaded || v.blocks != nil) {
		if err := v.host.Overflow().AwaitCommits(); err != nil {
			return err
		}
		counted.forget()
	}
	v.uploaded = v.blocks != nil
	if v.uploaded {
		return v.applySpilled()
	}
	for i, c := range v.pending {
		v.pending[i] = nil
		if err := v.form.push(0, c); err != nil {
			return err
		}
	}
	v.pending, v.pendingCost = v.pending[:0], 0
	return v.flushForm()
}

func (v *viewRows) applySpilled() error {
	if err := v.spill(); err != nil {
		return err
	}
	overflow, cost := v.host.Overflow(), 0
	for _, blocks := range v.blocks {
		for i, block := range blocks {
			c, err := overflow.Read(block)
			if err == nil {
				err = v.form.push(0, c)
			}
			if err != nil {
				return err
			}
			cost += applyCost(c)
			if cost >= overflow.LimitBytes() && (v.partitionBy == nil || i == len(blocks)-1) {
				cost, err = 0, v.upload()
				if err != nil {
					return err
				}
			}
		}
	}
	v.blocks = nil
	return v.flushForm()
}

func (v *viewRows) upload() error {
	if err := v.flushForm(); err != nil {
		return err
	}
	if counted, ok := v.form.(*countedRows); ok {
		counted.forget()
	}
	return v.host.Overflow().Upload()
}

func (v *viewRows) flushForm() error {
	if form, ok := v.form.(stateful); ok {
		return form.flush()
	}
	return nil
}

func (v *viewRows) shrink(share float64) {
	if form, ok := v.form.(stateful); ok {
		form.shrink(share)
	}
}

func (v *viewRows) memoryBytes() int64 {
	if form, ok := v.form.(stateful); ok {
		return form.memoryBytes()
	}
	return 0
}
