package rangejoin

import (
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// none stands for the batch's own row in output that has only a row of the other side.
const none = -1

// output has the rows that are yet to be emitted, by which sides they have.
type output struct{ pairs, ownAlone, otherAlone outputRows }

// outputRows is a chunk in the making. own or partners is empty if that side is padded with NULL.
type outputRows struct {
	own      []int32
	partners [][]byte
	ops      []types.Op
	retracts bool
	bytes    int
}

// show inserts weight copies of an output row, or retracts them if it is negative.
func (b *batch) show(into *outputRows, own int32, partner []byte, weight int64) error {
	op := types.Insert
	if weight < 0 {
		op = types.Delete
	}
	for range max(weight, -weight) {
		if into != &b.output.otherAlone {
			into.own = append(into.own, own)
		}
		if into != &b.output.ownAlone {
			into.partners = append(into.partners, partner)
		}
		into.ops = append(into.ops, op)
		into.retracts = into.retracts || weight < 0
		into.bytes += len(partner) + b.widestRow
		if len(into.ops) < b.Host.ChunkRows() && into.bytes < types.ChunkBytes {
			continue
		}
		if err := b.emit(into); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) emitAll() error {
	for _, rows := range []*outputRows{&b.output.otherAlone, &b.output.pairs, &b.output.ownAlone} {
		if err := b.emit(rows); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) emit(rows *outputRows) error {
	if len(rows.ops) == 0 {
		return nil
	}
	out, err := b.gather(b.Node.Join.Output, rows.own, rows.partners, b.other.outputDecoder)
	if err != nil {
		return err
	}
	for i, column := range out.Columns {
		if column == nil {
			out.Columns[i] = types.Repeat(b.Node.Types[i], types.Null, out.Rows)
		}
	}
	if rows.retracts {
		out.Ops = rows.ops
	}
	*rows = outputRows{own: rows.own[:0], partners: rows.partners[:0]}
	return b.Emit(out)
}

// gather builds some columns, numbered across both inputs, from rows of the batch and stored rows of the other side.
// If it is given no rows of a side, that side's columns are nil.
func (b *batch) gather(columns []int, own []int32, partners [][]byte, decoder *opstate.RowDecoder) (*types.Chunk, error) {
	if err := b.interrupted(); err != nil {
		return nil, err
	}
	decoded, err := decoder.Decode(partners)
	if err != nil {
		return nil, err
	}
	c := &types.Chunk{Rows: max(len(own), len(partners)), Columns: make([]*types.Vector, len(columns))}
	for i, column := range columns {
		switch local, isOwn := b.own.local(column); {
		case isOwn && len(own) > 0:
			c.Columns[i] = b.chunk.Columns[local].Take(own)
		case !isOwn && len(partners) > 0:
			c.Columns[i] = decoded[b.other.slots[column-b.other.firstColumn]]
		}
	}
	return c, nil
}
