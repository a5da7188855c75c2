package batch

import "github.com/freshet-db/freshet/db/types"

// recursive yields each round's rows as they come, so that a LIMIT ends an endless recursion.
func (o *operator) recursive() step {
	spec, round := o.node.Recursive, o.input(0)
	seen := newKeySet()
	var produced []*types.Chunk
	var workBytes, producedBytes int
	return func() (*types.Chunk, error) {
		chunk, err := round.Next()
		if err != nil || chunk == nil && len(produced) == 0 {
			return nil, err
		}
		if chunk == nil {
			o.workTables[spec.Table], workBytes = produced, producedBytes
			produced, producedBytes = nil, 0
			o.opened = o.opened[:0] // a reader closes itself at its end
			round = o.input(1)
			return &types.Chunk{}, nil
		}
		if !spec.All {
			_, fresh := seen.add(chunk.Columns, chunk.Rows)
			chunk = chunk.Take(fresh)
		}
		if chunk.Rows > 0 {
			produced, producedBytes = append(produced, chunk), producedBytes+bufferBytes(chunk)
		}
		return chunk, o.hold(seen.sizeBytes() + workBytes + producedBytes)
	}
}
