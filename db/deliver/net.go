package deliver

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/changes"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/transfer"
	"github.com/freshet-db/freshet/db/types"
)

// net reads changes, and writes what they add up to, by the sink's key. With the first column as key:
//
//	read:   +(1 a)  -(1 a)   -(2 b)  +(2 c)   -(3 d)   +(4 e)
//	write:  delete (3 d),  update (2 b) to (2 c),  insert (4 e)
func net(sink *catalog.Relation, chunkRows int, read changeReader, write func(*types.Chunk) error) error {
	sum := changes.NewNet(sink.Types())
	err := read(func(c *types.Chunk) error {
		sum.Add(c)
		return nil
	})
	if err != nil {
		return err
	}
	rows, weights, err := sum.Counted()
	if err != nil {
		return err
	}
	for _, chunk := range byKey(sink, rows, weights, chunkRows) {
		if err := write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// A changeReader visits some changes, once.
type changeReader = func(visit func(*types.Chunk) error) error

// netInParts is net for changes that take more than maxBytes. It divides them by key in a scratch file, and nets
// each part. All the deletes still come first, since an insert may need a value that a deleted row had.
func netInParts(file spill.Blocks, maxBytes int64, sink *catalog.Relation, chunkRows int, read changeReader, write func(*types.Chunk) error) error {
	key := sink.Delivery.Key
	if key == nil {
		for column := range sink.Types() {
			key = append(key, column)
		}
	}
	parts := spill.NewPartitions(key, chunkRows, file)
	later := spill.NewPartitions(nil, chunkRows, file)
	keep := func(in *spill.Partitions, c *types.Chunk) error {
		in.Add(c, 0)
		if _, bytes := in.InMemory(); bytes < maxBytes {
			return nil
		}
		return in.Spill()
	}
	if err := read(func(c *types.Chunk) error { return keep(parts, c) }); err != nil {
		return err
	}
	writeDeletes := func(c *types.Chunk) error {
		var deletes, others []int32
		for row := range c.Rows {
			if c.Op(row) == types.Delete {
				deletes = append(deletes, int32(row))
			} else {
				others = append(others, int32(row))
			}
		}
		if len(others) > 0 {
			if err := keep(later, c.Take(others)); err != nil {
				return err
			}
		}
		if len(deletes) == 0 {
			return nil
		}
		return write(c.Take(deletes))
	}
	for vnode := range types.VNodes {
		readPart := func(visit func(*types.Chunk) error) error {
			return parts.Take(types.VNode(vnode), func(piece spill.Piece) error { return visit(piece.Chunk) })
		}
		if err := net(sink, chunkRows, readPart, writeDeletes); err != nil {
			return err
		}
	}
	return later.Take(0, func(piece spill.Piece) error { return write(piece.Chunk) })
}

// byKey turns distinct rows with weights into a sink's deletes, and then its inserts and updates.
// A key that both loses and gains a row is updated, so the target never sees it missing.
func byKey(sink *catalog.Relation, rows *types.Chunk, weights []int64, chunkRows int) []*types.Chunk {
	out := transfer.ChunkBuilder{Types: sink.Types(), MaxRows: chunkRows}
	partners := pairUpdates(rows, weights, sink.Delivery.Key)
	for row, weight := range weights {
		_, updated := partners[row]
		if weight < 0 && !updated && !sink.Delivery.IgnoreDeletes {
			out.Current().AppendFrom(types.Delete, rows, row)
		}
	}
	for row, weight := range weights {
		if old, updated := partners[row]; updated && weight > 0 {
			chunk := out.Current()
			chunk.AppendFrom(types.UpdateDelete, rows, old)
			chunk.AppendFrom(types.UpdateInsert, rows, row)
			continue
		}
		for range weight {
			out.Current().AppendFrom(types.Insert, rows, row)
		}
	}
	return out.Chunks
}

// pairUpdates pairs each removed row with an added row of the same key, and maps each of the two to the
// other. If several rows are added under one key, as can happen when deletes are ignored, it takes the first.
func pairUpdates(rows *types.Chunk, weights []int64, key []int) map[int]int {
	if key == nil {
		return nil
	}
	columns := rows.Select(key)
	var encoded []byte
	removed := map[string]int{}
	for row, weight := range weights {
		if weight < 0 {
			encoded = appendKey(encoded[:0], columns, row)
			removed[string(encoded)] = row
		}
	}
	partners := map[int]int{}
	for row, weight := range weights {
		if weight < 0 || len(removed) == 0 {
			continue
		}
		encoded = appendKey(encoded[:0], columns, row)
		if old, ok := removed[string(encoded)]; ok {
			partners[row], partners[old] = old, row
			delete(removed, string(encoded))
		}
	}
	return partners
}

// appendKey encodes a row's values in some columns, so that equal values give equal bytes.
func appendKey(dst []byte, columns []*types.Vector, row int) []byte {
	for _, column := range columns {
		dst = types.AppendKey(dst, column, row, types.Order{})
	}
	return dst
}
