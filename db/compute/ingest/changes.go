package ingest

import (
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// PushStep feeds the leaves the actor's part of the writes and changes that a step names.
func (in *Intake) PushStep(step *protocol.Step) error {
	for _, leaf := range in.leaves {
		if leaf.Writes != nil {
			if err := in.pushWrites(leaf, step); err != nil {
				return err
			}
		}
		for _, changes := range step.Changes {
			if leaf.Scan != nil && leaf.Scan.Relation == changes.Relation {
				if err := in.pushLog(leaf, changes); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// pushWrites feeds a table the written rows of the actor's own vnodes. Each blob is a transaction.
func (in *Intake) pushWrites(leaf *plan.Node, step *protocol.Step) error {
	format := rowstore.NewFormat(in.run.Relation())
	var vnodes []types.VNode
	var own []int32
	vnodesOf := func(chunk *types.Chunk) []types.VNode {
		vnodes = format.VNodes(vnodes[:0], chunk)
		return vnodes
	}
	// unmarked counts the transactions still to come that do not say how far they move the watermark.
	unmarked := len(step.Writes) - len(step.Reached)
	push := func(chunk *types.Chunk) error {
		chunk = format.Widen(chunk)
		if in.tableWatermark != nil {
			chunk = in.tableWatermark.dropLate(chunk, vnodesOf)
			if unmarked > 0 {
				if err := in.tableWatermark.follow(chunk, step.Epoch); err != nil {
					return err
				}
			}
		}
		own = own[:0]
		for row, vnode := range vnodesOf(chunk) {
			if in.place.Owns(vnode) {
				own = append(own, int32(row))
			}
		}
		if len(own) < chunk.Rows {
			chunk = chunk.Take(own)
		}
		return in.actor.Push(leaf.ID, chunk)
	}
	reached := step.Reached
	transactions := in.run.Store.NewBlobReader(step.Writes)
	defer transactions.Close()
	for i := range step.Writes {
		if err := eachChunk(transactions, i, nil, push); err != nil {
			return err
		}
		switch {
		case in.tableWatermark == nil:
		case unmarked > 0:
			unmarked--
			in.tableWatermark.raise(types.NoWatermark)
		default:
			in.tableWatermark.raise(reached[0])
			reached = reached[1:]
		}
	}
	return nil
}

// pushLog feeds a Scan whole parts of one epoch. A row's changes are all in one part, and barriers
// order the epochs, so any actor may take any part. The parts of several epochs all go to the first.
func (in *Intake) pushLog(leaf *plan.Node, changes protocol.Changes) error {
	parts := changes.Parts
	columns := append([]int{}, leaf.Scan.Columns...) // nil would mean all
	push := func(chunk *types.Chunk) error { return in.actor.Push(leaf.ID, chunk) }
	var own []storage.Blob
	for i, part := range parts {
		reader := i * in.place.Count / len(parts)
		if changes.InOrder {
			reader = 0
		}
		if part.Size > 0 && reader == in.place.Index {
			own = append(own, part)
		}
	}
	return eachChunkOfAll(in.run.Store, own, columns, push)
}

// eachChunkOfAll is eachChunk for each of some blobs.
func eachChunkOfAll(store *storage.Store, blobs []storage.Blob, columns []int, visit func(*types.Chunk) error) error {
	reader := store.NewBlobReader(blobs)
	defer reader.Close()
	for i := range blobs {
		if err := eachChunk(reader, i, columns, visit); err != nil {
			return err
		}
	}
	return nil
}

// eachChunk visits some columns of the chunks in the blob with an index, or all of them if columns is nil.
func eachChunk(blobs *storage.BlobReader, index int, columns []int, visit func(*types.Chunk) error) error {
	data, err := blobs.Read(index)
	for err == nil && len(data) > 0 {
		var chunk *types.Chunk
		chunk, data, err = types.DecodeChunk(data, columns)
		if err == nil {
			err = visit(chunk)
		}
	}
	return err
}
