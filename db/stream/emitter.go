package stream

import (
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// opList gathers the ops of a chunk, and stays nil while all are inserts.
type opList struct {
	ops  []types.Op
	rows int
}

func (l *opList) add(op types.Op) {
	if op != types.Insert || l.ops != nil {
		l.ops = append(dense.Extend(l.ops, l.rows, types.Insert), op)
	}
	l.rows++
}

// take returns a chunk of the gathered ops, and starts over.
func (l *opList) take(columns []*types.Vector) *types.Chunk {
	c := &types.Chunk{Rows: l.rows, Ops: l.ops, Columns: columns}
	*l = opList{}
	return c
}

// opOf returns the plain change with the sign of weight.
func opOf(weight int64) types.Op {
	if weight < 0 {
		return types.Delete
	}
	return types.Insert
}

// rowEmitter gathers changes to encoded rows, and emits them in chunks. The rows must stay
// valid until then.
type rowEmitter struct {
	ctx     operatorContext
	decoder *opstate.RowDecoder
	// finish, if set, turns the decoded columns into the output's.
	finish   func(decoded []*types.Vector, rows int) []*types.Vector
	rows     [][]byte
	rowBytes int
	ops      opList
}

func newRowEmitter(ctx operatorContext, columns []types.Type) *rowEmitter {
	return &rowEmitter{ctx: ctx, decoder: opstate.NewFullDecoder(columns)}
}

// add inserts weight copies of a row, or retracts them if it is negative.
func (e *rowEmitter) add(row []byte, weight int64) error {
	for range max(weight, -weight) {
		e.rows = append(e.rows, row)
		e.rowBytes += len(row)
		e.ops.add(opOf(weight))
		if err := e.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// replace turns one row into another, either of which may be nil. An update is never split
// between chunks.
func (e *rowEmitter) replace(before, after []byte) error {
	switch {
	case string(before) == string(after):
		return nil
	case before == nil:
		return e.add(after, 1)
	case after == nil:
		return e.add(before, -1)
	}
	e.rows = append(e.rows, before, after)
	e.rowBytes += len(before) + len(after)
	e.ops.add(types.UpdateDelete)
	e.ops.add(types.UpdateInsert)
	return e.flushIfFull()
}

func (e *rowEmitter) flushIfFull() error {
	if len(e.rows) < e.ctx.host.ChunkRows() && e.rowBytes < types.ChunkBytes {
		return nil
	}
	return e.flush()
}

// flush emits the rows that have been gathered.
func (e *rowEmitter) flush() error {
	if len(e.rows) == 0 {
		return nil
	}
	if err := e.ctx.interrupted(); err != nil {
		return err
	}
	columns, err := e.decoder.Decode(e.rows)
	if err != nil {
		return err
	}
	if e.finish != nil {
		columns = e.finish(columns, len(e.rows))
	}
	clear(e.rows)
	e.rows = e.rows[:0]
	e.rowBytes = 0
	return e.ctx.emit(e.ops.take(columns))
}
