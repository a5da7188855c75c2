package compute

import (
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// pushChanges feeds the actor's leaves their share of what a step names.
func (a *actor) pushChanges(step *protocol.Step) error {
	for _, leaf := range a.leaves {
		if leaf.Writes != nil {
			if err := a.pushWrites(leaf, step.Writes); err != nil {
				return err
			}
		}
		for _, changes := range step.Changes {
			if leaf.Scan != nil && leaf.Scan.Relation == changes.Relation {
				if err := a.pushLog(leaf, changes.Parts); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// pushWrites feeds a table the written rows of the actor's own vnodes.
func (a *actor) pushWrites(leaf *plan.Node, writes []storage.Blob) error {
	format := rowstore.NewFormat(a.relation)
	var vnodes []types.VNode
	var own []int32
	vnodesOf := func(chunk *types.Chunk) []types.VNode {
		vnodes = format.VNodes(vnodes[:0], chunk)
		return vnodes
	}
	for _, write := range writes {
		err := a.eachChunk(write, nil, func(chunk *types.Chunk) error {
			chunk, err := a.tableTime.admit(format.Widen(chunk), vnodesOf)
			if err != nil {
				return err
			}
			own = own[:0]
			for row, vnode := range vnodesOf(chunk) {
				if a.host.Owns(vnode) {
					own = append(own, int32(row))
				}
			}
			if len(own) < chunk.Rows {
				chunk = chunk.Take(own)
			}
			return a.push(leaf.ID, chunk)
		})
		if err != nil {
			return err
		}
		a.tableTime.endTransaction()
	}
	return nil
}

// pushLog feeds a Scan whole parts of one epoch. A row's changes are all in one part, and barriers
// order the epochs, so any actor may take any part.
func (a *actor) pushLog(leaf *plan.Node, parts []storage.Blob) error {
	columns := append([]int{}, leaf.Scan.Columns...) // nil would mean all
	for i, part := range parts {
		if part.Size == 0 || i*a.count/len(parts) != a.index {
			continue
		}
		if err := a.eachChunk(part, columns, func(chunk *types.Chunk) error { return a.push(leaf.ID, chunk) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *actor) eachChunk(blob storage.Blob, columns []int, visit func(*types.Chunk) error) error {
	data, err := a.store.Read(blob)
	for err == nil && len(data) > 0 {
		var chunk *types.Chunk
		chunk, data, err = types.DecodeChunk(data, columns)
		if err == nil {
			err = visit(chunk)
		}
	}
	return err
}
