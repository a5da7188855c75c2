package stream

import (
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// joinPairs is a batch of rows of the chunk being pushed, each with a row of the other side.
type joinPairs struct {
	own   []int32
	other [][]byte
	bytes int
}

// addTo adds a pair to a batch, and reports whether that has made it a chunk, by its rows or its bytes.
func (j *join) addTo(p *joinPairs, own int32, other []byte) (full bool) {
	p.own = append(p.own, own)
	p.other = append(p.other, other)
	p.bytes += len(other)
	if j.hasWideRows {
		p.bytes += j.chunk.RowBytes(int(own))
	}
	return len(p.own) >= j.chunkRows || p.bytes >= types.ChunkBytes
}

func (p *joinPairs) reset() {
	clear(p.other)
	p.own = p.own[:0]
	p.other = p.other[:0]
	p.bytes = 0
}

// gather builds the given columns, numbered across both inputs, for a batch of pairs.
func (j *join) gather(pairs *joinPairs, columns []int, decoder *opstate.RowDecoder) ([]*types.Vector, error) {
	if err := j.ctx.interrupted(); err != nil {
		return nil, err
	}
	decoded, err := decoder.Decode(pairs.other)
	if err != nil {
		return nil, err
	}
	whole := isWhole(pairs.own, j.chunk.Rows)
	vectors := make([]*types.Vector, len(columns))
	for i, column := range columns {
		switch own, ok := j.own.local(column); {
		case !ok:
			vectors[i] = decoded[j.other.slots[column-j.other.firstColumn]]
		case whole:
			vectors[i] = j.chunk.Columns[own]
		default:
			vectors[i] = j.chunk.Columns[own].Take(pairs.own)
		}
	}
	return vectors, nil
}

// isWhole reports whether rows is 0 to n-1.
func isWhole(rows []int32, n int) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return len(rows) == n
}

func (j *join) addPair(other []byte, copies int64, _ *multiset.Cursor) error {
	return j.addPairs(j.row, other, copies)
}

func (j *join) addPairs(own int32, other []byte, copies int64) error {
	for range copies {
		if j.addTo(&j.pairs, own, other) {
			if err := j.emitPairs(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *join) emitPairs() error {
	if len(j.pairs.own) == 0 {
		return nil
	}
	columns, err := j.gather(&j.pairs, j.ctx.node.Join.Output, j.other.outputDecoder)
	if err != nil {
		return err
	}
	out := &types.Chunk{Rows: len(j.pairs.own), Columns: columns}
	if j.chunk.Ops != nil {
		out.Ops = dense.Pick(j.chunk.Ops, j.pairs.own)
	}
	j.pairs.reset()
	return j.ctx.emit(out)
}
