package batch

import "github.com/freshet-db/freshet/db/types"

// recursive is WITH RECURSIVE. It yields its first input, then runs the second on the previous round's
// rows until a round has none. Rows go out as they come, so that a LIMIT ends an endless recursion.
//
// Example, in which UNION ends a cycle:
//
//	CREATE TABLE links (a int, b int)
//	links (1, 2) (2, 3) (3, 1)
//	WITH RECURSIVE reached(n) AS (SELECT 1 UNION SELECT b FROM reached JOIN links ON a = n)
//	  SELECT n FROM reached
//	=> (1) (2) (3)
func (o *operator) recursive() iterator {
	spec := o.node.Recursive
	round := o.input(0)
	seen := newKeySet()
	var produced []*types.Chunk
	var workBytes, producedBytes int
	return func() (*types.Chunk, error) {
		chunk, err := round.Next()
		if err != nil || chunk == nil && len(produced) == 0 {
			return nil, err
		}
		if chunk == nil { // the round is over
			o.query.workTables[spec.Table] = produced
			workBytes = producedBytes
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
			produced = append(produced, chunk)
			producedBytes += bufferBytes(chunk)
		}
		return chunk, o.claim.hold(seen.sizeBytes() + workBytes + producedBytes)
	}
}
